//! The edges along which a change would not reach the component that depends on it.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use super::coverage::{Coverage, Member, RulesView, UnitPart};
use super::dependencies::Dependencies;
use super::units::{Dependency, Extent, Tool, UnitId};
use crate::graph::{ComponentId, EdgeKind, Towards};
use crate::matcher::exactly;
use crate::rules::{Reach, Rules};

/// Up to this many files that a provider lacks are named one by one.
const FEW_FILES: usize = 3;

pub struct Drift<'a> {
    dependencies: &'a Dependencies<'a>,
    view: RulesView<'a>,
    coverage: Coverage,
    /// By component, each unit that does not reach it, with the first edge found to that unit.
    missing: BTreeMap<ComponentId, BTreeMap<UnitId, usize>>,
    /// The edges to units that `ignore` hides, one for each unit.
    ignored: BTreeMap<UnitId, usize>,
}

/// What one component lacks.
#[derive(Debug)]
pub struct Gap<'a> {
    pub component: ComponentId,
    pub edges: Vec<Declared<'a>>,
    pub uses: BTreeSet<ComponentId>,
    pub paths: Vec<String>,
}

/// An edge as its manifest has it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Declared<'a> {
    pub file: &'a str,
    pub line: usize,
    pub target: &'a str,
    pub tool: Tool,
}

impl<'a> Drift<'a> {
    pub fn new(dependencies: &'a Dependencies<'a>, rules: &'a Rules) -> Self {
        let members = rules.components.iter().enumerate().map(|(id, component)| Member {
            name: component.name.clone(),
            paths: component.paths.clone(),
            has_pipeline: component.job.is_some(),
            upstream: rules
                .graph
                .neighbours(id, EdgeKind::CARRIES_CHANGES, Towards::Upstream)
                .collect(),
            ignore_uses: component.ignore_uses.iter().filter_map(|it| rules.id_of(it)).collect(),
            reaches_indirectly: component.run_downstream != Reach::Direct,
        });
        let settings = &rules.settings;
        let view = RulesView {
            members: members.collect(),
            ignore: &settings.ignore,
            run_all: &settings.run_all,
        };
        Self::of_view(dependencies, view)
    }

    pub(super) fn of_view(dependencies: &'a Dependencies<'a>, view: RulesView<'a>) -> Self {
        let coverage = Coverage::new(dependencies, &view);
        let mut drift = Self {
            dependencies,
            view,
            coverage,
            missing: BTreeMap::new(),
            ignored: BTreeMap::new(),
        };
        let mut seen_by = vec![None; dependencies.units.len()];
        for component in 0..drift.view.members.len() {
            drift.follow_edges(component, &mut seen_by);
        }
        drift
    }

    /// How many dependencies are not carried, counted once for each component.
    pub fn count(&self) -> usize {
        self.missing.values().map(BTreeMap::len).sum()
    }

