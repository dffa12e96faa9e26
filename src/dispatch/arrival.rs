//! From an event to its gate, if it is current and may have one.

use futures_util::future::{OptionFuture, join3};
use jiff::Timestamp;

use super::gate::{self, Gate, superseded};
use super::keeper::Keeper;
use super::outcome::Outcome;
use super::{Context, commands, merge, tidy};
use crate::error::{Error, Exit, Result};
use crate::gate::{Drafts, GateCheck, Record, RetryRequest, Source, Subject};
use crate::github::Pull;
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
    pub rules: Source,
    /// The merge commit that the runner was given.
    pub merge: Option<Sha>,
}

#[derive(Clone, PartialEq)]
pub enum Change {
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

pub(super) enum Arrival<'a> {
    Gate(Box<Keeper<'a>>),
    Done(Outcome),
}

pub(super) fn subject_of(pull: &Pull) -> Subject {
    Subject::pull_request(pull.number, pull.head.sha.clone(), &pull.base.branch)
}

pub(super) async fn admit(context: &Context, trigger: Trigger) -> Result<Arrival<'_>> {
    match trigger {
        Trigger::Nothing(why) => Ok(done(context, Exit::Passed, why)),
        Trigger::PullRequest(event) if event.change == Change::Closed => {
            closed(context, &event).await
        }
        Trigger::PullRequest(event) => pull_request(context, &event).await,
        Trigger::Comment(comment) => commands::admit(context, &comment).await,
        Trigger::Commit(subject) => {
            let earlier = earlier_gates(context, &subject).await;
            let record = new_record(context, subject, Some(Source::Built), RetryRequest::Nothing);
            open(context, record, None, earlier).await
        }
    }
}

pub(super) fn done<'a>(context: &Context, exit: Exit, why: &str) -> Arrival<'a> {
    Arrival::Done(Outcome::nothing(&context.net.log, exit, why))
}

pub(super) fn new_record(
    context: &Context,
    subject: Subject,
    source: Option<Source>,
    ask: RetryRequest,
) -> Record {
    Record {
        rules: source.map(|source| context.rules_from(source)),
        given: Some(context.components.clone())
            .filter(|names| !names.is_empty())
            .into_iter()
            .collect(),
        ask: if context.attempt > 1 { ask.max(RetryRequest::Retry) } else { ask },
        ..Record::new(subject, context.net.now(), context.as_owner(), context.options)
    }
}

/// They are read again before any step, so the new gate does not wait for a list that is slow to come.
async fn earlier_gates(context: &Context, subject: &Subject) -> Vec<GateCheck> {
    let listed = context
        .net
        .within(context.net.intervals.write_lag() / 2, gate::list(context, subject))
        .await;
    listed.and_then(Result::ok).unwrap_or_default()
}

pub(super) async fn open(
    context: &Context,
    record: Record,
    pull: Option<Pull>,
    earlier: Vec<GateCheck>,
) -> Result<Arrival<'_>> {
    let gate = Gate::open(context, record, pull, earlier).await?;
    Ok(Arrival::Gate(Box::new(Keeper::new(gate, None, None))))
}

/// The pull request as it is now. The API can lag behind an event, so a difference is given time to go.
pub(super) async fn live_pull(context: &Context, event: &PullEvent) -> Result<Pull> {
    let mut looks = 0;
    loop {
        let pull = context.github.pull(event.pull.number).await?;
        let agrees = match event.pull.is_open() {
            true => superseded(&subject_of(&event.pull), &pull).is_none(),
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
    let how = superseded(&subject_of(&event.pull), pull)?;
    let exit = if event.pull.is_open() { Exit::DidNotPass } else { Exit::Passed };
    Some(Outcome::nothing(
        &context.net.log,
        exit,
        &format!("{how}, so this event is out of date and does nothing."),
    ))
}

async fn pull_request<'a>(context: &'a Context, event: &PullEvent) -> Result<Arrival<'a>> {
    let subject = subject_of(&event.pull);
    let hint =
        OptionFuture::from(event.merge.as_ref().map(|commit| merge::Hint::read(context, commit)));
    let (pull, earlier, hint) =
        join3(live_pull(context, event), earlier_gates(context, &subject), hint).await;
    if let Some(outcome) = pull.as_ref().ok().and_then(|pull| out_of_date(context, event, pull)) {
        return Ok(Arrival::Done(outcome));
    }
    let ask = match event.change {
        Change::Other => RetryRequest::Nothing,
        Change::Ready if context.options.drafts == Drafts::Run => RetryRequest::Nothing,
        _ => RetryRequest::Resume,
    };
    let mut record = new_record(context, subject, Some(event.rules), ask);
    record.floor = (event.change == Change::Retargeted).then(|| event.pull.base.sha.clone());
    // The gate is opened even if the pull request cannot be read, so that an earlier pass does not stand.
    let (pull, earlier, trouble) = match pull {
        Ok(pull) => (pull, earlier, None),
        Err(error @ (Error::Credential(_) | Error::Interrupted)) => return Err(error),
        Err(error) => (event.pull.clone(), Vec::new(), Some(error)),
    };
    let hint = hint.flatten();
    record.commits.extend(hint.as_ref().and_then(|hint| hint.fitting(&pull)));
    let lacks_secrets = event.rules == Source::Built && pull.is_from_fork();
    match Gate::open(context, record, Some(pull), earlier).await {
        Err(Error::Refused { message, .. }) if lacks_secrets => Err(Error::Input(format!(
            "this pull request comes from a fork, whose `pull_request` job has no secrets and cannot write checks; run the action on `pull_request_target` and `issue_comment` instead\n{message}"
        ))),
        gate => Ok(Arrival::Gate(Box::new(Keeper::new(gate?, hint, trouble)))),
    }
}

async fn closed<'a>(context: &'a Context, event: &PullEvent) -> Result<Arrival<'a>> {
    context.check_inputs()?;
    let subject = subject_of(&event.pull);
    let gates = earlier_gates(context, &subject).await;
    let pinned = gates
        .iter()
        .rev()
        .find_map(|gate| gate.record.clone()?.rules.filter(|rules| rules.commit.is_some()));
    let source = pinned.unwrap_or(context.rules_from(Source::Target));
    let jobs = tidy::read_listed_jobs(context, &subject, &source).await;
    let runs = tidy::find(context, &subject, &jobs, context.net.now()).await?;
    // Asked after the search, so that the runs of a reopening are not among those found.
    if live_pull(context, event).await?.is_open() {
        return Ok(done(
            context,
            Exit::Passed,
            "The pull request is open again, so its runs go on.",
        ));
    }
    let cancelled = tidy::cancel(context, &runs).await;
    tidy::end_gates(
        context,
        subject.origin,
        &subject.head,
        |_| true,
        "The pull request was closed",
    )
    .await;
    cancelled?;
    if let Some(mistake) =
        context.systems.azure_mistake.as_ref().or(context.systems.jenkins_mistake.as_ref())
    {
        return Err(Error::Input(mistake.clone()));
    }
    Ok(done(context, Exit::Passed, "The pull request is closed, and none of its runs goes on."))
}
