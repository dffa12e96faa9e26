//! The files under rules/, and what each plans.

mod dispatched;

use std::process::Command;

use serde_json::Value;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub fn planned(rules: &str, arguments: &[&str]) -> Value {
    let output = Command::new(env!("CARGO_BIN_EXE_dispatch-azure-ci"))
        .args(["plan", "--format", "json", "--rules"])
        .arg(format!("rules/{rules}.yml"))
        .args(arguments)
        .current_dir(ROOT)
        .env_clear()
        .output()
        .unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{rules}: {complaint}");
    serde_json::from_slice(&output.stdout).unwrap()
}

fn each_run<'a>(plan: &'a Value, key: &str) -> Vec<&'a str> {
    let runs = plan["runs"].as_array().unwrap();
    let mut values: Vec<_> = runs.iter().map(|it| it[key].as_str().unwrap()).collect();
    values.sort_unstable();
    values
}

pub fn run_names(plan: &Value) -> Vec<&str> {
    each_run(plan, "name")
}

fn runs_by_component(plan: &Value) -> Vec<(&str, usize)> {
    each_run(plan, "component").chunk_by(PartialEq::eq).map(|rows| (rows[0], rows.len())).collect()
}

#[test]
fn the_starter_file_does_what_its_comments_say() {
    for (file, expected) in [
        ("libs/core/main.c", &["app", "core"][..]),
        ("apps/app/main.c", &["app"]),
        ("apps/app/README.md", &[]),
        ("libs/core/docs/index.rst", &[]),
        ("cmake/flags.cmake", &["app", "core"]),
        ("tools/new.py", &["app", "core"]),
    ] {
        assert_eq!(run_names(&planned("starter", &[file])), expected, "{file}");
    }
}

#[test]
fn rocm_coverage_has_ten_builds_and_two_tests() {
    let plan = planned("rocm-coverage", &["projects/rocprim/a.h"]);
    assert_eq!(runs_by_component(&plan), [("build", 10), ("test", 2)]);
}

#[test]
fn rocshmem_has_ten_builds_and_eleven_tests() {
    let plan = planned("rocshmem", &["src/a.cpp"]);
    assert_eq!(runs_by_component(&plan), [("build", 10), ("test", 11)]);
}

#[test]
fn celerity_has_other_rows_for_each_event() {
    let usual = ("build-and-test", 10);
    for (event, expected) in [
        ("pull_request", &[usual, ("clang-tidy", 1), ("report", 1)][..]),
        ("push", &[usual, ("report", 1)]),
        ("schedule", &[("nightly", 4), ("report", 1), ("tag-latest-containers", 2)]),
    ] {
        let plan = planned("celerity", &["--event", event, "--components", "all"]);
        assert_eq!(runs_by_component(&plan), expected, "{event}");
    }
}

#[test]
fn sycl_has_eighteen_jobs_and_twenty_nine_runs_and_none_for_a_pull_request() {
    let everything = ["--components", "all", "--branch", "sycl", "--event"];
    let on = |event| planned("sycl-nightly", &[&everything[..], &[event]].concat());
    let night = on("schedule");
    assert_eq!(runs_by_component(&night).len(), 18);
    assert_eq!(run_names(&night).len(), 29);
    assert!(run_names(&on("pull_request")).is_empty());
}

#[test]
fn rocprofiler_has_nine_runs() {
    let plan = planned("rocprofiler", &["src/a.cpp"]);
    let expected = [("mi200", 1), ("mi200-systems", 5), ("other-gpus", 3)];
    assert_eq!(runs_by_component(&plan), expected);
}

#[test]
fn labels_opt_in_and_out_of_four_systems_and_docs_run_nothing() {
    let file = "projects/hipcub/a.hpp";
    let (azure, math) = (("hipcub", 1), ("math-hipcub", 3));
    let (linux, windows) = (("therock-linux-prim", 1), ("therock-windows-prim", 1));
    let extended = ("math-hipcub-extended", 1);
    for (arguments, expected) in [
        (&[file][..], &[azure, math, linux, windows][..]),
        (&[file, "--label", "ci:extended"], &[azure, math, extended, linux, windows]),
        (&[file, "--label", "skip-therockci"], &[azure, math]),
        (&["projects/hipcub/docs/conf.py", "projects/rocrand/README.md"], &[]),
    ] {
        let plan = planned("rocm-four-systems", arguments);
        assert_eq!(runs_by_component(&plan), expected, "{arguments:?}");
    }
}
