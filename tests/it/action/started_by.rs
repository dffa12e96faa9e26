//! `started-by: azure`: Azure's own runs count, and are never touched.

use super::story::*;

fn rules() -> String {
    format!("defaults: {{started-by: azure}}\n{RULES}")
}

fn trigger(s: &Story, pipeline: u32) -> u64 {
    let number = s.number();
    let run = s.world().pull_request_build(pipeline, number);
    s.world().queue(run, None)
}

/// The pipelines of the runs that we queued.
fn ours(s: &Story) -> Vec<String> {
    let world = s.world();
    let ours = world.runs.all.iter().filter(|run| run.attempts[0].asked_by.is_some());
    ours.map(|run| run.pipeline.clone()).collect()
}

#[track_caller]
fn is_untouched(s: &Story, id: u64) {
    let world = s.world();
    let is_about_it =
        |request: &&crate::fakes::wire::Request| request.segments().contains(&&*id.to_string());
    let mut about = world.requests(Azure, "*").into_iter().filter(is_about_it);
    assert!(about.all(|request| request.method == "GET"), "run {id} was written to");
}

#[test]
fn azures_run_counts_early_or_late_and_what_it_missed_is_queued_after_it() {
    for late_by in [0, 90] {
        play(&rules(), async |s| {
            s.script(1, &[PASS.after(minutes(5))]);
            let job = s.launch(&s.open(&["core/a"]));
            s.sleep(seconds(late_by)).await;
            let theirs = trigger(s, 1);
            job.ends(PASSED).await;
            is_untouched(s, theirs);
            assert_eq!((ours(s), s.latest(2).reason()), (vec!["2".to_owned()], "pullRequest"));
            assert!(s.latest(2).queued_at() >= s.latest(1).latest().ends_at.unwrap());
        });
    }
}

#[test]
fn a_run_that_turns_up_after_ours_counts_and_ours_is_cancelled() {
    play(&rules(), async |s| {
        s.script(3, &[HANG, FAIL.after(minutes(2))]);
        let job = s.launch(&s.open(&["tool/a"]));
        s.sleep(minutes(10)).await;
        trigger(s, 3);
        job.ends(FAILED).await;
        assert_eq!(s.runs(), ["3 canceled", "3 failed"]);
    });
}

#[test]
fn a_run_for_another_head_or_target_does_not_count() {
    for retargets in [false, true] {
        play(&rules(), async |s| {
            s.commit("release", &["notes.md"]);
            s.script(3, &[PASS, FAIL]);
            s.open(&["tool/a"]);
            trigger(s, 3);
            s.ends(&if retargets { s.retarget("release") } else { s.push(&["tool/b"]) }, FAILED)
                .await;
        });
    }
}

#[test]
fn a_retry_is_a_run_of_ours_which_counts_until_azure_starts_a_newer_one() {
    play(&rules(), async |s| {
        s.script(3, &[FAIL, PASS, FAIL]);
        let job = s.open(&["tool/a"]);
        let theirs = trigger(s, 3);
        s.ends(&job, FAILED).await;
        s.ends(&s.comment("/azure-ci retry"), PASSED).await;
        s.ends(&s.event("edited"), PASSED).await;
        trigger(s, 3);
        s.ends(&s.event("edited"), FAILED).await;
        assert_eq!(ours(s), ["3"]);
        is_untouched(s, theirs);
    });
}

#[test]
fn automatic_retries_are_bounded_and_leave_azures_run_alone() {
    play(&rules().replace("azure}", "azure, retries: 1}"), async |s| {
        s.script(3, &[FAIL]);
        let job = s.open(&["tool/a"]);
        let theirs = trigger(s, 3);
        s.ends(&job, FAILED).await;
        s.ends(&s.event("edited"), FAILED).await;
        assert_eq!(s.runs(), ["3 failed"; 2]);
        is_untouched(s, theirs);
    });
}

