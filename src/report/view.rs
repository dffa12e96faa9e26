//! A run as it is shown, and the mapping of its status to GitHub's words.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::baseline::Baseline;
use super::details::Details;
use crate::schedule::{Ending, Status};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Success,
    Neutral,
    Failure,
    Cancelled,
    TimedOut,
    ActionRequired,
}

impl Conclusion {
    const ALL: [Self; 6] = [
        Self::Success,
        Self::Neutral,
        Self::Failure,
        Self::Cancelled,
        Self::TimedOut,
        Self::ActionRequired,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::Neutral => "neutral",
            Self::Failure => "failure",
            Self::Cancelled => "cancelled",
            Self::TimedOut => "timed_out",
            Self::ActionRequired => "action_required",
        }
    }

    /// A word that we never write, such as `stale`, is a failure.
    pub fn named(name: &str) -> Self {
        Self::ALL.into_iter().find(|known| known.name() == name).unwrap_or(Self::Failure)
    }

    pub fn passes(self) -> bool {
        matches!(self, Self::Success | Self::Neutral)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    /// `None` while a Jenkins build is in the queue.
    pub id: Option<u64>,
    pub url: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RunView {
    pub status: Status,
    pub link: Option<Link>,
    pub attempt: u32,
    /// The commit that it built, if it is an earlier push's run.
    pub reused_from: Option<String>,
    /// What an unfinished run is doing, in our own words.
    pub activity: Option<String>,
    pub queued_for: Option<Duration>,
    pub ran_for: Option<Duration>,
    pub details: Details,
    /// The gate has ended, so a status that is not final never will be.
    pub is_abandoned: bool,
    pub is_waived: bool,
    /// Azure's own trigger started it.
    pub is_triggered: bool,
}

impl RunView {
    pub fn url(&self) -> Option<&str> {
        self.link.as_ref().map(|link| link.url.as_str())
    }

    /// Whether it has passed, and did not the first time.
    pub fn also_fails_on_target(&self) -> bool {
        self.details.baseline.as_ref().is_some_and(Baseline::explains_all)
    }

    pub fn is_flake(&self) -> bool {
        self.conclusion() == Some(Conclusion::Success) && !self.details.earlier.is_empty()
    }

    /// For its own check.
    pub fn conclusion(&self) -> Option<Conclusion> {
        Some(match &self.status {
            Status::Ended(Ending::Passed | Ending::PassedWithIssues) => Conclusion::Success,
            Status::Ended(Ending::Cancelled) => Conclusion::Cancelled,
            Status::Ended(Ending::TimedOut) => Conclusion::TimedOut,
            Status::Ended(_) => Conclusion::Failure,
            Status::Tolerated(_) | Status::NotRun(_) => Conclusion::Neutral,
            Status::WaitingFor(_) | Status::WaitingForTurn | Status::Unfinished => return None,
        })
    }

    pub fn grade(&self) -> Grade {
        match &self.status {
            Status::Ended(Ending::Passed) => Grade::Success,
            Status::Ended(Ending::PassedWithIssues) | Status::Tolerated(_) => Grade::Warning,
            Status::Ended(_) => Grade::Failed,
            Status::NotRun(_) => Grade::NotRun,
            _ if self.is_abandoned => Grade::NotRun,
            Status::WaitingFor(_) | Status::WaitingForTurn | Status::Unfinished => Grade::Pending,
        }
    }
}

/// Worst first, which is the order of reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grade {
    Failed,
    NotRun,
    Warning,
    Pending,
    Success,
}

impl Grade {
    pub const ALL: [Self; 5] =
        [Self::Failed, Self::NotRun, Self::Warning, Self::Pending, Self::Success];

    /// As in the `runs` output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::NotRun => "not-run",
            Self::Warning => "warning",
            Self::Pending => "pending",
            Self::Success => "success",
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Failed => "❌",
            Self::NotRun => "⚪",
            Self::Warning => "⚠️",
            Self::Pending => "⏳",
            Self::Success => "✅",
        }
    }
}
