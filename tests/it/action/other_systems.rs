//! What holds alike for Jenkins jobs and GitHub workflows.

use super::story::*;

pub const JOB: &str = "math/GPU tests";
pub const WORKFLOW: &str = "build.yml";
const PARAMETERS: &str = "parameters: {id: '${{ dispatch-id }}', sha: '${{ commit }}'}";

/// Rules in which `tool` is the Jenkins [`JOB`] or the [`WORKFLOW`], with these further keys.
pub fn rules_on(pipeline: &str, keys: &str) -> String {
    let system = if pipeline == JOB { "jenkins" } else { "workflow" };
    RULES.replace("pipeline: 3", &format!("{system}: {pipeline}, {PARAMETERS}, {keys}"))
}

pub fn play_on(pipeline: &str, keys: &str, story: impl AsyncFnOnce(&Story)) {
    play(&rules_on(pipeline, keys), async |s| {
        s.world().jenkins.define(JOB, &["id", "sha"]);
        s.world().github.define_workflow(WORKFLOW, &["id", "sha"]);
        story(s).await;
    });
}

fn play_on_both(keys: &str, story: impl AsyncFn(&Story, &str)) {
    for pipeline in [JOB, WORKFLOW] {
        println!("on {pipeline}");
        play_on(pipeline, keys, async |s| story(s, pipeline).await);
    }
}

/// How each run stands.
pub fn results(s: &Story) -> Vec<String> {
    s.runs().iter().map(|run| run.rsplit(' ').next().unwrap().into()).collect()
}

#[test]
fn the_merge_commit_is_passed_and_no_azure_input_is_needed() {
    play_on_both("", async |s, pipeline| {
        let job = s.open(&["tool/a"]);
        s.ends(&job.input("azure-devops-project-url", "").input("azure-devops-token", ""), PASSED)
            .await;
        assert_eq!(s.latest(pipeline).parameters["sha"], s.merge());
    });
}

#[test]
fn one_graph_spans_all_three_systems() {
    let rules = format!(
        "components:
          a: {{paths: src, jenkins: {JOB}, {PARAMETERS}}}
          b: {{needs: a, pipeline: 2, parameters: {{from: '${{{{ needs.a.run-id }}}}'}}}}
          c: {{needs: b, workflow: {WORKFLOW}, {PARAMETERS}}}"
    );
    play(&rules, async |s| {
        s.world().jenkins.define(JOB, &["id", "sha"]);
        s.world().github.define_workflow(WORKFLOW, &["id", "sha"]);
        s.script(WORKFLOW, &[FAIL]);
        s.ends(&s.open(&["src/a"]), FAILED).await;
        assert_eq!(s.world().runs.pipelines(), [JOB, "2", WORKFLOW]);
        assert_eq!(s.latest(2).parameters["from"], "1");
    });
}

#[test]
fn leaving_out_the_dispatch_id_or_the_commit_is_an_error_in_the_rules() {
    for system in ["jenkins: job", "workflow: build.yml"] {
        for (given, missing) in [("commit", "dispatch-id"), ("dispatch-id", "commit")] {
            let tool = format!("{system}, parameters: {{a: '${{{{ {given} }}}}'}}");
            play(&RULES.replace("pipeline: 3", &tool), async |s| {
                s.ends(&s.open(&["tool/a"]), UNABLE).await;
                says(&s.gate().summary, &[&format!("${{{{ {missing} }}}}")]);
            });
        }
    }
}

#[test]
fn only_a_plain_success_passes() {
    for (outcome, check) in [
        (Outcome::Partial, "failure"),
        (Outcome::Word("NOT_BUILT"), "failure"),
        (Outcome::Word("skipped"), "failure"),
        (Outcome::Cancelled, "cancelled"),
    ] {
        play_on_both("", async |s, pipeline| {
            s.script(pipeline, &[Script::ends(outcome).after(minutes(1))]);
            s.ends(&s.open(&["tool/a"]), FAILED).await;
            assert_eq!(s.check("tool").state(), check);
        });
    }
}

#[test]
fn an_undeclared_parameter_fails_the_run_before_it_is_queued() {
    play_on_both("matrix: {gpu: [gfx942]}", async |s, _| {
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        says(&s.check("tool (gfx942)").summary, &["gpu"]);
        assert!(s.runs().is_empty());
    });
}

#[test]
fn a_lost_reply_is_settled_through_the_dispatch_id() {
    for fault in [Fault::LoseReply, Fault::LoseRequest] {
        for script in [PASS, PASS.queued(minutes(3))] {
            play_on_both("", async |s, pipeline| {
                s.script(pipeline, &[script]);
                s.once(Jenkins, "POST buildWithParameters", fault.clone());
                s.once(GitHub, "POST dispatches", fault.clone());
                s.ends(&s.open(&["tool/a"]), PASSED).await;
                assert_eq!(results(s), ["succeeded"]);
            });
        }
    }
}

#[test]
fn a_rerun_adopts_what_a_job_killed_after_any_request_had_started() {
    for calls in 8..22 {
        play_on_both("", async |s, pipeline| {
            s.script(pipeline, &[PASS.after(minutes(1))]);
            let job = s.open(&["tool/a"]);
            let first = s.launch(&job);
            first.kill_after(calls);
            first.wait().await;
            s.ends(&job.rerun(), PASSED).await;
            assert_eq!(results(s), ["succeeded"], "after {calls}");
        });
    }
}

