//! The event that started the job, and whether it still holds.

use jiff::Timestamp;

use super::context::Context;
use super::merge::Hint;
use super::outcome::Outcome;
use crate::error::{Error, Exit, Result};
use crate::gate::{GateCheck, Pull, Record, RulesFrom, Subject};
use crate::sha::Sha;

pub enum Trigger {
    PullRequest(Box<PullEvent>),
    Comment(Comment),
    /// A merge group, a push, a schedule or a manual start.
    Commit(Subject),
    /// With the reason.
    Nothing(&'static str),
}

pub struct PullEvent {
    /// As the event saw it.
    pub pull: Pull,
    pub change: Change,
    pub rules: RulesFrom,
    /// The merge commit that the runner was given.
    pub merge: Option<Sha>,
}

#[derive(Clone, PartialEq)]
pub enum Change {
    Opened,
    /// With the head before.
    Pushed(Option<Sha>),
    Retargeted,
    Reopened,
    /// No longer a draft.
    Ready,
    Closed,
    Other,
}

pub struct Comment {
    pub pull_request: u64,
    pub author: String,
    pub body: String,
    pub written: Option<Timestamp>,
}

/// Whether an event gets a gate.
pub(super) enum Admission {
    Open(Box<Opening>),
    Done(Outcome),
}

/// What a gate is opened with.
pub(super) struct Opening {
    pub record: Record,
    pub pull: Option<Pull>,
    pub earlier: Vec<GateCheck>,
    pub hint: Option<Hint>,
    /// An error that is to end the gate once it is open, so that an earlier pass does not stand.
    pub trouble: Option<Error>,
}

impl Admission {
    pub fn open(record: Record, pull: Option<Pull>, earlier: Vec<GateCheck>) -> Self {
        Self::Open(Box::new(Opening { record, pull, earlier, hint: None, trouble: None }))
    }

    /// The job passes, and says why it does nothing.
    pub fn ignore(context: &Context, why: &str) -> Self {
        Self::Done(Outcome::nothing(&context.net.log, Exit::Passed, why))
    }
}

/// The pull request as it is now. The API can lag behind an event, so a difference is given time to go.
pub(super) async fn live_pull(context: &Context, event: &PullEvent) -> Result<Pull> {
    let mut looks = 0;
    loop {
        let pull = context.github.pull(event.pull.number).await?;
        let agrees = match event.pull.is_open() {
            true => pull.supersedes(&event.pull.subject()).is_none(),
            false => !pull.is_open(),
        };
        looks += 1;
        let is_behind = event.change == Change::Pushed(Some(pull.head.sha.clone()));
        if agrees || looks >= if is_behind { 20 } else { 3 } {
            return Ok(pull);
        }
        context.net.pause(context.net.intervals.short_poll()).await?;
    }
}

pub(super) fn out_of_date(context: &Context, event: &PullEvent, pull: &Pull) -> Option<Outcome> {
    let how = pull.supersedes(&event.pull.subject())?.title();
    let exit = if event.pull.is_open() { Exit::DidNotPass } else { Exit::Passed };
    let why = format!("{how}, so this event is out of date and does nothing.");
    Some(Outcome::nothing(&context.net.log, exit, &why))
}
