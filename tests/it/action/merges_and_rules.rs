//! Rules and diff come from one merge, whoever plans: a job, a comment or a sweep.

use super::story::*;

fn moved_rules() -> String {
    RULES.replace("paths: tool", "paths: libs/tool")
}

/// A pull request that edits `tool/a`, which main has.
fn edit_tool(s: &Story) -> Job {
    s.world().git.commit("main", &[("tool/a", "first")]);
    s.open(&["tool/a"])
}

/// `git mv tool libs/tool` on main, with rules to match.
fn main_moves_tool(s: &Story) {
    s.world().git.edit("main", |files| {
        let file = files.remove("tool/a").unwrap();
        files.insert("libs/tool/a".into(), file);
        crate::fakes::git::put(files, &[(RULES_FILE, &moved_rules())]);
    });
}

#[test]
fn a_failure_stands_after_main_moved_its_folder_whether_or_not_the_merge_is_remade() {
    let events: [fn(&Story) -> Job; 4] = [
        |s| s.event("edited"),
        |s| s.target_event("edited"),
        |s| s.comment("/azure-ci retry"),
        |s| s.event("reopened"),
    ];
    for (index, event) in events.into_iter().enumerate() {
        for remakes in [false, true] {
            play(RULES, async |s| {
                s.script(3, &[FAIL]);
                s.ends(&edit_tool(s), FAILED).await;
                main_moves_tool(s);
                if remakes {
                    s.remake_merge();
                }
                let ended = s.run(&event(s)).await;
                assert_eq!(s.gate().state(), "failure", "{index} {remakes}\n{}", ended.log);
            });
        }
    }
}

#[test]
fn a_sweep_does_not_lose_a_run_to_a_folder_that_main_moved() {
    for remakes in [false, true] {
        play(RULES, async |s| {
            s.script(3, &[FAIL.after(minutes(5))]);
            edit_tool(s);
            s.ends(&detached(s.target_event("opened")), DETACHED).await;
            main_moves_tool(s);
            if remakes {
                s.remake_merge();
            }
            for _ in 0..2 {
                s.sleep(minutes(10)).await;
                s.sweep().await;
            }
            assert_eq!(s.gate().state(), "failure");
        });
    }
}

#[test]
fn a_comment_reads_the_rules_that_main_has_mended() {
    play(&RULES.replace("pipeline: 3", "pipeline: misspelt"), async |s| {
        s.ends(&s.open(&["tool/a"]), UNABLE).await;
        s.world().git.commit("main", &[(RULES_FILE, RULES)]);
        s.remake_merge();
        s.ends(&s.comment("/azure-ci retry"), PASSED).await;
    });
}

#[test]
fn a_comment_on_a_head_without_a_gate_never_passes_what_its_job_would_have_run() {
    play(RULES, async |s| {
        s.script(5, &[FAIL]);
        let rules = format!("{RULES}  extra: {{paths: extra, pipeline: 5}}\n");
        s.world().open_pull(&[(RULES_FILE, &rules), ("extra/a", "broken")]);
        for has_earlier_head in [false, true] {
            if has_earlier_head {
                s.ends(&s.event("edited"), FAILED).await;
                s.push(&["notes.md"]);
            }
            s.run(&s.comment("/azure-ci retry")).await;
            assert!(!s.gate().lets_through(), "{}", s.gate().summary);
        }
    });
}

#[test]
fn an_edit_of_the_rules_is_planned_with_the_owners_and_edges_of_both_versions() {
    play(&format!("unowned: fail\n{RULES}"), async |s| {
        edit_tool(s);
        let number = s.number();
        s.world().push_edit(number, |files| {
            let file = files.remove("tool/a").unwrap();
            files.insert("libs/tool/a".into(), file);
            let rules = format!("unowned: fail\n{}", moved_rules());
            crate::fakes::git::put(files, &[(RULES_FILE, &rules)]);
        });
        s.ends(&s.event("synchronize"), PASSED).await;
        assert_eq!(s.runs(), ["3 succeeded"]);
    });
    play(RULES, async |s| {
        s.world().open_pull(&[
            (RULES_FILE, &RULES.replace("paths: core", "paths: other")),
            ("core/a", "x"),
        ]);
        s.ends(&s.event("opened"), PASSED).await;
        assert_eq!(s.runs(), ["1 succeeded", "2 succeeded"]);
    });
}

#[test]
fn a_forced_push_is_compared_with_the_default_branch_and_on_it_runs_everything() {
    play(RULES, async |s| {
        s.script(3, &[FAIL]);
        s.ends(&s.commit("topic", &["tool/a"]), FAILED).await;
        let amend = |branch: &str, parent| {
            let mut world = s.world();
            let before = world.git.tip(branch);
            let files = world.git.files(&before).clone();
            let amended = world.git.child(Some(parent), |all| *all = files);
            world.git.branches.insert(branch.into(), amended);
            world.on_push(branch, &before)
        };
        let main = s.world().git.tip("main");
        s.ends(&amend("topic", main.clone()), FAILED).await;
        assert_eq!(s.runs(), ["3 failed"; 2]);

        s.commit("main", &["notes.md"]);
        s.ends(&amend("main", main), FAILED).await;
        assert_eq!(s.runs().len(), 5);
    });
}

#[test]
fn the_event_beats_an_api_that_shows_a_label_or_a_target_late() {
    play(&rules_with("tool", "when: {labels: full}"), async |s| {
        s.script(3, &[FAIL]);
        s.ends(&s.open(&["tool/a"]), NOTHING_TO_RUN).await;
        s.world().github.pull_lag = seconds(20);
        let mut job = s.label(&["full"]);
        job.payload["label"] = serde_json::json!({"name": "full"});
        s.ends(&job, FAILED).await;
    });
    play(&rules_with("tool", "when: {branches: release}"), async |s| {
        s.script(3, &[FAIL]);
        s.commit("release", &["notes.md"]);
        s.ends(&s.open(&["tool/a"]), NOTHING_TO_RUN).await;
        s.world().github.pull_lag = seconds(20);
        s.ends(&s.retarget("release"), FAILED).await;
    });
}

