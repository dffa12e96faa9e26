//! What a plan is made for: an event, a branch and labels.

use schemars::JsonSchema;

/// The kinds of event that rules can tell apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, JsonSchema)]
#[schemars(rename_all = "snake_case")]
pub enum Event {
    #[default]
    PullRequest,
    MergeGroup,
    Push,
    Schedule,
    WorkflowDispatch,
}

impl Event {
    pub const NAMES: [(&str, Self); 7] = [
        ("pull_request", Self::PullRequest),
        ("pull_request_target", Self::PullRequest),
        ("issue_comment", Self::PullRequest),
        ("merge_group", Self::MergeGroup),
        ("push", Self::Push),
        ("schedule", Self::Schedule),
        ("workflow_dispatch", Self::WorkflowDispatch),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(known, _)| *known == name).map(|(_, event)| *event)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(_, event)| *event == self).map_or("", |(name, _)| name)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Occasion {
    pub event: Event,
    /// The target branch, or the pushed one.
    pub branch: String,
    pub labels: Vec<String>,
}
