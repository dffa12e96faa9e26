//! Each event's diff, commit and gate.

use super::story::*;

fn built(s: &Story) -> (String, String) {
    let run = s.world().runs.all.last().unwrap().clone();
    (run.git_ref, run.commit)
}

#[test]
fn each_pull_request_event_builds_the_merge_and_reports_on_the_head() {
    for event in ["pull_request", "pull_request_target", "issue_comment"] {
        play(&rules_with("tool", "when: {events: pull_request}"), async |s| {
            let opened = s.open(&["tool/a"]);
            let job = match event {
                "pull_request" => opened,
                "pull_request_target" => s.target_event("opened"),
                _ => s.comment("/azure-ci run"),
            };
            s.ends(&job, PASSED).await;
            assert_eq!(built(s), ("refs/pull/1/merge".into(), s.merge()));
            let head = s.head();
            assert!(s.world().github.checks.iter().all(|check| check.commit == head));
        });
    }
}

#[test]
fn what_the_target_gained_meanwhile_is_not_the_pull_requests_change() {
    play(RULES, async |s| {
        s.open(&["tool/a"]);
        s.commit("main", &["core/a"]);
        s.remake_merge();
        s.commit("main", &["app/a"]);
        s.ends(&s.event("opened"), PASSED).await;
        assert_eq!(s.runs(), ["3 succeeded"]);
    });
}

#[test]
fn a_second_push_is_judged_on_the_whole_pull_request() {
    play(RULES, async |s| {
        s.open(&["tool/a"]);
        s.ends(&s.push(&["README.md"]), PASSED).await;
        assert_eq!(s.runs(), ["3 succeeded"]);
    });
}

#[test]
fn a_merge_group_is_compared_with_the_target_and_not_with_the_entry_before_it() {
    play(RULES, async |s| {
        s.open(&["tool/a"]);
        let first = s.enqueue();
        s.open(&["README.md"]);
        let second = s.world().on_merge_group(2, &first.sha);
        s.ends(&second, PASSED).await;
        assert_eq!(s.runs(), ["3 succeeded"]);
        assert_eq!(built(s), (second.git_ref, second.sha));
    });
}

#[test]
fn a_push_builds_what_lies_between_before_and_after() {
    play(RULES, async |s| {
        s.commit("main", &["core/a"]);
        let push = s.commit("main", &["tool/a"]);
        s.commit("main", &["app/a"]);
        s.ends(&push, PASSED).await;
        assert_eq!(s.runs(), ["3 succeeded"]);
        assert_eq!(built(s), ("refs/heads/main".into(), push.sha));
    });
}

#[test]
fn a_new_branch_is_compared_with_the_default_one() {
    play(RULES, async |s| {
        let push = s.commit("release/1#x", &["tool/a"]);
        s.commit("main", &["core/a"]);
        s.ends(&push, PASSED).await;
        assert_eq!(s.runs(), ["3 succeeded"]);
        assert_eq!(built(s).0, "refs/heads/release/1#x");
    });
}

#[test]
fn a_force_push_is_compared_with_the_default_branch_even_if_its_event_does_not_say_forced() {
    play(RULES, async |s| {
        let before = s.commit("topic", &["app/a"]).sha;
        s.world().git.branches.remove("topic");
        s.commit("topic", &["tool/a"]);
        let mut push = s.world().on_push("topic", &before);
        push.payload["forced"] = false.into();
        s.ends(&push, PASSED).await;
        assert_eq!(s.runs(), ["3 succeeded"]);
    });
}

#[test]
fn a_push_whose_before_is_gone_runs_everything() {
    play(RULES, async |s| {
        let push = s.world().on_push("main", &"7".repeat(40));
        s.ends(&push, PASSED).await;
        assert_eq!(s.runs().len(), 3);
    });
}

#[test]
fn deleting_a_branch_does_nothing() {
    play(RULES, async |s| {
        let mut push = s.commit("topic", &["tool/a"]);
        push.payload["deleted"] = true.into();
        push.payload["after"] = crate::fakes::job::NO_COMMIT.into();
        assert_eq!(s.does_nothing(&push).await.status, Some(0));
    });
}

#[test]
fn a_push_never_supersedes_the_one_before() {
    play(RULES, async |s| {
        s.script(3, &[PASS.after(minutes(5))]);
        let first = s.begin(&s.commit("main", &["tool/a"])).await;
        s.ends(&s.commit("main", &["tool/a"]), PASSED).await;
        first.ends(PASSED).await;
        assert_eq!(s.runs(), ["3 succeeded"; 2]);
    });
}

