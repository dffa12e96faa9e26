//! The loop: observe, ask the scheduler, act, report, sleep.

use futures_util::future::join;
use jiff::Timestamp;

use super::gate::Gate;
use super::handover::{TIME_TO_CANCEL, TIME_TO_LOOK};
use super::outcome::NOTICE_BYTES;
use super::run_checks::RunChecks;
use super::runs::Runs;
use super::{Decision, Leave, Stop, tidy};
use crate::error::Error;
use crate::gate::{Ledger, RetryRequest};
use crate::github::{CheckState, Progress};
use crate::report::markdown::{CHECK_BYTES, Report};
use crate::report::{Conclusion, RunView, terminal};
use crate::rules::Job;
use crate::schedule::{Status, Verdict};
use crate::sha::Sha;
use crate::text::printable;
use crate::time::{SECOND, between, later};

/// While nothing happens, the gate's standing is checked and its report written this seldom.
const POLLS_A_CHECK: u32 = 3;

pub(super) struct Follower<'f, 'g, 'r> {
    gate: &'f mut Gate<'g>,
    runs: &'f mut Runs<'r>,
    run_checks: &'f RunChecks,
    /// The merge commit that GitHub offered when the plan was made.
    offered: Option<Sha>,
    /// Whether the gate was found to count, with nothing done or awaited since.
    is_checked: bool,
    polls: u32,
    /// What the gate shows, and since when.
    reported: Option<(Timestamp, Vec<RunView>, Ledger)>,
    logged: Vec<Option<Status>>,
}

impl<'f, 'g, 'r> Follower<'f, 'g, 'r> {
    pub fn new(
        gate: &'f mut Gate<'g>,
        runs: &'f mut Runs<'r>,
        run_checks: &'f RunChecks,
        offered: Option<Sha>,
    ) -> Self {
        let logged = vec![None; runs.plan.runs.len()];
        Self {
            gate,
            runs,
            run_checks,
            offered,
            is_checked: false,
            polls: 0,
            reported: None,
            logged,
        }
    }

    pub async fn follow(&mut self, jobs: &[Job], is_shared: bool) -> Result<Decision, Stop> {
        let result = match self.resume(jobs, is_shared).await {
            Ok(()) => self.poll_to_the_end().await,
            Err(stop) => Err(stop),
        };
        match result {
            Err(Stop::Failed(Error::Interrupted))
                if self.runs.has_resumed() && self.gate.context.leave != Leave::AfterOneStep =>
            {
                Err(self.abandon().await)
            }
            other => other,
        }
    }

    async fn resume(&mut self, jobs: &[Job], is_shared: bool) -> Result<(), Stop> {
        let (net, since) = (&self.gate.context.net, self.gate.record.since);
        let (found, standing) = join(self.runs.search(jobs, since), self.gate.check()).await;
        standing?;
        let found = found?;
        let is_shared = is_shared || self.gate.earlier().next().is_some();
        if is_shared {
            self.run_checks.expect_others();
            self.run_checks.prepare(self.gate, self.runs.plan).await;
        }
        // The job for the push before may be in the middle of a start.
        if is_shared || self.gate.record.ask == RetryRequest::Resume {
            self.runs.contest(2);
        }
        // Earlier runs are cancelled only if the gate still counts after they were seen.
        self.is_checked = found.ours.is_empty() && !is_shared;
        let (memory, began) = (self.gate.memory(), net.now());
        let is_fork = self.gate.pull.as_ref().is_some_and(|pull| pull.is_from_fork());
        let has_forgiven = self.runs.resume(found, &memory, is_fork).await?;
        self.is_checked &= between(began, net.now()) < SECOND;
        // The request is spent before anything is tried, so that no later job grants it again.
        if has_forgiven || memory.ask == RetryRequest::Retry || !self.gate.has_stored_commit() {
            self.check().await?;
            self.write_report(self.runs.views()).await?;
            self.is_checked = false;
        }
        // The job before may just have made the same start, and lists take a moment to show one.
        if self.gate.follows_a_busy_job() && self.runs.schedule().has_starts() {
            net.pause(net.intervals.write_lag() / 6).await?;
            self.is_checked = false;
            self.runs.observe().await?;
        }
        Ok(())
    }

    async fn poll_to_the_end(&mut self) -> Result<Decision, Stop> {
        let net = &self.gate.context.net;
        let (mut away_since, mut is_fresh) = (None, true);
        loop {
            let began = net.now();
            match self.turn(std::mem::take(&mut is_fresh)).await {
                Ok(Some(decision)) => return Ok(decision),
                Ok(None) => away_since = None,
                Err(Stop::Failed(Error::Unavailable(message))) => {
                    let away_for = between(*away_since.get_or_insert(began), net.now());
                    if away_for >= net.intervals.outage() || net.now() >= net.deadline {
                        return Err(Stop::Failed(Error::Unavailable(message)));
                    }
                    net.log.info(&format!("{message}; trying again"));
                }
                Err(stop) => return Err(stop),
            }
            let pause = match self.runs.is_in_flux() {
                true => net.intervals.short_poll(),
                false => net.intervals.poll.min(between(net.now(), net.deadline)),
            };
            net.pause(pause).await?;
            self.is_checked = false;
            self.polls = self.polls.wrapping_add(1);
        }
    }

