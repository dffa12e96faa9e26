//! The phrases that several formats share. `quote` makes a user's text safe for the format at hand.

use super::escape::{code, link};
use super::view::{Grade, RunView};
use crate::plan::{Files, Plan, PlannedComponent, Reason, Stage};
use crate::rules::StartedBy;
use crate::schedule::{Ending, Status};
use crate::text::{count, some_of};

pub type Quote = fn(&str) -> String;

pub fn files(files: &Files, shown: usize, quote: Quote) -> String {
    some_of(files.first.iter().map(|file| quote(file)), shown, files.count)
}

/// Why a component is in the plan.
pub fn why(plan: &Plan<'_>, entry: &PlannedComponent<'_>, quote: Quote) -> String {
    let via = || {
        let names = plan.via(entry);
        some_of(names.iter().map(|name| quote(name)), 5, names.len())
    };
    match entry.reason {
        Reason::Requested => "requested".to_owned(),
        Reason::Changed => format!("changed: {}", files(&entry.files, 3, quote)),
        Reason::Rules => "its rules changed".to_owned(),
        Reason::RunAll if plan.run_all.count == 0 => {
            "everything runs, as there is no diff".to_owned()
        }
        Reason::RunAll => format!("everything runs for {}", files(&plan.run_all, 1, quote)),
        Reason::Downstream => format!("downstream of {}", via()),
        Reason::Upstream => format!("upstream of {}", via()),
    }
}

/// A stage's job, who starts it, and what it waits for.
pub fn what_runs(plan: &Plan<'_>, stage: &Stage<'_>, quote: Quote) -> String {
    let names = stage
        .needs
        .iter()
        .chain(&stage.after)
        .map(|&other| quote(&plan.stages[other].component.name));
    let job = quote(&stage.job.to_string());
    let starter = match stage.started_by {
        StartedBy::Azure => ", started by Azure",
        StartedBy::Dispatcher if plan.rules.leaves_any_to_azure => ", started by the dispatcher",
        StartedBy::Dispatcher => "",
    };
    match stage.needs.len() + stage.after.len() {
        0 => format!("{job}{starter}"),
        total => format!("{job}{starter}, after {}", some_of(names, 8, total)),
    }
}

/// The components whose pipelines build this one for it, if any do.
pub fn built_by(plan: &Plan<'_>, entry: &PlannedComponent<'_>, quote: Quote) -> Option<String> {
    let stages = plan.stages_building(entry.id);
    let others =
        stages.iter().map(|&stage| &plan.stages[stage]).filter(|stage| stage.id != entry.id);
    let mut names = others.map(|stage| quote(&stage.component.name)).peekable();
    names.peek().is_some().then(|| format!("built by {}", some_of(names, 5, stages.len())))
}

pub fn plan_headline(plan: &Plan<'_>) -> String {
    let runs = if plan.runs.is_empty() {
        "Nothing to run".to_owned()
    } else {
        count(plan.runs.len(), "run")
    };
    match plan.changed_files {
        _ if plan.is_rejected() => {
            format!("No rule owns {}", count(plan.unowned.count, "changed file"))
        }
        None => runs,
        Some(0) if !plan.runs.is_empty() => runs,
        Some(files) if plan.ignored > 0 => {
            format!("{runs} for {} ({} ignored)", count(files, "changed file"), plan.ignored)
        }
        Some(files) => format!("{runs} for {}", count(files, "changed file")),
    }
}

pub const REJECTED: &str = "The rules say `unowned: fail`, so nothing runs. Add these files to a component's `paths`, or to `ignore`.";

