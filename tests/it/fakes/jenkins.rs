//! Jenkins' remote API.

use std::{collections::BTreeMap, time::Duration};

use serde_json::{Map, Value, json};

use super::{
    Service, World,
    runs::{Run, System},
    wire::{Reply, Request},
};

pub const USER: &str = "dispatcher";
pub const TOKEN: &str = "jenkins0api0token";
/// Returned URLs name a host that clients cannot reach, as they do behind a proxy.
const WRONG_ROOT: &str = "http://jenkins.invalid:8080";
const ITEM_LIFE: Duration = Duration::from_secs(300);

pub struct Definition {
    pub parameters: Vec<String>,
    pub buildable: bool,
}

#[derive(Default)]
pub struct Jenkins {
    /// By path, such as `folder/job`.
    pub jobs: BTreeMap<String, Definition>,
}

impl Jenkins {
    pub fn define(&mut self, path: &str, parameters: &[&str]) -> &mut Definition {
        let job = Definition {
            parameters: parameters.iter().map(|&it| it.into()).collect(),
            buildable: true,
        };
        self.jobs.entry(path.into()).insert_entry(job).into_mut()
    }
}

fn job_url(path: &str) -> String {
    format!("{WRONG_ROOT}/job/{}/", path.replace('/', "/job/").replace(' ', "%20"))
}

fn actions(run: &Run) -> Value {
    let parameter = |(name, value)| json!({"name": name, "value": value});
    json!([{}, {"parameters": run.parameters.iter().map(parameter).collect::<Vec<_>>()}])
}

impl World {
    pub fn jenkins_url(&self) -> String {
        format!("{}/ci", self.origin(Service::Jenkins))
    }

    pub(super) fn serve_jenkins(&mut self, request: &Request) -> Reply {
        let reply = match request.basic() {
            None => Reply::html(403, "Authentication required"),
            Some((user, token)) if (&*user, &*token) != (USER, TOKEN) => {
                Reply::html(401, "Unauthorized")
            }
            Some(_) => (self.route_jenkins(request)).unwrap_or(Reply::html(404, "Not Found")),
        };
        reply.header("x-jenkins", "2.541")
    }

    fn route_jenkins(&mut self, request: &Request) -> Option<Reply> {
        let segments = request.segments();
        let mut rest = segments.strip_prefix(&["ci"])?;
        let mut names = Vec::new();
        while let ["job", name, after @ ..] = rest {
            names.push(*name);
            rest = after;
        }
        if names.is_empty() {
            return self.serve_queue(request, rest);
        }
        let path = names.join("/");
        let job = self.jenkins.jobs.get(&path)?;
        let builds = || {
            let newest_first = self.runs.all.iter().rev();
            newest_first
                .filter(|it| it.pipeline == path && !it.deleted && it.latest().started(self.now))
        };
        let build = |number: &str| builds().find(|run| number.parse() == Ok(run.number));
        match (request.method.as_str(), rest) {
            ("GET", ["api", "json"]) => {
                let names: Vec<_> = job.parameters.iter().map(|it| json!({"name": it})).collect();
                let builds = builds().map(|run| self.jenkins_build_json(run));
                let asks_for_all = request.query("tree").is_some_and(|it| it.contains("allBuilds"));
                let mut body = json!({
                    "url": job_url(&path),
                    "buildable": job.buildable,
                    "property": [{}, {"parameterDefinitions": names}],
                });
                body["builds"] = builds.take(if asks_for_all { usize::MAX } else { 100 }).collect();
                Some(exported(request, body))
            }
            ("POST", ["buildWithParameters"]) => Some(self.build_with_parameters(request, &path)),
            ("GET", [number, "api", "json"]) => {
                Some(exported(request, self.jenkins_build_json(build(number)?)))
            }
            ("GET", [number, ""]) => build(number).map(|_| Reply::html(200, "Build")),
            ("POST", [number, "stop" | "term" | "kill"]) => {
                self.cancel(build(number)?.id, request.sender);
                let page = request.uri.path().rsplit_once('/')?.0;
                Some(Reply::redirect(302, format!("{page}/")))
            }
            ("GET", [number, "consoleText"] | [number, "logText", "progressiveText"]) => {
                let log = self.runs.log_of(build(number)?).into_bytes();
                let start = request.parsed("start").filter(|&start| start <= log.len());
                let reply = Reply::bytes(200, "text/plain", log[start.unwrap_or(0)..].to_vec());
                Some(reply.header("x-text-size", log.len()))
            }
            _ => None,
        }
    }

    fn waiting(&self) -> impl Iterator<Item = &Run> {
        let all = self.runs.all.iter();
        all.filter(|run| run.system == System::Jenkins && self.waits(run) && !run.deleted)
    }

    fn waits(&self, run: &Run) -> bool {
        !run.latest().started(self.now) && run.latest().ended(self.now).is_none()
    }

