//! What a sweep does for a group of runs: it sees to their gates, and then to the runs that no gate needs.

use std::collections::BTreeSet;

use super::visit::Visitor;
use crate::dispatch::cancel;
use crate::error::Result;
use crate::gate::due::{RunGroup, SubjectNow};
use crate::gate::{GateCheck, ObservedRun, Origin, Pull};
use crate::text::count;

/// `may_reuse` says that a push's job could have a use for the runs before it.
pub(super) async fn follow(visitor: &Visitor<'_>, group: &RunGroup, may_reuse: bool) -> Result<()> {
    let context = visitor.context;
    let Some(gates) = visit_gates(visitor, group).await? else { return Ok(()) };
    let unwanted = |pull: Option<&Pull>, has_left| {
        let subject = match pull {
            Some(pull) if pull.is_open() => SubjectNow::Open(pull),
            _ if has_left || group.key.origin.pull_request().is_some() => SubjectNow::Over,
            _ => SubjectNow::Unchanged,
        };
        group.unwanted(&subject, &gates, may_reuse, context.net.now())
    };
    if group.runs.iter().any(|run| run.is_going() && !run.is_triggered) {
        let runs = match group.key.origin {
            Origin::PullRequest(number) => {
                let listed = visitor.pull(number).await?;
                let mut runs = unwanted(listed.as_ref(), false);
                // Asked again, since it may have been reopened or pushed to while other gates took their turn.
                if !runs.is_empty() {
                    let now = visitor.fresh_pull(number).await?;
                    let still = unwanted(now.as_ref(), false);
                    let is_late =
                        now.is_some_and(|now| gates.iter().any(|it| it.is_ahead_of(&now)));
                    runs.retain(|run| still.contains(run) && !is_late);
                }
                runs
            }
            _ => match gates.iter().find_map(|gate| gate.record.as_ref()) {
                Some(record) => unwanted(None, visitor.why_over(record).await?.is_some()),
                None => Vec::new(),
            },
        };
        if !runs.is_empty() {
            cancel::cancel(context, runs.iter().copied()).await?;
            let deed = format!("cancelled {} that nothing waits for", count(runs.len(), "run"));
            visitor.note(&group.key.to_string(), deed);
        }
    }
    let unfinished = Vec::from_iter(gates.iter().filter(|gate| gate.conclusion.is_none()));
    let is_needed = |run: &ObservedRun| {
        unfinished.iter().any(|gate| {
            gate.mark.key == run.mark.key || gate.record.as_ref().is_none_or(|it| it.stalls > 0)
        })
    };
    cancel::mark_done(context, group.runs.iter().filter(|run| !is_needed(run))).await;
    Ok(())
}

/// The newest gate of each of the runs' heads, and of the pull request's. `None` if one was left for lack of quota.
async fn visit_gates(visitor: &Visitor<'_>, group: &RunGroup) -> Result<Option<Vec<GateCheck>>> {
    let context = visitor.context;
    let origin = group.key.origin;
    let own_runs =
        group.runs.iter().filter(|run| !run.is_triggered || origin.pull_request().is_none());
    let mut gates = Vec::new();
    let visit = async |site, gates: &mut Vec<GateCheck>| -> Result<bool> {
        let Some(visited) = visitor.visit(&site).await? else { return Ok(false) };
        gates.extend(visited.into_iter().filter(|gate| {
            gate.mark.key.origin == origin
                && (origin.pull_request().is_some() || gate.mark.key == group.key)
        }));
        Ok(true)
    };
    let sites = BTreeSet::from_iter(own_runs.map(|run| context.site(&run.mark.key)));
    for site in &sites {
        if !visit(site.clone(), &mut gates).await? {
            return Ok(None);
        }
    }
    // The head's gate may rest on a reused run alone, or on Azure's own.
    let is_in_sight = |run: &ObservedRun| run.is_open || run.is_going();
    if let Some(number) = origin.pull_request()
        && (group.runs.iter().any(is_in_sight) || visitor.has_listed(number))
        && let Some(pull) = visitor.pull(number).await?.filter(Pull::is_open)
        && let site = context.site(&pull.subject().key())
        && !sites.contains(&site)
        && !visit(site, &mut gates).await?
    {
        return Ok(None);
    }
    Ok(Some(gates))
}
