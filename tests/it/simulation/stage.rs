//! One simulated repository: it starts jobs, lets some meet a bad end, and has the oracle watch.

use std::{
    cell::{RefCell, RefMut},
    collections::BTreeMap,
    rc::Rc,
    time::Duration,
};

use fastrand::Rng;
use jiff::Timestamp;
use tokio::task::JoinHandle;

use super::{
    Dice,
    features::Feature,
    oracle::Oracle,
    truth::{Role, Truth},
};
use crate::fakes::{
    World,
    job::{Job, JobId},
    memory::Memory,
};

/// The runner kills a job this long after it interrupts it.
const GRACE: Duration = Duration::from_secs(10);
/// No job of any history has a reason to last this long.
const JOB_LIMIT: Duration = Duration::from_secs(6 * 3600);

#[derive(Clone, Copy, Debug)]
pub enum Fate {
    Natural,
    KilledAfterCalls(usize),
    InterruptedAfter(Duration),
}

pub struct Stage {
    pub memory: Memory,
    pub dice: Rng,
    /// How the next job starts and ends, if that is not left to chance.
    pub start: Option<(Duration, Fate)>,
    inputs: Vec<(&'static str, &'static str)>,
    oracle: Rc<RefCell<Oracle>>,
    jobs: Vec<JoinHandle<()>>,
    /// The latest attempt of each workflow run, started or not.
    pub launched: BTreeMap<u64, Job>,
    notes: Vec<(Timestamp, String)>,
}

impl Stage {
    pub fn new(memory: Memory, mut dice: Rng, truth: Truth) -> Self {
        let waits: &[_] = match truth.detaches {
            true => &["0s", "0s", "3m"],
            false => &["3h", "3h", "3h", "3h", "6m"],
        };
        let mut inputs = vec![
            ("poll-interval", dice.pick(&["1m", "2m", "3m"])),
            ("wait", dice.pick(waits)),
            ("detach", if truth.detaches { "true" } else { "false" }),
            ("drafts", if truth.skips_drafts { "skip" } else { "run" }),
            ("per-run-checks", dice.pick(&["selected", "all", "none", "none"])),
        ];
        if truth.features.has(Feature::SinceLastPass) {
            inputs.push(("since", "last-pass"));
        }
        if truth.features.has(Feature::Thrift) {
            inputs.extend([("per-run-checks", "failed"), ("when-replaced", "leave")]);
        }
        let oracle = Rc::new(RefCell::new(Oracle::new(truth)));
        let watcher = oracle.clone();
        memory.watch(move |world| watcher.borrow_mut().after_request(world));
        memory.seed(dice.u64(..));
        Self {
            notes: vec![(memory.now(), format!("inputs: {inputs:?}"))],
            memory,
            dice,
            start: None,
            inputs,
            oracle,
            jobs: Vec::new(),
            launched: BTreeMap::new(),
        }
    }

