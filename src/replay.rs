//! How often each pipeline runs over many plans.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use crate::changes::Changes;
use crate::plan::{Owners, Plan, Request};
use crate::report::terminal::BOLD;
use crate::rules::{Occasion, Rules};
use crate::text::printable;

pub struct Tally<'a> {
    /// The rules file as the user knows it.
    name: &'a str,
    owners: Owners<'a>,
    /// By component, the changes for which its own pipeline runs.
    started: BTreeMap<&'a str, usize>,
    changes: usize,
    runs: usize,
    without_runs: usize,
    with_unowned_files: usize,
}

impl<'a> Tally<'a> {
    pub fn new(name: &'a str, rules: &'a Rules) -> Self {
        let runnable = rules.components.iter().filter(|component| component.job.is_some());
        Self {
            name,
            owners: Owners::new(rules),
            started: runnable.map(|component| (component.name.as_str(), 0)).collect(),
            changes: 0,
            runs: 0,
            without_runs: 0,
            with_unowned_files: 0,
        }
    }

    pub fn add(
        &mut self,
        changes: &Changes,
        rules_paths: &[String],
        occasion: &Occasion,
    ) -> Result<(), crate::plan::TooLarge> {
        let request = Request {
            changes: Some(changes),
            rules_paths,
            rules_change: None,
            requested: &[],
            occasion,
        };
        let plan = Plan::with(&mut self.owners, &request)?;
        let stages = if plan.is_rejected() { &[][..] } else { &plan.stages };
        for stage in stages {
            *self.started.entry(&stage.component.name).or_default() += 1;
            self.runs += stage.runs.len();
        }
        self.changes += 1;
        self.without_runs += usize::from(stages.is_empty());
        self.with_unowned_files += usize::from(plan.unowned.count > 0);
        Ok(())
    }

    fn share(&self, number: usize) -> String {
        let percent = (200 * number + self.changes) / (2 * self.changes).max(1);
        format!("{number} {:>6}", format!("({percent}%)"))
    }
}

/// A column for each tally, and for two their difference. The busiest pipeline comes first.
pub fn table(tallies: &[Tally<'_>]) -> String {
    let row = |label: &str, is_share: bool, value: &dyn Fn(&Tally<'_>) -> Option<usize>| {
        let mut cells = vec![printable(label).into_owned()];
        cells.extend(tallies.iter().map(|tally| match value(tally) {
            Some(number) if is_share => tally.share(number),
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
        row("Runs, with every matrix row", false, &|tally| Some(tally.runs)),
        row("Commits that run nothing", true, &|tally| Some(tally.without_runs)),
        row("Commits with unowned files", true, &|tally| Some(tally.with_unowned_files)),
    ]);
    aligned(&rows)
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
