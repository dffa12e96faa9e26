//! `retry-on`: reading a failure, to learn whether it is worth a retry.

use super::planned::Runs;
use crate::dispatch::context::WIDTH;
use crate::error::{Error, Result};
use crate::net::together;
use crate::schedule;
use crate::text::printable;

/// Asks once about each failed attempt whose retry hangs on the answer. It reads logs whatever
/// `failure-details` says, and shows none of them.
pub async fn judge_failures(runs: &mut Runs<'_>) -> Result<()> {
    let Runs { context, plan, .. } = *runs;
    let attempts = runs.tracker.attempts();
    let asked = runs.tracker.runs.iter_mut().enumerate().filter_map(|(run, tracked)| {
        let is_due =
            !tracked.is_judged() && schedule::hangs_on_cause(plan, run, attempts[run].as_ref()?);
        let seen = tracked.current().filter(|_| is_due)?.clone();
        Some(async move {
            let causes = &plan.stage_of(run).component.retry_on;
            let (fits, why_not) = match context.systems.of(&seen.job)?.failures(&seen).await {
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                Err(error) => (false, format!("its failure cannot be read ({error})")),
                Ok(details) => {
                    (details.all_match(causes), "`retry-on` does not name its failure".into())
                }
            };
            if !fits {
                let name = printable(&plan.runs[run].name);
                context.net.log.info(&format!("{name} is not retried: {why_not}"));
            }
            tracked.judge(fits);
            Ok(())
        })
    });
    together(WIDTH, asked).await.into_iter().collect()
}
