//! Flakes stay visible, a failed gate says what to do, and a branch stays red until it is mended.

use super::{
    details::failing_steps,
    other_systems::{JOB, WORKFLOW, play_on},
    real_failures::{lost_job, timeline},
    story::*,
};

#[test]
fn a_pass_after_an_automatic_retry_shows_the_failure_and_is_counted() {
    for (level, shows_error) in [("full", true), ("names", false)] {
        play(&rules_with("tool", "retries: 1"), async |s| {
            s.script(3, &[FAIL, PASS]);
            s.world().runs.steps.insert("3".into(), failing_steps());
            let ended = s.ends(&s.open(&["tool/a"]).input("failure-details", level), PASSED).await;
            says(&s.check("tool").summary, &["`Compile`"]);
            assert_eq!(s.check("tool").summary.contains("missing semicolon"), shows_error);
            says(&s.gate().title, &["1 retry"]);
            assert_eq!(output(&ended, "runs")[0]["attempt"], 2);
        });
    }
}

#[test]
fn a_flake_on_another_system_shows_too() {
    for pipeline in [JOB, WORKFLOW] {
        play_on(pipeline, "retries: 1", async |s| {
            s.script(pipeline, &[FAIL, PASS]);
            let steps = vec![Step::new("a", "b", "c", "the device was busy")];
            s.world().runs.steps.insert(pipeline.into(), steps);
            s.ends(&s.open(&["tool/a"]), PASSED).await;
            says(&s.check("tool").summary, &["the device was busy"]);
        });
    }
}

#[test]
fn a_flake_still_shows_when_one_sweep_retries_and_another_sees_the_pass() {
    for (level, is_shown) in [("full", true), ("none", false)] {
        play_on(JOB, "retries: 1", async |s| {
            s.script(JOB, &[FAIL.after(minutes(5)), PASS.after(minutes(5))]);
            s.world().runs.steps.insert(JOB.into(), vec![Step::new("a", "b", "c", "error: busy")]);
            let at_level = |job: Job| job.input("failure-details", level);
            s.ends(&at_level(detached(s.open(&["tool/a"]))), DETACHED).await;
            for _ in 0..2 {
                s.sleep(minutes(10)).await;
                s.sweep().await;
            }
            assert_eq!(s.gate().summary.contains("error: busy"), is_shown);
            s.ends(&at_level(s.event("edited")), PASSED).await;
            assert_eq!(s.gate().summary.contains("error: busy"), is_shown);
        });
    }
}

#[test]
fn a_failed_gate_says_what_to_do_in_a_line_that_fits() {
    type Cause = fn(&Story);
    let causes: [(Cause, &str); 5] = [
        (|_| (), "Fix the failure"),
        (|s| s.always(Azure, "GET timeline", timeline(&[lost_job("GPU")])), "was lost"),
        (|s| s.script(3, &[HANG]), "`timeout`"),
        (|s| _ = s.world().azure.missing.insert(3), "could not be queued"),
        (
            |s| {
                let run = s.world().branch_build(3, "main");
                s.world().queue(run, None);
            },
            "also fails on `main`",
        ),
    ];
    for (cause, advice) in causes {
        play(&rules_with("tool", "timeout: 10m"), async |s| {
            s.script(3, &[FAIL]);
            cause(s);
            s.ends(&s.open(&["tool/a"]), FAILED).await;
            let summary = s.gate().summary;
            let next = summary.lines().find(|line| line.starts_with("**Next:**"));
            says(next.unwrap_or(&summary), &[advice, "`/azure-ci retry`"]);
        });
    }
}

#[test]
fn outside_a_pull_request_the_advice_names_no_comment() {
    play(RULES, async |s| {
        s.script(3, &[FAIL]);
        s.open(&["tool/a"]);
        for job in [s.enqueue(), s.commit("main", &["tool/b"])] {
            let summary = s.ends(&job, FAILED).await.summary;
            says(&summary, &["**Next:**"]);
            omits(&summary, &["/azure-ci"]);
        }
    });
}

fn push(s: &Story, path: &str) -> Job {
    s.commit("main", &[path]).input("since", "last-pass")
}

#[test]
fn since_the_last_pass_a_broken_component_keeps_the_branch_red() {
    play(RULES, async |s| {
        s.ends(&push(s, "notes.md"), PASSED).await;
        assert_eq!(s.runs().len(), 3);
        s.script(3, &[FAIL, FAIL, PASS]);
        s.ends(&push(s, "tool/a"), FAILED).await;
        s.ends(&push(s, "notes.md"), FAILED).await;
        s.ends(&push(s, "tool/a"), PASSED).await;
        s.ends(&push(s, "notes.md"), NOTHING_TO_RUN).await;
        s.ends(&push(s, "app/a"), PASSED).await;
        assert_eq!(s.runs()[3..], ["3 failed", "3 failed", "3 succeeded", "2 succeeded"]);
    });
}

