//! Pull requests and their test merges.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    super::{
        OWNER, World,
        git::{Files, Sha, put},
        wire::{Reply, Request},
    },
    MAINTAINER, repository_json,
};

#[derive(Clone, Debug)]
pub struct Pull {
    pub number: u64,
    pub title: String,
    pub head: Sha,
    pub branch: String,
    /// Who owns the head's repository. Anybody but [`OWNER`] has a fork.
    pub owner: String,
    pub target: String,
    pub open: bool,
    pub draft: bool,
    pub labels: Vec<String>,
    pub updated_at: Timestamp,
    /// The pull requests of its stack, from the bottom. Empty if it is in none.
    pub stack: Vec<u64>,
    /// Each test merge, from when it is shown. `None` is a conflict.
    pub merges: Vec<(Timestamp, Option<Sha>)>,
}

impl Pull {
    /// Where the merge ref points. It lingers through a conflict.
    pub fn merge(&self, now: Timestamp) -> Option<&Sha> {
        let shown = self.merges.iter().rev().filter(|(from, _)| *from <= now);
        shown.flat_map(|(_, sha)| sha).next()
    }

    pub fn mergeable(&self, now: Timestamp) -> Option<bool> {
        let (from, sha) = self.merges.last()?;
        (*from <= now).then_some(sha.is_some())
    }
}

impl World {
    /// Opens a pull request into `main` that writes these files, and returns its number.
    pub fn open_pull(&mut self, files: &[(&str, &str)]) -> u64 {
        self.open_pull_from(OWNER, "main", |all| put(all, files))
    }

    pub fn open_fork_pull(&mut self, owner: &str, files: &[(&str, &str)]) -> u64 {
        self.open_pull_from(owner, "main", |all| put(all, files))
    }

    pub fn open_pull_from(
        &mut self,
        owner: &str,
        target: &str,
        change: impl FnOnce(&mut Files),
    ) -> u64 {
        let number = self.github.pulls.len() as u64 + 1;
        let pull = Pull {
            number,
            title: format!("Change {number}"),
            head: self.git.tip(target),
            branch: format!("change-{number}"),
            owner: owner.into(),
            target: target.into(),
            open: true,
            draft: false,
            labels: Vec::new(),
            updated_at: self.now,
            stack: Vec::new(),
            merges: Vec::new(),
        };
        self.github.pulls.insert(number, pull);
        self.push_edit(number, change);
        number
    }

    /// Opens a pull request into another's branch. It is in no stack until [`Self::stack`] says so.
    pub fn open_pull_above(&mut self, lower: u64, files: &[(&str, &str)]) -> u64 {
        let target = self.pull(lower).branch.clone();
        self.open_pull_from(OWNER, &target, |all| put(all, files))
    }

    /// Makes a stack of these pull requests, from the bottom, and remakes their test merges.
    pub fn stack(&mut self, numbers: &[u64]) {
        for &number in numbers {
            self.edit_pull(number).stack = numbers.to_vec();
        }
        for &number in numbers.iter().skip(1) {
            self.remake_merge(number);
        }
    }

    /// The branch that a pull request lands in: its target, or its stack's.
    pub fn trunk(&self, number: u64) -> String {
        self.pull(*self.pull(number).stack.first().unwrap_or(&number)).target.clone()
    }

    pub fn pull(&self, number: u64) -> &Pull {
        &self.github.pulls[&number]
    }

    /// Changes labels, the title, the draft state or whether it is open.
    pub fn edit_pull(&mut self, number: u64) -> &mut Pull {
        let pull = self.github.pulls.get_mut(&number).unwrap();
        if !self.github.pull_lag.is_zero() && !pull.merges.is_empty() {
            self.github.former_pulls.push((self.now, pull.clone()));
        }
        pull.updated_at = self.now;
        pull
    }

    pub(super) fn shown_pull(&self, number: u64) -> Option<&Pull> {
        let mut former = self.github.former_pulls.iter();
        let former = former
            .find(|(until, it)| it.number == number && self.now < *until + self.github.pull_lag);
        former.map(|(_, pull)| pull).or(self.github.pulls.get(&number))
    }

    /// Pushes a commit that writes these files, and returns the new head.
    pub fn push(&mut self, number: u64, files: &[(&str, &str)]) -> Sha {
        self.push_edit(number, |all| put(all, files))
    }

