//! How a sweep makes a gate its own, although nothing can be locked.

use crate::dispatch::context::Context;
use crate::dispatch::gate_check::Gate;
use crate::dispatch::session::Session;
use crate::error::{Error, Result};
use crate::gate::{GateCheck, Halt, OwnGate, Record, Stop};
use crate::github::{CheckState, Progress, Urgency};
use crate::time::SECOND;

const MOST_TRIES: u32 = 5;

/// Writes this job into the gate, and reads it back after a moment. Of two sweeps, the later write stands.
pub(super) async fn claim<'a>(
    context: &'a Context,
    listed: &GateCheck,
    record: &Record,
    siblings: &[GateCheck],
) -> Result<Option<Session<'a>>> {
    let mut gate =
        Gate::new(context, OwnGate::continuing(listed, record.clone(), siblings.to_vec()));
    let owner = context.as_owner();
    let mut state = CheckState::new(Progress::Running, &listed.title, &listed.summary);
    state.urgency = Urgency::Perishable;
    let mut tries = 0;
    loop {
        tries += 1;
        // The list is some requests old, and writing from it could undo another sweep's step.
        gate.refresh().await?;
        // A write that got no answer may have arrived.
        let is_unchanged = |now: &GateCheck| {
            let is_ours = tries > 1 && gate.own.was_posted_by_us(now);
            now.conclusion.is_none() && (now.record == listed.record || is_ours)
        };
        if gate.own.has_newer_sibling() || !gate.own.listed().is_some_and(is_unchanged) {
            return Ok(None);
        }
        gate.own.record.owner = owner.clone();
        match gate.write_or_replace(&state).await {
            Err(Error::Deferred(_) | Error::Unavailable(_)) if tries < MOST_TRIES => {}
            Err(Error::Deferred(message)) => return Err(Error::Unavailable(message)),
            written => break written?,
        }
    }
    context.net.pause(context.net.intervals.short_poll().min(SECOND)).await?;
    match gate.prove_or_reopen().await {
        Err(Halt::Stop(Stop::Failed(error))) => Err(error),
        Err(Halt::Stop(Stop::TakenOver)) => Ok(None),
        _ => Ok(Some(Session::new(gate, None))),
    }
}
