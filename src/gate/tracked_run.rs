//! What is known of one planned run, and which of several real runs stands for it.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::time::Duration;

use jiff::Timestamp;

use super::history::InheritedState;
use super::mark::Mark;
use super::observed_run::{ObservedRun, Start, SystemTraits};
use super::record::{Forced, LedgerEntry, Pass, RetryRequest};
use super::subject::Key;
use crate::digest::Digest;
use crate::error::Error;
use crate::report::Link;
use crate::rules::Job;
use crate::schedule::{Attempt, Ending, State};
use crate::sha::Sha;
use crate::text::shorten;
use crate::time::{between, later};

const MOST_UNANSWERED_STARTS: u32 = 6;
const MOST_STALE_STARTS: u32 = 3;

#[derive(Clone, Debug)]
pub struct TrackedRun {
    pub key: Key,
    pub job: Job,
    pub system: SystemTraits,
    pub definition: Digest,
    pub timeout: Duration,
    pub run: Option<ObservedRun>,
    /// How an attempt counts, whatever its system says.
    forced: Option<(u32, Forced)>,
    /// How many attempts had been made when another was last granted.
    granted: u32,
    /// The attempt that an earlier gate saw pass in time. Its end time can move afterwards.
    passed_before: u32,
    pub unsettled: Option<Unsettled>,
    /// Starts of the next attempt that came to nothing, or whose run may yet turn up.
    pub doubts: u32,
    /// Until when a run that we cancelled is given time to stop.
    pub stops_by: Option<Timestamp>,
    /// The last attempt whose failure was held against `retry-on`, and whether it fitted.
    judged: Option<(u32, bool)>,
}

/// A start whose run has not been seen.
#[derive(Clone, Debug)]
pub struct Unsettled {
    pub attempt: u32,
    pub since: Timestamp,
    /// If no search has found it by then, it did not happen.
    pub until: Timestamp,
    /// With this the attempt ends then. Without, it is started again.
    pub refusal: Option<String>,
}

impl TrackedRun {
    pub fn new(
        key: Key,
        job: Job,
        system: SystemTraits,
        definition: Digest,
        timeout: Duration,
    ) -> Self {
        Self {
            key,
            job,
            system,
            definition,
            timeout,
            run: None,
            forced: None,
            granted: 0,
            passed_before: 0,
            unsettled: None,
            doubts: 0,
            stops_by: None,
            judged: None,
        }
    }

    pub fn mark(&self, attempt: u32) -> Mark {
        Mark::new(self.key.clone(), self.definition, attempt)
    }

    /// How many attempts are known to have been made.
    pub fn attempts(&self) -> u32 {
        let forced = self.forced.as_ref().map(|(attempt, _)| *attempt);
        self.run.as_ref().map(|run| run.mark.attempt).max(forced).unwrap_or(0)
    }

    pub fn next_attempt(&self) -> u32 {
        self.attempts().saturating_add(1)
    }

    /// The run of the latest attempt. An attempt that was refused has none.
    pub fn current(&self) -> Option<&ObservedRun> {
        self.run
            .as_ref()
            .filter(|run| self.unsettled.is_none() && run.mark.attempt == self.attempts())
    }

    /// The run, if it was started for an earlier push.
    pub fn reused(&self) -> Option<&ObservedRun> {
        self.current().filter(|run| run.mark.key != self.key)
    }

    pub fn awaited(&self) -> Option<&ObservedRun> {
        self.current().filter(|run| !run.state.has_ended() && self.forced().is_none())
    }

    pub fn stopping(&self, now: Timestamp) -> Option<&ObservedRun> {
        let is_given_time = self.forced().is_some() && self.stops_by > Some(now);
        self.current().filter(|run| is_given_time && !run.state.has_ended())
    }

    /// For a run with this definition: whether another stands instead, or it turned up after its start was given up.
    pub fn has_no_use_for(&self, seen: &ObservedRun) -> bool {
        let stands = self.run.as_ref().is_some_and(|run| run.is_same_run(seen));
        let was_given_up = self.doubts > 0 && self.forced().is_some();
        // A job that ours set off can carry the same dispatch id.
        self.job == seen.job && (!stands || was_given_up)
    }

    fn forced(&self) -> Option<&Forced> {
        self.forced
            .as_ref()
            .filter(|(attempt, _)| *attempt == self.attempts())
            .map(|(_, forced)| forced)
    }

