//! Azure's own triggers, for components with `started-by: azure`: early, late, absent or repeated.

use jiff::Timestamp;

use super::super::{Dice, features::Feature, stage::Stage};
use crate::fakes::{World, runs::Run};

impl Stage {
    pub(super) fn azure_builds_pull(&mut self, number: u64) {
        if self.memory.world().pull(number).mergeable(Timestamp::MAX) == Some(true) {
            self.azure_builds(|world, pipeline| world.pull_request_build(pipeline, number));
        }
    }

    pub(super) fn azure_builds_branch(&mut self, branch: &str) {
        self.azure_builds(|world, pipeline| world.branch_build(pipeline, branch));
    }

    fn azure_builds(&mut self, build: impl Fn(&World, &str) -> Run) {
        if !self.truth().features.has(Feature::StartedByAzure) {
            return;
        }
        let truth = self.truth();
        let components = truth.rules.components.iter().filter(|it| it.is_started_by_azure);
        let pipelines = components.filter_map(|it| it.pipeline.as_ref());
        let runs = Vec::from_iter(pipelines.map(|(_, it)| build(&self.memory.world(), it)));
        drop(truth);
        for run in runs {
            for _ in 0..self.dice.pick(&[0, 1, 1, 1, 1, 2]) {
                let delay = self.dice.pick(&[0, 0, 30, 30, 300, 2400]);
                let (delay, run) = (self.dice.up_to(delay), run.clone());
                self.later(delay, move |world, oracle| {
                    let id = world.queue(run, None);
                    oracle.saw_azure_start(world.runs.get(id));
                });
            }
        }
    }
}
