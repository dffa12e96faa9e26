//! Commit statuses.

use octocrab::models;
use serde::Deserialize;

use super::auth::GitHubCredential;
use super::client::GitHub;
use crate::error::Result;
use crate::gate::{CommitStatus, StatusState};
use crate::net::Call;
use crate::sha::Sha;

/// Of 100 names each.
const MOST_PAGES: u64 = 10;

impl GitHub {
    /// An App's checks have a suite of their own, which always counts, so they need no status.
    pub fn is_app(&self) -> bool {
        matches!(self.credential, GitHubCredential::App(_))
    }

    /// The latest of each name. Nothing waits long for them.
    pub async fn statuses(&self, commit: &Sha) -> Result<Vec<(String, CommitStatus)>> {
        #[derive(Deserialize)]
        struct Combined {
            statuses: Vec<ListedStatus>,
        }
        #[derive(Deserialize)]
        struct ListedStatus {
            context: String,
            state: String,
            description: Option<String>,
            target_url: Option<String>,
        }
        let call = Call::get(self.at(&format!("commits/{commit}/status"))).brief();
        let mut statuses = Vec::new();
        for number in 1..=MOST_PAGES {
            let (page, has_more) = self.page::<Combined>(&call, number).await?;
            statuses.extend(page.statuses.into_iter().map(|listed| {
                let state = match &*listed.state {
                    "pending" => StatusState::Pending,
                    "success" => StatusState::Success,
                    _ => StatusState::Failure,
                };
                let description = listed.description.unwrap_or_default();
                (listed.context, CommitStatus { state, description, url: listed.target_url })
            }));
            if !has_more {
                break;
            }
        }
        Ok(statuses)
    }

    /// A second one changes nothing, so it is repeated like a read.
    pub async fn create_status(
        &self,
        commit: &Sha,
        name: &str,
        status: &CommitStatus,
        effort: fn(Call) -> Call,
    ) -> Result<()> {
        let state = match status.state {
            StatusState::Pending => models::StatusState::Pending,
            StatusState::Success => models::StatusState::Success,
            StatusState::Failure => models::StatusState::Failure,
        };
        let call = self.call(async |octocrab, owner, repository| {
            let repository = octocrab.repos(owner, repository);
            let mut request = repository
                .create_status(commit.to_string(), state)
                .context(name.to_owned())
                .description(self.net().log.redact(&status.description));
            if let Some(url) = &status.url {
                request = request.target(url.clone());
            }
            request.send().await
        });
        self.send(effort(call.await?)).await.map(drop)
    }
}