#[test]
fn a_push_to_a_pull_requests_branch_cannot_stand_in_for_its_gate() {
    play(RULES, async |s| {
        s.script(3, &[FAIL, PASS]);
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        let push = s.world().on_push("change-1", crate::fakes::job::NO_COMMIT);
        s.ends(&push, PASSED).await;
        assert_eq!([s.gate().state(), s.check("tool").state()], ["failure"; 2]);
    });
}

#[test]
fn each_scheduled_job_runs_everything_anew_but_its_rerun_does_not() {
    play(RULES, async |s| {
        let nightly = s.schedule();
        s.ends(&nightly, PASSED).await;
        s.ends(&nightly.rerun(), PASSED).await;
        assert_eq!(s.runs().len(), 3);
        assert_eq!(built(s), ("refs/heads/main".into(), nightly.sha));
        s.ends(&s.schedule(), PASSED).await;
        assert_eq!(s.runs().len(), 6);
    });
}

#[test]
fn two_manual_jobs_on_one_commit_leave_each_other_alone() {
    play(RULES, async |s| {
        s.script(3, &[PASS.after(minutes(5)), FAIL]);
        let manual = || s.world().on_workflow_dispatch("main").input("components", "tool");
        let first = s.begin(&manual()).await;
        s.ends(&manual(), FAILED).await;
        assert_eq!(first.wait().await.status, Some(0));
        assert_eq!(s.runs(), ["3 succeeded", "3 failed"]);
    });
}

#[test]
fn components_count_as_changed_alone_where_there_is_no_diff_and_else_beside_it() {
    play(RULES, async |s| {
        s.commit("topic", &["tool/a"]);
        let manual = s.world().on_workflow_dispatch("topic");
        s.ends(&manual.input("components", "core"), PASSED).await;
        assert_eq!(s.runs(), ["1 succeeded", "2 succeeded"]);
        assert_eq!(built(s).0, "refs/heads/topic");

        let ended = s.ends(&s.open(&["tool/a"]).input("components", "app"), PASSED).await;
        assert_eq!(ended.outputs["components"], r#"["app","tool"]"#);
    });
}

#[test]
fn when_chooses_by_event_and_by_branch() {
    play(&rules_with("tool", "when: {events: push, branches: 'release/*'}"), async |s| {
        s.ends(&s.commit("main", &["tool/a"]), NOTHING_TO_RUN).await;
        s.ends(&s.commit("release/1", &["tool/a"]), PASSED).await;
        s.open(&["tool/b"]);
        s.ends(&s.retarget("release/1"), NOTHING_TO_RUN).await;
    });
}

#[test]
fn an_event_with_nothing_to_build_is_an_error_that_names_those_that_have() {
    play(RULES, async |s| {
        let mut job = s.schedule();
        job.event = "release";
        let ended = s.does_nothing(&job).await;
        assert_eq!(ended.status, Some(2));
        says(&ended.log, &["`release`", "merge_group"]);
    });
}

#[test]
fn a_rerun_after_the_commit_has_landed_keeps_its_diff() {
    for is_group in [true, false] {
        play(RULES, async |s| {
            s.script(3, &[FAIL]);
            s.open(&["tool/a"]);
            let job = if is_group { s.enqueue() } else { s.commit("topic", &["tool/a"]) };
            s.ends(&job, FAILED).await;
            s.world().git.branches.insert("main".into(), job.sha.clone());
            s.ends(&job.rerun(), FAILED).await;
        });
    }
}

#[test]
fn a_branch_that_is_put_back_is_judged_on_that_push_and_not_on_the_first() {
    play(RULES, async |s| {
        let first = s.commit("main", &["README.md"]);
        s.ends(&first, NOTHING_TO_RUN).await;
        let undone = s.commit("main", &["tool/a"]).sha;
        s.world().git.branches.insert("main".into(), first.sha);
        let back = s.world().on_push("main", &undone);
        s.ends(&back, PASSED).await;
    });
}

#[test]
fn a_tag_selects_everything_for_the_commit_behind_it() {
    play(&rules_with("tool", r#"parameters: {at: "${{ target }} ${{ commit }}"}"#), async |s| {
        let mut push = s.commit("main", &["app/a"]).input("command", "plan");
        push.payload["ref"] = "refs/tags/v1".into();
        push.payload["after"] = "a".repeat(40).into();
        let matrix = output(&s.run(&push).await, "matrix");
        let rows = matrix["include"].as_array().unwrap();
        assert_eq!(rows.len(), 3);
        assert!(rows.iter().any(|row| row["at"] == format!("v1 {}", push.sha)), "{matrix}");
    });
}
