//! Commits, refs, trees, comparisons and file contents.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{
    super::{
        World,
        git::{FOLDER, Sha},
        wire::{Reply, Request},
    },
    error,
};

const COMPARED_FILES: usize = 300;

impl World {
    /// The commit that a SHA, a branch or a pull request's ref names.
    pub fn resolve(&self, name: &str) -> Option<Sha> {
        if self.git.find(name).is_some() {
            return Some(name.into());
        }
        let name = name.strip_prefix("refs/").unwrap_or(name);
        if let Some((number, side)) = name.strip_prefix("pull/").and_then(|it| it.split_once('/')) {
            let pull = self.github.pulls.get(&number.parse().ok()?)?;
            return match side {
                "head" => Some(pull.head.clone()),
                "merge" if pull.open => pull.merge(self.now).cloned(),
                _ => None,
            };
        }
        let branch = name.strip_prefix("heads/").unwrap_or(name);
        self.git.branches.get(branch).cloned()
    }

    fn commit_json(&mut self, sha: &str) -> Option<Value> {
        let parents = self.git.find(sha)?.parents.iter();
        let parents: Vec<_> = parents.map(|sha| json!({"sha": sha})).collect();
        Some(json!({"sha": sha, "tree": {"sha": self.git.root_tree(sha)}, "parents": parents}))
    }

    pub(super) fn get_commit(&mut self, sha: &str) -> Option<Reply> {
        Some(Reply::json(200, self.commit_json(sha)?))
    }

    pub(super) fn get_ref(&self, name: &str) -> Option<Reply> {
        let sha = self.resolve(name)?;
        let body = json!({"ref": format!("refs/{name}"), "object": {"type": "commit", "sha": sha}});
        (name.starts_with("heads/") || name.starts_with("pull/")).then(|| Reply::json(200, body))
    }

    pub(super) fn get_tree(&mut self, request: &Request, name: &str) -> Option<Reply> {
        let sha = match self.resolve(name) {
            Some(commit) => self.git.root_tree(&commit),
            None => name.into(),
        };
        let recursive = request.query("recursive").is_some();
        let mut entries = Vec::new();
        self.list_tree(&sha, "", recursive, &mut entries)?;
        let truncated = recursive && entries.len() > self.github.tree_limit;
        if truncated {
            entries.truncate(self.github.tree_limit);
        }
        let mut body = json!({"sha": sha, "truncated": truncated});
        body["tree"] = entries.into();
        Some(Reply::json(200, body))
    }

    fn list_tree(&self, sha: &str, above: &str, deep: bool, into: &mut Vec<Value>) -> Option<()> {
        for entry in self.git.tree(sha)? {
            let path = format!("{above}{}", entry.name);
            let kind = match entry.mode {
                FOLDER => "tree",
                "160000" => "commit",
                _ => "blob",
            };
            into.push(json!({"path": path, "mode": entry.mode, "type": kind, "sha": entry.sha}));
            if deep && entry.mode == FOLDER {
                self.list_tree(&entry.sha, &format!("{path}/"), deep, into)?;
            }
        }
        Some(())
    }

    pub(super) fn compare(&mut self, range: &str) -> Option<Reply> {
        let (base, head) = range.split_once("...")?;
        let (base, head) = (self.resolve(base)?, self.resolve(head)?);
        let Some(common) = self.git.merge_base(&base, &head).map(str::to_owned) else {
            let message = format!("No common ancestor between {base} and {head}.");
            return Some(error(404, &message));
        };
        let (ahead, behind) = (self.git.ahead(&base, &head), self.git.ahead(&head, &base));
        let status = match (ahead, behind) {
            (0, 0) => "identical",
            (_, 0) => "ahead",
            (0, _) => "behind",
            _ => "diverged",
        };
        let [base_tree, common_tree] = [&base, &common].map(|sha| self.git.root_tree(sha));
        let mut body = json!({
            "status": status,
            "ahead_by": ahead,
            "behind_by": behind,
            "total_commits": ahead,
            "base_commit": {"sha": base, "commit": {"tree": {"sha": base_tree}}},
            "merge_base_commit": {"sha": common, "commit": {"tree": {"sha": common_tree}}},
        });
        body["files"] = self.compared_files(&common, &head).into();
        Some(Reply::json(200, body))
    }

    /// A file that went and one with the same content that came are a rename.
    fn compared_files(&self, from: &str, to: &str) -> Vec<Value> {
        let (old, new) = (self.git.files(from), self.git.files(to));
        let (present, mut gone): (Vec<_>, Vec<_>) =
            (self.git.changed(from, to).into_iter()).partition(|&path| new.contains_key(path));
        let mut files = Vec::new();
        for path in present.into_iter().take(COMPARED_FILES) {
            let source = gone.iter().position(|&it| old[it] == new[path]);
            files.push(match (old.contains_key(path), source) {
                (true, _) => json!({"filename": path, "status": "modified"}),
                (false, None) => json!({"filename": path, "status": "added"}),
                (false, Some(at)) => {
                    let source = gone.remove(at);
                    json!({"filename": path, "status": "renamed", "previous_filename": source})
                }
            });
        }
        let removed = |path| json!({"filename": path, "status": "removed"});
        files.extend(gone.into_iter().map(removed));
        files.truncate(COMPARED_FILES);
        files
    }

    pub(super) fn get_blob(&self, sha: &str) -> Option<Reply> {
        Some(Reply::bytes(200, "application/vnd.github.raw", self.git.blob(sha)?.clone()))
    }

    pub(super) fn get_contents(&self, request: &Request, path: &str) -> Option<Reply> {
        let commit = self.resolve(request.query("ref").unwrap_or("main"))?;
        let files = self.git.files(&commit);
        let mut file = files.get(path)?;
        // A symlink is answered with the file that it leads to.
        if file.mode == "120000" {
            let link = url::Url::parse(&format!("file:///{path}")).ok()?;
            let target = link.join(std::str::from_utf8(&file.content).ok()?).ok()?;
            file = files.get(&target.path()[1..])?;
        }
        let content = file.content.clone();
        if request.header("accept").is_some_and(|it| it.contains("raw")) {
            return Some(Reply::bytes(200, "application/vnd.github.raw", content));
        }
        let content = BASE64_STANDARD.encode(content);
        let body = json!({"type": "file", "encoding": "base64", "content": content});
        Some(Reply::json(200, body))
    }
}
