//! What Azure's own triggers give a run, which `run-as: event` gives ours.
//!
//! The REST reference lists `reason` and `triggerInfo`, and does not say that a caller may set them.
//! Ansible's bot does: <https://github.com/ansible/ansibullbot/blob/devel/ansibullbot/ci/azp.py>

use std::collections::BTreeMap;

use super::api::NAME;
use super::build::{Build, HEAD_KEY, PULL_REQUEST_PREFIX};
use crate::gate::Origin;
use crate::net::Base;
use crate::rules::RunAs;
use crate::systems::system::StartRequest;
use crate::text::quoted;

/// In `triggerInfo`, so that a run found after a lost reply can be checked too.
const REASON_KEY: &str = "dispatch-azure-ci.reason";
const VARIABLES_KEY: &str = "dispatch-azure-ci.variables";

pub const WITHOUT_VARIABLES: &str = "set `run-as: event-without-variables`, or turn off \"Limit variables that can be set at queue time\" in the project's settings";

pub struct EventContext {
    pub reason: &'static str,
    pub trigger_info: BTreeMap<String, String>,
    pub variables: BTreeMap<String, String>,
}

impl EventContext {
    /// `None` for a manual run. `repository` is the repository's page.
    pub fn of(request: &StartRequest<'_>, repository: &Base) -> Option<Self> {
        let subject = request.subject;
        let (reason, mut trigger_info, mut variables) = match subject.origin {
            _ if request.run_as == RunAs::Manual => return None,
            Origin::Manual => return None,
            Origin::PullRequest(number) => {
                let (trigger_info, variables) = of_pull_request(number, request, repository);
                ("pullRequest", trigger_info, variables)
            }
            Origin::Push | Origin::MergeGroup => {
                let facts =
                    [("sourceBranch", &*subject.git_ref), ("sourceSha", subject.head.as_str())];
                ("individualCI", prefixed("ci.", facts), BTreeMap::new())
            }
            Origin::Schedule => ("schedule", BTreeMap::new(), BTreeMap::new()),
        };
        if request.run_as == RunAs::EventWithoutVariables {
            variables.clear();
        }
        trigger_info.insert(REASON_KEY.to_owned(), reason.to_owned());
        if !variables.is_empty() {
            trigger_info.insert(VARIABLES_KEY.to_owned(), "sent".to_owned());
        }
        Some(Self { reason, trigger_info, variables })
    }

    /// What the build lacks of this context, if anything.
    pub fn missing_from(&self, build: &Build) -> Option<String> {
        let has_trigger_info =
            self.trigger_info.keys().all(|key| build.trigger_fact(key).is_some());
        missing(build, self.reason, has_trigger_info, !self.variables.is_empty())
    }
}

/// What the build lacks of the context that its own `triggerInfo` says it was queued with.
pub fn missing_context(build: &Build) -> Option<String> {
    let has_variables = build.trigger_fact(VARIABLES_KEY).is_some();
    missing(build, build.trigger_fact(REASON_KEY)?, true, has_variables)
}

fn missing(
    build: &Build,
    reason: &str,
    has_trigger_info: bool,
    wants_variables: bool,
) -> Option<String> {
    let as_manual = "set `run-as: manual`, once the pipeline is safe to run by hand";
    if build.reason() != reason {
        let given = quoted(build.reason());
        Some(format!("{NAME} gave the run the reason {given} instead of `{reason}`; {as_manual}"))
    } else if !has_trigger_info {
        Some(format!("{NAME} dropped the run's `triggerInfo`; {as_manual}"))
    } else if wants_variables && build.target_branch().is_none() {
        Some(format!("{NAME} dropped the variables `{PULL_REQUEST_PREFIX}*`; {WITHOUT_VARIABLES}"))
    } else {
        None
    }
}

/// Its trigger info and variables. The title is left out, since scripts may expand it.
fn of_pull_request(
    number: u64,
    request: &StartRequest<'_>,
    repository: &Base,
) -> (BTreeMap<String, String>, BTreeMap<String, String>) {
    let subject = request.subject;
    let pull = request.pull;
    let word = |is_so: bool| if is_so { "True" } else { "False" };
    // An agent keeps service connections from a fork, so a doubt counts as one.
    let is_fork = word(pull.is_none_or(|pull| pull.is_from_fork()));
    let id = pull.and_then(|pull| pull.id).unwrap_or(number).to_string();
    let number = number.to_string();
    let source_branch = pull.map_or("", |pull| &pull.head.branch);
    let target_branch = subject.branch();
    let facts = [
        ("id", &*id),
        ("number", &number),
        ("sourceBranch", source_branch),
        ("isFork", is_fork),
        ("draft", word(pull.is_some_and(|pull| pull.draft))),
        ("providerId", "github"),
        // We cancel superseded runs ourselves, and may have a use for this one after a push.
        ("autoCancel", "false"),
    ];
    let mut trigger_info = prefixed("pr.", facts);
    trigger_info.insert(HEAD_KEY.to_owned(), subject.head.to_string());
    let variables = [
        ("pullRequestId", &*id),
        ("pullRequestNumber", &number),
        ("mergedAt", ""),
        ("sourceBranch", source_branch),
        ("targetBranch", target_branch),
        ("targetBranchName", target_branch.rsplit('/').next().unwrap_or_default()),
        ("sourceRepositoryUri", repository.url().as_str()),
        ("sourceCommitId", subject.head.as_str()),
        ("isFork", is_fork),
    ];
    (trigger_info, prefixed(PULL_REQUEST_PREFIX, variables))
}

fn prefixed<const N: usize>(prefix: &str, pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.map(|(name, value)| (format!("{prefix}{name}"), value.to_owned())).into()
}
