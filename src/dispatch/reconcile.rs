//! The loop: observe, ask the scheduler, act, report, sleep.

use std::time::Duration;

use futures_util::future::join;

use super::finish::end_former_heads;
use super::gate_check::Gate;
use super::progress::{POLLS_A_CHECK, Reporter};
use super::run_checks::RunChecks;
use super::runs::{self, Runs};
use super::shutdown::{TIME_TO_CANCEL, TIME_TO_LOOK};
use super::{notices, remarks};
use crate::error::Error;
use crate::gate::availability::OutageStep;
use crate::gate::{Decision, Halt, Mode, Proof, Pull, RetryRequest, Stop, finish};
use crate::report::Conclusion;
use crate::rules::Job;
use crate::schedule::Verdict;
use crate::sha::Sha;
use crate::time::{SECOND, between, later};

/// After a head's first gate, Azure's own trigger has this many polls to start its runs, and at least two seconds.
const POLLS_FOR_TRIGGERS: u32 = 12;

/// Whether the job may queue runs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Starts {
    Allowed,
    /// For a fork's head, of which only Azure's own runs can count so far.
    NeedApproval,
}

pub(super) struct Reconciler<'f, 'g, 'r> {
    gate: &'f mut Gate<'g>,
    runs: &'f mut Runs<'r>,
    run_checks: &'f RunChecks,
    starts: Starts,
    /// The merge commit that GitHub offered when the plan was made.
    offered: Option<Sha>,
    reporter: Reporter,
    remarks: Vec<String>,
}

impl<'f, 'g, 'r> Reconciler<'f, 'g, 'r> {
    pub fn new(
        gate: &'f mut Gate<'g>,
        runs: &'f mut Runs<'r>,
        run_checks: &'f RunChecks,
        starts: Starts,
    ) -> Self {
        Self {
            offered: gate.own.pull.as_ref().and_then(Pull::merge),
            reporter: Reporter::new(runs.plan),
            remarks: Vec::new(),
            gate,
            runs,
            run_checks,
            starts,
        }
    }

    /// Notes that go with the verdict.
    pub fn into_remarks(self) -> Vec<String> {
        self.remarks
    }

    /// `jobs` are searched for earlier runs, besides the plan's own.
    pub async fn run(&mut self, jobs: &[Job]) -> Result<Decision, Halt> {
        let result = match Box::pin(self.resume(jobs)).await {
            Ok(proof) => Box::pin(self.poll_to_the_end(proof)).await,
            Err(halt) => Err(halt),
        };
        match result {
            Err(Halt::Stop(Stop::Failed(Error::Interrupted)))
                if self.runs.tracker.has_resumed() && self.gate.context.mode != Mode::Sweep =>
            {
                Err(Box::pin(self.abandon()).await.into())
            }
            Err(Halt::Stop(Stop::Failed(Error::Unavailable(_)) | Stop::OutOfTime))
                if self.gate.context.mode == Mode::TimeOut =>
            {
                let now = self.gate.context.net.now();
                self.runs.has_failed_to_cancel |= self.runs.tracker.give_up_cancels(now);
                result
            }
            other => other,
        }
    }

    /// Takes over the runs of earlier gates. Gives a proof if one from the way is still good for the first step.
    async fn resume(&mut self, jobs: &[Job]) -> Result<Option<Proof>, Halt> {
        let context = self.gate.context;
        let net = &context.net;
        let search = runs::search(self.runs, jobs, self.gate.own.record.since);
        let prove = async { (self.gate.prove_or_reopen().await, net.now()) };
        let (searched, (proof, proved_at)) = join(search, prove).await;
        let proof = proof?;
        let is_shared = self.gate.own.is_shared();
        if is_shared {
            self.run_checks.expect_others();
            self.run_checks.prepare(self.gate, self.runs.plan).await;
        }
        // The job for the push before may be in the middle of a start.
        if is_shared || self.gate.own.record.retry == RetryRequest::Resume {
            self.runs.expect_unseen_runs(2);
        }
        // Earlier runs are cancelled only if the gate still counts after they were seen.
        let mut proof = (!searched.has_runs() && !is_shared).then_some(proof);
        let tracker = &mut self.runs.tracker;
        tracker.inherited = self.gate.own.inherited();
        let for_triggers = net.intervals.poll.saturating_mul(POLLS_FOR_TRIGGERS).max(2 * SECOND);
        // Reopening, or leaving the draft state, sets Azure's trigger off as a push does.
        let is_resumed =
            context.mode != Mode::Sweep && self.gate.own.record.retry == RetryRequest::Resume;
        let since = tracker.inherited.since.filter(|_| !is_resumed).unwrap_or(net.started);
        tracker.triggers_until = later(since, for_triggers);
        runs::absorb(self.runs, searched).await?;
        proof.take_if(|_| between(proved_at, net.now()) >= SECOND);
        proof = self.spend_requests(proof).await?;
        // The job before may just have made the same start, and lists take a moment to show one.
        if context.mode != Mode::Sweep
            && self.gate.own.follows_a_busy_job()
            && self.runs.schedule().has_starts()
        {
            net.pause(net.intervals.write_lag() / 6).await?;
            runs::poll(self.runs).await?;
            return Ok(None);
        }
        Ok(proof)
    }

