//! Was it right to queue, retry, cancel or tag this run?

use std::time::Duration;

use jiff::Timestamp;

use super::{
    super::{
        rules::{FLAKE, NAMES, Set},
        truth::{Purpose, Role, commit_of},
    },
    Oracle, Promise,
    verdicts::{Case, passed},
};
use crate::fakes::{
    OWNER, World,
    job::JobId,
    runs::{Attempt, Outcome, Run, System},
};

pub(super) fn is_live(run: &Run, now: Timestamp) -> bool {
    !run.deleted && !run.was_cancelled() && run.latest().ended(now).is_none()
}

/// Only whether it has any mark at all.
fn is_unmarked(run: &Run) -> bool {
    let is_context = |key: &String| key.starts_with("pr.") || key.starts_with("ci.");
    run.system == System::Azure && run.tags.is_empty() && run.trigger_info.keys().all(is_context)
}

/// Jenkins lists no item that was cancelled in its queue, so without the reply nobody can find it.
fn left_no_trace(world: &World, run: &Run) -> bool {
    run.system == System::Jenkins
        && run.was_cancelled()
        && !run.latest().started(world.now)
        && world.log.iter().any(|it| it.faulty && it.at == run.queued_at())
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
        if !is_sweep && !self.truth.jobs_of(world, &purpose.subject).contains(&by) {
            let detail = format!("run {} is for {:?}", run.id, purpose.subject);
            return self.accuse(world, Promise::NeverSomeoneElses, detail);
        }
        if now.0 > before.0 {
            self.count(if is_sweep { "runs started by a sweep" } else { "runs started by a job" });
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

    fn twins<'a>(&'a self, world: &'a World, run: &Run, purpose: &Purpose) -> Vec<&'a Run> {
        let same = self.ours(world).filter(|(it, its)| it.id != run.id && *its == purpose);
        same.map(|(run, _)| run).collect()
    }

    fn check_approval(&mut self, world: &World, run: &Run, purpose: &Purpose) {
        let subject = &purpose.subject;
        if subject.pull.is_none_or(|it| world.pull(it).owner == OWNER) {
            return;
        }
        let approves = |job: JobId| {
            let record = &world.github.jobs[&job];
            let end = record.ended.map_or(world.now, |(at, _)| at);
            let mut phases = self.truth.phases_since(record.job.created_at);
            matches!(self.truth.role(job), Role::Command { approves: Some(head), .. } if *head == subject.head)
                && phases.any(|it| it.subject == *subject && it.from <= end)
        };
        if !self.truth.jobs_of(world, subject).into_iter().any(approves) {
            let detail = format!("nobody approved run {}", run.id);
            self.accuse(world, Promise::ForksNeedApproval, detail);
        }
    }

    fn check_twins(&mut self, world: &World, run: &Run, purpose: &Purpose, by: JobId) {
        let started_at = world.github.jobs[&by].started_at;
        let mut raced = false;
        let twins = self.twins(world, run, purpose);
        for twin in &twins {
            // Of two that raced, the lower id stands, even if the other has passed.
            let outran = |other: &&Run| {
                other.id < twin.id
                    && other.attempts.iter().any(|it| {
                        it.queued_at <= twin.queued_at()
                            && it.ended(twin.queued_at()).is_none()
                            && it.cancelled_at.is_none_or(|at| at > twin.queued_at())
                    })
            };
            if twins.iter().chain([&run]).any(outran) {
                continue;
            }
            let counts = is_live(twin, world.now)
                || (passed(twin, world.now) && !twin.deleted && !twin.was_cancelled());
            // Without a mark, only the same commit and parameters can show that a run is ours.
            // Server 2020 never tells a run's parameters.
            let is_alike = commit_of(twin) == commit_of(run) && world.azure.api_version >= 7.0;
            let is_known = self.marked.get(&twin.id).is_some_and(|&at| {
                at <= started_at.max(twin.queued_at()) || twin.attempts[0].asked_by == Some(by)
            });
            if !counts || !(is_known || is_alike) || self.was_replaced(world, twin, purpose) {
                continue;
            }
            let lag = match twin.attempts.len() {
                1 => world.runs.list_lag,
                _ => world.runs.retry_lag,
            };
            if twin.latest().asked_by == Some(by) || twin.latest().queued_at + lag < started_at {
                let detail = format!("run {} repeats run {}", run.id, twin.id);
                return self.accuse(world, Promise::NeverTwice, detail);
            }
            raced = true;
        }
        if raced {
            self.count("races of two jobs for one run");
        }
    }

    /// Whether the run may have ceased to count, whatever its result.
    fn was_replaced(&self, world: &World, run: &Run, of: &Purpose) -> bool {
        let component = &self.truth.rules.components[of.component];
        self.may_be_outdated(world, run, of)
            || self.triggered.values().any(|it| it == of)
            || (component.runs_as_event() && run.reason() != of.subject.reason())
    }

    /// With `started-by: azure`, we queue a run only if Azure has none to offer.
    fn check_azure_had_its_turn(&mut self, world: &World, run: &Run, of: &Purpose, by: JobId) {
        let component = &self.truth.rules.components[of.component];
        if !component.is_started_by_azure
            || !matches!(of.subject.event, "pull_request" | "merge_group")
        {
            return;
        }
        let started_at = world.github.jobs[&by].started_at;
        let theirs = self.triggered.iter().filter(|(_, it)| *it == of);
        let timeout = Duration::from_secs(60 * component.timeout_minutes - 30);
        let is_asked = |job: &JobId| job.attempt > 1 || *self.truth.role(*job) != Role::Event;
        let detail = match theirs.map(|(&id, _)| world.runs.get(id)).next_back() {
            Some(newest) => {
                let limit = world.now.min(newest.queued_at() + timeout);
                let stands =
                    passed(newest, limit) || (is_live(newest, world.now) && limit == world.now);
                if !stands
                    || newest.queued_at() + world.runs.list_lag >= started_at
                    || !self.twins(world, run, of).is_empty()
                {
                    return;
                }
                format!("run {} repeats Azure's run {}", run.id, newest.id)
            }
            None if world.now
                < self.first_gate(world, &of.subject) + Duration::from_secs(11 * 60)
                && !self.truth.jobs_of(world, &of.subject).iter().any(is_asked) =>
            {
                format!("run {} was queued before Azure had 12 polls to start one", run.id)
            }
            None => return self.count("runs that Azure's triggers missed"),
        };
        self.accuse(world, Promise::NeverTwice, detail);
    }

    /// A failure is tried again `retries` times, and afresh each time that somebody asks.
    fn check_retries(&mut self, world: &World, run: &Run, purpose: &Purpose) {
        let mut runs = self.twins(world, run, purpose);
        runs.push(run);
        runs.retain(|it| !it.deleted && !is_unmarked(it) && !left_no_trace(world, it));
        let is_failure = |it: &&Attempt| it.cancelled_by.is_none() && it.ended(world.now).is_some();
        let attempts = runs.iter().flat_map(|run| &run.attempts).filter(is_failure);
        let failures: Vec<_> = attempts.filter(|it| it.outcome != Outcome::Succeeded).collect();
        let jobs = self.truth.jobs_of(world, &purpose.subject);
        let asks = |job: &&JobId| {
            job.attempt > 1 || matches!(self.truth.role(**job), Role::Command { .. })
        };
        // So does an event that wants a cancelled run again. If a person cancelled it, that takes
        // a reopening or a return to this head or target.
        let revives = |job: &&JobId| {
            let event = &world.github.jobs[job].job.payload;
            let action = event["action"].as_str().unwrap_or_default();
            matches!(action, "synchronize" | "reopened" | "ready_for_review")
                || event["changes"].is_object()
        };
        let revived = jobs
            .iter()
            .filter(revives)
            .count()
            .min(runs.iter().filter(|it| self.truth.stopped.contains(&it.id)).count());
        let attempts = runs.iter().flat_map(|run| &run.attempts);
        let withdrawn = attempts.filter(|it| it.cancelled_by.is_some()).count();
        let attempts = runs.iter().flat_map(|run| &run.attempts);
        let restarted = attempts.filter(|it| it.asked_by.is_none()).count();
        let replaced =
            runs.iter().filter(|it| it.id != run.id && self.was_replaced(world, it, purpose));
        let asked = jobs.iter().filter(asks).count()
            + restarted
            + replaced.count()
            + revived
            + withdrawn.min(jobs.len().saturating_sub(1));
        let component = &self.truth.rules.components[purpose.component];
        let is_spared = component.retries_only_flakes
            && !world.runs.steps[&run.pipeline][0].log.contains(FLAKE);
        let retries = if is_spared { 0 } else { component.retries };

        // Jobs that raced each made an attempt before either could have failed.
        let ended_before = |one: &Attempt, next: &Attempt| one.ends_at <= Some(next.queued_at);
        let mut chain: Vec<&Attempt> = Vec::new();
        for attempt in failures {
            if chain.last().is_none_or(|last| ended_before(last, attempt)) {
                chain.push(attempt);
            }
        }
        // A run that was cancelled only after its timeout had failed already.
        let limit = Duration::from_secs(
            60 * self.truth.rules.components[purpose.component].timeout_minutes - 30,
        );
        let was_stopped = |it: &&Attempt| {
            it.outcome == Outcome::Cancelled && it.ends_at < Some(it.queued_at + limit)
        };
        let stopped = runs.len() <= 2 && chain.iter().any(was_stopped);
        let saw =
            |it: &&Attempt| it.queued_at + Duration::from_secs(300) < world.now || jobs.len() == 1;
        if chain.iter().all(saw)
            && (chain.len() >= (1 + asked) * (1 + retries)
                || (stopped && asked == 0 && jobs.len() == 1))
        {
            let detail = format!("nobody asked for another attempt like run {}", run.id);
            self.accuse(world, Promise::NeverTwice, detail);
        }
    }

    fn check_needs(&mut self, world: &World, run: &Run, purpose: &Purpose, by: JobId) {
        let needs = self.truth.rules.needs(purpose.component);
        let since = self.first_gate(world, &purpose.subject);
        let phases = self.truth.phases_valid_since(since.min(world.github.jobs[&by].started_at));
        let is_ready = phases.filter(|it| it.subject == purpose.subject).any(|phase| {
            self.truth.builds_of(&purpose.subject).any(|build| {
                let case = Case { world, phase, build, since, opened: since };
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
                    && its.subject == purpose.subject
                    && it.latest().asked_by.is_some()
            })
            .filter(|(_, its)| (its.component, &its.row) != (at, &purpose.row))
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
