//! What the container runs.

mod event;
mod inputs;
mod runner;

use std::collections::BTreeMap;
use std::rc::Rc;

use inputs::{ActionCommand, Inputs};
use runner::Variables;

use crate::dispatch::{self, Outcome};
use crate::error::{Exit, Result};
use crate::host::Host;
use crate::native;
use crate::net::{Audience, Net};
use crate::report::Conclusion;
use crate::sha::Sha;

pub struct Finished {
    exit: Exit,
    pub outputs: Vec<(String, String)>,
    /// Markdown.
    pub summary: String,
}

impl Finished {
    pub fn status(&self) -> u8 {
        self.exit as u8
    }
}

pub fn main() -> Result<Exit> {
    let variables = Variables::of_process();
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
    let variables = Variables(variables);
    let mut inputs = Inputs::new(&variables);
    let net = inputs.net(host);
    let result = Box::pin(run(net.clone(), inputs, &variables, &event)).await;
    let Outcome { exit, conclusion, outputs, summary } =
        result.unwrap_or_else(|error| Outcome::of_error(&net.log, &error));
    let outputs = [
        ("conclusion", conclusion.map_or("pending", Conclusion::name).to_owned()),
        ("any", outputs.any.to_string()),
        ("components", outputs.components),
        ("matrix", outputs.matrix),
        ("plan", outputs.plan),
        ("runs", outputs.runs),
    ];
    Finished {
        exit,
        outputs: outputs.map(|(name, value)| (name.to_owned(), value)).into(),
        summary: net.log.redact(&summary),
    }
}

async fn run(
    net: Rc<Net>,
    inputs: Inputs<'_>,
    variables: &Variables,
    event: &[u8],
) -> Result<Outcome> {
    let command = inputs.command()?;
    let context = inputs.context(net, command)?;
    let trigger = || event::trigger(variables, event, context.workflow_run);
    Ok(match command {
        ActionCommand::Run => dispatch::run(&context, trigger()?).await,
        ActionCommand::Plan => dispatch::plan(&context, trigger()?).await,
        ActionCommand::Sweep => {
            dispatch::sweep(&context, variables.get("GITHUB_SHA").and_then(Sha::parse).as_ref())
                .await
        }
    })
}
