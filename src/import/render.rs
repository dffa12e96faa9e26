//! A draft as YAML, and the workflow that goes with it.

use std::fmt::Write;

use super::Draft;
use crate::rules::DEFAULT_PATH;
use crate::yaml::scalar;

const WORKFLOW: &str = include_str!("../../examples/workflows/private.yml");
const SCHEMA: &str = "https://raw.githubusercontent.com/org/dispatch-azure-ci/v1/rules/schema.json";
const LINE_WIDTH: usize = 100;

impl Draft {
    pub fn rules(&self) -> String {
        let mut out = format!(
            "# yaml-language-server: $schema={SCHEMA}\n\
             # Each `pipeline` is an Azure pipeline's name, folder/name or id.\n\
             version: 1\n\
             unowned: skip # what a file that no rule matches does: skip, run-all or fail\n\n\
             components:\n"
        );
        for component in &self.components {
            let _ = writeln!(out, "  {}:", scalar(&component.name));
            write_list(&mut out, "paths", &component.paths);
            // A name made of digits would be read as an id.
            let is_numeric = !component.pipeline.contains(|it: char| !"-0123456789".contains(it));
            let name = component.pipeline.replace("://", ":/");
            let pipeline = if is_numeric { format!("/{name}") } else { name };
            let _ = writeln!(out, "    pipeline: {}", scalar(&pipeline));
            write_list(&mut out, "needs", &component.needs);
            if component.only_on_push {
                out.push_str("    when: {events: push}\n");
            }
            if let Some(reason) = component.disabled {
                let _ = writeln!(out, "    disabled: {reason}");
            }
        }
        out
    }
}

/// The workflow for a repository with this default branch, and its rules at this path.
pub fn workflow(branch: &str, rules_path: &str) -> String {
    let mut workflow = WORKFLOW.replace("[main]", &format!("[{}]", scalar(branch)));
    if rules_path != DEFAULT_PATH {
        let _ = writeln!(workflow, "          rules: {}", scalar(rules_path));
    }
    workflow
}

fn write_list<'a>(out: &mut String, key: &str, items: impl IntoIterator<Item = &'a String>) {
    let items = Vec::from_iter(items.into_iter().map(|item| scalar(item)));
    let one_line = format!("    {key}: [{}]", items.join(", "));
    // Findings name a pattern by its line, so a list with exclusions gets a line for each.
    if one_line.len() > LINE_WIDTH || items.iter().any(|item| item.starts_with("\"!")) {
        let _ = writeln!(out, "    {key}:\n      - {}", items.join("\n      - "));
    } else if !items.is_empty() {
        let _ = writeln!(out, "{one_line}");
    }
}
