//! GitHub's REST API, for one repository.

mod actions;
pub mod checks;
mod git_data;
pub mod protection;
pub mod pulls;
pub mod statuses;
pub mod tokens;

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};

use self::{checks::Check, pulls::Pull, statuses::Status, tokens::Grant};
use super::{
    OWNER, REPOSITORY, Service, World,
    job::{Job, JobId},
    wire::{Reply, Request, digest},
};

/// Somebody who can write to the repository.
pub const MAINTAINER: &str = "maintainer";

/// One attempt of a workflow run that holds the action.
pub struct JobRecord {
    pub job: Job,
    pub started_at: Timestamp,
    pub ended: Option<(Timestamp, &'static str)>,
}

pub struct GitHub {
    pub pulls: BTreeMap<u64, Pull>,
    pub checks: Vec<Check>,
    pub statuses: Vec<Status>,
    /// What the action posted, by pull request.
    pub comments: Vec<(u64, String)>,
    /// `admin`, `maintain`, `write`, `triage` or `read`, by login. Everybody else has `none`.
    pub permissions: BTreeMap<String, &'static str>,
    pub jobs: BTreeMap<JobId, JobRecord>,
    /// The inputs that each workflow file declares. Its `run-name` shows their values.
    pub workflows: BTreeMap<String, Vec<String>>,
    /// `/api/v3` on GitHub Enterprise Server.
    pub api_prefix: &'static str,
    /// How long the previous test merge is shown after a pull request changes.
    pub merge_lag: Duration,
    /// How long a pull request is still read as it was before a change.
    pub pull_lag: Duration,
    /// Pull requests as they were until each change.
    pub former_pulls: Vec<(Timestamp, Pull)>,
    /// A recursive tree with more entries than this is truncated.
    pub tree_limit: usize,
    /// Whether a dispatch can answer 200 with the run's id. Older servers answer 204.
    pub dispatch_names_run: bool,
    /// Whether one workflow run may conclude a check that another one made.
    pub later_runs_may_conclude: bool,
    /// A pull request embeds its repository, so its ETag changes with this.
    pub stars: u64,
    pub app_token_life: Duration,
    pub tokens: BTreeMap<String, Grant>,
    pub(super) events: u64,
}

impl Default for GitHub {
    fn default() -> Self {
        Self {
            pulls: BTreeMap::new(),
            checks: Vec::new(),
            statuses: Vec::new(),
            comments: Vec::new(),
            permissions: [(MAINTAINER.into(), "write")].into(),
            jobs: BTreeMap::new(),
            workflows: BTreeMap::new(),
            api_prefix: "",
            merge_lag: Duration::ZERO,
            pull_lag: Duration::ZERO,
            former_pulls: Vec::new(),
            tree_limit: 100_000,
            dispatch_names_run: true,
            later_runs_may_conclude: true,
            stars: 0,
            app_token_life: Duration::from_secs(3600),
            tokens: [(tokens::PERSONAL_TOKEN.into(), Grant::PERSONAL)].into(),
            events: 0,
        }
    }
}

impl GitHub {
    pub fn define_workflow(&mut self, file: &str, inputs: &[&str]) {
        let inputs = inputs.iter().map(|&it| it.into()).collect();
        self.workflows.insert(file.into(), inputs);
    }
}

pub fn error(status: u16, message: &str) -> Reply {
    Reply::json(status, json!({"message": message}))
}

fn not_found() -> Reply {
    error(404, "Not Found")
}

impl World {
    pub fn api_url(&self) -> String {
        format!("{}{}", self.origin(Service::GitHub), self.github.api_prefix)
    }

    fn web_url(&self, path: std::fmt::Arguments) -> String {
        format!("{}/{REPOSITORY}/{path}", self.origin(Service::GitHub))
    }

    pub(super) fn serve_github(&mut self, request: &Request) -> Reply {
        let segments = request.segments();
        if segments == ["oidc", "token"] {
            return self.issue_id_token(request);
        }
        if request.header("user-agent").is_none() {
            return Reply::text(403, "Please make sure your request has a User-Agent header");
        }
        let version = request.header("x-github-api-version");
        if version.is_some_and(|it| it != "2022-11-28") {
            return error(400, "Unsupported API version");
        }
        if !request.uri.path().starts_with(self.github.api_prefix) {
            return not_found();
        }
        let path = &segments[self.github.api_prefix.matches('/').count()..];
        let reply = match (request.method.as_str(), path) {
            ("GET", ["repos", OWNER, "widgets", "installation"]) => self.installation(request),
            ("POST", ["app", "installations", id, "access_tokens"]) => {
                self.issue_app_token(request, id)
            }
            (_, ["repos", OWNER, "widgets", path @ ..]) => match self.grant(request) {
                None => error(401, "Bad credentials"),
                Some(grant) if request.method != "GET" && !grant.may_write => {
                    error(403, "Resource not accessible by integration")
                }
                Some(grant) => {
                    self.serve_repository(request, path, grant).unwrap_or_else(not_found)
                }
            },
            _ => not_found(),
        };
        if request.method != "GET" || reply.status != 200 {
            return reply;
        }
        let etag = format!("W/\"{}\"", digest(&reply.body));
        if request.header("if-none-match") == Some(&etag) {
            return Reply::empty(304).header("etag", etag);
        }
        reply.header("etag", etag)
    }