#[test]
fn a_push_or_a_close_cancels_our_run_whether_queued_or_started_and_nobody_elses() {
    for script in [HANG, HANG.queued(hours(1))] {
        play_on_both("", async |s, pipeline| {
            s.script(pipeline, &[script]);
            s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
            let theirs =
                Run { parameters: Default::default(), attempts: vec![], ..s.latest(pipeline) };
            s.world().queue(theirs, None);
            s.ends(&detached(s.open(&["tool/b"])), DETACHED).await;
            s.ends(&detached(s.push(&["tool/c"])), DETACHED).await;
            assert_eq!(results(s), ["unfinished", "unfinished", "canceled", "unfinished"]);
            s.run(&s.event("closed")).await;
            assert_eq!(results(s), ["unfinished", "unfinished", "canceled", "canceled"]);
        });
    }
}

#[test]
fn a_cancelled_job_cancels_its_run() {
    play_on_both("", async |s, pipeline| {
        s.script(pipeline, &[HANG]);
        let job = s.begin(&s.open(&["tool/a"])).await;
        job.interrupt();
        job.ends(CANCELLED).await;
        assert_eq!(results(s), ["canceled"]);
    });
}

#[test]
fn timeouts_and_retries_work_with_a_new_run_for_each_attempt() {
    play_on_both("timeout: 5m, retries: 1", async |s, pipeline| {
        s.script(pipeline, &[HANG, FAIL, PASS]);
        let job = s.open(&["tool/a"]);
        s.ends(&job, FAILED).await;
        s.ends(&s.event("edited"), FAILED).await;
        s.ends(&job.rerun(), PASSED).await;
        assert_eq!(results(s), ["canceled", "failed", "succeeded"]);
    });
}

#[test]
fn a_sweep_finishes_a_detached_gate_however_long_ago_its_run_ended() {
    play_on_both("", async |s, pipeline| {
        s.script(pipeline, &[PASS.queued(minutes(10)).after(hours(1))]);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        says(&s.sweep().await.summary, &["unchanged"]);
        s.sleep(hours(72)).await;
        s.sweep().await;
        assert_eq!((s.gate().state(), s.runs().len()), ("success", 1));
    });
}

#[test]
fn an_untouched_run_is_reused() {
    play_on_both("reuse: 24h", async |s, _| {
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        s.sleep(hours(3)).await;
        s.ends(&s.push(&["README.md"]), PASSED).await;
        assert_eq!(s.runs().len(), 1);
        s.ends(&s.push(&["tool/a"]), PASSED).await;
        assert_eq!(s.runs().len(), 2);
    });
}

#[test]
fn our_run_is_adopted_from_behind_more_than_a_page_of_newer_ones() {
    play_on_both("", async |s, pipeline| {
        s.script(pipeline, &[HANG, PASS]);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        s.sleep(hours(1)).await;
        let theirs = Run { parameters: Default::default(), attempts: vec![], ..s.latest(pipeline) };
        (0..150).for_each(|_| _ = s.world().queue(theirs.clone(), None));
        s.sleep(hours(1)).await;
        s.ends(&detached(s.event("edited")), DETACHED).await;
        s.world().finish(9001, Outcome::Failed);
        s.ends(&s.event("edited"), FAILED).await;
        assert_eq!(s.runs().len(), 151);
    });
}

#[test]
fn a_deleted_run_has_failed() {
    play_on_both("", async |s, pipeline| {
        s.script(pipeline, &[HANG]);
        let job = s.begin(&s.open(&["tool/a"])).await;
        s.world().runs.all[0].deleted = true;
        job.ends(FAILED).await;
    });
}

#[test]
fn a_failure_shows_the_end_of_its_log_only_in_full() {
    for level in ["full", "names"] {
        play_on_both("", async |s, pipeline| {
            s.script(pipeline, &[FAIL]);
            s.world().runs.steps.insert(pipeline.into(), super::details::failing_steps());
            s.ends(&s.open(&["tool/a"]).input("failure-details", level), FAILED).await;
            let summary = s.check("tool").summary;
            assert_eq!(summary.contains("\noutput 5000.\n"), level == "full", "{summary}");
            omits(&summary, &["output 1.", "2027-01-15", "[31m"]);
        });
    }
}

#[test]
fn a_run_deleted_while_no_job_waits_fails_its_gate_until_someone_retries() {
    play_on_both("", async |s, pipeline| {
        s.script(pipeline, &[HANG, PASS]);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        s.world().runs.all[0].deleted = true;
        s.sweep().await;
        assert_eq!(s.gate().state(), "failure");
        s.ends(&s.comment("/azure-ci retry"), PASSED).await;
    });
}

#[test]
fn a_copy_of_our_dispatch_id_on_a_run_of_other_code_does_not_count() {
    play_on_both("", async |s, pipeline| {
        s.script(pipeline, &[Script::ends(Outcome::Cancelled), PASS]);
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        let mut copy = Run { attempts: vec![], ..s.latest(pipeline) };
        match pipeline {
            JOB => _ = copy.parameters.insert("sha".into(), "7".repeat(40)),
            _ => copy.git_ref = "topic".into(),
        }
        s.world().queue(copy, None);
        s.ends(&s.event("edited"), FAILED).await;
    });
}

#[test]
fn of_two_runs_with_one_dispatch_id_the_later_is_cancelled() {
    play_on_both("", async |s, pipeline| {
        s.script(pipeline, &[PASS.after(minutes(5))]);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        let twin = Run { attempts: vec![], ..s.latest(pipeline) };
        s.world().queue(twin, None);
        s.ends(&s.event("edited"), PASSED).await;
        assert_eq!(results(s), ["succeeded", "canceled"]);
    });
}

#[test]
fn a_cancel_comment_stops_the_run() {
    play_on_both("", async |s, pipeline| {
        s.script(pipeline, &[HANG]);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        s.ends(&s.comment("/azure-ci cancel"), CANCELLED).await;
        assert_eq!(results(s), ["canceled"]);
    });
}
