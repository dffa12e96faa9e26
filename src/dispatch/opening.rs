//! Opening a job's gate, before any other work, so that no earlier pass stands meanwhile.

use super::context::Context;
use super::finish;
use super::gate_check::Gate;
use super::outcome::Outcome;
use super::session::Session;
use super::trigger::Opening;
use crate::error::{Error, Result};
use crate::gate::{Mode, OwnGate, Pull, RulesFrom};

pub(super) async fn open_and_run(context: &Context, opening: Opening) -> Result<Outcome> {
    let Opening { record, pull, earlier, hint, former_head, trouble } = opening;
    let replaced = former_head.zip(pull.clone()).filter(|_| context.mode == Mode::Detach);
    let lacks_secrets = record.rules.as_ref().is_some_and(|rules| rules.source == RulesFrom::Built)
        && pull.as_ref().is_some_and(Pull::is_from_fork);
    let mut gate = Gate::new(context, OwnGate::new(record, pull));
    if let Err(error) = gate.open("Reading the changes and the rules.").await {
        finish::withdraw(&gate, &error).await;
        return Err(match error {
            Error::Refused { message, .. } if lacks_secrets => Error::Input(format!(
                "this pull request comes from a fork, whose `pull_request` job has no secrets and cannot write checks; run the action on `pull_request_target` and `issue_comment` instead\n{message}"
            )),
            other => other,
        });
    }
    gate.own.note_siblings(earlier);
    // Opening may have sat out what kept the pull request from being read.
    let trouble = match trouble {
        Some(Error::Unavailable(_)) => gate.refresh().await.err(),
        other => other,
    };
    let session = Session::new(gate, hint);
    let outcome = match trouble {
        Some(error) => session.finish(error.into()).await,
        None => session.run().await,
    };
    if let Some((head, pull)) = replaced.filter(|_| context.net.since_signal().is_none()) {
        finish::end_replaced(context, &pull, &head).await;
    }
    Ok(outcome)
}
