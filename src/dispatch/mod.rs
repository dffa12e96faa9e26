//! One gate, from its event to its end. The decisions are in `crate::gate`; this asks and does.
//!
//! `admit` decides whether an event gets a gate, `opening` posts it, `session` plans it, `reconcile` is the loop
//! (observe, ask the scheduler, act, report), and `finish` ends it. A sweep joins at `session`.

mod admit;
mod cancel;
mod comments;
mod context;
mod diff;
mod finish;
mod gate_check;
mod merge;
mod notices;
mod opening;
mod outcome;
mod plan_command;
mod plan_inputs;
mod posted_checks;
mod progress;
mod reconcile;
mod remarks;
mod run_checks;
mod runs;
mod session;
mod shutdown;
mod status;
mod sweep;
mod trigger;

pub use context::Context;
pub use outcome::{Outcome, Outputs};
pub use plan_command::plan;
pub use sweep::{SweepExtent, sweep};
pub use trigger::{Change, Comment, PullEvent, Trigger};

use trigger::Admission;

/// `command: run`.
pub async fn run(context: &Context, trigger: Trigger) -> Outcome {
    let outcome = match admit::admit(context, trigger).await {
        Ok(Admission::Open(opening)) => opening::open_and_run(context, *opening).await,
        Ok(Admission::Done(outcome)) => Ok(outcome),
        Err(error) => Err(error),
    };
    outcome.unwrap_or_else(|error| Outcome::of_error(&context.net.log, &error))
}
