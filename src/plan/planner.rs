//! The plan: the selected components, and the runs that build them.

use std::collections::BTreeMap;

use std::rc::Rc;

use super::limits::TooLarge;
use super::owners::{FileOwnership, Files, Owners};
use super::request::Request;
use super::selection::{self, Reason, Selected};
use super::stages::{self, Run, RunId, Stage, StageId};
use crate::changes::Changes;
use crate::digest::Digest;
use crate::graph::ComponentId;
use crate::rules::{Component, Rules, RunAs, StartedBy, Unowned};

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
    via: Vec<ComponentId>,
    via_absent: Vec<Rc<str>>,
    /// Why its own pipeline cannot run, if it cannot.
    pub idle: Option<String>,
}

impl<'a> Plan<'a> {
    pub fn new(rules: &'a Rules, request: &Request<'_>) -> Result<Self, TooLarge> {
        let ownership = own(&mut Owners::across(rules, request.rules_change)?, request)?;
        Self::from_ownership(rules, request, ownership)
    }

    /// For many plans from the same rules, of changes that do not edit them.
    pub fn with(owners: &mut Owners<'a>, request: &Request<'_>) -> Result<Self, TooLarge> {
        Self::from_ownership(owners.rules(), request, own(owners, request)?)
    }

    fn from_ownership(
        rules: &'a Rules,
        request: &Request<'_>,
        mut ownership: FileOwnership,
    ) -> Result<Self, TooLarge> {
        let mut selected = selection::select(rules, request, &ownership);
        let is_selected = Vec::from_iter(selected.iter().map(Option::is_some));
        let stages::Layout { stages, runs, builders, mut idle } =
            stages::lay_out(rules, request.occasion, &is_selected)?;
        let mut components = Vec::new();
        for &id in rules.graph.order() {
            let Selected { reason, mut via, via_absent } = match selected[id].take() {
                Some(selected) => selected,
                None if builders[id].is_empty() => continue,
                None => Selected {
                    via: builders[id].iter().map(|&stage| stages[stage].id).collect(),
                    ..Selected::new(Reason::Downstream)
                },
            };
            via.sort_unstable();
            components.push(PlannedComponent {
                id,
                component: &rules.components[id],
                reason,
                files: std::mem::take(&mut ownership.owned[id]),
                via,
                via_absent,
                idle: idle[id].take(),
            });
        }
        Ok(Self {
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
        })
    }

    /// The names of the neighbours that passed the change down to it, or that asked for it from below.
    pub fn via<'p>(&'p self, planned: &'p PlannedComponent<'_>) -> Vec<&'p str> {
        let present = planned.via.iter().map(|&id| self.rules.components[id].name.as_str());
        present.chain(planned.via_absent.iter().map(|name| &**name)).collect()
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

    /// Whether a pass of this plan says all that one of `other` would. Runs are compared by name, or
    /// `by_definition`.
    pub fn covers(&self, other: &Plan<'_>, by_definition: bool) -> bool {
        let own =
            BTreeMap::from_iter(self.runs.iter().enumerate().map(|(id, run)| (&run.name, id)));
        let is_covered = |(id, run): (RunId, &Run<'_>)| {
            own.get(&run.name).is_some_and(|&own| {
                (run.may_fail || !self.runs[own].may_fail)
                    && (!by_definition || self.definition(own) == other.definition(id))
            })
        };
        self.is_rejected() || !other.is_rejected() && other.runs.iter().enumerate().all(is_covered)
    }

    /// Whether `unowned: fail` rejects the change.
    pub fn is_rejected(&self) -> bool {
        self.rules.settings.unowned == Unowned::Fail && self.unowned.count > 0
    }
}

fn own(owners: &mut Owners<'_>, request: &Request<'_>) -> Result<FileOwnership, TooLarge> {
    owners.of(request.changes.unwrap_or(&Changes::default()), request.rules_paths)
}
