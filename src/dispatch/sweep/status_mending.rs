//! Mending a commit status after a job that died between writing it and writing its gate.

use crate::dispatch::context::{Context, GateSite};
use crate::dispatch::gate_check;
use crate::dispatch::status::{self, Need};
use crate::error::Result;
use crate::gate::{CommitStatus, GateCheck, gate_to_repeat};
use crate::report::Conclusion;

/// `gates` are the site's, oldest first. Tells whether the status had to be written.
pub(super) async fn mend(context: &Context, site: &GateSite, gates: &[GateCheck]) -> Result<bool> {
    if !context.writes_statuses.get() {
        return Ok(false);
    }
    let shown = status::read(context, site).await?;
    // A job's first status links the job, since its gate does not exist yet.
    let opener = shown.as_ref().and_then(|shown| context.job_behind(shown.url.as_ref()?));
    let newest = gates.last();
    let standing = gate_to_repeat(gates, opener);
    let wanted = match (standing, opener) {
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
    let state = |gate: &GateCheck| (gate.id, gate.conclusion);
    if gates.last().map(state) != newest.map(state) {
        return Ok(false);
    }
    match standing {
        Some(gate) => {
            gate_check::publish(context, site, (gate.id, gate.app), wanted, Need::Vital).await?
        }
        None => status::write(context, site, &wanted, Need::Vital).await?,
    }
    Ok(context.writes_statuses.get())
}
