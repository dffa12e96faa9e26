//! What there is to say about runs beyond their state. None of it changes a verdict.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use super::Runs;
use crate::dispatch::WIDTH;
use crate::gate::{DetailLevel, ObservedRun};
use crate::net::together;
use crate::plan::RunId;
use crate::report::Details;
use crate::rules::Job;
use crate::time::{MINUTE, SECOND, later};

const MOST_EXPLAINED_FAILURES: usize = 50;
const ACTIVITIES_A_ROUND: usize = 10;
const ROUND: Duration = MINUTE.saturating_mul(5);
const LONGEST_DELAY: Duration = SECOND.saturating_mul(30);

pub(super) struct Notes {
    /// By run, with the id and attempt that they are about.
    details: Vec<Option<((u64, u32), Details)>>,
    activities: Vec<Option<String>>,
    failures: usize,
    next_round: Timestamp,
    /// Where the next round begins, so that every run gets its turn.
    next_run: RunId,
    cancelled: BTreeSet<(u64, Job)>,
}

impl Notes {
    pub fn new(runs: usize, now: Timestamp) -> Self {
        let (details, activities) = (vec![None; runs], vec![None; runs]);
        Self {
            details,
            activities,
            failures: 0,
            next_round: later(now, MINUTE),
            next_run: 0,
            cancelled: BTreeSet::new(),
        }
    }

    pub fn details(&self, run: RunId, seen: &ObservedRun) -> Option<&Details> {
        let (about, details) = self.details[run].as_ref()?;
        (*about == (seen.id, seen.mark.attempt)).then_some(details)
    }

    pub fn activity(&self, run: RunId) -> Option<&str> {
        self.activities[run].as_deref()
    }

    pub fn note_cancelled(&mut self, run: &ObservedRun) {
        self.cancelled.insert((run.id, run.job.clone()));
    }

    pub fn was_cancelled(&self, run: &ObservedRun) -> bool {
        self.cancelled.contains(&(run.id, run.job.clone()))
    }
}

impl Runs<'_> {
    /// Asks once about each attempt that has ended.
    pub async fn explain(&mut self, depth: DetailLevel) {
        let (context, notes, mut due) = (self.context, &mut self.notes, Vec::new());
        for (run, slot) in self.slots.iter().enumerate() {
            let Some(seen) = slot.current().filter(|seen| seen.state.has_ended()) else { continue };
            if notes.details(run, seen).is_none() {
                notes.details[run] = Some(((seen.id, seen.mark.attempt), Details::default()));
                notes.failures += usize::from(!seen.state.has_passed());
                due.extend(
                    (seen.state.has_passed() || notes.failures <= MOST_EXPLAINED_FAILURES)
                        .then_some((run, seen)),
                );
            }
        }
        due.sort_by_key(|(_, seen)| seen.state.has_passed());
        let give_up = later(context.net.now(), LONGEST_DELAY);
        let asked = due.iter().map(async |(_, seen)| match context.net.now() < give_up {
            true => context.systems.of(&seen.job)?.explain(seen, depth).await,
            false => Ok(Details::default()),
        });
        for ((run, _), result) in due.iter().zip(together(WIDTH, asked).await) {
            match (result, &mut notes.details[*run]) {
                (Ok(found), Some((_, details))) => *details = found,
                (Err(error), _) => {
                    context.net.log.info(&format!("A run's details cannot be read: {error}"))
                }
                (Ok(_), None) => {}
            }
        }
    }

    /// Asks what some of the awaited runs are doing, if a round is due. Tells whether one was.
    pub async fn look_into_waits(&mut self) -> bool {
        let (context, notes) = (self.context, &mut self.notes);
        if context.net.now() < notes.next_round {
            return false;
        }
        let in_turn = (notes.next_run..self.slots.len()).chain(0..notes.next_run);
        let due = Vec::from_iter(
            in_turn
                .filter_map(|run| Some((run, self.slots[run].awaited()?)))
                .take(ACTIVITIES_A_ROUND),
        );
        let asked =
            due.iter().map(async |(_, seen)| context.systems.of(&seen.job)?.activity(seen).await);
        for ((run, _), activity) in due.iter().zip(together(WIDTH, asked).await) {
            notes.activities[*run] = activity.unwrap_or_default();
            notes.next_run = run + 1;
        }
        notes.next_round = later(context.net.now(), ROUND);
        true
    }
}
