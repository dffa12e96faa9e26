//! A plan's runs while a job works on them: what each is sent, and how each is shown.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::notes::Notes;
use crate::digest::Digest;
use crate::dispatch::context::Context;
use crate::dispatch::outcome::fact;
use crate::dispatch::plan_inputs::PlanInputs;
use crate::error::{Error, Result};
use crate::gate::availability::{Outage, OutageFacts, OutageStep, Patience};
use crate::gate::{Mark, ObservedRun, Pull, Subject, SystemName, TrackedRun, Tracker};
use crate::plan::{Impact, Plan, RunId};
use crate::report::{Problem, RunView};
use crate::rules::{Placeholder, filled};
use crate::schedule::{Schedule, State, Status};
use crate::sha::Sha;
use crate::systems::{StartRequest, traits_of};
use crate::text::printable;
use crate::time::between;

/// Each costs two whole trees.
const MOST_EARLIER_COMMITS: usize = 8;

pub struct Runs<'a> {
    pub context: &'a Context,
    pub plan: &'a Plan<'a>,
    pub inputs: &'a PlanInputs,
    pub tracker: Tracker<'a>,
    pub notes: Notes,
    /// As it was when the plan was made.
    pub(super) pull: Option<Pull>,
    /// A retry was granted that the gate's record does not have yet.
    pub has_granted: bool,
    pub has_failed_to_cancel: bool,
    /// By earlier commit. `None` where the comparison failed.
    impacts: BTreeMap<Sha, Option<Impact>>,
    /// Since when every start has been held up.
    pub(super) deferred: Option<Timestamp>,
    /// The links that the log has.
    announced: RefCell<BTreeSet<String>>,
}

