//! Was a gate right to pass, and did it account for every changed component?

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{
    super::{
        features::Feature,
        rules::{NAMES, Owner, Set},
        truth::{Build, Phase, Role, Subject},
    },
    Oracle, Promise, is_gate, newest_gate,
};
use crate::fakes::{
    OWNER, World,
    github::checks::Check,
    job::JobId,
    runs::{Attempt, Outcome, Run, System},
};

/// One way to read the situation. Where things changed during a job, any of them will do.
#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub world: &'a World,
    pub phase: &'a Phase,
    pub build: &'a Build,
    /// When the work began that is being judged.
    pub since: Timestamp,
    /// When the job of its last gate started.
    pub opened: Timestamp,
    /// A start is judged, not a verdict, so what a need came `after` may yet have failed.
    pub is_start: bool,
}

pub(super) fn passed(run: &Run, now: Timestamp) -> bool {
    run.attempts.iter().any(|attempt| is_pass(run, attempt, now))
}

pub(super) fn is_pass(run: &Run, attempt: &Attempt, now: Timestamp) -> bool {
    match attempt.result(now) {
        Some(Outcome::Succeeded) => true,
        Some(Outcome::Partial) => run.system == System::Azure,
        _ => false,
    }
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
            self.passed_gates.insert(gate.id);
            // A job may be shown the pull request as it was. Only a comment's event does not correct that.
            let mut since = record.started_at - world.github.pull_lag;
            if record.job.event != "issue_comment" {
                since = since.max(record.job.created_at);
            }
            self.judge_pass(world, gate, self.truth.phases_valid_since(since).cloned().collect());
            if self.truth.features.has(Feature::SinceLastPass) {
                self.truth.record_passed_ancestors(world);
            }
        } else if gate.state() == "failure" {
            self.check_failure(world, gate, by);
        }
    }

    /// The pass must be right for one of these phases, with one of its subject's merge commits.
    pub(super) fn judge_pass(&mut self, world: &World, gate: &Check, mut phases: Vec<Phase>) {
        phases.retain(|it| it.subject.head == gate.commit && it.subject.gate() == gate.name);
        let mut worst = (Promise::NoFalsePass, "there is nothing that it could pass".into());
        for phase in &phases {
            for build in Vec::from_iter(self.truth.builds_of(&phase.subject)) {
                let since = self.first_gate(world, &phase.subject);
                // A gate that cannot be written is posted anew, with its verdict.
                let opened = world.github.jobs[&gate.created_by.unwrap()].started_at;
                let case = Case { world, phase, build, since, opened, is_start: false };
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
            return Some((Promise::NoFalsePass, "the rules forbid this change".into()));
        };
        if let Some(&at) = selected.iter().find(|&&at| !self.is_tested(case, &selected, at)) {
            let (name, commit) = (NAMES[at], &case.build.commit);
            let rows = self.truth.rules.components[at].rows;
            let has_pass = |row: &&str| {
                self.standing(case, at, row).any(|(run, _)| passed(run, case.world.now))
            };
            let detail = match rows.iter().all(has_pass) {
                true => {
                    format!("{name} passed with other values or upstream runs than {commit:.8} has")
                }
                false => format!("no run of {name} passed for {commit:.8}"),
            };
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
        let new = self.truth.version(case.world, &build.commit);
        let Some(base) = build.base.as_ref().filter(|_| !new.is_broken) else {
            return (!new.is_broken).then(|| rules.all());
        };
        let old = self.truth.version(case.world, base);
        let mut changed = Set::new();
        for path in case.world.git.changed(base, &build.commit) {
            match rules.owner(path, [old, new]) {
                Owner::Nobody => {}
                Owner::Component(at) => _ = changed.insert(at),
                Owner::Everything => named = rules.all(),
                Owner::Forbidden => return None,
            }
        }
        named.extend(rules.all().into_iter().filter(|&at| old.differs_for(new, at)));
        Some(rules.select(&changed, &named, build.subject.occasion(&case.phase.labels)))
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
                    reached.extend(bad.first().map(|_| match self.is_waived(case, at, at, row) {
                        true => "passes with a waiver",
                        false => "passes with an allowed failure",
                    }));
                    continue;
                };
                let is_fork = |it| case.world.pull(it).owner != OWNER;
                let is_given =
                    |name: &str| run.parameters.get(name).is_some_and(|it| !it.is_empty());
                let is_queue = case.phase.subject.event == "merge_group";
                let facts = [
                    (
                        is_queue && purpose.subject.pull.is_some(),
                        "passes with a run reused in the queue",
                    ),
                    (!self.truth.is_ours(run), "passes with a run of Azure's"),
                    (is_given("from"), "passes with a run id passed on"),
                    (is_given("selected"), "passes with a selection passed on"),
                    (!run.resources.is_empty(), "passes with pinned artifacts"),
                    (
                        run.attempts.len() > 1 && run.latest().asked_by.is_none(),
                        "passes after a restart by hand",
                    ),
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
