//! One run a row, and the grid that shows them.

use serde_json::json;

use super::story::*;

const GRID: &str = "components:
  test:
    paths: src
    pipeline: 1
    matrix:
      os: [linux, windows]
      gpu: [gfx90a, gfx942, gfx1100]
      exclude: [{os: windows, gpu: gfx90a}]
";

fn fail_on(s: &Story, gpu: &'static str) {
    s.world().runs.direct(move |run| (run.parameters["gpu"] == gpu).then_some(FAIL));
}

#[test]
fn two_axes_are_shown_as_a_grid_with_a_gap_for_what_is_excluded() {
    play(GRID, async |s| {
        fail_on(s, "gfx942");
        let ended = s.ends(&s.open(&["src/a"]), FAILED).await;
        assert_eq!(s.check("test (windows, gfx942)").state(), "failure");
        let row = json!({
            "name": "test (linux, gfx90a)", "component": "test", "os": "linux", "gpu": "gfx90a",
        });
        assert!(output(&ended, "matrix")["include"].as_array().unwrap().contains(&row));

        let summary = s.gate().summary;
        let line = |gpu: &str| summary.lines().find(|it| it.starts_with(&format!("| `{gpu}`")));
        let cells = |gpu| {
            let cells = line(gpu).unwrap().split('|').skip(2).take(2);
            Vec::from_iter(cells.map(|cell| cell.trim().chars().next()))
        };
        says(&summary, &["| `linux` | `windows` |"]);
        assert_eq!(cells("gfx90a"), [Some('✅'), None]);
        assert_eq!(cells("gfx942"), [Some('❌'); 2]);
        assert_eq!(cells("gfx1100"), [Some('✅'); 2]);
    });
}

#[test]
fn only_the_rows_that_are_allowed_to_may_fail() {
    for (gpu, end) in [("gfx1100", PASSED), ("gfx942", FAILED)] {
        play(&format!("{GRID}    allow-failure: [{{gpu: gfx1100}}]"), async |s| {
            fail_on(s, gpu);
            s.ends(&s.open(&["src/a"]), end).await;
        });
    }
}

#[test]
fn a_rerun_tries_only_the_rows_that_failed() {
    play(GRID, async |s| {
        fail_on(s, "gfx90a");
        let job = s.open(&["src/a"]);
        s.ends(&job, FAILED).await;
        s.script(1, &[PASS]);
        s.ends(&job.rerun(), PASSED).await;
        assert_eq!(s.sorted_runs()[0], "1 failed succeeded");
        assert_eq!(s.sorted_runs()[1..], ["1 succeeded"; 4]);
    });
}

#[test]
fn max_parallel_takes_rows_in_order_and_fail_fast_stops_the_rest() {
    play(&format!("{GRID}    max-parallel: 2\n    fail-fast: true"), async |s| {
        s.script(1, &[HANG]);
        let job = s.begin(&s.open(&["src/a"])).await;
        assert_eq!(s.runs().len(), 2);
        s.world().finish(9001, Outcome::Succeeded);
        s.sleep(seconds(30)).await;
        assert_eq!(json!(s.latest(1).parameters), json!({"os": "linux", "gpu": "gfx1100"}));
        s.finish(1, Outcome::Failed);
        job.ends(FAILED).await;
        assert_eq!(s.runs(), ["1 succeeded", "1 canceled", "1 failed"]);
    });
}

#[test]
fn max_parallel_and_fail_fast_also_hold_for_the_whole_plan() {
    play(&format!("max-parallel: 2\nfail-fast: true\n{}", flat_rules(4)), async |s| {
        s.script(1, &[HANG]);
        s.script(2, &[FAIL.after(minutes(1))]);
        s.ends(&s.open(&["src/a"]), FAILED).await;
        assert_eq!(s.sorted_runs(), ["1 canceled", "2 failed"]);
    });
}

#[test]
fn a_row_gets_the_ids_of_the_rows_that_agree_with_it_and_its_name_is_not_sent() {
    let rules = r#"components:
      build: {paths: src, pipeline: 1, matrix: {os: [linux, windows], type: [debug, release]}}
      pack:
        pipeline: 2
        needs: build
        matrix: [{name: msi, os: windows}]
        parameters: {from: "${{ needs.build.run-id }}"}"#;
    play(rules, async |s| {
        s.ends(&s.open(&["src/a"]), PASSED).await;
        assert_eq!(s.check("pack (msi)").state(), "success");
        let sent = s.latest(2).parameters;
        assert_eq!(Vec::from_iter(sent.keys()), ["from", "os"]);
        let world = s.world();
        let os = |id: &str| &*world.runs.get(id.parse().unwrap()).parameters["os"];
        assert_eq!(Vec::from_iter(sent["from"].split(',').map(os)), ["windows"; 2]);
    });
}
