//! The part of a gate's record that is about its runs.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::mark::Mark;
use super::observed_run::{ObservedRun, SystemTraits};
use crate::digest::Digest;
use crate::report::Link;
use crate::rules::Job;
use crate::schedule::{CancelReason, Ending, State};
use crate::sha::Sha;

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// What the event behind a gate asks of earlier runs. A later variant outweighs an earlier one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RetryRequest {
    #[default]
    Nothing,
    /// The subject is wanted again, as after reopening: try again what was cancelled.
    Resume,
    /// Try again whatever did not pass.
    Retry,
    Cancel,
}

/// The planned runs, and what their systems cannot tell about them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Ledger {
    /// By definition.
    pub runs: BTreeMap<Digest, LedgerEntry>,
    /// Some entries did not fit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_partial: bool,
    /// Until then there is nothing to do, unless an awaited run ends.
    #[serde(default, skip_serializing_if = "is_default")]
    pub idle_until: Option<Timestamp>,
}

/// The keys are short, so that many entries fit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LedgerEntry {
    /// The latest, or 0.
    #[serde(rename = "a", skip_serializing_if = "is_default")]
    pub attempt: u32,
    /// How many attempts had been made when another was last granted.
    #[serde(rename = "f", skip_serializing_if = "is_default")]
    pub granted: u32,
    #[serde(rename = "i", skip_serializing_if = "is_default")]
    pub id: Option<u64>,
    /// A Jenkins build's number, which is not its id.
    #[serde(rename = "n", skip_serializing_if = "is_default")]
    pub number: Option<u64>,
    /// For a reused run, the head that it was started for and the commit that it built.
    #[serde(rename = "r", skip_serializing_if = "is_default")]
    pub reused: Option<(Sha, Sha)>,
    #[serde(rename = "e", skip_serializing_if = "is_default")]
    pub forced: Option<Forced>,
    #[serde(rename = "p", skip_serializing_if = "is_default")]
    pub passed: Option<Pass>,
    #[serde(rename = "w", skip_serializing_if = "is_default")]
    pub is_awaited: bool,
    /// Its system showed it failed or cancelled, so if it goes on now, someone has restarted it.
    #[serde(rename = "x", skip_serializing_if = "is_default")]
    pub has_stopped: bool,
    #[serde(rename = "c", skip_serializing_if = "is_default")]
    pub cancelled_for: Option<CancelReason>,
    /// As in its mark, should that be lost.
    #[serde(rename = "g", skip_serializing_if = "is_default")]
    pub given: Option<Digest>,
    #[serde(rename = "t", skip_serializing_if = "is_default")]
    pub is_triggered: bool,
    /// What was asked of it while its system was away, and is yet to be granted.
    #[serde(rename = "k", skip_serializing_if = "is_default")]
    pub retry: RetryRequest,
    #[serde(rename = "s", skip_serializing_if = "is_default")]
    pub restarts: u32,
    /// When a triggered run was restarted, which no tag of ours can say.
    #[serde(rename = "q", skip_serializing_if = "is_default")]
    pub restarted: Option<Timestamp>,
    /// Another attempt has to build the latest merge.
    #[serde(rename = "b", skip_serializing_if = "is_default")]
    pub must_rebuild: bool,
    #[serde(rename = "v", skip_serializing_if = "is_default")]
    pub is_waived: bool,
    /// What failed in an earlier attempt, as far as `failure-details` shows it.
    #[serde(rename = "l", skip_serializing_if = "is_default")]
    pub failed_before: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pass {
    Clean,
    WithIssues,
}

/// An ending that the run's system does not show, or may forget.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Forced {
    Cancelled,
    TimedOut,
    Refused(String),
}

impl Ledger {
    /// Whether more has happened since `before` than that runs have passed.
    pub fn differs_beyond_passes(&self, before: &Self) -> bool {
        self.runs.iter().any(|(definition, entry)| {
            let awaited = LedgerEntry { passed: None, is_awaited: true, ..entry.clone() };
            let before = before.runs.get(definition);
            before != Some(entry) && (entry.passed.is_none() || before != Some(&awaited))
        })
    }

    /// Keeps the three quarters that marks on runs could least replace.
    pub(super) fn shrink(&mut self) {
        // These are only for the report, so they go before any entry does.
        if self.runs.values_mut().filter_map(|entry| entry.failed_before.take()).count() > 0 {
            return;
        }
        let mut entries = Vec::from_iter(std::mem::take(&mut self.runs));
        entries.sort_by_key(|(_, entry)| {
            (
                !entry.is_waived,
                entry.forced.is_none(),
                entry.granted == 0,
                entry.reused.is_none(),
                entry.id.is_none(),
            )
        });
        entries.truncate(entries.len() * 3 / 4);
        *self = Self { runs: entries.into_iter().collect(), is_partial: true, idle_until: None };
    }
}

impl LedgerEntry {
    /// The run that it names, which is yet to be observed.
    pub fn run(
        &self,
        job: &Job,
        system: &SystemTraits,
        mut mark: Mark,
        commit: &Sha,
        now: Timestamp,
    ) -> Option<ObservedRun> {
        let id = self.id?;
        let mut commit = commit.clone();
        mark.given = self.given;
        if let Some(reused) = &self.reused {
            (mark.key.head, commit) = reused.clone();
        }
        let number = if system.numbers_builds { self.number } else { Some(id) };
        let link = Link { id: number, url: String::new() };
        let mut run = ObservedRun::new(job.clone(), id, mark, commit, now, link);
        run.state = match self.passed {
            Some(Pass::Clean) => State::Ended(Ending::Passed),
            Some(Pass::WithIssues) => State::Ended(Ending::PassedWithIssues),
            None if self.has_stopped => State::Ended(Ending::Failed(None)),
            None => run.state,
        };
        run.is_triggered = self.is_triggered;
        Some(run)
    }
}
