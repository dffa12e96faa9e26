//! `command: plan`: the outputs and the job summary, with no check and no run.

use futures_util::future::{OptionFuture, join};

use super::context::Context;
use super::merge::{self, Hint, Merge};
use super::outcome::{Outcome, RenderedReport};
use super::plan_inputs::PlanInputs;
use super::trigger::{Change, Trigger, live_pull, out_of_date};
use crate::error::{Error, Exit};
use crate::gate::{Pull, RetryRequest, RulesFrom, Stop};
use crate::report::{Conclusion, terminal};
use crate::sha::Sha;

pub async fn plan(context: &Context, trigger: Trigger) -> Outcome {
    let log = &context.net.log;
    match try_plan(context, trigger).await {
        Ok(outcome) => outcome,
        Err(Stop::Failed(error)) => Outcome::of_error(log, &error),
        Err(Stop::Decided(decision)) => {
            log.error(&decision.notice);
            Outcome::without_plan(Exit::DidNotPass, Some(decision.conclusion), decision.notice)
        }
        Err(Stop::Superseded(how)) => {
            Outcome::nothing(log, Exit::DidNotPass, &format!("{}.", how.title()))
        }
        Err(_) => Outcome::of_error(
            log,
            &Error::Unavailable("`wait` ended before GitHub made a merge commit".into()),
        ),
    }
}

async fn try_plan(context: &Context, trigger: Trigger) -> Result<Outcome, Stop> {
    context.check_inputs()?;
    let log = &context.net.log;
    let (subject, source, merged) = match trigger {
        Trigger::Nothing(why) => return Ok(Outcome::nothing(log, Exit::Passed, why)),
        Trigger::GroupDestroyed(_) => {
            return Ok(Outcome::nothing(log, Exit::Passed, "The merge group has left the queue."));
        }
        Trigger::Commit(subject) => (subject, RulesFrom::Built, None),
        Trigger::Comment(comment) => {
            let pull = context.github.repository.pull(comment.pull_request).await?;
            (
                pull.subject(),
                RulesFrom::Target,
                Some(wait_for_merge(context, pull, None, None).await?),
            )
        }
        Trigger::PullRequest(event) => {
            let hint =
                OptionFuture::from(event.merge.as_ref().map(|commit| Hint::read(context, commit)));
            let (pull, hint) = join(live_pull(context, &event), hint).await;
            let pull = pull?;
            if let Some(outcome) = out_of_date(context, &event, &pull) {
                return Ok(outcome);
            }
            let min_base = Some(&event.pull.base.sha)
                .filter(|_| matches!(event.change, Change::Retargeted(_)));
            (
                pull.subject(),
                event.rules,
                Some(wait_for_merge(context, pull, min_base, hint.flatten()).await?),
            )
        }
    };
    let (merge, pull) = merged.unzip();
    let record = context.new_record(subject, Some(source), RetryRequest::Nothing);
    let inputs =
        PlanInputs::read(context, &record, merge.as_ref(), context.rules_from(source)).await?;
    let plan = inputs.plan(&record, pull.as_ref())?;
    log.info(&terminal::uncoloured(&plan));
    let report = RenderedReport::new(&plan, None, &record.subject, &inputs.commit);
    let (exit, conclusion) = match plan.is_rejected() {
        true => (Exit::DidNotPass, Some(Conclusion::Failure)),
        false => (Exit::Passed, plan.runs.is_empty().then_some(Conclusion::Neutral)),
    };
    Ok(Outcome {
        exit,
        conclusion,
        outputs: report.outputs,
        summary: format!("## {}\n\n{}", report.title, report.summary),
    })
}

async fn wait_for_merge(
    context: &Context,
    mut pull: Pull,
    min_base: Option<&Sha>,
    mut hint: Option<Hint>,
) -> Result<(Merge, Pull), Stop> {
    let subject = pull.subject();
    let since = context.net.now();
    loop {
        if let Some(how) = pull.supersedes(&subject) {
            return Err(Stop::Superseded(how));
        }
        if let Some(merge) =
            merge::current(context, &subject, &pull, min_base, hint.take().as_ref()).await?
        {
            return Ok((merge, pull));
        }
        merge::pause(context, since).await?;
        pull = context.github.repository.pull(pull.number).await?;
    }
}
