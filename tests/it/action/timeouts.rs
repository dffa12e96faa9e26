//! A run's `timeout`, and the end of the job's `wait`.

use super::story::*;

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
fn the_next_attempt_gives_a_cancelled_run_a_moment_to_free_its_machine() {
    play(&rules_with("tool", "timeout: 5m, retries: 1"), async |s| {
        s.world().runs.cancel_lag = seconds(30);
        s.script(3, &[HANG, PASS]);
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        let stopped = s.world().runs.all[0].attempts[0].ends_at.unwrap();
        assert!(s.latest(3).latest().queued_at >= stopped);
    });
}

#[test]
fn the_jobs_wait_also_bounds_the_wait_for_a_merge_commit() {
    play(RULES, async |s| {
        s.world().github.merge_lag = hours(1);
        s.open(&["tool/a"]);
        let job = s.target_event("opened").input("wait", "1m").input("poll-interval", "1s");
        s.ends(&job, TIMED_OUT).await;
    });
}

#[test]
fn a_pass_stays_one_when_someone_runs_a_stage_again_after_the_timeout() {
    play(&rules_with("tool", "timeout: 1h"), async |s| {
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        s.sleep(hours(2)).await;
        s.world().attempt(9001, None);
        s.ends(&s.event("edited"), PASSED).await;
    });
}
