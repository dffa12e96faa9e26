//! From a comment to its gate, if it is a sound command from someone who can write.

use futures_util::future::join;

use super::context::Context;
use super::trigger::{Admission, Comment};
use super::{gate_check, plan_inputs};
use crate::error::{Error, Result};
use crate::gate::comment::{self, CommentCommand};
use crate::gate::{GateCheck, InheritedState, Record, RetryRequest, RulesFrom, Subject};
use crate::plan;
use crate::report::{Conclusion, fenced};
use crate::text::quoted;

pub(super) async fn admit(context: &Context, comment: &Comment) -> Result<Admission> {
    let Some(command) = comment::parse(&comment.body) else {
        return Ok(Admission::ignore(context, "The comment is not a command."));
    };
    let github = &context.github;
    let (may, pull) =
        join(github.can_write(&comment.author), github.pull(comment.pull_request)).await;
    if !may? {
        let why = format!(
            "{} cannot write to this repository, so the command does nothing.",
            quoted(&comment.author)
        );
        return Ok(Admission::ignore(context, &why));
    }
    let pull = pull?;
    if !pull.is_open() {
        return Ok(Admission::ignore(
            context,
            "The pull request is closed, so the command does nothing.",
        ));
    }
    let mut record = context.new_record(pull.subject(), None, RetryRequest::Retry);
    let key = record.subject.key();
    let mut earlier = gate_check::list(context, &key).await?;
    earlier.retain(|gate| gate.mark.key.competes_with(&key));
    let has_passed = earlier
        .last()
        .filter(|gate| gate.mark.key == record.subject.key())
        .and_then(|gate| gate.conclusion)
        .is_some_and(Conclusion::passes);
    if command == Ok(CommentCommand::Cancel) && has_passed {
        return Ok(Admission::ignore(
            context,
            "The gate has passed, so there is nothing to cancel.",
        ));
    }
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
    Ok(Admission::open(record, Some(pull), earlier))
}

/// A mistake is caught here, before it could replace the gate that stands.
async fn apply(
    context: &Context,
    comment: &Comment,
    command: CommentCommand,
    earlier: &[GateCheck],
    record: &mut Record,
) -> Result<(), String> {
    let (approves, names) = match command {
        CommentCommand::Retry => return Ok(()),
        CommentCommand::Cancel => {
            record.retry = RetryRequest::Cancel;
            return Ok(());
        }
        CommentCommand::Run { approves, names } => (approves, names),
    };
    let subject = record.subject.clone();
    let line = comment::approval(&subject.head);
    if let Some(named) = approves {
        if named != subject.head {
            return Err(format!(
                "{named} is not the head; once you have reviewed the head, comment {line}"
            ));
        }
        record.approved = has_seen_target(comment, &subject, earlier);
    }
    if !names.is_empty() {
        let source =
            InheritedState::of(earlier, record).rules.filter(|source| source.commit.is_some());
        let source = source.unwrap_or(context.rules_from(RulesFrom::Target));
        // Rules that cannot be read will fail the gate, which says more than a reply could.
        if let Ok((rules, _)) =
            plan_inputs::read_rules(context, &subject, &subject.head, &source).await
        {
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
fn has_seen_target(comment: &Comment, subject: &Subject, gates: &[GateCheck]) -> bool {
    let is_for_target = |gate: &&GateCheck| gate.mark.key == subject.key();
    let came_first = |gate: &GateCheck| {
        let opened = gate.record.as_ref().map(|record| record.since.as_second());
        opened.zip(comment.written).is_none_or(|(opened, written)| opened <= written.as_second())
    };
    gates.iter().all(|gate| is_for_target(&gate))
        || gates.iter().filter(is_for_target).any(came_first)
}
