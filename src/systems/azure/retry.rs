//! Running a failed run's failed jobs again, under the same id.

use super::Azure;
use crate::error::{Error, Result};
use crate::gate::{ObservedRun, Retry};
use crate::net::Call;
use crate::time::between;

impl Azure {
    /// The tag comes first, so that a job killed in between leaves no attempt uncounted.
    pub(super) async fn retry_in_place(&self, run: &ObservedRun) -> Result<Option<ObservedRun>> {
        let Some(build) = self.build(run.id).await? else { return Ok(None) };
        let now = self.refreshed(run, &build);
        if now.mark.attempt > run.mark.attempt || now.state != run.state {
            return Ok(Some(now));
        }
        if now.resists_retry || now.started.is_none() {
            return Ok(None);
        }
        let net = self.client.net();
        let retry = Retry {
            attempt: run.mark.attempt.saturating_add(1),
            asked: net.now(),
            replaces: build.ending(),
        };
        let tags = vec![retry.tag(self.scope), self.scope.open_tag()];
        match self.tag(run.id, &tags).await {
            Err(Error::Refused { .. }) => return Ok(None),
            other => other?,
        }
        self.written.borrow_mut().entry(run.id).or_default().extend(tags);
        let call =
            Call::patch(self.client.at(&format!("build/builds/{}", run.id))).query("retry", true);
        // Whatever the answer, the run itself will show whether the retry began.
        match self.client.send(call.header("content-type", "application/json").creating()).await {
            Err(error @ Error::Credential(_)) => return Err(error),
            other => net.tolerate("retry a run in place", other),
        };
        // A call that was held up must not use up the time in which the retry has to show.
        if between(retry.asked, net.now()) > net.intervals.write_lag() / 3 {
            let retry = Retry { asked: net.now(), ..retry };
            self.put_tags(run.id, vec![retry.tag(self.scope)]).await;
        }
        Ok(Some(self.refreshed(run, &build)))
    }
}
