//! Which runs, and which waivers, allow a component to pass.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    super::{
        features::Feature,
        rules::Set,
        truth::{Build, Purpose, Role, commit_of},
    },
    Oracle, is_gate,
    verdicts::{Case, is_pass, passed},
};
use crate::fakes::{
    OWNER,
    runs::{Attempt, Outcome, Run},
};

impl Oracle {
    /// Whether the component's own runs, or those of one that builds it, allow a pass.
    pub(super) fn is_tested(&self, case: Case, selected: &Set, at: usize) -> bool {
        let rules = &self.truth.rules;
        let occasion = case.phase.subject.occasion(&case.phase.labels);
        let tested = &rules.components[at];
        let vouches = |builder: usize| {
            let component = &rules.components[builder];
            component.rows.iter().all(|row| {
                let may_fail = component.may_fail(row) && tested.may_fail(row);
                let mut runs = self.standing(case, builder, row);
                runs.any(|(run, of)| {
                    passed(run, case.world.now) && self.fits_plan(case, selected, run, of)
                }) || self.is_waived(case, at, builder, row)
                    || (may_fail && !self.was_only_stopped(case, builder, row))
            })
        };
        let builds_it = |it: usize| it == at || rules.builds(it).contains(&at);
        !rules.runs(at, occasion)
            || (0..=at).any(|it| builds_it(it) && rules.runs(it, occasion) && vouches(it))
    }

    /// Whether somebody who may has waived a failure of this run, by its name or by one that it builds.
    pub(super) fn is_waived(&self, case: Case, name: usize, at: usize, row: &str) -> bool {
        let (world, subject) = (case.world, &case.phase.subject);
        let timeout =
            Duration::from_secs(60 * self.truth.rules.components[at].timeout_minutes - 30);
        let has_failed = |run: &Run, by: Timestamp| {
            let is_over = |it: &Attempt| {
                let result = it.result(by).filter(|_| !is_pass(run, it, by));
                result.is_some()
                    || it.cancelled_at.is_some()
                    || it.ended(it.queued_at + timeout).is_none() && it.queued_at + timeout < by
            };
            run.deleted || run.attempts.iter().any(is_over)
        };
        world.github.jobs.values().any(|record| {
            let Role::Waiver { grants: Some((head, named)) } = self.truth.role(record.job.id)
            else {
                return false;
            };
            let end = record.ended.map_or(world.now, |(at, _)| at);
            let mut phases = self.truth.phases_since(record.job.created_at - world.github.pull_lag);
            let runs = Vec::from_iter(self.standing(case, at, row));
            // A start that was refused leaves no run.
            let was_refused = || {
                world.log.iter().any(|it| {
                    it.at < end
                        && it.request.method == "POST"
                        && it.status.is_none_or(|it| it >= 400)
                })
            };
            *head == subject.head
                && [name, at].contains(named)
                && phases.any(|it| it.subject == *subject && it.from <= end)
                && (runs.iter().any(|(run, _)| has_failed(run, end)) || was_refused())
        })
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

    /// The runs of this row whose result says something about this code.
    pub(super) fn standing<'a>(
        &'a self,
        case: Case<'a>,
        at: usize,
        row: &'a str,
    ) -> impl Iterator<Item = (&'a Run, &'a Purpose)> {
        self.counted(case.world).filter(move |(run, purpose)| {
            (purpose.component, &*purpose.row) == (at, row)
                && self.has_current_definition(case, purpose)
                && !self.has_azure_started_another(case, run, purpose)
                && (purpose.subject == case.phase.subject || self.is_reusable(case, run, purpose))
        })
    }

    fn has_azure_started_another(&self, case: Case, run: &Run, of: &Purpose) -> bool {
        let newer = self.triggered.range(run.id + 1..);
        let mut newer = newer
            .filter(|(_, it)| it.component == of.component && it.subject == case.phase.subject);
        newer.any(|(&id, _)| {
            case.world.runs.get(id).queued_at() + case.world.runs.list_lag < case.opened
        })
    }

    /// The rules are read at the commit that is built, or at its base where the target's are wanted.
    fn has_current_definition(&self, case: Case, purpose: &Purpose) -> bool {
        let (truth, world, subject) = (&self.truth, case.world, &case.phase.subject);
        let defines = |commit: &str| {
            truth.version(world, commit).revisions[purpose.component] == purpose.revision
        };
        let is_commented_on =
            || truth.jobs_of(world, subject).iter().any(|&it| *truth.role(it) != Role::Event);
        // A comment on a head that no event's job has seen cannot know which rules those take.
        let is_first_by_comment = || {
            let mut gates = world.github.checks.iter().filter(|it| is_gate(it));
            let first = gates.find(|it| it.commit == subject.head).and_then(|it| it.created_by);
            first.is_some_and(|job| *truth.role(job) != Role::Event)
                && subject.pull.is_some_and(|it| world.pull(it).owner == OWNER)
                && !truth.features.has(Feature::App)
        };
        let from_built =
            subject.pull.is_none() || !truth.rules_from_target || is_first_by_comment();
        let from_target =
            || subject.pull.is_some() && (truth.rules_from_target || is_commented_on());
        // In a stack the base is the merge below, which is not to be trusted either.
        let trunk = |base| world.git.merge_base(&world.git.tip(&subject.branch), base);
        (from_built && defines(&case.build.commit))
            || (from_target() && case.build.base.as_deref().and_then(trunk).is_some_and(defines))
    }

    /// Compares what the run built with today's merge.
    fn is_reusable(&self, case: Case, run: &Run, purpose: &Purpose) -> bool {
        let (truth, world, subject) = (&self.truth, case.world, &case.phase.subject);
        let component = &truth.rules.components[purpose.component];
        let Some(minutes) = component.reuse_minutes else {
            return false;
        };
        let suits_queue = || {
            component.reuses_in_queue
                && !(component.passes_event && component.takes_values())
                && purpose.subject.pull.is_some_and(|it| world.pull(it).owner == OWNER)
        };
        let is_same = |build: &Build| {
            truth.is_same_for(world, purpose.component, commit_of(run), &build.commit)
        };
        let ended = run.latest().ended(world.now).unwrap_or(world.now);
        truth.may_lend(&purpose.subject, subject)
            && (subject.pull.is_some() || suits_queue())
            && case.since < ended + Duration::from_secs(60 * minutes)
            && truth.builds_of(subject).any(is_same)
    }
}