    pub fn push_edit(&mut self, number: u64, change: impl FnOnce(&mut Files)) -> Sha {
        let head = self.git.child(Some(self.pull(number).head.clone()), change);
        self.force_push(number, &head);
        head
    }

    pub fn force_push(&mut self, number: u64, head: &str) {
        self.edit_pull(number).head = head.into();
        let pull = &self.github.pulls[&number];
        if pull.owner == OWNER {
            self.git.branches.insert(pull.branch.clone(), head.into());
        }
        self.remake_merge(number);
    }

    pub fn retarget(&mut self, number: u64, target: &str) {
        self.edit_pull(number).target = target.into();
        self.remake_merge(number);
    }

    /// Merges the head into the target's tip again. Moving the target does not do this by itself.
    /// Above the bottom of a stack, the first parent is the lower pull request's test merge.
    pub fn remake_merge(&mut self, number: u64) {
        let pull = self.pull(number);
        let base = match pull.stack.iter().take_while(|&&it| it != number).last() {
            Some(&lower) => self.pull(lower).merges.last().and_then(|(_, merge)| merge.clone()),
            None => Some(self.git.tip(&pull.target)),
        };
        let pull = self.github.pulls.get_mut(&number).unwrap();
        let merge = base.and_then(|base| self.git.merge(&base, &pull.head));
        pull.merges.push((self.now + self.github.merge_lag, merge));
    }

    pub(super) fn list_pulls(&self, request: &Request) -> Reply {
        let state = request.query("state").unwrap_or("open");
        let all = self.github.pulls.values();
        let mut pulls: Vec<_> = all
            .filter(|pull| state == "all" || pull.open == (state == "open"))
            .filter(|pull| request.admits("base", &pull.target))
            .filter(|pull| request.admits("head", &format!("{}:{}", pull.owner, pull.branch)))
            .collect();
        let by_update = request.query("sort") == Some("updated");
        if by_update {
            pulls.sort_by_key(|pull| pull.updated_at);
        }
        let default = if by_update { "asc" } else { "desc" };
        if request.query("direction").unwrap_or(default) == "desc" {
            pulls.reverse();
        }
        self.page(request, None, &pulls, |pull| self.pull_json(pull))
    }

    /// A pull request as lists show it.
    fn pull_json(&self, pull: &Pull) -> Value {
        let author = match &*pull.owner {
            OWNER => MAINTAINER,
            owner => owner,
        };
        let labels: Vec<_> = pull.labels.iter().map(|it| json!({"name": it})).collect();
        let mut json = json!({
            "id": pull.number + 5000,
            "number": pull.number,
            "title": pull.title,
            "state": if pull.open { "open" } else { "closed" },
            "draft": pull.draft,
            "labels": labels,
            "user": {"login": author},
            "html_url": self.web_url(format_args!("pull/{}", pull.number)),
            "updated_at": self.github_time(pull.updated_at),
            "closed_at": (!pull.open).then(|| self.github_time(pull.updated_at)),
            "merge_commit_sha": pull.merge(self.now),
            "head": {"sha": pull.head, "ref": pull.branch, "user": {"login": pull.owner}},
            "base": {"sha": self.git.branches.get(&pull.target), "ref": pull.target},
        });
        json["head"]["repo"] = repository_json(&pull.owner);
        json["base"]["repo"] = repository_json(OWNER);
        json["base"]["repo"]["stargazers_count"] = self.github.stars.into();
        json["stack"] = self.stack_json(pull).into();
        json
    }

    fn stack_json(&self, pull: &Pull) -> Option<Value> {
        let position = pull.stack.iter().position(|&it| it == pull.number)? + 1;
        let base = &self.trunk(pull.number);
        Some(json!({
            "id": pull.stack[0],
            "number": pull.stack[0],
            "size": pull.stack.len(),
            "position": position,
            "base": {"ref": base, "sha": self.git.branches.get(base)},
        }))
    }

    pub fn full_pull_json(&self, pull: &Pull) -> Value {
        let mut json = self.pull_json(pull);
        let mergeable = pull.mergeable(self.now).filter(|_| pull.open);
        json["merged"] = false.into();
        json["mergeable"] = mergeable.into();
        json["mergeable_state"] = match mergeable {
            None => "unknown",
            Some(true) => "blocked",
            Some(false) => "dirty",
        }
        .into();
        json
    }
}
