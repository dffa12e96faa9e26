//! One system that is away holds up no other, and `detach` leaves an outage to the sweep.

use super::{
    other_systems::{JOB, play_on},
    story::*,
};

async fn sweep_twice(s: &Story) {
    for _ in 0..2 {
        s.sleep(minutes(10)).await;
        s.sweep().await;
    }
}

#[test]
fn with_detach_an_outage_at_any_step_is_left_to_the_sweep() {
    for pattern in ["*", "GET builds", "POST builds", "GET definitions"] {
        play(&RULES.replace("pipeline: 3", "pipeline: tool"), async |s| {
            s.world().azure.define(3, "tool");
            s.always(Azure, pattern, outage());
            s.run(&detached(s.open(&["tool/a"]))).await;
            assert_eq!(s.gate().conclusion, None, "{pattern}: {}", s.gate().summary);
            s.mend();
            sweep_twice(s).await;
            assert_eq!((s.gate().state(), s.runs().len()), ("success", 1), "{pattern}");
        });
    }
}

#[test]
fn an_edit_during_an_outage_does_not_fail_a_detached_gate() {
    for (service, pattern) in
        [(Azure, "*"), (GitHub, "GET compare/*"), (GitHub, "GET azure-ci.yml")]
    {
        play(RULES, async |s| {
            s.script(3, &[PASS.after(minutes(5))]);
            s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
            s.always(service, pattern, outage());
            s.run(&detached(s.event("edited"))).await;
            s.mend();
            sweep_twice(s).await;
            assert_eq!((s.gate().state(), s.runs().len()), ("success", 1), "{pattern}");
        });
    }
}

#[test]
fn a_detaching_job_sits_out_a_spent_quota_to_open_its_gate() {
    for as_app in [false, true] {
        play(RULES, async |s| {
            let reset = s.now() + minutes(40);
            let used_up = crate::fakes::github::error(403, "API rate limit exceeded")
                .header("x-ratelimit-remaining", 0)
                .header("x-ratelimit-reset", reset.as_second());
            s.world().faults.until(reset, GitHub, Fault::Refuse(used_up));
            let signed = |job: Job| if as_app { job.with_app() } else { job };
            s.run(&signed(detached(s.open(&["tool/a"])))).await;
            for _ in 0..2 {
                s.sleep(minutes(15)).await;
                let sweep = s.world().on_sweep();
                s.run(&signed(sweep)).await;
            }
            assert_eq!(s.gate().state(), "success", "{as_app}");
        });
    }
}

#[test]
fn a_chain_on_azure_goes_on_while_jenkins_is_away() {
    for (keys, passes) in [("allow-failure: true", true), ("", false)] {
        play_on(JOB, keys, async |s| {
            s.always(Jenkins, "*", outage());
            s.script(1, &[PASS.after(minutes(1))]);
            let job = s.launch(&s.open(&["core/a", "tool/a"]));
            s.sleep(minutes(4)).await;
            assert_eq!(s.runs(), ["1 succeeded", "2 succeeded"]);
            job.wait().await;
            assert_eq!((s.gate().lets_through(), s.gate().conclusion.is_some()), (passes, true));
        });
    }
}

#[test]
fn a_system_that_comes_back_gets_its_one_run() {
    play_on(JOB, "", async |s| {
        let back = s.now() + minutes(8);
        s.world().faults.until(back, Jenkins, outage());
        s.ends(&s.open(&["app/a", "tool/a"]), PASSED).await;
        assert_eq!(s.runs().len(), 2);
    });
}

#[test]
fn azures_timeouts_hold_while_jenkins_is_away_for_a_job_and_for_a_sweep() {
    for detaches in [false, true] {
        let rules = super::other_systems::rules_on(JOB, "")
            .replace("pipeline: 2", "pipeline: 2, timeout: 5m");
        play(&rules, async |s| {
            s.world().jenkins.define(JOB, &["id", "sha"]);
            s.world().runs.direct(|_| Some(HANG));
            let job = s.open(&["app/a", "tool/a"]);
            let job = s.begin(&if detaches { detached(job) } else { job }).await;
            s.always(Jenkins, "*", outage());
            s.sleep(minutes(7)).await;
            if detaches {
                let sweep = s.world().on_sweep();
                s.run(&sweep).await;
            }
            assert!(s.latest(2).was_cancelled(), "{detaches}");
            job.wait().await;
        });
    }
}

#[test]
fn sweeps_that_never_get_in_end_the_gate_at_last() {
    play(RULES, async |s| {
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        for _ in 0..12 {
            s.sleep(minutes(10)).await;
            let sweep = s.world().on_sweep();
            s.run(&sweep.input("azure-devops-token", "expired0token")).await;
        }
        assert_eq!(s.gate().state(), "failure");
        says(&s.gate().summary, &["`azure-devops-token`"]);
    });
}

#[test]
fn outputs_past_githubs_limit_get_a_warning_and_do_not_fail_a_pass() {
    let keys = format!(
        "parameters: {{long: {}}}, matrix: {{n: {:?}}}",
        "v".repeat(6000),
        Vec::from_iter(0..200)
    );
    play(&rules_with("tool", &keys), async |s| {
        let ended = s.ends(&s.open(&["tool/a"]).input("per-run-checks", "none"), PASSED).await;
        let size: usize = ended.outputs.values().map(|it| it.encode_utf16().count() * 2).sum();
        assert!(size < 1_000_000, "{size}");
        says(&ended.log, &["::warning::", "1 MB"]);
    });
}

#[test]
fn a_reopening_or_a_retry_is_not_lost_while_one_of_two_systems_is_away() {
    for reopens in [true, false] {
        play_on(JOB, "", async |s| {
            s.script(2, &[HANG, PASS]);
            s.ends(&detached(s.open(&["app/a", "tool/a"])), DETACHED).await;
            s.sleep(minutes(1)).await;
            match reopens {
                true => _ = s.run(&s.event("closed")).await,
                false => s.finish(2, Outcome::Failed),
            }
            s.sleep(minutes(1)).await;
            s.always(Azure, "*", outage());
            s.run(&detached(if reopens {
                s.event("reopened")
            } else {
                s.comment("/azure-ci retry")
            }))
            .await;
            s.mend();
            sweep_twice(s).await;
            assert_eq!(s.gate().state(), "success", "{reopens}");
        });
    }
}

#[test]
fn a_teardown_that_began_while_a_system_was_away_is_repeated_after_a_retry() {
    let teardown = "  stop: {paths: core, pipeline: 4, after: [core, tool]}";
    play(&(super::other_systems::rules_on(JOB, "needs: core") + teardown), async |s| {
        s.world().jenkins.define(JOB, &["id", "sha"]);
        s.script(1, &[FAIL, PASS]);
        s.always(Jenkins, "*", outage());
        let first = s.open(&["core/a"]);
        let job = s.launch(&first);
        s.until(|world| !world.runs.of(4).is_empty()).await;
        s.mend();
        job.ends(FAILED).await;
        s.ends(&first.rerun(), PASSED).await;
        assert_eq!(s.world().runs.of(4).len(), 2);
    });
}
