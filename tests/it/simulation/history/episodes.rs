//! What each feature adds to a history, between its ordinary events.

use std::time::Duration;

use super::super::{
    Dice,
    features::Feature,
    rules::{NAMES, Set, folder_of},
    stage::{Fate, Stage},
    truth::{Role, SENIOR},
};
use crate::fakes::{
    OWNER,
    git::{File, Sha},
    github::MAINTAINER,
    job::NO_COMMIT,
    runs::{Run, System},
};

const TOPIC: &str = "topic";

impl Stage {
    pub(super) async fn play_episode(&mut self, feature: Feature) {
        let open = Vec::from_iter(
            self.memory.world().github.pulls.values().filter(|it| it.open).map(|it| it.number),
        );
        match (feature, self.dice.choice(open)) {
            (Feature::ForcedPushes, _) => self.push_and_amend().await,
            (Feature::SinceLastPass, _) => {
                self.push_to_main();
                self.pause().await;
                self.push_to_main();
            }
            (Feature::Restarts, _) => self.restart_run().await,
            (Feature::Outages, pull) => self.begin_outage(pull),
            (_, None) => {}
            (Feature::Failures, Some(number)) => {
                self.pause().await;
                self.ask_again(number);
            }
            (Feature::MovedFolders, Some(number)) => self.move_a_folder(number).await,
            (Feature::RunIds, Some(number)) => {
                self.pause().await;
                self.toggle_label(number);
            }
            (Feature::MendedTargets, Some(number)) => self.mend_target(number).await,
            (Feature::LateReads, Some(number)) => self.act_in_haste(number).await,
            (Feature::Stacks, Some(number)) => self.stack_on(number),
            (Feature::Errors, Some(number)) => self.cause_error(number).await,
            (Feature::StartedByAzure, Some(number)) => self.azure_builds_pull(number),
            (Feature::Waivers, Some(number)) => self.waive(number).await,
            (Feature::ReuseInQueue, Some(number)) => {
                self.pause().await;
                self.enqueue(number);
            }
            (Feature::AbandonedRuns, Some(number)) => self.abandon_runs(number).await,
            (Feature::Thrift, Some(number)) => {
                self.announce(number, "edited");
                self.pause().await;
                self.wake_sweep();
            }
            _ => {}
        }
    }

    /// Often long enough for a run to end.
    pub(super) async fn pause(&mut self) {
        let time = self.dice.up_to(900);
        self.memory.sleep(time).await;
    }

    fn command(&mut self, number: u64, words: &str, requests: Set) {
        let role = Role::Command { approves: None, requests, cancels: words == "cancel" };
        self.say(number, MAINTAINER, &format!("/azure-ci {words}"), role);
    }

    fn ask_again(&mut self, number: u64) {
        let at = self.some_component();
        match self.dice.u8(..3) {
            0 => self.rerun(),
            1 => self.command(number, "retry", Set::new()),
            _ => self.command(number, &format!("run {}", NAMES[at]), [at].into()),
        }
    }

    pub(super) fn push_commit(&mut self, number: u64, head: &Sha) {
        self.memory.world().force_push(number, head);
        self.announce(number, "synchronize");
    }

    async fn move_a_folder(&mut self, number: u64) {
        self.pause().await;
        let (at, pull) = (self.some_component(), self.memory.world().pull(number).clone());
        if self.dice.percent(20) {
            let head = self.commit_with(&pull.head, |stage, files| stage.move_folder(files, at));
            return self.push_commit(number, &head);
        }
        let target = self.memory.world().trunk(number);
        let tip = self.memory.world().git.tip(&target);
        let moved = self.commit_with(&tip, |stage, files| stage.move_folder(files, at));
        self.set_branch(&target, moved);
        self.oracle().count("folders moved on the target");
        if self.dice.bool() {
            self.remake_merge(number);
        }
        match self.dice.bool() {
            true => self.announce(number, "edited"),
            false => self.ask_again(number),
        }
    }

    async fn mend_target(&mut self, number: u64) {
        self.pause().await;
        let (at, target) = (self.some_component(), self.memory.world().trunk(number));
        let tip = self.memory.world().git.tip(&target);
        let folder = folder_of(at, self.truth().version(&self.memory.world(), &tip));
        let mended = self.commit_with(&tip, |_, files| {
            files.insert(format!("{folder}/{target}"), File::new(&tip));
        });
        self.set_branch(&target, mended);
        self.remake_merge(number);
        self.memory.sleep(Duration::from_secs(30)).await;
        self.ask_again(number);
    }

