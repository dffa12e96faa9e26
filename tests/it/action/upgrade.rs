//! `v1` moves while builds are running, so a gate that an earlier release left must be carried on.
//!
//! Each fixture is what release 1.0.0 (commit eaacdcc) left in the fakes part of the way through a
//! chain of builds. They are frozen: a later release gets new files beside them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Deserialize;

use super::{
    other_systems::{JOB, WORKFLOW},
    story::*,
};
use crate::fakes::{azure::CALLER, github::tokens::ACTIONS_APP, runs::System};

const RULES: &str = include_str!("../../fixtures/marks/v1-chain.yml");
const LIB: &str = "2";
const FLAKY: &str = "3";
const APP: &str = "4";
const EXTRA: &str = "5";

struct Fixture {
    json: &'static str,
    /// The pipelines that are planned and not queued yet.
    to_come: &'static [&'static str],
}

/// A job is waiting. One run passed at its automatic retry, and the runs that need it are queued.
const WAITING: Fixture =
    Fixture { json: include_str!("../../fixtures/marks/v1-chain-job.json"), to_come: &[APP] };
/// The same, but the job detached, and sweeps did the rest.
const SWEPT: Fixture =
    Fixture { json: include_str!("../../fixtures/marks/v1-chain-sweep.json"), to_come: &[APP] };
/// After those sweeps, `/azure-ci run extra` opened a second gate and retried a failed run.
const COMMENTED: Fixture = Fixture {
    json: include_str!("../../fixtures/marks/v1-chain-comment.json"),
    to_come: &[APP, EXTRA],
};

#[derive(Deserialize)]
struct Snapshot {
    at: Timestamp,
    runs: Vec<SavedRun>,
    checks: Vec<SavedCheck>,
    jobs: Vec<SavedJob>,
}

#[derive(Deserialize)]
struct SavedRun {
    id: u64,
    pipeline: String,
    git_ref: String,
    commit: String,
    parameters: BTreeMap<String, String>,
    variables: BTreeMap<String, String>,
    tags: BTreeSet<String>,
    trigger_info: BTreeMap<String, String>,
    attempts: Vec<SavedAttempt>,
}

#[derive(Deserialize)]
struct SavedAttempt {
    queued_at: Timestamp,
    ended_at: Option<Timestamp>,
    result: Option<String>,
}

#[derive(Deserialize)]
struct SavedCheck {
    name: String,
    commit: String,
    external_id: String,
    status: String,
    conclusion: Option<String>,
    title: String,
    summary: String,
    text: String,
    started_at: Timestamp,
    completed_at: Option<Timestamp>,
    workflow_run: u64,
}

#[derive(Deserialize)]
struct SavedJob {
    workflow_run: u64,
    event: String,
    conclusion: Option<String>,
}

fn restore_run(world: &mut World, saved: SavedRun) {
    let system = match &*saved.pipeline {
        JOB => System::Jenkins,
        WORKFLOW => System::Workflow,
        _ => System::Azure,
    };
    let SavedRun { pipeline, git_ref, commit, parameters, variables, tags, trigger_info, .. } =
        saved;
    let run = Run { system, pipeline, git_ref, commit, parameters, variables, ..Run::default() };
    let id = world.queue(Run { tags, trigger_info, caller: CALLER.into(), ..run }, None);
    assert_eq!(id, saved.id, "the gate's record names this run by its id");
    for (index, saved) in saved.attempts.into_iter().enumerate() {
        if index > 0 {
            world.attempt(id, None);
        }
        let attempt = &mut world.runs.get_mut(id).attempts[index];
        attempt.queued_at = saved.queued_at;
        attempt.starts_at = saved.queued_at;
        attempt.ends_at = saved.ended_at;
        if saved.result.as_deref() == Some("failed") {
            attempt.outcome = Outcome::Failed;
        }
    }
}

fn restore_check(world: &mut World, saved: SavedCheck) {
    world.github.add_check(Check {
        name: saved.name,
        commit: saved.commit,
        external_id: saved.external_id,
        status: saved.status,
        conclusion: saved.conclusion,
        title: saved.title,
        summary: saved.summary,
        text: saved.text,
        started_at: saved.started_at,
        created_at: saved.started_at,
        completed_at: saved.completed_at,
        run_id: Some(saved.workflow_run),
        app: ACTIONS_APP,
        ..Check::default()
    });
}

