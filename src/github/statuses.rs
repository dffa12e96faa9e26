//! Commit statuses.

use std::rc::Rc;

use octocrab::models;
use serde::Deserialize;

use super::client::GitHubClient;
use crate::error::Result;
use crate::gate::{CommitStatus, StatusState};
use crate::net::Call;
use crate::sha::Sha;

/// Of 100 names each.
const MOST_PAGES: u64 = 10;

pub struct StatusesApi {
    client: Rc<GitHubClient>,
}

impl StatusesApi {
    pub(super) fn new(client: Rc<GitHubClient>) -> Self {
        Self { client }
    }

    /// The latest of each name. Nothing waits long for them.
    pub async fn list(&self, commit: &Sha) -> Result<Vec<(String, CommitStatus)>> {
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
        let call = Call::get(self.client.at(&format!("commits/{commit}/status"))).brief();
        let mut statuses = Vec::new();
        for number in 1..=MOST_PAGES {
            let (page, has_more) = self.client.page::<Combined>(&call, number).await?;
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
    pub async fn create(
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
        let call = self.client.call(async |octocrab, owner, repository| {
            let repository = octocrab.repos(owner, repository);
            let mut request = repository
                .create_status(commit.to_string(), state)
                .context(name.to_owned())
                .description(self.client.net().log.redact(&status.description));
            if let Some(url) = &status.url {
                request = request.target(url.clone());
            }
            request.send().await
        });
        self.client.send(effort(call.await?)).await.map(drop)
    }
}
