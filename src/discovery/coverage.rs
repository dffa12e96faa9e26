//! Which components hold the files of each unit, which build it, and which to name in `uses` for it.

use std::collections::{BTreeMap, HashMap};

use super::dependencies::Dependencies;
use super::paths::{beneath, file_name, within};
use super::units::{Extent, Tool, Unit, UnitId};
use crate::graph::ComponentId;
use crate::matcher::{Hit, LeadingFolders, Matcher, Pattern};

/// What matters here about a component, whether of a rules file or of a draft.
pub struct Member {
    pub name: String,
    pub paths: Vec<Pattern>,
    pub has_pipeline: bool,
    /// The components whose changes are passed to it, by `uses`, `needs` or `builds`.
    pub upstream: Vec<ComponentId>,
    pub ignore_uses: Vec<ComponentId>,
    /// Whether its changes go further than to those that name it. `run-downstream: none` counts as
    /// true, since it says that its dependants are not to run, whatever they name.
    pub reaches_indirectly: bool,
}

/// The rules, or a draft of them, as far as they decide what a change selects.
#[derive(Default)]
pub struct RulesView<'a> {
    pub members: Vec<Member>,
    pub ignore: &'a [Pattern],
    pub run_all: &'a [Pattern],
}

/// The files of a unit that the same patterns match.
pub struct UnitPart {
    /// Positions in the dependencies' `paths`.
    pub files: Vec<usize>,
    /// In order, the components that own these files and those that build the unit but leave them out with `!`.
    pub holders: Vec<ComponentId>,
    /// The holder to name in `uses`, if naming one would not select far too much.
    pub provider: Option<ComponentId>,
    selects_all: bool,
    hits: Vec<Hit>,
}

impl UnitPart {
    pub fn is_held_by(&self, component: ComponentId) -> bool {
        self.holders.binary_search(&component).is_ok()
    }
}

pub struct Coverage {
    /// By unit. Ignored files are in no part.
    parts: Vec<Vec<UnitPart>>,
    /// By unit, each with the pattern that matches most of the unit.
    builders: Vec<Vec<(ComponentId, usize)>>,
    /// By component: the units that it builds, and its pipeline file.
    pub roots: Vec<Vec<UnitId>>,
}

impl Coverage {
    pub fn new(dependencies: &Dependencies<'_>, view: &RulesView<'_>) -> Self {
        let members = &view.members;
        let mut parts = split_into_parts(dependencies, view);
        let mut builders = Vec::with_capacity(parts.len());
        let mut roots = vec![Vec::new(); members.len()];
        for (id, parts) in parts.iter_mut().enumerate() {
            let found = builders_of(&dependencies.units[id], parts, dependencies, members);
            for part in parts {
                let builds = |hit: &Hit| found.iter().any(|&(builder, _)| builder == hit.list);
                let holding = part.hits.iter().filter(|hit| !hit.subtracts || builds(hit));
                part.holders = holding.map(|hit| hit.list).collect();
            }
            found.iter().for_each(|&(builder, _)| roots[builder].push(id));
            builders.push(found);
        }
        let mut coverage = Self { parts, builders, roots };
        coverage.choose_providers(dependencies, members);
        for &(component, file) in &dependencies.pipeline_files {
            coverage.roots[component].push(file);
        }
        coverage
    }

    /// The parts that need an edge in the rules: those that `run-all` does not match.
    pub fn parts(&self, unit: UnitId) -> impl Iterator<Item = &UnitPart> {
        self.parts[unit].iter().filter(|part| !part.selects_all)
    }

    /// Whether `ignore` hides all of the unit.
    pub fn is_ignored(&self, unit: UnitId) -> bool {
        self.parts[unit].is_empty()
    }

    pub fn builders(&self, unit: UnitId) -> impl Iterator<Item = ComponentId> {
        self.builders[unit].iter().map(|&(builder, _)| builder)
    }

    /// A pipeline's paths often name more than its own code: its dependencies, or the whole
    /// repository. Using such a component would select its users for all of that too.
    fn choose_providers(&mut self, dependencies: &Dependencies<'_>, members: &[Member]) {
        let units = &dependencies.units;
        // Of pipelines with the same paths, the main one tends to be the one whose file lies highest.
        let mut depths = vec![0; members.len()];
        for &(id, file) in &dependencies.pipeline_files {
            depths[id] = units[file].path.matches('/').count();
        }
        let size = |id: ComponentId| self.roots[id].len();
        let mut units_by_pattern: HashMap<(ComponentId, usize), usize> = HashMap::new();
        self.builders
            .iter()
            .flatten()
            .for_each(|&it| *units_by_pattern.entry(it).or_default() += 1);
        let is_own_code = |&(id, pattern): &(ComponentId, usize)| {
            let member = &members[id];
            let folder = named_path(&member.paths[pattern]);
            let units = units_by_pattern.get(&(id, pattern)).copied().unwrap_or_default();
            let is_main = 2 * units > size(id) || size(id) == 0 || file_name(folder) == member.name;
            !member.has_pipeline || is_main && !folder.is_empty() && !folder.starts_with('*')
        };
        let watched = watched_patterns(dependencies, members);
        let mut holds_others = vec![false; members.len()];
        for builders in &self.builders {
            let owners = || builders.iter().filter(|it| is_own_code(it)).map(|&(id, _)| id);
            let narrowest = owners().map(size).min();
            owners().for_each(|id| holds_others[id] |= Some(size(id)) > narrowest);
        }
        for ((unit, parts), builders) in units.iter().zip(&mut self.parts).zip(&self.builders) {
            let suits = |claim @ (id, pattern): (ComponentId, usize)| {
                let member = &members[id];
                let names_unit = within(&unit.path, named_path(&member.paths[pattern])).is_some();
                let is_narrow = is_own_code(&claim)
                    && (names_unit || !holds_others[id])
                    && watched[id].iter().all(|&other| other == pattern);
                if unit.extent == Extent::File { !member.has_pipeline } else { is_narrow }
            };
            for part in parts {
                let claims = part.hits.iter().filter_map(|hit| {
                    let at = builders.binary_search_by_key(&hit.list, |&(id, _)| id);
                    let as_builder = at.ok().map(|at| builders[at]);
                    as_builder.or((!hit.subtracts).then_some((hit.list, hit.pattern)))
                });
                let suitable = claims.filter(|&claim| suits(claim)).map(|(id, _)| id);
                part.provider =
                    suitable.min_by_key(|&id| (size(id), depths[id], members[id].paths.len()));
            }
        }
    }
}