#[test]
fn nothing_that_ends_a_gate_cancels_azures_run() {
    for ending in ["timeout", "fail-fast", "signal", "cancel", "push", "close"] {
        play(
            &format!("fail-fast: true\n{}", rules().replace("azure}", "azure, timeout: 20m}")),
            async |s| {
                s.world().runs.direct(|_| Some(HANG));
                let job = s.open(&["app/a", "tool/a"]);
                let [theirs, other] = [3, 2].map(|pipeline| trigger(s, pipeline));
                let job = s.begin(&job).await;
                match ending {
                    "fail-fast" => s.world().finish(other, Outcome::Failed),
                    "signal" => job.interrupt(),
                    "cancel" => _ = s.run(&s.comment("/azure-ci cancel")).await,
                    "push" => _ = s.run(&detached(s.push(&["notes.md"]))).await,
                    "close" => _ = s.run(&s.event("closed")).await,
                    _ => {}
                }
                assert_eq!(job.wait().await.status, Some(1), "{ending}");
                s.sweep().await;
                is_untouched(s, theirs);
            },
        );
    }
}

#[test]
fn azures_run_that_is_restarted_a_day_later_counts_when_it_passes() {
    for waits_with_a_job in [true, false] {
        play(&rules(), async |s| {
            s.script(3, &[FAIL, PASS.after(minutes(15))]);
            let job = s.open(&["tool/a"]);
            let theirs = trigger(s, 3);
            s.ends(&job, FAILED).await;
            s.sleep(hours(24)).await;
            s.world().attempt(theirs, None);
            let edit = s.event("edited");
            s.run(&if waits_with_a_job { edit } else { detached(edit) }).await;
            for _ in 0..2 {
                s.sleep(minutes(10)).await;
                s.sweep().await;
            }
            assert_eq!((s.gate().state(), ours(s).len()), ("success", 0), "{waits_with_a_job}");
        });
    }
}

#[test]
fn a_fork_needs_approval_only_for_what_we_would_queue() {
    play(&rules(), async |s| {
        let job = s.open_fork(&["tool/a"]);
        trigger(s, 3);
        s.ends(&job, PASSED).await;
        let job = s.push(&["core/a"]);
        _ = [1, 3].map(|pipeline| trigger(s, pipeline));
        s.ends(&job, ACTION_REQUIRED).await;
        s.ends(&s.comment("/azure-ci retry"), ACTION_REQUIRED).await;
        assert!(ours(s).is_empty());
        s.ends(&s.approve(), PASSED).await;
        assert_eq!(ours(s), ["2"]);
    });
}

#[test]
fn a_merge_group_takes_the_run_for_its_commit_and_a_push_is_left_to_azure() {
    play(&rules(), async |s| {
        s.script(3, &[PASS, FAIL]);
        s.open(&["tool/a"]);
        trigger(s, 3);
        let group = s.enqueue();
        let run = s.world().branch_build(3, &group.branch);
        s.world().queue(run, None);
        s.ends(&group, FAILED).await;
        s.ends(&s.commit("main", &["tool/b"]), NOTHING_TO_RUN).await;
        assert!(ours(s).is_empty());
    });
}

#[test]
fn a_sweep_finds_and_ends_a_gate_that_has_no_run_of_ours_among_many() {
    play(&rules(), async |s| {
        s.script(3, &[PASS.after(minutes(15))]);
        let job = s.open(&["tool/a"]);
        trigger(s, 3);
        s.ends(&detached(job), DETACHED).await;
        let head = s.head();
        for _ in 0..150 {
            s.sleep(seconds(1)).await;
            s.open(&["notes.md"]);
        }
        s.sleep(minutes(20)).await;
        s.sweep().await;
        assert_eq!((s.check_on(&head, GATE).state(), ours(s).len()), ("success", 0));
    });
}

#[test]
fn a_job_that_does_not_wait_stays_for_azures_trigger_and_then_queues() {
    play(&rules(), async |s| {
        s.script(3, &[HANG]);
        let began = s.now();
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        assert_eq!(ours(s), ["3"]);
        assert!((minutes(2)..minutes(3)).contains(&s.since(began)), "{:?}", s.since(began));
    });
}

#[test]
fn an_earlier_pushs_run_of_azures_is_reused_only_if_azure_starts_none() {
    for starts_another in [false, true] {
        play(&rules().replace("azure}", "azure, reuse: 24h}"), async |s| {
            s.script(3, &[PASS, FAIL]);
            let job = s.open(&["tool/a"]);
            trigger(s, 3);
            s.ends(&job, PASSED).await;
            let job = s.push(&["notes.md"]);
            if starts_another {
                trigger(s, 3);
            }
            s.ends(&job, if starts_another { FAILED } else { PASSED }).await;
            assert!(ours(s).is_empty());
        });
    }
}

