//! From an event to its gate, if it is current and may have one.

use futures_util::future::{OptionFuture, join, join3};
use jiff::Timestamp;

use super::gate::{self, Gate, superseded};
use super::outcome::Outcome;
use super::session::Session;
use super::{Context, basis, merge, tidy};
use crate::error::{Error, Exit, Result};
use crate::gate::comment::{self, Command};
use crate::gate::{Ask, Memory, Past, Record, RulesSource, Source, Subject};
use crate::github::Pull;
use crate::plan;
use crate::report::fenced;
use crate::sha::Sha;
use crate::text::quoted;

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
    /// Reopened, or ready for review.
    Resumed,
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
    Gate(Box<Session<'a>>),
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
        Trigger::Comment(comment) => commented(context, &comment).await,
        Trigger::Commit(subject) => {
            let earlier = gate::list(context, &subject).await;
            let record = new_record(context, subject, Some(Source::Built), Ask::Nothing);
            open(context, record, None, earlier, None).await
        }
    }
}

fn done<'a>(context: &Context, exit: Exit, why: &str) -> Arrival<'a> {
    Arrival::Done(Outcome::nothing(&context.net.log, exit, why))
}

fn new_record(context: &Context, subject: Subject, source: Option<Source>, ask: Ask) -> Record {
    Record {
        rules: source.map(|source| RulesSource {
            path: context.rules_path.clone(),
            source,
            commit: None,
        }),
        given: Some(context.components.clone())
            .filter(|names| !names.is_empty())
            .into_iter()
            .collect(),
        ask: if context.attempt > 1 { ask.max(Ask::Retry) } else { ask },
        ..Record::new(subject, context.net.now(), context.as_owner(), context.options)
    }
}

/// The gate is opened even if what it needs could not be read, so that an earlier pass does not stand.
async fn open(
    context: &Context,
    record: Record,
    pull: Option<Pull>,
    earlier: Result<Vec<Past>>,
    hint: Option<merge::Hint>,
) -> Result<Arrival<'_>> {
    let (earlier, trouble) = match earlier {
        Ok(earlier) => (earlier, None),
        Err(error @ (Error::Credential(_) | Error::Interrupted)) => return Err(error),
        Err(error) => (Vec::new(), Some(error)),
    };
    let gate = Gate::open(context, record, pull, earlier).await?;
    Ok(Arrival::Gate(Box::new(Session::new(gate, hint, trouble))))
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
        context.net.pause(context.net.tempo.glance()).await?;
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
        join3(live_pull(context, event), gate::list(context, &subject), hint).await;
    if let Some(outcome) = pull.as_ref().ok().and_then(|pull| out_of_date(context, event, pull)) {
        return Ok(Arrival::Done(outcome));
    }
    let ask = if event.change == Change::Other { Ask::Nothing } else { Ask::Resume };
    let mut record = new_record(context, subject, Some(event.rules), ask);
    record.floor = (event.change == Change::Retargeted).then(|| event.pull.base.sha.clone());
    let (pull, earlier) = match pull {
        Ok(pull) => (pull, earlier),
        Err(error) => (event.pull.clone(), Err(error)),
    };
    let lacks_secrets = event.rules == Source::Built && pull.is_from_fork();
    match open(context, record, Some(pull), earlier, hint.flatten()).await {
        Err(Error::Refused { message, .. }) if lacks_secrets => Err(Error::Input(format!(
            "this pull request comes from a fork, whose `pull_request` job has no secrets and cannot write checks; run the action on `pull_request_target` and `issue_comment` instead\n{message}"
        ))),
        other => other,
    }
}

async fn closed<'a>(context: &'a Context, event: &PullEvent) -> Result<Arrival<'a>> {
    context.check_inputs()?;
    let subject = subject_of(&event.pull);
    let source =
        RulesSource { path: context.rules_path.clone(), source: Source::Target, commit: None };
    let rules = basis::read_rules(context, &subject, &subject.head, &source).await.ok();
    let jobs = rules.map(|(rules, _)| tidy::listed_jobs(&rules)).unwrap_or_default();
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
    tidy::end_detached(context, subject.origin, &subject.head, "The pull request was closed").await;
    cancelled?;
    Ok(done(context, Exit::Passed, "The pull request is closed, and none of its runs goes on."))
}

