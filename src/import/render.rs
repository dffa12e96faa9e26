//! A draft as YAML.

use std::fmt::Write;

use super::draft::Draft;
use super::draft_component::{DraftComponent, DraftKey};
use crate::rules::Pipeline;
use crate::text::printable;
use crate::yaml::scalar;

const SCHEMA: &str = "https://raw.githubusercontent.com/org/dispatch-azure-ci/v1/rules/schema.json";
const LINE_WIDTH: usize = 100;

pub fn rules_text(draft: &Draft<'_>) -> String {
    let mut out = format!(
        "# yaml-language-server: $schema={SCHEMA}\n\
         # Each `pipeline` is an Azure pipeline's name, folder/name or id.\n\
         version: 1\n\
         unowned: skip # what a file that no rule matches does: skip, run-all or fail\n\n"
    );
    if draft.keeps_triggers {
        out.push_str("defaults:\n  started-by: azure # each pipeline keeps its own triggers\n\n");
    }
    out.push_str("components:\n");
    for component in &draft.components {
        write_component(&mut out, component);
    }
    out
}

fn write_component(out: &mut String, component: &DraftComponent) {
    let pins = component.artifacts_from.iter();
    let pins =
        Vec::from_iter(pins.map(|(alias, name)| format!("{}: {}", scalar(alias), scalar(name))));
    let when = component.when.as_ref().map(|when| {
        let events = Vec::from_iter(when.events.iter().map(|event| event.name())).join(", ");
        match Vec::from_iter(when.branches.patterns().iter().map(|it| scalar(it))).join(", ") {
            branches if branches.is_empty() => format!("when: {{events: [{events}]}}"),
            branches => format!("when: {{events: [{events}], branches: [{branches}]}}"),
        }
    });
    let keys = [
        (DraftKey::Paths, list("paths", &component.paths)),
        (DraftKey::Pipeline, component.pipeline.as_ref().map(pipeline)),
        (DraftKey::Uses, list("uses", &component.uses)),
        (
            DraftKey::ArtifactsFrom,
            (!pins.is_empty()).then(|| format!("artifacts-from: {{{}}}", pins.join(", "))),
        ),
        (DraftKey::When, when),
        (DraftKey::RunAs, component.runs_as_event.then(|| "run-as: event".to_owned())),
    ];
    let _ = writeln!(out, "  {}:", scalar(&component.name));
    for (key, mut text) in keys {
        for comment in component.comments.iter().filter(|comment| comment.key == key) {
            // YAML allows these characters nowhere, not even in a comment.
            let words = printable(&comment.text).replace(['\u{feff}', '\u{fffe}', '\u{ffff}'], "");
            let _ = match text.as_mut().filter(|text| !comment.is_doubt && !text.contains('\n')) {
                Some(text) => write!(text, " # {words}"),
                None if comment.is_doubt => writeln!(out, "    # CHECK: {words}"),
                None => writeln!(out, "    # {words}"),
            };
        }
        if let Some(text) = text {
            let _ = writeln!(out, "    {text}");
        }
    }
    if let Some(reason) = &component.disabled {
        let _ = writeln!(out, "    disabled: {}", scalar(reason));
    }
}

fn pipeline(pipeline: &Pipeline) -> String {
    let name = match pipeline {
        Pipeline::Id(id) => return format!("pipeline: {id}"),
        Pipeline::Name(name) => name.replace("://", ":/"),
    };
    // A name made of digits would be read as an id.
    let is_numeric = !name.trim().contains(|it: char| !"-0123456789".contains(it));
    format!("pipeline: {}", scalar(&if is_numeric { format!("/{name}") } else { name }))
}

fn list(key: &str, items: &[String]) -> Option<String> {
    let items = Vec::from_iter(items.iter().map(|item| scalar(item)));
    let one_line = format!("{key}: [{}]", items.join(", "));
    // Findings name a pattern by its line, so a list with exclusions gets a line for each.
    if one_line.len() + 4 > LINE_WIDTH || items.iter().any(|item| item.starts_with("\"!")) {
        return Some(format!("{key}:\n      - {}", items.join("\n      - ")));
    }
    (!items.is_empty()).then_some(one_line)
}
