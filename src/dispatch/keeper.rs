//! An open gate's way to a plan, and the reasons to stop short of running it.

use std::collections::BTreeMap;

use super::basis::Basis;
use super::follow::Follower;
use super::gate::Gate;
use super::leftovers::Leftovers;
use super::merge::{self, Hint, Merge};
use super::outcome::{Outcome, Shown};
use super::run_checks::RunChecks;
use super::runs::Runs;
use super::{Context, Decision, Leave, Stop, tidy};
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::gate::{Floor, Ledger, RetryRequest, RulesSource, Source, TrackedRun, comment};
use crate::plan::Plan;
use crate::report::{Conclusion, fenced, terminal};
use crate::rules::Job;

/// One job's charge of one gate.
pub(super) struct Keeper<'a> {
    pub context: &'a Context,
    pub gate: Gate<'a>,
    pub run_checks: RunChecks,
    /// By definition. They outlive a plan, so that planning again forgets nothing.
    pub slots: BTreeMap<Digest, TrackedRun>,
    pub shown: Option<Shown>,
    /// The jobs in the rules whose runs have to be searched for one by one.
    pub jobs: Vec<Job>,
    pub leftovers: Leftovers,
    /// Whether another job may have acted for this subject.
    pub is_shared: bool,
    hint: Option<Hint>,
    /// From before the gate was open.
    trouble: Option<Error>,
}

impl<'a> Keeper<'a> {
    pub fn new(gate: Gate<'a>, hint: Option<Hint>, trouble: Option<Error>) -> Self {
        let is_shared = gate.earlier().next().is_some();
        Self {
            context: gate.context,
            run_checks: RunChecks::default(),
            slots: BTreeMap::new(),
            shown: None,
            jobs: Vec::new(),
            leftovers: Leftovers::None,
            is_shared,
            hint,
            trouble,
            gate,
        }
    }

    pub async fn run(mut self) -> Outcome {
        loop {
            match self.plan_and_follow().await {
                Err(Stop::Replan) => {
                    self.context.net.log.info("Planning again, since the pull request has changed.")
                }
                Err(stop) => return self.end(stop).await,
                Ok(decision) => return self.end(Stop::Decided(decision)).await,
            }
            self.is_shared = true;
            // A merge commit that was remade brings its own rules, except to a comment or a sweep.
            let keeps_rules = self.gate.borrows_rules || self.context.leave == Leave::AfterOneStep;
            if let Some(rules) = self
                .gate
                .record
                .rules
                .as_mut()
                .filter(|rules| !keeps_rules && rules.source == Source::Built)
            {
                rules.commit = None;
            }
        }
    }

    async fn plan_and_follow(&mut self) -> Result<Decision, Stop> {
        self.trouble.take().map_or(Ok(()), Err)?;
        self.context.check_inputs()?;
        self.inherit();
        self.stop_if_withdrawn().await?;
        self.leftovers = Leftovers::Outdated;
        let is_trusted = self.vet_fork().await?;
        let merge = self.wait_for_merge().await?;
        let offered = self.gate.pull.as_ref().and_then(|pull| pull.merge());
        let (subject, source) = (self.gate.subject().clone(), self.rules_source(is_trusted));
        let basis =
            Basis::read(self.context, &subject, merge, self.gate.record.base.clone(), source)
                .await?;
        self.remember(&basis);

        let (record, labels) =
            (&self.gate.record, self.gate.pull.as_ref().map(|pull| pull.labels()));
        let plan =
            basis.plan(&subject, labels.unwrap_or_default(), &record.given, &record.requested)?;
        self.context.net.log.info(&terminal::uncoloured(&plan));
        let may_run = is_trusted || record.approved;
        if plan.is_rejected() || plan.runs.is_empty() || !may_run {
            self.shown = Some(Shown::new(&plan, None, &subject, &basis.commit));
            self.gate.check().await?;
            return Ok(self.decide_without_runs(&plan));
        }

        let mut runs = Runs::new(self.context, &plan, &basis, &subject, &self.slots).await?;
        let mut follower = Follower::new(&mut self.gate, &mut runs, &self.run_checks, offered);
        let result = follower.follow(&self.jobs, self.is_shared).await;
        let views = runs.views();
        let mut shown = Shown::new(&plan, Some(&views), &subject, &basis.commit);
        if runs.has_resumed() {
            shown.run_checks = self.run_checks.wanted(&self.gate, &plan, &views);
            self.gate.record.ledger = Some(runs.ledger());
        }
        self.shown = Some(shown);
        self.is_shared |= self.gate.earlier().next().is_some();
        self.leftovers = if runs.was_contested() && runs.has_resumed() {
            Leftovers::Unplanned
        } else {
            Leftovers::None
        };
        self.slots = runs.into_slots();
        result
    }

