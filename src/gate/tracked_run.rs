//! What is known of one planned run, and which of several real runs stands for it.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::time::Duration;

use jiff::Timestamp;

use super::mark::Mark;
use super::observed_run::{ObservedRun, Start, SystemTraits};
use super::record::{Forced, LedgerEntry, Pass, RetryRequest};
use super::subject::Key;
use crate::digest::Digest;
use crate::error::Error;
use crate::report::Link;
use crate::rules::Job;
use crate::schedule::{Attempt, CancelReason, Ending, State, Validity};
use crate::sha::Sha;
use crate::text::shorten;
use crate::time::{SECOND, between, later};

const MOST_UNANSWERED_STARTS: u32 = 6;
const MOST_STALE_STARTS: u32 = 3;

#[derive(Clone, Debug)]
pub struct TrackedRun {
    pub key: Key,
    pub job: Job,
    pub system: SystemTraits,
    pub definition: Digest,
    pub timeout: Duration,
    /// A later push may have a use for its unfinished run.
    pub is_reusable: bool,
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
    stops_by: Option<Timestamp>,
    /// The last attempt whose failure was held against `retry-on`, and whether it fitted.
    judged: Option<(u32, bool)>,
    /// The last attempt that we cancelled, and why.
    cancelled_for: Option<(u32, CancelReason)>,
    /// The attempt after which another has to build the latest merge, or 0.
    rebuild: u32,
    /// The attempt whose failure someone has signed for, or 0.
    waived: u32,
    /// The id of a triggered run that was restarted, and when.
    restarted: Option<(u64, Timestamp)>,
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
            cancelled_for: None,
            rebuild: 0,
            waived: 0,
            restarted: None,
            is_reusable: false,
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
        self.current().filter(|run| is_given_time && !run.state.has_ended() && !run.is_triggered)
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
            Some(Attempt {
                granted: self.granted,
                has_named_cause: self.judged == Some((number, true)),
                is_waived: self.waived == number,
                validity: match self.cancelled_for.filter(|(attempt, _)| *attempt == number) {
                    Some((_, CancelReason::FailFast)) => Validity::StoppedByFailFast,
                    Some((_, CancelReason::Outdated)) => Validity::Outdated,
                    _ => Validity::Counts,
                },
                number,
                queued,
                state,
            })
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

    /// Tells its latest attempt from any other, for the runs that wait for it.
    pub fn identity(&self) -> Option<String> {
        let attempt = self.attempt()?;
        let has_passed = attempt.state.has_passed();
        Some(match self.current() {
            Some(run) if run.is_triggered => format!("{} {has_passed}", run.id),
            run => {
                let head = &run.map_or(&self.key, |run| &run.mark.key).head;
                format!("{head} {} {has_passed}", attempt.number)
            }
        })
    }

    /// Whether its latest attempt ended in anything but a pass or a cancellation.
    pub fn has_failed(&self) -> bool {
        let state = self.attempt().map(|attempt| attempt.state);
        matches!(state, Some(State::Ended(it)) if !it.is_pass() && it != Ending::Cancelled)
    }

    /// Covers the latest attempt, if that had failed when the waiver was `written`.
    pub fn waive(&mut self, written: Timestamp) {
        let failed_at = self.current().and_then(|run| {
            let deadline = self.forced().map(|_| later(run.queued, self.timeout));
            run.finished.into_iter().chain(deadline).min()
        });
        // A comment's time has whole seconds.
        if self.has_failed() && failed_at < Some(later(written, SECOND)) {
            self.waived = self.attempts();
        }
    }

    pub fn is_waived(&self) -> bool {
        self.waived > 0 && self.waived == self.attempts() && self.has_failed()
    }

    /// Should the latest attempt be followed by another, that one builds the latest merge.
    pub fn demand_rebuild(&mut self) {
        self.rebuild = self.attempts();
    }

