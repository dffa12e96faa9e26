//! Jobs of the workflow that holds the action: what the runner hands it for each event.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    OWNER, REPOSITORY, Service, World, azure,
    git::Sha,
    github::{
        JobRecord, MAINTAINER, repository_json,
        tokens::{self, Grant},
    },
    jenkins,
    wire::digest,
};

pub const NO_COMMIT: &str = "0000000000000000000000000000000000000000";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId {
    pub run: u64,
    pub attempt: u32,
}

/// An event as it was when it happened. The job can be started later, and again.
#[derive(Clone, Debug)]
pub struct Job {
    pub id: JobId,
    pub event: &'static str,
    pub payload: Value,
    pub created_at: Timestamp,
    pub pull: Option<u64>,
    /// `GITHUB_SHA` and `GITHUB_REF`.
    pub sha: Sha,
    pub git_ref: String,
    /// The commit and branch that the workflow run is listed under.
    pub head: Sha,
    pub branch: String,
    /// False for a fork's `pull_request`, whose token also cannot write.
    pub has_secrets: bool,
    /// Whether its workflow lists `statuses: write`.
    pub has_statuses: bool,
    variables: BTreeMap<String, String>,
}

fn input_variable(name: &str) -> String {
    format!("INPUT_{}", name.to_uppercase())
}

impl Job {
    /// Sets an input. Credentials and the URLs of Azure and Jenkins are set already.
    pub fn input(self, name: &str, value: &str) -> Self {
        self.variable(&input_variable(name), value)
    }

    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    pub fn with_oidc(self) -> Self {
        self.input("azure-devops-token", "")
            .input("azure-client-id", azure::CLIENT_ID)
            .input("azure-tenant-id", azure::TENANT_ID)
    }

    pub fn with_app(self) -> Self {
        self.input("app-id", &tokens::APP.to_string()).input("app-private-key", &tokens::app_key())
    }

    /// As in a workflow that does not list the `statuses` permission.
    pub fn without_statuses(self) -> Self {
        Self { has_statuses: false, ..self }
    }

    /// The next attempt, as "Re-run jobs" starts it.
    pub fn rerun(&self) -> Self {
        let mut again = self.clone();
        again.id.attempt += 1;
        again
    }

    /// Its `GITHUB_TOKEN`.
    pub fn token(&self) -> String {
        format!("ghs_{}", digest(self.id))
    }
}

/// What a job left behind.
#[derive(Clone, Debug)]
pub struct Ended {
    /// `None` if it was killed.
    pub status: Option<i32>,
    pub log: String,
    pub outputs: BTreeMap<String, String>,
    pub summary: String,
}

impl World {
    fn job_on(&mut self, event: &'static str, branch: &str, mut payload: Value) -> Job {
        self.github.events += 1;
        if event != "schedule" {
            payload["repository"] = repository_json(OWNER);
            payload["sender"] = json!({"login": MAINTAINER});
        }
        Job {
            id: JobId { run: 7_000_000_000 + self.github.events, attempt: 1 },
            event,
            payload,
            created_at: self.now,
            pull: None,
            sha: self.git.tip(branch),
            git_ref: format!("refs/heads/{branch}"),
            head: self.git.tip(branch),
            branch: branch.into(),
            has_secrets: true,
            has_statuses: true,
            variables: BTreeMap::new(),
        }
    }

    /// `action` is `opened`, `synchronize`, `edited`, `labeled`, `closed` and so on.
    pub fn on_pull_request(&mut self, number: u64, action: &str) -> Job {
        let mut job = self.on_pull_request_target(number, action);
        let pull = self.pull(number);
        job.event = "pull_request";
        job.git_ref = format!("refs/pull/{number}/merge");
        job.has_secrets = pull.owner == OWNER;
        let merge = pull.merge(self.now).or(pull.merge(Timestamp::MAX));
        job.sha = merge.unwrap_or(&pull.head).clone();
        job
    }

    pub fn on_pull_request_target(&mut self, number: u64, action: &str) -> Job {
        let pull = self.pull(number).clone();
        let mut payload = json!({"action": action, "number": number});
        payload["pull_request"] = self.full_pull_json(&pull);
        if action == "opened" {
            // A pull request joins its stack only after it is opened.
            payload["pull_request"]["stack"] = Value::Null;
        }
        Job {
            pull: Some(number),
            head: pull.head,
            branch: pull.branch,
            ..self.job_on("pull_request_target", "main", payload)
        }
    }

    pub fn on_comment(&mut self, number: u64, author: &str, body: &str) -> Job {
        self.edit_pull(number);
        let payload = json!({
            "action": "created",
            "issue": {"number": number, "pull_request": {}},
            "comment": {
                "id": self.github.events + 1,
                "body": body,
                "user": {"login": author},
                "author_association": "MEMBER",
                "created_at": self.github_time(self.now),
            },
        });
        let mut job = self.job_on("issue_comment", "main", payload);
        job.payload["sender"]["login"] = author.into();
        job.pull = Some(number);
        job
    }

    /// The branch has moved from `before`, which is [`NO_COMMIT`] for a new one.
    pub fn on_push(&mut self, branch: &str, before: &str) -> Job {
        let after = self.git.tip(branch);
        let forced = self.git.find(before).is_some() && self.git.ahead(&after, before) > 0;
        let payload = json!({
            "ref": format!("refs/heads/{branch}"),
            "before": before,
            "after": after,
            "created": before == NO_COMMIT,
            "deleted": false,
            "forced": forced,
        });
        self.job_on("push", branch, payload)
    }

