//! Which earlier run could stand for a planned one. When in doubt, none does.

use jiff::Timestamp;

use super::observed_run::ObservedRun;
use super::tracked_run::TrackedRun;
use crate::rules::Component;
use crate::time::between;

/// The run to reuse, should nothing that it reads have changed since.
///
/// Only the latest push's run is weighed, so that an older pass never hides a newer failure.
pub fn from_earlier_push<'r>(
    tracked: &TrackedRun,
    component: &Component,
    found: &'r [ObservedRun],
    is_fork: bool,
    now: Timestamp,
) -> Option<&'r ObservedRun> {
    if tracked.attempt().is_some() || tracked.key.origin.pull_request().is_none() {
        return None;
    }
    let alike = found.iter().filter(|seen| {
        tracked.is_like(seen) && seen.mark.key.target_digest == tracked.key.target_digest
    });
    let latest = &alike.clone().max_by_key(|seen| seen.id)?.mark.key;
    let seen =
        alike.filter(|seen| seen.mark.key == *latest).max_by_key(|seen| tracked.rank(seen))?;
    let age = between(seen.queued, now);
    let can_pass = seen.state.has_passed() && !tracked.outlasted(seen)
        || seen.is_going() && !is_fork && age < component.timeout;
    (can_pass && age < component.reuse?).then_some(seen)
}