    pub fn attempt(&self) -> Option<Attempt> {
        let attempt = |number, queued, state| {
            let has_named_cause = self.judged == Some((number, true));
            Some(Attempt { number, granted: self.granted, queued, state, has_named_cause })
        };
        if let Some(unsettled) = &self.unsettled {
            return attempt(unsettled.attempt, unsettled.since, State::Queued);
        }
        let ending = match (self.forced(), self.current()) {
            (Some(Forced::Cancelled), _) => Ending::Cancelled,
            (Some(Forced::TimedOut), _) => Ending::TimedOut,
            (Some(Forced::Refused(reason)), _) => Ending::Refused(reason.clone()),
            // A job that cancelled it for its timeout may have died before it could say so.
            (None, Some(run)) if run.is_cancelled() && self.outlasted(run) => Ending::TimedOut,
            // The verdict must not depend on when a sweep looked. Whoever asks again gets the pass.
            (None, Some(run))
                if run.state.has_passed()
                    && self.outlasted(run)
                    && self.granted.max(self.passed_before) < run.mark.attempt =>
            {
                Ending::TimedOut
            }
            (None, Some(run)) => return attempt(run.mark.attempt, run.queued, run.state.clone()),
            (None, None) => return None,
        };
        attempt(self.attempts(), Timestamp::MIN, State::Ended(ending))
    }

    pub fn is_judged(&self) -> bool {
        self.judged.is_some_and(|(attempt, _)| attempt == self.attempts())
    }

    /// Notes whether `retry-on` names the cause of the latest attempt's failure.
    pub fn judge(&mut self, fits: bool) {
        self.judged = Some((self.attempts(), fits));
    }

    pub fn outlasted(&self, run: &ObservedRun) -> bool {
        run.finished.is_some_and(|finished| between(run.queued, finished) >= self.timeout)
    }

    /// The run to retry in place, if that can count as the next attempt.
    pub fn retriable(&self) -> Option<&ObservedRun> {
        let has_failed = |run: &&ObservedRun| {
            matches!(run.state, State::Ended(Ending::Failed(_) | Ending::Cancelled))
        };
        self.current()
            .filter(has_failed)
            .filter(|run| self.reused().is_none() && !self.outlasted(run))
    }

    pub fn is_like(&self, seen: &ObservedRun) -> bool {
        seen.job == self.job && seen.mark.definition == self.definition
    }

    /// Of several runs, the highest stands: the latest attempt, and of duplicates the older.
    pub fn rank(&self, run: &ObservedRun) -> impl Ord + use<> {
        let is_void = run.is_cancelled() || run.state == State::Ended(Ending::Deleted);
        (run.mark.attempt, !is_void, run.mark.key == self.key, Reverse(run.id))
    }

    /// Takes the run if it is the one that stands.
    pub fn see(&mut self, seen: &ObservedRun) {
        let stands = match &self.run {
            Some(run) if run.is_same_run(seen) => true,
            other => {
                seen.mark.key == self.key
                    && other.as_ref().is_none_or(|run| self.rank(seen) > self.rank(run))
            }
        };
        if !self.is_like(seen) || !stands {
            return;
        }
        if seen.mark.attempt > self.run.as_ref().map_or(0, |run| run.mark.attempt) {
            self.forced.take_if(|(attempt, forced)| {
                *attempt <= seen.mark.attempt && matches!(forced, Forced::Refused(_))
            });
        }
        self.unsettled.take_if(|unsettled| unsettled.attempt <= seen.mark.attempt);
        // Retention deletes runs, and a pass that was seen is no less one for that.
        let pass = self.run.take().filter(|run| run.is_same_run(seen) && run.state.has_passed());
        self.run = Some(match pass.filter(|_| seen.state == State::Ended(Ending::Deleted)) {
            Some(pass) => ObservedRun { state: pass.state, ..seen.clone() },
            None => seen.clone(),
        });
    }

    /// Ends the latest attempt, or the one that is unsettled.
    pub fn force(&mut self, forced: Forced) {
        let attempt = self.unsettled.take().map_or(self.attempts(), |unsettled| unsettled.attempt);
        self.forced = Some((attempt, forced));
    }

    /// Notes the answer to a start. Without a clear one, the attempt is unsettled until a search decides.
    pub fn note_start(&mut self, answer: Result<&Start, &Error>, now: Timestamp, lag: Duration) {
        let doubts = self.doubts + 1;
        let last = |most, reason: &str| (doubts >= most).then(|| reason.to_owned());
        let (lags, refusal) = match answer {
            Ok(Start::Queued(seen)) => return self.see(seen),
            Ok(Start::Refused(reason)) => return self.refuse(reason),
            Ok(Start::Stale(reason)) => (1, last(MOST_STALE_STARTS, reason)),
            Ok(Start::Accepted) => {
                let reason = "it was accepted and cannot be found; a workflow must show `${{ dispatch-id }}` in its `run-name`";
                (5, Some(reason.to_owned()))
            }
            Err(error) => (1, last(MOST_UNANSWERED_STARTS, &error.to_string())),
        };
        let until = later(now, lag * lags);
        self.unsettled =
            Some(Unsettled { attempt: self.next_attempt(), since: now, until, refusal });
        self.doubts = doubts;
    }

