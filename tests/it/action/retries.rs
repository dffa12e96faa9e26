//! Further attempts, timeouts, and the end of the job's wait.

use super::story::*;

#[test]
fn a_rerun_or_a_comment_tries_only_what_failed() {
    for by_comment in [false, true] {
        play(RULES, async |s| {
            s.script(1, &[FAIL, PASS]);
            let job = s.open(&["core/a", "tool/a"]);
            s.ends(&job, FAILED).await;
            let again = if by_comment { s.comment("/azure-ci retry") } else { job.rerun() };
            s.ends(&again, PASSED).await;
            assert_eq!(s.sorted_runs(), ["1 failed succeeded", "2 succeeded", "3 succeeded"]);
            assert_eq!([s.check("core").state(), s.check("app").state()], ["success"; 2]);
        });
    }
}

#[test]
fn editing_a_title_or_a_label_neither_retries_nor_erases_a_failure() {
    play(RULES, async |s| {
        s.script(3, &[FAIL, FAIL, PASS]);
        let job = s.open(&["tool/a"]);
        s.ends(&job, FAILED).await;
        s.ends(&s.event("edited"), FAILED).await;
        s.ends(&job.rerun(), FAILED).await;
        s.ends(&s.label(&["bug"]), FAILED).await;
        assert_eq!(s.runs(), ["3 failed failed"]);
    });
}

#[test]
fn automatic_retries_stop_at_a_pass_or_at_their_number() {
    for (retries, end, runs) in
        [(1, FAILED, "3 failed failed"), (5, PASSED, "3 failed failed succeeded")]
    {
        play(&rules_with("tool", &format!("retries: {retries}")), async |s| {
            s.script(3, &[FAIL, FAIL, PASS]);
            s.ends(&s.open(&["tool/a"]), end).await;
            s.ends(&s.event("edited"), end).await;
            assert_eq!(s.runs(), [runs]);
        });
    }
}

#[test]
fn the_old_failure_that_azure_shows_just_after_a_retry_is_not_its_result() {
    play(&rules_with("tool", "retries: 1"), async |s| {
        s.world().runs.retry_lag = seconds(40);
        s.script(3, &[FAIL, PASS.after(minutes(3))]);
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        assert_eq!(s.runs(), ["3 failed succeeded"]);
    });
}

#[test]
fn a_retry_is_made_once_whether_its_reply_is_lost_or_it_is_refused() {
    for (fault, runs) in [
        (Fault::LoseReply, &["3 failed succeeded"][..]),
        (refusal(400, "This build cannot be retried."), &["3 failed", "3 succeeded"]),
    ] {
        play(&rules_with("tool", "retries: 1"), async |s| {
            s.script(3, &[FAIL, PASS]);
            s.always(Azure, "PATCH builds/*", fault);
            s.ends(&s.open(&["tool/a"]), PASSED).await;
            assert_eq!(s.runs(), runs);
        });
    }
}

#[test]
fn a_run_that_someone_retried_in_azure_counts() {
    play(RULES, async |s| {
        s.script(3, &[FAIL, PASS.after(minutes(2))]);
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        s.world().attempt(9001, None);
        s.ends(&s.comment("/azure-ci retry"), PASSED).await;
        assert_eq!(s.runs(), ["3 failed succeeded"]);
    });
}

#[test]
fn a_run_that_someone_retries_in_azure_days_later_is_not_cancelled_as_overdue() {
    play(RULES, async |s| {
        s.script(3, &[FAIL, PASS.after(minutes(2))]);
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        s.sleep(hours(48)).await;
        s.world().attempt(9001, None);
        s.ends(&detached(s.event("edited")), DETACHED).await;
        s.ends(&s.comment("/azure-ci retry"), PASSED).await;
        assert_eq!(s.runs(), ["3 failed succeeded"]);
    });
}

#[test]
fn a_rerun_queues_anew_what_was_refused_or_deleted() {
    play(RULES, async |s| {
        s.world().azure.missing.insert(2);
        s.script(3, &[FAIL, PASS]);
        let job = s.open(&["app/a", "tool/a"]);
        s.ends(&job, FAILED).await;
        s.world().azure.missing.clear();
        s.world().runs.all[0].deleted = true;
        s.ends(&job.rerun(), PASSED).await;
        assert_eq!(s.sorted_runs(), ["2 succeeded", "3 failed", "3 succeeded"]);
    });
}

