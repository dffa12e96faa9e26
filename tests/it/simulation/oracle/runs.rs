//! Was it right to queue, retry, cancel or tag this run?

use std::time::Duration;

use jiff::Timestamp;

use super::{
    super::{
        rules::{NAMES, Set},
        truth::{Purpose, Role},
    },
    Oracle, Promise,
    verdicts::Case,
};
use crate::fakes::{
    OWNER, World,
    job::JobId,
    runs::{Run, System},
};

pub(super) fn is_live(run: &Run, now: Timestamp) -> bool {
    !run.deleted && !run.was_cancelled() && run.latest().ended(now).is_none()
}

/// Only whether it has any mark at all.
pub(super) fn is_unmarked(run: &Run) -> bool {
    let is_context = |key: &String| key.starts_with("pr.") || key.starts_with("ci.");
    run.system == System::Azure && run.tags.is_empty() && run.trigger_info.keys().all(is_context)
}

impl Oracle {
    pub(super) fn look_at_run(&mut self, world: &World, run: &Run, by: JobId) {
        let cancelled = run.latest().cancelled_by.is_some();
        let now = (run.attempts.len(), cancelled, run.tags.len());
        let by_hand = run.attempts[0].asked_by.is_none();
        let before = self.seen_runs.insert(run.id, now);
        let before = before.unwrap_or((by_hand.into(), false, 0));
        if before == now {
            return;
        }
        let by_rival = *self.truth.role(by) == Role::Rival;
        if by_hand || self.truth.is_ours(run) == by_rival {
            let detail = format!("run {} was cancelled, retried or tagged", run.id);
            return self.accuse(world, Promise::NeverSomeoneElses, detail);
        }
        if by_rival {
            return self.count("acts of another check name");
        }
        let Some(purpose) = self.truth.purpose(run) else {
            let detail = format!("run {} builds what no event called for", run.id);
            return self.accuse(world, Promise::NoFalsePass, detail);
        };
        self.purposes.insert(run.id, purpose.clone());
        if !is_unmarked(run) {
            self.marked.entry(run.id).or_insert(world.now);
        }
        let is_sweep = *self.truth.role(by) == Role::Sweep;
        // Any job that comes across a run of ours may tag it, or cancel one that can never count.
        let is_mended =
            now.0 == before.0 && (cancelled == before.1 || self.has_lost_context(run, &purpose));
        if !is_sweep && !is_mended && !self.truth.jobs_of(world, &purpose.subject).contains(&by) {
            let detail = format!("run {} is for {:?}", run.id, purpose.subject);
            return self.accuse(world, Promise::NeverSomeoneElses, detail);
        }
        if now.0 > before.0 {
            self.count(if is_sweep { "runs started by a sweep" } else { "runs started by a job" });
            if world.log.last().is_some_and(|it| it.status.is_none()) {
                self.count("runs whose reply was lost");
            }
            self.check_approval(world, run, &purpose);
            self.check_cancel_holds(world, run, &purpose, by);
            self.check_twins(world, run, &purpose, by);
            self.check_retries(world, run, &purpose);
            self.check_retry_is_fresh(world, run, &purpose, by);
            self.check_azure_had_its_turn(world, run, &purpose, by);
            self.check_needs(world, run, &purpose, by);
            self.check_turn(world, run, &purpose);
        } else if cancelled && !before.1 {
            self.count("runs cancelled");
            self.check_cancel(world, run, &purpose, by);
        }
    }

    fn check_approval(&mut self, world: &World, run: &Run, purpose: &Purpose) {
        let subject = &purpose.subject;
        if subject.pull.is_none_or(|it| world.pull(it).owner == OWNER) {
            return;
        }
        let approves = |job: JobId| {
            let record = &world.github.jobs[&job];
            let end = record.ended.map_or(world.now, |(at, _)| at);
            let mut phases = self.truth.phases_since(record.job.created_at - world.github.pull_lag);
            matches!(self.truth.role(job), Role::Command { approves: Some(head), .. } if *head == subject.head)
                && phases.any(|it| it.subject == *subject && it.from <= end)
        };
        if !self.truth.jobs_of(world, subject).into_iter().any(approves) {
            let detail = format!("nobody approved run {}", run.id);
            self.accuse(world, Promise::ForksNeedApproval, detail);
        }
    }

