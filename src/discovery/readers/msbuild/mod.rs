//! MSBuild's `ProjectReference`, in a project or in any file that it imports.
//!
//! <https://learn.microsoft.com/visualstudio/msbuild/customize-by-directory>

mod items;
mod properties;
mod syntax;

use std::collections::{HashMap, HashSet};

use items::Items;
use percent_encoding::percent_decode_str;
use properties::{Properties, UNKNOWN};
use syntax::{Element, Item};

use super::manifest::{Malformed, Manifest};
use crate::discovery::paths::{
    self, ancestors, child, extension, file_name, parent, resolve_expanded, within,
};
use crate::discovery::units::{Collector, Location, UnitId};
use crate::matcher::{LeadingFolders, Matcher, Pattern, escape};
use crate::text::quoted;

const MAX_IMPORT_DEPTH: usize = 32;
/// A project is read once for each value that conditions can give a property, up to this many.
const MAX_CHOICES: usize = 5;

pub fn wants(name: &str) -> bool {
    let extension = extension(name);
    is_project(name)
        || ["props", "targets", "projitems", "vcxitems", "msbuild"]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(extension))
}

fn is_project(name: &str) -> bool {
    let extension = extension(name).as_bytes();
    let is = |other: &str| extension.eq_ignore_ascii_case(other.as_bytes());
    // Xcode's, RStudio's and LabVIEW's files are not MSBuild's.
    extension.last_chunk::<4>().is_some_and(|end| end.eq_ignore_ascii_case(b"proj"))
        && !["pbxproj", "rproj", "lvproj"].into_iter().any(is)
}

/// MSBuild's files. Paths are compared without case, as on the systems where most are written.
struct BuildFiles<'a> {
    /// By path in lower case. One that does not parse has no elements.
    by_path: HashMap<&'a str, (&'a str, Vec<Element>)>,
    sorted: Vec<&'a str>,
    by_name: HashMap<&'a str, Vec<&'a str>>,
}

pub fn read(manifests: &[Manifest<'_>], found: &mut Collector<'_>) {
    let lowered = Vec::from_iter(manifests.iter().map(|manifest| manifest.path.to_lowercase()));
    let mut files = BuildFiles {
        by_path: HashMap::new(),
        sorted: lowered.iter().map(String::as_str).collect(),
        by_name: HashMap::new(),
    };
    files.sorted.sort_unstable();
    for (manifest, lowered) in manifests.iter().zip(&lowered) {
        let elements = syntax::parse(manifest).unwrap_or_else(|Malformed { line, reason }| {
            found.skip(manifest.path, Some(line), reason);
            Vec::new()
        });
        files.by_path.insert(lowered, (manifest.path, elements));
        files.by_name.entry(file_name(lowered)).or_default().push(lowered);
    }
    for manifest in manifests.iter().filter(|manifest| is_project(manifest.path)) {
        for choice in 0..MAX_CHOICES {
            let mut evaluation = Evaluation {
                files: &files,
                project: manifest.path,
                unit: found.project(manifest.path),
                properties: Properties::new(found.tree, manifest.path, choice),
                imported: HashSet::new(),
                references: Vec::new(),
                items: Vec::new(),
            };
            evaluation.run(found);
            let can_vary = evaluation.references.iter().any(|(include, _)| include.contains('('));
            if !can_vary || !evaluation.properties.has_another_choice() {
                break;
            }
        }
    }
}

impl<'a> BuildFiles<'a> {
    /// The files that a path names, which may hold wildcards or start with an unknown property.
    fn find(&self, folder: &str, expanded: &str) -> Vec<&'a str> {
        let text = percent_decode_str(expanded).decode_utf8_lossy().replace('\\', "/");
        if let Some((_, known)) = text.rsplit_once(UNKNOWN) {
            let end = known.trim_start_matches(['.', '/']).replace("//", "/").to_lowercase();
            let same_name = self.by_name.get(file_name(&end)).into_iter().flatten().copied();
            let is_end = |rest: &str| rest.is_empty() || rest.ends_with('/');
            return same_name.filter(|path| path.strip_suffix(&end).is_some_and(is_end)).collect();
        }
        let Some(path) = resolve_expanded(folder, &text).map(|path| path.to_lowercase()) else {
            return Vec::new();
        };
        let Some(wildcard) = path.find(['*', '?']) else {
            return Vec::from_iter(self.by_path.get_key_value(&*path).map(|(path, _)| *path));
        };
        let pattern = Vec::from_iter(Pattern::parse(&escape(&path), 0));
        let mut matcher = Matcher::new([&pattern[..]], LeadingFolders::DoNotMatch);
        let candidates = &self.sorted[paths::beneath(&self.sorted, parent(&path[..wildcard]))];
        candidates.iter().copied().filter(|path| matcher.is_match(path)).collect()
    }
}

