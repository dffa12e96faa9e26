//! The words that the stories are told in.

mod jobs;
mod people;

use std::{cell::Cell, ops::Deref, time::Duration};

use serde_json::{Value, json};

pub use crate::fakes::{
    RULES as RULES_FILE,
    Service::{self, Azure, Entra, GitHub, Jenkins},
    World,
    faults::Fault,
    github::{MAINTAINER, checks::Check, protection::Required, statuses::Status},
    job::{Ended, Job},
    runs::{Outcome, Run, Script, Step},
    wire::Reply,
};
use crate::fakes::{
    git::Sha,
    memory::Memory,
    runs::{Attempt, System},
};

pub const RULES: &str = "\
ignore: '**/*.md'
components:
  core: {paths: core, pipeline: 1}
  app: {paths: app, pipeline: 2, needs: core}
  tool: {paths: tool, pipeline: 3}
";
pub const GATE: &str = "Azure CI";
pub const PASS: Script = Script::PASS;
pub const FAIL: Script = Script::FAIL;
pub const HANG: Script = Script::HANG;

/// A job's exit status, and its `conclusion` output.
pub type End = (i32, &'static str);
pub const PASSED: End = (0, "success");
pub const NOTHING_TO_RUN: End = (0, "neutral");
pub const DETACHED: End = (0, "pending");
pub const FAILED: End = (1, "failure");
pub const CANCELLED: End = (1, "cancelled");
pub const TIMED_OUT: End = (1, "timed_out");
pub const ACTION_REQUIRED: End = (1, "action_required");
pub const UNABLE: End = (2, "failure");

pub const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub const fn minutes(count: u64) -> Duration {
    seconds(60 * count)
}

pub const fn hours(count: u64) -> Duration {
    minutes(60 * count)
}

/// [`RULES`], with more keys for one component.
pub fn rules_with(component: &str, keys: &str) -> String {
    RULES.replace(&format!("{component}: {{"), &format!("{component}: {{{keys}, "))
}

/// Components `c1`, `c2` and so on, which all own `src`.
pub fn flat_rules(components: usize) -> String {
    let line = |id| format!("  c{id}: {{paths: src, pipeline: {id}}}\n");
    format!("components:\n{}", String::from_iter((1..=components).map(line)))
}

pub fn outage() -> Fault {
    Fault::Refuse(Reply::html(503, "Service Unavailable"))
}

pub fn throttled(pause_seconds: u64) -> Fault {
    Fault::Refuse(Reply::text(429, "TF400733").header("retry-after", pause_seconds))
}

pub fn refusal(status: u16, message: &str) -> Fault {
    Fault::Refuse(Reply::json(status, json!({"message": message})))
}

#[track_caller]
pub fn says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in:\n{text}");
    }
}

#[track_caller]
pub fn omits(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(!text.contains(phrase), "{phrase:?} is in:\n{text}");
    }
}

pub fn output(ended: &Ended, name: &str) -> Value {
    serde_json::from_str(&ended.outputs[name]).unwrap()
}

pub fn detached(job: Job) -> Job {
    job.input("detach", "true").input("wait", "0s")
}

pub fn play(rules: &str, story: impl AsyncFnOnce(&Story)) {
    Memory::play(World::new(rules), async |memory| {
        story(&Story { memory, edits: Cell::new(0) }).await
    });
}

/// A world in virtual time. "The" pull request is the one opened last.
pub struct Story {
    memory: Memory,
    edits: Cell<u32>,
}

impl Deref for Story {
    type Target = Memory;

    fn deref(&self) -> &Memory {
        &self.memory
    }
}

/// What the services do, and what can be seen in them.
impl Story {
    pub fn script(&self, pipeline: impl ToString, scripts: &[Script]) {
        self.world().runs.script(pipeline, scripts);
    }

    pub fn finish(&self, pipeline: impl ToString, outcome: Outcome) {
        let id = self.latest(pipeline).id;
        self.world().finish(id, outcome);
    }

    pub fn once(&self, service: Service, pattern: &str, fault: Fault) {
        self.world().faults.once(service, pattern, fault);
    }

    pub fn always(&self, service: Service, pattern: &str, fault: Fault) {
        self.world().faults.always(service, pattern, fault);
    }

    pub fn mend(&self) {
        self.world().faults.clear();
    }

    pub fn remake_merge(&self) {
        let number = self.number();
        self.world().remake_merge(number);
    }

    pub fn head(&self) -> Sha {
        let number = self.number();
        self.world().pull(number).head.clone()
    }

    /// The newest test merge, shown or not.
    pub fn merge(&self) -> Sha {
        let number = self.number();
        self.world().pull(number).merge(jiff::Timestamp::MAX).unwrap().clone()
    }

    pub fn gate(&self) -> Check {
        self.check_on(&self.head(), GATE)
    }

    /// The gate's commit status on the head.
    pub fn status(&self) -> Option<Status> {
        let head = self.head();
        self.world().github.status(&head, GATE).cloned()
    }

    /// How the gate's name stands in the pull request's merge box.
    pub fn required(&self) -> Required {
        let number = self.number();
        self.world().required(number, GATE)
    }

    pub fn check(&self, run: &str) -> Check {
        self.check_on(&self.head(), &format!("{GATE} / {run}"))
    }

    pub fn check_on(&self, commit: &str, name: &str) -> Check {
        let check = self.world().github.check(commit, name).cloned();
        check.unwrap_or_else(|| panic!("there is no check {name:?}"))
    }

    pub fn latest(&self, pipeline: impl ToString) -> Run {
        (*self.world().runs.of(pipeline).last().expect("no run")).clone()
    }

    /// Every run in the order of queueing: its pipeline, and how each attempt stands.
    pub fn runs(&self) -> Vec<String> {
        let world = self.world();
        let word = |attempt: &Attempt| match attempt.result(world.now) {
            Some(outcome) => outcome.word(System::Azure),
            None => "unfinished",
        };
        let line = |run: &Run| {
            format!("{} {}", run.pipeline, Vec::from_iter(run.attempts.iter().map(word)).join(" "))
        };
        world.runs.all.iter().map(line).collect()
    }

    /// For runs that were queued together, and so in any order.
    pub fn sorted_runs(&self) -> Vec<String> {
        let mut runs = self.runs();
        runs.sort();
        runs
    }

    pub fn count(&self, service: Service, pattern: &str) -> usize {
        self.world().requests(service, pattern).len()
    }

    pub fn since(&self, time: jiff::Timestamp) -> Duration {
        self.now().duration_since(time).unsigned_abs()
    }
}
