//! Reading and writing a gate's commit status, where the job has one to write.

use super::context::{Context, GateSite};
use crate::error::Result;
use crate::gate::{CommitStatus, Mode};
use crate::net::Call;

/// How hard a status is tried.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    /// It opens or ends a gate.
    Vital,
    /// It only says more of one that is pending already.
    Cosmetic,
}

/// Workflows written for version 1.0 lack the permission, and go on without a status.
pub(super) async fn write(
    context: &Context,
    site: &GateSite,
    status: &CommitStatus,
    need: Need,
) -> Result<()> {
    if !context.writes_statuses.get() {
        return Ok(());
    }
    let effort: fn(Call) -> Call = match need {
        Need::Cosmetic => Call::brief,
        Need::Vital if context.mode == Mode::Sweep => |call| call,
        Need::Vital => Call::last,
    };
    let may_write = context.github.statuses.create(&site.head, &site.name, status, effort).await?;
    if !may_write && context.writes_statuses.replace(false) {
        context.net.log.warning(
            "The gate has no commit status, so GitHub may not count it after a label or an edit. Add `statuses: write` to this job's permissions.",
        );
    }
    Ok(())
}

/// `None` if the commit has none of the gate's name, in which GitHub ignores case.
pub(super) async fn read(context: &Context, site: &GateSite) -> Result<Option<CommitStatus>> {
    let name = site.name.to_lowercase();
    let mut statuses = match context.github.statuses.list(&site.head).await {
        // Without the permission there is none to see, and the next write says so.
        Err(error) if matches!(error.status(), Some(403 | 404)) => Vec::new().into_iter(),
        other => other?.into_iter(),
    };
    Ok(statuses.find(|(found, _)| found.to_lowercase() == name).map(|(_, status)| status))
}
