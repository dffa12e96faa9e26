//! One job's work on one gate: plan, reconcile, and plan again until something stops it.

use std::collections::BTreeMap;

use futures_util::future::join;

use super::context::Context;
use super::finish::{Finisher, Leftovers};
use super::gate_check::Gate;
use super::merge::{self, Hint, Merge};
use super::outcome::{Outcome, RenderedReport};
use super::plan_inputs::PlanInputs;
use super::reconcile::{Reconciler, Starts};
use super::run_checks::RunChecks;
use super::runs::Runs;
use super::{cancel, notices, remarks};
use crate::digest::Digest;
use crate::error::Error;
use crate::gate::finish::NOT_ALL_CANCELLED;
use crate::gate::waive_command::Role;
use crate::gate::{
    Decision, Halt, Ledger, ObservedRun, OwnGate, Pull, RetryRequest, RulesFrom, RulesSource, Stop,
    TrackedRun,
};
use crate::plan::Plan;
use crate::report::{Conclusion, terminal};
use crate::rules::{Job, StartedBy};
use crate::time::later;

pub(super) struct Session<'a> {
    context: &'a Context,
    gate: Gate<'a>,
    run_checks: RunChecks,
    /// By definition. They outlive a plan, so that planning again forgets nothing.
    tracked: BTreeMap<Digest, TrackedRun>,
    report: RenderedReport,
    /// The jobs in the rules whose runs have to be searched for one by one.
    jobs: Vec<Job>,
    leftovers: Leftovers,
    hint: Option<Hint>,
}

impl<'a> Session<'a> {
    pub fn new(gate: Gate<'a>, hint: Option<Hint>) -> Self {
        Self {
            context: gate.context,
            run_checks: RunChecks::default(),
            tracked: BTreeMap::new(),
            report: RenderedReport::default(),
            jobs: Vec::new(),
            leftovers: Leftovers::None,
            hint,
            gate,
        }
    }

    /// Its parts are boxed, since a debug build would otherwise overflow a thread's stack.
    pub async fn run(mut self) -> Outcome {
        loop {
            match Box::pin(self.plan_and_reconcile()).await {
                Ok(decision) => return self.finish(Stop::Decided(decision)).await,
                Err(Halt::Stop(stop)) => return self.finish(stop).await,
                Err(Halt::Replan) => {}
            }
            self.context.net.log.info("Planning again, since the pull request has changed.");
            self.gate.own.note_replan();
        }
    }

    pub async fn finish(self, stop: Stop) -> Outcome {
        let Self { gate, run_checks, report, tracked, jobs, leftovers, .. } = self;
        let finisher = Finisher { gate, run_checks, report, tracked, jobs, leftovers };
        Box::pin(finisher.finish(stop)).await
    }

    async fn plan_and_reconcile(&mut self) -> Result<Decision, Halt> {
        self.context.check_inputs()?;
        self.gate.own.inherit();
        Box::pin(self.stop_short()).await?;
        self.leftovers = Leftovers::Outdated;
        let is_trusted = Box::pin(self.vet_fork()).await?;
        let merge = self.wait_for_merge().await;
        if matches!(merge, Err(Halt::Stop(Stop::Decided(_)))) {
            // With a conflict no plan names the jobs in which an earlier head's runs are going.
            self.read_jobs().await;
        }
        let merge = merge?;
        let inputs = Box::pin(self.read_inputs(merge.as_ref(), is_trusted)).await?;
        self.remember(&inputs);
        let plan = inputs.plan(&self.gate.own.record, self.gate.own.pull.as_ref())?;
        self.context.net.log.info(&terminal::uncoloured(&plan));
        let starts = match is_trusted || self.gate.own.record.approved {
            true => Starts::Allowed,
            false => Starts::NeedApproval,
        };
        let lacks_approval = starts == Starts::NeedApproval
            && plan.stages.iter().any(|stage| stage.started_by != StartedBy::Azure);
        if plan.is_rejected() || plan.runs.is_empty() || lacks_approval {
            Box::pin(self.decide_without_runs(&plan, &inputs)).await
        } else {
            Box::pin(self.reconcile(&plan, &inputs, starts)).await
        }
    }

