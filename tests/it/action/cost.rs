//! Sparing builds, runners and quota in a busy repository.

use super::story::*;

fn reusing_in_queue(keys: &str) -> String {
    format!("defaults: {{reuse: 24h, reuse-in-queue: true{keys}}}\n{RULES}")
}

#[test]
fn the_queue_builds_only_what_main_or_an_entry_ahead_has_touched() {
    for is_ahead_in_queue in [false, true] {
        play(&reusing_in_queue(""), async |s| {
            s.ends(&s.open(&["app/a", "tool/a"]), PASSED).await;
            let base = match is_ahead_in_queue {
                true => {
                    s.open(&["app/b"]);
                    s.enqueue().sha
                }
                false => s.commit("main", &["core/b"]).sha,
            };
            let group = s.world().on_merge_group(1, &base);
            let ended = s.ends(&group, PASSED).await;
            assert_eq!(s.runs()[2..], ["2 succeeded"]);
            says(&ended.summary, &["reused"]);
        });
    }
}

#[test]
fn the_queue_reuses_only_a_finished_recent_pass_that_no_fork_made_and_no_event_shaped() {
    for (case, keys) in [
        ("off", ""),
        ("failed", ""),
        ("unfinished", ""),
        ("old", ""),
        ("fork", ""),
        ("another's", ""),
        ("values", ", parameters: {on: '${{ event }}'}"),
        ("values", ", variables: {of: '${{ pr }}'}"),
        ("values", ", parameters: {at: '${{ head }}'}"),
    ] {
        let rules = reusing_in_queue(keys);
        play(&if case == "off" { rules.replace("true", "false") } else { rules }, async |s| {
            let first =
                [("failed", FAIL), ("unfinished", HANG)].into_iter().find(|it| it.0 == case);
            s.script(3, &[first.map_or(PASS, |it| it.1), PASS]);
            let job = if case == "fork" {
                s.open_fork(&["tool/a"]);
                s.approve()
            } else {
                s.open(&["tool/a"])
            };
            s.run(&job.input("wait", "1m").input("detach", "true")).await;
            match case {
                "old" => s.sleep(hours(25)).await,
                "another's" => _ = s.open(&["tool/a"]),
                _ => {}
            }
            s.ends(&s.enqueue(), PASSED).await;
            assert_eq!(s.runs().len(), 2, "{case} {keys}");
        });
    }
}

#[test]
fn failed_run_checks_show_a_failure_within_three_polls_and_follow_its_retry() {
    play(RULES, async |s| {
        s.script(2, &[HANG]);
        s.script(3, &[FAIL.after(minutes(10)), PASS]);
        let job = s.begin(&s.open(&["core/a", "tool/a"]).input("per-run-checks", "failed")).await;
        s.sleep(minutes(10) + seconds(5)).await;
        let names = || Vec::from_iter(s.world().github.checks.iter().map(|it| it.name.clone()));
        assert_eq!(names(), [GATE, "Azure CI / tool"]);
        s.finish(2, Outcome::Succeeded);
        job.ends(FAILED).await;
        s.ends(&s.comment("/azure-ci retry").input("per-run-checks", "failed"), PASSED).await;
        assert_eq!(s.check("tool").state(), "success");
        assert!(!names().contains(&"Azure CI / app".to_owned()));
    });
}

#[test]
fn a_replaced_job_leaves_at_once_and_no_check_stays_pending() {
    play(RULES, async |s| {
        s.script(3, &[PASS.after(minutes(30))]);
        let leaving = |job: Job| job.input("when-replaced", "leave");
        let first = s.begin(&leaving(s.open(&["tool/a"]))).await;
        let second = s.begin(&leaving(s.event("edited"))).await;
        assert!(!first.outlives(minutes(1)).await);
        let left = first.wait().await;
        assert_eq!((left.status, &*left.outputs["conclusion"]), (Some(0), "pending"));
        second.ends(PASSED).await;
        assert!(s.world().github.checks.iter().all(|check| check.conclusion.is_some()));
        assert_eq!(s.runs(), ["3 succeeded"]);
    });
}

