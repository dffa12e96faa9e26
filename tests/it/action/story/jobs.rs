//! Running a job, and checking how it ends.

use std::ops::Deref;

use super::{End, Ended, GATE, Job, Story, seconds};
use crate::fakes::{git::Sha, memory::Task};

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
