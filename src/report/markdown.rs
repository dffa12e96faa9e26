//! The gate, a run's own check, the job summary and a bare plan, in Markdown.

use super::escape::{code, row, table_head};
use super::page::BoundedPage;
use super::view::{Grade, RunView};
use super::wording::{self, linked_label, linked_result};
use super::{details, grid, mermaid};
use crate::plan::{Plan, PlannedComponent, RunId};
use crate::schedule::Status;
use crate::text::{count, elapsed, some_of};

/// GitHub takes 65,535 bytes. The rest is left for redaction, which can lengthen text.
pub const CHECK_BYTES: usize = 62_000;
/// GitHub drops a job summary of over 1 MiB.
const SUMMARY_BYTES: usize = 900_000;

/// A plan and, once it is under way, its runs.
#[derive(Clone, Copy)]
pub struct Report<'a> {
    pub plan: &'a Plan<'a>,
    /// By run.
    pub views: Option<&'a [RunView]>,
}

impl Report<'_> {
    pub fn title(&self) -> String {
        match self.views {
            Some(views) if !views.is_empty() => {
                let own = views.iter().filter(|view| view.reused_from.is_none());
                match own.map(|view| u64::from(view.attempt.saturating_sub(1))).sum::<u64>() {
                    0 => wording::tally(views.iter()),
                    1 => format!("{}, with 1 retry", wording::tally(views.iter())),
                    retries => format!("{}, with {retries} retries", wording::tally(views.iter())),
                }
            }
            _ => wording::plan_headline(self.plan),
        }
    }

    /// When not everything fits, failures stay.
    pub fn body(&self, bytes: usize) -> String {
        let footer = self.footer();
        let mut page = BoundedPage::new(bytes.saturating_sub(footer.len()));
        self.write_failures(&mut page);
        let mut entries = Vec::from_iter(&self.plan.components);
        entries.sort_by_cached_key(|entry| {
            self.worst(self.plan.runs_building(entry.id)).unwrap_or(Grade::Success)
        });
        let lines = entries.iter().map(|entry| {
            row([
                code(&entry.component.name),
                wording::why(self.plan, entry, code),
                self.outcome(entry),
            ])
        });
        let last_column = if self.views.is_some() { "Result" } else { "Runs" };
        page.lines(
            &format!("### Components\n\n{}", table_head(&["Component", "Why", last_column])),
            lines,
        );
        let mut stages = Vec::from_iter(&self.plan.stages);
        stages.sort_by_cached_key(|stage| self.worst(stage.runs.clone()));
        for stage in stages {
            grid::write(&mut page, self.plan, stage, self.views);
        }
        if self.plan.components.is_empty() {
            page.block("No component is selected.");
        }
        page.finish() + &footer
    }

    /// The body, then the graph and the times.
    pub fn job_summary(&self) -> String {
        let mut page = BoundedPage::new(SUMMARY_BYTES);
        page.block(&self.body(SUMMARY_BYTES * 2 / 3));
        if let Some(graph) = mermaid::for_github(self.plan, self.views) {
            page.block(&format!("### Order\n\n```mermaid\n{graph}```"));
        }
        let time = |duration: Option<_>| duration.map(elapsed).unwrap_or_default();
        let runs = self.plan.runs.iter().zip(self.views.unwrap_or_default());
        let lines = runs.map(|(run, view)| {
            row([code(&run.name), linked_label(view), time(view.queued_for), time(view.ran_for)])
        });
        page.lines(
            &format!("### Times\n\n{}", table_head(&["Run", "Result", "Queued for", "Ran for"])),
            lines,
        );
        page.finish()
    }

    fn worst(&self, runs: impl Iterator<Item = RunId>) -> Option<Grade> {
        let views = self.views?;
        runs.map(|run| views[run].grade()).min()
    }

    fn write_failures(&self, page: &mut BoundedPage) {
        let runs = self.plan.runs.iter().zip(self.views.unwrap_or_default());
        let mut troubled = Vec::from_iter(runs.filter(|(_, view)| {
            matches!(view.grade(), Grade::Failed | Grade::Warning) || view.is_flake()
        }));
        // Runs that fail-fast cancelled come after the one that failed, and the author's own failures first.
        troubled.sort_by_key(|(_, view)| {
            let was_cancelled = view.status == Status::Ended(crate::schedule::Ending::Cancelled);
            (view.grade(), was_cancelled, view.also_fails_on_target())
        });
        let lines = troubled.iter().map(|(run, view)| {
            let baseline = view.details.baseline.as_ref().map(|it| format!(". {}", it.headline()));
            let flake = view.is_flake().then(|| ". An earlier attempt failed.".to_owned());
            let result = linked_result(self.plan, view);
            format!("- {}: {result}{}", code(&run.name), baseline.or(flake).unwrap_or_default())
        });
        let has_failure = troubled.iter().any(|(_, view)| view.grade() == Grade::Failed);
        page.lines(if has_failure { "### Failures\n" } else { "### Warnings\n" }, lines);
        // Logs may take half of what is left, so that the components still fit.
        let floor = page.room() / 2;
        for (run, view) in troubled {
            let mut heading = format!("#### {}\n\n", code(&run.name));
            for block in details::blocks(&view.details) {
                if page.room() >= floor + heading.len() + block.len() {
                    page.block(&(std::mem::take(&mut heading) + &block));
                }
            }
        }
    }

    fn outcome(&self, entry: &PlannedComponent<'_>) -> String {
        let plan = self.plan;
        let runs = Vec::from_iter(plan.runs_building(entry.id));
        let built_by = wording::built_by(plan, entry, code);
        let result = match (&runs[..], self.views) {
            ([], _) => {
                return format!("⚪ Not run ({})", code(entry.idle.as_deref().unwrap_or_default()));
            }
            ([first, ..], None) => {
                return built_by
                    .unwrap_or_else(|| wording::what_runs(plan, plan.stage_of(*first), code));
            }
            ([only], Some(views)) => linked_result(plan, &views[*only]),
            (_, Some(views)) => {
                let symbol = self.worst(runs.iter().copied()).map_or("", Grade::symbol);
                format!("{symbol} {}", wording::tally(runs.iter().map(|&run| &views[run])))
            }
        };
        let idle = entry.component.disabled.as_ref().and(entry.idle.as_deref()).map(code);
        Vec::from_iter([Some(result), built_by, idle].into_iter().flatten()).join(", ")
    }

    fn footer(&self) -> String {
        let plan = self.plan;
        let mut footer = BoundedPage::new(8000);
        if plan.is_rejected() {
            footer.block(wording::REJECTED);
        }
        let unowned = plan.unowned.first.iter().map(|file| format!("- {}", code(file)));
        let rest = Some(plan.unowned.count - plan.unowned.first.len())
            .filter(|rest| *rest > 0)
            .map(|rest| format!("- and {rest} more"));
        if !plan.removed.is_empty() {
            footer.block(&format!(
                "Removed from the rules: {}",
                some_of(plan.removed.iter().map(|name| code(name)), 10, plan.removed.len())
            ));
        }
        footer.lines(
            &format!("### No rule owns {}\n", count(plan.unowned.count, "changed file")),
            unowned.chain(rest),
        );
        Some(footer.finish())
            .filter(|text| text.len() > 1)
            .map(|text| format!("\n{text}"))
            .unwrap_or_default()
    }
}

