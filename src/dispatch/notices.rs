//! What a gate says besides its report, in Markdown.

use std::collections::BTreeSet;

use crate::gate::waiver::Waiver;
use crate::gate::{Decision, ObservedRun, Origin, Subject, Tracker, comment};
use crate::plan::{Plan, RunId};
use crate::report::{Conclusion, RunView, code, fenced, link};
use crate::rules::Waivers;
use crate::schedule::{Ending, Status};
use crate::sha::Sha;
use crate::text::some_of;

/// <https://docs.github.com/en/pull-requests/how-tos/merge-and-close-pull-requests/troubleshooting-required-status-checks>
pub(super) fn status_on_test_merge(merge: &Sha, names: &[String]) -> String {
    format!(
        "⚠️ The test merge {} has a status from {}. GitHub will judge that commit instead of the head, and may not see this check. Have it reported on the head, or turned off.",
        code(merge.short()),
        some_of(names.iter().map(|name| code(name)), 5, names.len()),
    )
}

pub(super) fn awaiting_approval(head: &Sha) -> Decision {
    let notice = format!(
        "This change comes from a fork, and its runs would get the pipelines' secrets. Once you have reviewed it, and if you can write here, comment:\n\n{}",
        fenced(&comment::approval(head))
    );
    Decision::new(Conclusion::ActionRequired, "Awaiting a maintainer's approval", notice)
}

/// For those of the `due` runs whose `retries` wait for an approval, and which would show no result.
pub(super) fn failed_before_approval(tracker: &Tracker<'_>, due: &[RunId]) -> Option<String> {
    let failed = due.iter().filter(|&&run| tracker.runs[run].has_failed()).filter_map(|&run| {
        Some(link(
            &code(&tracker.plan.runs[run].name),
            Some(&tracker.runs[run].current()?.link.url),
        ))
    });
    let failed = Vec::from_iter(failed);
    let names = some_of(failed.iter().cloned(), 10, failed.len());
    (!failed.is_empty()).then(|| format!("Failed so far, and tried again once approved: {names}."))
}

pub(super) fn two_rules_files([one, other]: [&str; 2]) -> String {
    format!(
        "This check was planned from {} and from {}, and each would erase the other's result. Give each workflow a `check-name` of its own, or give both the same `rules`, and then push again. No run was cancelled.",
        code(one),
        code(other)
    )
}

pub(super) fn unknown_rules_in_force() -> &'static str {
    "This pull request edits the rules, the two versions plan different runs, and its head has no gate to say which is in force. Start the workflow for this head: push again, or close and reopen the pull request."
}

pub(super) fn unplanned_failures(runs: &[&ObservedRun]) -> String {
    let each = |run: &&ObservedRun| link(&code(&run.job.to_string()), Some(&run.link.url));
    format!(
        "Azure also ran {} for this commit, which failed. The rules did not select it, so it does not count here. If this change broke it, the rules lack a path or an edge.",
        some_of(runs.iter().map(each), 10, runs.len())
    )
}

/// The first pair of a run and one that it needs which built different merges, if any did.
pub(super) fn different_merges(tracker: &Tracker<'_>) -> Option<String> {
    let plan = tracker.plan;
    let built = |stage: usize| {
        let own = plan.stages[stage].runs.clone().map(|run| &tracker.runs[run]);
        let own = own.filter(|tracked| tracked.reused().is_none()).filter_map(|it| it.current());
        BTreeSet::from_iter(own.filter(|seen| !seen.is_recalled()).map(|seen| &seen.commit))
    };
    let built = Vec::from_iter((0..plan.stages.len()).map(built));
    plan.stages.iter().zip(&built).find_map(|(stage, own)| {
        stage.needs.iter().find_map(|&need| {
            let (ours, theirs) = own.iter().find_map(|ours| {
                Some((ours, built[need].iter().find(|theirs| theirs != &ours)?))
            })?;
            Some(format!(
                "The runs built different merges, since the target branch moved: {} built {}, and {}, which it needs, built {}.",
                code(&stage.component.name),
                code(ours.short()),
                code(&plan.stages[need].component.name),
                code(theirs.short()),
            ))
        })
    })
}