#[test]
fn waiting_costs_one_azure_request_a_poll() {
    play(&rules(), async |s| {
        s.world().runs.direct(|_| Some(HANG));
        let job = s.open(&["app/a", "tool/a"]);
        _ = [2, 3].map(|pipeline| trigger(s, pipeline));
        let job = s.begin(&job).await;
        s.sleep(minutes(5)).await;
        let before = s.count(Azure, "GET builds");
        s.sleep(minutes(10)).await;
        assert!(s.count(Azure, "GET builds") - before <= 61);
        job.dies().await;
    });
}

#[test]
fn a_failed_run_that_the_rules_did_not_select_is_linked_and_changes_no_verdict() {
    play(&rules(), async |s| {
        s.script(1, &[FAIL.after(minutes(1))]);
        s.script(3, &[PASS.after(minutes(5))]);
        let job = s.open(&["tool/a"]);
        let [stray, _] = [1, 3].map(|pipeline| trigger(s, pipeline));
        s.ends(&job, PASSED).await;
        says(&s.gate().summary, &[&format!("buildId={stray}")]);
    });
}

#[test]
fn azures_run_that_fail_fast_stopped_waiting_for_is_not_doubled_when_the_failure_goes() {
    let teardown = "  stop: {paths: app, pipeline: 4, after: app, started-by: dispatcher}";
    play(&format!("fail-fast: true\n{}{teardown}", rules()), async |s| {
        s.world().runs.direct(|_| Some(HANG));
        s.script(2, &[FAIL, PASS]);
        let job = s.open(&["app/a", "tool/a"]);
        _ = [2, 3].map(|pipeline| trigger(s, pipeline));
        let job = s.begin(&job).await;
        trigger(s, 2);
        s.sleep(minutes(10)).await;
        assert_eq!(s.world().runs.of(3).len(), 1);
        job.dies().await;
    });
}

#[test]
fn azures_trigger_gets_its_time_again_when_a_skipped_draft_is_ready() {
    play(&rules(), async |s| {
        let skip = |job: Job| job.input("drafts", "skip");
        s.open(&["tool/a"]);
        s.ends(&skip(s.event("converted_to_draft")), ACTION_REQUIRED).await;
        s.sleep(hours(1)).await;
        let job = s.launch(&skip(s.event("ready_for_review")));
        s.sleep(minutes(1)).await;
        trigger(s, 3);
        job.ends(PASSED).await;
        assert!(ours(s).is_empty());
    });
}

#[test]
fn a_sweep_counts_azures_newer_run_while_the_older_goes_on() {
    play(&rules(), async |s| {
        s.script(3, &[HANG, PASS]);
        let job = s.open(&["tool/a"]);
        trigger(s, 3);
        s.ends(&detached(job), DETACHED).await;
        trigger(s, 3);
        s.sleep(minutes(15)).await;
        s.sweep().await;
        assert_eq!(s.gate().state(), "success");
    });
}

#[test]
fn a_fork_whose_retry_needs_approval_shows_that_azures_run_failed() {
    play(&rules_with("tool", "started-by: azure, retries: 1"), async |s| {
        s.script(3, &[FAIL]);
        let job = s.open_fork(&["tool/a"]);
        let id = trigger(s, 3);
        s.ends(&job, ACTION_REQUIRED).await;
        says(&s.gate().summary, &["Failed so far", &format!("buildId={id})")]);
    });
}

#[test]
fn azures_check_wakes_the_sweep_for_a_push_that_waits_for_its_artifacts() {
    let rules = "components:
  core: {paths: core, pipeline: 1, started-by: azure}
  app: {paths: app, pipeline: 2, artifacts-from: {libs: core}}";
    play(rules, async |s| {
        s.script(1, &[HANG]);
        let job = s.commit("main", &["core/a"]);
        let run = s.world().branch_build(1, "main");
        let id = s.world().queue(run, None);
        s.run(&detached(job)).await;
        s.finish(1, Outcome::Succeeded);
        let wake = s.world().on_check_run(id);
        s.run(&wake).await;
        assert_eq!(ours(s), ["2"]);
    });
}
