//! A plan's runs while a job works on them: what each is sent, and how each is shown.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::notes::Notes;
use crate::digest::Digest;
use crate::dispatch::context::Context;
use crate::dispatch::outcome::fact;
use crate::dispatch::plan_inputs::PlanInputs;
use crate::error::Result;
use crate::gate::{ObservedRun, Pull, Subject, TrackedRun, Tracker};
use crate::plan::{Plan, RunId};
use crate::report::RunView;
use crate::rules::{Placeholder, filled};
use crate::schedule::{Schedule, State, Status};
use crate::sha::Sha;
use crate::systems::{StartRequest, traits_of};
use crate::text::printable;
use crate::time::between;

pub struct Runs<'a> {
    pub context: &'a Context,
    pub plan: &'a Plan<'a>,
    pub inputs: &'a PlanInputs,
    pub tracker: Tracker<'a>,
    pub notes: Notes,
    /// As it was when the plan was made.
    pull: Option<Pull>,
    /// Since when every start has been held up.
    pub(super) deferred: Option<Timestamp>,
    /// The links that the log has.
    announced: RefCell<BTreeSet<String>>,
}

impl<'a> Runs<'a> {
    /// Every pipeline's name is looked up first, so that a wrong one stops the plan before any run.
    pub async fn new(
        context: &'a Context,
        plan: &'a Plan<'a>,
        inputs: &'a PlanInputs,
        subject: &'a Subject,
        pull: Option<Pull>,
        known: &BTreeMap<Digest, TrackedRun>,
    ) -> Result<Self> {
        let mut tracked = Vec::with_capacity(plan.runs.len());
        let key = subject.key();
        let jobs = Vec::from_iter(plan.stages.iter().map(|stage| stage.job));
        for (stage, job) in plan.stages.iter().zip(context.systems.resolve(&jobs).await?) {
            for definition in stage.runs.clone().map(|run| plan.definition(run)) {
                let timeout = stage.component.timeout;
                let new = || {
                    TrackedRun::new(key.clone(), job.clone(), traits_of(&job), definition, timeout)
                };
                tracked.push(known.get(&definition).cloned().unwrap_or_else(new));
            }
        }
        Ok(Self {
            notes: Notes::new(tracked.len(), context.net.now()),
            tracker: Tracker::new(plan, subject, &inputs.commit, tracked),
            deferred: None,
            announced: RefCell::default(),
            context,
            plan,
            inputs,
            pull,
        })
    }

    pub fn schedule(&self) -> Schedule {
        self.tracker.schedule(self.context.net.now())
    }

    /// `lags` counts the times that a write may take to show.
    pub fn expect_unseen_runs(&mut self, lags: u32) {
        let net = &self.context.net;
        self.tracker.expect_unseen_runs(net.now(), net.intervals.write_lag() * lags);
    }

    pub(super) fn request<'r>(
        &'r self,
        run: RunId,
        attempt: u32,
        commit: &'r Sha,
    ) -> StartRequest<'r> {
        let Tracker { runs, subject, .. } = &self.tracker;
        let mark = runs[run].mark(attempt);
        let value_of = |placeholder: &Placeholder| match placeholder {
            Placeholder::DispatchId => Some(mark.dispatch_id(self.context.scope, commit)),
            Placeholder::RunId(name) => {
                let feeding = self.plan.runs_feeding(run, name);
                let ids = feeding.filter_map(|other| runs[other].current()?.link.id);
                Some(Vec::from_iter(ids.map(|id| id.to_string())).join(","))
            }
            other => fact(other, subject, commit),
        };
        let parameters = filled(&self.plan.runs[run].parameters, value_of);
        let variables = filled(&self.plan.runs[run].variables, value_of);
        let pin = |(alias, other): (&str, RunId)| {
            (alias.to_owned(), runs[other].current().map(|it| it.id))
        };
        StartRequest {
            job: &runs[run].job,
            subject,
            commit,
            mark,
            parameters,
            variables,
            run_as: self.plan.stage_of(run).component.run_as,
            pull: self.pull.as_ref(),
            artifacts: self.plan.pinned_runs(run).map(pin).collect(),
        }
    }

    pub(super) fn announce(&self, verb: &str, run: RunId, seen: &ObservedRun) {
        let name = printable(&self.plan.runs[run].name);
        self.context.net.log.info(&format!("{verb} {name}: {}", seen.link.url));
        self.announced.borrow_mut().insert(seen.link.url.clone());
    }

    /// A workflow's run and a Jenkins build can get their link only some time after their start.
    pub(super) fn announce_late_links(&self) {
        let is_new = |seen: &&ObservedRun| !self.announced.borrow().contains(&seen.link.url);
        for (run, tracked) in self.tracker.runs.iter().enumerate() {
            if let Some(seen) = tracked.awaited().filter(is_new) {
                self.announce("Queued", run, seen);
            }
        }
    }

    pub fn views(&self) -> Vec<RunView> {
        let statuses = self.schedule().statuses.into_iter().enumerate();
        statuses.map(|(run, status)| self.view(run, status)).collect()
    }

    fn view(&self, run: RunId, status: Status) -> RunView {
        let tracked = &self.tracker.runs[run];
        let is_its_result =
            !matches!(status, Status::WaitingFor(_) | Status::WaitingForTurn | Status::NotRun(_));
        let seen = tracked.current().filter(|seen| is_its_result && !seen.is_recalled());
        let activity = seen.and_then(|seen| match (&seen.state, self.notes.activity(run)) {
            (State::Cancelling, _) => Some("cancelling"),
            (State::Queued, _) if seen.is_paused => Some("queued, and its pipeline is paused"),
            (State::Queued, None) => Some("queued"),
            (_, activity) => activity,
        });
        RunView {
            link: seen.map(|seen| seen.link.clone()),
            attempt: tracked.attempts(),
            reused_from: tracked.reused().map(|seen| seen.mark.key.head.short().to_owned()),
            activity: activity.filter(|_| !status.is_final()).map(str::to_owned),
            queued_for: seen.and_then(|seen| Some(between(seen.queued, seen.started?))),
            ran_for: seen.and_then(|seen| Some(between(seen.started?, seen.finished?))),
            details: seen
                .and_then(|seen| self.notes.details(run, seen))
                .cloned()
                .unwrap_or_default(),
            is_abandoned: false,
            status,
        }
    }
}
