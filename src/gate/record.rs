//! What a gate remembers. It travels in a hidden comment in the check's text.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::pull::Pull;
use super::subject::Subject;
use super::waiver::Waiver;
use crate::digest::Digest;
use crate::schedule::CancelReason;
use crate::sha::Sha;
use crate::time::{HOUR, earlier, later};

const OPENING: &str = "<!-- dispatch-azure-ci record 1 ";
const CLOSING: &str = " -->";
/// GitHub keeps 65,535 bytes of text, and base64 adds a third.
const MAX_JSON_BYTES: usize = 48_000;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Record {
    pub subject: Subject,
    /// When the first gate for this subject was opened.
    pub since: Timestamp,
    pub owner: Owner,
    pub options: Options,
    /// `None` continues with the rules of the gate before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rules: Option<RulesSource>,
    /// The commits that runs may have been queued for, the latest last.
    #[serde(default, skip_serializing_if = "is_default")]
    pub commits: Vec<Sha>,
    /// What the diff starts from, except for a pull request, whose merge commit says so.
    #[serde(default, skip_serializing_if = "is_default")]
    pub base: Option<Sha>,
    /// The `components` input.
    #[serde(default, rename = "given", skip_serializing_if = "is_default")]
    pub components: BTreeSet<String>,
    /// Components that comments asked for, or `all`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub requested: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub approved: bool,
    #[serde(default, rename = "ask", skip_serializing_if = "is_default")]
    pub retry: RetryRequest,
    /// The target's tip when the pull request was turned to it. An older merge is into the former target.
    #[serde(default, rename = "floor", skip_serializing_if = "is_default")]
    pub min_base: Option<Sha>,
    /// `None` until the runs have been looked for. From then on `retry` is spent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ledger: Option<Ledger>,
    /// How many sweeps in a row found a service away.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stalls: u32,
    /// Of `requested`, what this gate's comment named. It is spent with `retry`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rebuild: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub waivers: Vec<Waiver>,
    /// The pull request's `updated_at` when the gate was opened. A read from before that is stale.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pull_updated: Option<Timestamp>,
    /// When the pull request came to this head and target, on GitHub's clock, if an event has said.
    #[serde(default, skip_serializing_if = "is_default")]
    pub head_since: Option<Timestamp>,
    /// Some runs that were to be cancelled may not have been. A sweep does that once the gate has ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub owes_cancels: bool,
}

/// The job that acts for a gate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Owner {
    pub workflow_run: u64,
    pub attempt: u32,
    /// Tells two jobs of one workflow run apart.
    pub nonce: Digest,
    /// By when it will have stopped waiting.
    pub until: Timestamp,
    /// It has left the gate to the sweep.
    #[serde(default, skip_serializing_if = "is_default")]
    pub detached: bool,
}

impl Owner {
    /// Past its wait, a job may still sit out a rate limit.
    pub const OVERSTAY: Duration = HOUR.saturating_mul(2);

    /// Whether it still has the gate, although its wait ends within `margin` of `now`.
    pub fn is_leaving(&self, now: Timestamp, margin: Duration) -> bool {
        let wait_ends = earlier(self.until, Self::OVERSTAY);
        !self.detached && (earlier(now, margin)..later(now, margin)).contains(&wait_ends)
    }
}

/// The inputs that stay with the gate, whichever job continues it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Options {
    pub per_run_checks: PerRunChecks,
    pub failure_details: DetailLevel,
    pub drafts: Drafts,
    #[serde(default, skip_serializing_if = "is_default")]
    pub since: Since,
}

/// What a push is compared with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Since {
    #[default]
    Previous,
    LastPass,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PerRunChecks {
    Selected,
    All,
    Failed,
    None,
}

/// How much of a failure is shown, most first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DetailLevel {
    Full,
    Names,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Drafts {
    Run,
    Skip,
}

/// Version 1.0 also stored the commit that they were read at. That is ignored, as each merge brings its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RulesSource {
    pub path: String,
    pub source: RulesFrom,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RulesFrom {
    /// The commit being built.
    Built,
    Target,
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

impl Record {
    pub fn new(subject: Subject, since: Timestamp, owner: Owner, options: Options) -> Self {
        Self {
            subject,
            since,
            owner,
            options,
            rules: None,
            commits: Vec::new(),
            base: None,
            components: BTreeSet::new(),
            requested: BTreeSet::new(),
            approved: false,
            retry: RetryRequest::Nothing,
            min_base: None,
            ledger: None,
            stalls: 0,
            rebuild: BTreeSet::new(),
            waivers: Vec::new(),
            pull_updated: None,
            head_since: None,
            owes_cancels: false,
        }
    }

    /// Whether the gate's job saw a later state of the pull request than this.
    pub fn is_ahead_of(&self, pull: &Pull) -> bool {
        pull.updated_at.is_some_and(|read| Some(read) < self.pull_updated)
    }

    pub fn encode(&self) -> String {
        let mut record = self.clone();
        let mut json = serde_json::to_vec(&record).unwrap_or_default();
        while json.len() > MAX_JSON_BYTES
            && let Some(ledger) = record.ledger.as_mut().filter(|ledger| !ledger.runs.is_empty())
        {
            ledger.shrink();
            json = serde_json::to_vec(&record).unwrap_or_default();
        }
        format!("{OPENING}{}{CLOSING}", BASE64_STANDARD.encode(json))
    }

    pub fn decode(text: &str) -> Option<Self> {
        let (encoded, _) = text.split_once(OPENING)?.1.split_once(CLOSING)?;
        serde_json::from_slice(&BASE64_STANDARD.decode(encoded).ok()?).ok()
    }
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
    fn shrink(&mut self) {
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

#[test]
fn every_field_that_release_1_1_added_keeps_its_stored_name() {
    let stored = include_str!("../../tests/fixtures/marks/v1.1-record.json");
    let record: Record = serde_json::from_str(stored).unwrap();
    let stored: serde_json::Value = serde_json::from_str(stored).unwrap();
    assert_eq!(serde_json::to_value(record).unwrap(), stored);
}
