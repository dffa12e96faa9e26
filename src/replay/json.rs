//! A replay as JSON. Later versions may add keys, and change none.

use serde_json::{Value, json};

use super::comparison::{AzureComparison, Cost};
use super::past::{PastCommit, PastRun};
use super::tally::Tally;

/// A second rules file's results stand under `compare`, in each row and in the totals.
pub fn json(
    commits: &[PastCommit],
    tallies: &[Tally<'_>],
    comparisons: &[AzureComparison<'_>],
) -> Value {
    let nested = |part: &dyn Fn(&Tally<'_>, Option<&AzureComparison<'_>>) -> Value| {
        let mut parts = tallies.iter().enumerate().map(|(at, it)| part(it, comparisons.get(at)));
        let mut first = parts.next().unwrap_or_default();
        if let Some(second) = parts.next() {
            first["compare"] = second;
        }
        first
    };
    let rows = commits.iter().enumerate().map(|(at, commit)| {
        let mut row = nested(&|tally, comparison| {
            let missed = comparison.into_iter().flat_map(|it| &it.missed_failures[at]);
            let missed = Vec::from_iter(missed.map(|run| failure(run)));
            json!({"runs": tally.commits[at], "missed-failures": missed})
        });
        row["commit"] = json!(commit.id);
        row
    });
    json!({"version": 1, "commits": Vec::from_iter(rows), "totals": nested(&totals)})
}

fn failure(run: &PastRun) -> Value {
    json!({
        "id": run.id,
        "pipeline": run.pipeline,
        "pipeline-name": run.name,
        "event": run.event.name(),
        "url": run.url,
    })
}

fn totals(tally: &Tally<'_>, comparison: Option<&AzureComparison<'_>>) -> Value {
    let hours = |cost: &Cost| (cost.hours() * 1000.0).round() / 1000.0;
    let beside_azure = comparison.map(|it| {
        json!({
            "commits": it.compared_commits,
            "runs": it.azure.runs,
            "hours": hours(&it.azure),
            "planned-runs": it.planned.runs,
            "planned-hours": hours(&it.planned),
            "unmeasured-runs": it.planned.unmeasured_runs,
            "missed-failures": it.missed_failures.iter().map(Vec::len).sum::<usize>(),
        })
    });
    json!({
        "commits": tally.commits.len(),
        "runs": tally.runs(),
        "components": tally.started,
        "commits-without-runs": tally.without_runs(),
        "commits-with-unowned-files": tally.with_unowned_files,
        "azure": beside_azure,
    })
}
