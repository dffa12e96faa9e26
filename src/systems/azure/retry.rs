//! Running a failed run's failed jobs again, under the same id.

use super::builds::Builds;
use crate::error::{Error, Result};
use crate::gate::ObservedRun;
use crate::net::Call;
use crate::time::between;

/// The tag comes first, so that a job killed in between leaves no attempt uncounted.
pub async fn in_place(builds: &Builds, run: &ObservedRun) -> Result<Option<ObservedRun>> {
    let Some(build) = builds.get(run.id).await? else { return Ok(None) };
    let now = builds.refreshed(run, &build);
    if now.is_triggered {
        return Ok(None);
    }
    if now.mark.attempt > run.mark.attempt || now.state != run.state {
        return Ok(Some(now));
    }
    if now.resists_retry || now.started.is_none() {
        return Ok(None);
    }
    // With the tag of a retry it no longer looks unmarked, so only its mark could show whose it is.
    if builds.mark_of(&build).is_none() {
        builds.tags.put(run.id, builds.tags.of_new_run(&run.mark)).await;
    }
    let client = &builds.client;
    let net = builds.client.net();
    let attempt = run.mark.attempt.saturating_add(1);
    let asked = net.now();
    let tags = vec![builds.retry_tag(attempt, asked, &build), builds.scope.open_tag()];
    match builds.tags.put_now(run.id, tags).await {
        Err(Error::Refused { .. }) => return Ok(None),
        other => other?,
    }
    // A body is refused: https://github.com/microsoft/azure-devops-python-api/issues/524
    let call = Call::patch(client.at(&format!("build/builds/{}", run.id))).query("retry", true);
    // Whatever the answer, the run itself will show whether the retry began.
    match client.send(call.header("content-type", "application/json").creating()).await {
        Err(error @ Error::Credential(_)) => return Err(error),
        other => net.tolerate("retry a run in place", other),
    };
    // A call that was held up must not use up the time in which the retry has to show.
    if between(asked, net.now()) > net.intervals.write_lag() / 3 {
        builds.tags.put(run.id, vec![builds.retry_tag(attempt, net.now(), &build)]).await;
    }
    Ok(Some(builds.refreshed(run, &build)))
}
