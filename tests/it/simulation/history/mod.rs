//! What people do to the repository, at random.

mod commits;
mod episodes;
mod meddling;
mod triggers;

use std::time::Duration;

use fastrand::Rng;
use serde_json::json;

use super::{
    Dice,
    features::{Feature, Features},
    rules::{LABELS, NAMES, PARAMETERS, Rules, Set, Version},
    stage::{Fate, Stage},
    truth::{Build, GATE, Role, SENIOR, Subject, Truth},
    weather,
};
use crate::fakes::{
    OWNER, World,
    git::{File, Sha},
    github::MAINTAINER,
    job::{Job, NO_COMMIT},
    runs::System,
};

pub fn create(dice: &mut Rng, features: Features) -> (World, Truth) {
    let mut rules = Rules::random(dice);
    for (feature, mut dice) in features.streams("rules") {
        rules.add_keys(feature, &mut dice);
    }
    let text = rules.text(&Version::default());
    let mut world = World::new(&text);
    world.git.edit("main", |files| {
        for at in rules.all() {
            files.insert(format!("lib{at}/old"), File::new(NAMES[at]));
            if features.has(Feature::MovedFolders) {
                // A merge carries only an edit along to the new folder, and not a new file.
                files.insert(format!("lib{at}/pull"), File::new(at.to_string()));
            }
        }
    });
    world.git.commit("release", &[("misc/version.md", "1")]);
    world.github.permissions.insert("reader".into(), "read");
    world.github.permissions.insert(SENIOR.into(), "maintain");
    for component in &rules.components {
        match &component.pipeline {
            Some((System::Jenkins, job)) => _ = world.jenkins.define(job, &PARAMETERS),
            Some((System::Workflow, file)) => world.github.define_workflow(file, &PARAMETERS),
            _ => {}
        }
    }
    weather::choose_quirks(&mut world, dice);
    weather::script_runs(&mut world, dice);
    weather::stir_faults(&mut world, dice);
    for (feature, mut dice) in features.streams("weather") {
        weather::add(feature, &mut world, &rules, &mut dice);
    }
    let truth = Truth {
        features,
        groups: Default::default(),
        outages: Vec::new(),
        rules,
        versions: [(text.into(), Version::default())].into(),
        builds: Vec::new(),
        phases: Vec::new(),
        roles: Default::default(),
        interrupted: Default::default(),
        stopped: Default::default(),
        rules_from_target: dice.percent(35),
        detaches: dice.percent(30),
        skips_drafts: dice.bool(),
    };
    (world, truth)
}

impl Stage {
    pub async fn live(&mut self) {
        match self.dice.u8(..20) {
            0 => self.push_to_main(),
            1 => self.schedule(),
            _ => self.open_pull(),
        }
        let mut streams = self.truth().features.streams("episodes");
        self.play_episodes(&mut streams, 60).await;
        for _ in 0..self.dice.u8(..7) {
            let pause = self.dice.pick(&[0, 2, 10, 120, 400, 900]);
            self.memory.sleep(self.dice.up_to(pause)).await;
            self.act();
            self.play_episodes(&mut streams, 12).await;
        }
        let pause = self.dice.up_to(900);
        self.memory.sleep(pause).await;
    }

    async fn play_episodes(&mut self, streams: &mut [(Feature, Rng)], chance: u8) {
        for (feature, dice) in streams {
            if dice.percent(chance) {
                std::mem::swap(&mut self.dice, dice);
                self.play_episode(*feature).await;
                std::mem::swap(&mut self.dice, dice);
            }
        }
    }

    fn some_component(&mut self) -> usize {
        let count = self.truth().rules.components.len();
        self.dice.usize(..count)
    }

