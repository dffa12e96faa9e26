//! Did a gate fail, or a run go on, for a reason that should not have that effect?

use std::time::Duration;

use super::{
    super::{
        stage::label,
        truth::{Role, Subject},
    },
    Oracle, Promise, is_gate, newest_gate,
    runs::is_live,
};
use crate::fakes::{
    Exchange, Service, World,
    github::checks::Check,
    job::JobId,
    runs::{Outcome, Run, System},
};

/// Two of the longest polls, and the lag of a retry.
const NOTICED: Duration = Duration::from_secs(7 * 60);

fn faults(world: &World, job: JobId) -> impl Iterator<Item = &Exchange> {
    world.log.iter().filter(move |it| it.faulty && it.request.sender == Some(job))
}

impl Oracle {
    /// Whether the job met faults, and each was part of a long outage.
    fn met_only_outages(&self, world: &World, job: JobId) -> bool {
        let is_outage = |it: &Exchange| {
            let mut outages = self.truth.outages.iter();
            it.served.is_none()
                && matches!(it.status, Some(403 | 503))
                && outages.any(|(service, time)| *service == it.service && time.contains(&it.at))
        };
        faults(world, job).next().is_some() && faults(world, job).all(is_outage)
    }

    /// With `detach`, an outage leaves an open gate to the sweep.
    pub(super) fn check_outage(&mut self, world: &World, job: JobId) {
        let status = self.ended[&job].status;
        if *self.truth.role(job) != Role::Event
            || status.is_none()
            || self.truth.interrupted.contains_key(&job)
            || !self.met_only_outages(world, job)
        {
            return;
        }
        self.count("jobs that met an outage");
        self.check_timeouts_held(world, job);
        let event = &world.github.jobs[&job].job;
        let is_broken = self.truth.versions.values().any(|it| it.is_broken);
        if !self.truth.detaches
            || status != Some(2)
            || is_broken
            || event.payload["action"] == "closed"
        {
            return;
        }
        let own = world.github.checks.iter().rfind(|it| is_gate(it) && it.created_by == Some(job));
        let detail = match own {
            None => format!("{} gave up in an outage, and opened no gate", label(job)),
            Some(gate) if gate.state() == "failure" && self.enders[&gate.id] == job => {
                format!(
                    "{} failed gate {} for an outage, although it detaches",
                    label(job),
                    gate.id
                )
            }
            Some(_) => return,
        };
        self.accuse(world, Promise::Recovers, detail);
    }

    /// One system's outage does not stop the clock of a run on another.
    fn check_timeouts_held(&mut self, world: &World, job: JobId) {
        let is_overdue = |run: &Run, minutes: u64| {
            let own = if run.system == System::Azure { Service::Azure } else { Service::GitHub };
            let attempt = run.latest();
            run.system != System::Jenkins
                && attempt.asked_by == Some(job)
                && is_live(run, world.now)
                && attempt.queued_at + Duration::from_secs(60 * minutes) + NOTICED < world.now
                && faults(world, job).all(|it| it.service != own && it.service != Service::GitHub)
        };
        let overdue = self.ours(world).find(|(run, it)| {
            is_overdue(run, self.truth.rules.components[it.component].timeout_minutes)
                && self.truth.jobs_of(world, &it.subject) == [job]
        });
        if let Some(id) = overdue.map(|(run, _)| run.id) {
            let detail = format!("{} let run {id} outlast its timeout in an outage", label(job));
            self.accuse(world, Promise::StopsWhatIsUnwanted, detail);
        }
    }

    /// A run that somebody restarted, and that passed while the gate was open, counts.
    pub(super) fn check_failure(&mut self, world: &World, gate: &Check, by: JobId) {
        if faults(world, by).next().is_some() {
            return;
        }
        let is_its = |it: &Subject| newest_gate(world, it).is_some_and(|it| it.id == gate.id);
        let runs = Vec::from_iter(self.counted(world).filter(|(_, it)| is_its(&it.subject)));
        let has_passed = |run: &Run, minutes: u64| {
            let limit = run.latest().queued_at + Duration::from_secs(60 * minutes - 30);
            run.latest().result(world.now.min(limit)) == Some(Outcome::Succeeded)
                && !run.deleted
                && run.attempts.iter().all(|it| it.cancelled_by.is_none())
        };
        let all_passed = runs.iter().all(|(run, it)| {
            has_passed(run, self.truth.rules.components[it.component].timeout_minutes)
                && !self.may_have_timed_out_after_restart(world, run, it)
        });
        let restarted = runs.iter().find(|(run, _)| {
            let attempt = run.latest();
            run.attempts.len() > 1
                && attempt.asked_by.is_none()
                && attempt.queued_at + NOTICED < world.now
        });
        let Some((run, of)) = restarted.filter(|_| all_passed) else { return };
        let is_steady = (self.truth.phases_valid_since(gate.created_at))
            .filter(|it| it.subject.pull == of.subject.pull)
            .all(|it| it.subject == of.subject)
            && self.truth.builds_of(&of.subject).count() == 1
            && self.truth.rules.unowned != "fail";
        if is_steady {
            let detail = format!(
                "gate {} failed, although run {} was restarted and passed",
                gate.id, run.id
            );
            self.accuse(world, Promise::Recovers, detail);
        }
    }
}
