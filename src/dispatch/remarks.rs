//! What is read, just before a verdict, only to be pointed out. None of it changes the verdict.

use std::collections::{BTreeMap, BTreeSet};

use super::context::Context;
use super::{cancel, notices};
use crate::gate::{Record, TrackedRun};
use crate::rules::{Rules, StartedBy};
use crate::schedule::{Ending, State};
use crate::sha::Sha;
use crate::time::SECOND;

const MOST_MERGES: usize = 3;

/// If one of a pull request's test merges has a commit status.
pub(super) async fn status_on_merge(
    context: &Context,
    record: &Record,
    latest: &Sha,
    runs: &[TrackedRun],
) -> Option<String> {
    record.subject.origin.pull_request()?;
    let own_runs = runs.iter().filter(|run| run.reused().is_none());
    let built = own_runs.filter_map(|tracked| Some(&tracked.current()?.commit));
    let earlier = BTreeSet::from_iter(built.filter(|commit| *commit != latest));
    for merge in [latest].into_iter().chain(earlier).take(MOST_MERGES) {
        // A job without the permission cannot tell, and has had its warning.
        let statuses =
            context.net.within(2 * SECOND, context.github.statuses.list(merge)).await?.ok()?;
        let names = Vec::from_iter(statuses.into_iter().map(|(name, _)| name));
        if !names.is_empty() {
            return Some(notices::status_on_test_merge(merge, &names));
        }
    }
    None
}

/// If Azure's own trigger started a run for this head that the rules did not select, and it failed.
pub(super) async fn unplanned_failures(
    context: &Context,
    record: &Record,
    rules: &Rules,
    runs: &[TrackedRun],
) -> Option<String> {
    let watched = rules.components.iter().filter(|it| it.started_by == StartedBy::Azure);
    let system = context.systems.of(watched.filter_map(|it| it.job.as_ref()).next()?).ok()?;
    let query = cancel::search(&record.subject, &[], record.since);
    let found = context.net.within(5 * SECOND, system.find(&query)).await?.ok()?;
    let key = record.subject.key();
    let mut triggered = Vec::from_iter(found.triggered.iter().filter(|run| run.mark.key == key));
    triggered.sort_by_key(|run| run.id);
    let mut newest = BTreeMap::from_iter(triggered.into_iter().map(|run| (&run.job, run)));
    runs.iter().for_each(|planned| _ = newest.remove(&planned.job));
    newest.retain(|_, run| matches!(run.state, State::Ended(Ending::Failed(_))));
    (!newest.is_empty()).then(|| notices::unplanned_failures(&Vec::from_iter(newest.into_values())))
}