    /// Writes down what was granted before anything is tried, so that no later job grants it again.
    async fn spend_requests(&mut self, proof: Option<Proof>) -> Result<Option<Proof>, Halt> {
        let own = &self.gate.own;
        let is_first = self.runs.tracker.has_resumed() && !self.reporter.has_written();
        let is_due = is_first && (own.has_unspent_request() || !own.has_stored_commit());
        if !is_due && !self.runs.has_granted {
            return Ok(proof);
        }
        self.prove(proof).await?;
        self.reporter.write(self.gate, self.runs).await?;
        self.runs.has_granted = false;
        Ok(None)
    }

    async fn poll_to_the_end(&mut self, mut proof: Option<Proof>) -> Result<Decision, Halt> {
        let net = &self.gate.context.net;
        let mut away_since = None;
        let mut polls = 0;
        loop {
            let began = net.now();
            let is_last = began >= net.deadline;
            match Box::pin(self.turn(polls, is_last, proof.take())).await {
                Ok(Some(decision)) => return Ok(decision),
                Ok(None) => away_since = None,
                // GitHub's outages, since each CI system's are tracked by itself.
                Err(Halt::Stop(Stop::Failed(Error::Unavailable(message)))) => {
                    let away_for = between(*away_since.get_or_insert(began), net.now());
                    if away_for >= net.intervals.outage() || net.now() >= net.deadline {
                        return Err(Error::Unavailable(message).into());
                    }
                    net.log.info(&format!("{message}; trying again"));
                }
                Err(halt) => return Err(halt),
            }
            let outages = self.runs.outages();
            if let Some((_, outage, _)) = outages.iter().find(|it| it.2 == OutageStep::Stop) {
                return Err(Error::Unavailable(outage.message.clone()).into());
            }
            self.runs.tracker.systems.values_mut().for_each(|system| system.end_turn());
            let stay = self.reason_to_stay(outages.iter().any(|it| it.2 != OutageStep::GoOn));
            if is_last && stay.is_none() {
                self.prove(None).await?;
                return Err(Stop::OutOfTime.into());
            }
            net.pause(stay.unwrap_or(net.intervals.poll.min(between(net.now(), net.deadline))))
                .await?;
            polls += 1;
        }
    }

    /// If something is about to happen that the job stays for even past its wait: the pause before the next look.
    fn reason_to_stay(&self, has_open_outage: bool) -> Option<Duration> {
        let net = &self.gate.context.net;
        let tracker = &self.runs.tracker;
        if has_open_outage || tracker.is_in_flux(net.now()) {
            Some(net.intervals.short_poll())
        } else {
            let left = between(net.now(), tracker.triggers_until);
            tracker.expects_triggers().then_some(net.intervals.poll.min(left))
        }
    }

    /// Before the first poll, the runs have just been observed.
    async fn turn(
        &mut self,
        polls: u64,
        is_last: bool,
        mut proof: Option<Proof>,
    ) -> Result<Option<Decision>, Halt> {
        let context = self.gate.context;
        if polls > 0 {
            runs::poll(self.runs).await?;
            proof = self.spend_requests(proof).await?;
        }
        for (system, outage, step) in self.runs.outages() {
            if step == OutageStep::GiveUpRuns {
                context.net.log.warning(&outage.message);
                self.runs.has_failed_to_cancel |=
                    self.runs.tracker.give_up(system, context.net.now());
            }
        }
        let verdict = Box::pin(self.act(proof)).await?;
        let level = self.gate.own.record.options.failure_details;
        let Runs { notes, tracker, plan, .. } = self.runs;
        notes.explain(context, &tracker.runs, level).await;
        notes.compare_with_target(context, plan, tracker, level).await;
        self.reporter.log(self.runs);
        if let Some(verdict) = verdict {
            return self.decide(verdict).await.map(Some);
        }
        // Leaving writes the gate anyway.
        if is_last && self.reason_to_stay(false).is_none() {
            return Ok(None);
        }
        if polls > 0 && polls.is_multiple_of(POLLS_A_CHECK.into()) {
            self.gate.watch_or_reopen().await?;
            if polls > POLLS_A_CHECK.into() {
                self.reporter.mend_status(self.gate).await;
            }
        }
        if self.runs.tracker.has_resumed() {
            self.reporter.report(self.gate, self.runs, self.run_checks).await?;
        }
        Ok(None)
    }

