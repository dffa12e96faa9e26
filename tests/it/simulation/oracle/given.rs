//! A run stands for what it was given: its values, and the runs that it waited for.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{
    super::{
        rules::{NAMES, Set},
        truth::{Purpose, Role, commit_of},
    },
    Oracle, Promise,
    verdicts::{Case, is_pass},
};
use crate::fakes::{
    World,
    job::JobId,
    runs::{Outcome, Run, System},
};

fn value<'a>(run: &'a Run, name: &str) -> &'a str {
    run.parameters.get(name).map_or("", |it| it)
}

/// A cancellation can come too late, and what comes `after` the run does not wait long for it.
fn passed_by(run: &Run, time: Timestamp, now: Timestamp) -> bool {
    let mut passes = run.attempts.iter().filter(|it| is_pass(run, it, now));
    passes.any(|it| it.ended(time).is_some() || it.cancelled_at.is_some_and(|at| at <= time))
}

impl Oracle {
    /// Whether the run was given what this plan would give it.
    pub(super) fn fits_plan(&self, case: Case, selected: &Set, run: &Run, of: &Purpose) -> bool {
        let (rules, at) = (&self.truth.rules, of.component);
        let component = &rules.components[at];
        if !self.truth.is_ours(run) {
            return true;
        }
        let occasion = case.phase.subject.occasion(&case.phase.labels);
        let names = Vec::from_iter(value(run, "selected").split(','));
        let mut reached =
            rules.depends_on(at).into_iter().filter(|it| *it != at && selected.contains(it));
        if (component.passes_selected && !reached.all(|it| names.contains(&NAMES[it])))
            || self.has_lost_context(run, of)
            || component
                .run_id_of
                .is_some_and(|it| !rules.runs(it, occasion) && !value(run, "from").is_empty())
        {
            return false;
        }
        let mut awaited = rules.needs(at);
        // Azure's own run waits for nothing, so it passes on nothing from above it.
        let unordered = awaited.iter().filter(|&&it| rules.components[it].is_started_by_azure);
        awaited = &awaited - &unordered.flat_map(|&it| rules.needs(it)).collect();
        awaited.extend(component.after.iter().filter(|_| !case.is_start));
        let awaited = &awaited & selected;
        let mut awaited =
            awaited.into_iter().filter(|&it| rules.runs(it, occasion) && !rules.is_built(it));
        awaited.all(|above| {
            let upstream = &rules.components[above];
            let mut rows = upstream
                .rows
                .iter()
                .filter(|row| !upstream.may_fail(row) && !self.is_waived(case, above, above, row));
            rows.all(|&row| {
                let agrees = row.is_empty() || of.row.is_empty() || row == of.row;
                self.standing(case, above, row).any(|(other, its)| {
                    let id = if other.system == System::Jenkins { other.number } else { other.id };
                    let has_id = value(run, "from").split(',').any(|it| it == id.to_string());
                    let has_artifacts = run.resources.get("up") == Some(&other.build_number());
                    passed_by(other, run.queued_at(), case.world.now)
                        && (has_id || !agrees || component.run_id_of != Some(above))
                        && (has_artifacts || component.artifacts_from != Some(above))
                        && self.fits_plan(case, selected, other, its)
                })
            })
        })
    }

    /// The runs that this one may have waited for.
    pub(super) fn runs_above<'a>(
        &'a self,
        world: &'a World,
        of: &Purpose,
    ) -> Vec<(&'a Run, &'a Purpose)> {
        let above = self.truth.rules.waits_for(of.component);
        let is_above = |it: &Purpose| {
            above.contains(&it.component) && self.truth.may_lend(&it.subject, &of.subject)
        };
        self.counted(world).filter(|(_, it)| is_above(it)).collect()
    }

    /// Whether the plan may by now give this run something else, so that it has to be repeated.
    pub(super) fn may_be_outdated(&self, world: &World, run: &Run, of: &Purpose) -> bool {
        let (truth, subject) = (&self.truth, &of.subject);
        let phases = truth.phases.iter().filter(|it| it.subject == *subject);
        let plan_may_differ = BTreeSet::from_iter(phases.map(|it| &it.labels)).len() > 1
            || truth.builds_of(subject).count() > 1
            || truth.jobs_of(world, subject).iter().any(|&it| *truth.role(it) != Role::Event);
        let above = self.runs_above(world, of);
        let has_changed = |&(other, its): &(&Run, &Purpose)| {
            other.deleted
                || other.latest().ended(run.queued_at()).is_none()
                || above.iter().any(|(twin, same)| twin.id != other.id && *same == its)
        };
        above.iter().any(has_changed)
            || plan_may_differ
                && (!above.is_empty() || truth.rules.components[of.component].passes_selected)
    }

    /// A retry that somebody asked for builds today's merge, or one that is as good for this run.
    pub(super) fn check_retry_is_fresh(
        &mut self,
        world: &World,
        run: &Run,
        of: &Purpose,
        by: JobId,
    ) {
        let (truth, at) = (&self.truth, of.component);
        let Some(number) = of.subject.pull else { return };
        let started_at = world.github.jobs[&by].started_at;
        let same = self.ours(world).filter(|(_, it)| *it == of);
        let attempts = Vec::from_iter(same.flat_map(|(run, _)| &run.attempts));
        let mut earlier = attempts.iter().filter(|it| it.queued_at < world.now);
        let is_asked_retry = truth.rules.components[at].retries == 0
            && attempts.len() > 1
            && earlier.all(|it| it.result(started_at) == Some(Outcome::Failed));
        if !is_asked_retry {
            return;
        }
        let is_named =
            matches!(truth.role(by), Role::Command { requests, .. } if requests.contains(&at));
        let pull = world.pull(number);
        let first = pull.merge(started_at - world.github.pull_lag);
        let later =
            pull.merges.iter().filter(|(from, _)| *from + world.github.pull_lag >= started_at);
        let mut merges = first.into_iter().chain(later.flat_map(|(_, merge)| merge));
        let built = commit_of(run);
        if merges.any(|it| it == built || !is_named && truth.is_same_for(world, at, built, it)) {
            if attempts.len() > run.attempts.len() && run.system == System::Azure {
                self.count("retries at a newer merge");
            }
            return;
        }
        let detail = format!("run {} retries {built:.8}, although the target has moved on", run.id);
        self.accuse(world, Promise::Recovers, detail);
    }
}
