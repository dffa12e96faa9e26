//! The loop: observe, ask the scheduler, act, report, sleep.

use futures_util::future::join;

use super::finish::end_former_heads;
use super::gate_check::Gate;
use super::progress::{POLLS_A_CHECK, Reporter};
use super::run_checks::RunChecks;
use super::runs::{self, Runs};
use super::shutdown::{TIME_TO_CANCEL, TIME_TO_LOOK};
use crate::error::Error;
use crate::gate::{Decision, Halt, Mode, Proof, Pull, RetryRequest, Stop, finish};
use crate::report::Conclusion;
use crate::rules::Job;
use crate::schedule::Verdict;
use crate::sha::Sha;
use crate::time::{SECOND, between};

pub(super) struct Reconciler<'f, 'g, 'r> {
    gate: &'f mut Gate<'g>,
    runs: &'f mut Runs<'r>,
    run_checks: &'f RunChecks,
    /// The merge commit that GitHub offered when the plan was made.
    offered: Option<Sha>,
    reporter: Reporter,
}

impl<'f, 'g, 'r> Reconciler<'f, 'g, 'r> {
    pub fn new(gate: &'f mut Gate<'g>, runs: &'f mut Runs<'r>, run_checks: &'f RunChecks) -> Self {
        Self {
            offered: gate.own.pull.as_ref().and_then(Pull::merge),
            reporter: Reporter::new(runs.plan),
            gate,
            runs,
            run_checks,
        }
    }

    /// `jobs` are searched for earlier runs, besides the plan's own.
    pub async fn run(&mut self, jobs: &[Job]) -> Result<Decision, Halt> {
        let result = match self.resume(jobs).await {
            Ok(proof) => self.poll_to_the_end(proof).await,
            Err(halt) => Err(halt),
        };
        match result {
            Err(Halt::Stop(Stop::Failed(Error::Interrupted)))
                if self.runs.tracker.has_resumed() && self.gate.context.mode != Mode::Sweep =>
            {
                Err(self.abandon().await.into())
            }
            other => other,
        }
    }

    /// Takes over the runs of earlier gates. Gives a proof if one from the way is still good for the first step.
    async fn resume(&mut self, jobs: &[Job]) -> Result<Option<Proof>, Halt> {
        let context = self.gate.context;
        let net = &context.net;
        let search = runs::search(self.runs, jobs, self.gate.own.record.since);
        let (found, proof) = join(search, self.gate.prove_or_reopen()).await;
        let proof = proof?;
        let found = found?;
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
        let mut proof = (found.ours.is_empty() && !is_shared).then_some(proof);
        let inherited = self.gate.own.inherited();
        let began = net.now();
        let is_fork = self.gate.own.pull.as_ref().is_some_and(Pull::is_from_fork);
        let has_granted = runs::resume(self.runs, found, &inherited, is_fork).await?;
        proof.take_if(|_| between(began, net.now()) >= SECOND);
        // The request is spent before anything is tried, so that no later job grants it again.
        if has_granted
            || inherited.retry == RetryRequest::Retry
            || !self.gate.own.has_stored_commit()
        {
            self.prove(proof.take()).await?;
            self.reporter.write(self.gate, self.runs).await?;
        }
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

    async fn poll_to_the_end(&mut self, mut proof: Option<Proof>) -> Result<Decision, Halt> {
        let net = &self.gate.context.net;
        let mut away_since = None;
        let mut polls = 0;
        loop {
            let began = net.now();
            match self.turn(polls, proof.take()).await {
                Ok(Some(decision)) => return Ok(decision),
                Ok(None) => away_since = None,
                Err(Halt::Stop(Stop::Failed(Error::Unavailable(message)))) => {
                    let away_for = between(*away_since.get_or_insert(began), net.now());
                    if away_for >= net.intervals.outage() || net.now() >= net.deadline {
                        return Err(Error::Unavailable(message).into());
                    }
                    net.log.info(&format!("{message}; trying again"));
                }
                Err(halt) => return Err(halt),
            }
            let pause = match self.runs.tracker.is_in_flux(net.now()) {
                true => net.intervals.short_poll(),
                false => net.intervals.poll.min(between(net.now(), net.deadline)),
            };
            net.pause(pause).await?;
            polls += 1;
        }
    }

    /// Before the first poll, the runs have just been observed.
    async fn turn(&mut self, polls: u64, proof: Option<Proof>) -> Result<Option<Decision>, Halt> {
        let context = self.gate.context;
        let is_last = context.net.now() >= context.net.deadline;
        if polls > 0 {
            runs::poll(self.runs).await?;
        }
        let verdict = self.act(proof).await?;
        let level = self.gate.own.record.options.failure_details;
        self.runs.notes.explain(context, &self.runs.tracker.runs, level).await;
        self.runs
            .notes
            .compare_with_target(context, self.runs.plan, &self.runs.tracker, level)
            .await;
        self.reporter.log(self.runs);
        if let Some(verdict) = verdict {
            let conclusion = match verdict {
                Verdict::Passed => Conclusion::Success,
                Verdict::NothingToRun => Conclusion::Neutral,
                Verdict::Failed => Conclusion::Failure,
            };
            return Ok(Some(Decision::verdict(self.prove(None).await?, conclusion)));
        }
        if is_last && !self.runs.tracker.is_in_flux(context.net.now()) {
            self.prove(None).await?;
            return Err(Stop::OutOfTime.into());
        }
        if polls > 0 && polls.is_multiple_of(POLLS_A_CHECK.into()) {
            self.gate.watch_or_reopen().await?;
            if polls > POLLS_A_CHECK.into() {
                self.reporter.mend_status(self.gate).await;
            }
        }
        self.reporter.report(self.gate, self.runs, self.run_checks).await?;
        Ok(None)
    }

    /// Takes steps until the scheduler has none.
    async fn act(&mut self, mut proof: Option<Proof>) -> Result<Option<Verdict>, Halt> {
        loop {
            runs::judge_failures(self.runs).await?;
            let schedule = self.runs.schedule();
            if runs::adopt_unmarked(self.runs, &Vec::from_iter(schedule.starts())).await? {
                continue;
            }
            let surplus = self.runs.tracker.surplus();
            if surplus.is_empty() && schedule.steps.is_empty() {
                return Ok(schedule.verdict);
            }
            let owned = self.prove(proof.take()).await?;
            if schedule.has_starts() {
                self.check_merge()?;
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
        TIME_TO_CANCEL.limit(net, runs::abandon(self.runs)).await;
        Stop::job_cancelled()
    }
}
