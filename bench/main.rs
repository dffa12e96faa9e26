//! Measures time, memory and requests, and prints the tables of docs/performance.md.

#[allow(dead_code)]
#[path = "../tests/it/fakes/mod.rs"]
mod fakes;
#[allow(dead_code, unused_imports)]
#[path = "../tests/it/action/story/mod.rs"]
mod story;

mod busy_repository;
mod jobs;
mod limits;
mod manifests;
mod measure;
mod planning;
mod shapes;
mod sweeps;
mod table;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, builder::PossibleValuesParser};

use measure::Timer;
use table::{Column, Table};

/// A named piece of work. It checks its result, and panics if that is wrong.
#[derive(Clone, Copy)]
enum Case {
    /// Runs each binary that is given.
    Timed(&'static str, fn(&Timer, &mut Column)),
    /// Runs this checkout's source in virtual time.
    Counted(&'static str, fn(&mut Column)),
}

impl Case {
    fn name(self) -> &'static str {
        let (Self::Timed(name, _) | Self::Counted(name, _)) = self;
        name
    }
}

const GROUPS: [(&str, &[Case]); 7] = [
    ("jobs", jobs::CASES),
    ("busy-repository", busy_repository::CASES),
    ("sweeps", sweeps::CASES),
    ("patterns", planning::PATTERN_CASES),
    ("graphs", planning::GRAPH_CASES),
    ("manifests", manifests::CASES),
    ("limits", limits::CASES),
];

/// Prints Markdown tables. Exits with 1 if a result is wrong or a target is missed.
#[derive(Parser)]
struct Options {
    /// The groups or cases to run [default: all]
    #[arg(value_name = "NAME", value_parser = names())]
    only: Vec<String>,
    /// The binary to time. Give several to compare them, a column each
    #[arg(long = "binary", value_name = "PATH", value_parser = existing_file)]
    #[arg(default_value = env!("CARGO_BIN_EXE_dispatch-azure-ci"))]
    binaries: Vec<PathBuf>,
    /// How many runs a median is taken of
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u8).range(1..))]
    repeats: u8,
    /// `cargo bench` passes this.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

fn names() -> PossibleValuesParser {
    let cases = GROUPS.iter().flat_map(|(_, cases)| *cases).map(|case| case.name());
    PossibleValuesParser::new(GROUPS.iter().map(|(group, _)| *group).chain(cases))
}

fn existing_file(path: &str) -> std::io::Result<PathBuf> {
    std::fs::canonicalize(path)
}

fn column(case: Case, fill: impl FnOnce(&mut Column)) -> Column {
    let mut column = Column::default();
    if catch_unwind(AssertUnwindSafe(|| fill(&mut column))).is_err() {
        column.problems.push(format!("WRONG: the case {} failed its check", case.name()));
    }
    column
}

fn main() -> ExitCode {
    let Options { only, binaries, repeats, .. } = Options::parse();
    let is_wanted = |name| only.is_empty() || only.iter().any(|it| it == name);
    let mut problems = Vec::new();
    for (group, cases) in GROUPS {
        let mut table = None;
        for &case in cases.iter().filter(|case| is_wanted(group) || is_wanted(case.name())) {
            let table = table.get_or_insert_with(|| Table::begin(group, &binaries));
            let columns = match case {
                Case::Counted(_, count) => vec![column(case, count)],
                Case::Timed(_, time) => Vec::from_iter(binaries.iter().map(|binary| {
                    column(case, |column| time(&Timer::new(binary, repeats.into()), column))
                })),
            };
            table.print(&columns);
            problems.extend(columns.into_iter().flat_map(|column| column.problems));
        }
    }
    for problem in &problems {
        eprintln!("{problem}");
    }
    if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
