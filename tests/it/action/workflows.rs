//! What is peculiar to GitHub workflows.

use super::{
    other_systems::{WORKFLOW, play_on, results, rules_on},
    story::*,
};

#[test]
fn a_workflow_is_dispatched_on_the_target_branch() {
    play_on(WORKFLOW, "", async |s| {
        s.commit("release", &["NOTES.md"]);
        s.open(&["tool/a"]);
        for job in [s.retarget("release"), s.enqueue()] {
            s.ends(&job, PASSED).await;
            assert_eq!(s.latest(WORKFLOW).git_ref, "release");
        }
    });
}

#[test]
fn after_a_204_the_run_is_found_by_its_name_however_late_it_is_listed() {
    play_on(WORKFLOW, "", async |s| {
        s.world().github.dispatch_names_run = false;
        s.world().runs.list_lag = minutes(2);
        let ended = s.ends(&s.open(&["tool/a"]), PASSED).await;
        assert_eq!((&output(&ended, "runs")[0]["id"], s.runs().len()), (&9001.into(), 1));
    });
}

#[test]
fn a_run_that_never_shows_its_id_fails_and_is_not_dispatched_again() {
    play_on(WORKFLOW, "", async |s| {
        s.world().github.dispatch_names_run = false;
        s.world().faults.before(GitHub, "POST dispatches", |world| {
            world.faults.before(GitHub, "GET runs", |world| world.runs.all[0].parameters.clear());
        });
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        says(&s.check("tool").summary, &["run-name"]);
        assert_eq!(s.runs().len(), 1);
    });
}

#[test]
fn a_server_that_does_not_know_return_run_details_is_asked_without() {
    play_on(WORKFLOW, "", async |s| {
        s.world().faults.choose(|_, request| {
            let message = r#""return_run_details" is not a permitted key."#;
            request.json().get("return_run_details").map(|_| refusal(422, message))
        });
        s.ends(&s.open(&["tool/a"]), PASSED).await;
    });
}

#[test]
fn a_run_that_is_missing_just_after_its_dispatch_has_not_failed() {
    play_on(WORKFLOW, "", async |s| {
        s.world().faults.times(2, GitHub, "GET runs/9001", refusal(404, "Not Found"));
        s.ends(&s.open(&["tool/a"]), PASSED).await;
    });
}

#[test]
fn the_latest_attempt_of_a_run_that_someone_reran_counts_with_a_timeout_of_its_own() {
    play_on(WORKFLOW, "timeout: 1h", async |s| {
        s.script(WORKFLOW, &[FAIL, PASS.after(minutes(2))]);
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        s.sleep(hours(3)).await;
        s.world().attempt(9001, None);
        s.ends(&s.comment("/azure-ci retry"), PASSED).await;
        assert_eq!(results(s), ["succeeded"]);
    });
}

#[test]
fn a_failure_names_its_job_and_step_even_if_the_log_has_expired() {
    play_on(WORKFLOW, "", async |s| {
        s.script(WORKFLOW, &[FAIL]);
        s.world().runs.steps.insert(WORKFLOW.into(), super::details::failing_steps());
        s.always(GitHub, "GET logs", refusal(410, "Gone"));
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        says(&s.check("tool").summary, &["`Linux`", "`Compile`", "/runs/9001/job/900100"]);
    });
}

#[test]
fn polling_costs_no_quota_while_nothing_changes() {
    play_on(WORKFLOW, "", async |s| {
        s.script(WORKFLOW, &[PASS.after(minutes(20))]);
        let job = s.begin(&s.open(&["tool/a"])).await;
        s.sleep(minutes(2)).await;
        s.world().log.clear();
        s.sleep(minutes(15)).await;
        assert!(s.count(GitHub, "GET runs/9001") > 50);
        assert_eq!(s.world().charged(), 0);
        job.ends(PASSED).await;
    });
}

#[test]
fn a_pass_lists_the_jobs_that_were_skipped() {
    play_on(WORKFLOW, "", async |s| {
        let skipped = Step { result: Some("skipped"), ..Step::new("", "GPU tests", "a", "") };
        s.world()
            .runs
            .steps
            .insert(WORKFLOW.into(), vec![Step::new("", "Build", "a", ""), skipped]);
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        says(&s.gate().summary, &["skipped `GPU tests`"]);
    });
}

#[test]
fn after_a_204_the_runs_link_is_printed_as_soon_as_it_is_found() {
    play_on(WORKFLOW, "", async |s| {
        s.world().github.dispatch_names_run = false;
        s.script(WORKFLOW, &[HANG]);
        let job = s.begin(&s.open(&["tool/a"])).await;
        says(&job.log(), &["/actions/runs/9001"]);
        job.dies().await;
    });
}

#[test]
fn a_job_cancelled_just_after_a_204_waits_a_moment_for_the_run_to_cancel() {
    play_on(WORKFLOW, "", async |s| {
        s.world().github.dispatch_names_run = false;
        s.world().runs.list_lag = seconds(1);
        s.script(WORKFLOW, &[HANG]);
        let job = s.launch(&s.open(&["tool/a"]));
        while s.runs().is_empty() {
            s.sleep(seconds(1) / 10).await;
        }
        job.interrupt();
        job.ends(CANCELLED).await;
        assert_eq!(results(s), ["canceled"]);
    });
}

#[test]
fn closing_cancels_a_workflow_that_only_the_pull_requests_own_rules_name() {
    play(RULES, async |s| {
        s.world().github.define_workflow(WORKFLOW, &["id", "sha"]);
        s.script(WORKFLOW, &[HANG]);
        s.open(&[]);
        let job = s.push_files(&[(RULES_FILE, &rules_on(WORKFLOW, ""))]);
        s.ends(&detached(job), DETACHED).await;
        s.run(&s.event("closed")).await;
        assert_eq!(results(s), ["canceled"]);
    });
}

#[test]
fn only_failed_jobs_are_named_and_with_failure_details_none_not_even_those() {
    for level in ["names", "none"] {
        play_on(WORKFLOW, "", async |s| {
            s.script(WORKFLOW, &[FAIL]);
            let fine = Step { result: Some("succeeded"), ..Step::new("", "Lint", "a", "") };
            s.world()
                .runs
                .steps
                .insert(WORKFLOW.into(), vec![fine, Step::new("", "Test", "b", "")]);
            s.ends(&s.open(&["tool/a"]).input("failure-details", level), FAILED).await;
            let shown = ["`Lint`", "`Test`"].map(|job| s.gate().summary.contains(job));
            assert_eq!(shown, [false, level == "names"]);
        });
    }
}
