//! `command: sweep`: one step for each gate that no job is waiting on.

mod candidates;
mod claim;
mod groups;
mod quota;
mod status_mending;
mod visit;

use std::time::Duration;

use candidates::Candidates;
use quota::Quota;
use visit::Visitor;

use super::context::Context;
use super::outcome::Outcome;
use super::plan_inputs::rules_at;
use crate::dispatch::gate_check;
use crate::error::{Exit, Result};
use crate::gate::Key;
use crate::gate::due::RunGroup;
use crate::net::together;
use crate::report::markdown::sweep_summary;
use crate::sha::Sha;
use crate::text::count;
use crate::time::{MINUTE, later};

const GATES_AT_A_TIME: usize = 4;

/// What a sweep looks at.
pub enum SweepExtent {
    /// With the commit whose rules name the systems to search.
    Everything(Option<Sha>),
    /// The gate of the run behind this link, which a CI system's own check has just reported on.
    RunAt(String),
}

pub async fn sweep(context: &Context, extent: SweepExtent) -> Outcome {
    let outcome = Box::pin(try_sweep(context, extent)).await;
    outcome.unwrap_or_else(|error| Outcome::of_error(&context.net.log, &error))
}

async fn try_sweep(context: &Context, extent: SweepExtent) -> Result<Outcome> {
    let net = &context.net;
    context.check_inputs()?;
    let quota = Quota::new(context);
    let (found, may_reuse) = match extent {
        SweepExtent::RunAt(link) => {
            let found = candidates::linked(context, &link).await?;
            for group in &found.groups {
                net.tolerate("read the gate", await_detach(context, &group.key).await);
            }
            (found, true)
        }
        SweepExtent::Everything(commit) => {
            let rules = match &commit {
                Some(commit) => rules_at(context, &context.rules_path, commit).await,
                None => Ok(None),
            };
            let rules = net.tolerate("read the rules", rules).flatten();
            if quota.reserve(candidates::REQUESTS).await?.is_none() {
                let why = "Too little of GitHub's quota is left, so every gate is left for the next sweep.";
                net.log.warning(why);
                return Ok(Outcome::without_plan(Exit::Passed, None, why.to_owned()));
            }
            let may_reuse =
                rules.as_ref().is_none_or(|it| it.components.iter().any(|it| it.reuse.is_some()));
            (candidates::gather(context, rules.as_ref()).await?, may_reuse)
        }
    };
    let Candidates { groups, guesses, pulls, errors } = found;
    let due = |group: &RunGroup| {
        let pull = group.key.origin.pull_request().and_then(|number| pulls.get(&number));
        group.due(pull, net.now())
    };
    let (mut due, idle): (Vec<_>, Vec<_>) =
        groups.iter().map(|group| (due(group), group)).partition(|(due, _)| due.is_some());
    due.sort_by_key(|(due, _)| *due);
    let visitor = Visitor::new(context, quota, &groups, pulls);
    let follow = async |group: &RunGroup| {
        let followed = groups::follow(&visitor, group, may_reuse).await;
        visitor.note_error(&group.key.to_string(), followed);
    };
    together(GATES_AT_A_TIME, due.iter().map(|(_, group)| follow(group))).await;
    let guessed = guesses
        .iter()
        .map(async |site| visitor.note_error(site.head.short(), visitor.visit(site).await));
    together(GATES_AT_A_TIME, guessed).await;
    // Runs that go on tell nothing of a gate that has ended without them, but a guess can.
    for (_, group) in idle {
        match visitor.has_visited(&context.site(&group.key)) {
            true => follow(group).await,
            false if group.runs.iter().all(|run| run.is_triggered) => {}
            false => visitor.note(&group.key.to_string(), "unchanged"),
        }
    }

    errors.iter().for_each(|error| net.log.error(&error.to_string()));
    let exit = match net.pause(Duration::ZERO).await {
        Err(_) => Exit::DidNotPass,
        Ok(()) if errors.is_empty() => Exit::Passed,
        Ok(()) => Exit::Unable,
    };
    let mut headline = format!("The sweep looked at {}", count(visitor.visited(), "commit"));
    if visitor.left() > 0 {
        let left = count(visitor.left(), "commit");
        headline += &format!(", and left {left} for the next, to keep half of GitHub's quota");
        net.log.warning(&format!("{headline}."));
    } else {
        net.log.info(&format!("{headline}."));
    }
    Ok(Outcome::without_plan(exit, None, sweep_summary(&headline, &visitor.deeds())))
}

/// A job that is about to detach may have looked just before the run ended, and nothing wakes the sweep twice.
async fn await_detach(context: &Context, key: &Key) -> Result<()> {
    let net = &context.net;
    let give_up = later(net.now(), net.intervals.write_lag());
    let margin = net.intervals.write_lag().max(3 * MINUTE);
    while net.now() < give_up {
        let gates = gate_check::list_own(context, &context.site(key)).await?;
        let open = gates.last().filter(|gate| gate.conclusion.is_none());
        let owner = open.and_then(|gate| Some(&gate.record.as_ref()?.owner));
        if !owner.is_some_and(|owner| owner.is_leaving(net.now(), margin)) {
            break;
        }
        net.pause(net.intervals.short_poll()).await?;
    }
    Ok(())
}
