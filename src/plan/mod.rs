//! From rules and changes to a plan: what runs, in what order, and why.

mod ownership;
mod reuse;
mod selection;
mod stages;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use ownership::{Files, Owners};
pub use reuse::touched_stages;
pub use selection::Reason;

use crate::changes::Changes;
use crate::digest::Digest;
use crate::graph::ComponentId;
use crate::rules::{
    Component, Job, Occasion, Row, Rules, RulesChange, RunAs, StartedBy, Unowned, Values,
};

/// A position in `Plan::stages`.
pub type StageId = usize;
/// A position in `Plan::runs`.
pub type RunId = usize;

#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// `None` when there is no diff to go by, which selects everything.
    pub changes: Option<&'a Changes>,
    /// Where the rules file lies in the repository, if it does.
    pub rules_path: Option<&'a str>,
    pub rules_change: Option<&'a RulesChange>,
    /// Components that count as changed.
    pub requested: &'a [ComponentId],
    pub occasion: &'a Occasion,
}

/// Everything is ordered upstream first.
#[derive(Debug)]
pub struct Plan<'a> {
    pub rules: &'a Rules,
    pub components: Vec<PlannedComponent<'a>>,
    pub stages: Vec<Stage<'a>>,
    pub runs: Vec<Run<'a>>,
    /// `None` when there was no diff.
    pub changed_files: Option<usize>,
    pub run_all: Files,
    pub unowned: Files,
    pub ignored: usize,
    /// Components that the change takes out of the rules.
    pub removed: Vec<String>,
    /// By component, the stages that build it.
    builders: Vec<Vec<StageId>>,
}

/// A component that is selected, or that a planned run builds.
#[derive(Debug)]
pub struct PlannedComponent<'a> {
    pub id: ComponentId,
    pub component: &'a Component,
    pub reason: Reason,
    pub files: Files,
    pub via: Vec<ComponentId>,
    /// Why its own pipeline cannot run, if it cannot.
    pub idle: Option<String>,
}

/// A component whose own pipeline runs, once for each row.
#[derive(Debug)]
pub struct Stage<'a> {
    pub id: ComponentId,
    pub component: &'a Component,
    pub job: &'a Job,
    /// `Azure` only on the events that Azure has a trigger for.
    pub started_by: StartedBy,
    pub runs: Range<RunId>,
    /// The nearest stages that must pass first.
    pub needs: Vec<StageId>,
    /// Other stages that must end first.
    pub after: Vec<StageId>,
}

#[derive(Debug)]
pub struct Run<'a> {
    pub name: String,
    pub stage: StageId,
    pub row: &'a Row,
    pub parameters: Values,
    pub variables: Values,
    pub may_fail: bool,
}

impl<'a> Plan<'a> {
    pub fn new(rules: &'a Rules, request: &Request<'_>) -> Self {
        Self::with(&mut Owners::new(rules), request)
    }

    pub fn with(owners: &mut Owners<'a>, request: &Request<'_>) -> Self {
        let rules = owners.rules();
        let mut ownership =
            owners.of(request.changes.unwrap_or(&Changes::default()), request.rules_path);
        let mut selected = selection::select(rules, request, &ownership);
        let is_selected = Vec::from_iter(selected.iter().map(Option::is_some));
        let stages::Layout { stages, runs, builders, mut idle } =
            stages::lay_out(rules, request.occasion, &is_selected);
        let mut components = Vec::new();
        for &id in rules.graph.order() {
            let (reason, mut via) = match selected[id].take() {
                Some(selected) => (selected.reason, selected.via),
                None if builders[id].is_empty() => continue,
                None => (
                    Reason::Downstream,
                    builders[id].iter().map(|&stage| stages[stage].id).collect(),
                ),
            };
            via.sort_unstable();
            let files = std::mem::take(&mut ownership.owned[id]);
            components.push(PlannedComponent {
                id,
                component: &rules.components[id],
                reason,
                files,
                via,
                idle: idle[id].take(),
            });
        }
        Self {
            rules,
            components,
            stages,
            runs,
            changed_files: request.changes.map(|changes| changes.paths().len()),
            run_all: ownership.run_all,
            unowned: ownership.unowned,
            ignored: ownership.ignored,
            removed: request.rules_change.map(|change| change.removed.clone()).unwrap_or_default(),
            builders,
        }
    }

