//! Failures in the shapes that real timelines and logs have.

use serde_json::{Value, json};

use super::{
    other_systems::{JOB, play_on},
    story::*,
};

/// The job `name` under one stage, with its steps and their results.
fn job(name: &str, result: &str, issues: Value, steps: &[(&str, &str)]) -> Vec<Value> {
    let phase = format!("phase of {name}");
    let step = |(order, (step, result)): (usize, &(&str, &str))| json!({"id": step, "parentId": name, "type": "Task", "name": step, "result": result, "order": order});
    let mut records = vec![
        json!({"id": phase, "parentId": "stage", "type": "Phase", "name": name, "result": "canceled"}),
        json!({"id": name, "parentId": phase, "type": "Job", "name": name, "result": result, "issues": issues}),
    ];
    records.extend(steps.iter().enumerate().map(step));
    records
}

pub fn lost_job(name: &str) -> Vec<Value> {
    let words =
        "Received request to deprovision: The request was cancelled by the remote provider.";
    let steps = [("Fetch", "failed"), ("Unpack", "abandoned"), ("Publish", "abandoned")];
    job(name, "failed", json!([{"type": "warning", "message": words}]), &steps)
}

pub fn broken_job(name: &str) -> Vec<Value> {
    let notice = json!([{"type": "warning", "message": "This image is deprecated"}]);
    job(name, "failed", notice, &[("Compile", "failed"), ("Upload", "canceled")])
}

pub fn timeline(jobs: &[Vec<Value>]) -> Fault {
    let stage = json!({"id": "stage", "type": "Stage", "name": "__default", "result": "failed"});
    let records = [vec![stage], jobs.concat()].concat();
    Fault::Refuse(Reply::json(200, json!({"records": records})))
}

#[test]
fn a_lost_agent_is_named_and_the_steps_that_it_never_began_are_not() {
    for level in ["full", "names"] {
        play(RULES, async |s| {
            s.script(3, &[FAIL]);
            s.always(Azure, "GET timeline", timeline(&[lost_job("GPU"), broken_job("Linux")]));
            s.ends(&s.open(&["tool/a"]).input("failure-details", level), FAILED).await;
            let summary = s.check("tool").summary;
            says(&summary, &["`GPU`", "its agent was lost", "`Compile`"]);
            omits(&summary, &["Unpack", "Publish", "Upload", "deprecated"]);
            assert_eq!(summary.contains("deprovision"), level == "full");
        });
    }
}

#[test]
fn a_cancelled_job_shows_beside_a_failed_one_whatever_the_run_is_called() {
    for outcome in [Outcome::Failed, Outcome::Cancelled] {
        play(RULES, async |s| {
            s.script(3, &[Script::ends(outcome)]);
            let too_long =
                json!([{"type": "error", "message": "The job ran longer than 60 minutes"}]);
            let slow =
                job("Mac", "canceled", too_long, &[("Soak", "canceled"), ("Report", "canceled")]);
            s.always(Azure, "GET timeline", timeline(&[slow, broken_job("Linux")]));
            s.run(&s.open(&["tool/a"])).await;
            let summary = s.check("tool").summary;
            says(&summary, &["`Compile`", "`Soak`", "): cancelled", "longer than 60 minutes"]);
            omits(&summary, &["Report"]);
            assert!(summary.find("`Compile`") < summary.find("`Soak`"));
        });
    }
}

#[test]
fn test_runs_with_only_skipped_tests_do_not_hide_one_with_a_failure() {
    play(RULES, async |s| {
        s.script(3, &[FAIL]);
        let run =
            |id| json!({"id": id, "totalTests": 9, "passedTests": 7, "unanalyzedTests": id / 7});
        let list = |items: Value| Fault::Refuse(Reply::json(200, json!({"value": items})));
        s.always(Azure, "GET test/runs", list((1..=7).map(run).collect()));
        s.always(Azure, "GET 7/results", list(json!([{"automatedTestName": "Suite.Broken"}])));
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        says(&s.check("tool").summary, &["Suite.Broken"]);
    });
}

