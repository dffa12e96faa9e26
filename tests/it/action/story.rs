//! The words that the stories are told in.

use std::{cell::Cell, ops::Deref, time::Duration};

use serde_json::{Value, json};

pub use crate::fakes::{
    RULES as RULES_FILE,
    Service::{self, Azure, Entra, GitHub, Jenkins},
    World,
    faults::Fault,
    github::{MAINTAINER, checks::Check},
    job::{Ended, Job},
    runs::{Outcome, Run, Script, Step},
    wire::Reply,
};
use crate::fakes::{
    git::Sha,
    memory::{Memory, Task},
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

/// What people do. Each returns the job that it starts.
impl Story {
    pub fn number(&self) -> u64 {
        self.world().github.pulls.len() as u64
    }

    /// Gives each path a content that it has not had before.
    fn write<T>(&self, paths: &[&str], with: impl FnOnce(&[(&str, &str)]) -> T) -> T {
        let content = format!("edit {}", self.edits.replace(self.edits.get() + 1));
        with(&Vec::from_iter(paths.iter().map(|&path| (path, &*content))))
    }

    pub fn open(&self, paths: &[&str]) -> Job {
        self.write(paths, |files| self.world().open_pull(files));
        self.event("opened")
    }

    pub fn open_fork(&self, paths: &[&str]) -> Job {
        self.write(paths, |files| self.world().open_fork_pull("stranger", files));
        self.target_event("opened")
    }

    pub fn push(&self, paths: &[&str]) -> Job {
        self.write(paths, |files| self.push_files(files))
    }

    pub fn push_files(&self, files: &[(&str, &str)]) -> Job {
        let (number, before) = (self.number(), self.head());
        self.world().push(number, files);
        let mut job = self.event("synchronize");
        if !job.has_secrets {
            job = self.target_event("synchronize");
        }
        job.payload["before"] = before.into();
        job
    }

    pub fn commit(&self, branch: &str, paths: &[&str]) -> Job {
        let before = self.world().git.branches.get(branch).cloned();
        self.write(paths, |files| self.world().git.commit(branch, files));
        self.world().on_push(branch, before.as_deref().unwrap_or(crate::fakes::job::NO_COMMIT))
    }

    pub fn retarget(&self, target: &str) -> Job {
        let number = self.number();
        let former = self.world().pull(number).target.clone();
        self.world().retarget(number, target);
        let mut job = self.target_event("edited");
        job.payload["changes"] = json!({"base": {"ref": {"from": former}}});
        job
    }

    /// Does to the pull request what the event tells of, where that is plain from its name.
    pub fn event(&self, action: &str) -> Job {
        let (number, mut world) = (self.number(), self.world());
        let pull = world.edit_pull(number);
        match action {
            "closed" | "reopened" => pull.open = action == "reopened",
            "converted_to_draft" | "ready_for_review" => pull.draft = action != "ready_for_review",
            _ => {}
        }
        world.on_pull_request(number, action)
    }

    pub fn target_event(&self, action: &str) -> Job {
        let number = self.number();
        self.world().on_pull_request_target(number, action)
    }

    pub fn label(&self, labels: &[&str]) -> Job {
        let number = self.number();
        self.world().edit_pull(number).labels = labels.iter().map(|&it| it.into()).collect();
        self.event(if labels.is_empty() { "unlabeled" } else { "labeled" })
    }

    pub fn comment(&self, body: &str) -> Job {
        self.comment_by(MAINTAINER, body)
    }

    pub fn comment_by(&self, author: &str, body: &str) -> Job {
        let number = self.number();
        self.world().on_comment(number, author, body)
    }

    pub fn approve(&self) -> Job {
        self.comment(&format!("/azure-ci run {}", self.head()))
    }

    /// Puts the pull request into an empty merge queue.
    pub fn enqueue(&self) -> Job {
        let (number, tip) = (self.number(), self.world().git.tip("main"));
        self.world().on_merge_group(number, &tip)
    }

    pub fn schedule(&self) -> Job {
        self.world().on_schedule()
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

/// Jobs.
impl Story {
    /// Starts a job, and gives it half a minute to queue what is ready.
    pub async fn begin(&self, job: &Job) -> Running<'_> {
        let running = self.launch(job);
        self.sleep(seconds(30)).await;
        running
    }

    pub fn launch(&self, job: &Job) -> Running<'_> {
        let gate = match job.event {
            "issue_comment" => (self.world().pull(job.pull.unwrap()).head.clone(), GATE.into()),
            "push" | "schedule" | "workflow_dispatch" => {
                (job.head.clone(), format!("{GATE} ({})", job.event))
            }
            _ => (job.head.clone(), GATE.into()),
        };
        Running { story: self, task: self.start(job), gate }
    }

    pub async fn ends(&self, job: &Job, end: End) -> Ended {
        self.launch(job).ends(end).await
    }

    /// Runs a job that must write to no service.
    pub async fn does_nothing(&self, job: &Job) -> Ended {
        let before = self.world().log.len();
        let ended = self.run(job).await;
        let world = self.world();
        let write = world.log[before..]
            .iter()
            .find(|it| it.request.sender == Some(job.id) && it.request.method != "GET");
        assert!(write.is_none(), "it sent {:?}\n{}", write.map(|it| &it.request.uri), ended.log);
        ended
    }

    pub async fn sweep(&self) -> Ended {
        let job = self.world().on_sweep();
        let ended = self.run(&job).await;
        assert_eq!(ended.status, Some(0), "{}", ended.log);
        ended
    }
}

pub struct Running<'a> {
    story: &'a Story,
    task: Task,
    /// Its commit and name.
    gate: (Sha, String),
}

impl Deref for Running<'_> {
    type Target = Task;

    fn deref(&self) -> &Task {
        &self.task
    }
}

impl Running<'_> {
    pub async fn wait(self) -> Ended {
        self.task.wait().await
    }

    pub async fn dies(self) {
        self.task.kill();
        assert_eq!(self.task.wait().await.status, None, "it had ended already");
    }

    /// The job and its gate must agree, and a gate that has ended must leave no check pending.
    pub async fn ends(self, (status, conclusion): End) -> Ended {
        let ended = self.task.wait().await;
        let (log, (commit, name)) = (&ended.log, &self.gate);
        let told = (ended.status, &*ended.outputs["conclusion"]);
        assert_eq!(told, (Some(status), conclusion), "{log}");
        let gate = self.story.check_on(commit, name);
        assert_eq!(gate.conclusion.as_deref().unwrap_or("pending"), conclusion, "{log}");
        let world = self.story.world();
        let checks = world.github.latest_checks(commit).into_iter();
        let pending = checks.filter(|it| it.name.starts_with(name) && it.conclusion.is_none());
        let pending = Vec::from_iter(pending.map(|it| &it.name));
        assert!(gate.conclusion.is_none() || pending.is_empty(), "{pending:?} is pending\n{log}");
        ended
    }
}
