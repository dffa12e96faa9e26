//! Pull requests, commits, files and people.

use std::rc::Rc;

use bytes::Bytes;
use octocrab::params::{self, Direction, pulls::Sort};
use serde::Deserialize;

use super::client::GitHubClient;
use super::wire::NAME;
use crate::error::{Result, optional};
use crate::gate::Pull;
use crate::gate::waive_command::Role;
use crate::host::Keep;
use crate::net::Call;
use crate::rules;
use crate::sha::Sha;

#[derive(Deserialize)]
pub(super) struct Object {
    pub sha: Sha,
}

pub struct RepositoryApi {
    client: Rc<GitHubClient>,
}

impl RepositoryApi {
    pub(super) fn new(client: Rc<GitHubClient>) -> Self {
        Self { client }
    }

    pub async fn pull(&self, number: u64) -> Result<Pull> {
        Ok(self.versioned_pull(number).await?.0)
    }

    /// With its ETag. Reading it costs quota whenever that has changed.
    pub async fn versioned_pull(&self, number: u64) -> Result<(Pull, Option<String>)> {
        let call =
            self.client.call(async |it, owner, name| it.pulls(owner, name).get(number).await);
        let reply = self.client.poll(call.await?).await?;
        Ok((reply.json(NAME)?, reply.header("etag").map(str::to_owned)))
    }

    /// A page of the open ones, most recently updated first, and the number of the last page.
    pub async fn open_pulls(&self, page: u64) -> Result<(Vec<Pull>, u64)> {
        let call = self.client.call(async |it, owner, name| {
            let pulls = it.pulls(owner, name);
            let open = pulls.list().state(params::State::Open);
            open.sort(Sort::Updated).direction(Direction::Descending).send().await
        });
        let pulls = self.client.items(&call.await?, page).await?;
        let last = pulls.number_of_pages().map_or(page, u64::from);
        Ok((pulls.items, last))
    }

    /// `None` if there is no such commit.
    pub async fn parents(&self, commit: &Sha) -> Result<Option<Vec<Sha>>> {
        #[derive(Deserialize)]
        struct Commit {
            parents: Vec<Object>,
        }
        let call = Call::get(self.client.at(&format!("git/commits/{commit}")));
        let found = match self.client.get::<Commit>(call).await {
            Err(error) if error.status() == Some(422) => None,
            other => optional(other)?,
        };
        Ok(found.map(|commit| commit.parents.into_iter().map(|parent| parent.sha).collect()))
    }

    /// `name` is whole, as in `refs/heads/main`.
    pub async fn tip(&self, name: &str) -> Result<Option<Sha>> {
        #[derive(Deserialize)]
        struct Reference {
            object: Object,
        }
        let path = format!("git/ref/{}", name.strip_prefix("refs/").unwrap_or(name));
        let reply = optional(self.client.poll(Call::get(self.client.at(&path))).await)?;
        reply.map(|reply| Ok(reply.json::<Reference>(NAME)?.object.sha)).transpose()
    }

    pub async fn default_branch(&self) -> Result<String> {
        #[derive(Deserialize)]
        struct Facts {
            default_branch: String,
        }
        Ok(self
            .client
            .poll(Call::get(self.client.at("")))
            .await?
            .json::<Facts>(NAME)?
            .default_branch)
    }

    /// Cut one byte past the limit, which is enough to refuse it.
    pub async fn rules_file(&self, path: &str, commit: &Sha) -> Result<Option<Bytes>> {
        let call = Call::get(self.client.at(&format!("contents/{path}")))
            .query("ref", commit)
            .header("accept", "application/vnd.github.raw+json")
            .keep(Keep::First(rules::MAX_BYTES + 1));
        Ok(optional(self.client.poll(call).await)?.map(|reply| reply.body))
    }

    /// A custom role counts as the one that it is based on, and maintain shows as write in `permission`.
    pub async fn role(&self, login: &str) -> Result<Role> {
        #[derive(Deserialize)]
        struct Access {
            permission: String,
            role_name: Option<String>,
        }
        let call = Call::get(self.client.at(&format!("collaborators/{login}/permission")));
        let Some(reply) = optional(self.client.poll(call).await)? else { return Ok(Role::Read) };
        let access: Access = reply.json(NAME)?;
        Ok(match (&*access.permission, access.role_name.as_deref()) {
            ("admin", _) => Role::Admin,
            ("maintain", _) | ("write", Some("maintain")) => Role::Maintain,
            ("write", _) => Role::Write,
            _ => Role::Read,
        })
    }

    pub async fn comment(&self, number: u64, body: &str) -> Result<()> {
        let body = self.client.net().log.redact(body);
        let call = self.client.call(async |it, owner, name| {
            it.issues(owner, name).create_comment(number, body).await
        });
        self.client.send(call.await?.creating().brief()).await.map(drop)
    }
}
