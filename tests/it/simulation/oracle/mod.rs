//! Checks the promises against the world after every request and every job.
//!
//! It sees what the services see. It never calls the planner, and reads no mark of the product's.

mod ending;
mod evidence;
mod failures;
mod given;
mod leftovers;
mod repeats;
mod runs;
mod statuses;
mod verdicts;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use jiff::Timestamp;

use super::truth::{Purpose, Role, Subject, Truth};
use crate::fakes::{
    Service, World,
    github::checks::Check,
    job::{Ended, JobId},
    runs::Run,
};

#[derive(Clone, Copy, Debug)]
pub enum Promise {
    NoFalsePass,
    NotPendingForEver,
    NeverTwice,
    NeverSomeoneElses,
    AccountedFor,
    /// `needs`, `after` and `max-parallel`.
    InOrder,
    ForksNeedApproval,
    StopsWhatIsUnwanted,
    Recovers,
}

pub struct Breach {
    pub at: Timestamp,
    pub promise: Promise,
    pub detail: String,
}

impl fmt::Display for Breach {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:?}: {}", self.promise, self.detail)
    }
}

/// How often each situation was reached.
pub type Counts = BTreeMap<&'static str, u64>;

pub struct Oracle {
    pub truth: Truth,
    pub ended: BTreeMap<JobId, Ended>,
    /// The first one only: the rest may follow from it.
    pub breach: Option<Breach>,
    pub counts: Counts,
    /// What each run of ours is for, by id.
    purposes: BTreeMap<u64, Purpose>,
    /// The same for the runs that Azure's own triggers started.
    triggered: BTreeMap<u64, Purpose>,
    /// For each run: its attempts, whether the last was cancelled, and its tags, as last seen.
    seen_runs: BTreeMap<u64, (usize, bool, usize)>,
    seen_conclusions: BTreeMap<u64, Option<String>>,
    /// When each run first had a mark.
    marked: BTreeMap<u64, Timestamp>,
    /// The job that ended each gate.
    enders: BTreeMap<u64, JobId>,
    /// The gates that have passed, even if a newer one's job has overwritten that since.
    passed_gates: BTreeSet<u64>,
}

pub fn newest_gate<'a>(world: &'a World, subject: &Subject) -> Option<&'a Check> {
    let name = subject.gate();
    let mut checks = world.github.checks.iter();
    checks.rfind(|it| it.created_by.is_some() && it.commit == subject.head && it.name == name)
}

fn is_gate(check: &Check) -> bool {
    let name = &check.name;
    check.created_by.is_some() && name.starts_with(super::truth::GATE) && !name.contains(" / ")
}

fn github_faults(world: &World, job: JobId) -> usize {
    let requests = world.log.iter().filter(|it| it.request.sender == Some(job));
    requests.filter(|it| it.faulty && it.service == Service::GitHub).count()
}

impl Oracle {
    pub fn new(truth: Truth) -> Self {
        Self {
            truth,
            ended: BTreeMap::new(),
            breach: None,
            counts: Counts::new(),
            purposes: BTreeMap::new(),
            triggered: BTreeMap::new(),
            seen_runs: BTreeMap::new(),
            seen_conclusions: BTreeMap::new(),
            marked: BTreeMap::new(),
            enders: BTreeMap::new(),
            passed_gates: BTreeSet::new(),
        }
    }

    pub fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    pub fn accuse(&mut self, world: &World, promise: Promise, detail: String) {
        self.breach.get_or_insert(Breach { at: world.now, promise, detail });
    }

    pub fn after_request(&mut self, world: &World) {
        let exchange = world.log.last().unwrap();
        let (request, job) = (&exchange.request, exchange.request.sender.unwrap());
        self.count("requests");
        if exchange.faulty {
            self.count("faults");
        }
        if request.method == "GET" || exchange.served.is_none() {
            return;
        }
        let is_harmless = request.fits("POST comments") || request.fits("POST access_tokens");
        if *self.truth.role(job) == Role::Ignored && !is_harmless {
            let detail = format!("a stranger's comment caused {}", request.uri);
            self.accuse(world, Promise::ForksNeedApproval, detail);
        }
        if request.fits("POST statuses/*") {
            return self.status_written(world, job);
        }
        if exchange.service != Service::GitHub || !request.uri.path().contains("/check-runs") {
            for run in &world.runs.all {
                self.look_at_run(world, run, job);
            }
            return;
        }
        if let Some(check) = world.github.checks.iter().find(|it| it.created_by.is_none())
            && request.uri.path().ends_with(&check.id.to_string())
        {
            let detail = format!("check {} belongs to another App", check.id);
            self.accuse(world, Promise::NeverSomeoneElses, detail);
        }
        for gate in world.github.checks.iter().filter(|it| is_gate(it)) {
            let before = self.seen_conclusions.insert(gate.id, gate.conclusion.clone());
            if before.is_none() {
                self.gate_opened(world, gate, job);
                self.check_comment_is_for_head(world, gate, job);
            }
            if before.flatten() != gate.conclusion {
                self.enders.insert(gate.id, job);
                self.gate_ended(world, gate, job);
            }
        }
    }

    pub fn saw_restart(&mut self, run: &Run) {
        self.count("runs restarted by hand");
        self.seen_runs.insert(run.id, (run.attempts.len(), false, run.tags.len()));
    }

    pub fn saw_azure_start(&mut self, run: &Run) {
        self.count("runs started by Azure");
        self.triggered.extend(self.truth.purpose(run).map(|it| (run.id, it)));
    }

    /// For each thing that a present subject has had a run for, the id of the newest.
    pub fn newest_wanted_runs(&self, world: &World) -> Vec<u64> {
        let is_wanted = |of: &Purpose| {
            self.truth.phases_since(Timestamp::MAX).any(|it| it.subject == of.subject)
        };
        let is_newest = |run: &Run, of: &Purpose| {
            self.ours(world).all(|(other, its)| other.id <= run.id || its != of)
        };
        let runs = self.ours(world).filter(|(run, of)| is_wanted(of) && is_newest(run, of));
        runs.map(|(run, _)| run.id).collect()
    }

    /// The runs that can count: ours, and those of Azure's triggers.
    fn counted<'a>(&'a self, world: &'a World) -> impl Iterator<Item = (&'a Run, &'a Purpose)> {
        self.ours(world).chain(self.triggered.iter().map(|(&id, it)| (world.runs.get(id), it)))
    }

    /// Our runs, with what they are for.
    fn ours<'a>(&'a self, world: &'a World) -> impl Iterator<Item = (&'a Run, &'a Purpose)> {
        self.purposes.iter().map(|(&id, it)| (world.runs.get(id), it))
    }
}
