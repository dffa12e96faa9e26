//! The keys that each feature adds to random rules.

use fastrand::Rng;

use super::{
    super::{Dice, features::Feature},
    Rules, When,
};
use crate::fakes::runs::System;

impl Rules {
    pub fn add_keys(&mut self, feature: Feature, dice: &mut Rng) {
        if feature == Feature::Waivers {
            self.waivers = Some(dice.pick(&["write", "maintain"]));
        }
        for at in self.all() {
            match feature {
                Feature::RunIds => self.pass_run_id(at, dice),
                Feature::StartedByAzure if dice.percent(70) => self.leave_to_azure(at),
                Feature::ArtifactsFrom => self.take_artifacts(at, dice),
                Feature::Uses => {
                    let others = self.all().into_iter().filter(|&it| it != at);
                    let component = &mut self.components[at];
                    component.uses = others.filter(|_| dice.percent(25)).collect();
                    component.passes_selected = component.takes_values() && dice.percent(40);
                }
                _ => self.add_simple_keys(at, feature, dice),
            }
        }
    }

    fn add_simple_keys(&mut self, at: usize, feature: Feature, dice: &mut Rng) {
        let gives_artifacts = self.components.iter().any(|it| it.artifacts_from == Some(at));
        let component = &mut self.components[at];
        match feature {
            Feature::RunAs if component.is_on(System::Azure) && component.takes_values() => {
                component.run_as =
                    dice.pick(&[None, Some("event"), Some("event-without-variables")]);
            }
            Feature::RetryOn => {
                component.retries = dice.usize(1..=2);
                component.retries_only_flakes = dice.percent(80);
            }
            Feature::ReuseInQueue => {
                component.reuse_minutes.get_or_insert(1440);
                component.reuses_in_queue = dice.percent(80);
                if component.reuses_in_queue
                    && component.takes_values()
                    && !gives_artifacts
                    && dice.percent(80)
                {
                    // Without `event`, a push and a schedule on one commit could not be told apart.
                    component.passes_event = false;
                    component.when = When::BeforeMerging;
                }
            }
            _ => {}
        }
    }

    /// An earlier component that always has a run of its own when it is planned.
    fn some_upstream(&self, at: usize, dice: &mut Rng) -> Option<usize> {
        let runs_itself =
            |&it: &usize| self.components[it].pipeline.is_some() && !self.is_built(it);
        dice.choice(Vec::from_iter((0..at).filter(runs_itself)))
    }

    fn pass_run_id(&mut self, at: usize, dice: &mut Rng) {
        let Some(upstream) = self.some_upstream(at, dice) else { return };
        if dice.percent(40) {
            self.components[upstream].when = When::Labelled;
        }
        let component = &mut self.components[at];
        match dice.u8(..4) {
            _ if component.pipeline.is_none() => {}
            0 => _ = component.after.insert(upstream),
            _ => {
                component.needs.insert(upstream);
                component.run_id_of = Some(upstream);
            }
        }
    }

    /// Such a run takes no values, so only its pipeline can tell what it is for.
    fn leave_to_azure(&mut self, at: usize) {
        let component = &mut self.components[at];
        if component.is_on(System::Azure) {
            component.pipeline = Some((System::Azure, (201 + at).to_string()));
            component.is_started_by_azure = true;
            component.run_id_of = None;
            component.rows = &[""];
            component.failing_rows = if component.failing_rows.is_empty() { &[] } else { &[""] };
            component.one_at_a_time = false;
            component.fail_fast = false;
        }
    }

    fn take_artifacts(&mut self, at: usize, dice: &mut Rng) {
        let is_plain = |at: usize| {
            let component = &self.components[at];
            component.is_on(System::Azure) && component.takes_values() && !self.is_built(at)
        };
        let Some(from) = self.some_upstream(at, dice).filter(|&it| is_plain(it)) else { return };
        if is_plain(at) && self.components[from].rows.len() == 1 && !self.components[from].disabled
        {
            self.components[from].when = When::Always;
            self.components[at].run_as = None;
            self.components[at].artifacts_from = Some(from);
        }
    }
}
