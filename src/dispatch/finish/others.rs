//! Ending gates that no job will: superseded ones, and those behind a newer gate.

use std::collections::BTreeSet;

use crate::dispatch::context::{Context, GateSite, WIDTH};
use crate::dispatch::{gate_check, posted_checks};
use crate::error::Result;
use crate::gate::{GateCheck, Key, ObservedRun, Origin, Pull, Subject, Superseded};
use crate::net::together;
use crate::report::Conclusion;
use crate::sha::Sha;

/// Ends the unfinished gates before `newest` with its verdict, or as cancelled if they had another target.
pub async fn end_earlier(
    context: &Context,
    earlier: impl Iterator<Item = &GateCheck>,
    newest: &Key,
    verdict: Conclusion,
) {
    let ended = earlier.filter(|gate| gate.conclusion.is_none()).map(async |gate| {
        let conclusion = if gate.mark.key == *newest { verdict } else { Conclusion::Cancelled };
        let title = "A newer check of this name took over";
        gate_check::conclude(context, gate, conclusion, title).await
    });
    for result in together(WIDTH, ended).await {
        context.net.tolerate("end an earlier gate", result);
    }
}

/// Ends those of a head's unfinished gates that are `wanted`, as superseded.
pub async fn end_unfinished(
    context: &Context,
    origin: Origin,
    head: &Sha,
    wanted: impl Fn(&GateCheck) -> bool,
    how: Superseded,
) {
    let ended = async {
        let site = GateSite { head: head.clone(), name: context.gate_name(origin) };
        for gate in gate_check::list_own(context, &site).await? {
            if gate.mark.key.origin == origin && gate.conclusion.is_none() && wanted(&gate) {
                end_superseded(context, &gate, how).await?;
            }
        }
        Ok(())
    };
    context.net.tolerate("end a superseded gate", ended.await);
}

/// Ends the gate and its runs' checks as cancelled.
pub async fn end_superseded(context: &Context, gate: &GateCheck, how: Superseded) -> Result<()> {
    gate_check::cancel_or_replace(context, gate, how.title()).await?;
    close_run_checks(context, gate, how.title()).await
}

/// Ends as cancelled those of a gate's runs' checks that are still open.
pub async fn close_run_checks(context: &Context, gate: &GateCheck, title: &str) -> Result<()> {
    let listed = posted_checks::list(context, &gate.mark.key, gate.app).await?;
    // Those of another target go too, since this gate may have hidden theirs.
    let open = listed.iter().filter(|(_, check)| check.conclusion().is_none());
    let open = open.map(|(_, check)| (check.id, Some(check.name.clone()))).collect();
    posted_checks::close(context, &gate.mark.key, open, Conclusion::Cancelled, title).await;
    Ok(())
}

/// For the heads whose runs were just cancelled. A gate with a job ends itself, and keeps its report.
pub async fn end_former_heads(context: &Context, subject: &Subject, cancelled: &[ObservedRun]) {
    let heads =
        cancelled.iter().map(|run| &run.mark.key.head).filter(|head| **head != subject.head);
    for head in BTreeSet::from_iter(heads).into_iter().take(3) {
        end_unfinished(context, subject.origin, head, GateCheck::is_detached, Superseded::Pushed)
            .await;
    }
}

/// For the head before `pull`'s. If none of its gate's runs is marked, nothing leads a sweep there.
pub async fn end_replaced(context: &Context, pull: &Pull, head: &Sha) {
    // That head may have been pushed again since.
    let is_left = |gate: &GateCheck| gate.is_detached() && !gate.is_ahead_of(pull);
    let ended = end_unfinished(context, pull.subject().origin, head, is_left, Superseded::Pushed);
    context.net.within(context.net.intervals.write_lag(), ended).await;
}
