//! Asking git. Where it fails, its own words are the error.

use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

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
        if let Some(root) = location_in("GIT_WORK_TREE") {
            return Some(Self { root });
        }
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

    fn output(&self, arguments: &[&str]) -> Result<Output> {
        let mut command = Command::new("git");
        // These may be relative to the current folder, and git is run in the root.
        let locations = ["GIT_DIR", "GIT_WORK_TREE"].map(|name| Some((name, location_in(name)?)));
        command.envs(locations.into_iter().flatten());
        let output = command.current_dir(&self.root).args(arguments).stdin(Stdio::null()).output();
        output.map_err(|error| Error::Input(format!("git cannot be run ({error}); install it")))
    }

    pub fn run(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let output = self.output(arguments)?;
        if output.status.success() { Ok(output.stdout) } else { Err(failure(arguments, &output)) }
    }

    /// For a command whose exit status 1 means that there is no answer. Git's own trouble is 128.
    pub fn answer(&self, arguments: &[&str]) -> Result<Option<String>> {
        let output = self.output(arguments)?;
        match output.status.code() {
            Some(0) => Ok(Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())),
            Some(1) => Ok(None),
            _ => Err(failure(arguments, &output)),
        }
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

    /// A user's revision, with a branch's name spelled out in full.
    ///
    /// Git itself prefers a tag to a branch of the same name, and does not look on the remotes for
    /// a branch that was never checked out.
    pub fn qualified(&self, revision: &str) -> Result<String> {
        let (name, steps) = revision.split_at(revision.find(['~', '^']).unwrap_or(revision.len()));
        let branches = ["refs/remotes", "refs/heads"].map(|place| format!("{place}/{name}"));
        for branch in branches {
            if self.has_ref(&branch)? {
                return Ok(branch + steps);
            }
        }
        if self.find_commit(revision)?.is_none() {
            for branch in self.remotes().iter().map(|it| format!("refs/remotes/{it}/{name}")) {
                if name != "HEAD" && self.has_ref(&branch)? {
                    return Ok(branch + steps);
                }
            }
        }
        Ok(revision.to_owned())
    }

    fn has_ref(&self, name: &str) -> Result<bool> {
        Ok(self.answer(&["show-ref", "--verify", "--quiet", "--", name])?.is_some())
    }

    /// As git itself reads the revision.
    pub fn find_commit(&self, revision: &str) -> Result<Option<String>> {
        let commit = format!("{revision}^{{commit}}");
        self.answer(&["rev-parse", "--verify", "--quiet", "--end-of-options", &commit])
    }

    /// The commit that a user's revision names.
    pub fn commit(&self, revision: &str) -> Result<String> {
        self.find_commit(&self.qualified(revision)?)?.ok_or_else(|| {
            let fix = match revision.contains("..") {
                true => "name one revision, not a range",
                false => "check the name, or fetch it",
            };
            Error::Input(format!("git knows no commit {}; {fix}", quoted(revision)))
        })
    }

    /// `upstream` first, as in a fork it is the one that pull requests go to, and then `origin`.
    pub fn remotes(&self) -> Vec<String> {
        let listing = self.line(&["remote"]).unwrap_or_default();
        let mut remotes = Vec::from_iter(listing.lines().map(str::to_owned));
        remotes.sort_by_key(|name| (name != "upstream", name != "origin"));
        remotes
    }

    /// Where the heads, taken as merged, left `base`.
    pub fn merge_base(&self, base: &str, heads: &[&str]) -> Result<String> {
        let commits = [base].into_iter().chain(heads.iter().copied()).map(|it| self.commit(it));
        let commits = commits.collect::<Result<Vec<_>>>()?;
        let arguments = ["merge-base"].into_iter().chain(commits.iter().map(String::as_str));
        self.answer(&Vec::from_iter(arguments))?.ok_or_else(|| {
            Error::Input(format!(
                "{} and {} share no history here; in a shallow clone, run `git fetch --unshallow`, or name another base with --base",
                quoted(base),
                quoted(heads.first().unwrap_or(&""))
            ))
        })
    }

    /// Between two commits, or from one to the working tree with its untracked files.
    /// An edit inside a submodule counts as a change of the submodule.
    pub fn changes(&self, old: &str, new: Option<&str>) -> Result<Changes> {
        let diff = [
            "diff",
            "--name-only",
            "-z",
            "--no-renames",
            "--no-ext-diff",
            "--ignore-submodules=untracked",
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
        let tip = self.commit(revision)?;
        let limit = format!("--max-count={limit}");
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

    /// Whether the index or any commit of any branch has this path.
    pub fn has_known(&self, path: &str) -> Result<bool> {
        let path = format!(":(literal){path}");
        Ok(!self.run(&["ls-files", "--", &path])?.is_empty()
            || !self.run(&["rev-list", "--all", "--max-count=1", "--", &path])?.is_empty())
    }

    /// An empty `commit` means the index.
    pub fn file_at(&self, commit: &str, path: &str) -> Option<Vec<u8>> {
        self.run(&["cat-file", "blob", &format!("{commit}:{path}")]).ok()
    }
}

fn location_in(variable: &str) -> Option<PathBuf> {
    std::path::absolute(std::env::var_os(variable)?).ok()
}

fn failure(arguments: &[&str], output: &Output) -> Error {
    let command = arguments.first().unwrap_or(&"");
    let cause = String::from_utf8_lossy(&output.stderr);
    Error::Input(format!("`git {command}` failed: {}", cause.trim()))
}
