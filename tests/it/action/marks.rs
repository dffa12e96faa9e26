//! Runs and gates outlive an upgrade, so what version 1 wrote on them must be read for ever.
//!
//! The fixtures are frozen. A new format gets new files beside them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::{
    other_systems::{JOB, WORKFLOW},
    story::*,
};
use crate::fakes::{github::tokens::ACTIONS_APP, runs::System};

const RULES: &str = include_str!("../../fixtures/marks/rules.yml");
const FORK: &str = include_str!("../../fixtures/marks/v1-fork.json");
const COMMITS: &str = include_str!("../../fixtures/marks/v1-commits.json");

#[derive(Deserialize)]
struct Left {
    runs: Vec<LeftRun>,
    checks: Vec<LeftCheck>,
}

#[derive(Deserialize)]
struct LeftRun {
    pipeline: String,
    git_ref: String,
    commit: String,
    parameters: BTreeMap<String, String>,
    tags: BTreeSet<String>,
    trigger_info: BTreeMap<String, String>,
    state: String,
}

#[derive(Deserialize)]
struct LeftCheck {
    name: String,
    commit: String,
    external_id: String,
    conclusion: Option<String>,
    text: String,
}

/// Puts runs and checks into the world as they were left, ten minutes after its start.
async fn restore(s: &Story, fixture: &str) {
    s.sleep(minutes(10)).await;
    let (left, mut world) = (serde_json::from_str::<Left>(fixture).unwrap(), s.world());
    for LeftRun { pipeline, git_ref, commit, parameters, tags, trigger_info, state } in left.runs {
        let system = match &*pipeline {
            JOB => System::Jenkins,
            WORKFLOW => System::Workflow,
            _ => System::Azure,
        };
        let run = Run { system, pipeline, git_ref, commit, parameters, ..Run::default() };
        let id = world.queue(Run { tags, trigger_info, ..run }, None);
        match &*state {
            "unfinished" => world.runs.get_mut(id).attempts[0].ends_at = None,
            "canceled" => world.finish(id, Outcome::Cancelled),
            other => assert_eq!(other, "succeeded"),
        }
    }
    for LeftCheck { name, commit, external_id, conclusion, text } in left.checks {
        let status = if conclusion.is_some() { "completed" } else { "in_progress" }.into();
        let check = Check { name, commit, external_id, conclusion, text, ..Check::default() };
        world.github.add_check(Check { status, app: ACTIONS_APP, ..check });
    }
}

fn finish_all(s: &Story) {
    let mut world = s.world();
    let going = world.runs.all.iter().filter(|run| run.latest().ends_at.is_none());
    for id in Vec::from_iter(going.map(|run| run.id)) {
        world.finish(id, Outcome::Succeeded);
    }
}

fn define_jobs(s: &Story) {
    s.world().jenkins.define(JOB, &["id", "sha", "gpu"]);
    s.world().github.define_workflow(WORKFLOW, &["id", "sha"]);
}

/// A fork's second push, which was approved with `requested` added, retried once, and detached.
async fn restore_fork(s: &Story) {
    define_jobs(s);
    s.open_fork(&["lib/a"]);
    s.push(&["src/a", "fork/a"]);
    restore(s, FORK).await;
}

/// A merge group, a push, a schedule and a manual start, each detached.
fn commit_events(s: &Story) -> [Job; 4] {
    define_jobs(s);
    s.open(&["src/a", "other/a"]);
    let (group, push) = (s.enqueue(), s.commit("topic", &["src/b", "other/b"]));
    let manual = s.world().on_workflow_dispatch("main").input("components", "retried, requested");
    [group, push, s.schedule(), manual]
}

#[test]
fn a_sweep_continues_a_forks_gate_with_all_that_it_remembers() {
    play(RULES, async |s| {
        restore_fork(s).await;
        let (runs, checks) = (s.runs().len(), s.world().github.checks.len());
        says(&s.sweep().await.summary, &["unchanged"]);
        finish_all(s);
        s.sweep().await;
        s.sweep().await;
        assert_eq!(s.runs()[runs..], ["5 succeeded"]);
        assert_eq!(s.gate().state(), "success");
        says(&s.gate().summary, &["reused from", "timed out", "is disabled", "attempt 2"]);

        let world = s.world();
        let mut continued = world.github.checks[..checks].iter();
        assert!(continued.all(|it| !matches!(it.state(), "in_progress" | "cancelled")));
    });
}

#[test]
fn a_new_gate_inherits_the_approval_and_the_request() {
    play(RULES, async |s| {
        restore_fork(s).await;
        let runs = s.runs().len();
        finish_all(s);
        s.ends(&s.target_event("edited"), PASSED).await;
        assert_eq!(s.runs()[runs..], ["5 succeeded"]);
    });
}

#[test]
fn a_retry_tag_alone_tells_that_the_automatic_retry_is_spent() {
    play(RULES, async |s| {
        restore_fork(s).await;
        s.world().github.checks.clear();
        s.world().github.permissions.insert("stranger".into(), "write");
        finish_all(s);
        s.finish(1, Outcome::Failed);
        s.ends(&s.target_event("edited"), FAILED).await;
        assert_eq!(Vec::from_iter(s.runs().iter().filter(|it| it.starts_with('1'))), ["1 failed"]);
    });
}

#[test]
fn closing_cancels_runs_known_only_by_a_tag_by_trigger_info_or_by_a_dispatch_id() {
    let losses: [fn(&mut Run); 2] = [|run| run.tags.clear(), |run| run.trigger_info.clear()];
    for lose in losses {
        play(RULES, async |s| {
            restore_fork(s).await;
            s.world().github.checks.clear();
            s.world().runs.all.iter_mut().for_each(lose);
            s.event("closed");
            s.run(&s.target_event("closed")).await;
            assert!(["1", JOB, WORKFLOW].iter().all(|it| s.latest(it).was_cancelled()));
        });
    }
}

#[test]
fn a_sweep_continues_the_gates_of_the_other_events() {
    play(RULES, async |s| {
        commit_events(s);
        restore(s, COMMITS).await;
        let runs = s.runs().len();
        finish_all(s);
        s.sweep().await;
        s.sweep().await;
        assert_eq!(s.runs()[runs..], ["5 succeeded"; 4]);
        let world = s.world();
        let gates = world.github.checks.iter().filter(|it| !it.text.is_empty());
        assert_eq!(Vec::from_iter(gates.map(Check::state)), ["success"; 4]);
    });
}

#[test]
fn reruns_of_the_other_events_adopt_their_runs_by_the_marks_alone() {
    play(RULES, async |s| {
        let jobs = commit_events(s);
        restore(s, COMMITS).await;
        s.world().github.checks.clear();
        let runs = s.runs().len();
        finish_all(s);
        for job in jobs {
            s.ends(&job.rerun(), PASSED).await;
        }
        assert_eq!(s.runs()[runs..], ["5 succeeded"; 4]);
    });
}