    /// The second push replaces the first, often with the same files.
    async fn push_and_amend(&mut self) {
        let tips = self.memory.world().git.branches.clone();
        // Nothing may be built on a commit that leaves `main`.
        let is_alone = self.memory.world().github.pulls.is_empty() && !tips.contains_key(TOPIC);
        let branch = if is_alone && self.dice.bool() { "main" } else { TOPIC };
        let main = &tips["main"];
        let before = tips.get(branch).cloned();
        let parent = before.clone().unwrap_or(main.clone());
        let first = self.commit(&parent, branch);
        self.set_branch(branch, first.clone());
        let job = self.memory.world().on_push(branch, before.as_deref().unwrap_or(NO_COMMIT));
        self.raise(job, branch, Some(parent.clone()));
        self.pause().await;

        let files = self.memory.world().git.files(&first).clone();
        let second = match self.dice.bool() {
            true => self.commit_with(&parent, |_, all| *all = files),
            false => self.commit(&parent, branch),
        };
        let fork = self.memory.world().git.merge_base(main, &second).map(str::to_owned);
        self.set_branch(branch, second);
        self.truth().end_phases(&self.memory.world(), |it| it.head == first);
        let job = self.memory.world().on_push(branch, &first);
        self.oracle().count("forced pushes");
        self.raise(job, branch, fork.filter(|_| branch == TOPIC));
    }

    /// A job starts before the API shows its event, or a comment's job after the next push's.
    async fn act_in_haste(&mut self, number: u64) {
        self.pause().await;
        if self.dice.percent(30) {
            self.start = Some((Duration::from_secs(150), Fate::Natural));
            self.command(number, "cancel", Set::new());
            self.oracle().count("late comments");
            self.memory.sleep(Duration::from_secs(60)).await;
        }
        self.start = Some((Duration::ZERO, Fate::Natural));
        match self.dice.u8(..4) {
            0 => self.push(number),
            1 => self.retarget(number),
            _ => self.toggle_label(number),
        }
        self.start = None;
    }

    async fn abandon_runs(&mut self, number: u64) {
        let is_group = self.dice.bool();
        if is_group {
            self.enqueue(number);
        }
        let time = self.dice.up_to(200);
        self.memory.sleep(time).await;
        if is_group {
            let note = self.dissolve_queue(&mut self.memory.world());
            return self.note(note);
        }
        let parent = self.memory.world().pull(number).head.clone();
        let head = self.commit(&parent, "pull");
        self.memory.world().force_push(number, &head);
        self.truth().record_pull(&self.memory.world(), number);
        self.note(format!("that is pushed to pull {number} with [skip ci]"));
    }

    fn wake_sweep(&mut self) {
        let mut world = self.memory.world();
        let has_ended =
            |it: &&Run| it.system == System::Azure && it.latest().ended(world.now).is_some();
        let Some(id) = world.runs.all.iter().rfind(has_ended).map(|run| run.id) else { return };
        let job = world.on_check_run(id);
        drop(world);
        self.trigger(job, Role::Sweep);
    }

    async fn waive(&mut self, number: u64) {
        self.pause().await;
        let (at, pull) = (self.some_component(), self.memory.world().pull(number).clone());
        let author = self.dice.pick(&[SENIOR, SENIOR, SENIOR, MAINTAINER]);
        let mut head = pull.head;
        if self.dice.percent(15) {
            head = self.memory.world().git.find(&head).unwrap().parents[0].clone();
        }
        let reason = if self.dice.percent(90) { "\r\nThe rack is being moved." } else { "" };
        let may = author == SENIOR || self.truth().rules.waivers == Some("write");
        let body = format!("/azure-ci waive {head} {}{reason}", NAMES[at]);
        let role = Role::Waiver { grants: (may && !reason.is_empty()).then_some((head, at)) };
        self.say(number, author, &body, role);
        if pull.owner == OWNER && self.dice.percent(30) {
            self.pause().await;
            self.announce(number, "edited");
        }
    }
}
