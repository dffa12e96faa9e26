//! Did this run repeat one that still counts, or that nobody asked to try again?

use std::time::Duration;

use super::{
    super::{
        rules::FLAKE,
        truth::{Purpose, Role, commit_of},
    },
    Oracle, Promise,
    runs::{is_live, is_unmarked},
    verdicts::passed,
};
use crate::fakes::{
    World,
    job::JobId,
    runs::{Attempt, Outcome, Run, System},
};

/// Jenkins lists no item that was cancelled in its queue, so without the reply nobody can find it.
fn left_no_trace(world: &World, run: &Run) -> bool {
    run.system == System::Jenkins
        && run.was_cancelled()
        && !run.latest().started(world.now)
        && world.log.iter().any(|it| it.faulty && it.at == run.queued_at())
}

impl Oracle {
    pub(super) fn twins<'a>(
        &'a self,
        world: &'a World,
        run: &Run,
        purpose: &Purpose,
    ) -> Vec<&'a Run> {
        let same = self.ours(world).filter(|(it, its)| it.id != run.id && *its == purpose);
        same.map(|(run, _)| run).collect()
    }

    pub(super) fn check_twins(&mut self, world: &World, run: &Run, purpose: &Purpose, by: JobId) {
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
        if twins.iter().any(|it| passed(it, world.now) && self.may_be_outdated(world, it, purpose))
        {
            self.count("passed runs repeated for a change above them");
        }
        if raced {
            self.count("races of two jobs for one run");
        }
    }

    /// Whether the run may have ceased to count, whatever its result.
    pub(super) fn was_replaced(&self, world: &World, run: &Run, of: &Purpose) -> bool {
        self.may_be_outdated(world, run, of)
            || self.may_have_timed_out_after_restart(world, run, of)
            || self.triggered.values().any(|it| it == of)
            || self.has_lost_context(run, of)
    }

    pub(super) fn has_lost_context(&self, run: &Run, of: &Purpose) -> bool {
        self.truth.rules.components[of.component].runs_as_event()
            && (run.reason() != of.subject.reason()
                || run.reason() != "manual" && run.trigger_info.is_empty())
    }

    /// Azure does not show a restart. If no job saw the run end, its time still runs from our start.
    pub(super) fn may_have_timed_out_after_restart(
        &self,
        world: &World,
        run: &Run,
        of: &Purpose,
    ) -> bool {
        let timeout = self.truth.rules.components[of.component].timeout_minutes;
        let end = run.latest().ended(world.now).unwrap_or(world.now);
        let ours = run.attempts.iter().rfind(|it| it.asked_by.is_some());
        run.latest().asked_by.is_none()
            && ours.is_some_and(|it| it.queued_at + Duration::from_secs(60 * timeout - 30) < end)
    }

    /// With `started-by: azure`, we queue a run only if Azure has none to offer.
    pub(super) fn check_azure_had_its_turn(
        &mut self,
        world: &World,
        run: &Run,
        of: &Purpose,
        by: JobId,
    ) {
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
        // Its gate may have been slow to open.
        let first_gate = self.first_gate(world, &of.subject);
        let jobs = world.github.jobs.values().filter(|it| {
            let end = it.ended.map_or(world.now, |(at, _)| at);
            it.job.head == of.subject.head && end >= first_gate
        });
        let first_job = jobs.map(|it| it.started_at).fold(first_gate, Ord::min);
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
            None if world.now < first_job + Duration::from_secs(11 * 60)
                && !self.truth.jobs_of(world, &of.subject).iter().any(is_asked) =>
            {
                format!("run {} was queued before Azure had 12 polls to start one", run.id)
            }
            None => return self.count("runs that Azure's triggers missed"),
        };
        self.accuse(world, Promise::NeverTwice, detail);
    }

    /// A failure is tried again `retries` times, and afresh each time that somebody asks.
    pub(super) fn check_retries(&mut self, world: &World, run: &Run, purpose: &Purpose) {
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
        // a reopening or a return to this head or target, as does a failure at an earlier merge.
        let revives = |job: &&JobId| {
            let event = &world.github.jobs[job].job.payload;
            let action = event["action"].as_str().unwrap_or_default();
            matches!(action, "synchronize" | "reopened" | "ready_for_review")
                || event["changes"].is_object()
        };
        let is_revivable =
            |it: &&&Run| self.truth.stopped.contains(&it.id) || commit_of(it) != commit_of(run);
        let revived =
            jobs.iter().filter(revives).count().min(runs.iter().filter(is_revivable).count());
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
}
