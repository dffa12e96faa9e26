//! Finding and cancelling runs that nobody waits for any more.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::context::{Context, WIDTH};
use super::plan_inputs;
use crate::error::Result;
use crate::gate::{ObservedRun, Proof, RulesSource, Subject};
use crate::net::together;
use crate::rules::{Job, Rules};
use crate::systems::{Search, traits_of};
use crate::time::{MINUTE, earlier};

/// Each costs a request in every search.
const MOST_LISTED_JOBS: usize = 100;

/// The jobs of systems that have to be searched job by job.
pub(super) fn listed_jobs(rules: &Rules) -> Vec<Job> {
    let jobs = rules.components.iter().filter_map(|component| component.job.as_ref());
    let jobs = BTreeSet::from_iter(jobs.filter(|job| !traits_of(job).lists_across_jobs));
    jobs.into_iter().take(MOST_LISTED_JOBS).cloned().collect()
}

/// None if the rules cannot be read.
pub(super) async fn read_listed_jobs(
    context: &Context,
    subject: &Subject,
    source: &RulesSource,
) -> Vec<Job> {
    let rules = plan_inputs::read_rules(context, subject, &subject.head, source).await;
    rules.map(|(rules, _)| listed_jobs(&rules)).unwrap_or_default()
}

/// A search reaches back further than it must, for clocks that differ.
pub(super) fn search<'a>(subject: &'a Subject, jobs: &'a [Job], since: Timestamp) -> Search<'a> {
    Search { subject: Some(subject), jobs, since: earlier(since, 10 * MINUTE), triggered: false }
}

pub(super) async fn find(
    context: &Context,
    subject: &Subject,
    jobs: &[Job],
    since: Timestamp,
) -> Result<Vec<ObservedRun>> {
    let (found, mut errors) = context.systems.find(&search(subject, jobs, since), &[]).await?;
    let runs =
        Vec::from_iter(found.ours.into_iter().filter(|run| subject.answers_for(&run.mark.key)));
    match errors.pop() {
        Some(error) if runs.is_empty() => return Err(error),
        Some(error) => context.net.warn_of("look for runs", &error),
        None => {}
    }
    Ok(runs)
}

/// Tries each that is still going, and gives the first error.
pub(super) async fn cancel<'a>(
    context: &Context,
    runs: impl IntoIterator<Item = &'a ObservedRun>,
) -> Result<()> {
    let cancelled = runs.into_iter().filter(|run| run.is_going()).map(async |run| {
        context.systems.of(&run.job)?.cancel(run).await?;
        context.net.log.info(&format!("Cancelled {}", run.link.url));
        Ok(())
    });
    together(if context.net.is_shutting_down() { 25 * WIDTH } else { WIDTH }, cancelled)
        .await
        .into_iter()
        .collect()
}

/// For runs that a newer gate would adopt, which must have been found before `Proof` was given.
pub(super) async fn cancel_as_owner(
    context: &Context,
    _: Proof,
    runs: &[ObservedRun],
) -> Result<()> {
    cancel(context, runs).await
}

/// Takes the runs that have ended out of the sweep's sight.
pub(super) async fn mark_done<'a>(
    context: &Context,
    runs: impl IntoIterator<Item = &'a ObservedRun>,
) {
    let done = runs.into_iter().filter(|run| run.is_open && run.state.has_ended());
    let marked =
        together(WIDTH, done.map(async |run| context.systems.of(&run.job)?.mark_done(run).await));
    // What is left, the next sweep marks.
    context.net.within(context.net.intervals.retry_window(), marked).await;
}
