//! Workflow runs: those that hold the action, and those that it dispatches.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    super::{
        Service, World,
        runs::{Run, System},
        wire::{Reply, Request, strings},
    },
    JobRecord, error,
};

/// The workflow file that holds the action.
const DISPATCHER: &str = "azure-ci.yml";

impl World {
    pub(super) fn serve_actions(&mut self, request: &Request, path: &[&str]) -> Option<Reply> {
        let dispatched = |id| self.runs.find(System::Workflow, id);
        match (request.method.as_str(), path) {
            ("GET", ["runs"]) => Some(self.list_runs(request, None)),
            ("GET", ["workflows", file, "runs"]) => {
                let exists = *file == DISPATCHER || self.github.workflows.contains_key(*file);
                exists.then(|| self.list_runs(request, Some(file)))
            }
            ("POST", ["workflows", file, "dispatches"]) => self.dispatch(request, file),
            ("GET", ["runs", id]) => self.get_run(id, None),
            ("GET", ["runs", id, "attempts", number]) => {
                self.get_run(id, Some(number.parse().ok()?))
            }
            ("GET", ["runs", id, "jobs"] | ["runs", id, "attempts", _, "jobs"]) => {
                let jobs = self.jobs_json(dispatched(id)?);
                Some(self.page(request, Some("jobs"), &jobs, Value::clone))
            }
            ("GET", ["jobs", id, "logs"]) => {
                let storage = self.origin(Service::Storage);
                Some(Reply::redirect(302, format!("{storage}/logs/{id}?sig=1")))
            }
            ("POST", ["runs", id, "cancel" | "force-cancel"]) => {
                let run = dispatched(id)?;
                if run.latest().ended(self.now).is_some() {
                    return Some(error(409, "Cannot cancel a workflow run that is completed."));
                }
                self.cancel(run.id, request.sender);
                Some(Reply::json(202, json!({})))
            }
            ("POST", ["runs", id, "rerun-failed-jobs" | "rerun"]) => {
                let run = dispatched(id)?;
                if run.latest().ended(self.now).is_none() {
                    return Some(error(403, "This workflow is already running"));
                }
                self.attempt(run.id, request.sender);
                Some(Reply::json(201, json!({})))
            }
            _ => None,
        }
    }

    fn dispatch(&mut self, request: &Request, file: &str) -> Option<Reply> {
        let (declared, body) = (self.github.workflows.get(file)?, request.json());
        let name = body["ref"].as_str().unwrap_or_default();
        let branch = name.strip_prefix("refs/heads/").unwrap_or(name);
        let Some(commit) = self.git.branches.get(branch) else {
            return Some(error(422, &format!("No ref found for: {name}")));
        };
        let Some(inputs) = strings(&body["inputs"]) else {
            return Some(error(422, "Invalid request: inputs must be strings"));
        };
        let unknown: Vec<_> = inputs.keys().filter(|it| !declared.contains(it)).collect();
        if !unknown.is_empty() {
            return Some(error(422, &format!("Unexpected inputs provided: {unknown:?}")));
        }
        let run = Run {
            system: System::Workflow,
            pipeline: file.into(),
            git_ref: branch.into(),
            commit: commit.clone(),
            parameters: inputs,
            ..Run::default()
        };
        let id = self.queue(run, request.sender);
        if !(self.github.dispatch_names_run && body["return_run_details"] == true) {
            return Some(Reply::empty(204));
        }
        let page = self.web_url(format_args!("actions/runs/{id}"));
        Some(Reply::json(200, json!({"workflow_run_id": id, "html_url": page})))
    }

    fn get_run(&self, id: &str, attempt: Option<usize>) -> Option<Reply> {
        if let Some(run) = self.runs.find(System::Workflow, id) {
            let number = attempt.unwrap_or(self.runs.shown(run, self.now).0);
            return Some(Reply::json(200, self.dispatched_json(run, number)?));
        }
        let id: u64 = id.parse().ok()?;
        let (_, record) = self.github.jobs.iter().rfind(|(job, _)| {
            job.run == id && attempt.is_none_or(|number| number == job.attempt as usize)
        })?;
        Some(Reply::json(200, self.job_json(record)))
    }

    fn list_runs(&self, request: &Request, file: Option<&str>) -> Reply {
        let mut runs = Vec::new();
        if file.is_none_or(|file| file == DISPATCHER) {
            let mut records: Vec<_> = self.github.jobs.values().rev().collect();
            records.dedup_by_key(|record| record.job.id.run);
            runs.extend(records.into_iter().map(|record| self.job_json(record)));
        }
        let dispatched = self.runs.listed(System::Workflow, self.now);
        runs.extend(
            dispatched
                .filter(|run| file.is_none_or(|file| file == run.pipeline))
                .filter_map(|run| self.dispatched_json(run, self.runs.shown(run, self.now).0)),
        );
        runs.retain(|run| {
            let has = |filter, key: &str| request.admits(filter, run[key].as_str().unwrap_or(""));
            (has("status", "status") || has("status", "conclusion"))
                && has("event", "event")
                && has("branch", "head_branch")
                && has("head_sha", "head_sha")
                && created_since(request).is_none_or(|since| Some(since) <= created(run))
        });
        runs.sort_by_key(|run| std::cmp::Reverse(created(run)));
        self.page(request, Some("workflow_runs"), &runs, Value::clone)
    }

