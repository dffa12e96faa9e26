//! The rules for ROCm's monorepos, on its real pull requests and its published chain.

use serde_json::json;

use crate::workloads::{planned, run_names};

#[test]
fn real_pull_requests_plan_what_azures_filters_let_through() {
    let cases: [(u32, &[&str]); 7] = [
        // ROCm queued the same for these five.
        (3, &[]),
        (151, &["rocprofiler-sdk"]),
        (188, &["aqlprofile", "rocprofiler-sdk"]),
        (200, &["rdc"]),
        (212, &["rocm-smi-lib"]),
        // ROCm built these two, though they change only workflows and docs.
        (9, &[]),
        (95, &[]),
    ];
    for (number, expected) in cases {
        let files = format!("tests/fixtures/rocm/{number}.txt");
        let plan = planned("rocm-systems", &["--files", &files]);
        assert_eq!(run_names(&plan), expected, "pull request {number}");
    }
}

#[test]
fn three_folders_share_one_run() {
    let files = ["projects/hip/a.h", "projects/hipother/b.h", "projects/clr/c.cpp"];
    let plan = planned("rocm-systems", &files);
    assert_eq!(run_names(&plan), ["clr"]);
    assert_eq!(plan["runs"][0]["pipeline"], 335);
}

#[test]
fn a_library_is_not_queued_when_a_run_above_it_builds_it() {
    let files = ["projects/rocprim/a.h", "projects/hipcub/b.h"];
    let plan = planned("rocm-libraries", &files);
    assert_eq!(run_names(&plan), ["rocprim"]);
    let components = plan["components"].as_array().unwrap();
    let hipcub = components.iter().find(|it| it["name"] == "hipcub").unwrap();
    assert_eq!(hipcub["runs"], json!(["rocprim"]));
}

#[test]
fn a_library_that_no_run_above_it_builds_is_queued_after_it() {
    let files = ["projects/rocprim/a.h", "projects/rocsolver/b.cpp"];
    let plan = planned("rocm-libraries", &files);
    assert_eq!(run_names(&plan), ["rocprim", "rocsolver"]);
    let runs = plan["runs"].as_array().unwrap();
    let rocsolver = runs.iter().find(|it| it["name"] == "rocsolver").unwrap();
    assert_eq!(rocsolver["waits-for"], json!(["rocprim"]));
}

#[test]
fn a_library_without_a_pipeline_is_still_accounted_for() {
    let plan = planned("rocm-libraries", &["projects/miopen/src/a.cpp"]);
    assert_eq!(plan["runs"], json!([]));
    assert_eq!(plan["components"][0]["name"], "miopen");
    assert_eq!(plan["unowned"], json!([]));
}