    async fn decide(&mut self, verdict: Verdict) -> Result<Decision, Halt> {
        let Runs { context, plan, tracker, .. } = &*self.runs;
        let record = &self.gate.own.record;
        let status = remarks::status_on_merge(context, record, tracker.commit, &tracker.runs);
        let failures = remarks::unplanned_failures(context, record, plan.rules, &tracker.runs);
        let (status, failures) = join(status, failures).await;
        self.remarks = status.into_iter().chain(failures).collect();
        let conclusion = match verdict {
            Verdict::Passed => Conclusion::Success,
            Verdict::NothingToRun => Conclusion::Neutral,
            Verdict::Failed => Conclusion::Failure,
        };
        Ok(Decision::verdict(self.prove(None).await?, conclusion))
    }

    /// Takes steps until the scheduler has none.
    async fn act(&mut self, mut proof: Option<Proof>) -> Result<Option<Verdict>, Halt> {
        loop {
            runs::judge_failures(self.runs).await?;
            let schedule = self.runs.schedule();
            let starts = Vec::from_iter(schedule.starts());
            let tracked = &mut self.runs.tracker.runs;
            let resumed = starts.iter().filter(|&&run| tracked[run].resume_waiting()).count();
            if resumed > 0 || runs::adopt_unmarked(self.runs, &starts).await? {
                continue;
            }
            let surplus = self.runs.tracker.surplus();
            if surplus.is_empty() && schedule.steps.is_empty() {
                return Ok(schedule.verdict);
            }
            let level = self.gate.own.record.options.failure_details;
            runs::prepare_retries(self.runs, &starts, level).await;
            self.gate.read_heads_of(&surplus).await;
            let owned = self.prove(proof.take().filter(|_| surplus.is_empty())).await?;
            if !starts.is_empty() {
                self.check_merge()?;
                if self.starts == Starts::NeedApproval {
                    self.remarks
                        .extend(notices::failed_before_approval(&self.runs.tracker, &starts));
                    return Err(Stop::Decided(notices::awaiting_approval(
                        &self.gate.subject().head,
                    ))
                    .into());
                }
            }
            let is_stale = runs::act(self.runs, owned, &surplus, &schedule.steps).await?;
            end_former_heads(self.gate.context, self.gate.subject(), &surplus).await;
            if is_stale {
                proof = Some(self.prove(None).await?);
                self.check_merge()?;
            }
        }
    }

    /// `unspent` is a proof with nothing done or awaited since.
    async fn prove(&mut self, unspent: Option<Proof>) -> Result<Proof, Halt> {
        match unspent {
            Some(proof) => Ok(proof),
            None => self.gate.prove_or_reopen().await,
        }
    }

    /// A merge commit that has been remade is no longer on its ref, and its diff may differ.
    fn check_merge(&self) -> Result<(), Halt> {
        let Some(pull) = &self.gate.own.pull else { return Ok(()) };
        let is_new = |merge: Sha| {
            Some(&merge) != self.offered.as_ref() && merge != *self.runs.tracker.commit
        };
        if pull.mergeable == Some(false) || pull.merge().is_some_and(is_new) {
            Err(Halt::Replan)
        } else {
            Ok(())
        }
    }

    /// The job was cancelled. Its runs go too, unless another job has a use for them.
    async fn abandon(&mut self) -> Stop {
        let net = &self.gate.context.net;
        net.begin_shutdown();
        let searched = async {
            while self.runs.tracker.is_unsettled()
                && runs::poll(self.runs).await.is_ok()
                && self.runs.tracker.is_unsettled()
            {
                let _ = net.pause(SECOND / 4).await;
            }
        };
        TIME_TO_LOOK.limit(net, join(self.gate.refresh(), searched)).await;
        if let Some(stop) = finish::handover(&self.gate.own) {
            return stop;
        }
        let is_done = TIME_TO_CANCEL.limit(net, runs::abandon(self.runs)).await == Some(true);
        self.gate.own.record.owes_cancels = !is_done;
        Stop::job_cancelled(is_done)
    }
}