    pub fn oracle(&self) -> RefMut<'_, Oracle> {
        self.oracle.borrow_mut()
    }

    pub fn truth(&self) -> RefMut<'_, Truth> {
        RefMut::map(self.oracle(), |oracle| &mut oracle.truth)
    }

    pub fn note(&mut self, text: String) {
        self.notes.push((self.memory.now(), text));
    }

    /// Starts a job as a runner might: late, out of order, and not always to live.
    pub fn trigger(&mut self, job: Job, role: Role) {
        let delay = self.dice.pick(&[0, 2, 10, 120]);
        let delay = self.dice.up_to(delay);
        let lifetime = self.dice.pick(&[2, 15, 400]);
        let fate = match self.dice.u8(..100) {
            0..12 => Fate::KilledAfterCalls(self.dice.usize(1..30)),
            12..15 => Fate::KilledAfterCalls(self.dice.usize(30..90)),
            15..21 => Fate::InterruptedAfter(self.dice.up_to(lifetime)),
            _ => Fate::Natural,
        };
        let (delay, fate) = self.start.take().unwrap_or((delay, fate));
        self.launch(job, role, delay, fate);
    }

    /// Lets something happen after a while, whatever else happens until then.
    pub fn later(&mut self, delay: Duration, deed: impl FnOnce(&mut World, &mut Oracle) + 'static) {
        let (memory, oracle) = (self.memory.clone(), self.oracle.clone());
        self.jobs.push(tokio::task::spawn_local(async move {
            memory.sleep(delay).await;
            deed(&mut memory.world(), &mut oracle.borrow_mut());
        }));
    }

    pub fn launch(&mut self, mut job: Job, role: Role, delay: Duration, fate: Fate) {
        for (name, value) in &self.inputs {
            job = job.input(name, value);
        }
        if self.truth().features.has(Feature::App) {
            job = job.with_app();
        }
        job.has_statuses = self.truth().features.has(Feature::Statuses);
        let (name, event) = (label(job.id), job.event);
        self.note(format!("{name} is due in {delay:?}: {event}, {role:?}, {fate:?}"));
        self.truth().roles.insert(job.id.run, role);
        self.launched.insert(job.id.run, job.clone());

        let (memory, oracle) = (self.memory.clone(), self.oracle.clone());
        self.jobs.push(tokio::task::spawn_local(async move {
            memory.sleep(delay).await;
            let task = memory.start(&job);
            let mut limit = JOB_LIMIT;
            match fate {
                Fate::Natural => {}
                Fate::KilledAfterCalls(calls) => task.kill_after(calls),
                Fate::InterruptedAfter(time) => {
                    if task.outlives(time).await {
                        task.interrupt();
                        let interrupted = &mut oracle.borrow_mut().truth.interrupted;
                        interrupted.insert(job.id, memory.now());
                        limit = GRACE;
                    }
                }
            }
            let hung = task.outlives(limit).await;
            task.kill();
            let ended = task.wait().await;
            (oracle.borrow_mut()).after_job(&memory.world(), job.id, ended, hung);
        }));
    }

    /// Runs a job to its natural end.
    pub async fn run(&mut self, job: Job, role: Role) {
        self.launch(job, role, Duration::ZERO, Fate::Natural);
        self.settle().await;
    }

    /// Waits until every job has ended.
    pub async fn settle(&mut self) {
        for job in std::mem::take(&mut self.jobs) {
            job.await.expect("a job panicked");
        }
    }

    /// Everything that happened, in order: the history, each request, and each job's log.
    pub fn trace(&self) -> String {
        let (world, oracle) = (self.memory.world(), self.oracle());
        let mut lines = self.notes.clone();
        for exchange in &world.log {
            let (request, status) = (&exchange.request, exchange.status);
            let job = request.sender.map(label).unwrap_or_default();
            let target = request.uri.path_and_query().map_or("", |it| it.as_str());
            let target = target.trim_start_matches("/repos/acme/widgets");
            let target = target.rsplit("_apis").next().unwrap_or(target);
            let body: String = String::from_utf8_lossy(&request.body).into();
            let fault = match exchange.faulty {
                true => format!(" FAULT, served: {:?}", exchange.served),
                false => String::new(),
            };
            let (method, status) = (&request.method, status.unwrap_or(0));
            let line = format!("  {job} {method} {target} -> {status}{fault} {body}");
            lines.push((exchange.at, line));
        }
        for run in &world.runs.all {
            let attempts = run.attempts.iter();
            let ends = attempts.filter_map(|it| Some((it.ended(world.now)?, it.outcome)));
            lines.extend(ends.map(|(at, how)| (at, format!("run {} ends: {how:?}", run.id))));
            let by = run.attempts[0].asked_by.map_or("somebody".into(), label);
            let (id, pipeline, commit) = (run.id, &run.pipeline, &run.commit);
            let line =
                format!("{by} queues run {id} of {pipeline} at {commit:.8}: {:?}", run.parameters);
            lines.push((run.queued_at(), line));
        }
        for (&id, ended) in &oracle.ended {
            let (at, _) = world.github.jobs[&id].ended.unwrap();
            let log: String = ended.log.lines().flat_map(|it| ["\n    | ", it]).collect();
            lines.push((at, format!("{} exits {:?}{log}", label(id), ended.status)));
        }
        let breach = oracle.breach.iter();
        lines.extend(breach.map(|it| (it.at, format!("BREACH {it}"))));
        lines.sort_by_key(|(at, _)| *at);
        let start = self.notes[0].0;
        let stamp = |at: &Timestamp| at.duration_since(start).as_secs_f64();
        let lines = lines.iter().map(|(at, it)| format!("{:9.3} {it}\n", stamp(at)));
        lines.collect()
    }
}

pub fn label(job: JobId) -> String {
    format!("job{}.{}", job.run % 1000, job.attempt)
}