    fn serve_queue(&mut self, request: &Request, path: &[&str]) -> Option<Reply> {
        let item = |id| {
            self.runs.find(System::Jenkins, id).filter(|run| {
                let attempt = run.latest();
                let left = attempt.starts_at.min(attempt.ends_at.unwrap_or(attempt.starts_at));
                self.now - ITEM_LIFE < left
            })
        };
        match (request.method.as_str(), path) {
            ("GET", ["queue", "api", "json"]) => {
                let items: Vec<_> = self.waiting().map(|run| self.item_json(run)).collect();
                Some(exported(request, json!({"items": items})))
            }
            ("GET", ["queue", "item", id, "api", "json"]) => {
                Some(exported(request, self.item_json(item(id)?)))
            }
            ("POST", ["queue", "cancelItem"]) => {
                let run = item(request.query("id")?)?;
                if !self.waits(run) {
                    return Some(Reply::html(500, "The item has left the queue"));
                }
                self.cancel(run.id, request.sender);
                Some(Reply::empty(204))
            }
            _ => None,
        }
    }

    fn build_with_parameters(&mut self, request: &Request, path: &str) -> Reply {
        let job = &self.jenkins.jobs[path];
        if !job.buildable {
            return Reply::html(409, "The job is disabled");
        }
        if job.parameters.is_empty() {
            return Reply::html(400, "The job is not parameterized");
        }
        let sent = request.form().into_iter().chain(request.queries().to_vec());
        let parameters = sent.filter(|(name, _)| job.parameters.contains(name)).collect();
        let equal = (self.waiting()).find(|it| it.pipeline == path && it.parameters == parameters);
        let (status, id) = match equal.map(|run| run.id) {
            Some(id) => (303, id),
            None => {
                let run = Run {
                    system: System::Jenkins,
                    pipeline: path.into(),
                    parameters,
                    ..Run::default()
                };
                (201, self.queue(run, request.sender))
            }
        };
        Reply::redirect(status, format!("{WRONG_ROOT}/queue/item/{id}/"))
    }

    fn item_json(&self, run: &Run) -> Value {
        let (started, job) = (run.latest().started(self.now), job_url(&run.pipeline));
        let executable = json!({"number": run.number, "url": format!("{job}{}/", run.number)});
        json!({
            "id": run.id,
            "task": {"name": run.pipeline.rsplit('/').next(), "url": job},
            "actions": actions(run),
            "inQueueSince": self.jenkins_time(run.queued_at()),
            "why": self.waits(run).then_some("Waiting for next available executor"),
            "cancelled": !started && !self.waits(run),
            "executable": started.then_some(executable),
        })
    }

    fn jenkins_build_json(&self, run: &Run) -> Value {
        let attempt = run.latest();
        let (start, end) = (self.jenkins_time(attempt.starts_at), attempt.ended(self.now));
        json!({
            "number": run.number,
            "queueId": run.id,
            "url": format!("{}{}/", job_url(&run.pipeline), run.number),
            "building": end.is_none(),
            // A result can be set while the build runs, and worsen afterwards.
            "result": end.map_or("SUCCESS", |_| attempt.outcome.word(System::Jenkins)),
            "timestamp": start,
            "duration": end.map_or(0, |end| self.jenkins_time(end) - start),
            "actions": actions(run),
        })
    }
}

fn exported(request: &Request, value: Value) -> Reply {
    match request.query("tree") {
        Some(tree) => Reply::json(200, prune(value, tree)),
        None => Reply::json(200, value),
    }
}

/// Keeps what a `tree` such as `a,b[c,d]{0,50}` names.
fn prune(value: Value, tree: &str) -> Value {
    let mut object = match value {
        Value::Array(items) => return items.into_iter().map(|it| prune(it, tree)).collect(),
        Value::Object(object) => object,
        scalar => return scalar,
    };
    let mut depth = 0;
    let fields = tree.split(|letter| {
        match letter {
            '[' | '{' => depth += 1,
            ']' | '}' => depth -= 1,
            _ => {}
        }
        letter == ',' && depth == 0
    });
    let mut kept = Map::new();
    for field in fields {
        let ranged = field.strip_suffix('}').and_then(|it| it.rsplit_once('{'));
        let (field, range) = ranged.unwrap_or((field, ","));
        let nested = field.strip_suffix(']').and_then(|it| it.split_once('['));
        let (name, inner) = nested.unwrap_or((field, ""));
        let source = if name == "allBuilds" { "builds" } else { name };
        let Some(mut value) = object.remove(source) else {
            continue;
        };
        if let (Some(items), Some((from, to))) = (value.as_array_mut(), range.split_once(',')) {
            items.truncate(to.parse().unwrap_or(usize::MAX));
            items.drain(..items.len().min(from.parse().unwrap_or(0)));
        }
        kept.insert(name.into(), prune(value, inner));
    }
    kept.into()
}
