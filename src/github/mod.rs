//! GitHub's REST API for one repository. Replies are read into small types of our own.

mod actions;
mod auth;
mod check_state;
mod checks;
mod client;
mod diff;
mod new_checks;
mod repository;
mod rules_edit;
mod statuses;
mod wire;

use std::rc::Rc;

pub use actions::{ActionsApi, WorkflowRun};
pub use auth::GitHubCredential;
pub use check_state::{CheckState, Output, Progress, Urgency};
pub use checks::{Check, UpdateError};
use client::GitHubClient;
pub use client::RemainingQuota;
pub use diff::Diff;
pub use rules_edit::RulesAt;

use crate::changes::Changes;
use crate::error::Result;
use crate::net::{Base, Net, ServiceClock};

pub struct GitHub {
    client: Rc<GitHubClient>,
    pub actions: ActionsApi,
    pub checks: checks::ChecksApi,
    pub diff: diff::DiffApi,
    pub repository: repository::RepositoryApi,
    pub statuses: statuses::StatusesApi,
}

impl GitHub {
    /// `repository` is `owner/name`.
    pub fn new(net: Rc<Net>, api: Base, repository: &str, credential: GitHubCredential) -> Self {
        let client = Rc::new(GitHubClient::new(net, api, repository, credential));
        Self {
            actions: ActionsApi::new(client.clone()),
            checks: checks::ChecksApi::new(client.clone()),
            diff: diff::DiffApi::new(client.clone()),
            repository: repository::RepositoryApi::new(client.clone()),
            statuses: statuses::StatusesApi::new(client.clone()),
            client,
        }
    }

    pub fn clock(&self) -> &ServiceClock {
        self.client.clock()
    }

    /// `None` where there is no limit.
    pub fn remaining_quota(&self) -> Option<RemainingQuota> {
        self.client.remaining_quota()
    }

    /// An App's checks have a suite of their own, which always counts, so they need no status.
    pub fn is_app(&self) -> bool {
        matches!(self.client.credential, GitHubCredential::App(_))
    }

    /// The names of the rules file at `path`, if `changes` between its two `versions` edit it.
    pub async fn edited_rules_paths(
        &self,
        path: &str,
        changes: &Changes,
        versions: [RulesAt<'_>; 2],
    ) -> Result<Option<Vec<String>>> {
        rules_edit::edited_rules_paths(&self.client, path, changes, versions).await
    }
}
