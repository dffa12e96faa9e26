//! A build as Azure writes it, and what that says about a run of ours.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::Azure;
use crate::digest::Digest;
use crate::gate::{Mark, ObservedRun, Retry, Scope};
use crate::report::Link;
use crate::rules::{Job, Pipeline};
use crate::schedule::{Ending, State};
use crate::sha::Sha;
use crate::systems::Unmarked;
use crate::time::later;

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Build {
    pub id: u64,
    definition: Option<Definition>,
    pub source_branch: Option<String>,
    source_version: Option<String>,
    status: Option<String>,
    result: Option<String>,
    reason: Option<String>,
    pub queue_time: Option<String>,
    start_time: Option<String>,
    finish_time: Option<String>,
    deleted: Option<bool>,
    tags: Option<Vec<String>>,
    trigger_info: Option<BTreeMap<String, Value>>,
    requested_by: Option<Identity>,
    pub template_parameters: Option<BTreeMap<String, Value>>,
    /// The variables, as JSON text.
    parameters: Option<String>,
    validation_results: Option<Vec<Validation>>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Definition {
    id: u32,
    queue_status: Option<String>,
}

#[derive(Clone, Deserialize)]
pub struct Identity {
    pub id: Option<String>,
}

#[derive(Clone, Deserialize)]
struct Validation {
    result: Option<String>,
    message: Option<String>,
}

impl Build {
    fn job(&self) -> Option<Job> {
        Some(Job::Pipeline(Pipeline::Id(self.definition.as_ref()?.id)))
    }

    pub fn commit(&self) -> Option<Sha> {
        Sha::parse(self.source_version.as_ref()?)
    }

    pub fn caller(&self) -> Option<&str> {
        self.requested_by.as_ref()?.id.as_deref()
    }

    pub fn tags(&self) -> &[String] {
        self.tags.as_deref().unwrap_or_default()
    }

    fn labels(&self) -> impl Iterator<Item = &str> {
        let trigger_info =
            self.trigger_info.iter().flat_map(|info| info.values().filter_map(Value::as_str));
        self.tags().iter().map(String::as_str).chain(trigger_info)
    }

    /// A pipeline can tag its own runs, so one that a trigger started is never ours.
    fn is_queued_by_hand(&self) -> bool {
        matches!(self.reason.as_deref(), None | Some("manual" | "userCreated"))
    }

    fn is_paused(&self) -> bool {
        self.definition.as_ref().is_some_and(|it| it.queue_status.as_deref() == Some("paused"))
    }

    pub fn variables(&self) -> Option<BTreeMap<String, Value>> {
        serde_json::from_str(
            self.parameters.as_deref().filter(|text| !text.is_empty()).unwrap_or("{}"),
        )
        .ok()
    }

    pub fn validation_errors(&self) -> Vec<&str> {
        let results = self.validation_results.iter().flatten();
        let errors = results.filter(|validation| validation.result.as_deref() == Some("error"));
        errors.filter_map(|validation| validation.message.as_deref()).collect()
    }

    /// Changes when an attempt ends.
    pub fn ending(&self) -> Digest {
        Digest::of(&self.finish_time)
    }

    /// `result` lingers from an earlier attempt, so it counts only in a completed build.
    pub fn state(&self) -> State {
        match (self.status.as_deref(), self.result.as_deref()) {
            _ if self.deleted == Some(true) => State::Ended(Ending::Deleted),
            (Some("completed"), result) => State::Ended(match result {
                Some("succeeded") => Ending::Passed,
                Some("partiallySucceeded") => Ending::PassedWithIssues,
                Some("canceled") => Ending::Cancelled,
                Some("failed") => Ending::Failed(None),
                other => Ending::Failed(Some(other.unwrap_or("no result").to_owned())),
            }),
            (Some("cancelling"), _) => State::Cancelling,
            (Some("inProgress"), _) => State::Running,
            _ => State::Queued,
        }
    }
}

impl Azure {
    /// Its tags and trigger info, and what we wrote that Azure may not show yet.
    fn labels(&self, build: &Build) -> Vec<String> {
        let written = self.written.borrow().get(&build.id).cloned().unwrap_or_default();
        build.labels().map(str::to_owned).chain(written).collect()
    }

    pub(super) fn recognise(&self, build: &Build) -> Option<ObservedRun> {
        let mark =
            self.labels(build).iter().filter_map(|label| Mark::from_tag(self.scope, label)).min();
        let (job, commit) = (build.job()?, build.commit()?);
        let run =
            self.observed_run(job, build.id, mark.filter(|_| build.is_queued_by_hand())?, commit);
        Some(self.refreshed(&run, build))
    }

    pub(super) fn unmarked(&self, build: &Build) -> Option<Unmarked> {
        let is_bare = !self.labels(build).iter().any(|label| Scope::is_any_mark(label));
        let queued = self.client.time(build.queue_time.as_deref())?;
        let run = Unmarked { job: build.job()?, id: build.id, commit: build.commit()?, queued };
        (is_bare && build.is_queued_by_hand()).then_some(run)
    }

    pub(super) fn observed_run(&self, job: Job, id: u64, mark: Mark, commit: Sha) -> ObservedRun {
        let link = Link { id: Some(id), url: self.client.page_of(id) };
        ObservedRun::new(job, id, mark, commit, self.client.net().now(), link)
    }

    pub(super) fn refreshed(&self, known: &ObservedRun, build: &Build) -> ObservedRun {
        let (net, labels) = (self.client.net(), self.labels(build));
        let time = |text: &Option<String>| self.client.time(text.as_deref());
        let mut run = ObservedRun {
            state: build.state(),
            queued: time(&build.queue_time).unwrap_or(known.queued),
            started: time(&build.start_time),
            finished: time(&build.finish_time).filter(|_| build.state().has_ended()),
            link: Link { id: Some(build.id), url: self.client.page_of(build.id) },
            is_open: labels.contains(&self.scope.open_tag()),
            resists_retry: false,
            is_paused: build.is_paused(),
            mark: known.mark.clone().with_tags(self.scope, &labels),
            ..known.clone()
        };
        let Some(retry) =
            labels.iter().filter_map(|label| Retry::from_tag(self.scope, label)).max()
        else {
            return run;
        };
        let has_begun = !run.state.has_ended()
            || run.state == State::Ended(Ending::Deleted)
            || build.ending() != retry.replaces;
        if !has_begun && net.now() > later(retry.asked, net.intervals.write_lag()) {
            run.mark.attempt = retry.attempt.saturating_sub(1);
            run.resists_retry = true;
            return run;
        }
        run.mark.attempt = retry.attempt;
        run.queued = retry.asked;
        run.started = run.started.map(|started| started.max(retry.asked));
        if !has_begun {
            (run.state, run.started, run.finished) = (State::Queued, None, None);
        }
        run
    }
}
