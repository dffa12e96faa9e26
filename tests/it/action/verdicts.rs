//! From what Azure says to the checks, the outputs and the exit status.

use serde_json::json;

use super::story::*;

#[test]
fn each_of_azures_results_has_its_status_check_and_verdict() {
    for (outcome, status, check, end) in [
        (Outcome::Succeeded, "success", "success", PASSED),
        (Outcome::Partial, "warning", "success", PASSED),
        (Outcome::Failed, "failed", "failure", FAILED),
        (Outcome::Word("none"), "failed", "failure", FAILED),
        (Outcome::Word("skipped"), "failed", "failure", FAILED),
        (Outcome::Cancelled, "failed", "cancelled", FAILED),
    ] {
        play(RULES, async |s| {
            s.script(3, &[Script::ends(outcome).after(minutes(1))]);
            let ended = s.ends(&s.open(&["tool/a"]), end).await;
            let url = s.world().build_url(9001);
            let run =
                json!({"name": "tool", "id": 9001, "url": url, "status": status, "attempt": 1});
            assert_eq!(output(&ended, "runs"), json!([run]));
            assert_eq!(s.check("tool").state(), check);
        });
    }
}

#[test]
fn a_success_with_issues_says_so_in_both_checks() {
    play(RULES, async |s| {
        s.script(3, &[Script::ends(Outcome::Partial)]);
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        assert_eq!(s.check("tool").title, "Succeeded with issues");
        says(&s.gate().title, &["with issues"]);
    });
}

#[test]
fn a_failure_holds_back_what_needs_it_and_nothing_else() {
    play(RULES, async |s| {
        s.script(1, &[FAIL]);
        s.script(3, &[PASS.after(minutes(5))]);
        let ended = s.ends(&s.open(&["core/a", "tool/a"]), FAILED).await;
        assert_eq!(s.sorted_runs(), ["1 failed", "3 succeeded"]);
        assert_eq!(s.check("app").state(), "neutral");
        says(&s.check("app").title, &["core", "failed"]);
        says(&ended.outputs["runs"], &["not-run"]);
    });
}

#[test]
fn an_allowed_failure_is_shown_and_holds_nothing_back() {
    play(&rules_with("core", "allow-failure: true"), async |s| {
        s.script(1, &[FAIL]);
        let ended = s.ends(&s.open(&["core/a"]), PASSED).await;
        assert_eq!(s.runs(), ["1 failed", "2 succeeded"]);
        assert_eq!(s.check("core").state(), "neutral");
        says(&s.gate().title, &["allowed"]);
        says(&ended.outputs["runs"], &["warning"]);
    });
}

#[test]
fn a_run_that_someone_cancelled_is_neither_retried_nor_allowed_to_fail() {
    play(&rules_with("tool", "allow-failure: true, retries: 2"), async |s| {
        s.script(3, &[Script::ends(Outcome::Cancelled)]);
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        assert_eq!(s.runs(), ["3 canceled"]);
    });
}

#[test]
fn a_refusal_to_queue_fails_that_run_with_azures_reason() {
    play(&rules_with("core", "parameters: {suite: fast}"), async |s| {
        s.world().azure.define(1, "core").parameters = Some(vec![]);
        s.ends(&s.open(&["core/a", "tool/a"]), FAILED).await;
        assert_eq!(s.runs(), ["3 succeeded"]);
        assert_eq!(s.check("core").state(), "failure");
        says(&s.gate().summary, &["Unexpected parameter 'suite'"]);
    });
}

#[test]
fn a_run_that_is_deleted_has_failed() {
    play(RULES, async |s| {
        s.script(3, &[HANG]);
        let job = s.begin(&s.open(&["tool/a"])).await;
        s.world().runs.all[0].deleted = true;
        job.ends(FAILED).await;
        assert_eq!(s.check("tool").state(), "failure");
    });
}

#[test]
fn a_change_that_selects_nothing_is_neutral_and_lists_what_nobody_owns() {
    play(RULES, async |s| {
        let ended = s.ends(&s.open(&["core/README.md", "stray.txt"]), NOTHING_TO_RUN).await;
        assert_eq!(ended.outputs["any"], "false");
        assert_eq!(output(&ended, "matrix"), json!({"include": []}));
        says(&s.gate().summary, &["stray.txt"]);
        assert!(s.runs().is_empty());
    });
}