/// By component, the patterns by which a pipeline watches more than code: a kind of file wherever it
/// is, such as `**/*.md`, or a folder of templates.
fn watched_patterns(dependencies: &Dependencies<'_>, members: &[Member]) -> Vec<Vec<usize>> {
    let includes = dependencies.edges.iter().filter(|edge| edge.tool == Tool::AzureTemplates);
    let mut templates = Vec::from_iter(includes.map(|edge| &*dependencies.units[edge.to].path));
    templates.sort_unstable();
    let is_watched = |pattern: &Pattern| {
        let path = named_path(pattern);
        !pattern.subtracts && (path.starts_with('*') || !beneath(&templates, path).is_empty())
    };
    let of_member = |Member { paths, has_pipeline, .. }: &Member| {
        (0..paths.len()).filter(|&at| *has_pipeline && is_watched(&paths[at])).collect()
    };
    members.iter().map(of_member).collect()
}

/// A pattern without the ways of saying "and all beneath".
fn named_path(pattern: &Pattern) -> &str {
    pattern.text.trim_start_matches("./").trim_start_matches('/').trim_end_matches(['/', '*'])
}

fn split_into_parts(dependencies: &Dependencies<'_>, view: &RulesView<'_>) -> Vec<Vec<UnitPart>> {
    let mut ignoring = Matcher::new([view.ignore], LeadingFolders::DoNotMatch);
    let lists = view.members.iter().map(|member| &member.paths[..]).chain([view.run_all]);
    let mut selecting = Matcher::new(lists, LeadingFolders::Match);
    let parts_of = |code: &Vec<usize>| {
        let mut files_by_hits: BTreeMap<Vec<Hit>, Vec<usize>> = BTreeMap::new();
        for &at in code.iter().filter(|&&at| !ignoring.is_match(&dependencies.paths[at])) {
            let hits = selecting.decide(&dependencies.paths[at]);
            match files_by_hits.get_mut(hits) {
                Some(files) => files.push(at),
                None => _ = files_by_hits.insert(hits.to_vec(), vec![at]),
            }
        }
        let part = |(mut hits, files): (Vec<Hit>, _)| {
            let run_all = hits.pop_if(|hit| hit.list == view.members.len());
            let selects_all = run_all.is_some_and(|hit| !hit.subtracts);
            UnitPart { files, holders: Vec::new(), provider: None, selects_all, hits }
        };
        files_by_hits.into_iter().map(part).collect()
    };
    dependencies.code.iter().map(parts_of).collect()
}

/// How much of a unit one component matches.
#[derive(Default)]
struct Share {
    manifests: usize,
    sources: usize,
    /// The number of files in the largest part that it matches, and the pattern that does.
    largest: (usize, usize),
    names_something_inside: bool,
}

/// A component builds a unit if it holds half of its sources, or its manifest and some of them.
/// One that only watches every manifest, or one file of the unit, does not.
fn builders_of(
    unit: &Unit,
    parts: &[UnitPart],
    dependencies: &Dependencies<'_>,
    members: &[Member],
) -> Vec<(ComponentId, usize)> {
    if unit.extent == Extent::File {
        return Vec::new();
    }
    let is_manifest = |at: &&usize| unit.manifests.iter().any(|it| *it == dependencies.paths[**at]);
    let mut shares: BTreeMap<ComponentId, Share> = BTreeMap::new();
    let mut all_sources = 0;
    for part in parts {
        let manifests = part.files.iter().filter(is_manifest).count();
        let sources = part.files.len() - manifests;
        all_sources += sources;
        for hit in part.hits.iter().filter(|hit| !hit.subtracts) {
            let share = shares.entry(hit.list).or_default();
            share.manifests += manifests;
            share.sources += sources;
            share.largest = share.largest.max((part.files.len(), hit.pattern));
            let named = named_path(&members[hit.list].paths[hit.pattern]);
            share.names_something_inside |= within(&unit.path, named).is_some();
        }
    }
    let builds = |share: &Share| match unit.extent {
        // Many pipelines watch the root's manifest, and few build what it describes.
        _ if unit.path.is_empty() && all_sources > 0 => 2 * share.sources >= all_sources,
        _ if 2 * share.sources >= all_sources => true,
        Extent::Folder => share.names_something_inside,
        _ => share.manifests > 0 && share.sources > 0,
    };
    let builders = shares.into_iter().filter(|(_, share)| builds(share));
    builders.map(|(id, share)| (id, share.largest.1)).collect()
}
