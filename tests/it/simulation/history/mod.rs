//! What people do to the repository, at random.

mod branches;
mod commits;
mod episodes;
mod meddling;
mod mishaps;
mod pulls;
mod triggers;

use std::time::Duration;

use fastrand::Rng;

use super::{
    Dice,
    features::{Feature, Features},
    rules::{NAMES, PARAMETERS, Rules, Version},
    stage::{Fate, Stage},
    truth::{GATE, Role, SENIOR, Truth},
    weather,
};
use crate::fakes::{World, git::File, job::Job, runs::System};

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

    fn rerun(&mut self) {
        let ended = |job: &&Job| self.oracle().ended.contains_key(&job.id);
        let jobs: Vec<_> = self.launched.values().filter(ended).collect();
        let job = jobs.get(jobs.len().wrapping_sub(self.dice.pick(&[1, 1, 1, 2, 3])));
        if let Some(job) = job.map(|job| job.rerun()) {
            let role = self.truth().role(job.id).clone();
            self.trigger(job, role);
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