#[test]
fn a_push_whose_gate_is_unfinished_missing_or_anothers_is_no_last_pass() {
    for gate in ["unfinished", "missing", "another App's"] {
        play(RULES, async |s| {
            s.ends(&push(s, "notes.md"), PASSED).await;
            let job = push(s, "tool/a");
            if gate == "unfinished" {
                s.script(3, &[HANG]);
                s.ends(&detached(job), DETACHED).await;
            } else if gate != "missing" {
                s.ends(&job, PASSED).await;
                let mut world = s.world();
                let theirs = world.github.checks.iter_mut().filter(|it| it.commit == job.head);
                theirs.for_each(|check| check.app = 777);
            }
            s.script(3, &[FAIL]);
            s.ends(&push(s, "notes.md"), FAILED).await;
        });
    }
}

#[test]
fn a_sweep_keeps_the_base_of_a_push_and_a_pass_over_30_commits_back_runs_everything() {
    play(RULES, async |s| {
        s.ends(&push(s, "notes.md"), PASSED).await;
        s.commit("main", &["tool/a"]);
        s.script(3, &[FAIL.after(minutes(5))]);
        let job = detached(push(s, "notes.md"));
        s.ends(&job, DETACHED).await;
        s.sleep(minutes(10)).await;
        s.sweep().await;
        assert_eq!(s.check_on(&job.head, "Azure CI (push)").state(), "failure");
        (0..30).for_each(|_| _ = s.commit("main", &["notes.md"]));
        let before = s.runs().len();
        s.ends(&push(s, "notes.md"), FAILED).await;
        assert_eq!(s.runs().len() - before, 3);
    });
}

#[test]
fn one_gate_tells_a_new_failure_from_a_shared_one_a_flake_and_a_waiver() {
    let rules = "waivers: write
components:
  blas: {paths: blas, pipeline: 1}
  fft: {paths: fft, pipeline: 2}
  rand: {paths: rand, pipeline: 3}
  solver: {paths: solver, pipeline: 4, retries: 1}
  sparse: {paths: sparse, pipeline: 5}";
    play(rules, async |s| {
        for (pipeline, step, error) in [
            (1, "Link", "undefined symbol: hipblasGetVersion"),
            (3, "Test", "no device found"),
            (4, "Fetch", "connection reset by peer"),
            (5, "Compile", "no matching function for call to 'scan'"),
        ] {
            let issues = vec![serde_json::json!({"type": "error", "message": error})];
            let step =
                Step { issues, ..Step::new("Build", "gfx942", step, &format!("make\n{error}")) };
            s.world().runs.steps.insert(pipeline.to_string(), vec![step]);
        }
        for (pipeline, scripts) in
            [(1, [FAIL, FAIL]), (3, [FAIL, FAIL]), (4, [FAIL, PASS]), (5, [PASS, FAIL])]
        {
            s.script(pipeline, &scripts);
        }
        for pipeline in [1, 5] {
            let run = s.world().branch_build(pipeline, "main");
            s.world().queue(run, None);
        }
        s.sleep(hours(3)).await;
        s.ends(&s.open(&["blas/a", "fft/a", "rand/a", "solver/a", "sparse/a"]), FAILED).await;
        s.ends(
            &s.comment(&format!("/azure-ci waive {} rand\nThe rack is being moved.", s.head())),
            FAILED,
        )
        .await;
        insta::assert_snapshot!(format!("## {}\n\n{}", s.gate().title, s.gate().summary));
    });
}

#[test]
fn a_push_that_ran_everything_does_not_shrink_when_an_ancestor_passes_later() {
    play(RULES, async |s| {
        s.world().runs.direct(|_| Some(PASS.after(minutes(5))));
        s.ends(&detached(push(s, "core/a")), DETACHED).await;
        s.sleep(minutes(10)).await;
        s.sweep().await;
        s.script(3, &[FAIL.after(minutes(15))]);
        let second = detached(push(s, "notes.md"));
        s.ends(&second, DETACHED).await;
        for _ in 0..3 {
            s.sleep(minutes(10)).await;
            s.sweep().await;
        }
        assert_eq!(s.check_on(&second.head, "Azure CI (push)").state(), "failure");
    });
}

#[test]
fn since_the_last_pass_a_forced_push_to_the_default_branch_runs_everything() {
    play(RULES, async |s| {
        let kept = push(s, "tool/a");
        s.ends(&kept, PASSED).await;
        let dropped = push(s, "tool/a");
        s.ends(&dropped, PASSED).await;
        s.world().git.branches.insert("main".into(), kept.head);
        s.commit("main", &["tool/a"]);
        let forced = s.world().on_push("main", &dropped.head);
        let before = s.runs().len();
        s.ends(&forced.input("since", "last-pass"), PASSED).await;
        assert_eq!(s.runs().len() - before, 3);
    });
}
