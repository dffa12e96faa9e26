//! Commit statuses.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    super::{
        Sender, World,
        git::Sha,
        wire::{Reply, Request},
    },
    GitHub, error,
    tokens::{ACTIONS_APP, Grant},
};

/// How often one context can be written on one commit.
pub const STATUS_LIMIT: usize = 1000;
const DESCRIPTION_LIMIT: usize = 140;

#[derive(Clone, Debug, Default)]
pub struct Status {
    pub id: u64,
    pub commit: Sha,
    pub context: String,
    /// `pending`, `success`, `failure` or `error`.
    pub state: String,
    pub description: String,
    pub target_url: Option<String>,
    pub app: u64,
    pub created_at: Timestamp,
    pub created_by: Sender,
}

impl Status {
    fn is_of(&self, commit: &str, context: &str) -> bool {
        self.commit == commit && self.context.eq_ignore_ascii_case(context)
    }
}

impl GitHub {
    /// The last write wins, whoever made it.
    pub fn status(&self, commit: &str, context: &str) -> Option<&Status> {
        self.statuses.iter().rfind(|it| it.is_of(commit, context))
    }

    /// Stores a status as another App would.
    pub fn add_status(&mut self, commit: &str, context: &str, state: &str) {
        self.store_status(Status {
            commit: commit.into(),
            context: context.into(),
            state: state.into(),
            ..Status::default()
        });
    }

    fn store_status(&mut self, mut status: Status) {
        status.id = self.statuses.len() as u64 + 1;
        self.statuses.push(status);
    }
}

fn forbidden(permission: &str) -> Reply {
    error(403, "Resource not accessible by integration")
        .header("x-accepted-github-permissions", format!("statuses={permission}"))
}

impl World {
    pub(super) fn create_status(&mut self, request: &Request, sha: &str, by: Grant) -> Reply {
        if !by.has_statuses {
            return forbidden("write");
        }
        let body = request.json();
        let text = |key: &str| body[key].as_str().map(str::to_owned);
        let status = Status {
            id: 0,
            commit: sha.into(),
            context: text("context").unwrap_or("default".into()),
            state: text("state").unwrap_or_default(),
            description: text("description").unwrap_or_default(),
            target_url: text("target_url"),
            app: by.app,
            created_at: self.now,
            created_by: request.sender,
        };
        let earlier = self.github.statuses.iter().filter(|it| it.is_of(sha, &status.context));
        let problem = if self.git.find(sha).is_none() {
            "No commit found for SHA"
        } else if !["pending", "success", "failure", "error"].contains(&&*status.state) {
            "state is not included in the list"
        } else if status.description.chars().count() > DESCRIPTION_LIMIT {
            "description is too long (maximum is 140 characters)"
        } else if status.description.chars().any(|it| it.len_utf8() == 4) {
            "description doesn't accept 4-byte Unicode"
        } else if status.target_url.as_ref().is_some_and(|it| !it.starts_with("http")) {
            "target_url must use http(s) scheme"
        } else if earlier.count() >= STATUS_LIMIT {
            "This SHA and context has reached the maximum number of statuses."
        } else {
            self.github.store_status(status);
            return Reply::json(201, self.status_json(self.github.statuses.last().unwrap()));
        };
        let errors = json!([{"resource": "Status", "code": "custom", "message": problem}]);
        Reply::json(422, json!({"message": "Validation Failed", "errors": errors}))
    }

    /// Every write, newest first.
    pub(super) fn list_statuses(&self, request: &Request, name: &str, by: Grant) -> Option<Reply> {
        if !by.has_statuses {
            return Some(forbidden("read"));
        }
        let commit = self.resolve(name)?;
        let newest_first = self.github.statuses.iter().rev();
        let statuses = Vec::from_iter(newest_first.filter(|it| it.commit == commit));
        Some(self.page(request, None, &statuses, |it| self.status_json(it)))
    }

    /// The last write of each context. These do not say who made them.
    pub(super) fn combined_status(
        &self,
        request: &Request,
        name: &str,
        by: Grant,
    ) -> Option<Reply> {
        if !by.has_statuses {
            return Some(forbidden("read"));
        }
        let commit = self.resolve(name)?;
        let is_last =
            |it: &&Status| self.github.status(&commit, &it.context).is_some_and(|s| s.id == it.id);
        let on_commit = self.github.statuses.iter().filter(|it| it.commit == commit);
        let statuses = Vec::from_iter(on_commit.filter(is_last));
        let any = |state: &str| statuses.iter().any(|it| it.state == state);
        let state = if any("failure") || any("error") {
            "failure"
        } else if any("pending") || statuses.is_empty() {
            "pending"
        } else {
            "success"
        };
        let mut reply = self.page(request, Some("statuses"), &statuses, |it| {
            let mut status = self.status_json(it);
            status.as_object_mut().unwrap().remove("creator");
            status
        });
        let mut body: Value = serde_json::from_slice(&reply.body).unwrap();
        body["state"] = state.into();
        body["sha"] = commit.into();
        reply.body = body.to_string().into();
        Some(reply)
    }

    fn status_json(&self, status: &Status) -> Value {
        let login = if status.app == ACTIONS_APP { "github-actions[bot]" } else { "an-app[bot]" };
        json!({
            "id": status.id,
            "context": status.context,
            "state": status.state,
            "description": (!status.description.is_empty()).then_some(&status.description),
            "target_url": status.target_url,
            "created_at": self.github_time(status.created_at),
            "updated_at": self.github_time(status.created_at),
            "creator": {"login": login, "type": "Bot"},
        })
    }
}