    /// Its next attempt is a new run, with all its `retries` before it.
    pub fn note_outdated(&mut self) {
        self.granted = self.attempts();
        self.cancelled_for = Some((self.attempts(), CancelReason::Outdated));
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

    /// The run to retry in place, if that can count as the next attempt. `commit` is the latest merge.
    pub fn retriable(&self, commit: &Sha) -> Option<&ObservedRun> {
        self.current().filter(|run| {
            matches!(run.state, State::Ended(Ending::Failed(_) | Ending::Cancelled))
                && self.reused().is_none()
                && !run.is_triggered
                && !self.outlasted(run)
                && (self.rebuild < run.mark.attempt || run.commit == *commit)
                && self.cancelled_for != Some((run.mark.attempt, CancelReason::Outdated))
        })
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
            _ if seen.mark.key != self.key => false,
            // Azure's own run counts over one that we queued in its place, and yields to a later retry.
            Some(run) if run.is_triggered => {
                run.mark.key != self.key || seen.id > run.id && seen.mark.attempt > run.mark.attempt
            }
            other => other.as_ref().is_none_or(|run| self.rank(seen) > self.rank(run)),
        };
        if stands && self.is_like(seen) {
            self.take(seen.clone());
        }
    }

    /// Takes the newest run that Azure's own trigger started, unless a retry of ours came after it.
    pub fn see_triggered(&mut self, seen: &ObservedRun) {
        let own_head = self.run.as_ref().filter(|run| run.mark.key == seen.mark.key);
        let attempt = match own_head {
            Some(run) if run.is_same_run(seen) => run.mark.attempt,
            Some(run) if run.id > seen.id && (run.is_triggered || run.mark.attempt > 1) => return,
            // It stands in for an attempt that is still open, and follows one that is done with.
            _ => match self.attempt() {
                Some(it) if !it.state.has_ended() && it.number > self.granted => it.number,
                _ => self.next_attempt().max(self.granted.saturating_add(1)),
            },
        };
        let mark = Mark::new(seen.mark.key.clone(), self.definition, attempt);
        self.take(ObservedRun { mark, ..seen.clone() });
    }

    fn take(&mut self, mut seen: ObservedRun) {
        if seen.mark.attempt > self.run.as_ref().map_or(0, |run| run.mark.attempt) {
            self.forced.take_if(|(attempt, forced)| {
                *attempt <= seen.mark.attempt && matches!(forced, Forced::Refused(_))
            });
        }
        self.unsettled.take_if(|unsettled| unsettled.attempt <= seen.mark.attempt);
        if let Some((_, at)) = self.restarted.filter(|(id, _)| *id == seen.id) {
            seen.queued = seen.queued.max(at);
        }
        let Some(before) = self.run.take().filter(|run| run.is_same_run(&seen)) else {
            self.run = Some(seen);
            return;
        };
        seen.mark.given = seen.mark.given.or(before.mark.given);
        // Retention deletes runs, and a pass that was seen is no less one for that.
        if before.state.has_passed() && seen.state == State::Ended(Ending::Deleted) {
            seen.state = before.state.clone();
        }
        // We counted it as ended when we cancelled it. If it is going in a later job, someone restarted it.
        let was_cancelled = self.forced.as_ref().is_some_and(|(_, it)| *it == Forced::Cancelled)
            || self.cancelled_for.is_some_and(|(attempt, _)| attempt == seen.mark.attempt);
        let had_stopped = before.state.has_ended()
            || was_cancelled && before.is_recalled() && self.system.cancels_at_once;
        let has_turned_to_pass =
            before.state.has_ended() && !before.state.has_passed() && seen.state.has_passed();
        let is_restarted = self.system.can_restart
            && seen.mark.attempt == before.mark.attempt
            && (had_stopped && seen.is_going() || has_turned_to_pass);
        if is_restarted && has_turned_to_pass {
            self.passed_before = seen.mark.attempt;
        }
        if is_restarted { self.note_restart(seen) } else { self.run = Some(seen) }
    }

