//! What people do to pull requests.

use serde_json::json;

use super::super::{
    Dice,
    rules::{LABELS, NAMES, Set},
    stage::Stage,
    truth::Role,
};
use crate::fakes::{OWNER, git::Sha, github::MAINTAINER, job::Job};

impl Stage {
    pub fn pull_job(&mut self, number: u64, action: &str) -> Option<Job> {
        let mut world = self.memory.world();
        if self.truth().rules_from_target {
            return Some(world.on_pull_request_target(number, action));
        }
        // GitHub starts no `pull_request` workflow while there is a conflict.
        let merges = world.pull(number).merges.last()?.1.is_some();
        merges.then(|| world.on_pull_request(number, action))
    }

    /// Records a change to a pull request, and raises its event.
    pub(super) fn announce(&mut self, number: u64, action: &str) {
        if action == "synchronize" {
            self.remake_merge_above(number);
        }
        let before =
            self.truth().phases.iter().rfind(|it| it.subject.pull == Some(number)).cloned();
        self.memory.world().edit_pull(number);
        self.truth().record_pull(&self.memory.world(), number);
        let pull = self.memory.world().pull(number).clone();
        self.note(format!("{action}: {pull:?}"));
        if matches!(action, "opened" | "synchronize" | "reopened") {
            self.azure_builds_pull(number);
        }
        if let Some(mut job) = self.pull_job(number, action) {
            match before.map(|phase| phase.subject) {
                Some(was) if was.head != pull.head => job.payload["before"] = was.head.into(),
                Some(was) if was.branch != pull.target && pull.stack.is_empty() => {
                    job.payload["changes"] = json!({"base": {"ref": {"from": was.branch}}})
                }
                _ => {}
            }
            self.trigger(job, Role::Event);
        }
        if pull.owner != OWNER && action != "closed" && self.dice.percent(60) {
            self.approve(number, MAINTAINER, pull.head);
        }
    }

    pub(super) fn open_pull(&mut self) {
        let is_fork = self.truth().rules_from_target && self.dice.percent(50);
        let owner = if is_fork { "reader" } else { OWNER };
        let base = self.memory.world().git.tip("main");
        let head = self.commit(&base, "pull");
        let mut world = self.memory.world();
        let files = world.git.files(&head).clone();
        let number = world.open_pull_from(owner, "main", |all| *all = files);
        let labels = LABELS.iter().filter(|_| self.dice.percent(30));
        world.edit_pull(number).labels = labels.map(|&it| it.into()).collect();
        world.github.former_pulls.retain(|(_, it)| it.number != number);
        drop(world);
        self.announce(number, "opened");
    }

    /// Opens a pull request above this one, and makes a stack of the two.
    pub(super) fn stack_on(&mut self, lower: u64) {
        let pull = self.memory.world().pull(lower).clone();
        if pull.owner != OWNER || self.is_stacked(lower) {
            return;
        }
        let head = self.commit(&pull.head, "upper");
        let mut world = self.memory.world();
        let files = world.git.files(&head).clone();
        let upper = world.open_pull_from(OWNER, &pull.branch, |all| *all = files);
        world.stack(&[lower, upper]);
        world.github.former_pulls.retain(|(_, it)| it.number != upper);
        drop(world);
        self.announce(upper, "opened");
    }

    /// A stack stays as it is here: nobody closes, rewrites or retargets its pull requests.
    pub(super) fn is_stacked(&self, number: u64) -> bool {
        !self.memory.world().pull(number).stack.is_empty()
    }

    fn remake_merge_above(&mut self, number: u64) {
        let stack = self.memory.world().pull(number).stack.clone();
        if stack.first() == Some(&number) {
            self.remake_merge(stack[1]);
        }
    }

    pub(super) fn push(&mut self, number: u64) {
        let parent = self.memory.world().pull(number).head.clone();
        let head = self.commit(&parent, "pull");
        self.memory.world().force_push(number, &head);
        self.announce(number, "synchronize");
    }

