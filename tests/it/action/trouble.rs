//! Services that stall, go away or refuse a check.

use super::story::*;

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
        assert_eq!(
            (ended.status, s.count(GitHub, "POST check-runs"), s.runs().len()),
            (Some(2), 1, 0)
        );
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

#[test]
fn a_reply_that_is_cut_short_is_asked_for_again() {
    for (service, pattern) in
        [(GitHub, "GET pulls/1"), (GitHub, "GET check-runs"), (Azure, "GET builds")]
    {
        play(RULES, async |s| {
            s.once(service, pattern, Fault::Replace(Reply::bytes(200, "application/json", "{\"")));
            s.ends(&s.open(&["tool/a"]), PASSED).await;
        });
    }
}
