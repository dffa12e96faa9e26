//! Queueing, listing, cancelling, retrying and tagging builds.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    super::{
        REPOSITORY, World,
        runs::{Outcome, Run, System},
        wire::{Reply, Request, strings},
    },
    CALLER, Definition, api_number, error, list,
};

fn texts(array: &Value) -> impl Iterator<Item = String> {
    let items = array.as_array().into_iter().flatten();
    items.filter_map(|it| it.as_str().map(str::to_owned))
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn malformed() -> Option<Reply> {
    Some(error(400, "ArgumentException", "Values must be strings."))
}

impl World {
    pub(super) fn queue_build(&mut self, request: &Request) -> Option<Reply> {
        let body = request.json();
        let pipeline = body["definition"]["id"].to_string();
        let definition = self.azure.definition(&pipeline)?;
        let variables = match &body["parameters"] {
            Value::Null => Some(BTreeMap::new()),
            encoded => serde_json::from_str(&text(encoded)).ok(),
        };
        let parameters = strings(&body["templateParameters"]);
        let (Some(variables), Some(parameters), Some(trigger_info)) =
            (variables, parameters, strings(&body["triggerInfo"]))
        else {
            return malformed();
        };
        let mut run = Run {
            pipeline,
            git_ref: text(&body["sourceBranch"]),
            commit: text(&body["sourceVersion"]),
            variables,
            caller: CALLER.into(),
            ..Run::default()
        };
        // Older versions do not know the field, and say nothing.
        if api_number(request) >= Some(7.0) {
            run.parameters = parameters;
        }
        if self.azure.keeps_tags {
            run.tags = texts(&body["tags"]).collect();
        }
        if self.azure.keeps_reason {
            run.reason = body["reason"].as_str().map(str::to_owned);
        }
        if self.azure.keeps_trigger_info {
            run.trigger_info = trigger_info;
        }
        if let Some(refusal) = self.pin(&mut run) {
            return Some(refusal);
        }
        let problems = problems(&definition, &run);
        if !problems.is_empty() {
            let result = |message| json!({"result": "error", "message": message});
            let results: Vec<_> = problems.iter().map(result).collect();
            let body = json!({
                "typeKey": "BuildRequestValidationFailedException",
                "message": "Could not queue the build because there were validation errors.",
                "customProperties": {"ValidationResults": results},
            });
            return Some(Reply::json(400, body));
        }
        let id = self.queue_as(&definition, run, request);
        let mut build = self.build_json(self.runs.get(id));
        build["status"] = "notStarted".into();
        let fields = build.as_object_mut()?;
        fields.retain(|key, _| !matches!(&**key, "result" | "startTime" | "finishTime"));
        Some(Reply::json(200, build))
    }

    pub(super) fn run_pipeline(&mut self, request: &Request, id: &str, dry: bool) -> Option<Reply> {
        let (definition, body) = (self.azure.definition(id)?, request.json());
        let Some(parameters) = strings(&body["templateParameters"]) else {
            return malformed();
        };
        let source = &body["resources"]["repositories"]["self"];
        let variables = body["variables"].as_object().into_iter().flatten();
        let variables = variables.map(|(name, it)| (name.clone(), text(&it["value"])));
        let resources = body["resources"]["pipelines"].as_object().into_iter().flatten();
        let resources = resources.map(|(alias, it)| (alias.clone(), text(&it["version"])));
        let mut run = Run {
            pipeline: id.into(),
            resources: resources.collect(),
            git_ref: text(&source["refName"]),
            commit: text(&source["version"]),
            parameters,
            variables: variables.collect(),
            caller: CALLER.into(),
            ..Run::default()
        };
        if let Some(refusal) = self.pin(&mut run) {
            return Some(refusal);
        }
        let problems = problems(&definition, &run).join("\n");
        if !problems.is_empty() {
            return Some(error(400, "PipelineValidationException", &problems));
        }
        if dry || body["previewRun"] == true {
            return Some(Reply::json(200, json!({"finalYaml": "steps: []\n"})));
        }
        let id = self.queue_as(&definition, run, request);
        Some(Reply::json(200, self.pipeline_run_json(self.runs.get(id))))
    }

    /// Fills in a missing ref or commit, or says why they cannot be built.
    fn pin(&self, run: &mut Run) -> Option<Reply> {
        if run.git_ref.is_empty() {
            run.git_ref = "refs/heads/main".into();
        }
        let Some(tip) = self.resolve(&run.git_ref) else {
            let message = format!("Unable to resolve the reference '{}'.", run.git_ref);
            return Some(error(400, "PipelineValidationException", &message));
        };
        if run.commit.is_empty() {
            run.commit = tip.clone();
        }
        let reachable = self.git.find(&run.commit).is_some()
            && (!self.azure.checks_commit || self.git.ahead(&tip, &run.commit) == 0);
        let message = "The version is not reachable from the ref.";
        (!reachable).then(|| error(400, "InvalidGitVersionSpec", message))
    }

    fn queue_as(&mut self, definition: &Definition, run: Run, request: &Request) -> u64 {
        let id = self.queue(run, request.sender);
        if definition.queue_status == "paused" {
            let attempt = &mut self.runs.get_mut(id).attempts[0];
            (attempt.starts_at, attempt.ends_at) = (Timestamp::MAX, None);
        }
        id
    }

    pub(super) fn list_builds(&self, request: &Request) -> Reply {
        if request.query("repositoryId").is_some() != request.query("repositoryType").is_some() {
            return error(400, "ArgumentException", "Repository type is missing.");
        }
        let among = |name, value: &str| {
            let filter = request.query(name);
            filter.is_none_or(|list| list.split(',').any(|it| it == value || it == "all"))
        };
        let order = request.query("queryOrder").unwrap_or("finishTimeAscending");
        let time = |run: &Run| match self.runs.shown(run, self.now).1 {
            attempt if order.starts_with("finishTime") => attempt.ended(self.now),
            attempt if order.starts_with("startTime") => {
                attempt.started(self.now).then_some(attempt.starts_at)
            }
            _ => Some(run.queued_at()),
        };
        let time = |run: &Run| time(run).map(|it| self.azure_time(it));
        let (min, max) = (request.parsed("minTime"), request.parsed("maxTime"));
        let tags = request.query("tagFilters");
        let mut runs: Vec<_> = match request.query("buildIds") {
            Some(ids) => {
                (ids.split(',')).filter_map(|id| self.runs.find(System::Azure, id)).collect()
            }
            None => self.runs.listed(System::Azure, self.now).collect(),
        };
        if request.query("deletedFilter") == Some("includeDeleted") {
            runs.extend(self.runs.all.iter().filter(|it| it.deleted && it.system == System::Azure));
        }
        runs.retain(|run| {
            request.admits("branchName", &run.git_ref)
                && request.admits("repositoryId", REPOSITORY)
                && request.admits("requestedFor", &run.caller)
                && among("definitions", &run.pipeline)
                && among("reasonFilter", run.reason())
                && among("resultFilter", self.build_result(run).unwrap_or("none"))
                && among("statusFilter", self.build_status(run))
                && tags.is_none_or(|tags| tags.split(',').all(|tag| run.tags.contains(tag)))
                && min.is_none_or(|min| time(run) >= Some(min))
                && max.is_none_or(|max| time(run) <= Some(max))
        });
        runs.sort_by_key(|run| (time(run), run.id));
        if order.ends_with("Descending") {
            runs.reverse();
        }
        if let Some(most) = request.parsed::<usize>("maxBuildsPerDefinition") {
            let mut listed = BTreeMap::new();
            runs.retain(|run| {
                *listed.entry(&run.pipeline).and_modify(|it| *it += 1).or_insert(1) <= most
            });
        }
        self.azure.page(request, &runs, |run| {
            let mut build = self.build_json(run);
            if let (false, Some(fields)) = (self.azure.lists_parameters, build.as_object_mut()) {
                fields.remove("templateParameters");
            }
            build
        })
    }

    pub(super) fn update_build(&mut self, request: &Request, id: u64) -> Reply {
        if request.query("retry") == Some("true") {
            if !request.body.is_empty() {
                return error(400, "ArgumentException", "The request body must be empty");
            }
            match self.runs.get(id).latest().result(self.now) {
                None | Some(Outcome::Succeeded) => {
                    let message = "Only a build that did not succeed can be retried.";
                    return error(400, "InvalidBuildRequestException", message);
                }
                Some(_) => self.attempt(id, request.sender),
            }
        } else if text(&request.json()["status"]).eq_ignore_ascii_case("cancelling") {
            self.cancel(id, request.sender);
        }
        Reply::json(200, self.build_json(self.runs.get(id)))
    }

    pub(super) fn tag_build(&mut self, request: &Request, id: u64, path: &[&str]) -> Option<Reply> {
        let (tags, body) = (&mut self.runs.get_mut(id).tags, request.json());
        match (request.method.as_str(), path) {
            ("GET", []) => {}
            ("POST", []) => tags.extend(texts(&body)),
            ("PATCH", []) if api_number(request) >= Some(7.0) => {
                tags.retain(|tag| !texts(&body["tagsToRemove"]).any(|it| it == *tag));
                tags.extend(texts(&body["tagsToAdd"]));
            }
            ("PATCH", []) => return Some(Reply::empty(405)),
            (_, [tag]) if tag.contains([':', '%']) => return Some(Reply::html(400, "Bad Request")),
            ("PUT", [tag]) => tags.extend([(*tag).to_owned()]),
            ("DELETE", [tag]) => tags.retain(|it| it != tag),
            _ => return None,
        }
        Some(list(tags.iter().map(|tag| json!(tag)).collect()))
    }

    fn build_status(&self, run: &Run) -> &'static str {
        match self.runs.shown(run, self.now).1 {
            attempt if attempt.ended(self.now).is_some() => "completed",
            attempt if attempt.cancelled_at.is_some() => "cancelling",
            attempt if attempt.started(self.now) => "inProgress",
            _ => "notStarted",
        }
    }

    fn build_result(&self, run: &Run) -> Option<&'static str> {
        Some(self.runs.shown(run, self.now).1.result(self.now)?.word(System::Azure))
    }

    pub fn build_url(&self, id: u64) -> String {
        format!("{}/_build/results?buildId={id}", self.project_url())
    }

    pub(super) fn build_json(&self, run: &Run) -> Value {
        let (_, attempt) = self.runs.shown(run, self.now);
        let id: u64 = run.pipeline.parse().unwrap();
        let definition = self.azure.definitions.get(&id);
        let mut build = json!({
            "id": run.id,
            "definition": {
                "id": id,
                "name": definition.map_or(&run.pipeline, |it| &it.name),
                "queueStatus": definition.map_or("enabled", |it| it.queue_status),
            },
            "sourceBranch": run.git_ref,
            "sourceVersion": run.commit,
            "status": self.build_status(run),
            "reason": run.reason(),
            "buildNumber": run.build_number(),
            "queueTime": self.azure_time(run.queued_at()),
            "tags": run.tags,
            "triggerInfo": run.trigger_info,
            "requestedBy": {"id": run.caller},
            "requestedFor": {"id": run.caller},
            "repository": {"id": REPOSITORY, "type": "GitHub"},
            "uri": format!("vstfs:///Build/Build/{}", run.id),
            "_links": {"web": {"href": self.build_url(run.id)}},
        });
        if run.deleted {
            build["deleted"] = true.into();
        }
        if attempt.started(self.now) {
            build["startTime"] = json!(self.azure_time(attempt.starts_at));
        }
        if let Some(end) = attempt.ended(self.now) {
            build["finishTime"] = json!(self.azure_time(end));
            build["result"] = attempt.outcome.word(System::Azure).into();
        }
        if !run.variables.is_empty() {
            build["parameters"] = json!(run.variables).to_string().into();
        }
        if !run.parameters.is_empty() && self.azure.api_version >= 7.0 {
            build["templateParameters"] = json!(run.parameters);
        }
        build
    }

    pub(super) fn pipeline_run_json(&self, run: &Run) -> Value {
        let (_, attempt) = self.runs.shown(run, self.now);
        let source = json!({"refName": run.git_ref, "version": run.commit});
        let mut body = json!({
            "id": run.id,
            "pipeline": {"id": run.pipeline.parse::<u64>().unwrap()},
            "name": run.build_number(),
            "state": "inProgress",
            "createdDate": self.azure_time(run.queued_at()),
            "resources": {"repositories": {"self": source}},
            "_links": {"web": {"href": self.build_url(run.id)}},
        });
        for (alias, version) in &run.resources {
            body["resources"]["pipelines"][alias] = json!({"version": version});
        }
        if self.azure.api_version >= 7.0 {
            body["templateParameters"] = json!(run.parameters);
        }
        if let Some(outcome) = attempt.result(self.now) {
            body["state"] = "completed".into();
            body["result"] = outcome.word(System::Azure).into();
        }
        body
    }
}

fn problems(definition: &Definition, run: &Run) -> Vec<String> {
    let outside = |allowed: &Option<Vec<&str>>, name: &String| {
        allowed.as_ref().is_some_and(|it| !it.contains(&&**name))
    };
    let parameters = (run.parameters.keys())
        .filter(|name| outside(&definition.parameters, name))
        .map(|name| format!("Unexpected parameter '{name}'"));
    let variables = (run.variables.keys())
        .filter(|name| outside(&definition.variables, name))
        .map(|name| format!("You can't set the following variables ({name})."));
    let disabled = (definition.queue_status == "disabled")
        .then(|| format!("The pipeline {} is disabled.", definition.name));
    parameters.chain(variables).chain(disabled).collect()
}
