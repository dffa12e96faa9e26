//! From a comment to its gate, if it is a sound command from someone who may give it.

use futures_util::future::join;
use jiff::Timestamp;

use super::context::Context;
use super::trigger::{Admission, Comment};
use super::{gate_check, plan_inputs};
use crate::error::{Error, Result};
use crate::gate::comment::{self, CommentCommand, WaiveCommand};
use crate::gate::waive_command::{self, MOST_WAIVERS, Role};
use crate::gate::waiver::Waiver;
use crate::gate::{GateCheck, InheritedState, Pull, Record, RetryRequest, RulesFrom};
use crate::plan;
use crate::report::{Conclusion, fenced};
use crate::rules::Rules;
use crate::sha::Sha;
use crate::text::quoted;

/// Each costs two requests.
const MOST_EARLIER_HEADS: usize = 5;

/// A command, and the record of the gate that it would open.
struct Reading<'a> {
    context: &'a Context,
    comment: &'a Comment,
    pull: &'a Pull,
    /// Our App's gates for the head.
    earlier: &'a [GateCheck],
    record: Record,
}

pub(super) async fn admit(context: &Context, comment: &Comment) -> Result<Admission> {
    let Some(command) = comment::parse(&comment.body) else {
        return Ok(Admission::ignore(context, "The comment is not a command."));
    };
    let github = &context.github;
    let (role, pull) =
        join(github.repository.role(&comment.author), github.repository.pull(comment.pull_request))
            .await;
    let role = role?;
    if role < Role::Write && !matches!(command, Ok(CommentCommand::Waive(_))) {
        let author = quoted(&comment.author);
        let why = format!("{author} cannot write to this repository, so the command does nothing.");
        return Ok(Admission::ignore(context, &why));
    }
    let pull = pull?;
    if !pull.is_open() {
        let why = "The pull request is closed, so the command does nothing.";
        return Ok(Admission::ignore(context, why));
    }
    let key = pull.subject().key();
    let (mut earlier, mut foreign) = gate_check::list_by_app(context, &context.site(&key)).await?;
    earlier.retain(|gate| gate.mark.key.competes_with(&key));
    foreign.retain(|gate| gate.mark.key.competes_with(&key));
    let newest = earlier.last().filter(|gate| gate.mark.key == key);
    let has_passed = newest.and_then(|gate| gate.conclusion).is_some_and(Conclusion::passes);
    if command == Ok(CommentCommand::Cancel) && has_passed {
        let why = "The gate has passed, so there is nothing to cancel.";
        return Ok(Admission::ignore(context, why));
    }
    // An App's token given as `github-token` cannot be told from another App's before it has posted.
    let known = if earlier.is_empty() { &foreign } else { &earlier };
    let has_seen_target = comment::has_seen_target(comment.written, &key, known, |time| {
        context.github.clock().to_theirs(time)
    });
    if command.as_ref().is_ok_and(|it| comment::is_late(it, comment.written, &pull, &earlier)) {
        let why = "The pull request has changed since that command was written, so it did nothing. Write it again if it is meant for the new head.";
        let _ = github.repository.comment(pull.number, why).await;
        return Ok(Admission::ignore(context, why));
    }
    let mut record = context.new_record(pull.subject(), None, RetryRequest::Retry);
    if earlier.is_empty()
        && let Some(before) = earlier_heads_record(context, &pull).await?
    {
        record.rules = before.rules;
        record.components = before.components;
        record.options.failure_details =
            record.options.failure_details.max(before.options.failure_details);
    }
    let mut reading = Reading { context, comment, pull: &pull, earlier: &earlier, record };
    // A mistake is caught here, before it could replace the gate that stands.
    let understood = match command {
        Ok(CommentCommand::Retry) => Ok(()),
        Ok(CommentCommand::Cancel) => {
            reading.record.retry = RetryRequest::Cancel;
            Ok(())
        }
        Ok(CommentCommand::Run { approves, names }) => {
            reading.run(approves, names, has_seen_target).await
        }
        Ok(CommentCommand::Waive(command)) => {
            reading.waive(&command, role, has_seen_target).await?
        }
        Err(mistake) => Err(mistake),
    };
    if let Err(mistake) = understood {
        let reply = format!("That command did nothing:\n\n{}", fenced(&mistake));
        // It takes a permission that is not otherwise needed.
        let _ = github.repository.comment(pull.number, &reply).await;
        return Err(Error::Input(mistake));
    }
    let record = reading.record;
    Ok(Admission::open(record, Some(pull), earlier))
}

