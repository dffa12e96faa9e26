//! What is known of one planned run, and which of several real runs stands for it.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::time::Duration;

use jiff::Timestamp;

use super::attempt_notes::AttemptNotes;
use super::ledger::{Forced, LedgerEntry, Pass, RetryRequest};
use super::mark::Mark;
use super::observed_run::{ObservedRun, Start, SystemTraits};
use super::subject::Key;
use super::unsettled::{Doubt, Unsettled};
use super::waiver::Waiver;
use crate::digest::Digest;
use crate::error::Error;
use crate::rules::Job;
use crate::schedule::{Attempt, CancelReason, Ending, State};
use crate::sha::Sha;
use crate::text::shorten;
use crate::time::{SECOND, between, later};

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
    pub unsettled: Option<Unsettled>,
    /// Starts of the next attempt that came to nothing, or whose run may yet turn up.
    pub doubts: u32,
    /// Until when a run that we cancelled is given time to stop.
    stops_by: Option<Timestamp>,
    notes: AttemptNotes,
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
            unsettled: None,
            doubts: 0,
            stops_by: None,
            notes: AttemptNotes::default(),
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

    /// To people, a restart by hand is an attempt too.
    pub fn attempts_shown(&self) -> u32 {
        self.attempts().saturating_add(self.restarts())
    }

    /// Of the latest attempt: those that we saw, or that its system counts.
    fn restarts(&self) -> u32 {
        self.notes().restarts.max(self.current().map_or(0, |run| run.restarts))
    }

    fn notes(&self) -> AttemptNotes {
        self.notes.of(self.attempts())
    }

    fn notes_mut(&mut self) -> &mut AttemptNotes {
        self.notes.about(self.attempts())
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
            let notes = self.notes.of(number);
            Some(Attempt {
                granted: self.granted,
                has_named_cause: notes.has_named_cause == Some(true),
                is_waived: notes.is_waived,
                validity: notes.validity(),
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
                    && self.granted < run.mark.attempt
                    && !self.notes().has_passed =>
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
        let result = match self.restarts() {
            0 => attempt.state.has_passed().to_string(),
            restarts => format!("{} {restarts}", attempt.state.has_passed()),
        };
        Some(match self.current() {
            Some(run) if run.is_triggered => format!("{} {result}", run.id),
            run => {
                let head = &run.map_or(&self.key, |run| &run.mark.key).head;
                format!("{head} {} {result}", attempt.number)
            }
        })
    }

    /// Whether its latest attempt ended in anything but a pass or a cancellation.
    pub fn has_failed(&self) -> bool {
        let state = self.attempt().map(|attempt| attempt.state);
        matches!(state, Some(State::Ended(it)) if !it.is_pass() && it != Ending::Cancelled)
    }

    /// A waiver covers the attempt that had failed when it was written, and no failure of a later restart.
    pub fn weigh_waiver(&mut self, waiver: &Waiver) {
        let failed_at = self.current().and_then(|run| {
            let deadline = self.forced().map(|_| later(run.queued, self.timeout));
            run.finished.into_iter().chain(deadline).min()
        });
        // A comment's time has whole seconds.
        if !self.has_failed() || failed_at >= Some(later(waiver.written, SECOND)) {
            self.notes_mut().is_waived = false;
        } else if !waiver.is_applied {
            self.notes_mut().is_waived = true;
            self.notes_mut().must_rebuild = false;
        }
    }

    pub fn is_waived(&self) -> bool {
        self.notes().is_waived && self.has_failed()
    }

    /// Should the latest attempt be followed by another, that one builds the latest merge.
    pub fn demand_rebuild(&mut self) {
        self.notes_mut().must_rebuild = self.attempts() > 0;
    }

    /// Its next attempt is a new run, with all its `retries` before it.
    pub fn note_outdated(&mut self) {
        self.granted = self.attempts();
        self.notes_mut().cancelled_for = Some(CancelReason::Outdated);
    }

    /// Fail-fast only stops our waiting for Azure's own run. Takes that up again, and tells whether there was one.
    pub fn resume_waiting(&mut self) -> bool {
        let is_due = self.notes().cancelled_for == Some(CancelReason::FailFast)
            && self.current().is_some_and(|run| run.is_triggered);
        if is_due {
            self.forced = None;
            self.notes_mut().cancelled_for = None;
        }
        is_due
    }

    /// Its pass counts, but its artifacts are gone.
    pub fn is_deleted_pass(&self) -> bool {
        self.notes().is_deleted
    }

    pub fn is_judged(&self) -> bool {
        self.notes().has_named_cause.is_some()
    }

    /// Notes whether `retry-on` names the cause of the latest attempt's failure.
    pub fn judge(&mut self, fits: bool) {
        self.notes_mut().has_named_cause = Some(fits);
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
                && (!self.notes().must_rebuild || run.commit == *commit)
                && self.notes().cancelled_for != Some(CancelReason::Outdated)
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
        let notes = self.notes.of(seen.mark.attempt);
        let Some(before) = self.run.take().filter(|run| run.is_same_run(&seen)) else {
            // Nothing that was said of another run, and least of all a waiver, holds for this one.
            if notes.is_waived || seen.is_triggered {
                self.notes = AttemptNotes::default();
            }
            self.run = Some(seen);
            return;
        };
        seen.queued = seen.queued.max(notes.restarted.unwrap_or(seen.queued));
        seen.mark.given = seen.mark.given.or(before.mark.given);
        // Retention deletes runs, and a pass that was seen is no less one for that.
        if before.state.has_passed() && seen.state == State::Ended(Ending::Deleted) {
            seen.state = before.state.clone();
            self.notes.about(seen.mark.attempt).is_deleted = true;
        }
        // We counted it as ended when we cancelled it. If it is going in a later job, someone restarted it.
        let was_cancelled = self.forced.as_ref().is_some_and(|(_, it)| *it == Forced::Cancelled)
            || notes.cancelled_for.is_some();
        let has_had_time = self.system.cancels_at_once || seen.restarts > notes.restarts;
        let had_stopped =
            before.state.has_ended() || was_cancelled && before.is_recalled() && has_had_time;
        let has_turned_to_pass =
            before.state.has_ended() && !before.state.has_passed() && seen.state.has_passed();
        let is_restarted = self.system.can_restart
            && seen.mark.attempt == before.mark.attempt
            && (had_stopped && seen.is_going() || has_turned_to_pass);
        if !is_restarted {
            self.run = Some(seen);
            return;
        }
        let notes = self.notes.about(seen.mark.attempt);
        notes.has_passed |= has_turned_to_pass;
        notes.restarts = notes.restarts.saturating_add(1);
        self.note_restart(seen);
    }

    /// Someone has started the run again in its own system, so nothing that ended it holds any more.
    pub fn note_restart(&mut self, run: ObservedRun) {
        self.forced.take_if(|(attempt, _)| *attempt == run.mark.attempt);
        let notes = self.notes.about(run.mark.attempt);
        notes.forget_result();
        notes.restarted = run.is_triggered.then_some(run.queued);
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
        self.notes.about(attempt).cancelled_for = Some(reason).filter(|_| !(is_timeout && goes_on));
        self.stops_by = Some(stops_by);
    }

    /// Notes the answer to a start. Without a clear one, the attempt is unsettled until a search decides.
    pub fn note_start(&mut self, answer: Result<&Start, &Error>, now: Timestamp, lag: Duration) {
        let doubt = match answer {
            Ok(Start::Queued(seen)) => return self.see(seen),
            Ok(Start::Refused(reason)) => return self.refuse(reason),
            Ok(Start::Stale(reason)) => Doubt::Stale(reason.clone()),
            Ok(Start::Accepted) => Doubt::Accepted,
            Err(error) => Doubt::Unanswered(error.to_string()),
        };
        self.doubts += 1;
        self.unsettled = Some(Unsettled::new(doubt, self.next_attempt(), self.doubts, now, lag));
    }

    /// Fails the attempt that is unfinished or due, as its system is away. Tells whether a run is left going.
    pub fn give_up(&mut self, reason: &str) -> bool {
        let is_going = self.awaited().is_some();
        match self.attempt() {
            _ if is_going => self.forced = Some((self.attempts(), Forced::Refused(reason.into()))),
            Some(it) if it.state.has_ended() && it.number > it.granted => {}
            _ => self.refuse(reason),
        }
        is_going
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
        self.notes = AttemptNotes::recalled(entry);
        self.forced = entry.forced.clone().map(|forced| (entry.attempt, forced));
        let recalled = entry.run(&self.job, &self.system, self.mark(entry.attempt), commit, now);
        self.run = self.run.take().or(recalled);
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
            self.notes_mut().cancelled_for = None;
        }
        let is_wanted = match self.attempt().map(|attempt| attempt.state) {
            Some(State::Cancelling | State::Ended(Ending::Cancelled)) => {
                retry >= RetryRequest::Resume || was_dropped
            }
            // A retry for something else must not cost the waiver. Naming the component does.
            _ if self.is_waived() && !self.notes().must_rebuild => false,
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
            cancelled_for: self.notes().cancelled_for,
            given: run.and_then(|run| run.mark.given),
            is_triggered: run.is_some_and(|run| run.is_triggered),
            restarts: self.restarts(),
            restarted: self.notes().restarted,
            must_rebuild: self.notes().must_rebuild,
            is_waived: self.is_waived(),
            ..LedgerEntry::default()
        }
    }
}
