//! One job's work on one gate: plan, reconcile, and plan again until something stops it.

use std::collections::{BTreeMap, BTreeSet};

use super::context::Context;
use super::finish::{self, Finisher, Leftovers};
use super::gate_check::Gate;
use super::merge::{self, Hint, Merge};
use super::outcome::{Outcome, RenderedReport};
use super::plan_inputs::PlanInputs;
use super::reconcile::Reconciler;
use super::run_checks::RunChecks;
use super::runs::Runs;
use super::trigger::Opening;
use super::{cancel, notices};
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::gate::{
    Decision, Halt, Ledger, Mode, ObservedRun, OwnGate, Proof, Pull, RetryRequest, RulesFrom,
    RulesSource, Stop, TrackedRun, comment,
};
use crate::plan::Plan;
use crate::report::{Conclusion, fenced, terminal};
use crate::rules::Job;
use crate::sha::Sha;
use crate::time::SECOND;

const MOST_MERGES_CHECKED: usize = 3;

pub(super) async fn open_and_run(context: &Context, opening: Opening) -> Result<Outcome> {
    let Opening { record, pull, earlier, hint, trouble } = opening;
    let lacks_secrets = record.rules.as_ref().is_some_and(|rules| rules.source == RulesFrom::Built)
        && pull.as_ref().is_some_and(Pull::is_from_fork);
    let mut gate = Gate::new(context, OwnGate::new(record, pull));
    if let Err(error) = gate.open("Reading the changes and the rules.").await {
        finish::withdraw(&gate, &error).await;
        return Err(match error {
            Error::Refused { message, .. } if lacks_secrets => Error::Input(format!(
                "this pull request comes from a fork, whose `pull_request` job has no secrets and cannot write checks; run the action on `pull_request_target` and `issue_comment` instead\n{message}"
            )),
            other => other,
        });
    }
    gate.own.note_siblings(earlier);
    // Opening may have sat out what kept the pull request from being read.
    let trouble = match trouble {
        Some(Error::Unavailable(_)) => gate.refresh().await.err(),
        other => other,
    };
    let session = Session { hint, ..Session::new(gate) };
    Ok(match trouble {
        Some(error) => session.finish(error.into()).await,
        None => session.run().await,
    })
}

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
    pub fn new(gate: Gate<'a>) -> Self {
        Self {
            context: gate.context,
            run_checks: RunChecks::default(),
            tracked: BTreeMap::new(),
            report: RenderedReport::default(),
            jobs: Vec::new(),
            leftovers: Leftovers::None,
            hint: None,
            gate,
        }
    }

    /// Its two parts are boxed, since a debug build would otherwise overflow a thread's stack.
    pub async fn run(mut self) -> Outcome {
        loop {
            match Box::pin(self.plan_and_reconcile()).await {
                Ok(decision) => return self.finish(Stop::Decided(decision)).await,
                Err(Halt::Stop(stop)) => return self.finish(stop).await,
                Err(Halt::Replan) => {}
            }
            self.context.net.log.info("Planning again, since the pull request has changed.");
            self.gate.own.note_replan();
            // A merge commit that was remade brings its own rules, except to a comment or a sweep.
            let keeps_rules = self.gate.own.borrows_rules() || self.context.mode == Mode::Sweep;
            if let Some(rules) = &mut self.gate.own.record.rules
                && !keeps_rules
                && rules.source == RulesFrom::Built
            {
                rules.commit = None;
            }
        }
    }

    async fn finish(self, stop: Stop) -> Outcome {
        let Self { gate, run_checks, report, tracked, jobs, leftovers, .. } = self;
        let finisher = Finisher { gate, run_checks, report, tracked, jobs, leftovers };
        Box::pin(finisher.finish(stop)).await
    }

    async fn plan_and_reconcile(&mut self) -> Result<Decision, Halt> {
        self.context.check_inputs()?;
        self.gate.own.inherit();
        self.stop_if_withdrawn().await?;
        self.leftovers = Leftovers::Outdated;
        let is_trusted = self.vet_fork().await?;
        let merge = self.wait_for_merge().await?;
        let subject = self.gate.subject().clone();
        let base = self.gate.own.record.base.clone();
        let source = self.rules_source(is_trusted);
        let inputs = PlanInputs::read(self.context, &subject, merge, base, source).await?;
        self.remember(&inputs);

        let OwnGate { record, pull, .. } = &self.gate.own;
        let plan = inputs.plan(&subject, pull.as_ref(), &record.components, &record.requested)?;
        self.context.net.log.info(&terminal::uncoloured(&plan));
        let may_run = is_trusted || record.approved;
        if plan.is_rejected() || plan.runs.is_empty() || !may_run {
            self.report = RenderedReport::new(&plan, None, &subject, &inputs.commit);
            self.warn_of_statuses([&inputs.commit]).await;
            let proof = self.gate.prove_or_reopen().await?;
            return Ok(self.decide_without_runs(proof, &plan));
        }

        let pull = self.gate.own.pull.clone();
        let mut runs =
            Runs::new(self.context, &plan, &inputs, &subject, pull, &self.tracked).await?;
        let result =
            Reconciler::new(&mut self.gate, &mut runs, &self.run_checks).run(&self.jobs).await;
        let views = runs.views();
        self.report = RenderedReport::new(&plan, Some(&views), &subject, &inputs.commit);
        let tracker = runs.tracker;
        self.leftovers = Leftovers::None;
        if tracker.has_resumed() {
            self.report.run_checks = self.run_checks.wanted(&self.gate, &plan, &views);
            self.gate.own.record.ledger = Some(tracker.ledger(self.context.net.now()));
            if tracker.may_have_unseen_runs() {
                self.leftovers = Leftovers::Unplanned;
            }
        }
        if result.is_ok() {
            let own_runs = tracker.runs.iter().filter(|run| run.reused().is_none());
            let built = own_runs.filter_map(|tracked| Some(&tracked.current()?.commit));
            self.warn_of_statuses([&inputs.commit].into_iter().chain(built)).await;
        }
        self.tracked = tracker.runs.into_iter().map(|run| (run.definition, run)).collect();
        result
    }

    /// Says in the report if one of a pull request's test merges has a commit status.
    async fn warn_of_statuses(&mut self, merges: impl IntoIterator<Item = &Sha>) {
        let Context { net, github, .. } = self.context;
        let merges = merges.into_iter().filter(|_| self.gate.own.pull.is_some());
        for merge in BTreeSet::from_iter(merges).into_iter().take(MOST_MERGES_CHECKED) {
            // A job without the permission cannot tell, and has had its warning.
            let statuses =
                net.within(2 * SECOND, github.statuses(merge)).await.and_then(Result::ok);
            let names = Vec::from_iter(statuses.into_iter().flatten().map(|(name, _)| name));
            if !names.is_empty() {
                return self.report.add_note(&notices::status_on_test_merge(merge, &names));
            }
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
        let path = known.as_ref().map_or(&self.context.rules_path, |known| &known.path).clone();
        let known = known.filter(|known| is_trusted || known.source == RulesFrom::Target);
        known.unwrap_or(RulesSource { path, source: RulesFrom::Target, commit: None })
    }

    /// A cancel command and a skipped draft need no plan.
    async fn stop_if_withdrawn(&mut self) -> Result<(), Halt> {
        let is_cancel = self.gate.own.record.retry == RetryRequest::Cancel;
        if !is_cancel && !self.gate.own.is_skipped_draft() {
            return Ok(());
        }
        self.cancel_without_plan(|_| true).await?;
        if is_cancel {
            let notice =
                "The runs were cancelled by a comment. Comment `/azure-ci retry` to go on.";
            return Err(Stop::decided(Conclusion::Cancelled, "Cancelled", notice).into());
        }
        self.gate.own.record.ledger = Some(Ledger::default());
        let notice = "Nothing runs for a draft. Mark the pull request as ready for review.";
        Err(Stop::decided(Conclusion::ActionRequired, "Skipped for a draft", notice).into())
    }

    /// The runs are found first and ownership is read second, so that none of a newer job's is among them.
    async fn cancel_without_plan(
        &mut self,
        is_unwanted: impl Fn(&ObservedRun) -> bool,
    ) -> Result<(), Halt> {
        let record = &self.gate.own.record;
        if self.jobs.is_empty() {
            let mut source = self.rules_source(false);
            source.commit = record.rules.as_ref().and_then(|rules| rules.commit.clone());
            self.jobs = cancel::read_listed_jobs(self.context, &record.subject, &source).await;
        }
        let mut runs =
            cancel::find(self.context, &record.subject, &self.jobs, record.since).await?;
        runs.retain(|run| run.is_going() && is_unwanted(run));
        if !runs.is_empty() {
            let proof = self.gate.prove_or_reopen().await?;
            cancel::cancel_as_owner(self.context, proof, &runs).await?;
        }
        Ok(())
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
            Some(owner) => self.context.github.can_write(owner).await?,
            None => false,
        })
    }

    async fn wait_for_merge(&mut self) -> Result<Option<Merge>, Halt> {
        let since = self.context.net.now();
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

    fn decide_without_runs(&mut self, proof: Proof, plan: &Plan<'_>) -> Decision {
        if plan.is_rejected() {
            return Decision::verdict(proof, Conclusion::Failure);
        }
        if plan.runs.is_empty() {
            self.tracked.clear();
            self.leftovers = Leftovers::Unplanned;
            self.gate.own.record.ledger = Some(Ledger::default());
            self.report.run_checks = self.run_checks.wanted(&self.gate, plan, &[]);
            return Decision::verdict(proof, Conclusion::Neutral);
        }
        let notice = format!(
            "This change comes from a fork, and its runs would get the pipelines' secrets. Once you have reviewed it, and if you can write here, comment:\n\n{}",
            fenced(&comment::approval(&self.gate.subject().head))
        );
        Decision::new(Conclusion::ActionRequired, "Awaiting a maintainer's approval", notice)
    }
}
