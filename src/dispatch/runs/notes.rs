//! What there is to say about runs beyond their state. None of it changes a verdict.

use std::time::Duration;

use jiff::Timestamp;

use crate::dispatch::context::{Context, WIDTH};
use crate::gate::{DetailLevel, ObservedRun, TrackedRun};
use crate::net::together;
use crate::plan::RunId;
use crate::report::Details;
use crate::time::{MINUTE, SECOND, later};

const MOST_EXPLAINED_FAILURES: usize = 50;
const ACTIVITIES_A_ROUND: usize = 10;
const ROUND: Duration = MINUTE.saturating_mul(5);
const LONGEST_DELAY: Duration = SECOND.saturating_mul(30);

pub struct Notes {
    /// By run, with the id and attempt that they are about.
    details: Vec<Option<((u64, u32), Details)>>,
    activities: Vec<Option<String>>,
    failures: usize,
    next_round: Timestamp,
    /// Where the next round begins, so that every run gets its turn.
    next_run: RunId,
}

impl Notes {
    pub fn new(runs: usize, now: Timestamp) -> Self {
        Self {
            details: vec![None; runs],
            activities: vec![None; runs],
            failures: 0,
            next_round: later(now, MINUTE),
            next_run: 0,
        }
    }

    pub fn details(&self, run: RunId, seen: &ObservedRun) -> Option<&Details> {
        let (about, details) = self.details[run].as_ref()?;
        (*about == (seen.id, seen.mark.attempt)).then_some(details)
    }

    pub fn activity(&self, run: RunId) -> Option<&str> {
        self.activities[run].as_deref()
    }

    /// Asks once about each attempt that has ended.
    pub async fn explain(&mut self, context: &Context, runs: &[TrackedRun], level: DetailLevel) {
        let mut due = Vec::new();
        for (run, tracked) in runs.iter().enumerate() {
            let Some(seen) = tracked.current().filter(|seen| seen.state.has_ended()) else {
                continue;
            };
            if self.details(run, seen).is_none() {
                self.details[run] = Some(((seen.id, seen.mark.attempt), Details::default()));
                self.failures += usize::from(!seen.state.has_passed());
                due.extend(
                    (seen.state.has_passed() || self.failures <= MOST_EXPLAINED_FAILURES)
                        .then_some((run, seen)),
                );
            }
        }
        due.sort_by_key(|(_, seen)| seen.state.has_passed());
        let give_up = later(context.net.now(), LONGEST_DELAY);
        let asked = due.iter().map(async |(_, seen)| match context.net.now() < give_up {
            true => context.systems.of(&seen.job)?.explain(seen, level).await,
            false => Ok(Details::default()),
        });
        for ((run, _), result) in due.iter().zip(together(WIDTH, asked).await) {
            match (result, &mut self.details[*run]) {
                (Ok(found), Some((_, details))) => *details = found,
                (Err(error), _) => {
                    context.net.log.info(&format!("A run's details cannot be read: {error}"))
                }
                (Ok(_), None) => {}
            }
        }
    }

    /// Asks what some of the awaited runs are doing, if a round is due. Tells whether one was.
    pub async fn look_into_waits(&mut self, context: &Context, runs: &[TrackedRun]) -> bool {
        if context.net.now() < self.next_round {
            return false;
        }
        let in_turn = (self.next_run..runs.len()).chain(0..self.next_run);
        let due = Vec::from_iter(
            in_turn.filter_map(|run| Some((run, runs[run].awaited()?))).take(ACTIVITIES_A_ROUND),
        );
        let asked =
            due.iter().map(async |(_, seen)| context.systems.of(&seen.job)?.activity(seen).await);
        for ((run, _), activity) in due.iter().zip(together(WIDTH, asked).await) {
            self.activities[*run] = activity.unwrap_or_default();
            self.next_run = run + 1;
        }
        self.next_round = later(context.net.now(), ROUND);
        true
    }
}