#[test]
fn an_unowned_file_can_fail_the_gate_or_run_everything() {
    for (policy, end, runs) in [("fail", FAILED, 0), ("run-all", PASSED, 3)] {
        play(&format!("unowned: {policy}\n{RULES}"), async |s| {
            s.ends(&s.open(&["tool/a", "stray.txt"]), end).await;
            says(&s.gate().summary, &["stray.txt"]);
            assert_eq!(s.runs().len(), runs);
        });
    }
}

#[test]
fn the_gate_and_the_summary_account_for_every_selected_component() {
    let rules = "components:
      headers: {paths: headers}
      core: {paths: core, pipeline: 1, needs: headers, builds: plugin}
      plugin: {paths: plugin, pipeline: 2}
      app: {paths: app, pipeline: 3, needs: core}
      legacy: {paths: legacy, pipeline: 4, needs: core, disabled: no agents left}";
    play(rules, async |s| {
        s.script(3, &[FAIL.queued(minutes(1)).after(minutes(2))]);
        let ended = s.ends(&s.open(&["headers/a.h", "stray.txt"]), FAILED).await;
        assert_eq!(s.runs(), ["1 succeeded", "3 failed"]);
        assert_eq!(output(&ended, "components").as_array().unwrap().len(), 5);
        says(&ended.summary, &[s.gate().summary.trim()]);
        insta::assert_snapshot!("job_summary", ended.summary);
    });
}

#[test]
fn a_gate_too_long_for_github_keeps_its_failures() {
    let name = "long-name-".repeat(20);
    let rules = flat_rules(250).replace("  c", &format!("  {name}"));
    play(&rules, async |s| {
        s.script(249, &[FAIL]);
        let ended = s.ends(&s.open(&["src/a"]), FAILED).await;
        let link = s.latest(249).id;
        says(&s.gate().summary, &[&format!("{name}249"), &format!("buildId={link}"), "more."]);
        omits(&ended.log, &["refused"]);
    });
}

#[test]
fn per_run_checks_are_for_the_selected_for_all_or_for_none() {
    for (mode, expected) in [
        ("", &["Azure CI success", "Azure CI / tool success"][..]),
        ("none", &["Azure CI success"]),
        (
            "all",
            &[
                "Azure CI success",
                "Azure CI / app neutral",
                "Azure CI / core neutral",
                "Azure CI / tool success",
            ],
        ),
    ] {
        play(RULES, async |s| {
            s.ends(&s.open(&["tool/a"]).input("per-run-checks", mode), PASSED).await;
            let mut checks = s.world().github.checks.clone();
            checks.sort_by(|one, other| one.name.cmp(&other.name));
            let checks = checks.iter().map(|it| format!("{} {}", it.name, it.state()));
            assert_eq!(Vec::from_iter(checks), expected);
        });
    }
}

#[test]
fn a_plan_of_over_50_runs_gets_checks_only_for_50_failures_at_most() {
    for (failures, checks) in [(2, 2), (55, 50)] {
        play(&flat_rules(60), async |s| {
            s.world().runs.direct(move |run| (run.id <= 9000 + failures).then_some(FAIL));
            s.ends(&s.open(&["src/a"]), FAILED).await;
            let world = s.world();
            assert_eq!(world.github.checks.len(), 1 + checks);
            assert!(world.github.checks.iter().all(|check| check.state() == "failure"));
        });
    }
}

#[test]
fn runs_whose_names_are_too_long_for_a_check_still_get_one_each() {
    play(&flat_rules(2).replace("  c", &format!("  {}", "größe ".repeat(50))), async |s| {
        s.script(1, &[FAIL]);
        s.ends(&s.open(&["src/a"]), FAILED).await;
        let head = s.head();
        assert_eq!(s.world().github.latest_checks(&head).len(), 3);
    });
}

#[test]
fn in_a_plan_of_over_50_runs_a_failures_check_follows_its_retry() {
    play(&flat_rules(51), async |s| {
        s.script(7, &[FAIL, PASS]);
        let job = s.open(&["src/a"]);
        s.ends(&job, FAILED).await;
        s.ends(&job.rerun(), PASSED).await;
        assert_eq!(s.check("c7").state(), "success");
    });
}

#[test]
fn the_log_tells_each_result_once_and_why_a_gate_without_runs_did_not_pass() {
    play(RULES, async |s| {
        s.script(2, &[FAIL.after(minutes(1))]);
        let log = s.ends(&s.open(&["core/a"]), FAILED).await.log;
        assert_eq!(["core: Passed", "app: Failed"].map(|it| log.matches(it).count()), [1, 1]);
        let log = s.ends(&s.open_fork(&["core/a"]), ACTION_REQUIRED).await.log;
        says(&log, &[&format!("/azure-ci run {}", s.head())]);
    });
}
