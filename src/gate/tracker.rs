//! A plan's runs against the real ones: which are adopted, which are duplicates, and what became of
//! a start whose reply was lost.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::history::InheritedState;
use super::observed_run::{Found, ObservedRun, Unmarked};
use super::record::Ledger;
use super::subject::Subject;
use super::tracked_run::TrackedRun;
use crate::digest::Digest;
use crate::plan::{Plan, RunId};
use crate::rules::Job;
use crate::schedule::{self, Attempt, Schedule, State, Step};
use crate::sha::Sha;
use crate::time::later;

pub struct Tracker<'a> {
    pub plan: &'a Plan<'a>,
    pub subject: &'a Subject,
    /// The commit to build.
    pub commit: &'a Sha,
    /// By run.
    pub runs: Vec<TrackedRun>,
    by_definition: BTreeMap<Digest, RunId>,
    /// From the latest search, with ours in order of id and limited to the subject's.
    pub found: Found,
    /// When the latest search began.
    searched: Timestamp,
    /// `None` until what earlier gates knew has been taken over.
    pub window: Option<StartWindow>,
    /// Until then, a run may turn up that this job has no id for.
    unseen_until: Option<Timestamp>,
    /// Surplus runs that this job has asked to cancel.
    cancelled: BTreeSet<(u64, Job)>,
}

/// When, and for which commits, a job of this subject may have started a run.
pub struct StartWindow {
    pub since: Timestamp,
    pub commits: BTreeSet<Sha>,
}

impl<'a> Tracker<'a> {
    pub fn new(
        plan: &'a Plan<'a>,
        subject: &'a Subject,
        commit: &'a Sha,
        runs: Vec<TrackedRun>,
    ) -> Self {
        Self {
            by_definition: runs.iter().enumerate().map(|(run, it)| (it.definition, run)).collect(),
            found: Found::default(),
            searched: Timestamp::MIN,
            window: None,
            unseen_until: None,
            cancelled: BTreeSet::new(),
            plan,
            subject,
            commit,
            runs,
        }
    }

    pub fn has_resumed(&self) -> bool {
        self.window.is_some()
    }

    pub fn may_have_unseen_runs(&self) -> bool {
        self.unseen_until.is_some()
    }

    pub fn expect_unseen_runs(&mut self, now: Timestamp, within: Duration) {
        self.unseen_until = self.unseen_until.max(Some(later(now, within)));
    }

    pub fn is_unsettled(&self) -> bool {
        self.runs.iter().any(|run| run.unsettled.is_some())
    }

    /// Only a search from after a run's time to turn up can have shown it, however long a poll is.
    pub fn needs_search(&self) -> bool {
        self.is_unsettled() || self.unseen_until > Some(self.searched)
    }

    /// Whether something is about to happen that the job should stay for.
    pub fn is_in_flux(&self, now: Timestamp) -> bool {
        self.is_unsettled()
            || self.runs.iter().any(|run| run.stopping(now).is_some())
                && !self.eager_schedule(now).steps.is_empty()
    }

    /// Takes over what earlier gates knew. The runs that they name have then to be observed.
    pub fn recall(&mut self, inherited: &InheritedState, now: Timestamp) {
        for run in &mut self.runs {
            if let Some(entry) = inherited.entries.get(&run.definition) {
                run.recall(entry, self.commit, now);
            }
        }
    }

    /// For once the recalled runs have been observed. Tells whether any got another attempt.
    pub fn resume(&mut self, inherited: &InheritedState, now: Timestamp) -> bool {
        let since = inherited.since.unwrap_or(now);
        self.window = Some(StartWindow { since, commits: inherited.commits.clone() });
        self.runs.iter_mut().fold(false, |any, run| run.grant_retry(inherited) | any)
    }

    pub fn take_in(&mut self, mut found: Found) {
        // Outside a pull request there is one commit to build, and a run of any other is not ours.
        let is_pull_request = self.subject.origin.pull_request().is_some();
        found.ours.retain(|run| {
            self.subject.answers_for(&run.mark.key)
                && (is_pull_request || run.commit == self.subject.head)
        });
        found.ours.sort_by(|left, right| (left.id, &left.job).cmp(&(right.id, &right.job)));
        self.found = found;
        // Twice, since the run that stood may have changed by the time its duplicate is weighed.
        self.weigh_found();
        self.weigh_found();
    }

    pub fn weigh_found(&mut self) {
        let ours = std::mem::take(&mut self.found.ours);
        self.see(&ours);
        self.found.ours = ours;
    }

    pub fn see(&mut self, observed: &[ObservedRun]) {
        for seen in observed {
            if let Some(&run) = self.by_definition.get(&seen.mark.definition) {
                self.runs[run].see(seen);
            }
        }
    }

    /// An unmarked run has proved to be this one's.
    pub fn adopt(&mut self, run: RunId, claimed: ObservedRun) {
        self.runs[run].see(&claimed);
        self.found.unmarked.retain(|other| other.id != claimed.id);
        if let Err(at) = self.position(&claimed) {
            self.found.ours.insert(at, claimed);
        }
    }