    /// `is_fresh` says that the runs have just been observed.
    async fn turn(&mut self, is_fresh: bool) -> Result<Option<Decision>, Stop> {
        let net = &self.gate.context.net;
        let is_last = net.now() >= net.deadline;
        if !is_fresh {
            self.runs.observe().await?;
        }
        let verdict = self.act().await?;
        self.runs.explain(self.gate.record.options.failure_details).await;
        let views = self.runs.views();
        self.log(&views);
        let is_leaving = is_last && !self.runs.is_in_flux();
        if verdict.is_some() || is_leaving || !is_fresh && self.polls.is_multiple_of(POLLS_A_CHECK)
        {
            self.is_checked = false;
            self.check().await?;
        }
        let conclusion = match verdict {
            Some(Verdict::Passed) => Conclusion::Success,
            Some(Verdict::NothingToRun) => Conclusion::Neutral,
            Some(Verdict::Failed) => Conclusion::Failure,
            None if is_leaving => return Err(Stop::OutOfTime),
            None => return self.report(views).await.map(|()| None),
        };
        Ok(Some(Decision::plain(conclusion)))
    }

    /// Takes steps until the scheduler has none.
    async fn act(&mut self) -> Result<Option<Verdict>, Stop> {
        loop {
            let schedule = self.runs.schedule();
            if self.runs.claim_twins_of(&schedule).await? {
                continue;
            }
            let surplus = self.runs.surplus();
            if surplus.is_empty() && schedule.steps.is_empty() {
                return Ok(schedule.verdict);
            }
            self.check().await?;
            if schedule.has_starts() {
                self.check_merge()?;
            }
            self.is_checked = false;
            self.runs.cancel_surplus(&surplus).await;
            let is_stale = self.runs.act(&schedule.steps).await?;
            tidy::end_former_heads(self.gate.context, self.gate.subject(), &surplus).await;
            if is_stale {
                self.check().await?;
                self.check_merge()?;
            }
        }
    }

    async fn check(&mut self) -> Result<(), Stop> {
        if !self.is_checked {
            self.gate.check().await?;
        }
        self.is_checked = true;
        Ok(())
    }

    /// A merge commit that has been remade is no longer on its ref, and its diff may differ.
    fn check_merge(&self) -> Result<(), Stop> {
        let Some(pull) = &self.gate.pull else { return Ok(()) };
        let is_new = |merge: Sha| {
            Some(&merge) != self.offered.as_ref() && Some(&merge) != self.gate.record.commits.last()
        };
        if pull.mergeable == Some(false) || pull.merge().is_some_and(is_new) {
            Err(Stop::Replan)
        } else {
            Ok(())
        }
    }

    fn log(&mut self, views: &[RunView]) {
        for ((run, view), logged) in self.runs.plan.runs.iter().zip(views).zip(&mut self.logged) {
            if view.status.is_final()
                && logged.replace(view.status.clone()).as_ref() != Some(&view.status)
            {
                let (name, url) = (printable(&run.name), view.url().unwrap_or_default());
                let line = format!("{name}: {} {url}", terminal::result(self.runs.plan, view));
                self.gate.context.net.log.info(line.trim_end());
            }
        }
    }

    /// Writes only what has changed. What a run is doing changes often, and is shown only once a round.
    async fn report(&mut self, mut views: Vec<RunView>) -> Result<(), Stop> {
        let net = &self.gate.context.net;
        let has_news = self.runs.look_into_waits().await;
        if has_news {
            views = self.runs.views();
        }
        let is_due = self.reported.as_ref().is_none_or(|(at, shown, ledger)| {
            let same = |(old, new): (&RunView, &RunView)| {
                (&old.status, &old.link) == (&new.status, &new.link)
                    && (!has_news || old.activity == new.activity)
            };
            (has_news || net.now() >= later(*at, net.intervals.poll.saturating_mul(POLLS_A_CHECK)))
                && (!shown.iter().zip(&views).all(same) || ledger.runs != self.runs.ledger().runs)
        });
        let wanted = self.run_checks.wanted(self.gate, self.runs.plan, &views);
        if is_due {
            match net.within(15 * SECOND, self.write_report(views)).await {
                Some(Err(Error::Interrupted)) => return Err(Error::Interrupted.into()),
                other => other.and_then(|result| net.tolerate("update the gate", result)),
            };
        }
        self.run_checks.update(self.gate, &wanted, 15 * SECOND).await;
        Ok(())
    }

    async fn write_report(&mut self, views: Vec<RunView>) -> Result<(), Error> {
        let report = Report { plan: self.runs.plan, views: Some(&views) };
        let state = CheckState::new(
            Progress::Running,
            &report.title(),
            &report.body(CHECK_BYTES - NOTICE_BYTES),
        );
        let ledger = self.runs.ledger();
        self.gate.record.ledger = Some(ledger.clone());
        self.gate.deliver(&state).await?;
        self.reported = Some((self.gate.context.net.now(), views, ledger));
        Ok(())
    }

    /// The job was cancelled. Its runs go too, unless another job has a use for them.
    async fn abandon(&mut self) -> Stop {
        let net = &self.gate.context.net;
        net.begin_shutdown();
        let searched = async {
            while self.runs.is_unsettled()
                && self.runs.observe().await.is_ok()
                && self.runs.is_unsettled()
            {
                let _ = net.pause(SECOND / 4).await;
            }
        };
        net.within(TIME_TO_LOOK.left(net), join(self.gate.refresh(), searched)).await;
        if let Some(stop) = self.gate.handover() {
            return stop;
        }
        net.within(TIME_TO_CANCEL.left(net), self.runs.abandon()).await;
        Stop::job_cancelled()
    }
}
