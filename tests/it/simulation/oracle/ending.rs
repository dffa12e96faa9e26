//! Does every gate end, and does the last word on a commit hold for the commit as it is now?

use std::time::Duration;

use jiff::Timestamp;

use super::{
    super::{stage::label, truth::Role},
    Oracle, Promise, github_faults, is_gate, newest_gate,
};
use crate::fakes::{
    Service, World,
    github::{checks::Check, protection::Required},
    job::{Ended, JobId},
};

/// Such a status is of a job that stopped before it opened a gate, and asks for a re-run.
fn links_a_job(world: &World, gate: &Check) -> bool {
    let status = world.github.status(&gate.commit, &gate.name);
    status.and_then(|it| it.target_url.as_ref()).is_some_and(|url| url.contains("/actions/runs/"))
}

impl Oracle {
    pub fn after_job(&mut self, world: &World, job: JobId, ended: Ended, hung: bool) {
        let status = ended.status;
        self.ended.insert(job, ended);
        self.check_leftovers(world, job);
        self.check_outage(world, job);
        let interrupted_at = self.truth.interrupted.get(&job).copied();
        self.count(match (status, interrupted_at) {
            (_, Some(_)) => "jobs interrupted",
            (None, _) => "jobs killed",
            _ => "jobs that ended by themselves",
        });
        let faults = github_faults(world, job);
        let late = interrupted_at.is_some_and(|at| world.now > at + Duration::from_secs(7));
        if late || (hung && interrupted_at.is_none()) {
            let detail = format!("{} did not end in time", label(job));
            return self.accuse(world, Promise::NotPendingForEver, detail);
        }

        // A job must end its gate, unless it was killed or detached, or GitHub kept failing it.
        let leaves_it = matches!(self.truth.role(job), Role::Sweep | Role::Rival)
            || (self.truth.detaches && (interrupted_at.is_none() || status == Some(0)));
        let faults_borne = if interrupted_at.is_some() { 0 } else { 2 };
        if status.is_none() || leaves_it || faults > faults_borne {
            return;
        }
        let checks = &world.github.checks;
        let own = checks.iter().rfind(|it| is_gate(it) && it.created_by == Some(job));
        if let Some(own) = own.filter(|it| it.conclusion.is_none())
            && !(checks.iter()).any(|it| {
                is_gate(it) && it.id > own.id && (&it.commit, &it.name) == (&own.commit, &own.name)
            })
        {
            let detail = format!("{} exited and left gate {} pending", label(job), own.id);
            self.accuse(world, Promise::NotPendingForEver, detail);
        }
    }

    /// No job is running, and every event has been handled.
    pub fn at_rest(&mut self, world: &World) {
        let present: Vec<_> = self.truth.phases_since(Timestamp::MAX).cloned().collect();
        for phase in present {
            let subject = &phase.subject;
            let Some(gate) = newest_gate(world, subject) else {
                continue;
            };
            let pull = subject.pull.map(|number| world.pull(number));
            let conflicts = pull.is_some_and(|it| it.mergeable(Timestamp::MAX) != Some(true));
            if gate.conclusion.is_none() {
                let detail = format!("gate {} is still pending", gate.id);
                self.accuse(world, Promise::NotPendingForEver, detail);
            } else if let Some(required) =
                self.required(world, subject).filter(|it| *it != gate.as_required())
                && !(required == Required::Failed && links_a_job(world, gate))
            {
                let detail =
                    format!("gate {} is {}, but GitHub counts {required:?}", gate.id, gate.state());
                let promise = match required {
                    Required::Passed => Promise::NoFalsePass,
                    Required::Failed => Promise::Recovers,
                    Required::Pending | Required::Expected => Promise::NotPendingForEver,
                };
                self.accuse(world, promise, detail);
            } else if gate.lets_through() && !conflicts {
                let counts = self.counts.clone();
                self.judge_pass(world, gate, vec![phase.clone()]);
                self.counts = counts;
            }
            // Only the gate is promised to end. The runs' checks end with it, unless a job is hindered.
            let is_hindered =
                |job: &JobId| self.ended[job].status.is_none() || github_faults(world, *job) > 0;
            let ender = self.enders.get(&gate.id);
            if !world.github.later_runs_may_conclude || ender.is_some_and(is_hindered) {
                continue;
            }
            let prefix = format!("{} / ", gate.name);
            let checks = world.github.latest_checks(&subject.head);
            let mut of_runs = checks.iter().filter(|it| it.name.starts_with(&prefix));
            let is_late = |it: &Check| {
                Some(world.time_on(Service::GitHub, it.created_at) + Duration::from_secs(1))
                    > gate.completed_at
                    && it
                        .created_by
                        .iter()
                        .any(|job| is_hindered(job) || self.truth.interrupted.contains_key(job))
            };
            if let Some(check) = of_runs.find(|it| it.conclusion.is_none() && !is_late(it)) {
                let detail = format!("check {} outlasts its gate", check.id);
                self.accuse(world, Promise::NotPendingForEver, detail);
            }
        }
    }
}
