//! What a check says about a failure, a pass and a wait.

use serde_json::json;

use super::story::*;

pub fn failing_steps() -> Vec<Step> {
    let log = (1..=5000).map(|n| format!("\x1b[31moutput {n}.\x1b[0m\n"));
    let error = |message, path| {
        let data = json!({"sourcepath": path, "linenumber": "8"});
        json!({"type": "error", "message": message, "data": data})
    };
    let issues = vec![
        error("missing semicolon", "/agent/_work/1/s/tool/a.c"),
        error("declared here", "/usr/include/stdio.h"),
    ];
    vec![
        Step { result: Some("succeeded"), ..Step::new("Build", "Linux", "Checkout", "fetched") },
        Step { issues, ..Step::new("Build", "Linux", "Compile", &String::from_iter(log)) },
    ]
}

async fn fail(s: &Story, input: &str, value: &str) -> Ended {
    s.script(3, &[FAIL]);
    s.world().runs.steps.insert("3".into(), failing_steps());
    s.world().azure.define(3, "tool").failed_tests = vec!["Parser.Commas"];
    s.ends(&s.open(&["tool/a.c"]).input(input, value), FAILED).await
}

const NAMES: [&str; 4] = ["`Build`", "`Linux`", "`Compile`", "Parser.Commas"];
const CONTENTS: [&str; 2] = ["missing semicolon", "\noutput 4999.\noutput 5000.\n"];

#[test]
fn in_full_a_failure_shows_its_step_errors_tests_and_the_clean_end_of_its_log() {
    play(RULES, async |s| {
        let ended = fail(s, "failure-details", "").await;
        for text in [s.check("tool").summary, s.gate().summary, ended.summary] {
            says(&text, &NAMES);
            says(&text, &CONTENTS);
            says(&text, &["buildId=9001&view=logs&j=job-0&t=task-2"]);
            omits(&text, &["Checkout", "output 1.", "2027-01-15", "[31m"]);
        }
        assert!(s.world().requests(Azure, "GET logs/*")[0].parsed::<u32>("startLine") > Some(4900));
    });
}

#[test]
fn names_shows_no_output_and_none_not_even_names() {
    for (level, shown) in [("names", &NAMES[..]), ("none", &[])] {
        play(RULES, async |s| {
            let ended = fail(s, "failure-details", level).await;
            let all = format!("{:?} {} {}", s.world().github.checks, ended.summary, ended.log);
            says(&all, shown);
            omits(&all, &NAMES[shown.len()..]);
            omits(&all, &["missing semicolon", "output 5000"]);
            assert_eq!(s.count(Azure, "GET logs/*"), 0);
        });
    }
}

#[test]
fn an_error_in_the_repositorys_own_file_is_annotated_once_with_or_without_run_checks() {
    for mode in ["selected", "none"] {
        play(RULES, async |s| {
            fail(s, "per-run-checks", mode).await;
            let world = s.world();
            let all = Vec::from_iter(world.github.checks.iter().flat_map(|it| &it.annotations));
            let expected = json!({
                "path": "tool/a.c", "start_line": 8, "end_line": 8,
                "annotation_level": "failure", "message": "missing semicolon",
            });
            assert_eq!(all, [&expected]);
        });
    }
}

#[test]
fn what_cannot_be_read_about_a_run_changes_no_verdict() {
    let faults = [outage(), Fault::Refuse(Reply::empty(204)), Fault::Refuse(Reply::empty(401))];
    for pattern in ["GET timeline", "GET logs", "GET logs/*", "GET test/runs"] {
        for fault in faults.clone() {
            play(RULES, async |s| {
                s.always(Azure, pattern, fault);
                fail(s, "failure-details", "full").await;
                if pattern != "GET timeline" {
                    says(&s.gate().summary, &["missing semicolon"]);
                }
                s.ends(&s.open(&["app/a"]), PASSED).await;
            });
        }
    }
}

#[test]
fn a_success_with_issues_names_the_steps_that_were_allowed_to_fail() {
    play(RULES, async |s| {
        s.script(3, &[Script::ends(Outcome::Partial)]);
        s.world().runs.steps.insert("3".into(), failing_steps());
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        says(&s.check("tool").summary, &["`Compile`"]);
        omits(&s.check("tool").summary, &["Checkout"]);
    });
}

#[test]
fn a_pass_lists_the_stages_that_were_skipped_at_every_level() {
    for level in ["full", "names", "none"] {
        play(RULES, async |s| {
            let skipped = Step { result: Some("skipped"), ..Step::new("GPU tests", "a", "b", "") };
            s.world()
                .runs
                .steps
                .insert("3".into(), vec![Step::new("Build", "a", "b", ""), skipped]);
            s.ends(&s.open(&["tool/a"]).input("failure-details", level), PASSED).await;
            says(&s.gate().summary, &["skipped `GPU tests`"]);
            says(&s.check("tool").summary, &["skipped `GPU tests`"]);
        });
    }
}

