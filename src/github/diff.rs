//! The files that differ between two commits, however many they are.

use std::collections::BTreeMap;
use std::rc::Rc;

use futures_util::future::try_join;
use serde::Deserialize;

use super::client::GitHubClient;
use super::repository::Object;
use super::wire::NAME;
use crate::changes::{Changes, ChangesError, MAX_FILES};
use crate::error::{Error, Result};
use crate::net::{Call, together};
use crate::sha::Sha;

/// GitHub stops listing here, and does not say so.
const COMPARE_CAP: usize = 300;

pub struct Diff {
    /// The commit that the changes start from.
    pub base: Sha,
    pub changes: Changes,
}

#[derive(Deserialize)]
struct ComparedCommits {
    status: String,
    merge_base_commit: Object,
    #[serde(default)]
    files: Vec<File>,
}

#[derive(Deserialize)]
struct File {
    filename: String,
    previous_filename: Option<String>,
}

#[derive(Default, Deserialize)]
struct GitTree {
    truncated: bool,
    tree: Vec<TreeEntry>,
}

#[derive(Deserialize)]
struct TreeEntry {
    path: String,
    mode: String,
    sha: Sha,
}

/// A folder's two versions. It is missing on one side if it was added or removed.
struct Folder {
    prefix: String,
    versions: [Option<Sha>; 2],
}

impl ComparedCommits {
    /// An empty list is not believed either: it is what a diff that failed would look like.
    fn whole_list(self) -> Option<Result<Changes>> {
        (1..COMPARE_CAP).contains(&self.files.len()).then(|| {
            let names = self
                .files
                .into_iter()
                .flat_map(|file| [Some(file.filename), file.previous_filename]);
            Ok(Changes::new(names.flatten())?)
        })
    }
}

pub struct DiffApi {
    client: Rc<GitHubClient>,
}

impl DiffApi {
    pub(super) fn new(client: Rc<GitHubClient>) -> Self {
        Self { client }
    }

    /// What turns `old` into `new`, whatever their history.
    pub async fn between(&self, old: &Sha, new: &Sha) -> Result<Diff> {
        let listed =
            self.listing(old, new).await?.filter(|found| found.merge_base_commit.sha == *old);
        let changes = match listed.and_then(ComparedCommits::whole_list) {
            Some(changes) => changes?,
            None => self.of_trees(old, new).await?,
        };
        Ok(Diff { base: old.clone(), changes })
    }

    /// What `head` has done since it left `base`.
    pub async fn since_fork(&self, base: &Sha, head: &Sha) -> Result<Diff> {
        let comparison = match self.listing(base, head).await? {
            Some(comparison) => comparison,
            // Files are listed on the first page only, so the second comes even if they are too heavy.
            None => self.client.get(self.compare(base, head).query("page", 2)).await?,
        };
        let base = comparison.merge_base_commit.sha.clone();
        let changes = match comparison.whole_list() {
            Some(changes) => changes?,
            None => self.of_trees(&base, head).await?,
        };
        Ok(Diff { base, changes })
    }

    /// Whether `commit` is `tip` or lies in its history.
    pub async fn is_ancestor(&self, commit: &Sha, tip: &Sha) -> Result<bool> {
        if commit == tip {
            return Ok(true);
        }
        let call = self.compare(tip, commit).query("page", 2);
        let reply = crate::error::optional(self.client.poll(call).await)?;
        let found = reply.map(|reply| reply.json::<ComparedCommits>(NAME)).transpose()?;
        Ok(found.is_some_and(|found| matches!(&*found.status, "behind" | "identical")))
    }

    /// The newest commit that both have in their history.
    pub async fn merge_base(&self, one: &Sha, other: &Sha) -> Result<Sha> {
        let reply = self.client.poll(self.compare(one, other).query("page", 2)).await?;
        Ok(reply.json::<ComparedCommits>(NAME)?.merge_base_commit.sha)
    }

    fn compare(&self, base: &Sha, head: &Sha) -> Call {
        Call::get(self.client.at(&format!("compare/{base}...{head}"))).query("per_page", 1)
    }

    /// `None` when GitHub cannot make it, as with a heavy diff.
    async fn listing(&self, base: &Sha, head: &Sha) -> Result<Option<ComparedCommits>> {
        match self.client.get(self.compare(base, head).limited()).await {
            Err(Error::Refused { .. } | Error::Unavailable(_)) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Reads whole trees where GitHub gives them, and goes down a level where it does not.
    pub async fn of_trees(&self, old: &Sha, new: &Sha) -> Result<Changes> {
        let mut paths = Vec::new();
        let root =
            Folder { prefix: String::new(), versions: [Some(old.clone()), Some(new.clone())] };
        let mut folders = Vec::from_iter((old != new).then_some(root));
        while !folders.is_empty() {
            let batch = folders.split_off(folders.len().saturating_sub(4));
            for found in together(4, batch.iter().map(|folder| self.folder_diff(folder))).await {
                let (files, subfolders) = found?;
                paths.extend(files);
                folders.extend(subfolders);
            }
            if paths.len() > MAX_FILES {
                return Err(ChangesError::TooMany.into());
            }
        }
        Ok(Changes::new(paths)?)
    }

    /// The files that differ, and the folders that are still to be compared.
    async fn folder_diff(&self, folder: &Folder) -> Result<(Vec<String>, Vec<Folder>)> {
        let [old, new] = &folder.versions;
        let both = |deep| try_join(self.tree(old.as_ref(), deep), self.tree(new.as_ref(), deep));
        let mut trees = match both(true).await {
            Err(Error::Unavailable(_)) => None,
            other => Some(other?).filter(|(old, new)| !old.truncated && !new.truncated),
        };
        let is_whole = trees.is_some();
        let (old, new) = match trees.take() {
            Some(trees) => trees,
            None => both(false).await?,
        };
        if old.truncated || new.truncated {
            let folder = crate::text::quoted(&format!("/{}", folder.prefix));
            let message =
                format!("GitHub cannot list all of {folder}; spread its files over subfolders");
            return Err(ChangesError::Unreadable(message).into());
        }
        // A name that is a file on one side and a folder on the other is two things.
        let mut pairs = BTreeMap::<_, [Option<(String, Sha)>; 2]>::new();
        for (side, tree) in [old, new].into_iter().enumerate() {
            for TreeEntry { path, mode, sha } in tree.tree {
                let is_folder = mode.trim_start_matches('0') == "40000";
                let pair = pairs.entry((path, is_folder)).or_default();
                pair[side] = Some((mode, sha));
            }
        }
        let mut files = Vec::new();
        let mut subfolders = Vec::new();
        for ((name, is_folder), pair) in pairs.into_iter().filter(|(_, [old, new])| old != new) {
            let path = format!("{}{name}", folder.prefix);
            if !is_folder {
                files.push(path);
            } else if !is_whole {
                let versions = pair.map(|version| version.map(|(_, sha)| sha));
                subfolders.push(Folder { prefix: path + "/", versions });
            }
        }
        Ok((files, subfolders))
    }

    async fn tree(&self, id: Option<&Sha>, deep: bool) -> Result<GitTree> {
        let Some(id) = id else { return Ok(GitTree::default()) };
        let call = Call::get(self.client.at(&format!("git/trees/{id}")));
        self.client.get(if deep { call.query("recursive", 1).limited() } else { call }).await
    }
}
