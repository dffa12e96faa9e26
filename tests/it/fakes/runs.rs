//! Runs, as the world knows them, whichever CI system they are on.
//!
//! A pipeline is named by its Azure id, its Jenkins job path or its workflow file.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;

use super::{Sender, World};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum System {
    #[default]
    Azure,
    Jenkins,
    Workflow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Succeeded,
    /// Azure's `partiallySucceeded`, Jenkins' `UNSTABLE` or a workflow's `neutral`.
    Partial,
    Failed,
    Cancelled,
    /// Any other word, sent as it is.
    Word(&'static str),
}

impl Outcome {
    pub fn word(self, system: System) -> &'static str {
        let words = match self {
            Self::Succeeded => ["succeeded", "SUCCESS", "success"],
            Self::Partial => ["partiallySucceeded", "UNSTABLE", "neutral"],
            Self::Failed => ["failed", "FAILURE", "failure"],
            Self::Cancelled => ["canceled", "ABORTED", "cancelled"],
            Self::Word(word) => [word; 3],
        };
        words[system as usize]
    }
}

/// How one attempt goes.
#[derive(Clone, Copy, Debug)]
pub struct Script {
    pub queued_for: Duration,
    /// `None` runs until it is finished or cancelled.
    pub runs_for: Option<Duration>,
    pub outcome: Outcome,
}

impl Script {
    pub const PASS: Self = Self::ends(Outcome::Succeeded);
    pub const FAIL: Self = Self::ends(Outcome::Failed);
    pub const HANG: Self = Self { runs_for: None, ..Self::PASS };

    pub const fn ends(outcome: Outcome) -> Self {
        Self { queued_for: Duration::ZERO, runs_for: Some(Duration::ZERO), outcome }
    }

    pub const fn after(mut self, runs_for: Duration) -> Self {
        self.runs_for = Some(runs_for);
        self
    }

    pub const fn queued(mut self, queued_for: Duration) -> Self {
        self.queued_for = queued_for;
        self
    }
}

#[derive(Clone, Debug)]
pub struct Attempt {
    pub asked_by: Sender,
    pub queued_at: Timestamp,
    pub starts_at: Timestamp,
    pub ends_at: Option<Timestamp>,
    pub outcome: Outcome,
    /// When a cancellation was asked for while it was unfinished.
    pub cancelled_at: Option<Timestamp>,
    pub cancelled_by: Sender,
}

impl Attempt {
    pub fn started(&self, now: Timestamp) -> bool {
        self.starts_at <= now && self.ends_at.is_none_or(|end| self.starts_at <= end)
    }

    pub fn ended(&self, now: Timestamp) -> Option<Timestamp> {
        self.ends_at.filter(|&end| end <= now)
    }

