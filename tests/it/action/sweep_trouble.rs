//! Sweeps that meet a dead job, a rival, a signal or a broken service.

use super::story::*;

/// A detached gate whose first run has passed, and whose second is ready.
async fn leave_a_step(s: &Story) {
    s.script(1, &[PASS.after(hours(1))]);
    s.script(2, &[PASS.after(minutes(5))]);
    s.ends(&detached(s.open(&["core/a"])), DETACHED).await;
    s.sleep(hours(2)).await;
}

#[test]
fn a_sweep_that_is_killed_or_cancelled_at_any_point_is_made_up_for() {
    for calls in 1..32 {
        for is_killed in [true, false] {
            play(RULES, async |s| {
                s.world().azure.keeps_trigger_info = false;
                leave_a_step(s).await;
                let (sent, job) = (s.count(GitHub, "*"), s.world().on_sweep());
                let sweep = s.start(&job);
                if is_killed {
                    sweep.kill_after(calls);
                } else {
                    while sweep.is_running() && s.count(GitHub, "*") < sent + calls {
                        s.sleep(seconds(1) / 100).await;
                    }
                    sweep.interrupt();
                }
                sweep.wait().await;
                for _ in 0..2 {
                    s.sleep(minutes(15)).await;
                    s.sweep().await;
                }
                assert_eq!(s.runs(), ["1 succeeded", "2 succeeded"], "{calls} {is_killed}");
                assert_eq!(s.gate().state(), "success", "{calls} {is_killed}");
            });
        }
    }
}

#[test]
fn a_push_during_a_sweep_leaves_no_run_of_the_former_head_going() {
    for gap in (0..2400).step_by(150) {
        play(RULES, async |s| {
            leave_a_step(s).await;
            s.script(1, &[PASS.after(minutes(2))]);
            let (former, sweep) = (s.head(), s.world().on_sweep());
            let (merge, sweep) = (s.merge(), s.start(&sweep));
            s.sleep(std::time::Duration::from_millis(gap)).await;
            s.ends(&s.push(&["core/b"]), PASSED).await;
            sweep.wait().await;
            s.sweep().await;
            assert_eq!(s.check_on(&former, GATE).state(), "cancelled", "{gap} ms");
            let world = s.world();
            let mut runs = world.runs.of(2).into_iter();
            assert!(runs.all(|run| run.was_cancelled() == (run.commit == merge)), "{gap} ms");
        });
    }
}

#[test]
fn a_gate_outlasts_a_few_sweeps_without_a_service_but_not_many() {
    for (sweeps, state) in [(3, "in_progress"), (12, "failure")] {
        play(RULES, async |s| {
            leave_a_step(s).await;
            s.always(GitHub, "GET azure-ci.yml", outage());
            for _ in 0..sweeps {
                s.sweep().await;
            }
            assert_eq!(s.gate().state(), state);
        });
    }
}

#[test]
fn a_sweep_with_an_app_and_oidc_carries_on_that_apps_gate() {
    play(RULES, async |s| {
        s.script(3, &[PASS.after(hours(1))]);
        s.ends(&detached(s.open(&["tool/a"])).with_app(), DETACHED).await;
        s.sleep(hours(2)).await;
        let sweep = s.world().on_sweep();
        s.run(&sweep).await;
        assert_eq!(s.gate().state(), "in_progress");
        s.run(&sweep.rerun().with_app().with_oidc()).await;
        assert_eq!(s.gate().state(), "success");
    });
}

#[test]
fn a_rerun_of_a_sweep_asks_for_no_retry() {
    play(RULES, async |s| {
        s.script(3, &[FAIL.after(hours(1)), PASS]);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        s.sleep(hours(2)).await;
        let sweep = s.world().on_sweep().rerun();
        s.run(&sweep).await;
        assert_eq!((s.gate().state(), s.runs()), ("failure", vec!["3 failed".into()]));
    });
}

#[test]
fn a_gate_is_found_among_many_newer_pull_requests_at_every_step() {
    play(RULES, async |s| {
        leave_a_step(s).await;
        let head = s.head();
        (0..300).for_each(|_| _ = s.open(&["README.md"]));
        s.world().azure.define(2, "app").queue_status = "disabled";
        s.sweep().await;
        assert_eq!(s.check_on(&head, GATE).state(), "failure");

        s.world().azure.definitions.clear();
        let retry = s.world().on_comment(1, MAINTAINER, "/azure-ci retry");
        s.ends(&detached(retry), DETACHED).await;
        s.sleep(hours(1)).await;
        (0..300).for_each(|_| _ = s.open(&["README.md"]));
        s.sweep().await;
        assert_eq!(s.check_on(&head, GATE).state(), "success");
    });
}

#[test]
fn a_job_killed_after_any_request_is_finished_by_sweeps_with_no_run_twice() {
    for calls in 1..30 {
        play(RULES, async |s| {
            s.world().runs.direct(|_| Some(PASS.after(seconds(15))));
            s.world().azure.keeps_trigger_info = false;
            let job = s.launch(&s.open(&["core/a"]));
            job.kill_after(calls);
            job.wait().await;
            for _ in 0..3 {
                s.sleep(minutes(15)).await;
                s.sweep().await;
            }
            if s.world().github.checks.is_empty() {
                return assert!(s.runs().is_empty());
            }
            assert_eq!(s.runs(), ["1 succeeded", "2 succeeded"], "after {calls}");
            let world = s.world();
            let states = Vec::from_iter(world.github.checks.iter().map(Check::state));
            assert!(states.iter().all(|it| *it == "success"), "after {calls}: {states:?}");
        });
    }
}

