//! Check runs.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    super::{
        Sender, World,
        git::Sha,
        wire::{Reply, Request, whole_seconds},
    },
    GitHub, error,
    protection::Required,
    tokens::{ACTIONS_APP, Grant},
};

const FIRST_ID: u64 = 50_000_000_001;
const TEXT_LIMIT: usize = 65_535;
const NAME_LIMIT: usize = 255;
const CONCLUSIONS: [&str; 7] =
    ["success", "neutral", "skipped", "failure", "cancelled", "timed_out", "action_required"];

#[derive(Clone, Debug, Default)]
pub struct Check {
    pub id: u64,
    pub name: String,
    pub commit: Sha,
    pub app: u64,
    pub external_id: String,
    pub status: String,
    pub conclusion: Option<String>,
    pub title: String,
    pub summary: String,
    pub text: String,
    pub details_url: Option<String>,
    pub annotations: Vec<Value>,
    pub started_at: Timestamp,
    pub completed_at: Option<Timestamp>,
    pub created_at: Timestamp,
    pub created_by: Sender,
    /// The workflow run whose `GITHUB_TOKEN` made it.
    pub run_id: Option<u64>,
    /// The workflow run whose suite it joined: the oldest on the commit, whichever job made it.
    pub suite: Option<u64>,
}

impl Check {
    /// Its conclusion, or else its status.
    pub fn state(&self) -> &str {
        self.conclusion.as_deref().unwrap_or(&self.status)
    }

    /// Whether a branch protection that requires this check would allow the merge.
    pub fn lets_through(&self) -> bool {
        CONCLUSIONS[..3].contains(&self.state())
    }

    /// What it says to a branch protection that counts it.
    pub fn as_required(&self) -> Required {
        match self.conclusion {
            None => Required::Pending,
            Some(_) if self.lets_through() => Required::Passed,
            Some(_) => Required::Failed,
        }
    }

    /// As deleting its workflow run does. It is then on no commit.
    pub fn delete(&mut self) {
        self.commit.clear();
    }

    fn apply(&mut self, body: &Value, now: Timestamp) {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let time = |value: &Value| value.as_str()?.parse().ok().map(whole_seconds);
        if let Some(name) = text(&body["name"]) {
            self.name = name;
        }
        if let Some(external_id) = text(&body["external_id"]) {
            self.external_id = external_id;
        }
        if self.app != ACTIONS_APP {
            self.details_url = text(&body["details_url"]).or(self.details_url.take());
        }
        self.started_at = time(&body["started_at"]).unwrap_or(self.started_at);
        if let Some(conclusion) = text(&body["conclusion"]) {
            self.conclusion = Some(conclusion);
            self.status = "completed".into();
            self.completed_at = time(&body["completed_at"]).or(Some(now));
        } else if let (None, Some(status)) = (&self.conclusion, text(&body["status"])) {
            // A completed check accepts a request to reopen it, and stays as it is.
            self.status = status;
        }
        if let Some(output) = body.get("output") {
            [self.title, self.summary, self.text] =
                ["title", "summary", "text"].map(|key| text(&output[key]).unwrap_or_default());
            self.text.truncate(self.text.floor_char_boundary(TEXT_LIMIT));
            self.annotations.extend_from_slice(annotations(body));
        }
    }
}

impl GitHub {
    /// The newest check of this name on a commit.
    pub fn check(&self, commit: &str, name: &str) -> Option<&Check> {
        let mut newest_first = self.checks.iter().rev();
        newest_first.find(|check| check.commit == commit && check.name == name)
    }

    /// The newest check of each name on a commit, in the order of creation.
    pub fn latest_checks(&self, commit: &str) -> Vec<&Check> {
        let is_latest = |it: &&Check| self.check(commit, &it.name).is_some_and(|c| c.id == it.id);
        let on_commit = self.checks.iter().filter(|it| it.commit == commit);
        on_commit.filter(is_latest).collect()
    }

    /// Stores a check and gives it an id. Tests call this to play another App.
    pub fn add_check(&mut self, mut check: Check) -> &Check {
        check.id = FIRST_ID + self.checks.len() as u64;
        self.checks.push(check);
        self.checks.last().unwrap()
    }

    fn check_position(&self, id: &str) -> Option<usize> {
        let at = id.parse::<u64>().ok()?.checked_sub(FIRST_ID)? as usize;
        (!self.checks.get(at)?.commit.is_empty()).then_some(at)
    }
}

fn annotations(body: &Value) -> &[Value] {
    body["output"]["annotations"].as_array().map_or(&[], |it| it)
}

fn has_null(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.iter().any(has_null),
        Value::Object(fields) => fields.values().any(has_null),
        _ => false,
    }
}

fn is_annotation(it: &Value) -> bool {
    let (start, end) = (it["start_line"].as_u64(), it["end_line"].as_u64());
    let level = it["annotation_level"].as_str();
    it["path"].is_string()
        && it["message"].as_str().is_some_and(|it| it.len() <= 65_536)
        && it["title"].as_str().is_none_or(|it| it.chars().count() <= NAME_LIMIT)
        && matches!(level, Some("notice" | "warning" | "failure"))
        && (Some(1) <= start && start <= end)
        && (it.get("start_column").is_none() || start == end)
}

