//! A plan's runs against the real ones: which are adopted, which are surplus, and what may be done next.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::availability::Availability;
use super::given::Givens;
use super::history::InheritedState;
use super::ledger::{Ledger, LedgerEntry};
use super::observed_run::{Found, ObservedRun};
use super::subject::Subject;
use super::tracked_run::TrackedRun;
use crate::digest::Digest;
use crate::plan::{Plan, RunId};
use crate::rules::{Job, StartedBy};
use crate::schedule::{self, Attempt, Schedule, State, Status, Step, Validity};
use crate::sha::Sha;
use crate::time::later;

/// Of the runs that have ended, so many are watched for a restart.
const MOST_WATCHED: usize = 500;

/// `SystemTraits::name`.
pub type SystemName = &'static str;

pub struct Tracker<'a> {
    pub plan: &'a Plan<'a>,
    pub subject: &'a Subject,
    /// The commit to build.
    pub commit: &'a Sha,
    /// By run.
    pub runs: Vec<TrackedRun>,
    by_definition: BTreeMap<Digest, RunId>,
    pub systems: BTreeMap<SystemName, Availability>,
    /// What earlier gates knew. It is taken over as each system is first read.
    pub inherited: InheritedState,
    /// From the latest search, with ours in order of id and limited to the subject's.
    pub found: Found,
    /// Until then, a run may turn up that this job has no id for.
    unseen_until: Option<Timestamp>,
    /// Until then, Azure's own trigger is given time to start a run.
    pub triggers_until: Timestamp,
    /// By run, what this job saw fail in an attempt that it tried again.
    pub retried_failures: BTreeMap<RunId, String>,
    /// Surplus runs that this job has asked to cancel.
    cancelled: BTreeSet<(u64, Job)>,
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
            systems: runs.iter().map(|run| (run.system.name, Availability::default())).collect(),
            inherited: InheritedState::default(),
            found: Found::default(),
            unseen_until: None,
            triggers_until: Timestamp::MIN,
            retried_failures: BTreeMap::new(),
            cancelled: BTreeSet::new(),
            plan,
            subject,
            commit,
            runs,
        }
    }

    /// By definition, without those of which nothing has been read.
    pub fn into_known_runs(mut self) -> BTreeMap<Digest, TrackedRun> {
        let runs = std::mem::take(&mut self.runs).into_iter();
        let known = runs.filter(|run| self.has_read(run.system.name) || run.attempts() > 0);
        known.map(|run| (run.definition, run)).collect()
    }

    pub fn runs_on(&self, system: SystemName) -> impl Iterator<Item = RunId> {
        (0..self.runs.len()).filter(move |&run| self.runs[run].system.name == system)
    }

    pub fn availability(&mut self, system: SystemName) -> &mut Availability {
        self.systems.entry(system).or_default()
    }

    fn searched(&self, system: SystemName) -> Option<Timestamp> {
        self.systems.get(system)?.searched
    }

    pub fn has_read(&self, system: SystemName) -> bool {
        self.searched(system).is_some()
    }

    /// Whether any system has been read, which spends the request to retry.
    pub fn has_resumed(&self) -> bool {
        self.systems.keys().any(|system| self.has_read(system))
    }

    pub fn has_read_all(&self) -> bool {
        self.systems.keys().all(|system| self.has_read(system))
    }

    /// Whether the run's system has yet to be read, or did not answer the last time.
    pub fn is_out_of_reach(&self, run: RunId) -> bool {
        let system = self.systems.get(self.runs[run].system.name);
        system.is_none_or(|system| system.searched.is_none() || system.outage.is_some())
    }

    fn is_started_by_trigger(&self, run: RunId) -> bool {
        self.plan.stage_of(run).started_by == StartedBy::Azure
    }

    /// Whether Azure's own trigger may yet start the run.
    pub fn is_expected(&self, run: RunId) -> bool {
        let tracked = &self.runs[run];
        self.is_started_by_trigger(run)
            && self.searched(tracked.system.name).is_some_and(|it| it < self.triggers_until)
            && (tracked.attempt().is_none() || tracked.reused().is_some())
    }

    pub fn expects_triggers(&self) -> bool {
        (0..self.runs.len()).any(|run| self.is_expected(run) && !self.is_out_of_reach(run))
    }

    /// The systems with a run that is unfinished, due or unknown.
    pub fn systems_with_work(&self, now: Timestamp) -> BTreeSet<SystemName> {
        let statuses = self.schedule(now).statuses;
        let has_work = |(tracked, status): &(&TrackedRun, Status)| {
            *status == Status::Unfinished || !self.has_read(tracked.system.name)
        };
        self.runs.iter().zip(statuses).filter(has_work).map(|(run, _)| run.system.name).collect()
    }

    /// The runs that an outage of the system holds up.
    pub fn held_up_by(&self, system: SystemName, now: Timestamp) -> Vec<RunId> {
        let statuses = self.schedule(now).statuses;
        let is_held = |&run: &RunId| statuses[run] == Status::Unfinished || !self.has_read(system);
        self.runs_on(system).filter(is_held).collect()
    }

    /// Fails the runs that its outage holds up, and asks no more of the system for them. Tells whether one is left going.
    pub fn give_up(&mut self, system: SystemName, now: Timestamp) -> bool {
        let held = self.held_up_by(system, now);
        self.recall(system, now);
        let availability = self.availability(system);
        availability.searched = Some(Timestamp::MAX);
        let Some(outage) = availability.outage.take() else { return false };
        held.into_iter().filter(|&run| self.runs[run].give_up(&outage.message)).count() > 0
    }

    /// For a gate that ends with cancellations still due, as their system is away. Tells whether there are any.
    pub fn give_up_cancels(&mut self, now: Timestamp) -> bool {
        let mut has_any = false;
        for step in schedule::schedule(self.plan, &self.attempts(), now).steps {
            if let Step::Cancel(run, reason) = step
                && self.runs[run].awaited().is_some_and(|it| !it.is_triggered)
            {
                self.runs[run].note_cancel(reason, false, now);
                has_any = true;
            }
        }
        has_any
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
    /// A trigger can start a newer run at any time.
    pub fn needs_search(&self, system: SystemName) -> bool {
        let may_turn_up =
            |run: RunId| self.runs[run].unsettled.is_some() || self.is_started_by_trigger(run);
        self.searched(system).is_none_or(|searched| self.unseen_until > Some(searched))
            || self.runs_on(system).any(may_turn_up)
    }

    /// Whether something is about to happen that the job should stay for.
    pub fn is_in_flux(&self, now: Timestamp) -> bool {
        let mut in_reach = (0..self.runs.len()).filter(|&run| !self.is_out_of_reach(run));
        in_reach.clone().any(|run| self.runs[run].unsettled.is_some())
            || in_reach.any(|run| self.runs[run].stopping(now).is_some())
                && !self.possible(self.attempts(), now).steps.is_empty()
    }

    /// Takes over what earlier gates knew of a system that is yet to be read. The runs that they name have then to be observed.
    pub fn recall(&mut self, system: SystemName, now: Timestamp) {
        if self.has_read(system) {
            return;
        }
        for run in self.runs.iter_mut().filter(|run| run.system.name == system) {
            if let Some(entry) = self.inherited.entries.get(&run.definition) {
                run.recall(entry, self.commit, now);
            }
        }
    }

    pub fn take_in(&mut self, mut found: Found) {
        // Outside a pull request there is one commit to build, and a run of any other is not ours.
        let is_pull_request = self.subject.origin.pull_request().is_some();
        // A run that was restarted is left to be read by its id, which also gives it its time anew.
        let ended = self.runs.iter().filter_map(|tracked| tracked.run.as_ref());
        let ended = ended.filter(|run| run.finished.is_some());
        let ended = BTreeMap::from_iter(ended.map(|run| ((run.id, &run.job), run)));
        let fits = |run: &ObservedRun| {
            let known = ended.get(&(run.id, &run.job));
            self.subject.answers_for(&run.mark.key)
                && (is_pull_request || run.commit == self.subject.head)
                && known
                    .is_none_or(|it| it.state == run.state || it.mark.attempt < run.mark.attempt)
        };
        for runs in [&mut found.ours, &mut found.triggered] {
            runs.retain(fits);
            runs.sort_by(|left, right| (left.id, &left.job).cmp(&(right.id, &right.job)));
        }
        self.found = found;
        // Twice, since the run that stood may have changed by the time its duplicate is weighed.
        self.weigh_found();
        self.weigh_found();
    }

    pub fn weigh_found(&mut self) {
        let ours = std::mem::take(&mut self.found.ours);
        self.see(&ours);
        self.found.ours = ours;
        for run in 0..self.runs.len() {
            let counts = self.is_started_by_trigger(run);
            let tracked = &mut self.runs[run];
            let is_its = |seen: &&ObservedRun| {
                let is_reused = tracked.run.as_ref().is_some_and(|run| run.is_same_run(seen));
                counts && seen.job == tracked.job && (seen.mark.key == tracked.key || is_reused)
            };
            if let Some(newest) = self.found.triggered.iter().rfind(is_its) {
                tracked.see_triggered(newest);
            }
        }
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
        if let Err(at) = position(&self.found.ours, &claimed) {
            self.found.ours.insert(at, claimed);
        }
    }

    /// Settles the lost starts whose time had run out when a search of the system began, and that it did not find.
    pub fn settle(&mut self, system: SystemName, searched: Timestamp) {
        let on_system = self.runs.iter_mut().filter(|run| run.system.name == system);
        on_system.for_each(|run| run.settle(searched));
        self.availability(system).searched = Some(searched);
    }

    /// The system's runs that have to be read by id, since the latest search did not show them.
    pub fn to_observe(&self, system: SystemName, now: Timestamp) -> Vec<&ObservedRun> {
        let mut room = MOST_WATCHED;
        let runs = self.runs_on(system).map(|run| &self.runs[run]).filter_map(|tracked| {
            if !self.has_read(system) {
                return tracked.run.as_ref();
            }
            tracked.awaited().or(tracked.stopping(now)).or_else(|| {
                let ended = tracked.current().filter(|_| tracked.system.can_restart)?;
                room = room.checked_sub(1)?;
                Some(ended)
            })
        });
        let Found { ours, triggered, .. } = &self.found;
        runs.filter(|run| position(ours, run).is_err() && position(triggered, run).is_err())
            .collect()
    }

    /// Unfinished runs of ours that stand for no planned run: superseded, dropped from the plan, or duplicates.
    pub fn surplus(&self) -> Vec<ObservedRun> {
        let is_surplus = |seen: &&ObservedRun| {
            let planned = self.by_definition.get(&seen.mark.definition);
            seen.is_going()
                && !self.cancelled.contains(&(seen.id, seen.job.clone()))
                && planned.is_none_or(|&run| {
                    !self.is_out_of_reach(run) && self.runs[run].has_no_use_for(seen)
                })
        };
        self.found.ours.iter().filter(is_surplus).cloned().collect()
    }

    pub fn note_cancelled(&mut self, surplus: &[ObservedRun]) {
        self.cancelled.extend(surplus.iter().map(|run| (run.id, run.job.clone())));
    }

    /// For a run that is started now, whose mark must have a digest whatever is unknown.
    pub fn givens_as_known(&self) -> Givens<'_> {
        Givens::new(self.plan, &self.runs, |_| false)
    }

    pub fn givens(&self) -> Givens<'_> {
        Givens::new(self.plan, &self.runs, |run| {
            let tracked = &self.runs[run];
            !self.has_read(tracked.system.name) || self.is_expected(run) && tracked.run.is_some()
        })
    }

    /// By run. In them, a run that was cancelled has ended.
    pub fn attempts(&self) -> Vec<Option<Attempt>> {
        let givens = self.givens();
        let attempt = |(run, tracked): (RunId, &TrackedRun)| {
            let is_known = self.has_read(tracked.system.name) && !self.is_expected(run);
            let attempt = tracked.attempt().filter(|_| is_known)?;
            let validity =
                if givens.is_outdated(run) { Validity::Outdated } else { attempt.validity };
            Some(Attempt { validity, ..attempt })
        };
        self.runs.iter().enumerate().map(attempt).collect()
    }

    /// The schedule, less the steps that cannot be taken now.
    fn possible(&self, attempts: Vec<Option<Attempt>>, now: Timestamp) -> Schedule {
        let mut schedule = schedule::schedule(self.plan, &attempts, now);
        schedule.steps.retain(|&(Step::Start(run) | Step::Cancel(run, _))| {
            !self.is_out_of_reach(run) && !self.is_expected(run)
        });
        schedule.verdict.take_if(|_| !self.has_read_all());
        schedule
    }

    /// No verdict waits for a cancelled run to stop. A start that needs its machine does, for a while.
    pub fn schedule(&self, now: Timestamp) -> Schedule {
        let mut eager = self.possible(self.attempts(), now);
        if self.runs.iter().any(|run| run.stopping(now).is_some()) {
            let mut attempts = self.attempts();
            for (attempt, tracked) in attempts.iter_mut().zip(&self.runs) {
                if let Some(attempt) = attempt.as_mut().filter(|_| tracked.stopping(now).is_some())
                {
                    attempt.queued = now;
                    attempt.state = State::Cancelling;
                }
            }
            let patient = schedule::schedule(self.plan, &attempts, now);
            eager
                .steps
                .retain(|step| matches!(step, Step::Cancel(..)) || patient.steps.contains(step));
        }
        eager
    }

    /// The system may no longer tell, and the attempt that passes is often seen by another job.
    pub fn failed_before(&self, run: RunId) -> Option<&str> {
        let inherited =
            || self.inherited.entries.get(&self.runs[run].definition)?.failed_before.as_deref();
        self.retried_failures.get(&run).map(String::as_str).or_else(inherited)
    }

    pub fn ledger(&self, now: Timestamp) -> Ledger {
        let entry = |(run, tracked): (RunId, &TrackedRun)| {
            if self.has_read(tracked.system.name) {
                let failed_before = self.failed_before(run).map(str::to_owned);
                return LedgerEntry { failed_before, ..tracked.entry() };
            }
            // This ledger spends the request to retry, so it goes with the runs that have not had it.
            let mut entry =
                self.inherited.entries.get(&tracked.definition).cloned().unwrap_or_default();
            entry.retry = self.inherited.retry_for(tracked.definition);
            entry
        };
        let deadline = |(run, tracked): (RunId, &TrackedRun)| {
            Some(schedule::deadline(self.plan, run, tracked.awaited()?.queued))
        };
        let is_idle = !self.is_unsettled()
            && (0..self.runs.len()).all(|run| !self.is_out_of_reach(run) && !self.is_expected(run))
            && self.possible(self.attempts(), now).steps.is_empty();
        Ledger {
            runs: self.runs.iter().enumerate().map(|it| (it.1.definition, entry(it))).collect(),
            is_partial: false,
            idle_until: self.runs.iter().enumerate().filter_map(deadline).min().filter(|_| is_idle),
        }
    }
}

fn position(sorted: &[ObservedRun], run: &ObservedRun) -> Result<usize, usize> {
    sorted.binary_search_by(|found| (found.id, &found.job).cmp(&(run.id, &run.job)))
}