    /// Settles the lost starts whose time had run out when a search began, and that it did not find.
    pub fn settle(&mut self, searched: Timestamp) {
        self.runs.iter_mut().for_each(|run| run.settle(searched));
        self.searched = searched;
    }

    fn position(&self, run: &ObservedRun) -> Result<usize, usize> {
        self.found.ours.binary_search_by(|found| (found.id, &found.job).cmp(&(run.id, &run.job)))
    }

    /// Of the runs that `pick` gives, those that the latest search did not show.
    pub fn not_found<'t>(
        &'t self,
        pick: impl Fn(&'t TrackedRun) -> Option<&'t ObservedRun>,
    ) -> Vec<&'t ObservedRun> {
        self.runs.iter().filter_map(pick).filter(|run| self.position(run).is_err()).collect()
    }

    /// Unfinished runs of ours that stand for no planned run: superseded, dropped from the plan, or duplicates.
    pub fn surplus(&self) -> Vec<ObservedRun> {
        let is_surplus = |seen: &&ObservedRun| {
            let planned = self.by_definition.get(&seen.mark.definition);
            seen.is_going()
                && !self.cancelled.contains(&(seen.id, seen.job.clone()))
                && planned.is_none_or(|&run| self.runs[run].has_no_use_for(seen))
        };
        self.found.ours.iter().filter(is_surplus).cloned().collect()
    }

    pub fn note_cancelled(&mut self, surplus: &[ObservedRun]) {
        self.cancelled.extend(surplus.iter().map(|run| (run.id, run.job.clone())));
    }

    /// In it, a run that was cancelled has ended.
    fn eager_schedule(&self, now: Timestamp) -> Schedule {
        let attempts = Vec::from_iter(self.runs.iter().map(TrackedRun::attempt));
        schedule::schedule(self.plan, &attempts, now)
    }

    /// No verdict waits for a cancelled run to stop. A start that needs its machine does, for a while.
    pub fn schedule(&self, now: Timestamp) -> Schedule {
        let mut eager = self.eager_schedule(now);
        if self.runs.iter().any(|run| run.stopping(now).is_some()) {
            let attempt = |run: &TrackedRun| match run.stopping(now) {
                Some(_) => {
                    Some(Attempt { queued: now, state: State::Cancelling, ..run.attempt()? })
                }
                None => run.attempt(),
            };
            let attempts = Vec::from_iter(self.runs.iter().map(attempt));
            let patient = schedule::schedule(self.plan, &attempts, now);
            eager
                .steps
                .retain(|step| matches!(step, Step::Cancel(..)) || patient.steps.contains(step));
        }
        eager
    }

    pub fn ledger(&self, now: Timestamp) -> Ledger {
        let deadline = |(run, tracked): (RunId, &TrackedRun)| {
            Some(schedule::deadline(self.plan, run, tracked.awaited()?.queued))
        };
        let is_idle = !self.is_unsettled() && self.eager_schedule(now).steps.is_empty();
        Ledger {
            runs: self.runs.iter().map(|run| (run.definition, run.entry())).collect(),
            is_partial: false,
            idle_until: self.runs.iter().enumerate().filter_map(deadline).min().filter(|_| is_idle),
        }
    }

    /// Unmarked runs that a job of this subject may have started, oldest first.
    pub fn unmarked_candidates(&self) -> Vec<Unmarked> {
        let Some(window) = self.window.as_ref().filter(|_| self.may_have_unseen_runs()) else {
            return Vec::new();
        };
        // A run that could not be tagged is unmarked too, and stands for one planned run only.
        let is_taken = |candidate: &Unmarked| {
            let mut known = self.runs.iter().filter_map(|tracked| tracked.run.as_ref());
            known.any(|run| (run.id, &run.job) == (candidate.id, &candidate.job))
        };
        let fits = |candidate: &&Unmarked| {
            candidate.queued >= window.since
                && (candidate.commit == *self.commit || window.commits.contains(&candidate.commit))
                && !is_taken(candidate)
        };
        let mut candidates = Vec::from_iter(self.found.unmarked.iter().filter(fits).cloned());
        candidates.sort_by_key(|candidate| candidate.id);
        candidates
    }

    /// The planned runs that an unmarked one could be, with its attempt. Those that lack a run come first.
    pub fn claimants(&self, candidate: &Unmarked, due: &[RunId]) -> Vec<(RunId, u32)> {
        let mut lacking = Vec::new();
        let mut doubled = Vec::new();
        for (run, tracked) in self.runs.iter().enumerate().filter(|(_, it)| it.job == candidate.job)
        {
            let is_due =
                due.contains(&run) && tracked.current().is_none_or(|it| it.state.has_ended());
            // A run from before a failure is no further attempt.
            let is_later = tracked.run.as_ref().is_none_or(|known| known.id < candidate.id);
            if tracked.unsettled.is_some() || is_due {
                lacking.extend(is_later.then_some((run, tracked.next_attempt())));
            } else if tracked.doubts > 0 {
                // A start that was given up for lost has turned up after all.
                doubled.push((run, tracked.attempts().max(1)));
            }
        }
        [lacking, doubled].concat()
    }
}
