//! A diff is complete, or there is no verdict from it.

use super::story::*;
use crate::fakes::{
    OWNER,
    git::{File, Files},
};

fn open_with(s: &Story, change: impl FnOnce(&mut Files)) -> Job {
    s.world().open_pull_from(OWNER, "main", change);
    s.event("opened")
}

/// Files that select nothing, and that come first in any list.
fn bulk(count: usize) -> impl Iterator<Item = (String, File)> {
    (0..count).map(|n| (format!("bulk/{}/{n}.md", n % 7), File::new(n.to_string())))
}

fn bulk_and_tool(count: usize) -> impl FnOnce(&mut Files) {
    move |files| files.extend(bulk(count).chain([("tool/deep/z".into(), File::new(""))]))
}

#[test]
fn the_last_file_counts_on_either_side_of_githubs_caps() {
    for others in [298, 299, 300, 3000] {
        play(RULES, async |s| {
            let ended = s.ends(&open_with(s, bulk_and_tool(others)), PASSED).await;
            says(&ended.log, &[&format!("{} changed files", others + 1)]);
        });
    }
}

#[test]
fn a_huge_push_and_a_huge_merge_group_are_read_whole() {
    play(RULES, async |s| {
        open_with(s, bulk_and_tool(400));
        s.ends(&s.enqueue(), PASSED).await;
        let before = s.world().git.tip("main");
        s.world().git.edit("main", bulk_and_tool(400));
        let push = s.world().on_push("main", &before);
        s.ends(&push, PASSED).await;
        assert_eq!(s.runs(), ["3 succeeded"; 2]);
    });
}

#[test]
fn a_truncated_tree_is_read_a_level_at_a_time_and_only_where_it_differs() {
    play(RULES, async |s| {
        let untouched = (0..200).map(|n| (format!("core/{n}/a"), File::new("")));
        s.world().git.edit("main", |files| files.extend(untouched));
        s.world().github.tree_limit = 100;
        let ended = s.ends(&open_with(s, bulk_and_tool(400)), PASSED).await;
        says(&ended.log, &["401 changed files"]);
        assert_eq!(s.runs(), ["3 succeeded"]);
        assert!(s.count(GitHub, "GET trees/*") < 20);
    });
}

#[test]
fn both_sides_of_a_rename_count_in_a_small_diff_and_a_huge_one() {
    for others in [0, 400] {
        play(RULES, async |s| {
            s.commit("main", &["app/a"]);
            let job = open_with(s, |files| {
                let moved = files.remove("app/a").unwrap();
                files.extend(bulk(others).chain([("tool/a".into(), moved)]));
            });
            s.ends(&job, PASSED).await;
            assert_eq!(s.sorted_runs(), ["2 succeeded", "3 succeeded"]);
        });
    }
}

#[test]
fn trees_show_a_changed_mode_and_a_folder_that_became_a_submodule() {
    play(RULES, async |s| {
        s.commit("main", &["tool/run.sh", "app/a"]);
        let job = open_with(s, |files| {
            files.get_mut("tool/run.sh").unwrap().mode = "100755";
            files.remove("app/a");
            files.insert("app".into(), File { mode: "160000", ..File::new("") });
            files.extend(bulk(400));
        });
        let ended = s.ends(&job, PASSED).await;
        says(&ended.log, &["403 changed files"]);
        assert_eq!(s.sorted_runs(), ["2 succeeded", "3 succeeded"]);
    });
}

#[test]
fn a_comparison_that_github_cannot_make_is_read_from_trees() {
    for fault in [refusal(422, "Sorry, this diff is taking too long to generate."), outage()] {
        play(RULES, async |s| {
            s.always(GitHub, "GET compare/*", fault);
            s.ends(&s.open(&["tool/a"]), PASSED).await;
        });
    }
}

#[test]
fn a_diff_that_cannot_be_read_is_never_an_empty_one() {
    let replies = [
        outage(),
        refusal(404, "Not Found"),
        refusal(403, "Resource not accessible by integration"),
        Fault::Refuse(Reply::json(200, serde_json::json!({}))),
        Fault::Refuse(Reply::html(200, "Sign in")),
        Fault::LoseReply,
    ];
    for fault in replies {
        play(RULES, async |s| {
            s.always(GitHub, "GET compare/*", fault.clone());
            s.always(GitHub, "GET trees/*", fault);
            s.ends(&s.open(&["tool/a"]), UNABLE).await;
            s.ends(&s.enqueue(), UNABLE).await;
            assert!(s.runs().is_empty());
        });
    }
}

#[test]
fn a_folder_that_github_cannot_list_whole_fails_the_gate() {
    play(RULES, async |s| {
        let cut = serde_json::json!({"truncated": true, "tree": []});
        s.always(GitHub, "GET trees/*", Fault::Refuse(Reply::json(200, cut)));
        s.ends(&open_with(s, bulk_and_tool(400)), UNABLE).await;
    });
}

#[test]
fn a_pull_request_that_changes_no_file_is_neutral() {
    play(RULES, async |s| {
        s.ends(&s.open(&[]), NOTHING_TO_RUN).await;
    });
}
