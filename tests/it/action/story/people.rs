//! What people do on GitHub. Each deed returns the job that it starts.

use serde_json::json;

use super::{Job, MAINTAINER, Story};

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