/// The title and summary of a run's own check. The link comes first, as GitHub may drop `details_url`.
pub fn run_check(plan: &Plan<'_>, run: RunId, view: &RunView) -> (String, String) {
    let mut page = BoundedPage::new(CHECK_BYTES);
    page.block(&format!(
        "{} in {}",
        linked_result(plan, view),
        code(&plan.stage_of(run).job.to_string())
    ));
    if let Some(baseline) = &view.details.baseline {
        page.block(&baseline.headline());
    }
    if let (Some(queued), Some(ran)) = (view.queued_for, view.ran_for) {
        page.block(&format!("Queued for {}, ran for {}.", elapsed(queued), elapsed(ran)));
    }
    details::blocks(&view.details).for_each(|block| page.block(&block));
    let title = match view.status {
        Status::NotRun(_) => super::terminal::result(plan, view),
        _ => wording::label(view).to_owned(),
    };
    (title, page.finish())
}

/// The name and summary of a check for each pipeline that has no run of its own in the plan.
pub fn unplanned_checks<'a>(plan: &'a Plan<'a>) -> impl Iterator<Item = (String, String)> {
    let components = plan.rules.components.iter().enumerate().filter(|(id, component)| {
        let stages = plan.stages_building(*id);
        component.job.is_some() && stages.iter().all(|&stage| plan.stages[stage].id != *id)
    });
    components.flat_map(|(id, component)| {
        let why = match plan.components.iter().find(|entry| entry.id == id) {
            None => "not selected by this change".to_owned(),
            Some(entry) => wording::built_by(plan, entry, code)
                .unwrap_or_else(|| code(entry.idle.as_deref().unwrap_or_default())),
        };
        component.rows().map(move |row| (component.run_name(row), format!("Not run: {why}.")))
    })
}

/// `deeds` are pairs of a subject and what was done about it.
pub fn sweep_summary(headline: &str, deeds: &[(String, String)]) -> String {
    let mut page = BoundedPage::new(SUMMARY_BYTES);
    page.block(&format!("## {headline}"));
    let lines = deeds.iter().map(|(subject, deed)| row([code(subject), code(deed)]));
    page.lines(&table_head(&["Gate", "What was done"]), lines);
    if deeds.is_empty() {
        page.block("No gate needed anything.");
    }
    page.finish()
}
