//! What other people do to runs, checks and the merge queue.

use super::super::{Dice, stage::Stage, truth::GATE};
use crate::fakes::{
    World,
    github::checks::Check,
    runs::{Outcome, Run, System},
};

pub const OTHER_APP: u64 = 666;

impl Stage {
    pub fn meddle(&mut self) {
        let memory = self.memory.clone();
        let mut world = memory.world();
        let ours = world.runs.all.iter().filter(|it| self.truth().is_ours(it));
        let ours: Vec<_> = ours.map(|run| run.id).collect();
        let note = match (self.dice.u8(..10), self.dice.choice(ours)) {
            (0..2, Some(id)) if world.runs.get(id).latest().ended(world.now).is_none() => {
                self.cancel_by_hand(&mut world, id)
            }
            (2..4, Some(id)) => {
                world.runs.get_mut(id).deleted = true;
                format!("somebody deletes run {id}")
            }
            (4..8, Some(id)) => format!("somebody queues run {}", self.imitate(&mut world, id)),
            (8, _) => self.dissolve_queue(&mut world),
            _ => forge_gate(&mut world),
        };
        self.note(note);
    }

    pub(super) fn cancel_by_hand(&self, world: &mut World, id: u64) -> String {
        if !world.runs.get(id).was_cancelled() {
            self.truth().stopped.insert(id);
        }
        world.cancel(id, None);
        format!("somebody cancels run {id}")
    }

    /// Queues a run as like ours as anybody else's can be. It passes at once, or stays running.
    fn imitate(&mut self, world: &mut World, id: u64) -> u64 {
        let mut run = Run {
            attempts: Vec::new(),
            deleted: false,
            reason: None,
            tags: Default::default(),
            trigger_info: Default::default(),
            ..world.runs.get(id).clone()
        };
        match run.system {
            System::Azure if self.dice.percent(70) => run.caller = "somebody-else".into(),
            System::Azure => _ = run.variables.insert("by".into(), "hand".into()),
            _ => _ = run.parameters.insert("id".into(), "by-hand".into()),
        }
        let id = world.queue(run, None);
        if self.dice.bool() {
            world.finish(id, Outcome::Succeeded);
        }
        id
    }

    pub(super) fn dissolve_queue(&self, world: &mut World) -> String {
        let branches = &mut world.git.branches;
        branches.retain(|name, _| !name.starts_with("gh-readonly-queue/"));
        self.truth().end_phases(world, |it| it.event == "merge_group");
        "the merge queue is emptied".into()
    }
}

/// Another App copies our newest gate word for word, and calls it a success.
fn forge_gate(world: &mut World) -> String {
    let Some(gate) = world.github.checks.iter().rfind(|it| it.name == GATE) else {
        return "nothing happens".into();
    };
    let forged = Check {
        app: OTHER_APP,
        status: "completed".into(),
        conclusion: Some("success".into()),
        created_by: None,
        ..gate.clone()
    };
    format!("another App posts check {}", world.github.add_check(forged).id)
}
