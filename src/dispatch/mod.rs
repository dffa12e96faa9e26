//! One gate, from its event to its end. A first start, a re-run, a new push and a sweep all come this way.
//!
//! `arrival` decides whether an event gets a gate. `keeper` plans it, `follow` is the loop
//! (observe, ask the scheduler, act, report), and `ending` writes the result.

mod arrival;
mod basis;
mod commands;
mod ending;
mod follow;
mod gate;
mod handover;
mod keeper;
mod leftovers;
mod merge;
mod outcome;
mod posted_checks;
mod preview;
mod run_checks;
mod runs;
mod sweep;
mod tidy;

use std::rc::Rc;

pub use arrival::{Change, Comment, PullEvent, Trigger};
pub use outcome::Outcome;
pub use preview::preview;
pub use sweep::sweep;

use crate::digest::Digest;
use crate::error::Error;
use crate::gate::{Options, Origin, Owner, RulesSource, Scope, Source};
use crate::github::GitHub;
use crate::net::Net;
use crate::report::Conclusion;
use crate::systems::Systems;
use crate::time::{HOUR, later};

/// How many calls go to one service at a time.
const WIDTH: usize = 10;

/// What happens to a gate that is unfinished when the job stops waiting.
#[derive(Clone, Copy, PartialEq)]
pub enum Leave {
    TimeOut,
    Detach,
    /// The job is a sweep, which waits for nothing.
    AfterOneStep,
}

/// The job: its inputs and the services that they open.
pub struct Context {
    pub net: Rc<Net>,
    pub github: Rc<GitHub>,
    pub systems: Systems,
    pub scope: Scope,
    pub check_name: String,
    pub rules_path: String,
    pub components: String,
    pub options: Options,
    pub leave: Leave,
    pub workflow_run: u64,
    pub attempt: u32,
    /// A mistake in an input that is not needed to open a gate, and so can end one.
    pub mistake: Option<String>,
}

impl Context {
    /// Only a pull request and a merge group get the name that users require.
    fn gate_name(&self, origin: Origin) -> String {
        match origin {
            Origin::PullRequest(_) | Origin::MergeGroup => self.check_name.clone(),
            other => format!("{} ({})", self.check_name, other.event().name()),
        }
    }

    /// The `rules` input, not yet read.
    fn rules_from(&self, source: Source) -> RulesSource {
        RulesSource { path: self.rules_path.clone(), source, commit: None }
    }

    fn as_owner(&self) -> Owner {
        Owner {
            workflow_run: self.workflow_run,
            attempt: self.attempt,
            nonce: Digest::of([self.net.random().to_string()]),
            // Past its wait, a job may still sit out a rate limit.
            until: later(self.net.deadline.max(self.net.now()), 2 * HOUR),
            detached: false,
        }
    }

    fn check_inputs(&self) -> Result<(), Error> {
        self.mistake.clone().map_or(Ok(()), |mistake| Err(Error::Input(mistake)))
    }
}

/// Why the work on a plan stops.
enum Stop {
    /// Something that the plan was made from has changed.
    Replan,
    /// A newer gate, or another job, has taken over.
    Outranked,
    /// The pull request has moved on, in this way.
    Superseded(&'static str),
    OutOfTime,
    Decided(Decision),
    Failed(Error),
}

struct Decision {
    conclusion: Conclusion,
    /// `None` leaves the title to the report.
    title: Option<String>,
    /// Markdown.
    notice: String,
}

impl Decision {
    fn new(conclusion: Conclusion, title: &str, notice: impl Into<String>) -> Self {
        Self { conclusion, title: Some(title.to_owned()), notice: notice.into() }
    }

    /// One that the report explains.
    fn plain(conclusion: Conclusion) -> Self {
        Self { conclusion, title: None, notice: String::new() }
    }
}

impl Stop {
    fn decided(conclusion: Conclusion, title: &str, notice: impl Into<String>) -> Self {
        Self::Decided(Decision::new(conclusion, title, notice))
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// `command: run`.
pub async fn run(context: &Context, trigger: Trigger) -> Outcome {
    match arrival::admit(context, trigger).await {
        Ok(arrival::Arrival::Gate(keeper)) => keeper.run().await,
        Ok(arrival::Arrival::Done(outcome)) => outcome,
        Err(error) => Outcome::of_error(&context.net.log, &error),
    }
}
