//! A run stands for what it was given, and a retry builds today's merge.

use super::story::*;

const FED: &str = "components:
  core: {paths: core, pipeline: 1, when: {labels: full}}
  app: {paths: app, pipeline: 2, needs: core}
";
const TORN_DOWN: &str = "components:
  start: {paths: src, pipeline: 1}
  test: {needs: start, pipeline: 2}
  stop: {paths: src, after: [start, test], pipeline: 3}
";

fn ended_at(s: &Story, pipeline: u32) -> jiff::Timestamp {
    s.latest(pipeline).latest().ends_at.unwrap()
}

fn main_moves(s: &Story, path: &str) {
    s.commit("main", &[path]);
    s.remake_merge();
}

#[test]
fn a_dependant_runs_again_when_its_need_joins_the_plan_with_or_without_its_id() {
    for keys in ["", ", parameters: {from: '${{ needs.core.run-id }}'}"] {
        for first in [PASS, HANG] {
            play(&FED.replace("needs: core", &format!("needs: core{keys}")), async |s| {
                s.script(2, &[first, FAIL]);
                s.run(&s.open(&["core/a"]).input("wait", "1m").input("detach", "true")).await;
                s.ends(&s.label(&["full"]), FAILED).await;
                assert_eq!(s.runs()[1..], ["1 succeeded", "2 failed"]);
                assert!(!s.runs()[0].ends_with("unfinished"));
            });
        }
    }
}

#[test]
fn a_dependant_that_is_given_the_same_is_not_repeated() {
    play(
        &rules_with("app", "parameters: {from: '${{ needs.core.run-id }}', at: '${{ commit }}'}"),
        async |s| {
            let job = s.open(&["core/a"]);
            s.ends(&job, PASSED).await;
            main_moves(s, "core/b");
            for job in [s.event("edited"), job.rerun(), s.comment("/azure-ci retry")] {
                s.ends(&job, PASSED).await;
            }
            assert_eq!(s.runs(), ["1 succeeded", "2 succeeded"]);
        },
    );
}

#[test]
fn a_teardown_is_repeated_after_any_kind_of_retry() {
    let retries: [fn(&Story, &Job) -> Job; 3] = [
        |_, job| job.rerun(),
        |s, _| s.comment("/azure-ci retry"),
        |s, _| {
            let id = s.latest(1).id;
            s.world().attempt(id, None);
            s.event("edited")
        },
    ];
    for retry in retries {
        play(TORN_DOWN, async |s| {
            s.script(1, &[FAIL, PASS.after(minutes(2))]);
            let job = s.open(&["src/a"]);
            s.ends(&job, FAILED).await;
            s.ends(&retry(s, &job), PASSED).await;
            assert!(ended_at(s, 3) > ended_at(s, 2), "{:?}", s.runs());
        });
    }
}

#[test]
fn a_rerun_and_a_comment_build_a_main_that_was_mended() {
    for (by_comment, mended) in
        [(false, "app/b"), (true, "app/b"), (true, "core/b"), (true, "unowned")]
    {
        play(RULES, async |s| {
            s.script(2, &[FAIL, PASS]);
            let job = s.open(&["app/a"]);
            s.ends(&job, FAILED).await;
            main_moves(s, mended);
            s.ends(&if by_comment { s.comment("/azure-ci retry") } else { job.rerun() }, PASSED)
                .await;
            assert_eq!(s.latest(2).commit, s.merge(), "{mended}");
        });
    }
}

#[test]
fn a_retry_stays_in_place_if_main_moved_elsewhere_and_run_name_never_does() {
    for elsewhere in ["tool/b", "notes.md"] {
        play(RULES, async |s| {
            s.script(2, &[FAIL, FAIL, PASS]);
            s.ends(&s.open(&["app/a"]), FAILED).await;
            main_moves(s, elsewhere);
            s.ends(&s.comment("/azure-ci retry"), FAILED).await;
            s.ends(&s.comment("/azure-ci run app"), PASSED).await;
            assert_eq!(s.runs(), ["2 failed failed", "2 succeeded"]);
            assert_eq!(s.latest(2).commit, s.merge());
        });
    }
}

#[test]
fn an_automatic_retry_stays_in_place_although_main_moved() {
    play(&rules_with("tool", "retries: 1"), async |s| {
        s.script(3, &[FAIL.after(minutes(5)), PASS]);
        let job = s.begin(&s.open(&["tool/a"])).await;
        s.commit("main", &["tool/b"]);
        job.ends(PASSED).await;
        assert_eq!(s.runs(), ["3 failed succeeded"]);
    });
}

#[test]
fn a_reopening_builds_what_was_cancelled_at_todays_merge() {
    play(RULES, async |s| {
        s.script(3, &[HANG, PASS]);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        s.run(&s.event("closed")).await;
        s.sleep(minutes(1)).await;
        main_moves(s, "tool/b");
        s.ends(&s.event("reopened"), PASSED).await;
        assert_eq!(s.latest(3).commit, s.merge());
    });
}

#[test]
fn the_gate_says_when_a_chain_built_different_merges() {
    play(RULES, async |s| {
        s.script(2, &[FAIL, PASS]);
        s.ends(&s.open(&["core/a"]), FAILED).await;
        main_moves(s, "app/b");
        s.ends(&s.comment("/azure-ci retry"), PASSED).await;
        says(&s.gate().summary, &["different merges"]);
    });
}