    pub fn stage_of(&self, run: RunId) -> &Stage<'a> {
        &self.stages[self.runs[run].stage]
    }

    pub fn stages_building(&self, component: ComponentId) -> &[StageId] {
        &self.builders[component]
    }

    pub fn runs_building(&self, component: ComponentId) -> impl Iterator<Item = RunId> {
        self.builders[component].iter().flat_map(|&stage| self.stages[stage].runs.clone())
    }

    /// The runs whose ids `run` gets for `${{ needs.NAME.run-id }}`.
    pub fn runs_feeding(&self, run: RunId, name: &str) -> impl Iterator<Item = RunId> {
        let building =
            self.rules.id_of(name).into_iter().flat_map(|component| self.runs_building(component));
        building.filter(move |&other| self.runs[other].row.agrees_with(self.runs[run].row))
    }

    /// For `artifacts-from`: each pipeline resource's alias, and the run that it is pinned to.
    #[allow(dead_code)]
    pub fn pinned_runs(&self, run: RunId) -> impl Iterator<Item = (&'a str, RunId)> {
        self.stage_of(run).component.artifacts_from.iter().filter_map(|(alias, name)| {
            Some((alias.as_str(), self.runs_building(self.rules.id_of(name)?).next()?))
        })
    }

    /// Identifies a run by its name and by what it sends, before placeholders are filled.
    /// Marks hold this digest, so a key at its default must add nothing to it.
    pub fn definition(&self, run: RunId) -> Digest {
        let Stage { job, component, .. } = self.stage_of(run);
        let run = &self.runs[run];
        let values = [("parameter", &run.parameters), ("variable", &run.variables)]
            .into_iter()
            .flat_map(|(kind, values)| {
                values.iter().flat_map(move |(name, value)| {
                    [kind.to_owned(), name.to_string(), value.to_string()]
                })
            });
        let started_by = (component.started_by != StartedBy::default())
            .then(|| ["key", "started-by", component.started_by.name()]);
        let run_as = (component.run_as != RunAs::default())
            .then(|| ["key", "run-as", component.run_as.name()]);
        let resources =
            component.artifacts_from.iter().map(|(alias, name)| ["resource", alias, name]);
        let keys = started_by.into_iter().chain(run_as).chain(resources).flatten();
        let identity = [run.name.clone(), job.key().to_owned(), job.name()];
        Digest::of(identity.into_iter().chain(values).chain(keys.map(str::to_owned)))
    }

    /// Whether `unowned: fail` rejects the change.
    pub fn is_rejected(&self) -> bool {
        self.rules.settings.unowned == Unowned::Fail && self.unowned.count > 0
    }
}

/// Reads names separated by commas, lines or spaces, or `all`.
pub fn requested(rules: &Rules, names: &str) -> Result<Vec<ComponentId>, String> {
    let mut ids = std::collections::BTreeSet::new();
    let mut rest = names.trim_start_matches(is_separator);
    while !rest.is_empty() {
        // A name may hold separators itself, so the longest known one wins.
        let ends = rest.match_indices(is_separator).map(|(at, _)| at).take(16).chain([rest.len()]);
        let candidates: Vec<&str> = ends.map(|end| &rest[..end]).collect();
        let name =
            candidates.iter().rfind(|name| rules.id_of(name).is_some()).unwrap_or(&candidates[0]);
        match rules.find(name) {
            Err(_) if *name == "all" => ids.extend(0..rules.components.len()),
            found => _ = ids.insert(found?),
        }
        rest = rest[name.len()..].trim_start_matches(is_separator);
    }
    Ok(Vec::from_iter(ids))
}

fn is_separator(character: char) -> bool {
    character == ',' || character.is_whitespace()
}