    fn refuse(&mut self, reason: &str) {
        self.unsettled = None;
        self.doubts = 0;
        self.forced = Some((self.next_attempt(), Forced::Refused(reason.to_owned())));
    }

    /// For after a search that began at `searched` and did not find the run.
    pub fn settle(&mut self, searched: Timestamp) {
        let expired = self.unsettled.take_if(|unsettled| unsettled.until <= searched);
        if let Some(reason) = expired.and_then(|unsettled| unsettled.refusal) {
            self.refuse(&reason);
        }
    }

    /// Takes over what earlier gates knew. The run that they name has then to be observed.
    pub fn recall(&mut self, entry: &LedgerEntry, commit: &Sha, now: Timestamp) {
        self.granted = self.granted.max(entry.granted);
        if entry.attempt < self.attempts() {
            return;
        }
        self.passed_before = entry.passed.map_or(0, |_| entry.attempt);
        self.forced = entry.forced.clone().map(|forced| (entry.attempt, forced));
        if let Some(id) = entry.id.filter(|_| self.run.is_none()) {
            let mut mark = self.mark(entry.attempt);
            let mut commit = commit.clone();
            if let Some(reused) = &entry.reused {
                (mark.key.head, commit) = reused.clone();
            }
            let number = if self.system.numbers_builds { entry.number } else { Some(id) };
            let link = Link { id: number, url: String::new() };
            let mut run = ObservedRun::new(self.job.clone(), id, mark, commit, now, link);
            run.state = match entry.passed {
                Some(Pass::Clean) => State::Ended(Ending::Passed),
                Some(Pass::WithIssues) => State::Ended(Ending::PassedWithIssues),
                None => run.state,
            };
            self.run = Some(run);
        }
    }

    /// Allows another attempt if someone asked for one. Tells whether it did.
    pub fn grant_retry(&mut self, inherited: &InheritedState) -> bool {
        let has_passed = self.current().is_some_and(|run| run.state.has_passed());
        let is_revived = self.current().is_some_and(|run| {
            !run.is_cancelled() && !run.is_going() && run.state != State::Ended(Ending::Deleted)
        });
        // Someone tried it again by hand, or it ended before the cancellation reached it.
        if has_passed && inherited.retry == RetryRequest::Retry
            || is_revived && self.forced() == Some(&Forced::Cancelled)
        {
            self.forced = None;
        }
        let was_dropped =
            inherited.last_plan.as_ref().is_some_and(|plan| !plan.contains(&self.definition));
        let is_wanted = match self.attempt().map(|attempt| attempt.state) {
            Some(State::Cancelling | State::Ended(Ending::Cancelled)) => {
                inherited.retry >= RetryRequest::Resume || was_dropped
            }
            Some(State::Ended(ending)) => {
                !ending.is_pass() && inherited.retry >= RetryRequest::Retry
            }
            _ => false,
        };
        if is_wanted {
            self.granted = self.attempts();
        }
        is_wanted
    }

    pub fn entry(&self) -> LedgerEntry {
        let run = self.run.as_ref().filter(|run| run.mark.attempt == self.attempts());
        let forced = match self.forced() {
            Some(Forced::Refused(reason)) => {
                Some(Forced::Refused(shorten(reason, 500).into_owned()))
            }
            // Jenkins forgets what was cancelled in its queue, and a deleted run may be retried or tolerated.
            None if self
                .attempt()
                .is_some_and(|it| it.state == State::Ended(Ending::Cancelled)) =>
            {
                Some(Forced::Cancelled)
            }
            other => other.cloned(),
        };
        LedgerEntry {
            attempt: self.attempts(),
            granted: self.granted,
            id: run.map(|run| run.id),
            number: run.filter(|_| self.system.numbers_builds).and_then(|run| run.link.id),
            reused: run
                .filter(|run| run.mark.key != self.key)
                .map(|run| (run.mark.key.head.clone(), run.commit.clone())),
            forced,
            passed: self.attempt().and_then(|attempt| match attempt.state {
                State::Ended(Ending::Passed) => Some(Pass::Clean),
                State::Ended(Ending::PassedWithIssues) => Some(Pass::WithIssues),
                _ => None,
            }),
            is_awaited: self.awaited().is_some(),
        }
    }
}
