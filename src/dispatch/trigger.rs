//! The event that started the job, and whether it still holds.

use jiff::Timestamp;

use super::context::Context;
use super::merge::Hint;
use super::outcome::Outcome;
use crate::error::{Error, Exit, Result};
use crate::gate::{GateCheck, Pull, Record, RulesFrom, Subject};
use crate::sha::Sha;
use crate::time::later;

pub enum Trigger {
    PullRequest(Box<PullEvent>),
    Comment(Comment),
    /// A merge group, a push, a schedule or a manual start.
    Commit(Subject),
    /// A merge group has left the queue.
    GroupDestroyed(Subject),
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
    /// With the target before.
    Retargeted(String),
    Reopened,
    /// No longer a draft.
    Ready,
    Drafted,
    Labeled(String),
    Unlabeled(String),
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
    /// The head that a push has replaced.
    pub former_head: Option<Sha>,
    /// An error that is to end the gate once it is open, so that an earlier pass does not stand.
    pub trouble: Option<Error>,
}

impl Admission {
    pub fn open(record: Record, pull: Option<Pull>, earlier: Vec<GateCheck>) -> Self {
        Self::Open(Box::new(Opening {
            record,
            pull,
            earlier,
            hint: None,
            former_head: None,
            trouble: None,
        }))
    }

    /// The job passes, and says why it does nothing.
    pub fn ignore(context: &Context, why: &str) -> Self {
        Self::Done(Outcome::nothing(&context.net.log, Exit::Passed, why))
    }
}

impl PullEvent {
    /// Whether `pull` is as it was before this event.
    fn is_missing_from(&self, pull: &Pull) -> bool {
        let labels = pull.labels();
        let lacks_label = self.pull.labels().iter().any(|label| !labels.contains(label));
        lacks_label
            || match &self.change {
                Change::Pushed(before) => before.as_ref() == Some(&pull.head.sha),
                Change::Retargeted(before) => *before == pull.base.branch,
                Change::Reopened => !pull.is_open(),
                Change::Ready => pull.draft,
                Change::Drafted => !pull.draft,
                Change::Labeled(name) => !labels.contains(name),
                Change::Unlabeled(name) => labels.contains(name),
                Change::Closed => pull.is_open(),
                Change::Opened | Change::Other => false,
            }
    }
}

/// The pull request as it is now. The API can lag behind an event, so the later of the two counts.
pub(super) async fn live_pull(context: &Context, event: &PullEvent) -> Result<Pull> {
    let net = &context.net;
    let give_up = later(net.now(), net.intervals.write_lag() * 2);
    loop {
        let pull = context.github.repository.pull(event.pull.number).await?;
        if pull.is_older_than(&event.pull) {
            return Ok(event.pull.without_merge());
        }
        // Times have whole seconds, so within one, only waiting tells a lag from a change back.
        let may_lag = !event.pull.is_older_than(&pull) && event.is_missing_from(&pull);
        if !may_lag || net.now() >= give_up {
            return Ok(pull);
        }
        net.pause(net.intervals.short_poll()).await?;
    }
}

pub(super) fn out_of_date(context: &Context, event: &PullEvent, pull: &Pull) -> Option<Outcome> {
    let how = pull.supersedes(&event.pull.subject())?.title();
    let exit = if event.pull.is_open() { Exit::DidNotPass } else { Exit::Passed };
    let why = format!("{how}, so this event is out of date and does nothing.");
    Some(Outcome::nothing(&context.net.log, exit, &why))
}
