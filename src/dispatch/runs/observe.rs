//! Learning what the CI systems have: searches and polls.

use std::collections::BTreeSet;

use super::{Past, Runs};
use crate::dispatch::{WIDTH, tidy};
use crate::error::Result;
use crate::gate::{InheritedState, ObservedRun};
use crate::net::together;
use crate::rules::Job;
use crate::systems::Found;

impl Runs<'_> {
    /// `others` are unplanned jobs in which earlier runs may still be going.
    pub async fn search(&self, others: &[Job], since: jiff::Timestamp) -> Result<Found> {
        let planned =
            Vec::from_iter(BTreeSet::from_iter(self.slots.iter().map(|slot| slot.job.clone())));
        let others = others
            .iter()
            .filter(|job| self.subject.origin.pull_request().is_some() && !planned.contains(job));
        let jobs = Vec::from_iter(planned.iter().chain(others).cloned());
        let (found, errors) =
            self.context.systems.find(&tidy::search(self.subject, &jobs, since), &planned).await?;
        errors.iter().for_each(|error| self.context.net.warn_of("look for earlier runs", error));
        Ok(found)
    }

    /// Joins what the systems show with what earlier gates knew. Tells whether a failure was forgiven.
    pub async fn resume(
        &mut self,
        found: Found,
        memory: &InheritedState,
        is_fork: bool,
    ) -> Result<bool> {
        let now = self.context.net.now();
        for slot in &mut self.slots {
            if let Some(entry) = memory.entries.get(&slot.definition) {
                slot.recall(entry, &self.basis.commit, now);
            }
        }
        self.take_in(found);
        let recalled = self.slots.iter().filter_map(|slot| slot.run.as_ref());
        let unseen = Vec::from_iter(recalled.filter(|run| !self.was_found(run)));
        let fresh = self.context.systems.observe(&unseen).await?;
        self.see(&fresh);
        // A twin that lost to a recalled run may win, now that the run's state is known.
        self.see(&self.found.clone());
        self.note_outside_retries(memory).await?;
        self.adopt().await;
        self.reuse(is_fork).await;
        self.past = Some(Past {
            since: memory.since.unwrap_or(now),
            commits: memory.commits.iter().cloned().collect(),
        });
        Ok(self.slots.iter_mut().fold(false, |any, slot| slot.forgive(memory) | any))
    }

    /// A run that an earlier gate saw end, and that is going again, was retried in its own system.
    async fn note_outside_retries(&mut self, memory: &InheritedState) -> Result<()> {
        for slot in &mut self.slots {
            let entry = memory.entries.get(&slot.definition).filter(|entry| !entry.is_awaited);
            if let Some((entry, run)) = entry.zip(slot.awaited())
                && (entry.id, entry.attempt) == (Some(run.id), run.mark.attempt)
            {
                slot.run = Some(self.context.systems.of(&run.job)?.restart_clock(run).await);
            }
        }
        Ok(())
    }

    async fn adopt(&self) {
        let awaited =
            self.slots.iter().enumerate().filter_map(|(run, slot)| Some((run, slot.awaited()?)));
        let held = awaited.map(async |(run, seen)| {
            self.announce("Adopted", run, seen);
            if let Some(system) = self.context.systems.of(&seen.job).ok().filter(|_| !seen.is_open)
            {
                system.mark_open(seen).await;
            }
        });
        together(WIDTH, held).await;
    }

    /// One request a poll, either way: by id, or by ref while a run may turn up.
    pub async fn observe(&mut self) -> Result<()> {
        let began = self.context.net.now();
        // Only a search from after that time can have shown everything, however long a poll is.
        let searches = self.is_unsettled() || self.contested_until > Some(self.searched);
        (self.found, self.unmarked) = (Vec::new(), Vec::new());
        if searches {
            let found =
                self.search(&[], self.past.as_ref().map_or(began, |past| past.since)).await?;
            self.take_in(found);
            self.claim_twins(&[]).await?;
            self.slots.iter_mut().for_each(|slot| slot.settle(began));
            self.searched = began;
        }
        let awaited = self.slots.iter().filter_map(|slot| slot.awaited().or(slot.stopping(began)));
        let unseen = Vec::from_iter(awaited.filter(|run| !self.was_found(run)));
        let fresh = self.context.systems.observe(&unseen).await?;
        self.see(&fresh);
        self.announce_late_links();
        Ok(())
    }

    fn take_in(&mut self, found: Found) {
        // Outside a pull request there is one commit to build, and a run of any other is not ours.
        let fits = |run: &ObservedRun| {
            self.subject.origin.pull_request().is_some() || run.commit == self.subject.head
        };
        let mut ours = Vec::from_iter(
            found.ours.into_iter().filter(|run| tidy::is_within(self.subject, run) && fits(run)),
        );
        ours.sort_by(|left, right| (left.id, &left.job).cmp(&(right.id, &right.job)));
        // Twice, since the run that stood may have changed by the time its twin is weighed.
        self.see(&ours);
        self.see(&ours);
        (self.found, self.unmarked) = (ours, found.unmarked);
    }

    fn was_found(&self, run: &ObservedRun) -> bool {
        self.found.binary_search_by(|found| (found.id, &found.job).cmp(&(run.id, &run.job))).is_ok()
    }

    pub(super) fn see(&mut self, runs: &[ObservedRun]) {
        for seen in runs {
            if let Some(&run) = self.by_definition.get(&seen.mark.definition) {
                self.slots[run].see(seen);
            }
        }
    }

    /// Unfinished runs of ours that stand for no planned run: superseded, dropped from the plan, or a twin.
    pub fn surplus(&self) -> Vec<ObservedRun> {
        let is_surplus = |seen: &&ObservedRun| {
            self.by_definition
                .get(&seen.mark.definition)
                .is_none_or(|&run| self.slots[run].has_no_use_for(seen))
        };
        let going =
            self.found.iter().filter(|seen| seen.is_going() && !self.notes.was_cancelled(seen));
        going.filter(is_surplus).cloned().collect()
    }
}
