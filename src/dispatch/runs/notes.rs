//! What there is to say about runs beyond their state. None of it changes a verdict.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use crate::dispatch::context::{Context, WIDTH};
use crate::gate::{DetailLevel, ObservedRun, Origin, TrackedRun, Tracker};
use crate::net::together;
use crate::plan::{Plan, RunId};
use crate::report::{Details, Problem};
use crate::rules::filled;
use crate::schedule::{Ending, State};
use crate::systems::BaselineQuery;
use crate::time::{MINUTE, SECOND, later};

const MOST_EXPLAINED_FAILURES: usize = 50;
const MOST_COMPARED_FAILURES: usize = 10;
const ACTIVITIES_A_ROUND: usize = 10;
const ROUND: Duration = MINUTE.saturating_mul(5);
const LONGEST_DELAY: Duration = SECOND.saturating_mul(30);

/// The id, attempt and state of the run that details are about.
type About = (u64, u32, State);

pub struct Notes {
    /// By run.
    details: Vec<Option<(About, Details)>>,
    activities: Vec<Option<String>>,
    /// By run, what failed in its last attempt that did.
    earlier: BTreeMap<RunId, Vec<Problem>>,
    failures: usize,
    /// Failures that are explained, and not yet set beside the target branch.
    to_compare: Vec<RunId>,
    compared: usize,
    next_round: Timestamp,
    /// Where the next round begins, so that every run gets its turn.
    next_run: RunId,
}

impl Notes {
    pub fn new(runs: usize, now: Timestamp) -> Self {
        Self {
            details: vec![None; runs],
            activities: vec![None; runs],
            earlier: BTreeMap::new(),
            failures: 0,
            to_compare: Vec::new(),
            compared: 0,
            next_round: later(now, MINUTE),
            next_run: 0,
        }
    }

    pub fn details(&self, run: RunId, seen: &ObservedRun) -> Option<&Details> {
        let (subject, details) = self.details[run].as_ref()?;
        (*subject == about(seen)).then_some(details)
    }

    pub fn activity(&self, run: RunId) -> Option<&str> {
        self.activities[run].as_deref()
    }

    /// Asks once about each attempt that has ended.
    pub async fn explain(&mut self, context: &Context, runs: &[TrackedRun], level: DetailLevel) {
        self.explain_some(context, runs, 0..runs.len(), level).await;
    }

    pub fn earlier_failure(&self, run: RunId) -> &[Problem] {
        self.earlier.get(&run).map_or(&[], Vec::as_slice)
    }

    /// For runs that are about to be tried again, after which their system may no longer tell.
    pub async fn keep_failures(
        &mut self,
        context: &Context,
        runs: &[TrackedRun],
        again: &[RunId],
        level: DetailLevel,
    ) {
        let failed = again.iter().copied().filter(|&run| runs[run].has_failed());
        self.explain_some(context, runs, failed, level).await;
        self.to_compare.retain(|run| !again.contains(run));
    }

    async fn explain_some(
        &mut self,
        context: &Context,
        runs: &[TrackedRun],
        some: impl Iterator<Item = RunId>,
        level: DetailLevel,
    ) {
        let mut due = Vec::new();
        for run in some {
            let Some(seen) =
                runs[run].current().filter(|seen| seen.state.has_ended() && !seen.is_recalled())
            else {
                // A run that is restarted by hand keeps its id and attempt.
                self.details[run] = None;
                continue;
            };
            if self.details(run, seen).is_none() {
                self.details[run] = Some((about(seen), Details::default()));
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
        for ((run, seen), result) in due.iter().zip(together(WIDTH, asked).await) {
            match (result, &mut self.details[*run]) {
                (Ok(found), Some((_, details))) => {
                    let has_failed = matches!(seen.state, State::Ended(Ending::Failed(_)));
                    self.earlier.extend(has_failed.then(|| (*run, found.problems.clone())));
                    *details = found;
                    self.to_compare.extend(has_failed.then_some(*run));
                }
                (Err(error), _) => {
                    context.net.log.info(&format!("A run's details cannot be read: {error}"))
                }
                (Ok(_), None) => {}
            }
        }
    }

    /// Sets the failures that were just explained beside the target branch's newest run.
    pub async fn compare_with_target(
        &mut self,
        context: &Context,
        plan: &Plan<'_>,
        tracker: &Tracker<'_>,
        level: DetailLevel,
    ) {
        let due = std::mem::take(&mut self.to_compare);
        let subject = tracker.subject;
        let has_target = matches!(subject.origin, Origin::PullRequest(_) | Origin::MergeGroup);
        if !has_target || level == DetailLevel::None {
            return;
        }
        // One at a time, since the rows of a matrix share what is read.
        let compared = async {
            for run in due.into_iter().take(MOST_COMPARED_FAILURES - self.compared) {
                let known = tracker.runs[run].current().zip(self.details[run].as_mut());
                let Some((seen, (_, details))) = known else { continue };
                let Ok(system) = context.systems.of(&seen.job) else { continue };
                self.compared += 1;
                let job = Some(plan.stage_of(run).job);
                let mut users = plan.rules.components.iter().filter(|it| it.job.as_ref() == job);
                let is_job_shared = users.nth(1).is_some();
                let row = row_of(plan, run);
                let query = BaselineQuery { run: seen, details, subject, row, is_job_shared };
                match system.baseline(&query).await {
                    Ok(baseline) => details.baseline = baseline,
                    Err(error) => context
                        .net
                        .log
                        .info(&format!("The target branch's run cannot be read: {error}")),
                }
            }
        };
        context.net.within(LONGEST_DELAY, compared).await;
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

fn about(run: &ObservedRun) -> About {
    (run.id, run.mark.attempt, run.state.clone())
}

/// The parameters that a matrix's row gives its run.
fn row_of(plan: &Plan<'_>, run: RunId) -> Option<BTreeMap<String, String>> {
    plan.stage_of(run).component.matrix.as_ref()?;
    let run = &plan.runs[run];
    let mut parameters = filled(&run.parameters, |_| None);
    parameters.retain(|name, _| run.row.get(name).is_some());
    Some(parameters)
}
