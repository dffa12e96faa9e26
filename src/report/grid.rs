//! A matrix's runs in Markdown: a grid for two axes, and otherwise a table.

use super::escape::{code, row, table_head};
use super::page::BoundedPage;
use super::view::RunView;
use super::wording::linked_result;
use crate::plan::{Plan, RunId, Stage};

pub fn write(
    page: &mut BoundedPage,
    plan: &Plan<'_>,
    stage: &Stage<'_>,
    views: Option<&[RunView]>,
) {
    let Some(matrix) = &stage.component.matrix else { return };
    let heading = format!("### {}\n\n", code(&stage.component.name));
    let cell = |run: RunId| match views {
        Some(views) => linked_result(plan, &views[run]),
        None if plan.runs[run].may_fail => "may fail".to_owned(),
        None => "required".to_owned(),
    };
    let worst = |runs: &[Option<RunId>]| {
        runs.iter().flatten().filter_map(|&run| Some(views?[run].grade())).min()
    };
    if let [first, second] = &matrix.axes[..] {
        // GPUs go down the side, and failing that the longer axis, to keep the grid narrow.
        let rank = |axis: &crate::rules::Axis| {
            (axis.key.to_lowercase().contains("gpu"), axis.values.len())
        };
        let (down, across) =
            if rank(second) > rank(first) { (second, first) } else { (first, second) };
        let mut lines = Vec::new();
        for side in &down.values {
            let in_line: Vec<RunId> = stage
                .runs
                .clone()
                .filter(|&run| plan.runs[run].row.get(&down.key) == Some(side))
                .collect();
            let under = |top| {
                in_line
                    .iter()
                    .copied()
                    .find(|&run| plan.runs[run].row.get(&across.key) == Some(top))
            };
            let runs: Vec<Option<RunId>> = if in_line.is_empty() {
                Vec::new()
            } else {
                across.values.iter().map(|top| under(top)).collect()
            };
            let cells = (0..across.values.len().min(256))
                .map(|index| runs.get(index).copied().flatten().map(cell).unwrap_or_default());
            let has_failure = worst(&runs) == Some(super::view::Grade::Failed);
            lines.push((!has_failure, row([code(&side.to_string())].into_iter().chain(cells))));
        }
        lines.sort_by_key(|(is_calm, _)| *is_calm);
        let corner = format!("{} / {}", code(&down.key), code(&across.key));
        let head = Vec::from_iter(
            [corner]
                .into_iter()
                .chain(across.values.iter().take(256).map(|top| code(&top.to_string()))),
        );
        page.lines(&(heading + &table_head(&head)), lines.into_iter().map(|(_, line)| line));
        return;
    }
    let mut runs = Vec::from_iter(stage.runs.clone());
    runs.sort_by_key(|&run| worst(&[Some(run)]));
    let lines = runs.into_iter().map(|run| row([code(&plan.runs[run].row.label()), cell(run)]));
    page.lines(&(heading + &table_head(&["Row", "Result"])), lines);
}