/// "1 failed, 2 not run, 7 passed".
pub fn tally<'a>(views: impl Iterator<Item = &'a RunView> + Clone) -> String {
    let phrase = |view: &RunView| match (view.grade(), &view.status) {
        (Grade::Failed, _) => 0,
        (Grade::NotRun, Status::Unfinished) if view.link.is_some() => 4,
        (Grade::NotRun, _) => 1,
        (_, Status::Tolerated(_)) if view.is_waived => 7,
        (_, Status::Tolerated(_)) => 2,
        (Grade::Warning, _) => 3,
        (_, Status::Unfinished) => 4,
        (Grade::Pending, _) => 5,
        (Grade::Success, _) => 6,
    };
    let phrases = [
        "failed",
        "not run",
        "failed but allowed to",
        "succeeded with issues",
        "unfinished",
        "waiting",
        "passed",
        "waived",
    ];
    let counts = phrases
        .iter()
        .enumerate()
        .map(|(index, words)| (views.clone().filter(|view| phrase(view) == index).count(), words));
    Vec::from_iter(
        counts.filter(|(number, _)| *number > 0).map(|(number, words)| format!("{number} {words}")),
    )
    .join(", ")
}

/// A run's status in two or three words, none of them a user's.
pub fn label(view: &RunView) -> &'static str {
    match &view.status {
        Status::Unfinished if view.is_abandoned && view.link.is_some() => "No result",
        status if view.is_abandoned && !status.is_final() => "Not run",
        Status::WaitingFor(_) | Status::WaitingForTurn => "Waiting",
        Status::Unfinished => "In progress",
        Status::NotRun(_) => "Not run",
        Status::Tolerated(_) if view.is_waived => "Failed, and waived",
        Status::Tolerated(_) => "Allowed failure",
        Status::Ended(Ending::Passed) => "Passed",
        Status::Ended(Ending::PassedWithIssues) => "Succeeded with issues",
        Status::Ended(Ending::Failed(_)) => "Failed",
        Status::Ended(Ending::Cancelled) => "Cancelled",
        Status::Ended(Ending::TimedOut) => "Timed out",
        Status::Ended(Ending::Deleted) => "Deleted",
        Status::Ended(Ending::Refused(_)) => "Not queued",
    }
}

/// What there is to add to the label.
pub fn remarks(plan: &Plan<'_>, view: &RunView, quote: Quote) -> Vec<String> {
    let status = match &view.status {
        status if view.is_abandoned && !status.is_final() => None,
        Status::WaitingFor(stage) => {
            Some(format!("for {}", quote(&plan.stages[*stage].component.name)))
        }
        Status::WaitingForTurn => Some("for its turn under max-parallel".to_owned()),
        Status::Unfinished => view.activity.clone(),
        Status::NotRun(culprit) => Some(format!("{} failed", quote(&plan.runs[*culprit].name))),
        Status::Ended(Ending::Refused(reason)) | Status::Tolerated(Ending::Refused(reason)) => {
            Some(quote(reason))
        }
        Status::Ended(Ending::Failed(Some(word)))
        | Status::Tolerated(Ending::Failed(Some(word))) => Some(quote(word)),
        Status::Tolerated(Ending::TimedOut) => Some("timed out".to_owned()),
        Status::Tolerated(Ending::Deleted) => Some("deleted".to_owned()),
        _ => None,
    };
    let skipped = &view.details.skipped_stages;
    let others = [
        view.is_triggered.then(|| "started by Azure".to_owned()),
        (view.attempt > 1).then(|| format!("attempt {}", view.attempt)),
        view.reused_from.as_ref().map(|commit| format!("reused from {}", quote(commit))),
        (!skipped.is_empty()).then(|| {
            format!(
                "skipped {}",
                some_of(skipped.iter().map(|stage| quote(stage)), 10, skipped.len())
            )
        }),
    ];
    [status].into_iter().chain(others).flatten().collect()
}

/// The label, as given, with its remarks.
pub fn result(plan: &Plan<'_>, view: &RunView, label: &str, quote: Quote) -> String {
    match &remarks(plan, view, quote)[..] {
        [] => label.to_owned(),
        remarks => format!("{label} ({})", remarks.join("; ")),
    }
}

/// In Markdown, linked to the run.
pub fn linked_label(view: &RunView) -> String {
    format!("{} {}", view.grade().symbol(), link(label(view), view.url()))
}

pub fn linked_result(plan: &Plan<'_>, view: &RunView) -> String {
    result(plan, view, &linked_label(view), code)
}
