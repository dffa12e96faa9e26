//! Tells Azure's pipelines from its templates, and both from all other YAML.

use super::pipeline_names;
use crate::diagnostic::Diagnostic;
use crate::yaml::{self, Node, RepeatedKeys, Value};

pub const TRIGGER_KEYS: [&str; 2] = ["trigger", "pr"];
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
const ITEM_KEYS: [&str; 16] = [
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
    "downloadBuild",
    "getPackage",
    "reviewApp",
];
const TRIGGER_PARTS: [&str; 8] =
    ["branches", "paths", "tags", "batch", "autoCancel", "drafts", "include", "exclude"];
/// GitHub Actions, Drone and Kubernetes.
const FOREIGN_KEYS: [&str; 3] = ["on", "kind", "apiVersion"];

pub enum FileKind {
    /// It has `trigger` or `pr`.
    Triggered(Node),
    /// It has neither key, but is named or laid out as a pipeline. It is one unless it is included.
    Untriggered(Node),
    /// Stages, jobs, steps or variables, as a template has them.
    Fragment,
    /// It seems to be a pipeline, but is not valid YAML.
    Unreadable(Diagnostic),
    Other,
}

impl FileKind {
    pub fn of(path: &str, source: &str) -> Self {
        // Most YAML belongs to other tools, and need not be parsed.
        let may_be_ours = |line: &str| {
            let line = line.trim_start();
            line.starts_with('{')
                || [&TRIGGER_KEYS[..], &BODY_KEYS, &["variables"]]
                    .iter()
                    .any(|it| has_key(line, it))
        };
        if !source.lines().any(may_be_ours) {
            return Self::Other;
        }
        let has_line = |keys: &[&str]| source.lines().any(|line| has_key(line, keys));
        let error = match parse(source) {
            Ok(document) => return document.map_or(Self::Other, |it| classify(path, it)),
            Err(error) => error,
        };
        if has_line(&FOREIGN_KEYS) {
            Self::Other
        } else if has_line(&TRIGGER_KEYS) {
            read_pipeline(source).map_or_else(Self::Unreadable, |it| classify(path, it))
        } else if has_line(&BODY_KEYS) && is_named_as_pipeline(path) {
            read_pipeline(source).map_or(Self::Unreadable(error), Self::Untriggered)
        } else if has_line(&BODY_KEYS) {
            Self::Fragment
        } else {
            Self::Other
        }
    }

    pub fn may_be_included(&self) -> bool {
        matches!(self, Self::Untriggered(_) | Self::Fragment)
    }
}

fn parse(source: &str) -> Result<Option<Node>, Diagnostic> {
    yaml::parse(source, RepeatedKeys::KeepFirst)
}

/// A pipeline's file, or at least its triggers and resources: Azure accepts more than standard YAML.
pub fn read_pipeline(source: &str) -> Result<Node, Diagnostic> {
    let document = parse(source).or_else(|_| parse(&only_triggers(source)))?;
    document.ok_or_else(|| Diagnostic::new("it has no trigger that can be read"))
}

/// Whether it has the name that Azure suggests for a new pipeline's file.
pub fn has_default_name(path: &str) -> bool {
    pipeline_names::stem(path).eq_ignore_ascii_case("azure-pipelines")
}

fn is_named_as_pipeline(path: &str) -> bool {
    let path = path.to_lowercase();
    !path.contains("template") && pipeline_names::stem(&path).starts_with("azure-pipeline")
}

fn classify(path: &str, document: Node) -> FileKind {
    let has = |keys: &[&str]| keys.iter().any(|key| document.get(key).is_some());
    let mut triggers = TRIGGER_KEYS.iter().filter_map(|key| document.get(key));
    if has(&FOREIGN_KEYS) {
        return FileKind::Other;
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
        return if is_azure { FileKind::Triggered(document) } else { FileKind::Other };
    }
    let is_blank = body.next().is_none() && (has(&BODY_KEYS) || has(&["variables"]));
    if !keys_fit || !(has_body || is_blank) {
        return FileKind::Other;
    }
    let may_be_root = has(&["extends", "resources"]) && !path.to_lowercase().contains("template");
    if has_body && (has(&ROOT_KEYS) || may_be_root || is_named_as_pipeline(path)) {
        FileKind::Untriggered(document)
    } else {
        FileKind::Fragment
    }
}

fn is_azure_item(item: &Node) -> bool {
    let mut keys = item.entries().unwrap_or_default().iter().map(|entry| &*entry.key);
    keys.any(|key| ITEM_KEYS.contains(&key) || key.starts_with("${{"))
        || item.text().is_some_and(|text| text.starts_with("${{"))
}

fn is_azure_trigger(trigger: &Node) -> bool {
    match &trigger.value {
        Value::Map(entries) => entries.iter().all(|entry| TRIGGER_PARTS.contains(&&*entry.key)),
        _ => trigger.items().iter().all(|item| item.text().is_some()),
    }
}

/// Whether the line starts with one of these keys.
pub fn has_key(line: &str, keys: &[&str]) -> bool {
    let key = line.split_once(':').map(|(key, _)| key.trim_end().trim_matches(['"', '\'']));
    key.is_some_and(|key| keys.contains(&key))
}

/// Whether the line ends the top-level block before it.
pub fn is_top_level(line: &str) -> bool {
    !line.is_empty() && !line.starts_with([' ', '\t', '-', '#']) || line.starts_with("---")
}

/// The source with every other top-level block blanked, so that lines keep their numbers.
fn only_triggers(source: &str) -> String {
    let mut keeping = false;
    let lines = source.lines().map(|line| {
        if is_top_level(line) {
            keeping = has_key(line, &["trigger", "pr", "resources", "schedules"]);
        }
        if keeping { line } else { "" }
    });
    Vec::from_iter(lines).join("\n")
}