    async fn reconcile(
        &mut self,
        plan: &Plan<'_>,
        inputs: &PlanInputs,
        starts: Starts,
    ) -> Result<Decision, Halt> {
        let subject = self.gate.subject().clone();
        let pull = self.gate.own.pull.clone();
        let mut runs = Runs::new(self.context, plan, inputs, &subject, pull, &self.tracked)?;
        let mut reconciler = Reconciler::new(&mut self.gate, &mut runs, &self.run_checks, starts);
        let mut result = reconciler.run(&self.jobs).await;
        let remarks = reconciler.into_remarks();
        let views = runs.views();
        self.report = RenderedReport::new(plan, Some(&views), &subject, &inputs.commit);
        self.gate.own.record.owes_cancels |= runs.has_failed_to_cancel;
        // A signal's own notice says it.
        if self.gate.own.record.owes_cancels && self.context.net.since_signal().is_none() {
            self.report.add_note(NOT_ALL_CANCELLED);
        }
        let tracker = runs.tracker;
        let waived = notices::waived(plan, &views, &self.gate.own.record.waivers);
        for note in waived.into_iter().chain(remarks).chain(notices::different_merges(&tracker)) {
            self.report.add_note(&note);
        }
        if let Ok(Decision { conclusion: Conclusion::Failure, notice, .. }) = &mut result {
            *notice = notices::next_step(plan, &views, &subject, inputs.waivers());
        }
        if tracker.has_resumed() {
            self.report.run_checks = self.run_checks.wanted(&self.gate, plan, &views);
            self.gate
                .own
                .note_ledger(tracker.ledger(self.context.net.now()), tracker.has_read_all());
        }
        self.leftovers = match tracker.has_read_all() && tracker.may_have_unseen_runs() {
            true => Leftovers::Unplanned,
            false => Leftovers::None,
        };
        self.tracked = tracker.into_known_runs();
        result
    }

    async fn decide_without_runs(
        &mut self,
        plan: &Plan<'_>,
        inputs: &PlanInputs,
    ) -> Result<Decision, Halt> {
        let context = self.context;
        let record = &self.gate.own.record;
        self.report = RenderedReport::new(plan, None, &record.subject, &inputs.commit);
        if plan.runs.is_empty() {
            let status = remarks::status_on_merge(context, record, &inputs.commit, &[]);
            let failures = remarks::unplanned_failures(context, record, plan.rules, &[]);
            let (status, failures) = join(status, failures).await;
            status.iter().chain(&failures).for_each(|note| self.report.add_note(note));
        }
        let proof = self.gate.prove_or_reopen().await?;
        if plan.is_rejected() {
            return Ok(Decision::verdict(proof, Conclusion::Failure));
        }
        if !plan.runs.is_empty() {
            return Ok(notices::awaiting_approval(&self.gate.subject().head));
        }
        self.tracked.clear();
        self.leftovers = Leftovers::Unplanned;
        self.gate.own.record.ledger = Some(Ledger::default());
        self.report.run_checks = self.run_checks.wanted(&self.gate, plan, &[]);
        Ok(Decision::verdict(proof, Conclusion::Neutral))
    }

    /// A comment on a head without a gate cannot know which rules its workflow would have read, so it
    /// takes the version that plans everything that the other does.
    async fn read_inputs(
        &self,
        merge: Option<&Merge>,
        is_trusted: bool,
    ) -> Result<PlanInputs, Halt> {
        let OwnGate { record, pull, .. } = &self.gate.own;
        let source = self.rules_source(is_trusted);
        let read = |source| PlanInputs::read(self.context, record, merge, source);
        let target = read(source.clone()).await;
        // Anyone who can write can pass a job token's gate anyway. An App's must not be weakened by an edit.
        let is_strict = self.context.github.is_app();
        let built = || read(RulesSource { source: RulesFrom::Built, ..source.clone() });
        match target {
            _ if record.rules.is_some() || !is_trusted => Ok(target?),
            Err(Error::Input(_) | Error::Rules(_)) if !is_strict => Ok(built().await?),
            Ok(target) if target.has_two_versions() => {
                let built = built().await?;
                let own_plan = built.plan(record, pull.as_ref())?;
                let target_plan = target.plan(record, pull.as_ref())?;
                if own_plan.covers(&target_plan, is_strict) {
                    Ok(built)
                } else if target_plan.covers(&own_plan, true) {
                    Ok(target)
                } else {
                    let notice = notices::unknown_rules_in_force();
                    Err(Stop::decided(Conclusion::Failure, "No gate to continue", notice).into())
                }
            }
            other => Ok(other?),
        }
    }

    fn remember(&mut self, inputs: &PlanInputs) {
        let record = &mut self.gate.own.record;
        record.rules = Some(inputs.source.clone());
        record.commits.retain(|commit| *commit != inputs.commit);
        record.commits.drain(..record.commits.len().saturating_sub(3));
        record.commits.push(inputs.commit.clone());
        if record.subject.origin.pull_request().is_none() {
            record.base = inputs.diff.as_ref().map(|diff| diff.base.clone());
        }
        self.jobs = cancel::listed_jobs(&inputs.rules);
    }