    fn check_needs(&mut self, world: &World, run: &Run, purpose: &Purpose, by: JobId) {
        let needs = self.truth.rules.needs(purpose.component);
        let since = self.first_gate(world, &purpose.subject);
        let first_look = since.min(world.github.jobs[&by].started_at) - world.github.pull_lag;
        let phases = self.truth.phases_valid_since(first_look);
        let is_ready = phases.filter(|it| it.subject == purpose.subject).any(|phase| {
            self.truth.builds_of(&purpose.subject).any(|build| {
                let case = Case { world, phase, build, since, opened: since, is_start: true };
                let selected = self.selected(case, Set::new()).unwrap_or_default();
                (&needs & &selected).into_iter().all(|at| self.is_tested(case, &selected, at))
            })
        });
        if !is_ready {
            let name = NAMES[purpose.component];
            let detail = format!("run {} of {name} started before its needs passed", run.id);
            self.accuse(world, Promise::InOrder, detail);
        }
    }

    /// `after` and `max-parallel` bind one job and its sweeps; two jobs cannot agree on them.
    fn check_turn(&mut self, world: &World, run: &Run, purpose: &Purpose) {
        let jobs = world.github.jobs.iter();
        let sweeps = jobs.filter(|(id, it)| {
            let recent = it.ended.is_none_or(|(at, _)| world.now < at + Duration::from_secs(60));
            *self.truth.role(**id) == Role::Sweep && recent
        });
        if self.truth.jobs_of(world, &purpose.subject).len() > 1 || sweeps.count() > 1 {
            return;
        }
        let (rules, at) = (&self.truth.rules, purpose.component);
        let others: Vec<_> = (self.ours(world))
            .filter(|(it, its)| {
                is_live(it, world.now)
                    && !is_unmarked(it)
                    && !self.has_lost_context(it, its)
                    && its.subject == purpose.subject
                    && it.latest().asked_by.is_some()
            })
            .filter(|(_, its)| (its.component, &its.row) != (at, &purpose.row))
            // A run that may fail is given up in an outage, and the plan goes on without it.
            .filter(|(it, its)| {
                let met_outage =
                    self.truth.outages.iter().any(|(_, time)| time.end > it.queued_at());
                !(met_outage && rules.components[its.component].may_fail(&its.row))
            })
            .map(|(_, its)| (its.component, &its.row))
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .map(|(component, _)| component)
            .collect();
        let component = &rules.components[at];
        if others.iter().any(|it| component.after.contains(it))
            || (component.one_at_a_time && others.contains(&at))
            || rules.max_parallel.is_some_and(|limit| others.len() >= limit)
        {
            let detail = format!("run {} started out of turn", run.id);
            self.accuse(world, Promise::InOrder, detail);
        }
    }

    /// A run that its subject still wants may be cancelled only for a reason.
    fn check_cancel(&mut self, world: &World, run: &Run, purpose: &Purpose, by: JobId) {
        let (truth, subject) = (&self.truth, &purpose.subject);
        let component = &truth.rules.components[purpose.component];
        let limit = Duration::from_secs(60 * component.timeout_minutes - 30);
        let asker = &world.github.jobs[&run.attempts[0].asked_by.unwrap()];
        let since = asker.started_at.min(world.github.jobs[&by].started_at);
        let first = truth.phases_since(since).find(|it| match subject.pull {
            Some(_) => it.subject.pull == subject.pull,
            None => it.subject == *subject,
        });
        let unchanged =
            first.is_some_and(|it| it.subject == *subject && it.until == Timestamp::MAX);
        let jobs = truth.jobs_of(world, subject);
        let has_reason = !unchanged
            || truth.builds_of(subject).count() > 1
            || subject.pull.is_some_and(|it| {
                world.pull(it).draft || world.pull(it).mergeable(Timestamp::MAX) != Some(true)
            })
            || truth.versions.len() > 1
            || truth.interrupted.contains_key(&by)
            || *truth.role(by) == Role::Sweep
                && jobs.iter().any(|it| truth.interrupted.contains_key(it))
            || jobs.iter().any(|&it| *truth.role(it) != Role::Event)
            || truth.rules.fail_fast
            || component.fail_fast
            || world.now > run.latest().queued_at + limit
            || self.was_replaced(world, run, purpose)
            || !self.twins(world, run, purpose).is_empty();
        if !has_reason {
            let detail = format!("run {} was cancelled for no reason", run.id);
            self.accuse(world, Promise::Recovers, detail);
        }
    }
}
