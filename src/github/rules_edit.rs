//! Whether a diff edits the rules file, which may lie behind a symlink.
//!
//! GitHub answers for a symlink with the content of its target, while a diff names only the target:
//! <https://docs.github.com/en/rest/repos/contents#get-repository-content>

use bytes::Bytes;
use serde::Deserialize;

use super::client::GitHubClient;
use crate::changes::{Changes, link_target};
use crate::error::Result;
use crate::net::Call;
use crate::sha::Sha;

/// The rules file at one commit, as `RepositoryApi::rules_file` gave it.
#[derive(Clone, Copy)]
pub struct RulesAt<'a> {
    pub commit: &'a Sha,
    pub bytes: Option<&'a Bytes>,
}

#[derive(Deserialize)]
struct Listing {
    tree: Vec<ListedFile>,
}

#[derive(Deserialize)]
struct ListedFile {
    path: String,
    mode: String,
    sha: Sha,
    size: Option<usize>,
}

/// The file's names if `changes`, which turn `old` into `new`, edit it. `path` comes first.
/// A diff that leaves the rules alone costs no request.
pub(super) async fn edited_rules_paths(
    github: &GitHubClient,
    path: &str,
    changes: &Changes,
    [old, new]: [RulesAt<'_>; 2],
) -> Result<Option<Vec<String>>> {
    if old.bytes == new.bytes && !changes.contains(path) {
        return Ok(None);
    }
    let mut paths = vec![path.to_owned()];
    if changes.paths().any(|changed| changed != path) {
        for version in [old, new] {
            paths.extend(target(github, path, version).await?);
        }
    }
    Ok(Some(paths))
}

/// Where `path` leads, if it is a symlink.
async fn target(github: &GitHubClient, path: &str, version: RulesAt<'_>) -> Result<Option<String>> {
    let Some(served) = version.bytes else { return Ok(None) };
    let mut id = version.commit.clone();
    let mut is_link = false;
    for name in path.split('/') {
        let listing: Listing = github.get(Call::get(github.at(&format!("git/trees/{id}")))).await?;
        let Some(file) = listing.tree.into_iter().find(|file| file.path == name) else {
            return Ok(None);
        };
        // What git stores for a link is the target's name, so its size is not that of the content.
        is_link = file.mode == "120000" || file.size.is_some_and(|size| size < served.len());
        id = file.sha;
    }
    if !is_link {
        return Ok(None);
    }
    let blob = Call::get(github.at(&format!("git/blobs/{id}")));
    let reply = github.send(blob.header("accept", "application/vnd.github.raw+json")).await?;
    Ok(link_target(path, &String::from_utf8_lossy(&reply.body)))
}
