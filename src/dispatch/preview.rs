//! `command: plan`: the outputs and the job summary, with no check and no run.

use std::collections::BTreeSet;

use futures_util::future::{OptionFuture, join};

use super::arrival::{Change, Trigger, live_pull, out_of_date, subject_of};
use super::basis::Basis;
use super::gate::superseded;
use super::merge::{self, Hint, Merge};
use super::outcome::{Outcome, Shown};
use super::{Context, Stop};
use crate::error::{Error, Exit};
use crate::gate::{Source, Subject};
use crate::github::Pull;
use crate::report::{Conclusion, terminal};
use crate::sha::Sha;

pub async fn preview(context: &Context, trigger: Trigger) -> Outcome {
    let log = &context.net.log;
    match plan(context, trigger).await {
        Ok(outcome) => outcome,
        Err(Stop::Failed(error)) => Outcome::of_error(log, &error),
        Err(Stop::Decided(decision)) => {
            log.error(&decision.notice);
            Outcome::without_plan(Exit::DidNotPass, Some(decision.conclusion), decision.notice)
        }
        Err(Stop::Superseded(how)) => Outcome::nothing(log, Exit::DidNotPass, &format!("{how}.")),
        Err(_) => Outcome::of_error(
            log,
            &Error::Unavailable("`wait` ended before GitHub made a merge commit".into()),
        ),
    }
}

async fn plan(context: &Context, trigger: Trigger) -> Result<Outcome, Stop> {
    context.check_inputs()?;
    let log = &context.net.log;
    let (subject, source, merged) = match trigger {
        Trigger::Nothing(why) => return Ok(Outcome::nothing(log, Exit::Passed, why)),
        Trigger::Commit(subject) => (subject, Source::Built, None),
        Trigger::Comment(comment) => {
            let pull = context.github.pull(comment.pull_request).await?;
            (
                subject_of(&pull),
                Source::Target,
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
            let floor = Some(&event.pull.base.sha).filter(|_| event.change == Change::Retargeted);
            (
                subject_of(&pull),
                event.rules,
                Some(wait_for_merge(context, pull, floor, hint.flatten()).await?),
            )
        }
    };
    let (merge, labels) = merged.map(|(merge, pull)| (merge, pull.labels())).unzip();
    let source = context.rules_from(source);
    let basis = Basis::read(context, &subject, merge, None, source).await?;
    let given = BTreeSet::from([context.components.clone()]);
    let plan = basis.plan(&subject, labels.unwrap_or_default(), &given, &BTreeSet::new())?;
    log.info(&terminal::uncoloured(&plan));
    let shown = Shown::new(&plan, None, &subject, &basis.commit);
    let (exit, conclusion) = match plan.is_rejected() {
        true => (Exit::DidNotPass, Some(Conclusion::Failure)),
        false => (Exit::Passed, plan.runs.is_empty().then_some(Conclusion::Neutral)),
    };
    Ok(Outcome {
        exit,
        conclusion,
        outputs: shown.outputs,
        summary: format!("## {}\n\n{}", shown.title, shown.summary),
    })
}

async fn wait_for_merge(
    context: &Context,
    mut pull: Pull,
    floor: Option<&Sha>,
    mut hint: Option<Hint>,
) -> Result<(Merge, Pull), Stop> {
    let (subject, since): (Subject, _) = (subject_of(&pull), context.net.now());
    loop {
        if let Some(how) = superseded(&subject, &pull) {
            return Err(Stop::Superseded(how));
        }
        if let Some(merge) =
            merge::current(context, &subject, &pull, floor, hint.take().as_ref()).await?
        {
            return Ok((merge, pull));
        }
        merge::pause(context, since).await?;
        pull = context.github.pull(pull.number).await?;
    }
}
