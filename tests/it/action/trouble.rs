//! Services that throttle, stall, go away or refuse a check.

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
fn any_one_request_may_fail_without_changing_the_outcome() {
    for fault in [outage(), Fault::LoseReply, Fault::Delay(hours(1))] {
        for unlucky in 0..30 {
            play(RULES, async |s| {
                let (mut sent, fault) = (0.., fault.clone());
                let choose = move |_, _: &_| (sent.next() == Some(unlucky)).then(|| fault.clone());
                s.world().faults.choose(choose);
                s.ends(&s.open(&["core/a"]), PASSED).await;
                assert_eq!(s.runs(), ["1 succeeded", "2 succeeded"], "request {unlucky}");
                let checks = &s.world().github.checks;
                assert!(checks.iter().all(|it| it.state() == "success"), "request {unlucky}");
            });
        }
    }
}

#[test]
fn ten_minutes_without_either_service_are_sat_out() {
    for service in [Azure, GitHub] {
        play(RULES, async |s| {
            s.script(1, &[PASS.after(minutes(2))]);
            let job = s.begin(&s.open(&["core/a"])).await;
            s.always(service, "*", outage());
            s.sleep(minutes(10)).await;
            assert!(s.world().log.len() < 150);
            s.mend();
            job.ends(PASSED).await;
        });
    }
}

#[test]
fn azure_staying_away_ends_the_gate_and_a_rerun_picks_the_runs_up() {
    play(RULES, async |s| {
        s.script(3, &[PASS.after(minutes(2))]);
        let job = s.open(&["tool/a"]);
        let first = s.begin(&job).await;
        s.always(Azure, "*", outage());
        first.ends(UNABLE).await;
        says(&s.gate().summary, &["Azure DevOps", "503"]);
        s.mend();
        s.ends(&job.rerun(), PASSED).await;
        assert_eq!(s.runs(), ["3 succeeded"]);
    });
}

#[test]
fn nothing_is_queued_without_a_gate_and_the_missing_permission_is_named() {
    play(RULES, async |s| {
        let forbidden = crate::fakes::github::error(403, "Resource not accessible by integration");
        let forbidden = forbidden.header("x-accepted-github-permissions", "checks=write");
        s.always(GitHub, "POST check-runs", Fault::Refuse(forbidden));
        let ended = s.run(&s.open(&["tool/a"])).await;
        assert_eq!((ended.status, s.count(GitHub, "POST"), s.runs().len()), (Some(2), 1, 0));
        says(&ended.log, &["`github-token`", "checks=write"]);
    });
}

#[test]
fn the_verdict_is_delivered_when_its_text_is_refused() {
    for refused in ["/output/annotations", "/output/summary"] {
        play(RULES, async |s| {
            s.script(3, &[FAIL]);
            s.world().runs.steps.insert("3".into(), super::details::failing_steps());
            s.world().faults.choose(move |_, request| {
                let body = request.json();
                let is_refused = body["conclusion"].is_string() && body.pointer(refused).is_some();
                is_refused.then(|| refusal(422, "Validation Failed"))
            });
            s.ends(&s.open(&["tool/a"]), FAILED).await;
            assert_eq!(s.check("tool").state(), "failure");
        });
    }
}

#[test]
fn the_verdict_is_delivered_when_the_checks_were_deleted() {
    play(RULES, async |s| {
        s.script(3, &[FAIL.after(minutes(3))]);
        let job = s.begin(&s.open(&["tool/a"])).await;
        s.sleep(minutes(2)).await;
        s.world().github.checks.iter_mut().for_each(Check::delete);
        job.ends(FAILED).await;
        assert_eq!(s.check("tool").state(), "failure");
    });
}

#[test]
fn a_verdict_that_could_not_be_delivered_fails_the_job_and_is_left_to_the_sweep() {
    play(RULES, async |s| {
        s.always(GitHub, "PATCH", outage());
        assert_eq!(s.run(&s.open(&["tool/a"])).await.status, Some(2));
        s.mend();
        s.sweep().await;
        assert_eq!((s.gate().state(), s.runs().len()), ("success", 1));
    });
}

#[test]
fn trouble_with_a_runs_check_changes_no_verdict() {
    play(RULES, async |s| {
        s.world()
            .faults
            .choose(|_, request| (request.json()["name"] == "Azure CI / tool").then(outage));
        s.ends(&s.open(&["tool/a"]), PASSED).await;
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
fn an_earlier_pass_does_not_stand_when_the_earlier_gates_cannot_be_read() {
    play(RULES, async |s| {
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        s.commit("release", &["NOTES.md"]);
        s.always(GitHub, "GET check-runs", outage());
        s.ends(&s.retarget("release"), UNABLE).await;
    });
}

#[test]
fn azure_refusing_every_start_without_a_reason_ends_the_gate() {
    play(RULES, async |s| {
        s.always(Azure, "POST builds", outage());
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        says(&s.gate().summary, &["503"]);
        assert!(s.count(Azure, "POST builds") <= 10);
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
fn a_job_that_can_never_open_its_gate_gives_up() {
    play(RULES, async |s| {
        s.always(GitHub, "POST check-runs", outage());
        assert_eq!((s.run(&s.open(&["tool/a"])).await.status, s.runs().len()), (Some(2), 0));
    });
}

#[test]
fn a_deleted_gate_is_not_posted_again_over_a_newer_one() {
    play(RULES, async |s| {
        s.script(3, &[FAIL]);
        s.world().faults.before(Azure, "GET timeline", |world| {
            world.faults.before(GitHub, "PATCH", |world| {
                let gate = world.github.checks[0].clone();
                world.github.checks[0].delete();
                world.github.add_check(Check { text: String::new(), ..gate });
            });
        });
        s.run(&s.open(&["tool/a"]).input("per-run-checks", "none")).await;
        assert_eq!(s.world().github.checks.len(), 2);
    });
}