    pub(super) fn push_back(&mut self, number: u64) {
        let present = self.memory.world().pull(number).head.clone();
        let truth = self.truth();
        let subjects = truth.phases.iter().map(|phase| &phase.subject);
        let mut earlier = subjects.filter(|it| it.pull == Some(number) && it.head != present);
        let head = earlier.next_back().map(|it| it.head.clone());
        drop(truth);
        if let Some(head) = head.filter(|_| !self.is_stacked(number)) {
            self.memory.world().force_push(number, &head);
            self.announce(number, "synchronize");
        }
    }

    /// GitHub may remake the test merge then, and raises no event.
    pub(super) fn move_target(&mut self, number: u64) {
        let target = self.memory.world().trunk(number);
        self.advance(&target);
        if self.dice.percent(70) {
            self.remake_merge(number);
        }
    }

    pub(super) fn remake_merge(&mut self, number: u64) {
        self.note(format!("the merge of pull {number} is remade"));
        let (mut world, mut truth) = (self.memory.world(), self.truth());
        world.remake_merge(number);
        let last = truth.phases.iter().rfind(|it| it.subject.pull == Some(number));
        let subject = last.unwrap().subject.clone();
        truth.record_merge(&world, &subject);
        drop((world, truth));
        self.remake_merge_above(number);
    }

    pub(super) fn retarget(&mut self, number: u64) {
        if self.is_stacked(number) {
            return;
        }
        let is_main = self.memory.world().pull(number).target == "main";
        let target = if is_main { "release" } else { "main" };
        self.memory.world().retarget(number, target);
        self.announce(number, "edited");
    }

    pub(super) fn toggle_label(&mut self, number: u64) {
        let label = self.dice.pick(&LABELS);
        let mut world = self.memory.world();
        let labels = &mut world.edit_pull(number).labels;
        let had = labels.extract_if(.., |it| it == label).count() > 0;
        labels.extend((!had).then(|| label.into()));
        drop(world);
        self.announce(number, if had { "unlabeled" } else { "labeled" });
    }

    pub(super) fn toggle_draft(&mut self, number: u64) {
        let was_draft = self.memory.world().pull(number).draft;
        self.memory.world().edit_pull(number).draft = !was_draft;
        match was_draft {
            true => self.announce(number, "ready_for_review"),
            false => self.announce(number, "converted_to_draft"),
        }
    }

    pub(super) fn toggle_open(&mut self, number: u64) {
        if self.is_stacked(number) {
            return;
        }
        let was_open = self.memory.world().pull(number).open;
        self.memory.world().edit_pull(number).open = !was_open;
        self.announce(number, if was_open { "closed" } else { "reopened" });
    }

    fn approve(&mut self, number: u64, author: &str, head: Sha) {
        let role =
            Role::Command { approves: Some(head.clone()), requests: Set::new(), cancels: false };
        self.say(number, author, &format!("/azure-ci run {head}"), role);
    }

    pub(super) fn comment(&mut self, number: u64) {
        let author = self.dice.pick(&[MAINTAINER, MAINTAINER, MAINTAINER, "reader"]);
        let at = self.some_component();
        let (command, requests) = match self.dice.u8(..10) {
            0..3 => ("retry".into(), Set::new()),
            3..5 => ("cancel".into(), Set::new()),
            5..8 => (format!("run {}", NAMES[at]), [at].into()),
            _ => {
                let phases = self.truth().phases.clone();
                let head = &phases[self.dice.usize(..phases.len())].subject.head;
                return self.approve(number, author, head.clone());
            }
        };
        let role = Role::Command { approves: None, requests, cancels: command == "cancel" };
        self.say(number, author, &format!("/azure-ci {command}"), role);
    }

    pub(super) fn say(&mut self, number: u64, author: &str, body: &str, role: Role) {
        self.note(format!("{author} says on pull {number}: {body}"));
        let job = self.memory.world().on_comment(number, author, body);
        self.trigger(job, if author == "reader" { Role::Ignored } else { role });
    }
}
