//! Episodes in which a service fails, or somebody steps in on the CI system's side.

use super::super::{Dice, stage::Stage, truth::Role, weather};
use crate::fakes::{
    Service,
    faults::Fault,
    github,
    runs::{Outcome, System},
    wire::Reply,
};

impl Stage {
    /// The newest run for something that is still wanted, if it stands like this.
    fn some_wanted_run(&mut self, results: &[Option<Outcome>]) -> Option<u64> {
        let world = self.memory.world();
        let runs = self.oracle().newest_wanted_runs(&world).into_iter();
        let runs = runs.map(|id| world.runs.get(id)).filter(|run| {
            let result = run.latest().result(world.now);
            results.contains(&result) && !run.deleted && run.system != System::Jenkins
        });
        self.dice.choice(Vec::from_iter(runs.map(|run| run.id)))
    }

    /// "Rerun failed jobs", sometimes on a run that the same person has cancelled.
    pub(super) async fn restart_run(&mut self) {
        let time = self.dice.up_to(120);
        self.memory.sleep(time).await;
        if let Some(id) = self.some_wanted_run(&[None]).filter(|_| self.dice.bool()) {
            let note = self.cancel_by_hand(&mut self.memory.world(), id);
            self.note(note);
        }
        let time = self.dice.up_to(500);
        self.memory.sleep(time).await;
        let Some(id) = self.some_wanted_run(&[Some(Outcome::Failed), Some(Outcome::Cancelled)])
        else {
            return;
        };
        self.memory.world().attempt(id, None);
        self.oracle().saw_restart(self.memory.world().runs.get(id));
        self.note(format!("somebody restarts run {id}"));
        if self.dice.bool() {
            let time = self.dice.up_to(90);
            self.memory.sleep(time).await;
            self.rerun();
        }
    }

    pub(super) fn begin_outage(&mut self, pull: Option<u64>) {
        let service =
            self.dice.pick(&[Service::Azure, Service::Azure, Service::Jenkins, Service::GitHub]);
        let time = self.dice.up_to(if service == Service::GitHub { 600 } else { 3000 });
        let mut world = self.memory.world();
        let end = world.now + time;
        let refusal = match service {
            Service::GitHub => weather::spent_quota(&world, end),
            _ => Reply::html(503, "Service Unavailable"),
        };
        world.faults.until(end, service, Fault::Refuse(refusal));
        self.truth().outages.push((service, world.now..end));
        drop(world);
        self.note(format!("{service:?} is away for {time:?}"));
        if let Some(number) = pull.filter(|_| self.dice.bool()) {
            self.announce(number, "edited");
        }
    }

    pub(super) async fn cause_error(&mut self, number: u64) {
        if self.dice.percent(30) {
            for is_broken in [true, false] {
                let parent = self.memory.world().pull(number).head.clone();
                let head = self.commit_with(&parent, |stage, files| {
                    stage.edit_rules(files, |version, _| version.is_broken = is_broken);
                });
                self.push_commit(number, &head);
                self.pause().await;
            }
            return;
        }
        let Some(job) = self.pull_job(number, "edited") else { return };
        let (refuser, pattern, refusal) = match self.dice.bool() {
            true => (Service::Azure, "*", Reply::empty(401)),
            false => {
                let refusal = github::error(403, "Resource not accessible by integration");
                (Service::GitHub, "GET contents/.github/*", refusal)
            }
        };
        let id = job.id;
        let mut served = if refuser == Service::Azure { self.dice.u8(..6) } else { 0 };
        self.memory.world().faults.choose(move |service, request| {
            if service != refuser || request.sender != Some(id) || !request.fits(pattern) {
                return None;
            }
            let is_refused = served == 0;
            served = served.saturating_sub(1);
            is_refused.then(|| Fault::Refuse(refusal.clone()))
        });
        self.note(format!("{refuser:?} will refuse the next job's token"));
        self.trigger(job, Role::Event);
    }
}
