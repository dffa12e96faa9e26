//! Tells Azure's pipelines from its templates, and both from all other YAML.

use super::Remark;
use crate::diagnostic::Diagnostic;
use crate::text::shorten;
use crate::yaml::{self, Node, RepeatedKeys, Value};

const TRIGGER_KEYS: [&str; 2] = ["trigger", "pr"];
const BODY_KEYS: [&str; 5] = ["stages", "jobs", "steps", "phases", "extends"];
/// Only a pipeline may have these at its top level.
const ROOT_KEYS: [&str; 9] = [
    "name",
    "pool",
    "schedules",
    "container",
    "services",
    "strategy",
    "workspace",
    "lockBehavior",
    "appendCommitMessageToRunName",
];
const SHARED_KEYS: [&str; 5] = ["parameters", "variables", "resources", "queue", "continueOnError"];
/// What an item of `stages`, `jobs` or `steps` starts with.
const ITEM_KEYS: [&str; 13] = [
    "stage",
    "job",
    "deployment",
    "phase",
    "template",
    "task",
    "script",
    "bash",
    "pwsh",
    "powershell",
    "checkout",
    "download",
    "publish",
];
const TRIGGER_PARTS: [&str; 8] =
    ["branches", "paths", "tags", "batch", "autoCancel", "drafts", "include", "exclude"];
/// GitHub Actions, Drone and Kubernetes.
const FOREIGN_KEYS: [&str; 3] = ["on", "kind", "apiVersion"];

pub struct PipelineFile {
    pub path: String,
    pub kind: Kind,
    /// The files of this repository that it includes.
    pub templates: Vec<String>,
    /// The lines that ask why the run was started.
    pub conditions: Vec<(usize, String)>,
    pub has_deployment_job: bool,
}

pub enum Kind {
    Pipeline(Node),
    Template,
    /// It has triggers, but they are not valid YAML.
    Unreadable(Diagnostic),
    Other,
}

impl PipelineFile {
    pub fn read(path: String, source: &str) -> Self {
        let parse = |source: &str| yaml::parse(source, RepeatedKeys::KeepFirst);
        let has_line = |keys: &[&str]| source.lines().any(|line| starts_block(line, keys));
        let has_triggers = has_line(&TRIGGER_KEYS) && !has_line(&FOREIGN_KEYS);
        // Azure's YAML reader accepts more than the standard does, and only the triggers matter here.
        let document = parse(source)
            .or_else(|error| if has_triggers { parse(&only_triggers(source)) } else { Err(error) });
        let kind = match document {
            Ok(Some(document)) => classify(&path, document),
            Err(error) if has_triggers => Kind::Unreadable(error),
            Err(error) if has_line(&BODY_KEYS) && path.contains("azure") => Kind::Unreadable(error),
            _ => Kind::Other,
        };
        let lines = (1..).zip(source.lines().map(str::trim));
        let lines = lines.filter(|(_, line)| !line.starts_with('#'));
        let templates = lines.clone().filter(|_| !matches!(kind, Kind::Other));
        let templates = templates.filter_map(|(_, line)| template_on(line, &path)).collect();
        let has_deployment_job = lines.clone().any(|(_, line)| line.starts_with("- deployment:"));
        let conditions = lines
            .filter(|(_, line)| reads_reason(line))
            .map(|(number, line)| (number, shorten(line, 160).into_owned()))
            .collect();
        Self { path, kind, templates, conditions, has_deployment_job }
    }

    pub fn remark(&self, line: Option<usize>, text: impl Into<String>) -> Remark {
        Remark { path: self.path.clone(), line, text: text.into() }
    }
}

fn classify(path: &str, document: Node) -> Kind {
    let has = |keys: &[&str]| keys.iter().any(|key| document.get(key).is_some());
    let mut triggers = TRIGGER_KEYS.iter().filter_map(|key| document.get(key));
    if has(&FOREIGN_KEYS) {
        return Kind::Other;
    }
    let is_azure_key = |key: &str| {
        [&TRIGGER_KEYS[..], &BODY_KEYS, &ROOT_KEYS, &SHARED_KEYS].iter().any(|it| it.contains(&key))
            || key.starts_with("${{")
    };
    let keys_fit = document.entries().unwrap_or_default().iter().all(|it| is_azure_key(&it.key));
    let mut body = BODY_KEYS.iter().filter_map(|key| document.get(key)).flat_map(Node::items);
    let has_body = body.clone().any(is_azure_item);
    if has(&TRIGGER_KEYS) {
        let is_azure = has_body || keys_fit && triggers.all(is_azure_trigger);
        return if is_azure { Kind::Pipeline(document) } else { Kind::Other };
    }
    let is_blank = body.next().is_none() && has(&BODY_KEYS);
    if !keys_fit || !(has_body || is_blank) {
        return Kind::Other;
    }
    let path = path.to_lowercase();
    let is_named_as_one = super::names::stem(&path).starts_with("azure-pipeline");
    let looks_included = has(&["parameters"]) && !has(&["extends", "resources"]);
    if has(&ROOT_KEYS) || !path.contains("template") && (is_named_as_one || !looks_included) {
        Kind::Pipeline(document)
    } else {
        Kind::Template
    }
}

fn is_azure_item(item: &Node) -> bool {
    let mut keys = item.entries().unwrap_or_default().iter().map(|entry| &*entry.key);
    keys.any(|key| ITEM_KEYS.contains(&key) || key.starts_with("${{"))
}

fn is_azure_trigger(trigger: &Node) -> bool {
    match &trigger.value {
        Value::Map(entries) => entries.iter().all(|entry| TRIGGER_PARTS.contains(&&*entry.key)),
        _ => trigger.items().iter().all(|item| item.text().is_some()),
    }
}

fn starts_block(line: &str, keys: &[&str]) -> bool {
    line.split_once(':').is_some_and(|(key, _)| keys.contains(&key.trim_end()))
}

/// The source with every other top-level block blanked, so that lines keep their numbers.
fn only_triggers(source: &str) -> String {
    let mut keeping = false;
    let lines = source.lines().map(|line| {
        if !line.is_empty() && !line.starts_with([' ', '\t', '-', '#']) || line.starts_with("---") {
            keeping = starts_block(line, &["trigger", "pr", "resources"]);
        }
        if keeping { line } else { "" }
    });
    Vec::from_iter(lines).join("\n")
}

/// The path from the root of the template that a line includes, unless it is in another repository.
fn template_on(line: &str, including: &str) -> Option<String> {
    let (before, value) = line.split_once("template:")?;
    if before.ends_with(|character: char| !matches!(character, ' ' | '{' | ',')) {
        return None;
    }
    let value = value.split(['#', ',', '}']).next()?.trim().trim_matches(['"', '\'']);
    let value = value.strip_suffix("@self").unwrap_or(value).replace('\\', "/");
    let mut parts = Vec::from_iter(including.split('/').filter(|_| !value.starts_with('/')));
    parts.pop();
    for part in value.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ => parts.push(part),
        }
    }
    Some(parts.join("/")).filter(|path| !value.contains('@') && path != including)
}

/// Scripts see the same variables as `BUILD_REASON` and `SYSTEM_PULLREQUEST_*`.
fn reads_reason(line: &str) -> bool {
    let line = line.to_lowercase().replace('_', ".");
    line.contains("build.reason") || line.contains("system.pullrequest")
}