    pub fn result(&self, now: Timestamp) -> Option<Outcome> {
        self.ended(now).map(|_| self.outcome)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Run {
    /// Azure's build id, Jenkins' queue id or GitHub's run id.
    pub id: u64,
    /// Its place among its pipeline's runs, from 1: Jenkins' build number.
    pub number: u64,
    pub system: System,
    pub pipeline: String,
    pub git_ref: String,
    /// Empty on Jenkins, where only a parameter names the commit.
    pub commit: String,
    pub parameters: BTreeMap<String, String>,
    pub variables: BTreeMap<String, String>,
    pub tags: BTreeSet<String>,
    pub trigger_info: BTreeMap<String, String>,
    /// Azure's `reason`. `None` is `manual`.
    pub reason: Option<String>,
    /// The version that each of Azure's pipeline resources was pinned to, by alias.
    pub resources: BTreeMap<String, String>,
    /// Azure's id of the identity that queued it.
    pub caller: String,
    pub deleted: bool,
    pub attempts: Vec<Attempt>,
}

impl Run {
    pub fn latest(&self) -> &Attempt {
        self.attempts.last().unwrap()
    }

    pub fn queued_at(&self) -> Timestamp {
        self.attempts[0].queued_at
    }

    pub fn reason(&self) -> &str {
        self.reason.as_deref().unwrap_or("manual")
    }

    /// Azure's `buildNumber`, which is a name and not the id.
    pub fn build_number(&self) -> String {
        format!("20270115.{}", self.number)
    }

    pub fn was_cancelled(&self) -> bool {
        self.latest().cancelled_at.is_some()
    }
}

/// One step of a pipeline, for timelines, job lists and logs.
#[derive(Clone, Debug, Default)]
pub struct Step {
    pub stage: String,
    pub job: String,
    pub name: String,
    /// In the words of Azure's timeline. `None` follows the run.
    pub result: Option<&'static str>,
    /// Azure's issue records, as JSON.
    pub issues: Vec<serde_json::Value>,
    pub log: String,
}

impl Step {
    pub fn new(stage: &str, job: &str, name: &str, log: &str) -> Self {
        Self {
            stage: stage.into(),
            job: job.into(),
            name: name.into(),
            log: log.into(),
            ..Self::default()
        }
    }
}

type Director = Box<dyn FnMut(&Run) -> Option<Script> + Send>;

#[derive(Default)]
pub struct Runs {
    pub all: Vec<Run>,
    /// By pipeline. Without an entry a pipeline has one step.
    pub steps: BTreeMap<String, Vec<Step>>,
    /// How long a new run is missing from lists.
    pub list_lag: Duration,
    /// How long the earlier attempt is still shown after a retry.
    pub retry_lag: Duration,
    /// How long a run takes to stop. One that ends sooner keeps its own result.
    pub cancel_lag: Duration,
    directors: Vec<Director>,
}

impl Runs {
    const FIRST_ID: u64 = 9001;

    /// Scripts a pipeline's next attempts, in order; the last one repeats. The default is to pass.
    pub fn script(&mut self, pipeline: impl ToString, scripts: &[Script]) {
        let (pipeline, mut scripts) = (pipeline.to_string(), scripts.to_vec());
        self.direct(move |run| {
            (run.pipeline == pipeline).then(|| match scripts[..] {
                [last] => last,
                _ => scripts.remove(0),
            })
        });
    }

    /// Scripts attempts by looking at the run. The newest director with an opinion wins.
    pub fn direct(&mut self, director: impl FnMut(&Run) -> Option<Script> + Send + 'static) {
        self.directors.push(Box::new(director));
    }

    pub fn of(&self, pipeline: impl ToString) -> Vec<&Run> {
        let pipeline = pipeline.to_string();
        self.all.iter().filter(|it| it.pipeline == pipeline).collect()
    }

    /// The pipeline of each run, in the order of queueing.
    pub fn pipelines(&self) -> Vec<&str> {
        self.all.iter().map(|run| &*run.pipeline).collect()
    }

    pub fn get(&self, id: u64) -> &Run {
        &self.all[(id - Self::FIRST_ID) as usize]
    }

    pub fn get_mut(&mut self, id: u64) -> &mut Run {
        &mut self.all[(id - Self::FIRST_ID) as usize]
    }

    /// The run that a system would return for an id in a URL.
    pub(super) fn find(&self, system: System, id: &str) -> Option<&Run> {
        let at = id.parse::<u64>().ok()?.checked_sub(Self::FIRST_ID)?;
        let run = self.all.get(at as usize)?;
        (run.system == system && !run.deleted).then_some(run)
    }

    /// What a system would list, newest first.
    pub(super) fn listed(&self, system: System, now: Timestamp) -> impl Iterator<Item = &Run> {
        let newest_first = self.all.iter().rev();
        newest_first.filter(move |run| {
            run.system == system && !run.deleted && run.queued_at() + self.list_lag <= now
        })
    }

    /// The attempt that a reader is shown, and its number.
    pub(super) fn shown<'a>(&self, run: &'a Run, now: Timestamp) -> (usize, &'a Attempt) {
        let visible = |it: &Attempt| it.queued_at + self.retry_lag <= now;
        let at = run.attempts.iter().rposition(visible).unwrap_or(0);
        (at + 1, &run.attempts[at])
    }

    pub(super) fn steps_of(&self, run: &Run) -> Vec<Step> {
        let steps = self.steps.get(&run.pipeline).cloned();
        steps.unwrap_or_else(|| vec![Step::new("Build", "Linux", "Compile", "make all\n")])
    }

    pub(super) fn log_of(&self, run: &Run) -> String {
        self.steps_of(run).into_iter().map(|it| it.log).collect()
    }
}

impl World {
    /// Queues a run and gives it an id. Tests call this to play somebody else.
    pub fn queue(&mut self, mut run: Run, by: Sender) -> u64 {
        let id = Runs::FIRST_ID + self.runs.all.len() as u64;
        run.id = id;
        run.number = self.runs.of(&run.pipeline).len() as u64 + 1;
        self.runs.all.push(run);
        self.attempt(id, by);
        id
    }

    /// Starts a further attempt of a run.
    pub fn attempt(&mut self, id: u64, by: Sender) {
        let run = &mut self.runs.all[(id - Runs::FIRST_ID) as usize];
        let mut directors = self.runs.directors.iter_mut().rev();
        let script = directors.find_map(|it| it(run)).unwrap_or(Script::PASS);
        let starts_at = self.now + script.queued_for;
        run.attempts.push(Attempt {
            asked_by: by,
            queued_at: self.now,
            starts_at,
            ends_at: script.runs_for.map(|time| starts_at + time),
            outcome: script.outcome,
            cancelled_at: None,
            cancelled_by: None,
        });
    }

    /// Ends a run now, whatever its script says.
    pub fn finish(&mut self, id: u64, outcome: Outcome) {
        let attempt = self.runs.get_mut(id).attempts.last_mut().unwrap();
        attempt.starts_at = attempt.starts_at.min(self.now);
        attempt.ends_at = Some(self.now);
        attempt.outcome = outcome;
    }

    /// Asks a run to stop. It does nothing to a finished run.
    pub fn cancel(&mut self, id: u64, by: Sender) {
        let (now, lag) = (self.now, self.runs.cancel_lag);
        let attempt = self.runs.get_mut(id).attempts.last_mut().unwrap();
        if attempt.ended(now).is_some() || attempt.cancelled_at.is_some() {
            return;
        }
        attempt.cancelled_at = Some(now);
        attempt.cancelled_by = by;
        let stops_at = if attempt.started(now) { now + lag } else { now };
        if attempt.ended(stops_at).is_none() {
            attempt.ends_at = Some(stops_at);
            attempt.outcome = Outcome::Cancelled;
        }
    }
}
