//! A replay as text.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::comparison::AzureComparison;
use super::past::PastCommit;
use super::tally::Tally;
use crate::report::terminal::{BAD, BOLD, GOOD};
use crate::text::{count, printable};

/// A column for each tally, and for two their difference. The busiest pipeline comes first.
pub fn table(tallies: &[Tally<'_>]) -> String {
    let row = |label: &str, is_share: bool, value: &dyn Fn(&Tally<'_>) -> Option<usize>| {
        let mut cells = vec![printable(label).into_owned()];
        cells.extend(tallies.iter().map(|tally| match value(tally) {
            Some(number) if is_share => share(number, tally.commits.len()),
            Some(number) => format!("{number}       "),
            None => "-       ".to_owned(),
        }));
        if let [first, second] = tallies {
            let [first, second] = [first, second].map(|tally| value(tally).unwrap_or(0) as i128);
            cells.push(if first == second {
                String::new()
            } else {
                format!("{:+}", second - first)
            });
        }
        cells
    };
    let mut head = vec!["Component".to_owned()];
    head.extend(tallies.iter().map(|tally| printable(tally.name).into_owned()));
    head.extend((tallies.len() == 2).then(|| "Change".to_owned()));

    let names = BTreeSet::from_iter(tallies.iter().flat_map(|tally| tally.started.keys().copied()));
    let mut names = Vec::from_iter(names);
    names.sort_by_cached_key(|name| {
        std::cmp::Reverse(Vec::from_iter(tallies.iter().map(|it| it.started.get(name).copied())))
    });
    let mut rows = vec![head];
    rows.extend(names.iter().map(|name| row(name, true, &|it| it.started.get(name).copied())));
    rows.extend([
        Vec::new(),
        row("Runs, with every matrix row", false, &|tally| Some(tally.runs())),
        row("Commits that run nothing", true, &|tally| Some(tally.without_runs())),
        row("Commits with unowned files", true, &|tally| Some(tally.with_unowned_files)),
    ]);
    aligned(&rows)
}

fn share(number: usize, total: usize) -> String {
    let percent = (200 * number + total) / (2 * total).max(1);
    format!("{number} {:>6}", format!("({percent}%)"))
}

/// What Azure ran beside what each rules file would have, and the failures that they would have skipped.
pub fn beside_azure(commits: &[PastCommit], comparisons: &[AzureComparison<'_>]) -> String {
    let Some(azure) = comparisons.first().map(|it| it.azure).filter(|azure| azure.runs > 0) else {
        return "\nAzure has no run that its triggers started for these commits. It may have deleted them.\n".into();
    };
    let mut rows = vec![vec![String::new(), "Runs".to_owned(), "Hours".to_owned()]];
    let sides = comparisons.iter().map(|comparison| (comparison.name, comparison.planned));
    rows.extend([("Azure's triggers", azure)].into_iter().chain(sides).map(|(name, cost)| {
        vec![printable(name).into_owned(), cost.runs.to_string(), format!("{:.1}", cost.hours())]
    }));
    let compared = count(comparisons[0].compared_commits, "commit");
    let mut out = format!(
        "\nBeside Azure, for the {compared} that its runs reach back to, with their pull requests\n\n{}",
        aligned(&rows)
    );
    for comparison in comparisons {
        let name = printable(comparison.name);
        if comparison.planned.unmeasured_runs > 0 {
            let runs = count(comparison.planned.unmeasured_runs, "run");
            let _ = writeln!(
                out,
                "The hours of {name} leave out {runs} of pipelines that Azure did not run here."
            );
        }
        let missed = commits.iter().zip(&comparison.missed_failures);
        let missed = Vec::from_iter(
            missed.flat_map(|(commit, runs)| runs.iter().map(move |it| (commit, it))),
        );
        let _ = match missed.len() {
            0 => writeln!(out, "\n{GOOD}{name} would have skipped no failed run{GOOD:#}"),
            some => writeln!(
                out,
                "\n{BAD}{name} would have skipped {}{BAD:#}",
                count(some, "failed run")
            ),
        };
        for (commit, run) in missed {
            let line =
                format!("{:.12}  {} ({})  {}", commit.id, run.name, run.event.name(), run.url);
            let _ = writeln!(out, "  {}", printable(&line));
        }
    }
    out
}

fn aligned(rows: &[Vec<String>]) -> String {
    let widest = |column| {
        rows.iter().filter_map(|row| row.get(column)).map(|it: &String| it.chars().count()).max()
    };
    let widths = Vec::from_iter((0..).map_while(widest));
    let mut out = String::new();
    for (index, row) in rows.iter().enumerate() {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
            let padding = " ".repeat(width - cell.chars().count());
            if column == 0 { format!("{cell}{padding}") } else { format!("{padding}{cell}") }
        });
        let style = if index == 0 { BOLD } else { anstyle::Style::new() };
        let _ = writeln!(out, "{style}{}{style:#}", Vec::from_iter(cells).join("   ").trim_end());
    }
    out
}
