//! Was a gate right to pass, and did it account for every changed component?

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;

use super::{
    super::{
        rules::{NAMES, Owner, Set},
        truth::{Build, Phase, Purpose, Role, Subject, commit_of},
    },
    Oracle, Promise, is_gate, newest_gate,
};
use crate::fakes::{
    OWNER, World,
    github::checks::Check,
    job::JobId,
    runs::{Outcome, Run, System},
};

/// One way to read the situation. Where things changed during a job, any of them will do.
#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub world: &'a World,
    pub phase: &'a Phase,
    pub build: &'a Build,
    /// When the work began that is being judged.
    pub since: Timestamp,
}

pub(super) fn passed(run: &Run, now: Timestamp) -> bool {
    run.attempts.iter().any(|attempt| match attempt.result(now) {
        Some(Outcome::Succeeded) => true,
        Some(Outcome::Partial) => run.system == System::Azure,
        _ => false,
    })
}

impl Oracle {
    pub(super) fn gate_ended(&mut self, world: &World, gate: &Check, by: JobId) {
        let maker = gate.created_by.unwrap();
        let record = &world.github.jobs[&maker];
        if *self.truth.role(by) == Role::Sweep {
            self.count("gates ended by a sweep");
            let newest =
                world.github.checks.iter().rfind(|it| {
                    is_gate(it) && (&it.commit, &it.name) == (&gate.commit, &gate.name)
                });
            if newest.is_some_and(|it| it.id == gate.id)
                && *self.truth.role(maker) != Role::Sweep
                && record.ended.is_none()
                && !self.truth.detaches
            {
                let detail = format!("a sweep ended gate {}, whose job is alive", gate.id);
                self.accuse(world, Promise::NeverSomeoneElses, detail);
            }
        }
        self.count(match gate.state() {
            "success" => "gates: success",
            "neutral" | "skipped" => "gates: neutral",
            "failure" => "gates: failure",
            "cancelled" => "gates: cancelled",
            "timed_out" => "gates: timed out",
            _ => "gates: action required",
        });
        if gate.lets_through() {
            let phases = self.truth.phases_valid_since(record.started_at);
            self.judge_pass(world, gate, phases.cloned().collect());
        }
    }

    /// The pass must be right for one of these phases, with one of its subject's merge commits.
    pub(super) fn judge_pass(&mut self, world: &World, gate: &Check, mut phases: Vec<Phase>) {
        phases.retain(|it| it.subject.head == gate.commit && it.subject.gate() == gate.name);
        let mut worst = (Promise::NoFalsePass, "there is nothing that it could pass".into());
        for phase in &phases {
            for build in Vec::from_iter(self.truth.builds_of(&phase.subject)) {
                let case =
                    Case { world, phase, build, since: self.first_gate(world, &phase.subject) };
                match self.objection(case, gate) {
                    Some(objection) => worst = objection,
                    None => {
                        let reached = self.situations(case);
                        return reached.into_iter().for_each(|it| self.count(it));
                    }
                }
            }
        }
        let detail = format!("gate {} is {}, but {}", gate.id, gate.state(), worst.1);
        self.accuse(world, worst.0, detail);
    }

    pub(super) fn first_gate(&self, world: &World, subject: &Subject) -> Timestamp {
        let mut gates = world.github.checks.iter().filter(|it| is_gate(it));
        let first = gates.find(|it| it.commit == subject.head);
        first.map_or(world.now, |it| it.created_at)
    }

    fn objection(&self, case: Case, gate: &Check) -> Option<(Promise, String)> {
        let Some(selected) = self.selected(case, self.requested(case, gate)) else {
            return Some((Promise::NoFalsePass, "a changed file has no owner".into()));
        };
        if let Some(&at) = selected.iter().find(|&&at| !self.is_tested(case, at)) {
            let detail = format!("no run of {} passed for {:.8}", NAMES[at], case.build.commit);
            return Some((Promise::NoFalsePass, detail));
        }
        // An older gate may leave the report to the one that people see.
        newest_gate(case.world, &case.phase.subject).filter(|newest| newest.id == gate.id)?;
        let mut names = selected.iter().map(|&at| NAMES[at]);
        let missing =
            names.find(|name| !gate.summary.contains(name) && !gate.text.contains(name))?;
        Some((Promise::AccountedFor, format!("it does not mention {missing}")))
    }

    /// What comments asked for, in gates up to this one, while the head and target stayed the same.
    fn requested(&self, case: Case, gate: &Check) -> Set {
        let subject = &case.phase.subject;
        let others = self.truth.phases.iter().map(|it| (&it.subject, it.from, it.until));
        let last_other = others
            .filter(|(it, from, _)| {
                it.pull == subject.pull && *it != subject && *from <= case.phase.from
            })
            .map(|(_, _, until)| until)
            .max();
        let gates = case.world.github.checks.iter();
        let makers = gates
            .filter(|it| is_gate(it) && it.commit == gate.commit && it.id <= gate.id)
            .filter(|it| it.created_at <= case.phase.until)
            .filter_map(|it| it.created_by)
            .filter(|job| Some(case.world.github.jobs[job].started_at) > last_other);
        let requests = makers.filter_map(|job| match self.truth.role(job) {
            Role::Command { requests, .. } => Some(requests.clone()),
            _ => None,
        });
        requests.flatten().collect()
    }

    /// `None` if the rules forbid the change.
    pub(super) fn selected(&self, case: Case, mut named: Set) -> Option<Set> {
        let (rules, build) = (&self.truth.rules, case.build);
        let Some(base) = &build.base else {
            return Some(rules.all());
        };
        let mut changed = Set::new();
        for path in case.world.git.changed(base, &build.commit) {
            match rules.owner(path) {
                Owner::Nobody => {}
                Owner::Component(at) => _ = changed.insert(at),
                Owner::Everything => named = rules.all(),
                Owner::Forbidden => return None,
            }
        }
        let [old, new] = [base, &build.commit].map(|it| self.truth.revisions(case.world, it));
        named.extend(rules.all().into_iter().filter(|&at| old[at] != new[at]));
        Some(rules.select(&changed, &named, build.subject.occasion(&case.phase.labels)))
    }