/// One project, read with all that it imports.
struct Evaluation<'a> {
    files: &'a BuildFiles<'a>,
    project: &'a str,
    unit: UnitId,
    properties: Properties<'a>,
    imported: HashSet<&'a str>,
    references: Vec<(&'a str, Location<'a>)>,
    items: Vec<(&'a str, &'a Item)>,
}

impl<'a> Evaluation<'a> {
    fn run(&mut self, found: &mut Collector<'_>) {
        let own = self.project.to_lowercase();
        let by_path = &self.files.by_path;
        let nearest = |name| {
            let mut above = ancestors(parent(&own)).map(|folder| child(folder, name));
            above.find(|path| by_path.contains_key(path.as_str()))
        };
        let before = ["directory.build.props", "directory.packages.props"].map(nearest);
        let after = nearest("directory.build.targets");
        for path in before.iter().flatten().chain([&own]).chain(&after) {
            self.import(path, (self.project, 1), 0, found);
        }
        let folder = parent(self.project);
        // Items see the last value of each property, and start from the project's own folder.
        let items = Items { all: std::mem::take(&mut self.items), properties: &self.properties };
        for &(include, at) in &self.references {
            for item in &items.expand(include, at.0) {
                let targets = self.files.find(folder, item);
                let is_unknown = item.contains(UNKNOWN) && targets.len() != 1;
                // Most other choices are defaults that never apply, and name nothing.
                if !self.properties.is_first_choice() && (is_unknown || targets.is_empty()) {
                    continue;
                }
                if is_unknown {
                    let reason = format!("only a build can tell what {} names", quoted(include));
                    found.skip(at.0, Some(at.1), reason);
                } else if targets.is_empty() && !item.contains('*') {
                    let path = resolve_expanded(folder, item);
                    let to = path.and_then(|path| found.named_project(&path));
                    found.edge(self.unit, to, at);
                } else {
                    for (path, _) in targets.iter().map(|target| &by_path[target]) {
                        let to = found.project(path);
                        found.edge(self.unit, to, at);
                    }
                }
            }
        }
    }

    fn import(&mut self, lowered: &str, at: Location<'_>, depth: usize, found: &mut Collector<'_>) {
        let Some((file, elements)) = self.files.by_path.get(lowered) else { return };
        if depth > MAX_IMPORT_DEPTH || !self.imported.insert(file) {
            return;
        }
        if extension(lowered).ends_with("items") {
            // A shared project: the files beside it are compiled into the one that imports it.
            let to = found.project(file);
            found.edge(self.unit, to, at);
        } else if within(parent(self.project), file).is_none() {
            found.edge_to_file(self.unit, file, at);
        }
        for element in elements {
            match element {
                Element::Property { name, value, is_conditional } => {
                    self.properties.set(name, value, *is_conditional, file);
                }
                Element::ProjectReference { include, line } => {
                    self.references.push((include, (file, *line)));
                }
                Element::Item(item) => self.items.push((file, item)),
                Element::Import { project, line } => {
                    let expanded = self.properties.expand(project, file);
                    for item in expanded.split(';').map(str::trim) {
                        let targets = self.files.find(parent(file), item);
                        // An unknown start is mostly the SDK's folder, so a likeness must be unique.
                        if targets.len() == 1 || !item.contains(UNKNOWN) {
                            for target in targets {
                                self.import(target, (file, *line), depth + 1, found);
                            }
                        }
                    }
                }
            }
        }
    }
}