impl<'a> Runs<'a> {
    /// `known` are the runs of this job's plan before.
    pub fn new(
        context: &'a Context,
        plan: &'a Plan<'a>,
        inputs: &'a PlanInputs,
        subject: &'a Subject,
        pull: Option<Pull>,
        known: &BTreeMap<Digest, TrackedRun>,
    ) -> Result<Self> {
        let mut tracked = Vec::with_capacity(plan.runs.len());
        let key = subject.key();
        let is_fork = pull.as_ref().is_some_and(Pull::is_from_fork);
        for stage in &plan.stages {
            context.systems.of(stage.job)?;
            let timeout = stage.component.timeout;
            for definition in stage.runs.clone().map(|run| plan.definition(run)) {
                let new = || {
                    let job = stage.job.clone();
                    TrackedRun::new(key.clone(), job, traits_of(stage.job), definition, timeout)
                };
                let mut run = known.get(&definition).cloned().unwrap_or_else(new);
                run.timeout = timeout;
                run.is_reusable = stage.component.reuse.is_some() && !is_fork;
                tracked.push(run);
            }
        }
        Ok(Self {
            notes: Notes::new(tracked.len(), context.net.now()),
            tracker: Tracker::new(plan, subject, &inputs.commit, tracked),
            has_granted: false,
            has_failed_to_cancel: false,
            impacts: BTreeMap::new(),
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

    /// A call gets all its time only if no other system's runs would wait for it.
    pub(super) fn patience(&self) -> BTreeMap<SystemName, Patience> {
        let busy = self.tracker.systems_with_work(self.context.net.now());
        let patience = |system| match busy.contains(system) && !self.others_have_work(&busy, system)
        {
            true => Patience::Full,
            false => Patience::Short,
        };
        self.tracker.systems.keys().map(|&system| (system, patience(system))).collect()
    }

    fn others_have_work(&self, busy: &BTreeSet<SystemName>, system: SystemName) -> bool {
        busy.iter().any(|&other| other != system && self.tracker.systems[other].outage.is_none())
    }

    pub(super) async fn ask<T>(
        &self,
        system: SystemName,
        patience: Patience,
        call: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let net = &self.context.net;
        let call = Box::pin(call);
        if patience == Patience::Full {
            return call.await;
        }
        let answer = net.within(net.intervals.write_lag(), net.impatiently(call)).await;
        answer
            .unwrap_or_else(|| Err(Error::Unavailable(format!("{system} gave no answer in time"))))
    }

    /// `None` if the system is away.
    pub(super) fn note_answer<T>(
        &mut self,
        system: SystemName,
        began: Timestamp,
        patience: Patience,
        answer: Result<T>,
    ) -> Result<Option<T>> {
        let Err(Error::Unavailable(message)) = answer else { return answer.map(Some) };
        let availability = self.tracker.availability(system);
        if availability.outage.as_ref().is_none_or(|known| known.message != message) {
            self.context.net.log.info(&format!("{message}; trying again"));
        }
        availability.note_outage(began, message, patience);
        Ok(None)
    }

    /// The outages that hold up a run, and what each leads to now.
    pub fn outages(&self) -> Vec<(SystemName, Outage, OutageStep)> {
        let net = &self.context.net;
        let weigh = |system: SystemName, outage: &Outage| {
            let held = self.tracker.held_up_by(system, net.now());
            let busy = self.tracker.systems_with_work(net.now());
            let facts = OutageFacts {
                may_fail: held.iter().all(|&run| self.plan.runs[run].may_fail),
                others_have_work: self.others_have_work(&busy, system),
                is_wait_over: net.now() >= net.deadline,
                longest: net.intervals.outage(),
                shortest: net.intervals.write_lag(),
            };
            (!held.is_empty()).then(|| (system, outage.clone(), outage.step(net.now(), facts)))
        };
        let systems = self.tracker.systems.iter();
        systems.filter_map(|(system, state)| weigh(system, state.outage.as_ref()?)).collect()
    }

    /// `None` if that cannot be told.
    pub(super) async fn impact_since(&mut self, earlier: &Sha) -> Option<&Impact> {
        if !self.impacts.contains_key(earlier) && self.impacts.len() < MOST_EARLIER_COMMITS {
            let impact = Box::pin(self.inputs.impact_since(self.context, self.plan, earlier)).await;
            let impact = self.context.net.tolerate("compare with an earlier commit", impact);
            self.impacts.insert(earlier.clone(), impact);
        }
        self.impacts.get(earlier)?.as_ref()
    }

    /// Whether a file that the run may read differs between what it built and the latest merge.
    pub(super) async fn reads_changed_files(&mut self, run: RunId) -> Option<bool> {
        let built = self.tracker.runs[run].current()?.commit.clone();
        if built == *self.tracker.commit {
            return Some(false);
        }
        let stage = self.plan.runs[run].stage;
        self.impact_since(&built).await.map(|impact| impact.touched[stage] || impact.has_unowned)
    }

    pub(super) fn request<'r>(
        &'r self,
        run: RunId,
        attempt: u32,
        commit: &'r Sha,
        given: Option<Digest>,
    ) -> StartRequest<'r> {
        let Tracker { runs, subject, .. } = &self.tracker;
        let mark = Mark { given, timeout: Some(runs[run].timeout), ..runs[run].mark(attempt) };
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
        let is_new = |seen: &&ObservedRun| {
            !seen.is_recalled() && !self.announced.borrow().contains(&seen.link.url)
        };
        for (run, tracked) in self.tracker.runs.iter().enumerate() {
            if let Some(seen) = tracked.awaited().filter(is_new) {
                self.announce(
                    if seen.is_triggered { "Azure started" } else { "Queued" },
                    run,
                    seen,
                );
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
        let is_expected = self.tracker.is_expected(run);
        let seen =
            tracked.current().filter(|seen| is_its_result && !is_expected && !seen.is_recalled());
        let activity = seen.and_then(|seen| match (&seen.state, self.notes.activity(run)) {
            (State::Cancelling, _) => Some("cancelling"),
            (State::Queued, _) if seen.is_paused => Some("queued, and its pipeline is paused"),
            (State::Queued, None) => Some("queued"),
            (_, activity) => activity,
        });
        let activity = match activity {
            _ if self.tracker.is_out_of_reach(run) => Some("its CI system does not answer"),
            _ if is_expected => Some("waiting for Azure's own trigger"),
            other => other,
        };
        let mut details =
            seen.and_then(|seen| self.notes.details(run, seen)).cloned().unwrap_or_default();
        if seen.is_some_and(|seen| seen.state.has_passed()) && details.earlier.is_empty() {
            details.earlier = self.notes.earlier_failure(run).to_vec();
            let recorded = self.tracker.failed_before(run).filter(|_| details.earlier.is_empty());
            details.earlier.extend(recorded.map(Problem::from_summary));
        }
        RunView {
            is_waived: tracked.is_waived() && matches!(status, Status::Tolerated(_)),
            is_triggered: seen.is_some_and(|seen| seen.is_triggered),
            details,
            link: seen.map(|seen| seen.link.clone()),
            attempt: tracked.attempts_shown(),
            reused_from: tracked
                .reused()
                .filter(|_| seen.is_some())
                .map(|seen| seen.mark.key.head.short().to_owned()),
            activity: activity.filter(|_| !status.is_final()).map(str::to_owned),
            queued_for: seen.and_then(|seen| Some(between(seen.queued, seen.started?))),
            ran_for: seen.and_then(|seen| Some(between(seen.started?, seen.finished?))),
            is_abandoned: false,
            status,
        }
    }
}
