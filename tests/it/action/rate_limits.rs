//! Services that ask us to slow down.

use super::story::*;

/// The pause after the first throttled request to a service.
fn pause_after_throttling(s: &Story, service: Service) -> u64 {
    let world = s.world();
    let log = world.log.iter().filter(|it| it.service == service);
    let mut log = log.skip_while(|it| it.served.is_some());
    let throttled = log.next().unwrap().at;
    let next = log.find(|it| it.at > throttled + seconds(1) / 20).unwrap().at;
    next.duration_since(throttled).unsigned_abs().as_secs()
}

#[test]
fn githubs_rate_limits_are_waited_out() {
    let limit = |status, message| crate::fakes::github::error(status, message);
    let reset = World::new("").now.as_second() + 1800;
    let used_up = limit(403, "API rate limit exceeded").header("x-ratelimit-remaining", 0);
    for (reply, pause) in [
        (limit(429, "Slow down").header("retry-after", 90), 90..95),
        (limit(403, "Slow down").header("retry-after", 90), 90..95),
        (used_up.header("x-ratelimit-reset", reset), 1799..1805),
        (limit(403, "You have exceeded a secondary rate limit"), 60..65),
    ] {
        play(RULES, async |s| {
            s.once(GitHub, "POST check-runs", Fault::Refuse(reply));
            s.ends(&s.open(&["tool/a"]), PASSED).await;
            assert!(pause.contains(&pause_after_throttling(s, GitHub)), "{pause:?}");
        });
    }
}

#[test]
fn a_run_that_azure_throttled_is_queued_after_the_pause() {
    play(RULES, async |s| {
        s.once(Azure, "POST builds", throttled(45));
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        assert_eq!((pause_after_throttling(s, Azure), s.runs().len()), (45, 1));
    });
}

#[test]
fn retry_after_on_a_success_delays_the_next_call_and_repeats_nothing() {
    play(RULES, async |s| {
        s.once(Azure, "POST builds", Fault::Header("retry-after", "45".into()));
        let job = s.begin(&s.open(&["tool/a"])).await;
        let sent = s.count(Azure, "*");
        assert_eq!(sent, s.count(Azure, "GET builds") + 1);
        job.ends(PASSED).await;
        assert_eq!(s.runs(), ["3 succeeded"]);
    });
}

#[test]
fn a_quota_that_is_used_up_for_most_of_an_hour_only_delays_the_verdict() {
    play(RULES, async |s| {
        s.script(1, &[PASS.after(minutes(2))]);
        let job = s.begin(&s.open(&["core/a"]).with_app()).await;
        let used_up = crate::fakes::github::error(403, "API rate limit exceeded")
            .header("x-ratelimit-remaining", 0)
            .header("x-ratelimit-reset", (s.now() + minutes(55)).as_second());
        s.always(GitHub, "*", Fault::Refuse(used_up));
        s.world().log.clear();
        s.sleep(minutes(55)).await;
        assert!(s.count(GitHub, "*") <= 2);
        s.mend();
        job.ends(PASSED).await;
    });
}

#[test]
fn a_start_that_a_rate_limit_held_up_is_dropped_if_a_push_came_meanwhile() {
    play(RULES, async |s| {
        s.once(Azure, "POST builds", throttled(120));
        let job = s.begin(&s.open(&["tool/a"])).await;
        s.push(&["tool/b"]);
        job.ends(CANCELLED).await;
        assert!(s.runs().is_empty());
    });
}

#[test]
fn a_pause_that_would_outlast_the_job_ends_the_gate_instead() {
    play(RULES, async |s| {
        s.once(Azure, "GET builds", throttled(3600));
        s.ends(&s.open(&["tool/a"]).input("wait", "10m"), UNABLE).await;
        says(&s.gate().summary, &["pause"]);
    });
}

#[test]
fn a_start_is_throttled_for_as_long_as_the_job_may_wait() {
    play(RULES, async |s| {
        s.world().faults.times(20, Azure, "POST builds", throttled(180));
        s.ends(&s.open(&["tool/a"]), PASSED).await;
    });
}

#[test]
fn retry_after_on_every_reply_does_not_keep_a_run_from_being_queued_anew() {
    play(&rules_with("tool", "retries: 1"), async |s| {
        s.script(3, &[FAIL, PASS]);
        s.always(Azure, "PATCH builds/*", refusal(400, "This build cannot be retried."));
        s.always(Azure, "*", Fault::Header("retry-after", "10".into()));
        s.ends(&s.open(&["tool/a"]), PASSED).await;
    });
}

#[test]
fn the_gates_last_update_waits_for_a_quota_that_outlasts_the_wait() {
    play(RULES, async |s| {
        s.script(3, &[HANG]);
        let job = s.begin(&s.open(&["tool/a"]).input("wait", "2m")).await;
        s.once(GitHub, "*", throttled(3000));
        job.wait().await;
        assert!(s.gate().conclusion.is_some() && !s.gate().lets_through());
    });
}