#[test]
fn a_command_that_was_written_before_a_push_leaves_that_push_alone() {
    for (command, script) in [("cancel", HANG), ("retry", FAIL), ("run core", HANG)] {
        play(RULES, async |s| {
            s.script(3, &[script]);
            s.run(&detached(s.open(&["tool/a"]))).await;
            let late = s.comment(&format!("/azure-ci {command}"));
            s.sleep(minutes(1)).await;
            s.run(&s.push(&["tool/b"]).input("detach", "true").input("wait", "30s")).await;
            let before = (s.runs(), s.gate().id);
            s.run(&late).await;
            assert_eq!((s.runs(), s.gate().id), before, "{command}");
        });
    }
}

#[test]
fn two_rules_files_under_one_check_name_fail_the_gate_and_cancel_nothing() {
    play(RULES, async |s| {
        s.world()
            .git
            .commit("main", &[("other.yml", "components: {fw: {paths: fw, pipeline: 9}}")]);
        s.script(3, &[PASS.after(minutes(5))]);
        let first = s.begin(&s.open(&["tool/a"])).await;
        s.run(&s.event("opened").input("rules", "other.yml")).await;
        first.wait().await;
        assert!(!s.gate().lets_through() && !s.latest(3).was_cancelled());
        says(&s.gate().summary, &["other.yml", "`check-name`"]);
    });
}

#[test]
fn another_apps_copy_of_a_gate_neither_answers_a_comment_nor_approves_a_fork() {
    play(RULES, async |s| {
        s.script(3, &[HANG]);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        let passed = Some("success".to_owned());
        let copy = Check { app: 777, status: "completed".into(), conclusion: passed, ..s.gate() };
        s.world().github.add_check(copy);
        s.run(&s.comment("/azure-ci cancel")).await;
        assert_eq!(s.runs(), ["3 canceled"]);
    });
    play(RULES, async |s| {
        s.ends(&s.open_fork(&["tool/a"]), ACTION_REQUIRED).await;
        s.ends(&s.approve(), PASSED).await;
        s.world().github.checks.iter_mut().for_each(|check| check.app = 777);
        s.world().runs.all[0].deleted = true;
        s.ends(&s.comment("/azure-ci retry"), ACTION_REQUIRED).await;
    });
}

#[test]
fn a_late_command_leaves_alone_a_head_that_has_no_gate_or_only_an_edits() {
    for (command, is_edited) in [("run core", false), ("cancel", true)] {
        play(RULES, async |s| {
            s.script(3, &[PASS, HANG]);
            s.ends(&s.open(&["tool/a"]), PASSED).await;
            let late = s.comment(&format!("/azure-ci {command}"));
            s.sleep(minutes(1)).await;
            s.push(&["tool/b"]);
            if is_edited {
                s.ends(&detached(s.event("edited")), DETACHED).await;
            }
            let before = s.runs();
            s.run(&late).await;
            assert_eq!(s.runs(), before, "{command}");
        });
    }
}

#[test]
fn a_run_is_not_reused_after_a_push_to_a_folder_that_only_the_pull_requests_rules_know() {
    let reusing = |rules: &str| format!("defaults: {{reuse: 24h}}\n{rules}");
    play(&reusing(RULES), async |s| {
        s.script(3, &[PASS, FAIL]);
        s.open(&["libs/tool/a"]);
        s.push_files(&[(RULES_FILE, &reusing(&moved_rules()))]);
        s.ends(&s.target_event("synchronize"), PASSED).await;
        s.push(&["README.md"]);
        s.ends(&s.target_event("synchronize"), PASSED).await;
        s.push(&["libs/tool/b"]);
        s.ends(&s.target_event("synchronize"), FAILED).await;
        assert_eq!(s.runs(), ["3 succeeded", "3 failed"]);
    });
}

#[test]
fn a_comment_on_a_head_without_a_job_takes_the_rules_file_of_the_head_before() {
    play("components: {core: {paths: core, pipeline: 1}}", async |s| {
        s.script(3, &[FAIL]);
        s.world().git.commit("main", &[("other.yml", RULES)]);
        s.ends(&s.open(&["tool/a"]).input("rules", "other.yml"), FAILED).await;
        s.push(&["tool/b"]);
        s.ends(&s.comment("/azure-ci retry"), FAILED).await;
        assert_eq!(s.runs(), ["3 failed", "3 failed"]);
    });
}

#[test]
fn a_job_that_is_shown_the_former_head_leaves_the_new_heads_runs_alone() {
    play(RULES, async |s| {
        s.script(3, &[FAIL, HANG]);
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        let late = s.event("edited");
        s.sleep(minutes(1)).await;
        s.run(&detached(s.push(&["tool/b"]))).await;
        s.world().github.pull_lag = seconds(90);
        s.run(&late).await;
        assert_eq!(s.runs(), ["3 failed", "3 unfinished"]);
    });
}

#[test]
fn any_event_beats_an_api_that_lacks_a_label_from_the_same_second() {
    play(&rules_with("tool", "when: {labels: full}"), async |s| {
        s.script(3, &[FAIL]);
        s.open(&["tool/a"]);
        s.world().github.pull_lag = seconds(20);
        s.label(&["full"]);
        s.ends(&s.event("edited"), FAILED).await;
    });
}