    fn serve_repository(&mut self, request: &Request, path: &[&str], by: Grant) -> Option<Reply> {
        match (request.method.as_str(), path) {
            ("GET", []) => Some(Reply::json(200, repository_json(OWNER))),
            ("GET", ["pulls"]) => Some(self.list_pulls(request)),
            ("GET", ["pulls", number]) => {
                let pull = self.shown_pull(number.parse().ok()?)?;
                Some(Reply::json(200, self.full_pull_json(pull)))
            }
            ("GET", ["git", "blobs", sha]) => self.get_blob(sha),
            ("GET", ["git", "commits", sha]) => self.get_commit(sha),
            ("GET", ["git", "ref", name @ ..]) => self.get_ref(&name.join("/")),
            ("GET", ["git", "trees", name @ ..]) => self.get_tree(request, &name.join("/")),
            ("GET", ["compare", range @ ..]) => self.compare(&range.join("/")),
            ("GET", ["contents", file @ ..]) => self.get_contents(request, &file.join("/")),
            ("GET", ["collaborators", login, "permission"]) => {
                let role = *self.github.permissions.get(*login).unwrap_or(&"none");
                let permission = match role {
                    "maintain" => "write",
                    "triage" => "read",
                    _ => role,
                };
                let user = json!({"login": login});
                let body = json!({"permission": permission, "role_name": role, "user": user});
                Some(Reply::json(200, body))
            }
            ("GET", ["commits", name @ .., "check-runs"]) => {
                Some(self.list_checks(request, &name.join("/")))
            }
            ("POST", ["statuses", sha]) => Some(self.create_status(request, sha, by)),
            ("GET", ["commits", name @ .., "statuses"]) => {
                self.list_statuses(request, &name.join("/"), by)
            }
            ("GET", ["commits", name @ .., "status"]) => {
                self.combined_status(request, &name.join("/"), by)
            }
            ("POST", ["check-runs"]) => Some(self.create_check(request, by)),
            ("GET", ["check-runs", id]) => self.get_check(id),
            ("PATCH", ["check-runs", id]) => self.update_check(request, id, by),
            ("POST", ["issues", number, "comments"]) => {
                let number = self.github.pulls.get(&number.parse().ok()?)?.number;
                let body = request.json()["body"].as_str()?.to_owned();
                self.github.comments.push((number, body));
                Some(Reply::json(201, json!({"id": self.github.comments.len()})))
            }
            (_, ["actions", path @ ..]) => self.serve_actions(request, path),
            _ => None,
        }
    }

    /// One page of a list, bare or under `key`, with a `Link` to the next.
    fn page<T>(
        &self,
        request: &Request,
        key: Option<&str>,
        items: &[T],
        render: impl Fn(&T) -> Value,
    ) -> Reply {
        let size = request.parsed("per_page").unwrap_or(30).clamp(1, 100);
        let page = request.parsed("page").unwrap_or(1).max(1);
        let shown = items.iter().skip((page - 1) * size).take(size);
        let mut body = Value::Array(shown.map(render).collect());
        if let Some(key) = key {
            let list = std::mem::replace(&mut body, json!({"total_count": items.len()}));
            body[key] = list;
        }
        let reply = Reply::json(200, body);
        if page * size >= items.len() {
            return reply;
        }
        let link = |page: usize, relation| {
            let query = url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs(request.queries().iter().filter(|(key, _)| key != "page"))
                .append_pair("page", &page.to_string())
                .finish();
            let (origin, path) = (self.origin(Service::GitHub), request.uri.path());
            format!("<{origin}{path}?{query}>; rel=\"{relation}\"")
        };
        let links = [link(page + 1, "next"), link(items.len().div_ceil(size), "last")];
        reply.header("link", links.join(", "))
    }
}

pub(super) fn repository_json(owner: &str) -> Value {
    json!({
        "id": if owner == OWNER { 77 } else { 78 },
        "name": "widgets",
        "full_name": format!("{owner}/widgets"),
        "owner": {"login": owner},
        "fork": owner != OWNER,
        "default_branch": "main",
    })
}