#[test]
fn a_run_that_is_restarted_by_hand_counts_with_its_own_time_for_a_job_and_for_a_sweep() {
    for detaches in [false, true] {
        play(&rules_with("core", "timeout: 30m"), async |s| {
            s.script(1, &[FAIL, PASS.after(minutes(20))]);
            s.script(3, &[PASS.after(hours(2))]);
            let job = s.open(&["core/a", "tool/a"]);
            let job = s.begin(&if detaches { detached(job) } else { job }).await;
            for round in 0..15 {
                s.sleep(minutes(10)).await;
                if round == 4 {
                    let id = s.latest(1).id;
                    s.world().attempt(id, None);
                }
                s.sweep().await;
            }
            job.wait().await;
            assert_eq!(s.sorted_runs(), ["1 failed succeeded", "2 succeeded", "3 succeeded"]);
            assert_eq!(s.gate().state(), "success");
        });
    }
}

#[test]
fn a_pass_that_is_restarted_and_fails_no_longer_counts() {
    play(RULES, async |s| {
        s.script(1, &[PASS, FAIL.after(minutes(1))]);
        s.script(3, &[PASS.after(minutes(10))]);
        let job = s.begin(&s.open(&["core/a", "tool/a"])).await;
        let id = s.latest(1).id;
        s.world().attempt(id, None);
        job.ends(FAILED).await;
    });
}

#[test]
fn a_cancelled_run_that_someone_restarted_is_adopted_and_not_doubled() {
    for is_ours_to_cancel in [false, true] {
        play(RULES, async |s| {
            s.script(3, &[HANG, PASS.after(minutes(5))]);
            let first = s.open(&["tool/a"]);
            let job = s.begin(&first).await;
            match is_ours_to_cancel {
                true => job.interrupt(),
                false => s.finish(3, Outcome::Cancelled),
            }
            job.wait().await;
            s.sleep(minutes(2)).await;
            let id = s.latest(3).id;
            s.world().attempt(id, None);
            s.ends(&first.rerun(), PASSED).await;
            assert_eq!(s.runs(), ["3 canceled succeeded"]);
        });
    }
}

#[test]
fn what_fail_fast_cancelled_runs_again_once_its_cause_has_left_the_plan() {
    play(
        &format!("fail-fast: true\n{}", rules_with("tool", "when: {unless-labels: skip}")),
        async |s| {
            s.script(2, &[HANG, PASS]);
            s.script(3, &[FAIL.after(minutes(1))]);
            s.ends(&s.open(&["app/a", "tool/a"]), FAILED).await;
            s.ends(&s.event("edited"), FAILED).await;
            s.ends(&s.label(&["skip"]), PASSED).await;
        },
    );
}

#[test]
fn fail_fast_spares_every_row_of_a_teardown() {
    let rules =
        TORN_DOWN.replace("pipeline: 3", "pipeline: 3, matrix: {rack: [a, b]}, max-parallel: 1");
    play(&format!("fail-fast: true\n{rules}"), async |s| {
        s.script(3, &[FAIL, PASS]);
        s.ends(&s.open(&["src/a"]), FAILED).await;
        assert_eq!(s.runs()[2..], ["3 failed", "3 succeeded"]);
    });
}

#[test]
fn a_retry_waits_for_github_to_make_the_merge_with_the_mended_main() {
    play(RULES, async |s| {
        s.script(3, &[FAIL, PASS]);
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        let pull = s.world().pull(1).clone();
        let mut as_before = s.world().full_pull_json(&pull);
        as_before["mergeable"] = serde_json::Value::Null;
        s.commit("main", &["tool/b"]);
        s.always(GitHub, "GET pulls/1", Fault::Refuse(Reply::json(200, as_before)));
        let job = s.launch(&s.comment("/azure-ci retry"));
        s.sleep(seconds(20)).await;
        s.remake_merge();
        s.mend();
        job.ends(PASSED).await;
        assert_eq!(s.latest(3).commit, s.merge());
    });
}

#[test]
fn a_teardown_is_repeated_after_a_restart_that_fails_again() {
    play(&format!("{TORN_DOWN}  slow: {{paths: src, pipeline: 4}}"), async |s| {
        s.script(1, &[FAIL, FAIL.after(minutes(1))]);
        s.script(4, &[PASS.after(minutes(10))]);
        let job = s.begin(&s.open(&["src/a"])).await;
        let id = s.latest(1).id;
        s.world().attempt(id, None);
        job.ends(FAILED).await;
        assert!(ended_at(s, 3) >= ended_at(s, 1), "{:?}", s.runs());
    });
}

#[test]
fn a_pass_after_a_restart_by_hand_is_shown_as_a_retry() {
    play(RULES, async |s| {
        s.script(3, &[FAIL, PASS]);
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        s.world().attempt(9001, None);
        s.sleep(minutes(10)).await;
        let ended = s.ends(&s.comment("/azure-ci retry"), PASSED).await;
        says(&s.gate().title, &["1 retry"]);
        assert_eq!(output(&ended, "runs")[0]["attempt"], 2);
    });
}