    fn rules_source(&self, is_trusted: bool) -> RulesSource {
        let known = self.gate.own.record.rules.clone();
        let known = known.unwrap_or(self.context.rules_from(RulesFrom::Target));
        RulesSource { source: if is_trusted { known.source } else { RulesFrom::Target }, ..known }
    }

    /// A cancel command, a second rules file and a skipped draft need no plan.
    async fn stop_short(&mut self) -> Result<(), Halt> {
        let is_cancel = self.gate.own.record.retry == RetryRequest::Cancel;
        if let Some(paths) = self.gate.own.two_rules_files().filter(|_| !is_cancel) {
            self.leftovers = Leftovers::None;
            self.report.clear_text();
            let title = "Two rules files under one check name";
            return Err(
                Stop::decided(Conclusion::Failure, title, notices::two_rules_files(paths)).into()
            );
        }
        if !is_cancel && !self.gate.own.is_skipped_draft() {
            return Ok(());
        }
        let cancelled = self.cancel_without_plan(|_| true).await;
        self.gate.own.record.owes_cancels = matches!(cancelled, Err(Halt::Stop(Stop::Failed(_))));
        cancelled?;
        if is_cancel {
            let notice =
                "The runs were cancelled by a comment. Comment `/azure-ci retry` to go on.";
            return Err(Stop::decided(Conclusion::Cancelled, "Cancelled", notice).into());
        }
        self.gate.own.record.ledger = Some(Ledger::default());
        let notice = "Nothing runs for a draft. Mark the pull request as ready for review.";
        Err(Stop::decided(Conclusion::ActionRequired, "Skipped for a draft", notice).into())
    }

    async fn read_jobs(&mut self) {
        if self.jobs.is_empty() {
            let OwnGate { record, pull, .. } = &self.gate.own;
            let source = self.rules_source(!pull.as_ref().is_some_and(Pull::is_from_fork));
            self.jobs = cancel::read_listed_jobs(self.context, record, &source).await;
        }
    }

    /// The runs are found first and ownership is read second, so that none of a newer job's is among them.
    async fn cancel_without_plan(
        &mut self,
        is_unwanted: impl Fn(&ObservedRun) -> bool,
    ) -> Result<(), Halt> {
        self.read_jobs().await;
        let record = &self.gate.own.record;
        let (mut runs, searched) =
            cancel::find(self.context, &record.subject, &self.jobs, record.since).await;
        runs.retain(is_unwanted);
        if !runs.is_empty() {
            self.gate.read_heads_of(&runs).await;
            let proof = self.gate.prove_or_reopen().await?;
            cancel::cancel_as_owner(self.context, proof, &runs).await?;
        }
        Ok(searched?)
    }

    /// Whether the head's author could have pushed it here.
    async fn vet_fork(&mut self) -> Result<bool, Halt> {
        let Some(pull) = self.gate.own.pull.clone().filter(Pull::is_from_fork) else {
            return Ok(true);
        };
        // A pipeline with a full fetch would check out what was pushed after the approval.
        let key = self.gate.subject().key();
        match self.cancel_without_plan(|run| run.mark.key != key).await {
            Err(Halt::Stop(Stop::Failed(error))) => {
                self.context.net.warn_of("cancel the fork's earlier runs", &error)
            }
            other => other?,
        }
        Ok(match pull.head_owner() {
            Some(owner) => self.context.github.repository.role(owner).await? >= Role::Write,
            None => false,
        })
    }

    async fn wait_for_merge(&mut self) -> Result<Option<Merge>, Halt> {
        let since = self.context.net.now();
        let net = &self.context.net;
        // Reading the pull request sets GitHub remaking its merge, and a retry is for the one that results.
        let own = &self.gate.own;
        let is_retry = own.is_shared() && own.inherited().retry >= RetryRequest::Resume;
        let remade_by = later(since, net.intervals.write_lag() / 2);
        while is_retry
            && net.now() < remade_by
            && self.gate.own.pull.as_ref().is_some_and(|pull| pull.mergeable.is_none())
        {
            net.pause(net.intervals.short_poll()).await?;
            self.gate.prove_or_reopen().await?;
        }
        while let OwnGate { pull: Some(pull), record, .. } = &self.gate.own {
            let hint = self.hint.take();
            let min_base = record.min_base.as_ref();
            let merge =
                merge::current(self.context, &record.subject, pull, min_base, hint.as_ref());
            if let Some(merge) = merge.await? {
                return Ok(Some(merge));
            }
            merge::pause(self.context, since).await?;
            self.gate.prove_or_reopen().await?;
        }
        Ok(None)
    }
}