fn refusal(body: &Value) -> Option<Reply> {
    let longer = |value: &Value, limit| value.as_str().is_some_and(|it| it.len() > limit);
    let (output, conclusion) = (&body["output"], body["conclusion"].as_str());
    let completes = body["status"] == "completed" || body.get("completed_at").is_some();
    let names = [&body["name"], &body["external_id"], &output["title"]];
    let problem = if has_null(body) {
        "nil is not allowed"
    } else if conclusion.map_or(completes, |it| !CONCLUSIONS.contains(&it)) {
        "conclusion is missing or not in the list"
    } else if output.is_object() && !(output["title"].is_string() && output["summary"].is_string())
    {
        "output needs a title and a summary"
    } else if longer(&output["summary"], TEXT_LIMIT) {
        "summary exceeds a maximum bytesize of 65535"
    } else if output["text"].as_str().is_some_and(|it| it.chars().count() > TEXT_LIMIT) {
        "text is longer than 65535 characters"
    } else if names.iter().any(|it| longer(it, NAME_LIMIT)) {
        "name, external_id or title is too long"
    } else if annotations(body).len() > 50 || !annotations(body).iter().all(is_annotation) {
        "annotations are too many or invalid"
    } else {
        return None;
    };
    Some(error(422, &format!("Invalid request: {problem}")))
}

impl World {
    pub(super) fn create_check(&mut self, request: &Request, by: Grant) -> Reply {
        let body = request.json();
        let commit = body["head_sha"].as_str().and_then(|sha| self.git.find(sha));
        let (Some(commit), true) = (commit, body["name"].is_string()) else {
            return error(422, "No commit found for SHA, or no name");
        };
        if let Some(refusal) = refusal(&body) {
            return refusal;
        }
        let mut check = Check {
            commit: commit.sha.clone(),
            app: by.app,
            status: "queued".into(),
            started_at: self.github_time(self.now),
            created_at: self.now,
            created_by: request.sender,
            run_id: by.run_id,
            suite: self.github.suites(&commit.sha).next().filter(|_| by.app == ACTIONS_APP),
            ..Check::default()
        };
        check.apply(&body, self.github_time(self.now));
        self.github.add_check(check);
        Reply::json(201, self.check_json(self.github.checks.last().unwrap()))
    }

    pub(super) fn update_check(&mut self, request: &Request, id: &str, by: Grant) -> Option<Reply> {
        let (at, body) = (self.github.check_position(id)?, request.json());
        let now = self.github_time(self.now);
        let check = &mut self.github.checks[at];
        if check.app != by.app {
            return Some(error(403, "Invalid app_id: a check run belongs to one App"));
        }
        let concludes = body.get("conclusion").is_some();
        if concludes && check.run_id != by.run_id && !self.github.later_runs_may_conclude {
            let message = "Check run status and conclusions can only be updated internally by \
                           GitHub Actions";
            return Some(error(403, message));
        }
        if let Some(refusal) = refusal(&body) {
            return Some(refusal);
        }
        check.apply(&body, now);
        self.get_check(id)
    }

    pub(super) fn get_check(&self, id: &str) -> Option<Reply> {
        let check = &self.github.checks[self.github.check_position(id)?];
        Some(Reply::json(200, self.check_json(check)))
    }

    pub(super) fn list_checks(&self, request: &Request, name: &str) -> Reply {
        let Some(commit) = self.resolve(name) else {
            return error(422, &format!("No commit found for SHA: {name}"));
        };
        let mut checks: Vec<&Check> = Vec::new();
        for check in self.github.checks.iter().rev() {
            let is_newer = |it: &&Check| it.app == check.app && it.name == check.name;
            if check.commit == commit
                && request.admits("check_name", &check.name)
                && request.parsed("app_id").is_none_or(|it: u64| it == check.app)
                && (request.query("filter") == Some("all") || !checks.iter().any(is_newer))
            {
                checks.push(check);
            }
        }
        checks.retain(|check| request.admits("status", &check.status));
        self.page(request, Some("check_runs"), &checks, |it| self.check_json(it))
    }

    fn check_json(&self, check: &Check) -> Value {
        let page = self.web_url(format_args!("runs/{}", check.id));
        let slug = match check.app {
            ACTIONS_APP => "github-actions",
            _ => "an-app",
        };
        let [title, summary, text] =
            [&check.title, &check.summary, &check.text].map(|it| (!it.is_empty()).then_some(it));
        json!({
            "id": check.id,
            "name": check.name,
            "head_sha": check.commit,
            "external_id": check.external_id,
            "status": check.status,
            "conclusion": check.conclusion,
            "started_at": check.started_at,
            "completed_at": check.completed_at,
            "html_url": page,
            "details_url": check.details_url.as_ref().unwrap_or(&page),
            "check_suite": {"id": check.suite.unwrap_or(check.app)},
            "app": {"id": check.app, "slug": slug},
            "output": {
                "title": title,
                "summary": summary,
                "text": text,
                "annotations_count": check.annotations.len(),
            },
        })
    }
}
