//! What a gate remembers. It travels in a hidden comment in the check's text.

use std::collections::BTreeSet;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::ledger::{Ledger, RetryRequest, is_default};
use super::pull::Pull;
use super::subject::Subject;
use super::waiver::Waiver;
use crate::digest::Digest;
use crate::sha::Sha;
use crate::time::{HOUR, earlier, later};

const OPENING: &str = "<!-- dispatch-azure-ci record 1 ";
const CLOSING: &str = " -->";
/// GitHub keeps 65,535 bytes of text, and base64 adds a third.
const MAX_JSON_BYTES: usize = 48_000;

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

#[test]
fn every_field_that_release_1_1_added_keeps_its_stored_name() {
    let stored = include_str!("../../tests/fixtures/marks/v1.1-record.json");
    let record: Record = serde_json::from_str(stored).unwrap();
    let stored: serde_json::Value = serde_json::from_str(stored).unwrap();
    assert_eq!(serde_json::to_value(record).unwrap(), stored);
}
