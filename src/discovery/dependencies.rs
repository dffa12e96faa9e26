//! All the edges of a repository, and the files that make up each unit.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::paths::{self, Tree, ancestors, extension, is_beside_code, parent, within};
use super::readers::{self, ListedGraph};
use super::units::{Collector, Dependency, Extent, Skipped, Tool, Unit, UnitId};
use crate::changes::Changes;
use crate::graph::ComponentId;
use crate::matcher::exactly;

/// One Azure pipeline file or template, naming a template.
#[derive(Debug)]
pub struct Include {
    pub file: String,
    pub line: usize,
    pub template: String,
}

#[derive(Debug, Default)]
pub struct Pipelines {
    /// The pipeline file of each component that has one.
    pub files: Vec<(ComponentId, String)>,
    pub includes: Vec<Include>,
}

pub struct Dependencies<'a> {
    pub skipped: Vec<Skipped>,
    pub(super) units: Vec<Unit>,
    pub(super) edges: Vec<Dependency>,
    /// By unit, the positions of the edges that leave it.
    pub(super) outgoing: Vec<Vec<usize>>,
    pub(super) pipeline_files: Vec<(ComponentId, UnitId)>,
    /// The tracked files, and then the path of each unit that has none.
    pub(super) paths: Vec<Cow<'a, str>>,
    /// By unit, the positions in `paths` of the files whose change its dependants must see.
    pub(super) code: Vec<Vec<usize>>,
    projects: BTreeMap<Tool, BTreeMap<String, UnitId>>,
}

impl<'a> Dependencies<'a> {
    /// `manifests` holds the tracked files for which [`readers::is_manifest`] holds, with their content.
    pub fn new(
        files: &'a Changes,
        manifests: &[(String, Vec<u8>)],
        pipelines: &Pipelines,
        graph: Option<&ListedGraph>,
    ) -> Self {
        let tree = Tree::new(files);
        let mut found = Collector::new(&tree);
        for Include { file, line, template } in &pipelines.includes {
            let from = found.unit(Extent::File, file);
            found.edge_to_file(from, template, (file, *line));
        }
        let pipeline_files = pipelines.files.iter();
        let pipeline_files =
            pipeline_files.map(|(id, file)| (*id, found.unit(Extent::File, file))).collect();
        readers::read(manifests, graph, &mut found);
        let Collector { units, edges, mut skipped, .. } = found;
        skipped.sort();
        skipped.dedup();

        let mut outgoing = vec![Vec::new(); units.len()];
        edges.iter().enumerate().for_each(|(at, edge)| outgoing[edge.from].push(at));
        let mut projects: BTreeMap<Tool, BTreeMap<String, UnitId>> = BTreeMap::new();
        for (id, unit) in units.iter().enumerate() {
            if let Extent::Project(tool) = unit.extent {
                projects.entry(tool).or_default().insert(unit.path.clone(), id);
            }
        }
        let mut code = code_of(&units, &projects, &tree);
        let mut paths = Vec::from_iter(files.paths().map(Cow::Borrowed));
        for (unit, code) in units.iter().zip(&mut code).filter(|(_, code)| code.is_empty()) {
            code.push(paths.len());
            paths.push(Cow::Owned(unit.path.clone()));
        }
        Self { skipped, units, edges, outgoing, pipeline_files, paths, code, projects }
    }

    /// How many edges there are.
    pub fn count(&self) -> usize {
        self.edges.len()
    }

    /// Patterns for the code of these units, which leave out any other project inside them.
    pub(super) fn patterns(&self, units: &[UnitId]) -> Vec<String> {
        let wanted: HashSet<UnitId> = units.iter().copied().collect();
        // Folders and files to take whole, and folders of which only the files directly inside count.
        let mut whole = BTreeSet::new();
        let mut shallow = BTreeSet::new();
        for &id in units {
            let unit = &self.units[id];
            let Extent::Project(tool) = unit.extent else {
                whole.insert(&*unit.path);
                continue;
            };
            let mut known = HashMap::new();
            let mut is_all_wanted = |folder| {
                *known.entry(folder).or_insert_with(|| {
                    let prefix = paths::child(folder, "");
                    let inner = self.projects[&tool].range(prefix.clone()..);
                    let mut inner = inner.take_while(|(path, _)| path.starts_with(&prefix));
                    !prefix.is_empty() && inner.all(|(_, id)| wanted.contains(id))
                })
            };
            for path in self.code[id].iter().map(|&at| &*self.paths[at]) {
                let own = ancestors(parent(path)).take_while(|it| it.len() >= unit.path.len());
                match own.take_while(|&folder| is_all_wanted(folder)).last() {
                    Some(folder) => whole.insert(folder),
                    None if parent(path).is_empty() => whole.insert(path),
                    None => shallow.insert(parent(path)),
                };
            }
        }
        let is_covered = |folder| ancestors(folder).any(|above| whole.contains(above));
        let outermost = whole.iter().filter(|path| path.is_empty() || !is_covered(parent(path)));
        let direct = shallow.iter().filter(|folder| !is_covered(folder));
        let direct = direct.map(|folder| format!("{}/*", exactly(folder).trim_end_matches('/')));
        let mut patterns = Vec::from_iter(outermost.map(|path| exactly(path)).chain(direct));
        patterns.sort();
        patterns
    }
}

fn code_of(
    units: &[Unit],
    projects: &BTreeMap<Tool, BTreeMap<String, UnitId>>,
    tree: &Tree<'_>,
) -> Vec<Vec<usize>> {
    let mut code = vec![Vec::new(); units.len()];
    for folders in projects.values() {
        // A folder sorts before those inside it, so the innermost project has the last word.
        let mut innermost = vec![None; tree.paths.len()];
        for (folder, &id) in folders {
            innermost[tree.beneath(folder)].fill(Some(id));
        }
        for (at, id) in innermost.into_iter().enumerate() {
            if let Some(id) = id.filter(|&id| is_code(&units[id], tree.paths[at])) {
                code[id].push(at);
            }
        }
    }
    for (unit, code) in units.iter().zip(&mut code) {
        if !matches!(unit.extent, Extent::Project(_)) {
            code.extend(tree.position(&unit.path));
            code.extend(tree.beneath(&unit.path).filter(|&at| is_code(unit, tree.paths[at])));
        }
        if code.is_empty() {
            code.extend(tree.beneath(&unit.path));
        }
    }
    code
}

fn is_code(unit: &Unit, path: &str) -> bool {
    let inner = within(&unit.path, path).unwrap_or(path);
    let top = inner.split_once('/').map_or("", |(top, _)| top);
    if is_beside_code(top) || extension(path).eq_ignore_ascii_case("md") {
        return false;
    }
    match unit.extent {
        // The root also holds all that belongs to no project, such as pipelines and scripts.
        Extent::Project(tool) if unit.path.is_empty() => {
            top == "src"
                || !top.starts_with('.') && source_extensions(tool).contains(&extension(path))
                || unit.manifests.iter().any(|manifest| manifest == path)
        }
        _ => true,
    }
}

fn source_extensions(tool: Tool) -> &'static [&'static str] {
    match tool {
        Tool::Cargo => &["rs"],
        Tool::JavaScript => &["js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx"],
        Tool::Go => &["go", "sum"],
        Tool::MsBuild => &["cs", "fs", "vb", "c", "cpp", "h"],
        Tool::CMake => &["c", "cc", "cpp", "cxx", "cu", "hip", "h", "hh", "hpp", "hxx", "in"],
        Tool::AzureTemplates | Tool::Listed => &[],
    }
}
