//! A repository with real file contents, branches and three-way merges.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use bytes::Bytes;
use sha2::{Digest, Sha256};

use super::wire::digest;

pub type Sha = String;
pub type Files = BTreeMap<String, File>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct File {
    /// `100644`, `100755`, `120000` or, for a submodule, `160000`.
    pub mode: &'static str,
    pub content: Bytes,
}

impl File {
    pub fn new(content: impl AsRef<[u8]>) -> Self {
        Self { mode: "100644", content: Bytes::copy_from_slice(content.as_ref()) }
    }
}

pub struct Commit {
    pub sha: Sha,
    pub parents: Vec<Sha>,
    pub files: Files,
}

pub struct TreeEntry {
    pub name: String,
    pub mode: &'static str,
    pub sha: Sha,
}

pub const FOLDER: &str = "040000";

#[derive(Default)]
pub struct Git {
    /// Parents come before their children.
    commits: Vec<Commit>,
    positions: HashMap<Sha, usize>,
    /// Tips, by branch name without `refs/heads/`.
    pub branches: BTreeMap<String, Sha>,
    roots: HashMap<Sha, Sha>,
    trees: HashMap<Sha, Arc<[TreeEntry]>>,
}

impl Git {
    /// Writes files on a branch. A new branch starts from `main`.
    pub fn commit(&mut self, branch: &str, files: &[(&str, &str)]) -> Sha {
        self.edit(branch, |all| put(all, files))
    }

    /// Commits any change on a branch. A new branch starts from `main`.
    pub fn edit(&mut self, branch: &str, change: impl FnOnce(&mut Files)) -> Sha {
        let parent = self.branches.get(branch).or(self.branches.get("main"));
        let sha = self.child(parent.cloned(), change);
        self.branches.insert(branch.into(), sha.clone());
        sha
    }

    /// A commit on no branch.
    pub fn child(&mut self, parent: Option<Sha>, change: impl FnOnce(&mut Files)) -> Sha {
        let files = parent.as_ref().map(|sha| self.files(sha).clone());
        let mut files = files.unwrap_or_default();
        change(&mut files);
        self.add(parent.into_iter().collect(), files)
    }

    /// A new merge commit on no branch, or `None` if both sides changed one file differently.
    /// An edit on the second side follows a file that the first has moved.
    pub fn merge(&mut self, first: &str, second: &str) -> Option<Sha> {
        let base = self.merge_base(first, second)?;
        let (old, new) = (self.files(base), self.files(second));
        let mut files = self.files(first).clone();
        for path in self.changed(base, second) {
            let is_moved = |(to, file): &(&String, &File)| {
                old.get(path) == Some(*file) && !old.contains_key(*to)
            };
            if let (false, Some(edited)) = (files.contains_key(path), new.get(path))
                && let Some((to, _)) = files.iter().find(is_moved)
            {
                files.insert(to.clone(), edited.clone());
                continue;
            }
            if files.get(path) != old.get(path) && files.get(path) != new.get(path) {
                return None;
            }
            match new.get(path) {
                Some(file) => files.insert(path.into(), file.clone()),
                None => files.remove(path),
            };
        }
        Some(self.add(vec![first.into(), second.into()], files))
    }

    fn add(&mut self, parents: Vec<Sha>, files: Files) -> Sha {
        // Fixtures name commits, so an id must not change with the toolchain's hasher.
        let hash = Sha256::digest(self.commits.len().to_string());
        let sha = Sha::from_iter(hash[..20].iter().map(|byte| format!("{byte:02x}")));
        self.positions.insert(sha.clone(), self.commits.len());
        self.commits.push(Commit { sha: sha.clone(), parents, files });
        sha
    }

    pub fn find(&self, sha: &str) -> Option<&Commit> {
        self.positions.get(sha).map(|&at| &self.commits[at])
    }

    pub fn files(&self, sha: &str) -> &Files {
        &self.commits[self.positions[sha]].files
    }

    pub fn tip(&self, branch: &str) -> Sha {
        self.branches[branch].clone()
    }

    /// The paths whose content or mode differs between two commits.
    pub fn changed(&self, from: &str, to: &str) -> BTreeSet<&str> {
        let (old, new) = (self.files(from), self.files(to));
        old.keys()
            .chain(new.keys())
            .filter(|&path| old.get(path) != new.get(path))
            .map(String::as_str)
            .collect()
    }

    fn history(&self, sha: &str) -> BTreeSet<usize> {
        let mut seen = BTreeSet::new();
        let mut next = vec![self.positions[sha]];
        while let Some(at) = next.pop() {
            if seen.insert(at) {
                next.extend(self.commits[at].parents.iter().map(|it| self.positions[it]));
            }
        }
        seen
    }

    pub fn merge_base(&self, one: &str, other: &str) -> Option<&str> {
        let (one, other) = (self.history(one), self.history(other));
        let newest = one.intersection(&other).last()?;
        Some(&self.commits[*newest].sha)
    }

    /// How many commits `head` has that `base` lacks.
    pub fn ahead(&self, base: &str, head: &str) -> usize {
        self.history(head).difference(&self.history(base)).count()
    }

    pub fn root_tree(&mut self, commit: &str) -> Sha {
        if let Some(sha) = self.roots.get(commit) {
            return sha.clone();
        }
        let files = &self.commits[self.positions[commit]].files;
        let files: Vec<_> = files.iter().map(|(path, it)| (&**path, it)).collect();
        let sha = store_tree(&mut self.trees, &files);
        self.roots.insert(commit.into(), sha.clone());
        sha
    }

    pub fn blob(&self, sha: &str) -> Option<&Bytes> {
        let files = self.commits.iter().flat_map(|commit| commit.files.values());
        files.map(|file| &file.content).find(|content| digest(content) == sha)
    }

    /// A tree of a commit whose root was asked for, as a client must have done to know its name.
    pub fn tree(&self, sha: &str) -> Option<&[TreeEntry]> {
        self.trees.get(sha).map(|entries| &**entries)
    }
}

pub fn put(all: &mut Files, files: &[(&str, &str)]) {
    for (path, content) in files {
        all.insert((*path).into(), File::new(content));
    }
}

fn store_tree(trees: &mut HashMap<Sha, Arc<[TreeEntry]>>, files: &[(&str, &File)]) -> Sha {
    fn folder(path: &str) -> Option<&str> {
        path.split_once('/').map(|(folder, _)| folder)
    }
    let entries: Arc<[TreeEntry]> = files
        .chunk_by(|(one, _), (next, _)| folder(one).is_some() && folder(one) == folder(next))
        .map(|group| {
            let (path, file) = group[0];
            let Some(name) = folder(path) else {
                return TreeEntry {
                    name: path.into(),
                    mode: file.mode,
                    sha: digest(&file.content),
                };
            };
            let inside = group.iter().map(|&(it, file)| (&it[name.len() + 1..], file));
            TreeEntry {
                name: name.into(),
                mode: FOLDER,
                sha: store_tree(trees, &inside.collect::<Vec<_>>()),
            }
        })
        .collect();
    let sha = digest(files);
    trees.insert(sha.clone(), entries);
    sha
}