    /// Copies what earlier gates decided, since they can be deleted.
    fn inherit(&mut self) {
        // A comment may be handled by another workflow, which must not show what this one hides.
        let hidden = self
            .gate
            .rules_before()
            .filter(|_| self.gate.borrows_rules)
            .map(|before| before.options.failure_details);
        let shown = &mut self.gate.record.options.failure_details;
        *shown = hidden.map_or(*shown, |hidden| hidden.max(*shown));
        let borrowed = self.gate.record.rules.take_if(|_| self.gate.borrows_rules);
        let (memory, record) = (self.gate.memory(), &mut self.gate.record);
        if memory.ask == RetryRequest::Cancel {
            record.ask = RetryRequest::Cancel;
        }
        record.since = memory.since.unwrap_or(record.since);
        (record.approved, record.requested, record.given) =
            (memory.approved, memory.requested, memory.given);
        (record.rules, record.base) = (memory.rules.or(borrowed), memory.base);
        record.floor = match memory.floor {
            Floor::None => None,
            Floor::Unknown => self.gate.pull.as_ref().map(|pull| pull.base.sha.clone()),
            Floor::At(floor) => Some(floor),
        };
    }

    fn remember(&mut self, basis: &Basis) {
        let record = &mut self.gate.record;
        record.rules = Some(basis.source.clone());
        record.commits.retain(|commit| *commit != basis.commit);
        record.commits.drain(..record.commits.len().saturating_sub(3));
        record.commits.push(basis.commit.clone());
        if record.subject.origin.pull_request().is_none() {
            record.base = basis.diff.as_ref().map(|diff| diff.base.clone());
        }
        self.jobs = tidy::listed_jobs(&basis.rules);
    }

    pub fn rules_source(&self, is_trusted: bool) -> RulesSource {
        let known = self.gate.record.rules.clone();
        let path = known.as_ref().map_or(&self.context.rules_path, |known| &known.path).clone();
        let known = known.filter(|known| is_trusted || known.source == Source::Target);
        known.unwrap_or(RulesSource { path, source: Source::Target, commit: None })
    }

    /// A cancel command and a skipped draft need no plan.
    async fn stop_if_withdrawn(&mut self) -> Result<(), Stop> {
        let is_cancel = self.gate.record.ask == RetryRequest::Cancel;
        if !is_cancel && !self.gate.is_skipped_draft() {
            return Ok(());
        }
        self.cancel_early(|_| true).await?;
        if is_cancel {
            let notice =
                "The runs were cancelled by a comment. Comment `/azure-ci retry` to go on.";
            return Err(Stop::decided(Conclusion::Cancelled, "Cancelled", notice));
        }
        self.gate.record.ledger = Some(Ledger::default());
        let notice = "Nothing runs for a draft. Mark the pull request as ready for review.";
        Err(Stop::decided(Conclusion::ActionRequired, "Skipped for a draft", notice))
    }

    /// Whether the head's author could have pushed it here.
    async fn vet_fork(&mut self) -> Result<bool, Stop> {
        let Some(pull) = self.gate.pull.clone().filter(|pull| pull.is_from_fork()) else {
            return Ok(true);
        };
        // A pipeline with a full fetch would check out what was pushed after the approval.
        let key = self.gate.subject().key();
        match self.cancel_early(|run| run.mark.key != key).await {
            Err(Stop::Failed(error)) => {
                self.context.net.warn_of("cancel the fork's earlier runs", &error)
            }
            other => other?,
        }
        Ok(match pull.head_owner() {
            Some(owner) => self.context.github.can_write(owner).await?,
            None => false,
        })
    }

    async fn wait_for_merge(&mut self) -> Result<Option<Merge>, Stop> {
        let since = self.context.net.now();
        while let Some(pull) = &self.gate.pull {
            let (record, hint) = (&self.gate.record, self.hint.take());
            let merge = merge::current(
                self.context,
                &record.subject,
                pull,
                record.floor.as_ref(),
                hint.as_ref(),
            );
            if let Some(merge) = merge.await? {
                return Ok(Some(merge));
            }
            merge::pause(self.context, since).await?;
            self.gate.check().await?;
        }
        Ok(None)
    }

    fn decide_without_runs(&mut self, plan: &Plan<'_>) -> Decision {
        if plan.is_rejected() {
            return Decision::plain(Conclusion::Failure);
        }
        if plan.runs.is_empty() {
            self.slots.clear();
            self.leftovers = Leftovers::Unplanned;
            self.gate.record.ledger = Some(Ledger::default());
            if let Some(shown) = &mut self.shown {
                shown.run_checks = self.run_checks.wanted(&self.gate, plan, &[]);
            }
            return Decision::plain(Conclusion::Neutral);
        }
        let notice = format!(
            "This change comes from a fork, and its runs would get the pipelines' secrets. Once you have reviewed it, and if you can write here, comment:\n\n{}",
            fenced(&comment::approval(&self.gate.subject().head))
        );
        Decision::new(Conclusion::ActionRequired, "Awaiting a maintainer's approval", notice)
    }
}
