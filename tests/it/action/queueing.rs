//! What is sent to Azure, and when.

use serde_json::json;

use super::story::*;

#[test]
fn a_run_starts_when_its_own_needs_have_passed_and_its_link_is_printed_at_once() {
    play(RULES, async |s| {
        s.script(1, &[PASS.after(minutes(1))]);
        s.script(3, &[HANG]);
        let job = s.begin(&s.open(&["core/a", "tool/a"])).await;
        assert_eq!(s.sorted_runs(), ["1 unfinished", "3 unfinished"]);
        says(&job.log(), &["results?buildId=9001\n", "results?buildId=9002\n"]);
        assert_eq!([s.check("core").state(), s.check("app").state()], ["in_progress", "queued"]);

        s.sleep(seconds(45)).await;
        assert_eq!(s.sorted_runs(), ["1 succeeded", "2 succeeded", "3 unfinished"]);
        s.finish(3, Outcome::Succeeded);
        job.ends(PASSED).await;
    });
}

#[test]
fn parameters_and_variables_are_sent_as_written_with_their_placeholders_filled() {
    let rules = r#"components:
      core: {paths: core, pipeline: 1}
      app:
        paths: app
        pipeline: 2
        needs: core
        parameters: {version: 24.10, list: [a, b], core: "${{ needs.core.run-id }}"}
        variables:
          facts: "${{ pr }} ${{ event }} ${{ target }} ${{ head }} ${{ commit }}""#;
    play(rules, async |s| {
        s.ends(&s.open(&["core/a"]), PASSED).await;
        let run = s.latest(2);
        let sent = json!({"version": "24.10", "list": r#"["a","b"]"#, "core": "9001"});
        assert_eq!(json!(run.parameters), sent);
        let facts = format!("1 pull_request main {} {}", s.head(), s.merge());
        assert_eq!(run.variables["facts"], facts);

        s.ends(&s.open(&["app/a"]), PASSED).await;
        assert_eq!(s.latest(2).parameters["core"], "");
    });
}

const NAMED: &str = r"components:
  core: {paths: core, pipeline: Core}
  app: {paths: app, pipeline: 'nightly\App'}
  twin: {paths: twin, pipeline: App}
  typo: {paths: typo, pipeline: Cor}";

fn define_named(s: &Story) {
    let azure = &mut s.world().azure;
    azure.page_size = 2;
    azure.define(11, "App").folder = r"\pr".into();
    azure.define(12, "App").folder = r"\nightly".into();
    azure.define(13, "Core").folder = r"\libs\base".into();
}

#[test]
fn pipelines_are_looked_up_by_name_for_planned_runs_only() {
    play(NAMED, async |s| {
        define_named(s);
        s.ends(&s.open(&["core/a", "app/a"]), PASSED).await;
        assert_eq!(s.sorted_runs(), ["12 succeeded", "13 succeeded"]);
    });
}

#[test]
fn an_ambiguous_or_unknown_name_fails_the_gate_before_any_run() {
    for (file, hints) in [("twin/a", &["/pr/App", "/nightly/App"][..]), ("typo/a", &["`Core`"])] {
        play(NAMED, async |s| {
            define_named(s);
            s.ends(&s.open(&["core/a", file]), UNABLE).await;
            says(&s.gate().summary, hints);
            assert!(s.runs().is_empty());
        });
    }
}

#[test]
fn a_missing_or_disabled_pipeline_fails_its_run() {
    play(RULES, async |s| {
        s.world().azure.missing.insert(1);
        s.world().azure.define(3, "tool").queue_status = "disabled";
        s.ends(&s.open(&["core/a", "tool/a"]), FAILED).await;
        says(&s.check("core").summary, &["could not be found"]);
        says(&s.check("tool").summary, &["disabled"]);
    });
}

#[test]
fn an_older_server_gets_its_own_api_version_and_loses_no_parameter() {
    for version in [7.0, 6.0] {
        play(&rules_with("tool", "parameters: {a: b}, variables: {c: d}, retries: 1"), async |s| {
            s.world().azure.api_version = version;
            s.script(3, &[FAIL, PASS]);
            s.ends(&s.open(&["tool/a"]), PASSED).await;
            let run = s.latest(3);
            assert_eq!(json!([run.parameters, run.variables]), json!([{"a": "b"}, {"c": "d"}]));
            assert_eq!((run.commit, s.runs()), (s.merge(), vec!["3 failed succeeded".into()]));
        });
    }
}

#[test]
fn a_server_that_would_drop_parameters_is_not_sent_the_run() {
    play(&rules_with("tool", "parameters: {a: b}"), async |s| {
        s.world().azure.api_version = 5.0;
        s.ends(&s.open(&["core/a", "tool/a"]), FAILED).await;
        assert_eq!(s.runs(), ["1 succeeded", "2 succeeded"]);
        says(&s.check("tool").summary, &["`variables`"]);
    });
}

#[test]
fn finished_runs_leave_the_sweeps_sight_on_every_server() {
    for version in [7.1, 6.0, 5.0] {
        play(RULES, async |s| {
            s.world().azure.api_version = version;
            s.ends(&s.open(&["tool/a"]), PASSED).await;
            let tags = s.latest(3).tags;
            assert!(!tags.is_empty() && !tags.iter().any(|tag| tag.ends_with("open")), "{tags:?}");
        });
    }
}

#[test]
fn on_a_server_that_shows_no_parameters_an_unmarked_run_is_left_alone() {
    play(&rules_with("tool", "parameters: {a: b}"), async |s| {
        s.world().azure.api_version = 6.0;
        s.script(3, &[PASS.after(minutes(10))]);
        s.once(Azure, "POST runs", Fault::LoseReply);
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        assert_eq!(s.runs(), ["3 succeeded"; 2]);
    });
}

#[test]
fn labels_are_read_live_and_a_label_that_goes_takes_its_run_with_it() {
    play(&rules_with("tool", "when: {labels: slow}"), async |s| {
        s.script(3, &[HANG, PASS]);
        let opened = s.open(&["tool/a"]);
        s.label(&["slow"]);
        let first = s.begin(&opened).await;
        assert_eq!(s.runs(), ["3 unfinished"]);

        s.ends(&s.label(&[]), NOTHING_TO_RUN).await;
        first.ends(NOTHING_TO_RUN).await;
        assert_eq!(s.runs(), ["3 canceled"]);
        s.ends(&s.label(&["slow"]), PASSED).await;
    });
}

#[test]
fn after_waits_for_a_run_whatever_its_result_and_selects_nothing() {
    play(&rules_with("tool", "after: app"), async |s| {
        s.script(2, &[FAIL.after(minutes(5))]);
        s.ends(&s.open(&["app/a", "tool/a"]), FAILED).await;
        assert!(s.latest(3).queued_at() >= s.latest(2).latest().ends_at.unwrap());
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        assert_eq!(s.runs(), ["2 failed", "3 succeeded", "3 succeeded"]);
    });
}

#[test]
fn a_run_that_azure_accepts_for_another_commit_or_with_errors_has_failed() {
    let errors = json!([{"result": "error", "message": "No such pool"}]);
    for (reply, reason) in [
        (json!({"id": 9001, "sourceVersion": "7".repeat(40)}), "instead of"),
        (json!({"id": 9001, "validationResults": errors}), "No such pool"),
    ] {
        play(RULES, async |s| {
            s.script(3, &[PASS.after(minutes(1))]);
            s.once(Azure, "POST builds", Fault::Replace(Reply::json(200, reply)));
            let job = s.open(&["tool/a"]);
            s.ends(&job, FAILED).await;
            says(&s.gate().summary, &[reason]);
            assert_eq!(s.runs(), ["3 canceled"]);
            s.ends(&s.event("edited"), FAILED).await;
            s.ends(&job.rerun(), PASSED).await;
        });
    }
}

#[test]
fn a_run_for_another_commit_does_not_count_even_if_it_escapes_its_cancellation() {
    play(RULES, async |s| {
        s.world().azure.keeps_trigger_info = true;
        let reply = json!({"id": 9001, "sourceVersion": "7".repeat(40)});
        s.once(Azure, "POST builds", Fault::Replace(Reply::json(200, reply)));
        s.always(Azure, "PATCH builds/*", refusal(403, "TF215106"));
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        s.sleep(minutes(10)).await;
        s.ends(&s.event("edited"), FAILED).await;
        assert_eq!(s.runs(), ["3 succeeded"]);
    });
}

#[test]
fn azures_lists_are_read_to_their_last_page() {
    play(&flat_rules(5), async |s| {
        s.world().azure.page_size = 2;
        s.world().runs.direct(|run| (run.id <= 9005).then_some(HANG));
        s.ends(&detached(s.open(&["src/a"])), DETACHED).await;
        s.ends(&s.push(&["src/b"]), PASSED).await;
        assert!(s.world().runs.all[..5].iter().all(Run::was_cancelled));
    });
}

#[test]
fn a_pass_whose_run_was_deleted_never_gives_a_dependant_an_empty_run_id() {
    play(&rules_with("app", "parameters: {from: '${{ needs.core.run-id }}'}"), async |s| {
        s.world().azure.missing.insert(2);
        let job = s.open(&["core/a"]);
        s.ends(&job, FAILED).await;
        s.world().azure.missing.clear();
        s.world().runs.all[0].deleted = true;
        s.ends(&job.rerun(), PASSED).await;
        assert_eq!(s.latest(2).parameters["from"], s.latest(1).id.to_string());
    });
}