#[test]
fn a_push_whose_job_died_before_its_first_run_is_found_through_the_failed_workflow_run() {
    play(RULES, async |s| {
        s.once(GitHub, "GET compare/*", Fault::Delay(minutes(1)));
        let push = s.commit("main", &["tool/a"]);
        s.begin(&push).await.dies().await;
        assert!(s.runs().is_empty());
        s.commit("main", &["core/a"]);
        s.sweep().await;
        s.sweep().await;
        assert_eq!(s.runs(), ["3 succeeded"]);
        assert_eq!(s.check_on(&push.head, "Azure CI (push)").state(), "success");
    });
}

#[test]
fn two_sweeps_at_once_queue_the_next_run_once() {
    for gap in [0, 50, 200, 600, 1200, 2000] {
        play(RULES, async |s| {
            s.world().runs.direct(|_| Some(PASS.after(hours(1))));
            s.ends(&detached(s.open(&["core/a"])), DETACHED).await;
            s.sleep(hours(2)).await;
            let first = s.world().on_sweep();
            let first = s.start(&first);
            s.sleep(std::time::Duration::from_millis(gap)).await;
            s.sweep().await;
            assert_eq!(first.wait().await.status, Some(0));
            assert_eq!(s.runs(), ["1 succeeded", "2 unfinished"], "{gap} ms apart");
        });
    }
}

#[test]
fn one_broken_gate_does_not_stop_the_others() {
    play(RULES, async |s| {
        s.script(3, &[PASS.after(hours(1))]);
        let broken = detached(s.open(&["tool/a"]));
        s.ends(&broken, DETACHED).await;
        s.ends(&detached(s.open(&["tool/b"])), DETACHED).await;
        s.always(GitHub, &format!("GET {}/check-runs", broken.head), outage());
        s.sleep(hours(2)).await;
        says(&s.sweep().await.summary, &["#1", "left for the next sweep", "#2", "success"]);
        assert_eq!(s.gate().state(), "success");

        s.mend();
        s.sweep().await;
        assert_eq!(s.check_on(&broken.head, GATE).state(), "success");
    });
}

#[test]
fn a_sweep_with_a_bad_credential_fails_no_gate() {
    play(RULES, async |s| {
        s.script(3, &[PASS.after(hours(1))]);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        let sweep = s.world().on_sweep().input("azure-devops-token", "expired0token");
        let ended = s.run(&sweep).await;
        assert_eq!((ended.status, s.gate().conclusion), (Some(2), None));
        says(&ended.log, &["`azure-devops-token`"]);
        s.sleep(hours(1)).await;
        s.sweep().await;
        assert_eq!(s.gate().state(), "success");
    });
}

#[test]
fn a_sweep_that_may_not_conclude_another_jobs_check_posts_its_own() {
    play(RULES, async |s| {
        s.world().github.later_runs_may_conclude = false;
        s.script(3, &[PASS.after(hours(1))]);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        s.sleep(hours(2)).await;
        s.sweep().await;
        assert_eq!([s.gate().state(), s.check("tool").state()], ["success"; 2]);
    });
}

#[test]
fn a_sweep_whose_secret_is_empty_says_so_even_when_no_gate_needs_it() {
    play(RULES, async |s| {
        let sweep = s.world().on_sweep().input("azure-devops-token", "");
        let ended = s.run(&sweep).await;
        assert_eq!(ended.status, Some(2));
        says(&ended.log, &["`azure-devops-token`"]);
    });
}

#[test]
fn a_job_that_may_detach_leaves_an_outage_to_the_sweep() {
    play(RULES, async |s| {
        s.script(3, &[PASS.after(minutes(5))]);
        let job = s.begin(&detached(s.open(&["tool/a"])).input("wait", "1h")).await;
        s.always(Azure, "*", outage());
        job.ends(DETACHED).await;
        s.mend();
        s.sweep().await;
        assert_eq!(s.gate().state(), "success");
    });
}

#[test]
fn a_sweep_cancels_a_forks_runs_for_a_push_whose_job_never_ran() {
    play(RULES, async |s| {
        s.script(3, &[HANG]);
        s.open_fork(&["tool/a"]);
        s.ends(&detached(s.approve()), DETACHED).await;
        s.push(&["tool/b"]);
        s.sweep().await;
        assert_eq!(s.runs(), ["3 canceled"]);
    });
}

#[test]
fn a_deleted_run_still_leads_to_its_gate_among_many_newer_pull_requests() {
    play(RULES, async |s| {
        leave_a_step(s).await;
        let head = s.head();
        s.world().runs.all[0].deleted = true;
        (0..300).for_each(|_| _ = s.open(&["README.md"]));
        s.sweep().await;
        assert_eq!(s.check_on(&head, GATE).state(), "failure");
    });
}

#[test]
fn a_sweep_ends_no_gate_on_the_word_of_a_list_that_is_out_of_date() {
    play(RULES, async |s| {
        s.script(3, &[HANG]);
        let former = s.open(&["tool/a"]).payload["pull_request"].clone();
        s.ends(&detached(s.push(&["tool/b"])), DETACHED).await;
        s.once(GitHub, "GET pulls", Fault::Refuse(Reply::json(200, [former])));
        s.sweep().await;
        assert_eq!((s.gate().state(), s.runs()), ("in_progress", vec!["3 unfinished".into()]));
    });
}

#[test]
fn a_sweep_cancels_no_run_of_a_forks_head_on_the_word_of_such_a_list() {
    play(RULES, async |s| {
        s.script(3, &[HANG]);
        let former = s.open_fork(&["tool/a"]).payload["pull_request"].clone();
        s.push(&["tool/b"]);
        s.ends(&detached(s.approve()), DETACHED).await;
        s.once(GitHub, "GET pulls", Fault::Refuse(Reply::json(200, [former])));
        s.sweep().await;
        assert_eq!(s.runs(), ["3 unfinished"]);
    });
}
