//! What a gate answers for.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::rules::Event;
use crate::sha::Sha;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    PullRequest(u64),
    MergeGroup,
    Push,
    Schedule,
    Manual,
}

impl Origin {
    const PLAIN: [Self; 4] = [Self::MergeGroup, Self::Push, Self::Schedule, Self::Manual];

    pub fn event(self) -> Event {
        match self {
            Self::PullRequest(_) => Event::PullRequest,
            Self::MergeGroup => Event::MergeGroup,
            Self::Push => Event::Push,
            Self::Schedule => Event::Schedule,
            Self::Manual => Event::WorkflowDispatch,
        }
    }

    pub fn pull_request(self) -> Option<u64> {
        match self {
            Self::PullRequest(number) => Some(number),
            _ => None,
        }
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        match text.strip_prefix("pr") {
            Some(number) => number.parse().ok().map(Self::PullRequest),
            None => Self::PLAIN.into_iter().find(|origin| origin.to_string() == text),
        }
    }
}

/// As it stands in marks.
impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PullRequest(number) => write!(out, "pr{number}"),
            Self::MergeGroup => out.write_str("group"),
            Self::Push => out.write_str("push"),
            Self::Schedule => out.write_str("schedule"),
            Self::Manual => out.write_str("manual"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Subject {
    pub origin: Origin,
    /// The commit that the checks go on.
    pub head: Sha,
    /// The ref that is built.
    pub git_ref: String,
    /// The whole name of the target branch, or of what was pushed.
    pub target: String,
    /// Where a pushed ref was, if it existed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Sha>,
    /// Keeps the runs of one scheduled or manual job from standing for the next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workflow_run: Option<u64>,
}

/// A subject as far as marks tell it. Runs and gates with one key stand for each other.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub origin: Origin,
    pub head: Sha,
    /// Of the target, and of the workflow run where that counts.
    pub target_digest: Digest,
}

impl Subject {
    pub fn pull_request(number: u64, head: Sha, target_branch: &str) -> Self {
        Self {
            origin: Origin::PullRequest(number),
            head,
            git_ref: format!("refs/pull/{number}/merge"),
            target: format!("refs/heads/{target_branch}"),
            before: None,
            workflow_run: None,
        }
    }

    pub fn key(&self) -> Key {
        let workflow_run = self.workflow_run.map(|id| id.to_string());
        let target_digest =
            Digest::of([self.target.as_str()].into_iter().chain(workflow_run.as_deref()));
        Key { origin: self.origin, head: self.head.clone(), target_digest }
    }

    /// Whether its gate has a say over runs with this key. Only pull requests supersede their own.
    pub fn answers_for(&self, key: &Key) -> bool {
        key.origin == self.origin && (key.origin.pull_request().is_some() || *key == self.key())
    }

    /// For a merge group, the pull request that it adds: its ref ends in `pr-NUMBER-COMMIT`.
    pub fn queued_pull_request(&self) -> Option<u64> {
        self.git_ref.rsplit_once("/pr-")?.1.split('-').next()?.parse().ok()
    }

    pub fn branch(&self) -> &str {
        let mut prefixes = ["refs/heads/", "refs/tags/"].into_iter();
        prefixes.find_map(|prefix| self.target.strip_prefix(prefix)).unwrap_or(&self.target)
    }
}

impl Key {
    /// Whether only the newer of two gates counts. A pull request has one gate, whatever its target.
    pub fn competes_with(&self, other: &Self) -> bool {
        (self.origin, &self.head) == (other.origin, &other.head)
            && (self.target_digest == other.target_digest || self.origin.pull_request().is_some())
    }
}

/// For people.
impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.origin {
            Origin::PullRequest(number) => write!(out, "#{number} at {}", self.head.short()),
            other => write!(out, "{} at {}", other.event().name(), self.head.short()),
        }
    }
}
