//! Does branch protection see what the gate says?

use super::{
    super::{
        features::Feature,
        stage::label,
        truth::{GATE, Subject},
    },
    Oracle, Promise, github_faults, is_gate, newest_gate,
};
use crate::fakes::{
    World,
    github::{
        checks::Check,
        protection::Required,
        tokens::{ACTIONS_APP, APP},
    },
    job::JobId,
};

impl Oracle {
    fn writes_statuses(&self) -> bool {
        self.truth.features.has(Feature::Statuses) && !self.truth.features.has(Feature::App)
    }

    /// What a rule that requires the gate from our App makes of it, if there is a gate.
    ///
    /// GitHub may never count a check that is made with a job's token and has no status beside it.
    /// Such a workflow is promised only what its newest gate says.
    pub fn required(&self, world: &World, subject: &Subject) -> Option<Required> {
        let gate = newest_gate(world, subject)?;
        Some(match (self.truth.features.has(Feature::App), self.writes_statuses()) {
            (true, _) => world.github.required_on(&gate.commit, &gate.name, Some(APP)),
            (_, true) => world.github.required_on(&gate.commit, &gate.name, Some(ACTIONS_APP)),
            _ => gate.as_required(),
        })
    }

    /// A status turns `success` only after a gate has, and while that gate may still be the newest.
    pub(super) fn status_written(&mut self, world: &World, by: JobId) {
        let status = world.github.statuses.last();
        let Some(status) =
            status.filter(|it| it.created_at == world.now && it.context.starts_with(GATE))
        else {
            return;
        };
        self.count("statuses written");
        let started_at = world.github.jobs[&by].started_at;
        let is_same = |it: &&Check| {
            is_gate(it) && (&it.commit, &it.name) == (&status.commit, &status.context)
        };
        let gates = Vec::from_iter(world.github.checks.iter().filter(is_same));
        let newest_at_start = gates.iter().rposition(|it| it.created_at < started_at).unwrap_or(0);
        if status.state == "success"
            && !gates[newest_at_start..].iter().any(|it| self.passed_gates.contains(&it.id))
        {
            let detail = format!("{} wrote a success, and no gate has passed", label(by));
            self.accuse(world, Promise::NoFalsePass, detail);
        }
    }

    /// An earlier `success` does not stand while a new gate is open.
    pub(super) fn gate_opened(&mut self, world: &World, gate: &Check, by: JobId) {
        let started_at = world.github.jobs[&by].started_at;
        let status = world.github.status(&gate.commit, &gate.name);
        if self.writes_statuses()
            && gate.conclusion.is_none()
            && github_faults(world, by) == 0
            && status.is_some_and(|it| it.state == "success" && it.created_at < started_at)
        {
            let detail = format!("gate {} is open, and the status is still a success", gate.id);
            self.accuse(world, Promise::NoFalsePass, detail);
        }
    }
}
