//! Runs and gates that nobody waits for any more.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::gate::{gates_among, is_out_of_reach};
use super::{Context, WIDTH, basis, posted_checks};
use crate::error::Result;
use crate::gate::{CheckMark, GateCheck, Key, ObservedRun, Origin, RulesSource, Subject};
use crate::github::{CheckState, Progress};
use crate::net::together;
use crate::report::Conclusion;
use crate::rules::{Job, Rules};
use crate::sha::Sha;
use crate::systems::Search;
use crate::time::{MINUTE, earlier};

/// Each costs a request in every search.
const MOST_LISTED_JOBS: usize = 100;

/// Azure lists its runs across pipelines. The other systems are asked job by job.
pub(super) fn listed_jobs(rules: &Rules) -> Vec<Job> {
    let jobs = rules.components.iter().filter_map(|component| component.job.as_ref());
    let jobs =
        BTreeSet::from_iter(jobs.filter(|job| !crate::systems::traits_of(job).lists_across_jobs));
    jobs.into_iter().take(MOST_LISTED_JOBS).cloned().collect()
}

/// None if the rules cannot be read.
pub(super) async fn read_listed_jobs(
    context: &Context,
    subject: &Subject,
    source: &RulesSource,
) -> Vec<Job> {
    let rules = basis::read_rules(context, subject, &subject.head, source).await;
    rules.map(|(rules, _)| listed_jobs(&rules)).unwrap_or_default()
}

/// A search reaches back further than it must, for clocks that differ.
pub(super) fn search<'a>(subject: &'a Subject, jobs: &'a [Job], since: Timestamp) -> Search<'a> {
    Search { subject: Some(subject), jobs, since: earlier(since, 10 * MINUTE) }
}

/// Whether the subject's gate has a say over the run. Only pull requests supersede their own.
pub(super) fn is_within(subject: &Subject, run: &ObservedRun) -> bool {
    let key = &run.mark.key;
    key.origin == subject.origin && (key.origin.pull_request().is_some() || *key == subject.key())
}

pub(super) async fn find(
    context: &Context,
    subject: &Subject,
    jobs: &[Job],
    since: Timestamp,
) -> Result<Vec<ObservedRun>> {
    let (found, mut errors) = context.systems.find(&search(subject, jobs, since), &[]).await?;
    let runs = Vec::from_iter(found.ours.into_iter().filter(|run| is_within(subject, run)));
    match errors.pop() {
        Some(error) if runs.is_empty() => return Err(error),
        Some(error) => context.net.warn_of("look for runs", &error),
        None => {}
    }
    Ok(runs)
}

/// Tries each that is still going, and gives the first error.
pub(super) async fn cancel<'a>(
    context: &Context,
    runs: impl IntoIterator<Item = &'a ObservedRun>,
) -> Result<()> {
    let cancelled = runs.into_iter().filter(|run| run.is_going()).map(async |run| {
        context.systems.of(&run.job)?.cancel(run).await?;
        context.net.log.info(&format!("Cancelled {}", run.link.url));
        Ok(())
    });
    together(if context.net.is_shutting_down() { 25 * WIDTH } else { WIDTH }, cancelled)
        .await
        .into_iter()
        .collect()
}

/// Takes the runs that have ended out of the sweep's sight.
pub(super) async fn release<'a>(
    context: &Context,
    runs: impl IntoIterator<Item = &'a ObservedRun>,
) {
    let done = runs.into_iter().filter(|run| run.is_open && run.state.has_ended());
    let released =
        together(WIDTH, done.map(async |run| context.systems.of(&run.job)?.mark_done(run).await));
    // What is left, the next sweep releases.
    context.net.within(context.net.intervals.retry_window(), released).await;
}

pub(super) async fn end_gate(
    context: &Context,
    gate: &GateCheck,
    conclusion: Conclusion,
    title: &str,
) -> Result<()> {
    context.github.update_check(gate.id, &ended(gate, conclusion, title)).await.map(drop)
}

/// With the gate's record, which a later gate for the same head still reads.
fn ended(gate: &GateCheck, conclusion: Conclusion, title: &str) -> CheckState {
    let mut state = CheckState::new(Progress::Ended(conclusion), title, &format!("{title}."));
    state.output.text = gate.record.as_ref().map(|record| record.encode());
    state
}

/// Ends the unfinished gates before `newest` with its verdict, or as cancelled if they had another target.
pub(super) async fn end_earlier(
    context: &Context,
    earlier: &[&GateCheck],
    newest: &Key,
    verdict: Conclusion,
) {
    let ended = earlier.iter().filter(|gate| gate.conclusion.is_none()).map(async |gate| {
        let conclusion = if gate.mark.key == *newest { verdict } else { Conclusion::Cancelled };
        end_gate(context, gate, conclusion, "A newer check of this name took over").await
    });
    for result in together(WIDTH, ended).await {
        context.net.tolerate("end an earlier gate", result);
    }
}

/// Ends those of a former head's unfinished gates that are `wanted`.
pub(super) async fn end_gates(
    context: &Context,
    origin: Origin,
    head: &Sha,
    wanted: impl Fn(&GateCheck) -> bool,
    why: &str,
) {
    let ended = async {
        let mut checks = context.github.checks(head, Some(&context.gate_name(origin))).await?;
        checks.retain(|check| context.github.is_own(check));
        for gate in gates_among(context, head, &checks) {
            if gate.mark.key.origin == origin && gate.conclusion.is_none() && wanted(&gate) {
                end_superseded(context, &gate, why).await?;
            }
        }
        Ok(())
    };
    context.net.tolerate("end a superseded gate", ended.await);
}

pub(super) async fn end_superseded(context: &Context, gate: &GateCheck, why: &str) -> Result<()> {
    match end_gate(context, gate, Conclusion::Cancelled, why).await {
        Err(error) if is_out_of_reach(&error) => {
            let mark = CheckMark { nonce: context.net.random(), ..gate.mark.clone() };
            let (name, state) =
                (context.gate_name(mark.key.origin), ended(gate, Conclusion::Cancelled, why));
            context
                .github
                .create_check(&mark.key.head, &name, &mark.external_id(context.scope), &state)
                .await?;
        }
        other => other?,
    }
    let listed = posted_checks::list(context, &gate.mark.key, gate.app).await?;
    // Those of another target go too, since this gate may have hidden theirs.
    let open = listed.iter().filter(|(_, check)| check.conclusion().is_none());
    let open = open.map(|(_, check)| (check.id, Some(check.name.clone()))).collect();
    posted_checks::close(context, &gate.mark.key, open, Conclusion::Cancelled, why).await;
    Ok(())
}

/// For the heads whose runs were just cancelled.
pub(super) async fn end_former_heads(
    context: &Context,
    subject: &Subject,
    cancelled: &[ObservedRun],
) {
    let heads =
        cancelled.iter().map(|run| &run.mark.key.head).filter(|head| **head != subject.head);
    // One with a job ends itself, and keeps its report.
    for head in BTreeSet::from_iter(heads).into_iter().take(3) {
        end_gates(
            context,
            subject.origin,
            head,
            GateCheck::is_detached,
            "A newer commit was pushed",
        )
        .await;
    }
}