#[test]
fn a_run_past_its_timeout_is_cancelled_and_has_failed_even_if_it_is_slow_to_stop() {
    play(&rules_with("core", "timeout: 10m"), async |s| {
        s.world().runs.cancel_lag = hours(1);
        s.script(1, &[PASS.queued(minutes(6)).after(minutes(6))]);
        let began = s.now();
        s.ends(&s.open(&["core/a"]), FAILED).await;
        assert_eq!(s.since(began).as_secs() / 60, 10);
        assert!(s.latest(1).was_cancelled());
        assert_eq!([s.check("core").state(), s.check("app").state()], ["timed_out", "neutral"]);
    });
}

#[test]
fn the_timeout_counts_from_the_latest_attempt_whichever_job_looks() {
    play(&rules_with("tool", "timeout: 10m"), async |s| {
        s.script(3, &[FAIL, PASS.after(minutes(8))]);
        let job = s.open(&["tool/a"]);
        s.ends(&job, FAILED).await;
        s.sleep(hours(3)).await;
        s.begin(&job.rerun()).await.dies().await;
        s.ends(&s.event("edited"), PASSED).await;
    });
}

#[test]
fn a_timeout_is_retried_like_any_failure() {
    play(&rules_with("tool", "timeout: 10m, retries: 1"), async |s| {
        s.script(3, &[HANG, PASS.after(minutes(8))]);
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        assert!(s.world().runs.all[0].attempts[0].cancelled_at.is_some());
    });
}

#[test]
fn by_default_a_job_waits_five_and_three_quarter_hours_and_a_run_has_a_day() {
    play(RULES, async |s| {
        s.script(3, &[HANG]);
        let (began, job) = (s.now(), s.open(&["tool/a"]).input("poll-interval", "15m"));
        s.ends(&job, TIMED_OUT).await;
        assert_eq!(s.since(began).as_secs() / 60, 5 * 60 + 45);
        s.ends(&job.rerun().input("wait", "48h"), FAILED).await;
        assert_eq!(s.since(began).as_secs() / 3600, 24);
    });
}

#[test]
fn when_the_wait_is_over_the_runs_go_on_and_a_rerun_picks_them_up() {
    play(RULES, async |s| {
        s.script(1, &[PASS.after(minutes(5))]);
        let job = s.open(&["core/a"]);
        s.ends(&job.clone().input("wait", "0s"), TIMED_OUT).await;
        assert_eq!(s.runs(), ["1 unfinished"]);
        s.ends(&job.rerun(), PASSED).await;
        assert_eq!(s.runs(), ["1 succeeded", "2 succeeded"]);
    });
}

#[test]
fn neither_a_label_nor_a_draft_nor_reopening_erases_a_failure_or_a_timeout() {
    for script in [FAIL, HANG] {
        play(&rules_with("tool", "timeout: 1m, when: {unless-labels: quick}"), async |s| {
            s.script(3, &[script, PASS]);
            s.ends(&s.open(&["tool/a"]), FAILED).await;
            s.ends(&s.label(&["quick"]), NOTHING_TO_RUN).await;
            s.ends(&s.label(&[]), FAILED).await;
            s.ends(&s.event("converted_to_draft").input("drafts", "skip"), ACTION_REQUIRED).await;
            s.ends(&s.event("ready_for_review"), FAILED).await;
            s.run(&s.event("closed")).await;
            s.ends(&s.event("reopened"), FAILED).await;
        });
    }
}

#[test]
fn deleting_a_failed_run_or_its_checks_erases_no_failure() {
    for deletes_run in [true, false] {
        play(RULES, async |s| {
            s.script(3, &[FAIL, PASS]);
            s.ends(&s.open(&["tool/a"]), FAILED).await;
            match deletes_run {
                true => s.world().runs.all[0].deleted = true,
                false => s.world().github.checks.iter_mut().for_each(Check::delete),
            }
            s.ends(&s.event("edited"), FAILED).await;
        });
    }
}

#[test]
fn a_rerun_gets_the_automatic_retries_again() {
    play(&rules_with("tool", "retries: 1"), async |s| {
        s.script(3, &[FAIL]);
        let job = s.open(&["tool/a"]);
        s.ends(&job, FAILED).await;
        s.ends(&job.rerun(), FAILED).await;
        assert_eq!(s.runs(), ["3 failed failed failed failed"]);
    });
}
