//! What the container runs.

mod event;
mod inputs;
mod outputs;
mod runner;

use std::collections::BTreeMap;
use std::rc::Rc;

use inputs::{ActionCommand, Inputs};
pub use runner::Finished;
use runner::RunnerVariables;

use crate::dispatch::{self, Outcome};
use crate::error::{Exit, Result};
use crate::host::Host;
use crate::native;
use crate::net::{Audience, Net};

pub fn main() -> Result<Exit> {
    let variables = RunnerVariables::of_process();
    let event = variables.event()?;
    let work = async |host| Ok(run_action(host, variables.0.clone(), event).await);
    let finished = native::block_on(Audience::Runner, work)?;
    variables.hand_over(&finished)?;
    Ok(finished.exit)
}

/// The whole job, touching the world only through `host`. It spawns nothing, so dropping it is a kill.
pub async fn run_action(
    host: Rc<dyn Host>,
    variables: BTreeMap<String, String>,
    event: Vec<u8>,
) -> Finished {
    let variables = RunnerVariables(variables);
    let mut inputs = Inputs::new(&variables);
    let net = inputs.net(host);
    let is_plan = inputs.command().is_ok_and(|command| command == ActionCommand::Plan);
    let result = Box::pin(run(net.clone(), inputs, &variables, &event)).await;
    let Outcome { exit, conclusion, outputs, summary } =
        result.unwrap_or_else(|error| Outcome::of_error(&net.log, &error));
    let outputs = outputs::named(conclusion, outputs, is_plan, &net.log);
    Finished { exit, outputs, summary: net.log.redact(&summary) }
}

async fn run(
    net: Rc<Net>,
    inputs: Inputs<'_>,
    variables: &RunnerVariables,
    event: &[u8],
) -> Result<Outcome> {
    let command = inputs.command()?;
    let context = inputs.context(net, command)?;
    let trigger = || event::trigger(variables, event, context.workflow_run);
    Ok(match command {
        ActionCommand::Run => dispatch::run(&context, trigger()?).await,
        ActionCommand::Plan => dispatch::plan(&context, trigger()?).await,
        ActionCommand::Sweep => dispatch::sweep(&context, event::extent(variables, event)?).await,
    })
}
