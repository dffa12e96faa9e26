//! What a gate takes over from the gates before it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::ledger::{LedgerEntry, RetryRequest};
use super::mark::{CheckMark, Mark};
use super::observed_run::{ObservedRun, Unmarked};
use super::pull::Pull;
use super::record::{Record, RulesSource};
use super::waiver::Waiver;
use crate::digest::Digest;
use crate::report::{Conclusion, Link};
use crate::schedule::CancelReason;
use crate::sha::Sha;

/// A gate as GitHub has it.
#[derive(Clone, Debug)]
pub struct GateCheck {
    pub id: u64,
    pub app: Option<u64>,
    pub mark: CheckMark,
    pub conclusion: Option<Conclusion>,
    pub record: Option<Record>,
    pub title: String,
    pub summary: String,
    /// Its page.
    pub url: Option<String>,
}

impl GateCheck {
    pub fn is_ahead_of(&self, pull: &Pull) -> bool {
        self.record.as_ref().is_some_and(|record| record.is_ahead_of(pull))
    }

    /// The run as ours, if this gate started it and so has its id.
    pub fn recognise(&self, run: &Unmarked) -> Option<ObservedRun> {
        let mut entries = self.record.as_ref()?.ledger.as_ref()?.runs.iter();
        let (definition, entry) = entries.find(|(_, entry)| {
            entry.id == Some(run.id) && entry.reused.is_none() && !entry.is_triggered
        })?;
        let mark = Mark::new(self.mark.key.clone(), *definition, entry.attempt);
        let mark = Mark { given: entry.given, ..mark };
        let link = Link { id: Some(run.id), url: String::new() };
        Some(ObservedRun::new(run.job.clone(), run.id, mark, run.commit.clone(), run.queued, link))
    }

    fn entry_for(&self, run: &ObservedRun) -> Option<&LedgerEntry> {
        let entry = self.record.as_ref()?.ledger.as_ref()?.runs.get(&run.mark.definition)?;
        (entry.id == Some(run.id)).then_some(entry)
    }

    /// Whether the run stands for one of its plan's.
    pub fn names(&self, run: &ObservedRun) -> bool {
        self.entry_for(run).is_some()
    }

    /// Whether it meant to cancel the run, and may have failed to. A run that it still awaited is for a re-run to adopt.
    pub fn owes_cancel_of(&self, run: &ObservedRun) -> bool {
        let is_owed = |entry: &LedgerEntry| match entry.cancelled_for {
            // That is noted only once it is done, so someone has restarted the run.
            Some(CancelReason::JobCancelled) => false,
            _ => !entry.is_awaited || self.conclusion == Some(Conclusion::Cancelled),
        };
        self.record.as_ref().is_some_and(|record| record.owes_cancels)
            && self.entry_for(run).is_none_or(is_owed)
    }

    pub fn is_detached(&self) -> bool {
        self.record.as_ref().is_some_and(|record| record.owner.detached)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum MinBase {
    /// The target has never changed.
    #[default]
    None,
    /// It has, and no gate saw when.
    Unknown,
    At(Sha),
}

/// The sum of a subject's gates. Each may have been killed at any point, so all of them are read.
#[derive(Debug, Default)]
pub struct InheritedState {
    pub since: Option<Timestamp>,
    pub approved: bool,
    pub requested: BTreeSet<String>,
    pub components: BTreeSet<String>,
    pub rules: Option<RulesSource>,
    pub commits: BTreeSet<Sha>,
    pub base: Option<Sha>,
    pub min_base: MinBase,
    /// What was asked and not yet acted on.
    pub retry: RetryRequest,
    pub rebuild: BTreeSet<String>,
    pub waivers: Vec<Waiver>,
    pub entries: BTreeMap<Digest, LedgerEntry>,
    /// The definitions in the last plan, if they are known.
    last_plan: Option<BTreeSet<Digest>>,
}

impl InheritedState {
    /// `earlier` are the gates that `own` competes with, oldest first.
    pub fn of<'a>(earlier: impl IntoIterator<Item = &'a GateCheck>, own: &Record) -> Self {
        let mut inherited = Self::default();
        let target_digest = own.subject.key().target_digest;
        for gate in earlier {
            inherited
                .requested
                .extend(gate.record.iter().flat_map(|record| record.requested.clone()));
            match &gate.record {
                _ if gate.mark.key.target_digest != target_digest => {
                    inherited.min_base = MinBase::Unknown
                }
                Some(record) => {
                    inherited.add(record);
                    // A commit can be pushed again, from somewhere else.
                    let base = record.base.clone().filter(|_| record.subject == own.subject);
                    inherited.base = inherited.base.take().or(base);
                }
                None => {}
            }
        }
        inherited.requested.extend(own.requested.iter().cloned());
        inherited.add(own);
        inherited.base = inherited.base.take().or(own.base.clone());
        inherited
    }

    pub fn retry_for(&self, definition: Digest) -> RetryRequest {
        self.entries.get(&definition).map_or(self.retry, |entry| entry.retry.max(self.retry))
    }

    /// Whether the last plan lacked the run, so that we may have cancelled it as surplus.
    pub fn was_dropped(&self, definition: Digest) -> bool {
        self.last_plan.as_ref().is_some_and(|plan| !plan.contains(&definition))
    }

    fn add(&mut self, record: &Record) {
        for waiver in &record.waivers {
            match self.waivers.iter_mut().find(|known| known.is_same(waiver)) {
                Some(known) => known.is_applied |= waiver.is_applied,
                None => self.waivers.push(waiver.clone()),
            }
        }
        self.rebuild.extend(record.rebuild.iter().cloned());
        self.since = Some(self.since.map_or(record.since, |since| since.min(record.since)));
        self.approved |= record.approved;
        self.commits.extend(record.commits.iter().cloned());
        if let Some(min_base) = &record.min_base {
            self.min_base = MinBase::At(min_base.clone());
        }
        if record.rules.is_some() {
            self.rules.clone_from(&record.rules);
            self.components.clear();
        }
        self.components.extend(record.components.iter().cloned());
        self.retry = match (self.retry, record.retry) {
            // A cancellation holds until someone asks again.
            (_, RetryRequest::Cancel)
            | (RetryRequest::Cancel, RetryRequest::Nothing | RetryRequest::Resume) => {
                RetryRequest::Cancel
            }
            _ if record.ledger.is_some() => RetryRequest::Nothing,
            (_, RetryRequest::Retry) => RetryRequest::Retry,
            (before, now) => before.max(now),
        };
        if let Some(ledger) = &record.ledger {
            self.rebuild.clear();
            self.last_plan = (!ledger.is_partial).then(|| ledger.runs.keys().copied().collect());
            for (definition, entry) in &ledger.runs {
                let known = self.entries.entry(*definition).or_default();
                let granted = known.granted.max(entry.granted);
                if entry.attempt >= known.attempt {
                    *known = entry.clone();
                }
                known.granted = granted;
            }
        }
    }
}