#[test]
fn the_check_of_a_job_that_left_ends_when_the_newer_one_is_superseded_or_cancelled() {
    for is_pushed in [true, false] {
        play(RULES, async |s| {
            s.script(3, &[HANG]);
            let leaving = |job: Job| job.input("when-replaced", "leave");
            let first = s.begin(&leaving(s.open(&["tool/a"]))).await;
            let second = s.begin(&leaving(s.event("edited"))).await;
            first.wait().await;
            match is_pushed {
                true => _ = s.push(&["tool/b"]),
                false => second.interrupt(),
            }
            second.ends(CANCELLED).await;
            assert!(s.world().github.checks.iter().all(|check| check.conclusion.is_some()));
        });
    }
}

/// Detached gates, each with a run that goes on. Gives their heads.
async fn busy_gates(s: &Story, count: usize) -> Vec<String> {
    s.script(3, &[HANG]);
    let mut heads = Vec::new();
    for _ in 0..count {
        s.run(&detached(s.open(&["tool/a"])).input("per-run-checks", "none")).await;
        heads.push(s.head());
        s.sleep(seconds(10)).await;
    }
    heads
}

fn ended(s: &Story, heads: &[String]) -> Vec<usize> {
    (0..heads.len()).filter(|&at| s.check_on(&heads[at], GATE).conclusion.is_some()).collect()
}

#[test]
fn a_sweep_spends_half_of_what_is_left_on_those_that_waited_longest_and_says_what_it_left() {
    play(RULES, async |s| {
        let heads = busy_gates(s, 30).await;
        for id in 9001..=9030 {
            s.world().finish(id, Outcome::Succeeded);
            s.sleep(seconds(10)).await;
        }
        let before = s.world().charged();
        let mut left = 120_usize;
        s.world().faults.choose(move |to, _| {
            left = left.saturating_sub(usize::from(to == GitHub));
            (to == GitHub).then(|| Fault::Header("x-ratelimit-remaining", left.to_string()))
        });
        let swept = s.sweep().await;
        let spent = s.world().charged() - before;
        let ended = ended(s, &heads);
        assert!(spent <= 60 && !ended.is_empty(), "{spent} {ended:?}");
        // Four are seen to at a time, in any order.
        assert!(ended.iter().all(|&gate| gate < ended.len() + 4), "{ended:?}");
        says(&swept.summary, &["quota"]);
    });
}

#[test]
fn a_sweep_that_reads_few_busy_gates_still_ends_the_finished_the_closed_and_the_late() {
    play(&rules_with("tool", "timeout: 2h"), async |s| {
        let mut heads = busy_gates(s, 1).await;
        s.sleep(minutes(90)).await;
        heads.extend(busy_gates(s, 80).await);
        s.world().finish(9010, Outcome::Succeeded);
        s.world().edit_pull(20).open = false;
        s.sleep(minutes(30)).await;
        let before = s.world().charged();
        s.sweep().await;
        assert_eq!(ended(s, &heads), [0, 9, 19]);
        assert!(s.world().charged() - before <= 80, "{}", s.world().charged() - before);
    });
}

#[test]
fn a_sweep_that_is_woken_just_before_the_job_detaches_waits_for_that() {
    play(RULES, async |s| {
        s.script(3, &[HANG]);
        s.always(GitHub, "PATCH check-runs/*", Fault::Delay(seconds(8)));
        let job = s.launch(&detached(s.open(&["tool/a"])));
        s.until(|world| !world.runs.all.is_empty()).await;
        s.finish(3, Outcome::Succeeded);
        let wake = s.world().on_check_run(9001);
        s.run(&wake).await;
        assert_eq!(job.wait().await.outputs["conclusion"], "pending");
        assert_eq!(s.gate().state(), "success");
    });
}

#[test]
fn azures_check_wakes_the_sweep_for_its_own_gate_only() {
    play(RULES, async |s| {
        let heads = busy_gates(s, 3).await;
        (9001..=9003).for_each(|id| s.world().finish(id, Outcome::Succeeded));
        let mut foreign = s.world().on_check_run(9001);
        foreign.payload["check_run"]["details_url"] = "https://ci.example/?buildId=9001".into();
        assert_eq!(s.does_nothing(&foreign).await.status, Some(0));
        let job = s.world().on_check_run(9002);
        s.run(&job).await;
        assert_eq!(ended(s, &heads), [1]);
    });
}
