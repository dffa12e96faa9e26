//! Pull requests, commits, files and people.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::json;

use super::{GitHub, NAME};
use crate::error::{Result, optional};
pub use crate::gate::Pull;
use crate::host::Keep;
use crate::net::Call;
use crate::rules;
use crate::sha::Sha;

#[derive(Deserialize)]
pub(super) struct Object {
    pub sha: Sha,
}

impl GitHub {
    pub async fn pull(&self, number: u64) -> Result<Pull> {
        Ok(self.versioned_pull(number).await?.0)
    }

    /// With its ETag. Reading it costs quota whenever that has changed.
    pub async fn versioned_pull(&self, number: u64) -> Result<(Pull, Option<String>)> {
        let reply = self.poll(Call::get(self.at(&format!("pulls/{number}")))).await?;
        Ok((reply.json(NAME)?, reply.header("etag").map(str::to_owned)))
    }

    /// A page of the open ones, most recently updated first, and the number of the last page.
    pub async fn open_pulls(&self, page: u64) -> Result<(Vec<Pull>, u64)> {
        let call = Call::get(self.at("pulls")).query("state", "open").query("sort", "updated");
        let call = call.query("direction", "desc").query("per_page", 100).query("page", page);
        let reply = self.send(call).await?;
        let mut links = reply.header("link").unwrap_or_default().split(',');
        let last = links.find(|link| link.contains("rel=\"last\"")).and_then(|link| {
            link.split(['?', '&', '>']).find_map(|part| part.strip_prefix("page=")?.parse().ok())
        });
        Ok((reply.json(NAME)?, last.unwrap_or(page)))
    }

    /// `None` if there is no such commit.
    pub async fn parents(&self, commit: &Sha) -> Result<Option<Vec<Sha>>> {
        #[derive(Deserialize)]
        struct Commit {
            parents: Vec<Object>,
        }
        let call = Call::get(self.at(&format!("git/commits/{commit}")));
        let found = match self.get::<Commit>(call).await {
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
        let reply = optional(self.poll(Call::get(self.at(&path))).await)?;
        reply.map(|reply| Ok(reply.json::<Reference>(NAME)?.object.sha)).transpose()
    }

    pub async fn default_branch(&self) -> Result<String> {
        #[derive(Deserialize)]
        struct Facts {
            default_branch: String,
        }
        Ok(self.poll(Call::get(self.at(""))).await?.json::<Facts>(NAME)?.default_branch)
    }

    /// Cut one byte past the limit, which is enough to refuse it.
    pub async fn rules_file(&self, path: &str, commit: &Sha) -> Result<Option<Bytes>> {
        let call = Call::get(self.at(&format!("contents/{path}")))
            .query("ref", commit)
            .header("accept", "application/vnd.github.raw+json")
            .keep(Keep::First(rules::MAX_BYTES + 1));
        Ok(optional(self.poll(call).await)?.map(|reply| reply.body))
    }

    pub async fn can_write(&self, login: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct Access {
            permission: String,
        }
        let call = Call::get(self.at(&format!("collaborators/{login}/permission")));
        let Some(reply) = optional(self.poll(call).await)? else { return Ok(false) };
        Ok(matches!(&*reply.json::<Access>(NAME)?.permission, "admin" | "maintain" | "write"))
    }

    pub async fn comment(&self, number: u64, body: &str) -> Result<()> {
        let call = Call::post(self.at(&format!("issues/{number}/comments")));
        self.send(call.json(&self.redacted(json!({ "body": body }))).creating().brief())
            .await
            .map(drop)
    }
}
