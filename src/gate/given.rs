//! What a run is given: the attempts of the runs that it waits for, and the ids of theirs that it is sent.
//!
//! A run carries the digest of that in its mark, and stands only while the plan would give it the
//! same. Its other values are in its definition or its key, or do not count.

use super::tracked_run::TrackedRun;
use crate::digest::Digest;
use crate::plan::{Plan, RunId};
use crate::rules::Placeholder;

pub struct Givens<'a> {
    plan: &'a Plan<'a>,
    runs: &'a [TrackedRun],
    /// By stage, the digest of what it waits for. `None` while some of that is not known.
    awaited: Vec<Option<Digest>>,
    /// By run.
    outdated: Vec<bool>,
}

impl<'a> Givens<'a> {
    /// `is_unknown` picks the runs of which it cannot be told yet whether they have an attempt.
    pub fn new(
        plan: &'a Plan<'a>,
        runs: &'a [TrackedRun],
        is_unknown: impl Fn(RunId) -> bool,
    ) -> Self {
        let mut givens =
            Self { plan, runs, awaited: Vec::new(), outdated: vec![false; runs.len()] };
        let mut results: Vec<Option<Digest>> = Vec::with_capacity(plan.stages.len());
        for stage in &plan.stages {
            let above = stage.needs.iter().chain(&stage.after).map(|&other| results[other]);
            let awaited = above.collect::<Option<Vec<_>>>().map(|mut digests| {
                digests.sort();
                Digest::of(digests.iter().map(Digest::to_string))
            });
            givens.awaited.push(awaited);
            let mut attempts = Vec::new();
            for run in stage.runs.clone() {
                let had = runs[run].current().and_then(|seen| seen.mark.given);
                givens.outdated[run] =
                    had.is_some_and(|had| givens.of(run).is_some_and(|now| now != had));
                // An outdated run counts as none, so that whatever waited for it is outdated too.
                let attempt = runs[run].identity().filter(|_| !givens.outdated[run]);
                attempts.push(format!("{} {}", runs[run].definition, attempt.unwrap_or_default()));
            }
            let is_known = awaited.is_some() && !stage.runs.clone().any(&is_unknown);
            results.push(is_known.then(|| Digest::of(attempts)));
        }
        givens
    }

    /// What the run would be given now.
    pub fn of(&self, run: RunId) -> Option<Digest> {
        let planned = &self.plan.runs[run];
        let awaited = self.awaited[planned.stage]?;
        let values = planned.parameters.values().chain(planned.variables.values());
        let sent = values.flat_map(|value| value.placeholders()).filter_map(|it| match it {
            Placeholder::RunId(name) => Some(self.plan.runs_feeding(run, name)),
            _ => None,
        });
        let others = sent.flatten().chain(self.plan.pinned_runs(run).map(|(_, other)| other));
        let ids = others.filter_map(|other| Some(self.runs[other].current()?.id.to_string()));
        Some(Digest::of([awaited.to_string()].into_iter().chain(ids)))
    }

    /// Whether its latest attempt was given something else. A run of version 1.0 never was.
    pub fn is_outdated(&self, run: RunId) -> bool {
        self.outdated[run]
    }
}
