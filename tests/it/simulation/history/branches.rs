//! Pushes, schedules and merge groups.

use super::super::{
    Dice,
    features::Feature,
    stage::Stage,
    truth::{Build, Role, Subject},
};
use crate::fakes::{
    git::Sha,
    job::{Job, NO_COMMIT},
};

impl Stage {
    pub(super) fn advance(&mut self, branch: &str) -> Sha {
        let before = self.memory.world().git.tip(branch);
        let after = self.commit(&before, branch);
        self.set_branch(branch, after);
        before
    }

    pub(super) fn set_branch(&mut self, branch: &str, commit: Sha) {
        self.memory.world().git.branches.insert(branch.into(), commit);
        self.note(format!("{branch} moves there"));
    }

    /// Raises an event that is not a pull request's, unless its commit has had the same one.
    pub(super) fn raise(&mut self, job: Job, branch: &str, base: Option<Sha>) {
        let subject =
            Subject { event: job.event, pull: None, head: job.sha.clone(), branch: branch.into() };
        let mut truth = self.truth();
        if truth.builds_of(&subject).next().is_some() {
            return;
        }
        truth.begin_phase(&self.memory.world(), subject.clone(), Vec::new());
        let since_last_pass = job.event == "push" && truth.features.has(Feature::SinceLastPass);
        if since_last_pass && job.payload["forced"] == true {
            let commit = job.sha.clone();
            truth.builds.push(Build { subject: subject.clone(), commit, base: base.clone() });
        }
        let base = base.filter(|_| !since_last_pass);
        truth.builds.push(Build { subject, commit: job.sha.clone(), base });
        if since_last_pass {
            truth.record_passed_ancestors(&self.memory.world());
        }
        drop(truth);
        if matches!(job.event, "push" | "merge_group") {
            self.azure_builds_branch(&job.branch);
        }
        self.trigger(job, Role::Event);
    }

    pub(super) fn push_to_main(&mut self) {
        let before = self.advance("main");
        let (before, base) = match self.dice.percent(10) {
            true => (NO_COMMIT.replace('0', "f"), None),
            false => (before.clone(), Some(before)),
        };
        let job = self.memory.world().on_push("main", &before);
        self.raise(job, "main", base);
    }

    pub(super) fn schedule(&mut self) {
        let job = match self.dice.bool() {
            true => self.memory.world().on_schedule(),
            false => self.memory.world().on_workflow_dispatch("main"),
        };
        self.raise(job, "main", None);
    }

    /// Queues the pull request for merging behind an entry that changes other files.
    pub(super) fn enqueue(&mut self, number: u64) {
        if self.is_stacked(number) {
            return;
        }
        let pull = self.memory.world().pull(number).clone();
        let tip = self.memory.world().git.tip(&pull.target);
        let ahead = self.commit(&tip, "queue");
        if self.memory.world().git.merge(&ahead, &pull.head).is_some() {
            let job = self.memory.world().on_merge_group(number, &ahead);
            self.truth().groups.insert(job.sha.clone(), number);
            self.raise(job, &pull.target, Some(tip));
        }
    }
}
