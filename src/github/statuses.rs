//! Commit statuses.

use std::cell::Cell;
use std::rc::Rc;

use octocrab::models;
use serde::Deserialize;

use super::client::{GitHubClient, is_not_from_github};
use crate::error::Result;
use crate::gate::{CommitStatus, StatusState};
use crate::net::{Call, Reply};
use crate::sha::Sha;

/// Of 100 names each.
const MOST_PAGES: u64 = 10;

pub struct StatusesApi {
    client: Rc<GitHubClient>,
    has_written: Cell<bool>,
}

impl StatusesApi {
    pub(super) fn new(client: Rc<GitHubClient>) -> Self {
        Self { client, has_written: Cell::new(false) }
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

    /// A second one changes nothing, so it is repeated like a read. `false` if the token may write none.
    pub async fn create(
        &self,
        commit: &Sha,
        name: &str,
        status: &CommitStatus,
        effort: fn(Call) -> Call,
    ) -> Result<bool> {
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
        match self.client.send(effort(call.await?).doubting(is_stray_refusal)).await {
            Err(error) if matches!(error.status(), Some(403 | 404)) && !self.has_written.get() => {
                Ok(false)
            }
            written => {
                written?;
                self.has_written.set(true);
                Ok(true)
            }
        }
    }
}

/// GitHub answers a missing permission with a 403 in JSON.
fn is_stray_refusal(reply: &Reply) -> bool {
    let is_gateways = reply.status == 403 && !reply.value().is_object();
    reply.status == 404 || is_gateways || is_not_from_github(reply)
}