/// A head that was pushed without a job is planned as the last one that had a job was.
async fn earlier_heads_record(context: &Context, pull: &Pull) -> Result<Option<Record>> {
    let key = pull.subject().key();
    let mut site = context.site(&key);
    for _ in 0..MOST_EARLIER_HEADS {
        let parents = context.github.repository.parents(&site.head).await?.unwrap_or_default();
        let Some(parent) = parents.into_iter().next().filter(|it| *it != pull.base.sha) else {
            break;
        };
        site.head = parent;
        let gates = gate_check::list_own(context, &site).await?.into_iter();
        let own = gates.filter(|gate| gate.mark.key.origin == key.origin);
        let planned = own.filter_map(|gate| gate.record).rfind(|record| record.rules.is_some());
        if planned.is_some() {
            return Ok(planned);
        }
    }
    Ok(None)
}

impl Reading<'_> {
    fn inherited(&self) -> InheritedState {
        InheritedState::of(self.earlier, &self.record)
    }

    /// Near enough to the gate's to check names against. Without a gate, the head's own come first.
    async fn rules(&self) -> Result<Rules> {
        let guess = if self.pull.is_from_fork() { RulesFrom::Target } else { RulesFrom::Built };
        let source = self.inherited().rules.unwrap_or(self.context.rules_from(guess));
        let built = self.pull.merge().unwrap_or(self.pull.head.sha.clone());
        plan_inputs::latest_rules(self.context, self.pull.trunk(), &built, &source).await
    }

    async fn run(
        &mut self,
        approves: Option<Sha>,
        names: String,
        has_seen_target: bool,
    ) -> Result<(), String> {
        let head = &self.pull.head.sha;
        let line = comment::approval(head);
        if let Some(named) = approves {
            if named != *head {
                return Err(format!(
                    "{named} is not the head; once you have reviewed the head, comment {line}"
                ));
            }
            self.record.approved = has_seen_target;
        }
        if names.is_empty() {
            return Ok(());
        }
        // Rules that cannot be read will fail the gate, which says more than a reply could.
        if let Ok(rules) = self.rules().await {
            let is_short_id =
                head.as_str().starts_with(names.split(' ').next().unwrap_or_default());
            plan::requested(&rules, &names).map_err(|mistake| match is_short_id {
                true => format!("an approval takes the head's whole id: {line}"),
                false => mistake,
            })?;
        }
        self.record.rebuild.insert(names.clone());
        self.record.requested.insert(names);
        Ok(())
    }

    /// The outer error is the job's, and the inner one the author's mistake.
    async fn waive(
        &mut self,
        command: &WaiveCommand,
        role: Role,
        has_seen_target: bool,
    ) -> Result<Result<(), String>> {
        let Self { context, comment, pull, .. } = *self;
        let inherited = self.inherited();
        let mut source = inherited.rules.unwrap_or(context.rules_from(RulesFrom::Target));
        source.source = RulesFrom::Target;
        let target_rules =
            plan_inputs::latest_rules(context, pull.trunk(), &pull.head.sha, &source);
        let (target_rules, rules) = join(target_rules, self.rules()).await;
        let allowed = target_rules?.settings.waivers;
        let (components, reason) =
            match waive_command::check(command, role, allowed, &pull.head.sha, &rules?) {
                Ok(_) if !has_seen_target => {
                    return Ok(Err("the target branch has changed since that was written".into()));
                }
                Ok(_) if inherited.waivers.len() >= MOST_WAIVERS => {
                    return Ok(Err(format!(
                        "one head takes at most {MOST_WAIVERS} waivers; push again"
                    )));
                }
                Ok(checked) => checked,
                Err(mistake) => return Ok(Err(mistake)),
            };
        let to_ours = |time: Timestamp| context.github.clock().to_ours_at_latest(time);
        self.record.retry = RetryRequest::Nothing;
        self.record.waivers.push(Waiver {
            components,
            by: comment.author.clone(),
            reason: context.net.log.redact(&reason),
            written: comment.written.map_or(context.net.now(), to_ours),
            is_applied: false,
        });
        Ok(Ok(()))
    }
}
