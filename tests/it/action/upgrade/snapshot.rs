//! The runs, checks and jobs of one pull request, as JSON.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::action::other_systems::{JOB, WORKFLOW};
use crate::action::story::*;
use crate::fakes::azure::{CALLER, triggers::TRIGGER_CALLER};
use crate::fakes::{
    github::tokens::ACTIONS_APP,
    runs::{Attempt, System},
};

#[derive(Serialize, Deserialize)]
struct Snapshot {
    at: Timestamp,
    runs: Vec<SavedRun>,
    checks: Vec<SavedCheck>,
    jobs: Vec<SavedJob>,
    pull_updated_at: Option<Timestamp>,
    /// The gate's commit status.
    status: Option<String>,
}

#[derive(Serialize, Deserialize)]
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
    /// Set if Azure's own trigger started it.
    reason: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct SavedAttempt {
    queued_at: Timestamp,
    ended_at: Option<Timestamp>,
    result: Option<String>,
}

#[derive(Serialize, Deserialize)]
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

#[derive(Serialize, Deserialize)]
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
    let caller = if saved.reason.is_some() { TRIGGER_CALLER } else { CALLER }.into();
    let id = world.queue(Run { tags, trigger_info, caller, reason: saved.reason, ..run }, None);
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
pub async fn restore(s: &Story, json: &str) -> Job {
    let snapshot: Snapshot = serde_json::from_str(json).unwrap();
    let first = open(s);
    for saved in snapshot.jobs {
        let job = match &*saved.event {
            "schedule" => s.schedule(),
            "issue_comment" => s.comment("/azure-ci retry"),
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
    if let Some(state) = snapshot.status {
        world.github.add_status(&first.head, GATE, &state);
    }
    if let Some(time) = snapshot.pull_updated_at {
        world.edit_pull(1).updated_at = time;
    }
    first
}

/// Opens the pull request that every snapshot is of.
pub fn open(s: &Story) -> Job {
    s.world().jenkins.define(JOB, &["id", "sha"]);
    s.world().github.define_workflow(WORKFLOW, &["id", "sha"]);
    s.open(&["core/a"])
}

pub fn take(s: &Story) -> String {
    let status = s.status().map(|status| status.state);
    let world = s.world();
    let attempt = |attempt: &Attempt| SavedAttempt {
        queued_at: attempt.queued_at,
        ended_at: attempt.ended(world.now),
        result: attempt.result(world.now).map(|it| it.word(System::Azure).into()),
    };
    let runs = world.runs.all.iter().cloned().map(|run| SavedRun {
        id: run.id,
        pipeline: run.pipeline,
        git_ref: run.git_ref,
        commit: run.commit,
        parameters: run.parameters,
        variables: run.variables,
        tags: run.tags,
        trigger_info: run.trigger_info,
        attempts: run.attempts.iter().map(attempt).collect(),
        reason: run.reason.filter(|_| run.caller == TRIGGER_CALLER),
    });
    let checks = world.github.checks.iter().cloned().map(|check| SavedCheck {
        name: check.name,
        commit: check.commit,
        external_id: check.external_id,
        status: check.status,
        conclusion: check.conclusion,
        title: check.title,
        summary: check.summary,
        text: check.text,
        started_at: check.started_at,
        completed_at: check.completed_at,
        workflow_run: check.run_id.unwrap(),
    });
    let jobs = world.github.jobs.values().map(|record| SavedJob {
        workflow_run: record.job.id.run,
        event: record.job.event.into(),
        conclusion: record.ended.map(|(_, conclusion)| conclusion.into()),
    });
    let snapshot = Snapshot {
        at: world.now,
        runs: runs.collect(),
        checks: checks.collect(),
        jobs: jobs.collect(),
        pull_updated_at: Some(world.pull(1).updated_at),
        status,
    };
    serde_json::to_string_pretty(&snapshot).unwrap() + "\n"
}