    fn act(&mut self) {
        let pulls = self.memory.world().github.pulls.len() as u64;
        let number = self.dice.u64(1..=pulls.max(1));
        let sweeps = if self.truth().detaches { 30 } else { 5 };
        if self.dice.percent(sweeps) {
            let job = self.memory.world().on_sweep();
            return self.trigger(job, Role::Sweep);
        }
        let reuses = self.truth().rules.components.iter().any(|it| it.reuse_minutes.is_some());
        if reuses && pulls > 0 && self.memory.world().pull(number).open && self.dice.percent(25) {
            return self.push(number);
        }
        match self.dice.u8(..100) {
            0..12 => self.rerun(),
            12..17 => self.push_to_main(),
            17..19 => self.schedule(),
            19..30 => self.meddle(),
            30..33 => self.open_pull(),
            _ if pulls == 0 => self.open_pull(),
            _ if !self.memory.world().pull(number).open => self.toggle_open(number),
            33..57 => self.push(number),
            57..60 => self.push_back(number),
            60..66 => self.move_target(number),
            66..71 => self.retarget(number),
            71..77 => self.toggle_label(number),
            77..80 => self.toggle_draft(number),
            80..83 => self.toggle_open(number),
            83..87 => self.announce(number, "edited"),
            87..91 => self.enqueue(number),
            91..93 => self.start_rival(number),
            _ => self.comment(number),
        }
    }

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
    fn announce(&mut self, number: u64, action: &str) {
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
                Some(was) if was.branch != pull.target => {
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

    fn open_pull(&mut self) {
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

    fn push(&mut self, number: u64) {
        let parent = self.memory.world().pull(number).head.clone();
        let head = self.commit(&parent, "pull");
        self.memory.world().force_push(number, &head);
        self.announce(number, "synchronize");
    }

    fn push_back(&mut self, number: u64) {
        let present = self.memory.world().pull(number).head.clone();
        let truth = self.truth();
        let subjects = truth.phases.iter().map(|phase| &phase.subject);
        let mut earlier = subjects.filter(|it| it.pull == Some(number) && it.head != present);
        let head = earlier.next_back().map(|it| it.head.clone());
        drop(truth);
        if let Some(head) = head {
            self.memory.world().force_push(number, &head);
            self.announce(number, "synchronize");
        }
    }

    fn advance(&mut self, branch: &str) -> Sha {
        let before = self.memory.world().git.tip(branch);
        let after = self.commit(&before, branch);
        self.set_branch(branch, after);
        before
    }

    fn set_branch(&mut self, branch: &str, commit: Sha) {
        self.memory.world().git.branches.insert(branch.into(), commit);
        self.note(format!("{branch} moves there"));
    }

    /// GitHub may remake the test merge then, and raises no event.
    fn move_target(&mut self, number: u64) {
        let target = self.memory.world().pull(number).target.clone();
        self.advance(&target);
        if self.dice.percent(70) {
            self.remake_merge(number);
        }
    }

    fn remake_merge(&mut self, number: u64) {
        self.note(format!("the merge of pull {number} is remade"));
        let (mut world, mut truth) = (self.memory.world(), self.truth());
        world.remake_merge(number);
        let last = truth.phases.iter().rfind(|it| it.subject.pull == Some(number));
        let subject = last.unwrap().subject.clone();
        truth.record_merge(&world, &subject);
    }

    fn retarget(&mut self, number: u64) {
        let is_main = self.memory.world().pull(number).target == "main";
        let target = if is_main { "release" } else { "main" };
        self.memory.world().retarget(number, target);
        self.announce(number, "edited");
    }

    fn toggle_label(&mut self, number: u64) {
        let label = self.dice.pick(&LABELS);
        let mut world = self.memory.world();
        let labels = &mut world.edit_pull(number).labels;
        let had = labels.extract_if(.., |it| it == label).count() > 0;
        labels.extend((!had).then(|| label.into()));
        drop(world);
        self.announce(number, if had { "unlabeled" } else { "labeled" });
    }

    fn toggle_draft(&mut self, number: u64) {
        let was_draft = self.memory.world().pull(number).draft;
        self.memory.world().edit_pull(number).draft = !was_draft;
        match was_draft {
            true => self.announce(number, "ready_for_review"),
            false => self.announce(number, "converted_to_draft"),
        }
    }

    fn toggle_open(&mut self, number: u64) {
        let was_open = self.memory.world().pull(number).open;
        self.memory.world().edit_pull(number).open = !was_open;
        self.announce(number, if was_open { "closed" } else { "reopened" });
    }

    fn approve(&mut self, number: u64, author: &str, head: Sha) {
        let role =
            Role::Command { approves: Some(head.clone()), requests: Set::new(), cancels: false };
        self.say(number, author, &format!("/azure-ci run {head}"), role);
    }

    fn comment(&mut self, number: u64) {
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

    fn say(&mut self, number: u64, author: &str, body: &str, role: Role) {
        self.note(format!("{author} says on pull {number}: {body}"));
        let job = self.memory.world().on_comment(number, author, body);
        self.trigger(job, if author == "reader" { Role::Ignored } else { role });
    }

    fn rerun(&mut self) {
        let ended = |job: &&Job| self.oracle().ended.contains_key(&job.id);
        let jobs: Vec<_> = self.launched.values().filter(ended).collect();
        let job = jobs.get(jobs.len().wrapping_sub(self.dice.pick(&[1, 1, 1, 2, 3])));
        if let Some(job) = job.map(|job| job.rerun()) {
            let role = self.truth().role(job.id).clone();
            self.trigger(job, role);
        }
    }

    /// Raises an event that is not a pull request's, unless its commit has had the same one.
    fn raise(&mut self, job: Job, branch: &str, base: Option<Sha>) {
        let subject =
            Subject { event: job.event, pull: None, head: job.sha.clone(), branch: branch.into() };
        let mut truth = self.truth();
        if truth.builds_of(&subject).next().is_some() {
            return;
        }
        truth.begin_phase(&self.memory.world(), subject.clone(), Vec::new());
        let since_last_pass = job.event == "push" && truth.features.has(Feature::SinceLastPass);
        let base = base.filter(|_| !since_last_pass || job.payload["forced"] == true);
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

    fn push_to_main(&mut self) {
        let before = self.advance("main");
        let (before, base) = match self.dice.percent(10) {
            true => (NO_COMMIT.replace('0', "f"), None),
            false => (before.clone(), Some(before)),
        };
        let job = self.memory.world().on_push("main", &before);
        self.raise(job, "main", base);
    }

    fn schedule(&mut self) {
        let job = match self.dice.bool() {
            true => self.memory.world().on_schedule(),
            false => self.memory.world().on_workflow_dispatch("main"),
        };
        self.raise(job, "main", None);
    }

    /// Queues the pull request for merging behind an entry that changes other files.
    fn enqueue(&mut self, number: u64) {
        let pull = self.memory.world().pull(number).clone();
        let tip = self.memory.world().git.tip(&pull.target);
        let ahead = self.commit(&tip, "queue");
        if self.memory.world().git.merge(&ahead, &pull.head).is_some() {
            let job = self.memory.world().on_merge_group(number, &ahead);
            self.truth().groups.insert(job.sha.clone(), number);
            self.raise(job, &pull.target, Some(tip));
        }
    }

    /// Its runs are twins of ours, so it is fair only where Azure marks a run as it is queued.
    fn start_rival(&mut self, number: u64) {
        let marks_at_once = {
            let azure = &self.memory.world().azure;
            azure.api_version >= 7.0 && (azure.keeps_tags || azure.keeps_trigger_info)
        };
        // The call that pins artifacts takes no mark, and a run without values is anybody's.
        let is_distinct = (self.truth().rules.components.iter())
            .all(|it| it.artifacts_from.is_none() && !it.is_started_by_azure);
        if let Some(job) = self.pull_job(number, "edited").filter(|_| marks_at_once && is_distinct)
        {
            let job = job.input("check-name", &GATE.replace("Azure", "Rival"));
            self.launch(job, Role::Rival, Duration::ZERO, Fate::Natural);
        }
    }
}
