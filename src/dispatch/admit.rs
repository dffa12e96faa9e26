//! From an event to its gate, if the event is current and calls for one.

use futures_util::future::{OptionFuture, join3};

use super::context::Context;
use super::merge::Hint;
use super::trigger::{Admission, Change, Opening, PullEvent, Trigger, live_pull, out_of_date};
use super::{cancel, comments, finish, gate_check};
use crate::error::{Error, Result};
use crate::gate::{Drafts, GateCheck, RetryRequest, RulesFrom, Subject, Superseded};

pub(super) async fn admit(context: &Context, trigger: Trigger) -> Result<Admission> {
    match trigger {
        Trigger::Nothing(why) => Ok(Admission::ignore(context, why)),
        Trigger::PullRequest(event) if event.change == Change::Closed => {
            closed(context, &event).await
        }
        Trigger::PullRequest(event) => pull_request(context, &event).await,
        Trigger::Comment(comment) => comments::admit(context, &comment).await,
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
    let listed =
        net.within(net.intervals.write_lag() / 2, gate_check::list(context, &subject.key())).await;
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
        Change::Opened | Change::Other => RetryRequest::Nothing,
        Change::Ready if context.options.drafts == Drafts::Run => RetryRequest::Nothing,
        _ => RetryRequest::Resume,
    };
    let mut record = context.new_record(subject, Some(event.rules), retry);
    record.min_base = (event.change == Change::Retargeted).then(|| event.pull.base.sha.clone());
    let (pull, earlier, trouble) = match pull {
        Ok(pull) => (pull, earlier, None),
        Err(error @ (Error::Credential(_) | Error::Interrupted)) => return Err(error),
        Err(error) => (event.pull.clone(), Vec::new(), Some(error)),
    };
    let hint = hint.flatten();
    record.commits.extend(hint.as_ref().and_then(|hint| hint.fitting(&pull)));
    Ok(Admission::Open(Box::new(Opening { record, pull: Some(pull), earlier, hint, trouble })))
}

async fn closed(context: &Context, event: &PullEvent) -> Result<Admission> {
    context.check_inputs()?;
    let subject = event.pull.subject();
    let mut gates = earlier_gates(context, &subject).await;
    gates.retain(|gate| gate.mark.key.competes_with(&subject.key()));
    let pinned = gates
        .iter()
        .rev()
        .find_map(|gate| gate.record.clone()?.rules.filter(|rules| rules.commit.is_some()));
    let source = pinned.unwrap_or(context.rules_from(RulesFrom::Target));
    let jobs = cancel::read_listed_jobs(context, &subject, &source).await;
    let runs = cancel::find(context, &subject, &jobs, context.net.now()).await?;
    // Asked after the search, so that the runs of a reopening are not among those found.
    if live_pull(context, event).await?.is_open() {
        let why = "The pull request is open again, so its runs go on.";
        return Ok(Admission::ignore(context, why));
    }
    let cancelled = cancel::cancel(context, &runs).await;
    finish::end_unfinished(context, subject.origin, &subject.head, |_| true, Superseded::Closed)
        .await;
    cancelled?;
    if let Some(mistake) =
        context.systems.azure_mistake.as_ref().or(context.systems.jenkins_mistake.as_ref())
    {
        return Err(Error::Input(mistake.clone()));
    }
    Ok(Admission::ignore(context, "The pull request is closed, and none of its runs goes on."))
}
