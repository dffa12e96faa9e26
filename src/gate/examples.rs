//! Ordinary values for the tables in this module's tests to vary.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;
use crate::digest::Digest;
use crate::report::Link;
use crate::rules::{Job, Pipeline};
use crate::schedule::State;
use crate::sha::Sha;

pub const LAG: Duration = Duration::from_secs(60);

pub fn sha(digit: char) -> Sha {
    Sha::parse(&digit.to_string().repeat(40)).unwrap()
}

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

pub fn subject() -> Subject {
    Subject::pull_request(7, sha('a'), "main")
}

/// The pull request behind `subject`, with these fields replaced.
pub fn pull(fields: Value) -> Pull {
    let mut pull = json!({
        "number": 7,
        "state": "open",
        "head": {"sha": sha('a'), "ref": "topic"},
        "base": {"sha": sha('b'), "ref": "main"},
    });
    pull.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    serde_json::from_value(pull).unwrap()
}

/// As the job with this number would open its gate.
pub fn record(job: u64) -> Record {
    let nonce = Digest::of([job.to_string()]);
    let owner = Owner { workflow_run: job, attempt: 1, nonce, until: at(9000), detached: false };
    let options = json!({"per-run-checks": "selected", "failure-details": "full", "drafts": "run"});
    let mut record = Record::new(subject(), at(0), owner, serde_json::from_value(options).unwrap());
    record.rules = serde_json::from_value(json!({"path": "ci.yml", "source": "built"})).unwrap();
    record
}

/// The unfinished gate of the job with this number, which is also its id.
pub fn gate(id: u64) -> GateCheck {
    gate_with(id, |_| {})
}

pub fn gate_with(id: u64, change: impl Fn(&mut Record)) -> GateCheck {
    let mut record = record(id);
    change(&mut record);
    GateCheck {
        id,
        app: Some(1),
        mark: CheckMark { kind: CheckKind::Gate, key: record.subject.key(), nonce: id },
        conclusion: None,
        record: Some(record),
        title: String::new(),
        summary: String::new(),
        url: None,
    }
}

/// Gate 5, as its job sees it among these others.
pub fn own_gate(others: Vec<GateCheck>) -> OwnGate {
    let mut own = OwnGate::new(record(5), Some(pull(json!({}))));
    own.id = 5;
    own.app = Some(1);
    own.note_siblings(with_own(others));
    own
}

/// Adds gate 5, unless the others hold a version of it.
pub fn with_own(mut gates: Vec<GateCheck>) -> Vec<GateCheck> {
    if gates.iter().all(|gate| gate.id != 5) {
        gates.push(gate(5));
    }
    gates.sort_by_key(|gate| gate.id);
    gates
}

/// A planned run of pipeline 1, with an hour to run in.
pub fn tracked() -> TrackedRun {
    let job = Job::Pipeline(Pipeline::Id(1));
    let system = SystemTraits {
        name: "CI",
        lists_across_jobs: true,
        numbers_builds: false,
        can_restart: true,
        cancels_at_once: true,
    };
    TrackedRun::new(subject().key(), job, system, Digest::of(["d"]), Duration::from_secs(3600))
}

/// A real run for a planned one, queued at second 100.
pub fn observed(tracked: &TrackedRun, id: u64, attempt: u32, state: State) -> ObservedRun {
    let link = Link { id: Some(id), url: format!("run/{id}") };
    let mark = Mark { timeout: Some(tracked.timeout), ..tracked.mark(attempt) };
    ObservedRun {
        state,
        ..ObservedRun::new(tracked.job.clone(), id, mark, sha('c'), at(100), link)
    }
}
