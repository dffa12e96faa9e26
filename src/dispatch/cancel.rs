//! Finding and cancelling runs that nobody waits for any more.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::context::{Context, GateSite, WIDTH};
use super::{gate_check, plan_inputs};
use crate::error::Result;
use crate::gate::{GateCheck, ObservedRun, Origin, Proof, Record, RulesSource, Subject, Unmarked};
use crate::net::together;
use crate::rules::{Job, Rules};
use crate::systems::{Search, traits_of};
use crate::time::{MINUTE, earlier};

/// Each costs a request in every search.
const MOST_LISTED_JOBS: usize = 100;
/// Each costs two requests to GitHub.
const MOST_UNMARKED_MERGES: usize = 3;

/// The jobs of systems that have to be searched job by job.
pub(super) fn listed_jobs(rules: &Rules) -> Vec<Job> {
    let jobs = rules.components.iter().filter_map(|component| component.job.as_ref());
    let jobs = BTreeSet::from_iter(jobs.filter(|job| !traits_of(job).lists_across_jobs));
    jobs.into_iter().take(MOST_LISTED_JOBS).cloned().collect()
}

/// None if the rules cannot be read.
pub(super) async fn read_listed_jobs(
    context: &Context,
    record: &Record,
    source: &RulesSource,
) -> Vec<Job> {
    let built = record.commits.last().unwrap_or(&record.subject.head);
    let rules = plan_inputs::latest_rules(context, record.subject.branch(), built, source).await;
    rules.map(|rules| listed_jobs(&rules)).unwrap_or_default()
}

/// A search reaches back further than it must, for clocks that differ.
pub(super) fn search<'a>(subject: &'a Subject, jobs: &'a [Job], since: Timestamp) -> Search<'a> {
    Search { subject: Some(subject), jobs, since: earlier(since, 10 * MINUTE), triggered: false }
}

/// The subject's runs that are going, on the systems that answered, and the error of one that did not.
pub(super) async fn find(
    context: &Context,
    subject: &Subject,
    jobs: &[Job],
    since: Timestamp,
) -> (Vec<ObservedRun>, Result<()>) {
    let (found, mut errors) = match context.systems.find(&search(subject, jobs, since)).await {
        Ok(found) => found,
        Err(error) => return (Vec::new(), Err(error)),
    };
    let mut runs = found.ours;
    runs.extend(recognise(context, subject, found.unmarked.iter()).await);
    runs.retain(|run| subject.answers_for(&run.mark.key) && run.is_going());
    (runs, errors.pop().map_or(Ok(()), Err))
}

/// Those of a pull request's or a merge group's unmarked runs that lost their mark, and whose id the gate of their head has.
pub(super) async fn recognise(
    context: &Context,
    subject: &Subject,
    unmarked: impl Iterator<Item = &Unmarked>,
) -> Vec<ObservedRun> {
    let is_group = subject.origin == Origin::MergeGroup;
    let has_own_ref = is_group || subject.origin.pull_request().is_some();
    let mut unmarked = Vec::from_iter(unmarked.filter(|_| has_own_ref));
    unmarked.sort_by_key(|run| Reverse(run.id));
    let mut merges = Vec::from_iter(unmarked.iter().map(|run| &run.commit));
    merges.dedup();
    let recognised = async {
        let mut known = BTreeMap::new();
        for merge in merges.into_iter().take(MOST_UNMARKED_MERGES) {
            let head = match is_group {
                true => Some(merge.clone()),
                false => context
                    .github
                    .repository
                    .parents(merge)
                    .await?
                    .and_then(|it| it.get(1).cloned()),
            };
            let Some(head) = head else { continue };
            let site = GateSite { head, name: context.gate_name(subject.origin) };
            for gate in gate_check::list_own(context, &site).await? {
                let named = unmarked.iter().filter(|run| run.commit == *merge);
                known.extend(named.filter_map(|run| Some((run.id, gate.recognise(run)?))));
            }
        }
        context.systems.observe(&Vec::from_iter(known.values())).await
    };
    let recognised = context.net.within(context.net.intervals.write_lag(), recognised).await;
    let recognised = recognised.and_then(|it| context.net.tolerate("look for unmarked runs", it));
    recognised.unwrap_or_default()
}

/// For a superseded gate that no job follows. Its marked runs are found without it.
pub(super) async fn cancel_unmarked(context: &Context, gate: &GateCheck) -> Result<()> {
    let Some(record) = &gate.record else { return Ok(()) };
    let (runs, searched) = find(context, &record.subject, &[], record.since).await;
    let is_unmarked = |run: &&ObservedRun| run.mark.key == gate.mark.key && !run.is_open;
    cancel(context, runs.iter().filter(is_unmarked)).await.and(searched)
}

/// Tries each of ours that is still going, and gives the first error.
pub(super) async fn cancel<'a>(
    context: &Context,
    runs: impl IntoIterator<Item = &'a ObservedRun>,
) -> Result<()> {
    let cancelled =
        runs.into_iter().filter(|run| run.is_going() && !run.is_triggered).map(async |run| {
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
