//! What a component runs, and on which CI system.

use std::fmt;

use super::syntax::ComponentKeys;
use super::values::{self, Read};
use crate::diagnostic::Diagnostic;
use crate::text::quoted;
use crate::yaml::Node;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Job {
    Pipeline(Pipeline),
    /// A file name in `.github/workflows`.
    Workflow(String),
    /// Folders and the job's name, joined by `/`.
    Jenkins(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pipeline {
    Id(u32),
    /// A name or `folder/name`, as written.
    Name(String),
}

impl Job {
    /// The key that names it in the rules.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Pipeline(_) => "pipeline",
            Self::Workflow(_) => "workflow",
            Self::Jenkins(_) => "jenkins",
        }
    }

    pub fn name(&self) -> String {
        match self {
            Self::Pipeline(Pipeline::Id(id)) => id.to_string(),
            Self::Pipeline(Pipeline::Name(name)) | Self::Workflow(name) | Self::Jenkins(name) => {
                name.clone()
            }
        }
    }

    /// `None` also for an explicit null, which drops a job given in `defaults`.
    pub(super) fn read(keys: &ComponentKeys<'_>) -> Read<Option<Self>> {
        let given = [keys.pipeline, keys.workflow, keys.jenkins]
            .map(|node| node.filter(|node| !node.is_null()));
        match given {
            [None, None, None] => match keys.job_node() {
                // A forgotten value would otherwise pass the gate with nothing run.
                Some(node) if node.text() == Some("") => {
                    Err(Diagnostic::at(node.span, "this names nothing to run")
                        .help("give it a value, or write `null` for a component without one"))
                }
                _ => Ok(None),
            },
            [Some(node), None, None] => pipeline(node).map(Self::Pipeline).map(Some),
            [None, Some(node), None] => workflow(node).map(Some),
            [None, None, Some(node)] => jenkins(node).map(Some),
            [_, Some(node), _] | [_, _, Some(node)] => Err(Diagnostic::at(
                node.span,
                "a component takes only one of `pipeline`, `workflow` and `jenkins`",
            )
            .help("make a second component with the same paths")),
        }
    }
}

impl fmt::Display for Job {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if matches!(self, Self::Jenkins(_)) { "Jenkins job" } else { self.key() };
        write!(out, "{kind} {}", self.name())
    }
}

fn pipeline(node: &Node) -> Read<Pipeline> {
    let text = values::text(node, "one pipeline's id or name")?.trim();
    if text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit()) {
        return values::number(node, 1, i32::MAX.unsigned_abs()).map(Pipeline::Id);
    }
    refuse_url(node, text)?;
    Ok(Pipeline::Name(text.to_owned()))
}

fn workflow(node: &Node) -> Read<Job> {
    let text = values::text(node, "a workflow's file name")?.trim();
    let file = text.trim_start_matches("./").trim_start_matches(".github/workflows/");
    if file.contains(['/', '\\']) || !(file.ends_with(".yml") || file.ends_with(".yaml")) {
        return Err(Diagnostic::at(
            node.span,
            format!("{} is not a workflow's file name", quoted(text)),
        )
        .help("name a file in .github/workflows, such as build.yml"));
    }
    Ok(Job::Workflow(file.to_owned()))
}

fn jenkins(node: &Node) -> Read<Job> {
    let text = values::text(node, "a Jenkins job's path")?.trim();
    refuse_url(node, text)?;
    let path = text.trim_matches('/');
    if path.split('/').any(|part| matches!(part, "" | "." | "..")) {
        return Err(Diagnostic::at(
            node.span,
            format!("{} is not a Jenkins job's path", quoted(text)),
        )
        .help("write it as folder/job"));
    }
    Ok(Job::Jenkins(path.to_owned()))
}

fn refuse_url(node: &Node, text: &str) -> Read<()> {
    if text.contains("://") {
        return Err(Diagnostic::at(node.span, "the rules never hold a host")
            .help("give the id or name here, and the URL as an input of the action"));
    }
    Ok(())
}
