//! The cost of `plan` on large rules, long lists of files and awkward graphs.

use serde::{Deserialize, de::IgnoredAny};

use crate::Case::{self, Timed};
use crate::measure::{Cost, Timer};
use crate::shapes;
use crate::table::Column;

pub const PATTERN_CASES: &[Case] = &[
    Timed("files", files),
    Timed("unanchored", unanchored),
    Timed("one-prefix", one_prefix),
    Timed("shared", shared),
    Timed("textless", textless),
];

pub const GRAPH_CASES: &[Case] = &[
    Timed("graph", graph),
    Timed("chains", chains),
    Timed("formats", formats),
    Timed("layers", layers),
];

/// Writes the rules and the list under `name`, and returns the arguments that plan them.
pub fn plan_arguments(timer: &Timer, name: &str, rules: &str, files: &str) -> String {
    timer.write(&format!("{name}.yml"), rules);
    timer.write(&format!("{name}.txt"), files);
    format!("plan --rules {name}.yml --files {name}.txt --format json")
}

struct Work {
    rules: String,
    files: String,
    selects: usize,
}

impl Work {
    /// A hundred changed files for each component.
    fn spread(shape: fn(usize) -> String, count: usize) -> Self {
        let files = shapes::changed_files(count, 100 * count).join("\n");
        Self { rules: shape(count), files, selects: count }
    }

    /// One changed file, which every component is downstream of.
    fn from_root(rules: String, selects: usize) -> Self {
        Self { rules, files: "c0/x".into(), selects }
    }
}

fn plans<const N: usize>(timer: &Timer, works: [Work; N]) -> [Cost; N] {
    #[derive(Deserialize)]
    struct Plan {
        components: Vec<IgnoredAny>,
    }
    let commands: [String; N] = std::array::from_fn(|at| {
        plan_arguments(timer, &at.to_string(), &works[at].rules, &works[at].files)
    });
    let runs = timer.medians(commands.each_ref().map(String::as_str));
    for (run, work) in runs.iter().zip(&works) {
        let plan: Plan = serde_json::from_str(&run.stdout).unwrap();
        assert_eq!(plan.components.len(), work.selects, "the number of selected components");
    }
    runs.map(|run| run.cost)
}

fn at_two_sizes(timer: &Timer, shape: fn(usize) -> String) -> [Cost; 2] {
    plans(timer, [1000, 10_000].map(|count| Work::spread(shape, count)))
}

fn files(timer: &Timer, column: &mut Column) {
    let [small, large] = at_two_sizes(timer, shapes::monorepo);
    column.row("Three patterns each, under its own folder", small.at_most(Some(0.14), Some(50.0)));
    column
        .row("The same, with ten times the components and files", large.against(small, Some(13.0)));
}

fn unanchored(timer: &Timer, column: &mut Column) {
    let [small, large] = at_two_sizes(timer, shapes::unanchored);
    column.row("Every pattern begins with `**/`", small.figures());
    column.row("The same, with ten times the components and files", large.against(small, None));
}

fn one_prefix(timer: &Timer, column: &mut Column) {
    let [small, large] = at_two_sizes(timer, shapes::one_prefix);
    column.row("Every pattern begins with the same folder and a wildcard", small.figures());
    column.row("The same, with ten times the components and files", large.against(small, None));
}

fn shared(timer: &Timer, column: &mut Column) {
    let [cost] = plans(timer, [Work::spread(shapes::shared, 1000)]);
    column.row("Every component owns every file", cost.figures());
}

fn textless(timer: &Timer, column: &mut Column) {
    let [cost] = plans(timer, [Work::spread(shapes::textless, 1000)]);
    let work =
        "Every pattern is a different wildcard with no plain text, such as `**/[c][1][2]/**`";
    column.row(work, cost.figures());
}

fn graph(timer: &Timer, column: &mut Column) {
    let [cost] = plans(timer, [Work::from_root(shapes::sparse_graph(1000), 1000)]);
    column.row("1,000 components that each need three", cost.at_most(Some(0.04), None));
}

fn chains(timer: &Timer, column: &mut Column) {
    let shapes = [("needs", shapes::chain as fn(_) -> _), ("builds", shapes::built_chain)];
    for (edge, shape) in shapes {
        let works = [1000, 10_000].map(|count| Work::from_root(shape(count), count));
        let [small, large] = plans(timer, works);
        let work = format!("A chain of 10,000 by `{edge}`, against one of 1,000");
        column.row(&work, large.against(small, None));
    }
}

fn formats(timer: &Timer, column: &mut Column) {
    let as_json = plan_arguments(timer, "chain", &shapes::chain(10_000), "c0/x");
    for format in ["text", "markdown", "mermaid"] {
        let [run] = timer.medians([&as_json.replace("json", format)]);
        assert!(run.stdout.contains("c0"), "{:.400}", run.stdout);
        column.row(&format!("A chain of 10,000 with `--format {format}`"), run.cost.figures());
    }
}

fn layers(timer: &Timer, column: &mut Column) {
    let work =
        |depth, has_pipeline| Work::from_root(shapes::layers(depth, has_pipeline), depth * 100 + 1);
    let [small, large, hollow] =
        plans(timer, [work(5, |_| true), work(41, |_| true), work(41, |layer| layer % 2 == 0)]);
    column.row("Dense layers with 400,000 edges, against 40,000", large.against(small, None));
    column.row("The same, every other layer without pipelines", hollow.figures());
}
