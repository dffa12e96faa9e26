//! The local repository, read by running git.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::changes::Changes;
use crate::error::{Error, Result};
use crate::text::quoted;

pub struct Git {
    pub root: PathBuf,
}

/// The last commits of a branch, newest first.
pub struct History {
    /// Each commit after what it changed: its first parent, or the empty tree.
    pub steps: Vec<(String, String)>,
    /// Whether a shallow clone ended it early.
    pub is_cut_short: bool,
}

impl Git {
    /// The repository that holds the current folder. This runs no program, so it works without git.
    pub fn discover() -> Option<Self> {
        let here = std::env::current_dir().ok()?;
        let root = here.ancestors().find(|folder| folder.join(".git").exists())?;
        Some(Self { root: root.to_owned() })
    }

    pub fn required() -> Result<Self> {
        Self::discover().ok_or_else(|| {
            Error::Input(
                "this folder is not in a git repository; run the command in your checkout".into(),
            )
        })
    }

    pub fn run(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let output = Command::new("git")
            .current_dir(&self.root)
            .args(arguments)
            .stdin(Stdio::null())
            .output();
        let output = output
            .map_err(|error| Error::Input(format!("git cannot be run ({error}); install it")))?;
        if !output.status.success() {
            let cause = String::from_utf8_lossy(&output.stderr);
            return Err(Error::Input(format!(
                "`git {}` failed: {}",
                arguments.first().unwrap_or(&""),
                cause.trim()
            )));
        }
        Ok(output.stdout)
    }

    pub fn line(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(arguments)?).trim().to_owned())
    }

    /// The output of a command that was given `-z`.
    pub fn names(&self, arguments: &[&str]) -> Result<Vec<String>> {
        let output = self.run(arguments)?;
        let names = output.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        Ok(names
            .map(|name| String::from_utf8_lossy(name).trim_end_matches('/').to_owned())
            .collect())
    }

    /// The commit that a user's revision names.
    pub fn commit(&self, revision: &str) -> Result<String> {
        self.line(&["rev-parse", "--git-dir"])?;
        let found = self.line(&[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ]);
        found.map_err(|_| {
            Error::Input(format!(
                "git knows no commit {}; check the name, or fetch it",
                quoted(revision)
            ))
        })
    }

    /// `upstream` first, as in a fork it is the one that pull requests go to, and then `origin`.
    pub fn remotes(&self) -> Vec<String> {
        let listing = self.line(&["remote"]).unwrap_or_default();
        let mut remotes = Vec::from_iter(listing.lines().map(str::to_owned));
        remotes.sort_by_key(|name| (name != "upstream", name != "origin"));
        remotes
    }

    /// The revision of the default branch, such as `origin/main`.
    pub fn default_branch(&self) -> Option<String> {
        let from_remote = |remote| {
            self.line(&[
                "symbolic-ref",
                "--quiet",
                "--short",
                &format!("refs/remotes/{remote}/HEAD"),
            ])
            .ok()
        };
        let usual = [
            "origin/main",
            "origin/master",
            "origin/develop",
            "main",
            "master",
            "develop",
            "trunk",
        ]
        .map(str::to_owned);
        ["upstream", "origin"]
            .into_iter()
            .filter_map(from_remote)
            .chain(usual)
            .find(|name| self.commit(name).is_ok())
    }

    /// The branch that a revision names, if it names one.
    pub fn branch_named(&self, revision: &str) -> Option<String> {
        let name = self
            .line(&["rev-parse", "--verify", "--abbrev-ref", "--end-of-options", revision])
            .ok()?;
        Some(name).filter(|name| !name.is_empty() && name != "HEAD")
    }

    pub fn merge_base(&self, base: &str, head: &str) -> Result<String> {
        self.line(&["merge-base", &self.commit(base)?, &self.commit(head)?]).map_err(|_| {
            Error::Input(format!(
                "{} and {} share no history here; in a shallow clone, run `git fetch --unshallow`",
                quoted(base),
                quoted(head)
            ))
        })
    }

    /// Between two commits, or from one to the working tree with its untracked files.
    pub fn changes(&self, old: &str, new: Option<&str>) -> Result<Changes> {
        let diff = [
            "diff",
            "--name-only",
            "-z",
            "--no-renames",
            "--no-ext-diff",
            "--ignore-submodules=dirty",
            old,
        ];
        let mut names = self.names(&Vec::from_iter(diff.into_iter().chain(new).chain(["--"])))?;
        if new.is_none() {
            names.extend(self.names(&["ls-files", "-z", "--others", "--exclude-standard"])?);
        }
        Ok(Changes::new(names)?)
    }

    /// What the index holds. A submodule is one name.
    pub fn tracked_files(&self) -> Result<Changes> {
        Ok(Changes::new(self.names(&["ls-files", "-z"])?)?)
    }

    pub fn tracked_and_new_files(&self) -> Result<Changes> {
        let listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
        Ok(Changes::new(self.names(&listing)?)?)
    }

    pub fn history(&self, revision: &str, limit: u32) -> Result<History> {
        let (tip, limit) = (self.commit(revision)?, format!("--max-count={limit}"));
        let listing =
            self.line(&["rev-list", "--first-parent", "--parents", &limit, &tip, "--"])?;
        let mut history = History { steps: Vec::new(), is_cut_short: false };
        for line in listing.lines() {
            let mut ids = line.split(' ').map(str::to_owned);
            let commit = ids.next().unwrap_or_default();
            let before = match ids.next() {
                Some(parent) => parent,
                // A shallow clone hides the parent, and the commit would seem to add every file.
                None if self.line(&["rev-parse", "--is-shallow-repository"])? == "true" => {
                    history.is_cut_short = true;
                    break;
                }
                None => self.line(&["hash-object", "-t", "tree", "--stdin"])?,
            };
            history.steps.push((before, commit));
        }
        Ok(history)
    }

    /// An empty `commit` means the index.
    pub fn file_at(&self, commit: &str, path: &str) -> Option<Vec<u8>> {
        self.run(&["cat-file", "blob", &format!("{commit}:{path}")]).ok()
    }
}

/// A branch's own name, without `refs/heads/` or a usual remote.
pub fn short_branch(revision: &str) -> &str {
    let prefixes = ["refs/heads/", "origin/", "upstream/"];
    prefixes.iter().find_map(|prefix| revision.strip_prefix(prefix)).unwrap_or(revision)
}

/// A file's path from `root` with forward slashes, if it lies beneath it.
pub fn path_within(root: &Path, file: &Path) -> Option<String> {
    let file = std::path::absolute(file).ok()?;
    // A link is a file to git, so the last name is not resolved.
    let resolved = match (file.parent(), file.file_name()) {
        (Some(folder), Some(name)) => folder.canonicalize().ok()?.join(name),
        _ => file.canonicalize().ok()?,
    };
    let relative = resolved.strip_prefix(root.canonicalize().ok()?).ok()?;
    Some(Vec::from_iter(relative.iter().map(|part| part.to_string_lossy())).join("/"))
}
