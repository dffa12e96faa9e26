//! A pull request, as GitHub's API and its events show it.

use jiff::Timestamp;
use serde::Deserialize;

use super::subject::Subject;
use crate::sha::Sha;

#[derive(Clone, Debug, Deserialize)]
pub struct Pull {
    pub id: Option<u64>,
    pub number: u64,
    state: String,
    #[serde(default)]
    pub draft: bool,
    #[serde(default)]
    labels: Vec<Label>,
    pub head: Side,
    pub base: Side,
    /// `None` while GitHub works it out.
    pub mergeable: Option<bool>,
    merge_commit_sha: Option<String>,
    pub updated_at: Option<Timestamp>,
    stack: Option<Stack>,
}

/// <https://docs.github.com/en/pull-requests/reference/stacked-pull-requests>
#[derive(Clone, Debug, Deserialize)]
struct Stack {
    base: StackBase,
}

#[derive(Clone, Debug, Deserialize)]
struct StackBase {
    #[serde(rename = "ref")]
    branch: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Side {
    pub sha: Sha,
    #[serde(rename = "ref")]
    pub branch: String,
    /// `None` once a fork is deleted.
    repo: Option<SideRepository>,
}

#[derive(Clone, Debug, Deserialize)]
struct SideRepository {
    full_name: String,
}

#[derive(Clone, Debug, Deserialize)]
struct Label {
    name: String,
}

/// How a subject has been left behind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Superseded {
    Closed,
    Pushed,
    Retargeted,
    Gone,
    LeftQueue,
}

impl Superseded {
    pub fn title(self) -> &'static str {
        match self {
            Self::Closed => "The pull request was closed",
            Self::Pushed => "A newer commit was pushed",
            Self::Retargeted => "The target branch was changed",
            Self::Gone => "The pull request is gone",
            Self::LeftQueue => "The merge group has left the queue",
        }
    }
}

impl Pull {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn subject(&self) -> Subject {
        Subject::pull_request(self.number, self.head.sha.clone(), &self.base.branch)
    }

    /// How it has left the subject behind, if it has.
    pub fn supersedes(&self, subject: &Subject) -> Option<Superseded> {
        if !self.is_open() {
            Some(Superseded::Closed)
        } else if self.head.sha != subject.head {
            Some(Superseded::Pushed)
        } else if self.base.branch != subject.branch() {
            Some(Superseded::Retargeted)
        } else {
            None
        }
    }

    /// The branch that it lands in: its stack's base, or else its target.
    pub fn trunk(&self) -> &str {
        self.stack.as_ref().map_or(&self.base.branch, |stack| &stack.base.branch)
    }

    /// Whether its target is the branch of a pull request below it in a stack.
    pub fn is_upper_layer(&self) -> bool {
        self.trunk() != self.base.branch
    }

    /// Whether this is from before `other`. GitHub's API can lag behind its events, and behind itself.
    pub fn is_older_than(&self, other: &Self) -> bool {
        self.updated_at.zip(other.updated_at).is_some_and(|(own, other)| own < other)
    }

    /// An event's copy, in which the merge may still be the previous push's.
    pub fn without_merge(&self) -> Self {
        Self { mergeable: None, merge_commit_sha: None, ..self.clone() }
    }

    /// In order.
    pub fn labels(&self) -> Vec<String> {
        let mut names = Vec::from_iter(self.labels.iter().map(|label| label.name.clone()));
        names.sort();
        names
    }

    pub fn merge(&self) -> Option<Sha> {
        Sha::parse(self.merge_commit_sha.as_ref()?)
    }

    pub fn is_from_fork(&self) -> bool {
        let names = self.head.repo.as_ref().zip(self.base.repo.as_ref());
        names.is_none_or(|(head, base)| !head.full_name.eq_ignore_ascii_case(&base.full_name))
    }

    pub fn head_owner(&self) -> Option<&str> {
        self.head.repo.as_ref()?.full_name.split('/').next()
    }
}
