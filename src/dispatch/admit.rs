//! From an event to its gate, if the event is current and calls for one.

use futures_util::future::{OptionFuture, join3};

use super::context::Context;
use super::merge::Hint;
use super::trigger::{Admission, Change, Opening, PullEvent, Trigger, live_pull, out_of_date};
use super::{cancel, comments, finish, gate_check};
use crate::error::{Error, Result};
use crate::gate::finish::NOT_ALL_CANCELLED;
use crate::gate::{
    Drafts, GateCheck, InheritedState, RetryRequest, RulesFrom, Subject, Superseded,
};

pub(super) async fn admit(context: &Context, trigger: Trigger) -> Result<Admission> {
    match trigger {
        Trigger::Nothing(why) => Ok(Admission::ignore(context, why)),
        Trigger::PullRequest(event) if event.change == Change::Closed => {
            let is_back = async || Ok(live_pull(context, &event).await?.is_open());
            clear(context, &event.pull.subject(), Superseded::Closed, is_back).await
        }
        Trigger::PullRequest(event) => pull_request(context, &event).await,
        Trigger::Comment(comment) => comments::admit(context, &comment).await,
        Trigger::GroupDestroyed(subject) => {
            let is_back = async || Ok(!gate_check::has_left_queue(context, &subject).await?);
            clear(context, &subject, Superseded::LeftQueue, is_back).await
        }
        Trigger::Commit(subject) => {
            let earlier = earlier_gates(context, &subject).await;
            let record = context.new_record(subject, Some(RulesFrom::Built), RetryRequest::Nothing);
            Ok(Admission::open(record, None, earlier))
        }
    }
}

/// They are read again before any step, so the new gate does not wait for a list that is slow to come.
async fn earlier_gates(context: &Context, subject: &Subject) -> Vec<GateCheck> {
    let net = &context.net;
    let site = context.site(&subject.key());
    let listed = net.within(net.intervals.write_lag() / 2, gate_check::list(context, &site)).await;
    listed.and_then(Result::ok).unwrap_or_default()
}

async fn pull_request(context: &Context, event: &PullEvent) -> Result<Admission> {
    let subject = event.pull.subject();
    let hint = OptionFuture::from(event.merge.as_ref().map(|commit| Hint::read(context, commit)));
    let earlier = async {
        let is_first = event.change == Change::Opened && context.attempt == 1;
        if is_first { Vec::new() } else { earlier_gates(context, &subject).await }
    };
    let (pull, earlier, hint) = join3(live_pull(context, event), earlier, hint).await;
    if let Some(outcome) = pull.as_ref().ok().and_then(|pull| out_of_date(context, event, pull)) {
        return Ok(Admission::Done(outcome));
    }
    let retry = match event.change {
        Change::Pushed(_) | Change::Retargeted(_) | Change::Reopened => RetryRequest::Resume,
        Change::Ready if context.options.drafts == Drafts::Skip => RetryRequest::Resume,
        _ => RetryRequest::Nothing,
    };
    let mut record = context.new_record(subject, Some(event.rules), retry);
    let is_retargeted = matches!(event.change, Change::Retargeted(_));
    record.min_base = is_retargeted.then(|| event.pull.base.sha.clone());
    let is_arrival = is_retargeted || matches!(event.change, Change::Opened | Change::Pushed(_));
    record.head_since = event.pull.updated_at.filter(|_| is_arrival);
    let (pull, earlier, trouble) = match pull {
        Ok(pull) => (pull, earlier, None),
        Err(error @ (Error::Credential(_) | Error::Interrupted)) => return Err(error),
        Err(error) => (event.pull.without_merge(), Vec::new(), Some(error)),
    };
    let hint = hint.flatten();
    record.commits.extend(hint.as_ref().and_then(|hint| hint.fitting(&pull)));
    let former_head = match &event.change {
        Change::Pushed(before) => before.clone().filter(|before| *before != pull.head.sha),
        _ => None,
    };
    let opening = Opening { record, pull: Some(pull), earlier, hint, former_head, trouble };
    Ok(Admission::Open(Box::new(opening)))
}

/// Cancels the runs of a subject that is over, and ends its gates, unless it `is_back`.
async fn clear(
    context: &Context,
    subject: &Subject,
    how: Superseded,
    is_back: impl AsyncFnOnce() -> Result<bool>,
) -> Result<Admission> {
    context.check_inputs()?;
    let gates = earlier_gates(context, subject).await;
    let own = gates.iter().filter(|gate| gate.mark.key.competes_with(&subject.key()));
    let blank = context.new_record(subject.clone(), None, RetryRequest::Nothing);
    let newest = own.clone().rev().find_map(|gate| gate.record.as_ref()).unwrap_or(&blank);
    let inherited = InheritedState::of(own, &blank);
    let source = inherited.rules.unwrap_or(context.rules_from(RulesFrom::Target));
    let jobs = cancel::read_listed_jobs(context, newest, &source).await;
    let (runs, searched) =
        cancel::find(context, subject, &jobs, inherited.since.unwrap_or(blank.since)).await;
    // Asked after the search, so that the runs of a reopening are not among those found.
    if is_back().await? {
        return Ok(Admission::ignore(context, "It is open again, so its runs go on."));
    }
    let cancelled = cancel::cancel(context, &runs).await;
    finish::end_unfinished(context, subject.origin, &subject.head, |_| true, how).await;
    let systems = &context.systems;
    let mistake = systems.azure_mistake.as_ref().or(systems.jenkins_mistake.as_ref());
    let accessed = mistake.map_or(Ok(()), |mistake| Err(Error::Input(mistake.clone())));
    if let Err(error) = cancelled.and(searched).and(accessed) {
        context.net.log.warning(NOT_ALL_CANCELLED);
        return Err(error);
    }
    Ok(Admission::ignore(context, &format!("{}, and none of its runs goes on.", how.title())))
}