#[test]
fn in_a_checkout_of_several_repositories_only_our_files_are_annotated() {
    play(RULES, async |s| {
        s.script(3, &[FAIL]);
        let error = |path| json!({"type": "error", "message": "no", "data": {"sourcepath": path}});
        let passed = |name| Step { result: Some("succeeded"), ..Step::new("a", "b", name, "") };
        let issues = vec![error("/w/1/s/widgets/tool/a.c"), error("/w/1/s/scripts/tool/b.c")];
        let steps = vec![
            passed("Checkout acme/widgets@refs/pull/1/merge to s/widgets"),
            Step { issues, ..Step::new("a", "b", "Compile", "") },
        ];
        s.world().runs.steps.insert("3".into(), steps);
        s.ends(&s.open(&["tool/a.c"]), FAILED).await;
        let annotations = s.check("tool").annotations;
        assert_eq!(Vec::from_iter(annotations.iter().map(|it| &it["path"])), ["tool/a.c"]);
    });
}

#[test]
fn a_pipelines_own_lines_and_notes_do_not_crowd_out_the_error_on_jenkins() {
    play_on(JOB, "", async |s| {
        s.script(JOB, &[FAIL]);
        let note = format!("\x1b[8mha:////{}\x1b[0m", "4AbC".repeat(100));
        let skipped =
            format!("{note}[Pipeline] stage\nStage \"Test\" skipped due to earlier failure(s)\n");
        let log = format!(
            "Started by {note}us\nmake: *** Error 2\n{}Finished: FAILURE",
            skipped.repeat(150)
        );
        s.world().runs.steps.insert(JOB.into(), vec![Step::new("a", "b", "c", &log)]);
        let ended = s.ends(&s.open(&["tool/a"]), FAILED).await;
        says(&s.check("tool").summary, &["Started by us\nmake: *** Error 2\nFinished: FAILURE"]);
        says(&ended.log, &["  Console output: make: *** Error 2\n"]);
    });
}

#[test]
fn the_jobs_log_holds_the_failing_step_and_as_much_of_its_first_error_as_may_be_shown() {
    for (level, line) in [("full", "Compile: missing semicolon\n"), ("names", "Compile\n")] {
        play(RULES, async |s| {
            s.script(3, &[FAIL]);
            s.world().runs.steps.insert("3".into(), super::details::failing_steps());
            let ended = s.ends(&s.open(&["tool/a"]).input("failure-details", level), FAILED).await;
            says(&ended.log, &[&format!("  Build › Linux › {line}")]);
        });
    }
}

#[test]
fn a_pass_shows_what_azure_remembers_of_the_attempt_before() {
    play(RULES, async |s| {
        let mut retried = job("GPU", "succeeded", Value::Null, &[]);
        retried[1]["previousAttempts"] = json!([{"attempt": 1, "timelineId": "first"}]);
        s.always(Azure, "GET timeline", timeline(&[retried]));
        s.always(Azure, "GET timeline/first", timeline(&[lost_job("GPU")]));
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        says(&s.check("tool").summary, &["An earlier attempt failed", "its agent was lost"]);
    });
}

#[test]
fn every_unknown_pipeline_is_named_at_once_and_briefly() {
    let rules = "components:
      a: {paths: src, pipeline: Cor}
      b: {paths: src, pipeline: Zzz}
      c: {paths: src, pipeline: Zzz, parameters: {a: b}}";
    play(rules, async |s| {
        s.world().azure.define(1, "Core");
        (2..40).for_each(|id| _ = s.world().azure.define(id, &format!("Unrelated {id}")));
        let ended = s.ends(&s.open(&["src/a"]), UNABLE).await;
        says(&ended.log, &["no pipeline is called `Cor` (did you mean `Core`?), `Zzz`; "]);
        omits(&ended.log, &["Unrelated"]);
    });
}
