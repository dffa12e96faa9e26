//! Which earlier run could stand for a planned one. When in doubt, none does.

use jiff::Timestamp;

use super::observed_run::{Found, ObservedRun};
use super::subject::Origin;
use super::tracked_run::TrackedRun;
use crate::plan::{Plan, RunId};
use crate::rules::{Placeholder, StartedBy};
use crate::time::between;

/// Whether the rules let the run be reused for a subject of this kind.
pub fn is_allowed(plan: &Plan<'_>, run: RunId, origin: Origin) -> bool {
    let component = plan.stage_of(run).component;
    let values = plan.runs[run].parameters.values().chain(plan.runs[run].variables.values());
    // A pipeline that is told these can do something else in the queue.
    let tells_the_event = values.flat_map(|value| value.placeholders()).any(|placeholder| {
        matches!(placeholder, Placeholder::Event | Placeholder::PullRequest | Placeholder::Head)
    });
    component.reuse.is_some()
        && match origin {
            Origin::PullRequest(_) => true,
            Origin::MergeGroup => component.reuse_in_queue && !tells_the_event,
            _ => false,
        }
}

/// Of a pull request's runs, the one to reuse should nothing that it reads have changed since.
///
/// Only the latest push's run is weighed, so that an older pass never hides a newer failure.
pub fn candidate(
    plan: &Plan<'_>,
    run: RunId,
    tracked: &TrackedRun,
    found: &Found,
    is_fork: bool,
    now: Timestamp,
) -> Option<ObservedRun> {
    let stage = plan.stage_of(run);
    let is_in_queue = tracked.key.origin == Origin::MergeGroup;
    if tracked.attempt().is_some() || is_in_queue && is_fork {
        return None;
    }
    let triggered = found.triggered.iter().filter(|_| stage.started_by == StartedBy::Azure);
    let ours = found.ours.iter().filter(|seen| tracked.is_like(seen));
    let alike = ours
        .chain(triggered.filter(|seen| seen.job == tracked.job))
        .filter(|seen| seen.mark.key.target_digest == tracked.key.target_digest);
    let newest = alike.clone().max_by_key(|seen| seen.id)?;
    let of_its_push = alike.filter(|seen| seen.mark.key == newest.mark.key && !seen.is_triggered);
    let seen = match newest.is_triggered {
        true => newest,
        false => of_its_push.max_by_key(|seen| tracked.rank(seen))?,
    };
    let age = between(seen.queued, now);
    // A fork's unfinished run could check out what was pushed since, and Azure cancels its own on a push.
    let may_be_going = !is_fork && !is_in_queue && !seen.is_triggered;
    let can_pass = seen.state.has_passed() && !tracked.outlasted(seen)
        || seen.is_going() && may_be_going && age < stage.component.timeout;
    let mut seen = Some(seen.clone()).filter(|_| can_pass && Some(age) < stage.component.reuse)?;
    seen.mark.definition = tracked.definition;
    Some(seen)
}