async fn commented<'a>(context: &'a Context, comment: &Comment) -> Result<Arrival<'a>> {
    let Some(command) = comment::parse(&comment.body) else {
        return Ok(done(context, Exit::Passed, "The comment is not a command."));
    };
    let github = &context.github;
    let (may, pull) =
        join(github.can_write(&comment.author), github.pull(comment.pull_request)).await;
    if !may? {
        let why = format!(
            "{} cannot write to this repository, so the command does nothing.",
            quoted(&comment.author)
        );
        return Ok(done(context, Exit::Passed, &why));
    }
    let pull = pull?;
    if !pull.is_open() {
        return Ok(done(
            context,
            Exit::Passed,
            "The pull request is closed, so the command does nothing.",
        ));
    }
    let mut record = new_record(context, subject_of(&pull), None, Ask::Retry);
    let earlier = gate::list(context, &record.subject).await?;
    let understood = match command {
        Ok(command) => apply(context, comment, command, &earlier, &mut record).await,
        Err(mistake) => Err(mistake),
    };
    if let Err(mistake) = understood {
        let reply = format!("That command did nothing:\n\n{}", fenced(&mistake));
        // It takes a permission that is not otherwise needed.
        let _ = github.comment(pull.number, &reply).await;
        return Err(Error::Input(mistake));
    }
    open(context, record, Some(pull), Ok(earlier), None).await
}

/// A mistake is caught here, before it could replace the gate that stands.
async fn apply(
    context: &Context,
    comment: &Comment,
    command: Command,
    earlier: &[Past],
    record: &mut Record,
) -> Result<(), String> {
    let (approves, names) = match command {
        Command::Retry => return Ok(()),
        Command::Cancel => {
            record.ask = Ask::Cancel;
            return Ok(());
        }
        Command::Run { approves, names } => (approves, names),
    };
    let subject = record.subject.clone();
    let line = comment::approval(&subject.head);
    if let Some(named) = approves {
        if named != subject.head {
            return Err(format!(
                "{named} is not the head; once you have reviewed the head, comment {line}"
            ));
        }
        if !has_seen_target(comment, &subject, earlier) {
            return Err(format!(
                "the target branch has changed since; once you have reviewed that, comment {line}"
            ));
        }
        record.approved = true;
    }
    if !names.is_empty() {
        let source = Memory::of(earlier, record).rules.filter(|source| source.commit.is_some());
        let source = source.unwrap_or(RulesSource {
            path: context.rules_path.clone(),
            source: Source::Target,
            commit: None,
        });
        // Rules that cannot be read will fail the gate, which says more than a reply could.
        if let Ok((rules, _)) = basis::read_rules(context, &subject, &subject.head, &source).await {
            let is_short_id =
                subject.head.as_str().starts_with(names.split(' ').next().unwrap_or_default());
            plan::requested(&rules, &names).map_err(|mistake| match is_short_id {
                true => format!("an approval takes the head's whole id: {line}"),
                false => mistake,
            })?;
        }
        record.requested.insert(names);
    }
    Ok(())
}

/// An approval is for the target that its author saw, and a job can be re-run long after.
fn has_seen_target(comment: &Comment, subject: &Subject, gates: &[Past]) -> bool {
    let is_for_target = |gate: &&Past| gate.mark.key == subject.key();
    let came_first = |gate: &Past| {
        let opened = gate.record.as_ref().map(|record| record.since.as_second());
        opened.zip(comment.written).is_none_or(|(opened, written)| opened <= written.as_second())
    };
    gates.iter().all(|gate| is_for_target(&gate))
        || gates.iter().filter(is_for_target).any(came_first)
}
