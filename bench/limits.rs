//! Each stated limit, from just inside and from beyond, under the caps on memory and time.

use crate::Case::{self, Timed};
use crate::measure::{Finished, GIB, Timer};
use crate::planning::plan_arguments;
use crate::shapes;
use crate::table::Column;

pub const CASES: &[Case] = &[
    Timed("rules-size", rules_size),
    Timed("component-count", component_count),
    Timed("matrix-rows", matrix_rows),
    Timed("pattern-length", pattern_length),
    Timed("pattern-expansion", pattern_expansion),
    Timed("yaml-bounds", yaml_bounds),
    Timed("plan-size", plan_size),
    Timed("file-count", file_count),
];

fn plan(timer: &Timer, rules: &str) -> Finished {
    timer.once(&plan_arguments(timer, "limit", rules, "c0/x"))
}

#[track_caller]
fn planned(column: &mut Column, input: &str, run: Finished) {
    column.row(&format!("{input}: planned"), run.succeeded().cost.figures());
}

#[track_caller]
fn refused(column: &mut Column, input: &str, run: Finished, naming: &str) {
    let is_refused = run.status == Some(2) && run.stderr.contains(naming);
    assert!(is_refused, "{input}: {:?} without {naming:?}: {:.400}", run.status, run.stderr);
    column.row(&format!("{input}: refused"), run.cost.figures());
}

fn rules_size(timer: &Timer, column: &mut Column) {
    let one = shapes::chain(1);
    let padded = |size: usize| plan(timer, &format!("{one}{}", "#".repeat(size - one.len())));
    planned(column, "A rules file of 4 MiB", padded(4 << 20));
    refused(column, "One byte more", padded((4 << 20) + 1), "4 MiB");
    refused(column, "An endless rules file", timer.once("plan --rules /dev/zero x"), "4 MiB");
}

fn component_count(timer: &Timer, column: &mut Column) {
    refused(column, "10,001 components", plan(timer, &shapes::chain(10_001)), "10,000");
}

fn matrix_rows(timer: &Timer, column: &mut Column) {
    let with_axes = |rules: String, sizes: &[usize]| {
        let axis = |(n, &size)| format!("k{n}: [{}]", shapes::joined(0..size));
        let axes = shapes::joined(sizes.iter().enumerate().map(axis));
        plan(timer, &format!("defaults: {{matrix: {{{axes}}}}}\n{rules}"))
    };
    let flat = |count| shapes::rules(count, |_| "paths: c0, pipeline: 1".into());
    planned(column, "A matrix of 256 rows", with_axes(flat(1), &[16, 16]));
    refused(column, "257 rows", with_axes(flat(1), &[257]), "256");
    refused(column, "Axes that multiply to 10^30 rows", with_axes(flat(1), &[10; 30]), "256");
    planned(column, "100,000 runs", with_axes(flat(400), &[10, 25]));
    planned(column, "100,000 runs, each waiting for 250", with_axes(shapes::chain(400), &[10, 25]));
    refused(column, "10,000 components of 256 rows", with_axes(flat(10_000), &[16, 16]), "100,000");
}

fn pattern_length(timer: &Timer, column: &mut Column) {
    let of_length = |size: usize| {
        let start = &"**/a/".repeat(size)[..size - 1];
        plan(timer, &shapes::rules(1, |_| format!("paths: '{start}b', pipeline: 1")))
    };
    planned(column, "A pattern of 4,096 bytes", of_length(4096));
    refused(column, "A pattern of 4,097 bytes", of_length(4097), "4096");
}

fn pattern_expansion(timer: &Timer, column: &mut Column) {
    let patterns = |count, choices| {
        let tail = "{a,b}/".repeat(choices);
        plan(timer, &shapes::rules(count, |n| format!("paths: 'c{n}/{tail}x', pipeline: 1")))
    };
    refused(column, "A pattern of 2^100 alternatives", patterns(1, 100), "256");
    planned(column, "400 patterns of 256 alternatives", patterns(400, 8));
    refused(column, "10,000 patterns of 256 alternatives", patterns(10_000, 8), "expand");
}

fn yaml_bounds(timer: &Timer, column: &mut Column) {
    let parameters = |lines: Vec<String>| {
        let start = "components:\n  a:\n    paths: c0\n    pipeline: 1\n    parameters:";
        plan(timer, &format!("{start}\n      {}\n", lines.join("\n      ")))
    };
    let nested = format!("p: {}{}", "[".repeat(1_000_000), "]".repeat(1_000_000));
    refused(column, "Lists nested a million deep", parameters(vec![nested]), "recursion");

    let mut doubling = vec!["p0: &p0 [x, x]".to_owned()];
    doubling.extend((0..60).map(|n| format!("p{next}: &p{next} [*p{n}, *p{n}]", next = n + 1)));
    refused(column, "Aliases that double 60 times", parameters(doubling), "alias");

    let long = format!("long: &long {}", "x".repeat(1_000_000));
    let aliases = format!("p: [{}]", "*long,".repeat(100_000));
    refused(column, "100,000 aliases of a megabyte", parameters(vec![long, aliases]), "alias");
}

fn plan_size(timer: &Timer, column: &mut Column) {
    let rows = |more: &str, rules: String| {
        let matrix = format!("matrix: {{m: [{}]}}", shapes::joined(0..256));
        plan(timer, &format!("defaults: {{paths: c0, pipeline: 1, {matrix}, {more}}}\n{rules}"))
    };
    let long = format!("parameters: {{p: {}}}", "v".repeat(60_000));
    let values = rows(&long, shapes::rules(10, |_| String::new()));
    refused(column, "2,560 runs with a value of 60 kB each", values, "128 MiB");

    let ids = "${{ needs.c0.run-id }}".repeat(1000);
    let given = format!("matrix: null, needs: c0, parameters: {{p: '{ids}'}}");
    let filled = rows("", shapes::rules(2, |n| if n == 0 { String::new() } else { given.clone() }));
    refused(column, "A run that is given the ids of 256 runs 1,000 times", filled, "4 MiB");

    let first = format!("needs: [{}]", shapes::joined((0..30).map(|n| format!("c{n}"))));
    let waits = rows("", shapes::rules(60, |n| if n < 30 { String::new() } else { first.clone() }));
    refused(column, "7,680 runs that each wait for 7,680", waits, "50,000,000");

    let links = shapes::rules(10_000, |n| match n {
        0..5000 => "paths: c0, pipeline: 1, builds: c5000".into(),
        9999 => String::new(),
        _ => format!("builds: c{}", n + 1),
    });
    let input = "5,000 pipelines that all build one chain of 5,000 components";
    refused(column, input, plan(timer, &links), "5,000,000");
}

fn file_count(timer: &Timer, column: &mut Column) {
    let rules = shapes::monorepo(1000);
    let files = shapes::changed_files(1000, 2_000_000).join("\n");
    let arguments = plan_arguments(timer, "many", &rules, &files);
    planned(column, "2,000,000 changed files", timer.once(&arguments));
    timer.write("many.txt", &(files + "\none/more\n"));
    refused(column, "One file more", timer.once(&arguments), "2,000,000");
    let endless = timer.once_within(&arguments.replace("many.txt", "/dev/zero"), 3 * GIB);
    refused(column, "An endless list of files, under a cap of 3 GiB", endless, "1 GiB");
}
