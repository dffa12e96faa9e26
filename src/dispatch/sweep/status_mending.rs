//! Mending a commit status after a job that died between writing it and writing its gate.

use crate::dispatch::context::{Context, GateSite};
use crate::dispatch::gate_check;
use crate::dispatch::status::{self, Need};
use crate::error::Result;
use crate::gate::{CommitStatus, GateCheck, StatusState};
use crate::report::Conclusion;

/// `newest` is the site's newest gate. Tells whether the status had to be written.
pub(super) async fn mend(
    context: &Context,
    site: &GateSite,
    newest: Option<&GateCheck>,
) -> Result<bool> {
    if !context.writes_statuses.get() {
        return Ok(false);
    }
    let shown = status::read(context, site).await?;
    // A job's first status links the job, since its gate does not exist yet.
    let opening = shown.as_ref().filter(|shown| shown.state == StatusState::Pending);
    let opener = opening.and_then(|shown| context.job_behind(shown.url.as_ref()?));
    let wanted = match (newest, opener) {
        (Some(gate), _) => CommitStatus::of(gate),
        (None, Some(job)) => CommitStatus::new(
            Some(Conclusion::Failure),
            "The job stopped before it opened its check. Re-run it.",
            Some(&context.page_of_job(job)),
        ),
        (None, None) => return Ok(false),
    };
    if shown.is_some_and(|shown| shown.state == wanted.state) {
        return Ok(false);
    }
    if let Some(job) = opener
        && context.github.actions.run(job, None).await?.is_some_and(|job| !job.has_ended())
    {
        return Ok(false);
    }
    // The gates were listed before the status was read, and may have moved on with it.
    let gates = gate_check::list_own(context, site).await?;
    let standing = |gate: &GateCheck| (gate.id, gate.conclusion);
    if gates.last().map(standing) != newest.map(standing) {
        return Ok(false);
    }
    match newest {
        Some(gate) => {
            gate_check::publish(context, site, (gate.id, gate.app), wanted, Need::Vital).await?
        }
        None => status::write(context, site, &wanted, Need::Vital).await?,
    }
    Ok(context.writes_statuses.get())
}