/// Returns the pull request's first job. GitHub shows it as running if the fixture does.
async fn restore(s: &Story, fixture: &Fixture) -> Job {
    let snapshot: Snapshot = serde_json::from_str(fixture.json).unwrap();
    s.world().jenkins.define(JOB, &["id", "sha"]);
    s.world().github.define_workflow(WORKFLOW, &["id", "sha"]);
    let first = s.open(&["core/a"]);
    for saved in snapshot.jobs {
        let job = match &*saved.event {
            "schedule" => s.schedule(),
            "issue_comment" => s.comment("/azure-ci run extra"),
            _ => first.clone(),
        };
        assert_eq!(job.id.run, saved.workflow_run, "the gate's record names its job by this id");
        s.world().begin(&job);
        if saved.conclusion.is_some() {
            s.world().end(job.id, Some(0), false);
        }
    }
    s.sleep(snapshot.at.duration_since(s.now()).unsigned_abs()).await;
    let mut world = s.world();
    snapshot.runs.into_iter().for_each(|run| restore_run(&mut world, run));
    snapshot.checks.into_iter().for_each(|check| restore_check(&mut world, check));
    first
}

fn lose_runner(s: &Story, job: &Job) {
    s.world().end(job.id, None, false);
}

/// Makes every unfinished run end in ten minutes.
fn schedule_endings(s: &Story) {
    let end = s.now() + minutes(10);
    for run in &mut s.world().runs.all {
        run.attempts.last_mut().unwrap().ends_at.get_or_insert(end);
    }
}

async fn sweep_to_the_end(s: &Story) {
    for _ in 0..5 {
        s.sweep().await;
        s.sleep(minutes(15)).await;
    }
}

/// `carry` must end the gate with a pass, and queue only what the release had not.
fn carries_each_gate(carry: impl AsyncFn(&Story, Job)) {
    for (name, fixture) in [("waiting", WAITING), ("swept", SWEPT), ("commented", COMMENTED)] {
        for target_moves in [false, true] {
            println!("the {name} gate; the target moves: {target_moves}");
            play(RULES, async |s| {
                let first = restore(s, &fixture).await;
                lose_runner(s, &first);
                if target_moves {
                    s.commit("main", &["core/b"]);
                    s.remake_merge();
                }
                let mut expected =
                    Vec::from_iter(s.runs().iter().map(|it| it.replace("unfinished", "succeeded")));
                expected.extend(fixture.to_come.iter().map(|it| format!("{it} succeeded")));
                schedule_endings(s);

                carry(s, first).await;
                assert_eq!(s.runs(), expected);
                assert_eq!(s.gate().state(), "success", "{}", s.gate().summary);
                let (app, head) = (s.latest(APP), s.head());
                let world = s.world();
                let libs = Vec::from_iter(world.runs.of(LIB).iter().map(|it| it.id.to_string()));
                let given = BTreeSet::from_iter(app.parameters["libRuns"].split(','));
                assert!(given.iter().eq(&libs), "{given:?}");
                assert!(world.github.latest_checks(&head).iter().all(|it| it.lets_through()));
            });
        }
    }
}

#[test]
fn a_waiting_job_carries_a_released_gate_to_its_end() {
    carries_each_gate(async |s, _| drop(s.ends(&s.event("edited"), PASSED).await));
}

#[test]
fn a_rerun_carries_a_released_gate_to_its_end() {
    carries_each_gate(async |s, first| drop(s.ends(&first.rerun(), PASSED).await));
}

#[test]
fn sweeps_carry_a_released_gate_to_its_end() {
    carries_each_gate(async |s, _| sweep_to_the_end(s).await);
}

#[test]
fn a_comment_carries_a_released_gate_to_its_end() {
    carries_each_gate(async |s, _| drop(s.ends(&s.comment("/azure-ci retry"), PASSED).await));
}

#[test]
fn a_sweep_leaves_the_gate_of_a_released_job_that_is_still_waiting() {
    play(RULES, async |s| {
        restore(s, &WAITING).await;
        schedule_endings(s);
        s.sleep(minutes(15)).await;
        let (runs, gate) = (s.runs(), s.gate());
        s.sweep().await;
        assert_eq!((s.runs(), s.gate().text), (runs, gate.text));
    });
}

#[test]
fn a_released_run_that_fails_fails_the_gate_and_is_the_only_one_retried() {
    play(RULES, async |s| {
        restore(s, &SWEPT).await;
        s.finish(FLAKY, Outcome::Failed);
        schedule_endings(s);
        sweep_to_the_end(s).await;
        assert_eq!(s.gate().state(), "failure");

        let retried = |run: &String| run.replace("3 failed", "3 failed succeeded");
        let expected = Vec::from_iter(s.runs().iter().map(retried));
        s.ends(&s.comment("/azure-ci retry"), PASSED).await;
        assert_eq!(s.runs(), expected);
    });
}
