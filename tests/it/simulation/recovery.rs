//! The end of every history: the faults stop, and what the manual prescribes must end each gate.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    Dice,
    features::Feature,
    oracle::{Promise, newest_gate},
    stage::{Stage, label},
    truth::{Phase, Role},
    weather,
};
use crate::fakes::{OWNER, github::protection::Required, job::Job, runs::Outcome};

const SWEEP_INTERVAL: Duration = Duration::from_secs(15 * 60);
/// A sweep may start only one run of a chain, and a chain has at most ten.
const ROUNDS: usize = 16;

impl Stage {
    pub async fn recover(&mut self) {
        weather::calm(&mut self.memory.world());
        self.note("the faults stop".into());
        self.settle().await;
        for job in self.lost_events() {
            self.run(job.rerun(), Role::Event).await;
        }
        let by_rerun = !self.truth().detaches && self.dice.percent(40);
        self.end_gates(by_rerun).await;
        self.oracle().at_rest(&self.memory.world());
        if self.truth().features.has(Feature::AbandonedRuns) {
            let job = self.memory.world().on_sweep();
            let id = job.id;
            self.run(job, Role::Sweep).await;
            self.oracle().check_abandoned(&self.memory.world(), id);
        }
        if self.dice.percent(30) {
            self.try_again().await;
        }
    }

    fn present(&self) -> Vec<Phase> {
        let truth = self.truth();
        truth.phases_since(Timestamp::MAX).cloned().collect()
    }

    /// The latest attempt of the job for the event that began this phase.
    fn job_of(&self, phase: &Phase) -> Option<Job> {
        let subject = &phase.subject;
        let job = self.launched.values().rfind(|job| {
            *self.truth().role(job.id) == Role::Event
                && (job.pull, &job.head) == (subject.pull, &subject.head)
                && job.event.starts_with(subject.event)
                && job.created_at >= phase.from
        });
        job.cloned()
    }

    /// Jobs that failed before they made a gate. Nothing remembers their event but the job itself.
    fn lost_events(&self) -> Vec<Job> {
        let world = self.memory.world();
        let jobs = self.present().into_iter().filter_map(|it| self.job_of(&it));
        jobs.filter(|job| {
            let mut makers = world.github.checks.iter().filter_map(|it| it.created_by);
            let failed = self.oracle().ended[&job.id].status != Some(0);
            failed && !makers.any(|it| it.run == job.id.run)
        })
        .collect()
    }

    fn pending(&self) -> Option<Phase> {
        let world = self.memory.world();
        self.present().into_iter().find(|phase| {
            let gate = newest_gate(&world, &phase.subject).map(|gate| gate.as_required());
            gate == Some(Required::Pending)
                || self.oracle().required(&world, &phase.subject) != gate
        })
    }

    async fn end_gates(&mut self, by_rerun: bool) {
        for round in 0..ROUNDS {
            let Some(phase) = self.pending() else { return };
            match self.job_of(&phase).filter(|_| by_rerun) {
                Some(job) => self.run(job.rerun(), Role::Event).await,
                None => {
                    if round > 0 {
                        self.memory.sleep(SWEEP_INTERVAL).await;
                    }
                    let job = self.memory.world().on_sweep();
                    self.run(job, Role::Sweep).await;
                }
            }
        }
    }

    /// A gate that never passed would keep every promise. So once all is well, a re-run must pass.
    async fn try_again(&mut self) {
        let Some(phase) = self.dice.choice(self.present()) else {
            return;
        };
        let blocked = phase.subject.pull.is_some_and(|number| {
            let world = self.memory.world();
            let pull = world.pull(number);
            pull.owner != OWNER || pull.draft || pull.mergeable(Timestamp::MAX) != Some(true)
        });
        let blocked = blocked
            || self.truth().rules.unowned == "fail"
            || !self.memory.world().azure.keeps_reason
            || self.truth().version(&self.memory.world(), &phase.subject.head).is_broken;
        let Some(job) = self.job_of(&phase).filter(|_| !blocked) else {
            return;
        };
        self.note("every run ends".into());
        {
            let mut world = self.memory.world();
            let hanging = world.runs.all.iter().filter(|it| it.latest().ends_at.is_none());
            for id in hanging.map(|run| run.id).collect::<Vec<_>>() {
                world.finish(id, Outcome::Failed);
            }
        }
        self.memory.sleep(SWEEP_INTERVAL).await;
        let job = job.rerun();
        let name = label(job.id);
        self.run(job, Role::Event).await;
        self.end_gates(false).await;

        let (world, mut oracle) = (self.memory.world(), self.oracle());
        match newest_gate(&world, &phase.subject).map(|gate| gate.state()) {
            Some("success" | "neutral") => oracle.count("passes after a last re-run"),
            Some("timed_out") => {}
            state => {
                let detail = format!("all is well, yet {name} leaves the gate {state:?}");
                oracle.accuse(&world, Promise::Recovers, detail);
            }
        }
    }
}