    /// Puts a pull request into the merge queue, on top of `base`: the target's tip, or the
    /// previous entry's `sha`. Removing the job's `branch` from `git.branches` ends the group.
    pub fn on_merge_group(&mut self, number: u64, base: &str) -> Job {
        let pull = self.pull(number).clone();
        let head = self.git.merge(base, &pull.head).expect("no conflict");
        let branch = format!("gh-readonly-queue/{}/pr-{number}-{base}", pull.target);
        self.git.branches.insert(branch.clone(), head.clone());
        let payload = json!({
            "action": "checks_requested",
            "merge_group": {
                "head_sha": head,
                "head_ref": format!("refs/heads/{branch}"),
                "base_sha": base,
                "base_ref": format!("refs/heads/{}", pull.target),
            },
        });
        self.job_on("merge_group", &branch, payload)
    }

    pub fn on_schedule(&mut self) -> Job {
        self.job_on("schedule", "main", json!({"schedule": "0 * * * *"}))
    }

    pub fn on_workflow_dispatch(&mut self, branch: &str) -> Job {
        let payload = json!({"ref": format!("refs/heads/{branch}"), "inputs": null});
        self.job_on("workflow_dispatch", branch, payload)
    }

    pub fn on_sweep(&mut self) -> Job {
        self.on_schedule().input("command", "sweep")
    }

    /// The sweep that Azure's own check starts when this run has ended.
    pub fn on_check_run(&mut self, id: u64) -> Job {
        let run = self.runs.get(id);
        let check = json!({
            "name": format!("pipeline-{}", run.pipeline),
            "head_sha": run.commit,
            "status": "completed",
            "details_url": self.build_url(id),
            "pull_requests": [],
            "app": {"id": 9426, "slug": "azure-pipelines"},
        });
        let payload = json!({"action": "completed", "check_run": check});
        self.job_on("check_run", "main", payload).input("command", "sweep")
    }

    /// Starts the workflow run, and returns the runner's environment, less its files.
    pub fn begin(&mut self, job: &Job) -> BTreeMap<String, String> {
        let grant = Grant {
            app: tokens::ACTIONS_APP,
            run_id: Some(job.id.run),
            may_write: job.has_secrets,
            has_statuses: job.has_statuses,
            expires_at: self.now + Duration::from_secs(24 * 3600),
        };
        self.github.tokens.insert(job.token(), grant);
        let record = JobRecord { job: job.clone(), started_at: self.now, ended: None };
        self.github.jobs.insert(job.id, record);

        let github = self.origin(Service::GitHub);
        let workflow = format!("{REPOSITORY}/.github/workflows/azure-ci.yml@refs/heads/main");
        let ref_name = job.git_ref.splitn(3, '/').last().unwrap_or_default();
        let mut variables = vec![
            ("GITHUB_ACTIONS", "true".into()),
            ("GITHUB_ACTOR", MAINTAINER.into()),
            ("GITHUB_API_URL", self.api_url()),
            ("GITHUB_SERVER_URL", github.into()),
            ("GITHUB_REPOSITORY", REPOSITORY.into()),
            ("GITHUB_REPOSITORY_ID", "77".into()),
            ("GITHUB_REPOSITORY_OWNER", OWNER.into()),
            ("GITHUB_WORKFLOW_REF", workflow),
            ("GITHUB_JOB", "dispatch".into()),
            ("GITHUB_EVENT_NAME", job.event.into()),
            ("GITHUB_SHA", job.sha.clone()),
            ("GITHUB_REF", job.git_ref.clone()),
            ("GITHUB_REF_NAME", ref_name.into()),
            ("GITHUB_RUN_ID", job.id.run.to_string()),
            ("GITHUB_RUN_ATTEMPT", job.id.attempt.to_string()),
            ("AZURE_AUTHORITY_HOST", self.origin(Service::Entra).into()),
            ("INPUT_GITHUB-TOKEN", job.token()),
            ("INPUT_AZURE-DEVOPS-PROJECT-URL", self.project_url()),
        ];
        if !self.jenkins.jobs.is_empty() {
            variables.push(("INPUT_JENKINS-URL", self.jenkins_url()));
            variables.push(("INPUT_JENKINS-USER", jenkins::USER.into()));
        }
        if job.has_secrets {
            variables.extend([
                ("INPUT_AZURE-DEVOPS-TOKEN", azure::PAT.into()),
                ("ACTIONS_ID_TOKEN_REQUEST_URL", format!("{github}/oidc/token?api-version=2.0")),
                ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", tokens::ID_REQUEST_TOKEN.into()),
            ]);
            if !self.jenkins.jobs.is_empty() {
                variables.push(("INPUT_JENKINS-TOKEN", jenkins::TOKEN.into()));
            }
        }
        let variables = variables.into_iter().map(|(name, it)| (name.into(), it));
        variables.chain(job.variables.clone()).collect()
    }

    /// Ends the workflow run as the runner would, and its token with it.
    pub fn end(&mut self, id: JobId, status: Option<i32>, interrupted: bool) {
        let conclusion = match status {
            _ if interrupted => "cancelled",
            Some(0) => "success",
            _ => "failure",
        };
        let record = self.github.jobs.get_mut(&id).unwrap();
        record.ended.get_or_insert((self.now, conclusion));
        let grant = self.github.tokens.get_mut(&record.job.token()).unwrap();
        grant.expires_at = self.now;
    }
}
