//! Further attempts, and failures that stand without one.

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

#[test]
fn a_pass_stands_after_retention_has_deleted_its_run() {
    play(RULES, async |s| {
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        s.world().runs.all[0].deleted = true;
        s.ends(&s.event("edited"), PASSED).await;
        assert_eq!(s.runs().len(), 1);
    });
}

#[test]
fn a_retry_that_a_rate_limit_holds_up_is_not_taken_for_lost() {
    play(&rules_with("tool", "retries: 1"), async |s| {
        s.script(3, &[FAIL, PASS.after(minutes(1))]);
        s.world().runs.retry_lag = seconds(30);
        s.once(Azure, "PATCH builds/*", throttled(120));
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        assert_eq!(s.runs(), ["3 failed succeeded"]);
    });
}

#[test]
fn a_run_that_someone_retries_just_before_we_would_is_not_retried_twice() {
    play(&rules_with("tool", "retries: 1"), async |s| {
        s.script(3, &[FAIL, PASS.after(minutes(1))]);
        s.world().faults.before(Azure, "GET builds/9001", |world| world.attempt(9001, None));
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        assert_eq!(s.count(Azure, "PATCH builds/*"), 0);
    });
}

#[test]
fn a_cancelled_run_that_someone_brought_to_a_pass_in_azure_counts() {
    play(RULES, async |s| {
        s.script(3, &[Script::ends(Outcome::Cancelled), PASS, FAIL]);
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        s.world().attempt(9001, None);
        s.ends(&s.event("edited"), PASSED).await;
    });
}

#[test]
fn a_runs_age_is_read_on_the_servers_own_clock() {
    for (ahead, end) in [(hours(0), PASSED), (hours(2), FAILED)] {
        play(&rules_with("tool", "timeout: 1h"), async |s| {
            s.script(3, &[PASS.after(minutes(5))]);
            let date = (s.now() + ahead).strftime("%a, %d %b %Y %T GMT").to_string();
            s.always(Azure, "*", Fault::Header("date", date));
            s.ends(&s.open(&["tool/a"]), end).await;
        });
    }
}