/// Who signed for each failure that is waived now, and why.
pub(super) fn waived(plan: &Plan<'_>, views: &[RunView], waivers: &[Waiver]) -> Vec<String> {
    let is_waived = |&run: &usize| views[run].is_waived;
    let mut names = BTreeSet::from_iter(
        (0..views.len()).filter(is_waived).map(|run| &plan.stage_of(run).component.name),
    );
    let each = |waiver: &Waiver| {
        let covered = Vec::from_iter(waiver.components.iter().filter(|name| names.remove(*name)));
        let list = some_of(covered.iter().map(|name| code(name)), 10, covered.len());
        let by = code(&waiver.by);
        let reason = match waiver.reason.len() <= 100 && !waiver.reason.contains('\n') {
            true => format!(" {}", code(&waiver.reason)),
            false => format!("\n\n{}", fenced(&waiver.reason)),
        };
        (!covered.is_empty()).then(|| format!("{by} waived {list}:{reason}"))
    };
    waivers.iter().rev().filter_map(each).collect()
}

/// What the author of a failed gate can do: one line, and the line that waives if that is allowed.
pub(super) fn next_step(
    plan: &Plan<'_>,
    views: &[RunView],
    subject: &Subject,
    waivers: Waivers,
) -> String {
    let failed = Vec::from_iter((0..views.len()).filter(|&run| views[run].status.is_failure()));
    let is_cancelled = |&run: &usize| views[run].status == Status::Ended(Ending::Cancelled);
    let causes = Vec::from_iter(failed.iter().copied().filter(|run| !is_cancelled(run)));
    let all = |test: fn(&RunView) -> bool| causes.iter().all(|&run| test(&views[run]));
    let again = match subject.origin {
        Origin::PullRequest(_) => "comment `/azure-ci retry`",
        Origin::MergeGroup => "add the pull request to the queue again",
        _ => "re-run the job",
    };
    let names_of = |runs: &[usize]| {
        let names =
            BTreeSet::from_iter(runs.iter().map(|&run| &*plan.stage_of(run).component.name));
        some_of(names.iter().map(|name| code(name)), 5, names.len())
    };
    let (shared, own): (Vec<_>, Vec<_>) =
        causes.iter().partition(|&&run| views[run].also_fails_on_target());
    let branch = code(subject.branch());
    let is_lost = |view: &RunView| {
        let mut steps = view.details.failed_steps().peekable();
        steps.peek().is_some() && steps.all(|problem| problem.lost_agent)
            || view.status == Status::Ended(Ending::Deleted)
    };
    let advice = if causes.is_empty() {
        format!("A run was cancelled. To try it again, {again}.")
    } else if own.is_empty() {
        format!("What failed here also fails on {branch}. Once that is mended, {again}.")
    } else if all(is_lost) {
        format!(
            "A run or its agent was lost, so it says nothing of this change. To try again, {again}."
        )
    } else if all(|view| view.status == Status::Ended(Ending::TimedOut)) {
        format!("A run took longer than its `timeout`. Raise that in the rules, or {again}.")
    } else if all(|view| matches!(view.status, Status::Ended(Ending::Refused(_)))) {
        format!("A run could not be queued. Correct the rules or the pipeline, and then {again}.")
    } else if !shared.is_empty() {
        format!(
            "Fix {} and push. What failed in {} also fails on {branch}; once that is mended, {again}.",
            names_of(&own),
            names_of(&shared)
        )
    } else {
        format!("Fix the failure below and push. If this change did not cause it, {again}.")
    };
    let names = BTreeSet::from_iter(causes.iter().map(|&run| &*plan.stage_of(run).component.name));
    if waivers == Waivers::None || names.is_empty() || subject.origin.pull_request().is_none() {
        return format!("**Next:** {advice}");
    }
    let names = Vec::from_iter(names.into_iter().take(10)).join(" ");
    format!(
        "**Next:** {advice}\n\n<details><summary>Someone with the role <code>{}</code> can waive a failure</summary>\n\nComment this, with a reason on the next line:\n\n{}\n\n</details>",
        waivers.name(),
        fenced(&comment::waiver_line(&subject.head, &names))
    )
}