    /// Someone has started the run again in its own system, so nothing that ended it holds any more.
    pub fn note_restart(&mut self, run: ObservedRun) {
        self.forced.take_if(|(attempt, _)| *attempt == run.mark.attempt);
        self.cancelled_for = None;
        self.judged = None;
        self.waived = 0;
        self.restarted = run.is_triggered.then_some((run.id, run.queued));
        self.run = Some(run);
    }

    /// Ends the latest attempt, or the one that is unsettled. A run that `is_heeded` stops, by `stops_by` if all goes well.
    pub fn note_cancel(&mut self, reason: CancelReason, is_heeded: bool, stops_by: Timestamp) {
        let is_timeout = reason == CancelReason::TimedOut;
        // Azure's own run goes on past our timeout, which is no restart.
        let goes_on = !is_heeded || self.current().is_some_and(|run| run.is_triggered);
        let attempt = self.unsettled.take().map_or(self.attempts(), |unsettled| unsettled.attempt);
        self.forced =
            Some((attempt, if is_timeout { Forced::TimedOut } else { Forced::Cancelled }));
        self.cancelled_for = Some((attempt, reason)).filter(|_| !(is_timeout && goes_on));
        self.stops_by = Some(stops_by);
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

    pub fn refuse(&mut self, reason: &str) {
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
        self.cancelled_for = entry.cancelled_for.map(|reason| (entry.attempt, reason));
        self.rebuild = if entry.must_rebuild { entry.attempt } else { 0 };
        self.waived = if entry.is_waived { entry.attempt } else { 0 };
        self.restarted = entry.id.zip(entry.restarted);
        if let Some(id) = entry.id.filter(|_| self.run.is_none()) {
            let mut mark = Mark { given: entry.given, ..self.mark(entry.attempt) };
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
                None if entry.has_stopped => State::Ended(Ending::Failed(None)),
                None => run.state,
            };
            run.is_triggered = entry.is_triggered;
            self.run = Some(run);
        }
    }

    /// Allows another attempt if someone asked for one, or if it `was_dropped` from a plan and cancelled for that.
    /// Tells whether it did.
    pub fn grant_retry(&mut self, retry: RetryRequest, was_dropped: bool) -> bool {
        let has_passed = self.current().is_some_and(|run| run.state.has_passed());
        let has_own_result = self.current().is_some_and(|run| {
            !run.is_cancelled() && !run.is_going() && run.state != State::Ended(Ending::Deleted)
        });
        // It passed after its timeout, or it ended before the cancellation reached it.
        if has_passed && retry == RetryRequest::Retry
            || has_own_result && self.forced() == Some(&Forced::Cancelled)
        {
            self.forced = None;
            self.cancelled_for = None;
        }
        let is_wanted = match self.attempt().map(|attempt| attempt.state) {
            Some(State::Cancelling | State::Ended(Ending::Cancelled)) => {
                retry >= RetryRequest::Resume || was_dropped
            }
            // A retry for something else must not cost the waiver. Naming the component does.
            _ if self.is_waived() && self.rebuild < self.attempts() => false,
            Some(State::Ended(ending)) => !ending.is_pass() && retry >= RetryRequest::Retry,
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
            has_stopped: run.is_some_and(|run| {
                matches!(run.state, State::Ended(Ending::Failed(_) | Ending::Cancelled))
            }),
            cancelled_for: self.cancelled_for.filter(|it| it.0 == self.attempts()).map(|it| it.1),
            given: run.and_then(|run| run.mark.given),
            is_triggered: run.is_some_and(|run| run.is_triggered),
            restarted: self
                .restarted
                .filter(|it| Some(it.0) == run.map(|run| run.id))
                .map(|it| it.1),
            failed_before: None,
            must_rebuild: self.rebuild > 0 && self.rebuild == self.attempts(),
            is_waived: self.is_waived(),
        }
    }
}
