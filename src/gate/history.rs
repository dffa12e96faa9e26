//! What a gate takes over from the gates before it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::mark::CheckMark;
use super::record::{LedgerEntry, Record, RetryRequest, RulesSource};
use crate::digest::Digest;
use crate::report::Conclusion;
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
    pub entries: BTreeMap<Digest, LedgerEntry>,
    /// The definitions in the last plan, if they are known.
    pub last_plan: Option<BTreeSet<Digest>>,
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

    fn add(&mut self, record: &Record) {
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