#[test]
fn a_pass_on_a_later_attempt_shows_the_failure_before_as_an_earlier_one() {
    play(RULES, async |s| {
        fail(s, "failure-details", "full").await;
        s.script(3, &[PASS]);
        s.ends(&s.comment("/azure-ci retry"), PASSED).await;
        says(&s.gate().summary, &["attempt 2", "An earlier attempt failed", "semicolon"]);
        assert!(s.check("tool").annotations.is_empty());
    });
}

#[test]
fn the_gate_says_why_each_run_is_waiting() {
    play(&(flat_rules(4) + "  last: {pipeline: 5, needs: c1}"), async |s| {
        s.world().runs.direct(|_| Some(HANG));
        s.script(1, &[HANG.queued(hours(1))]);
        s.world().azure.define(2, "paused").queue_status = "paused";
        s.world().azure.define(3, "guarded").awaits_approval = true;
        let done = Step { result: Some("succeeded"), ..Step::new("Build", "Linux", "a", "") };
        s.world().runs.steps.insert("4".into(), vec![done, Step::new("Build", "Mac", "a", "")]);
        let job = s.begin(&s.open(&["src/a"])).await;
        s.sleep(minutes(2)).await;
        let summary = s.gate().summary;
        for (name, reason) in [
            ("c1", "queued"),
            ("c2", "paused"),
            ("c3", "approval"),
            ("c4", "1 of 2 jobs"),
            ("last", "for `c1`"),
        ] {
            let row = summary.lines().find(|line| line.starts_with(&format!("| `{name}`")));
            says(row.unwrap(), &[reason]);
        }
        job.dies().await;
    });
}

#[test]
fn a_graph_too_large_for_github_leaves_the_table() {
    let line = |id| {
        format!("  d{id}: {{pipeline: 99, needs: [{}]}}\n", {
            Vec::from_iter((1..=25).map(|need| format!("c{need}"))).join(", ")
        })
    };
    play(&(flat_rules(25) + &String::from_iter((1..=25).map(line))), async |s| {
        let ended = s.ends(&s.open(&["src/a"]), PASSED).await;
        omits(&ended.summary, &["```mermaid"]);
        says(&ended.summary, &["| `d25` |"]);
    });
}

#[test]
fn a_file_name_and_a_log_stay_text_in_markdown() {
    play(RULES, async |s| {
        s.script(3, &[FAIL]);
        s.world().runs.steps.insert("3".into(), vec![Step::new("a", "b", "c", "```\n@team <img>")]);
        s.ends(&s.open(&["tool/a|b`\n@team <img>"]), FAILED).await;
        says(
            &s.gate().summary,
            &["`` tool/a\\|b`\\n@team <img> ``", "````text\n```\n@team <img>\n````"],
        );
    });
}

#[test]
fn a_paused_pipeline_is_called_so_even_by_a_job_that_does_not_wait() {
    play(RULES, async |s| {
        s.world().azure.define(3, "tool").queue_status = "paused";
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        says(&s.gate().summary, &["paused"]);
    });
}

#[test]
fn a_comments_job_shows_no_more_of_a_failure_than_the_gate_that_it_continues() {
    play(RULES, async |s| {
        fail(s, "failure-details", "none").await;
        s.ends(&s.comment("/azure-ci retry"), FAILED).await;
        omits(&format!("{:?}", s.world().github.checks), &["semicolon", "output 5000"]);
    });
}

#[test]
fn a_failure_without_a_failed_step_shows_the_cancelled_one_or_azures_own_errors() {
    play(RULES, async |s| {
        s.world().runs.direct(|_| Some(FAIL));
        let cut_off = Step { result: Some("canceled"), ..Step::new("Test", "Linux", "Soak", "") };
        s.world().runs.steps.insert("2".into(), vec![cut_off]);
        s.always(Azure, "GET 9002/timeline", Fault::Refuse(Reply::empty(204)));
        let errors = json!({"validationResults": [{"result": "error", "message": "No such pool"}]});
        s.always(Azure, "GET builds/9002", Fault::Refuse(Reply::json(200, errors)));
        for (file, cause) in [("app/a", "`Soak`"), ("tool/a", "No such pool")] {
            s.ends(&s.open(&[file]), FAILED).await;
            says(&s.gate().summary, &[cause]);
        }
    });
}