    fn job_json(&self, record: &JobRecord) -> Value {
        let job = &record.job;
        let (updated_at, conclusion) = record.ended.unzip();
        let pulls = job.pull.filter(|_| job.event.starts_with("pull_request"));
        let own = pulls.filter(|&number| self.pull(number).owner == super::OWNER);
        let pulls: Vec<_> = own.iter().map(|it| json!({"number": it})).collect();
        json!({
            "id": job.id.run,
            "run_attempt": job.id.attempt,
            "name": "Azure CI",
            "display_title": "Azure CI",
            "path": format!(".github/workflows/{DISPATCHER}"),
            "event": job.event,
            "status": if conclusion.is_some() { "completed" } else { "in_progress" },
            "conclusion": conclusion,
            "head_sha": job.head,
            "head_branch": job.branch,
            "pull_requests": pulls,
            "created_at": self.github_time(job.created_at),
            "run_started_at": self.github_time(record.started_at),
            "updated_at": self.github_time(updated_at.unwrap_or(record.started_at)),
            "html_url": self.web_url(format_args!("actions/runs/{}", job.id.run)),
        })
    }

    fn dispatched_json(&self, run: &Run, number: usize) -> Option<Value> {
        let attempt = run.attempts.get(number.checked_sub(1)?)?;
        let (status, updated_at) = match attempt.ended(self.now) {
            Some(end) => ("completed", end),
            None if attempt.started(self.now) => ("in_progress", attempt.starts_at),
            None => ("queued", attempt.queued_at),
        };
        let values: Vec<_> = run.parameters.values().map(String::as_str).collect();
        Some(json!({
            "id": run.id,
            "run_attempt": number,
            "name": run.pipeline,
            "display_title": format!("Build {}", values.join(" ")),
            "path": format!(".github/workflows/{}", run.pipeline),
            "event": "workflow_dispatch",
            "status": status,
            "conclusion": attempt.result(self.now).map(|it| it.word(System::Workflow)),
            "head_sha": run.commit,
            "head_branch": run.git_ref,
            "pull_requests": [],
            "created_at": self.github_time(run.queued_at()),
            "run_started_at": self.github_time(attempt.queued_at),
            "updated_at": self.github_time(updated_at),
            "html_url": self.web_url(format_args!("actions/runs/{}", run.id)),
        }))
    }

    /// A job's id is its run's, followed by two digits for its place.
    fn jobs_json(&self, run: &Run) -> Vec<Value> {
        let ended = run.latest().result(self.now);
        let status = ended.map_or("in_progress", |_| "completed");
        let conclusion = |result| match result {
            None => ended.map(|it| it.word(System::Workflow)),
            Some("failed") => Some("failure"),
            Some("skipped") => Some("skipped"),
            Some(_) => Some("success"),
        };
        let steps = self.runs.steps_of(run);
        let jobs = steps.chunk_by(|one, next| one.job == next.job);
        jobs.zip(run.id * 100..)
            .map(|(steps, id)| {
                let mut results = steps.iter().map(|step| conclusion(step.result));
                let worst = results.find(|&it| it != Some("success"));
                let listed = steps.iter().zip(1..).map(|(step, number)| {
                    let (name, result) = (&step.name, conclusion(step.result));
                    json!({"number": number, "name": name, "status": status, "conclusion": result})
                });
                json!({
                    "id": id,
                    "name": steps[0].job,
                    "status": status,
                    "conclusion": worst.unwrap_or(Some("success")),
                    "html_url": self.web_url(format_args!("actions/runs/{}/job/{id}", run.id)),
                    "steps": listed.collect::<Vec<_>>(),
                })
            })
            .collect()
    }

    pub fn serve_storage(&self, request: &Request) -> Reply {
        if request.header("authorization").is_some() {
            return Reply::text(400, "Authentication information is not in the right format");
        }
        let log = || {
            let id: usize = request.segments().last()?.parse().ok()?;
            let run = self.runs.find(System::Workflow, &(id / 100).to_string())?;
            let steps = self.runs.steps_of(run);
            let job = steps.chunk_by(|a, b| a.job == b.job).nth(id % 100)?;
            let lines = job.iter().flat_map(|step| step.log.lines());
            let stamp = |line| format!("2027-01-15T08:00:00.0000000Z {line}\n");
            Some(lines.map(stamp).collect::<String>())
        };
        log().map_or(Reply::empty(404), |log| Reply::text(200, log))
    }
}

fn created(run: &Value) -> Option<Timestamp> {
    run["created_at"].as_str()?.parse().ok()
}

fn created_since(request: &Request) -> Option<Timestamp> {
    let since = request.query("created")?.trim_start_matches(['>', '=']);
    let midnight = || format!("{since}T00:00:00Z").parse();
    since.parse().or_else(|_| midnight()).ok()
}