    /// Whether the component's own runs, or those of one that builds it, allow a pass.
    pub(super) fn is_tested(&self, case: Case, at: usize) -> bool {
        let rules = &self.truth.rules;
        let occasion = case.phase.subject.occasion(&case.phase.labels);
        let tested = &rules.components[at];
        let vouches = |builder: usize| {
            let component = &rules.components[builder];
            component.rows.iter().all(|row| {
                let may_fail = component.may_fail(row)
                    && (builder == at || tested.rows.iter().all(|row| tested.may_fail(row)));
                let mut runs = self.standing(case, builder, row);
                runs.any(|(run, _)| passed(run, case.world.now))
                    || (may_fail && !self.was_only_stopped(case, builder, row))
            })
        };
        let builds_it = |it: usize| it == at || rules.builds(it).contains(&at);
        !rules.runs(at, occasion)
            || (0..=at).any(|it| builds_it(it) && rules.runs(it, occasion) && vouches(it))
    }

    /// A run that somebody cancelled is not an allowed failure.
    fn was_only_stopped(&self, case: Case, at: usize, row: &str) -> bool {
        let runs = self.standing(case, at, row);
        let runs: Vec<_> = runs.filter(|(_, it)| it.subject == case.phase.subject).collect();
        let limit = Duration::from_secs(60 * self.truth.rules.components[at].timeout_minutes);
        !runs.is_empty()
            && runs.iter().all(|(run, _)| {
                let attempt = run.latest();
                self.truth.stopped.contains(&run.id)
                    && (run.attempts.len(), attempt.outcome, run.deleted)
                        == (1, Outcome::Cancelled, false)
                    && case.world.now < attempt.queued_at + limit
            })
    }

    /// Our runs of this row whose result says something about this code.
    fn standing<'a>(
        &'a self,
        case: Case<'a>,
        at: usize,
        row: &'a str,
    ) -> impl Iterator<Item = (&'a Run, &'a Purpose)> {
        self.ours(case.world).filter(move |(run, purpose)| {
            (purpose.component, &*purpose.row) == (at, row)
                && self.has_current_definition(case, purpose)
                && (purpose.subject == case.phase.subject || self.is_reusable(case, run, purpose))
        })
    }

    fn has_current_definition(&self, case: Case, purpose: &Purpose) -> bool {
        let (truth, world, subject) = (&self.truth, case.world, &case.phase.subject);
        let defines =
            |commit: &str| truth.revisions(world, commit)[purpose.component] == purpose.revision;
        let jobs = truth.jobs_of(world, subject);
        let from_target = subject.pull.is_some()
            && (truth.rules_from_target || jobs.iter().any(|&it| *truth.role(it) != Role::Event));
        let tip = world.git.tip(&subject.branch);
        let parent = |sha: &&String| world.git.find(sha)?.parents.first();
        let mut target = std::iter::successors(Some(&tip), parent);
        (from_target && target.any(|commit| defines(commit)))
            || (!(truth.rules_from_target && subject.pull.is_some()) && defines(&case.build.commit))
    }

    /// Compares what the run built with today's merge, file by file.
    fn is_reusable(&self, case: Case, run: &Run, purpose: &Purpose) -> bool {
        let (rules, subject) = (&self.truth.rules, &case.phase.subject);
        let Some(minutes) = rules.components[purpose.component].reuse_minutes else {
            return false;
        };
        let inputs = rules.inputs(purpose.component);
        let is_input = |path: &str| match rules.owner(path) {
            Owner::Component(at) => inputs.contains(&at),
            owner => owner == Owner::Everything,
        };
        let is_same = |build: &Build| {
            let changed = case.world.git.changed(commit_of(run), &build.commit);
            !changed.into_iter().any(is_input)
        };
        let ended = run.latest().ended(case.world.now).unwrap_or(case.world.now);
        subject.pull.is_some()
            && subject.pull == purpose.subject.pull
            && case.since < ended + Duration::from_secs(60 * minutes)
            && self.truth.builds_of(subject).any(is_same)
    }

    /// What a rightful pass rested on, for the counters.
    fn situations(&self, case: Case) -> BTreeSet<&'static str> {
        let mut reached = BTreeSet::new();
        for at in self.selected(case, Set::new()).unwrap_or_default() {
            for row in self.truth.rules.components[at].rows {
                let runs = self.standing(case, at, row);
                let (good, bad): (Vec<_>, Vec<_>) =
                    runs.partition(|(run, _)| passed(run, case.world.now));
                let Some((run, purpose)) = good.last() else {
                    reached.extend(bad.first().map(|_| "passes with an allowed failure"));
                    continue;
                };
                let is_fork = |it| case.world.pull(it).owner != OWNER;
                let facts = [
                    (purpose.subject != case.phase.subject, "passes with a reused run"),
                    (purpose.subject.pull.is_some_and(is_fork), "passes of a fork"),
                    (purpose.subject.pull.is_none(), "passes outside a pull request"),
                    (run.system == System::Jenkins, "passes with a Jenkins job"),
                    (run.system == System::Workflow, "passes with a workflow"),
                    (!row.is_empty(), "passes with a matrix"),
                    (run.attempts.len() > 1, "passes after a retry in place"),
                ];
                reached.extend(facts.into_iter().filter(|it| it.0).map(|it| it.1));
            }
        }
        reached
    }
}