    /// In the order of the components.
    pub fn gaps(&self) -> impl ExactSizeIterator<Item = Gap<'a>> {
        self.missing.iter().map(|(&component, missing)| self.gap(component, missing))
    }

    pub fn ignored(&self) -> impl ExactSizeIterator<Item = Declared<'a>> {
        self.ignored.values().map(|&edge| self.declared(edge))
    }

    /// Goes on through a dependency unless a component that builds it answers for its edges.
    fn follow_edges(&mut self, component: ComponentId, seen_by: &mut [Option<ComponentId>]) {
        let Self { dependencies, view, coverage, missing, ignored } = self;
        let dependant = Dependant::new(component, &view.members);
        let mut pending = coverage.roots[component].clone();
        while let Some(from) = pending.pop() {
            for &edge in &dependencies.outgoing[from] {
                let to = dependencies.edges[edge].to;
                if seen_by[to].replace(component) == Some(component) {
                    continue;
                }
                if coverage.is_ignored(to) {
                    ignored.entry(to).or_insert(edge);
                }
                let lacked =
                    Vec::from_iter(coverage.parts(to).filter(|it| !dependant.is_selected_by(it)));
                if !lacked.is_empty() {
                    if lacked.iter().all(|part| dependant.ignores(part)) {
                        continue;
                    }
                    let is_file = dependencies.units[from].extent == Extent::File;
                    let shared = coverage.parts(from).filter_map(|part| part.provider);
                    let shared = shared.filter(|&id| is_file && dependant.is_reached_from(id));
                    // A template that a shared one includes is added once, to the shared component.
                    let lacking = shared.map(|id| Dependant::new(id, &view.members)).next();
                    let lacking =
                        lacking.filter(|it| !lacked.iter().all(|part| it.is_selected_by(part)));
                    let lacking = lacking.as_ref().unwrap_or(&dependant);
                    if lacked.iter().all(|part| lacking.ignores(part)) {
                        continue;
                    }
                    missing.entry(lacking.component).or_default().entry(to).or_insert(edge);
                }
                let will_use = |id| lacked.iter().any(|part| part.provider == Some(id));
                let is_answered_for =
                    coverage.builders(to).any(|id| will_use(id) || dependant.is_reached_from(id));
                if !is_answered_for {
                    pending.push(to);
                }
            }
        }
    }

    fn gap(&self, component: ComponentId, missing: &BTreeMap<UnitId, usize>) -> Gap<'a> {
        let dependant = Dependant::new(component, &self.view.members);
        let mut uses = BTreeSet::new();
        let mut whole_units = Vec::new();
        let mut files = Vec::new();
        for &unit in missing.keys() {
            let lacked = self.coverage.parts(unit).filter(|part| !dependant.is_selected_by(part));
            let (provided, rest): (Vec<_>, Vec<_>) = lacked.partition(|it| it.provider.is_some());
            let rest = Vec::from_iter(rest.iter().flat_map(|part| &part.files));
            let has_provider = self.coverage.parts(unit).any(|part| part.provider.is_some());
            if has_provider && rest.len() <= FEW_FILES {
                uses.extend(provided.iter().filter_map(|part| part.provider));
                files.extend(rest.iter().map(|&&at| &*self.dependencies.paths[at]));
            } else {
                whole_units.push(unit);
            }
        }
        let mut paths = self.dependencies.patterns(&whole_units);
        paths.extend(files.into_iter().map(exactly));
        paths.sort();
        paths.dedup();
        let mut edges = Vec::from_iter(missing.values().map(|&edge| self.declared(edge)));
        edges.sort();
        Gap { component, edges, uses, paths }
    }

    fn declared(&self, edge: usize) -> Declared<'a> {
        let Dependency { to, tool, file, line, .. } = &self.dependencies.edges[edge];
        Declared { file, line: *line, target: &self.dependencies.units[*to].path, tool: *tool }
    }
}

/// One component, and whose changes reach it.
struct Dependant<'a> {
    component: ComponentId,
    members: &'a [Member],
    /// Most edges are carried directly, so this is seldom needed.
    all_upstream: OnceCell<Vec<bool>>,
}

impl<'a> Dependant<'a> {
    fn new(component: ComponentId, members: &'a [Member]) -> Self {
        Self { component, members, all_upstream: OnceCell::new() }
    }

    fn is_selected_by(&self, part: &UnitPart) -> bool {
        part.is_held_by(self.component)
            || part.holders.iter().any(|&id| self.is_next_to(id))
            || part.holders.iter().any(|&id| self.is_reached_from(id))
    }

    fn ignores(&self, part: &UnitPart) -> bool {
        part.holders.iter().any(|id| self.members[self.component].ignore_uses.contains(id))
    }

    fn is_next_to(&self, other: ComponentId) -> bool {
        other == self.component || self.members[self.component].upstream.contains(&other)
    }

    fn is_reached_from(&self, other: ComponentId) -> bool {
        let search = || {
            let mut reached = vec![false; self.members.len()];
            let mut pending = vec![self.component];
            while let Some(id) = pending.pop() {
                let upstream = self.members[id].upstream.iter();
                pending.extend(upstream.filter(|&&up| !std::mem::replace(&mut reached[up], true)));
            }
            reached
        };
        self.is_next_to(other)
            || self.members[other].reaches_indirectly
                && self.all_upstream.get_or_init(search)[other]
    }
}
