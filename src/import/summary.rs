//! What `init` says of its draft: what it holds, and what to do before merging it.

use std::fmt::Write;

use super::draft::Draft;
use crate::report::terminal::CAUTION;
use crate::rules::Event;
use crate::text::{count, printable, some_of};

const SHOWN_MANIFESTS: usize = 10;

pub fn summary(draft: &Draft<'_>) -> String {
    let mut out = contents(draft);
    let mut steps = general_steps(draft);
    steps.extend(draft.catalog.unreadable.iter().map(|(location, reason)| {
        format!("{location}: add its component yourself; {}", printable(reason))
    }));
    steps.extend(draft.skipped_manifests.iter().take(SHOWN_MANIFESTS).map(|(location, reason)| {
        format!("{location}: skipped, so add its dependencies yourself; {}", printable(reason))
    }));
    if let Some(rest @ 1..) = draft.skipped_manifests.len().checked_sub(SHOWN_MANIFESTS) {
        steps.push(format!("`validate` lists {rest} more that were skipped."));
    }
    if !steps.is_empty() {
        let _ = writeln!(out, "\n{CAUTION}Before you merge{CAUTION:#}\n  {}", steps.join("\n  "));
    }
    let pipelines = draft.catalog.pipelines.iter().zip(&draft.components);
    let mut edited = pipelines.filter(|(_, component)| !component.edits.is_empty()).peekable();
    if edited.peek().is_some() {
        let title = "Edit these pipelines in the same change, or they run twice";
        let _ =
            writeln!(out, "\n{CAUTION}{title}{CAUTION:#} (`init --keep-triggers` needs no edit)");
    }
    for (pipeline, component) in edited {
        let _ =
            writeln!(out, "  {}: {}", pipeline.at(None), printable(&component.edits.join("; ")));
    }
    out
}

fn contents(draft: &Draft<'_>) -> String {
    let catalog = draft.catalog;
    if catalog.pipelines.is_empty() {
        return "No Azure pipeline file was found, so they are made from the top folders.\n".into();
    }
    let running = |event| draft.components.iter().filter(|it| it.runs_on(event)).count();
    let disabled = draft.components.iter().filter(|it| it.disabled.is_some()).count();
    let mut out = format!(
        "Of {}, as in Azure: {} for pull requests, {} for merge queues, {} for pushes, {disabled} disabled.\n",
        count(catalog.pipelines.len(), "pipeline"),
        running(Event::PullRequest),
        running(Event::MergeGroup),
        running(Event::Push),
    );
    if !catalog.fragments.is_empty() {
        let paths = catalog.fragments.iter().map(|path| printable(path).into_owned());
        let paths = some_of(paths, 3, catalog.fragments.len());
        let _ = writeln!(out, "Left out as templates that no pipeline includes: {paths}");
    }
    out
}

fn general_steps(draft: &Draft<'_>) -> Vec<String> {
    let catalog = draft.catalog;
    let mut steps = Vec::new();
    if catalog.pipelines.iter().all(|pipeline| pipeline.definition.is_none()) {
        steps.push(
            "Each `pipeline` is a guess, and Azure's web editor can overrule a file's triggers. \
             Correct them, or draft again with --azure-devops-project-url."
                .to_owned(),
        );
        if !draft.keeps_triggers && draft.components.iter().any(|it| it.runs_on(Event::PullRequest))
        {
            steps.push(
                "In Azure, turn off \"Report build status\" for the pipelines of pull requests."
                    .into(),
            );
        }
    }
    let pipelines = catalog.pipelines.iter().zip(&draft.components);
    let unknown = pipelines
        .filter(|(it, component)| component.disabled.is_some() && catalog.has_unknown_triggers(it));
    let unknown = Vec::from_iter(unknown.map(|(pipeline, _)| pipeline.at(None).to_string()));
    if !unknown.is_empty() {
        let files = some_of(unknown.iter().cloned(), 3, unknown.len());
        steps.push(format!("Disabled, as their files spell out no trigger; give `paths` and `when` to any that Azure starts: {files}"));
    }
    let comments = draft.components.iter().flat_map(|component| &component.comments);
    let doubts = Vec::from_iter(comments.filter(|comment| comment.is_doubt));
    if !doubts.is_empty() {
        steps.push(format!(
            "Read the {} marked `# CHECK` in the draft.",
            count(doubts.len(), "line")
        ));
    }
    steps.extend(differences(draft));
    steps
}

/// The ways in which the draft is known to run otherwise than Azure did, each said once.
fn differences(draft: &Draft<'_>) -> impl Iterator<Item = String> {
    let mut found: Vec<(&str, Vec<String>)> = Vec::new();
    for component in &draft.components {
        for difference in &component.differences {
            let name = printable(&component.name).into_owned();
            match found.iter_mut().find(|(known, _)| known == difference) {
                Some((_, names)) => names.push(name),
                None => found.push((difference, vec![name])),
            }
        }
    }
    found.into_iter().map(|(difference, names)| {
        format!("  {difference} ({})", some_of(names.iter().cloned(), 3, names.len()))
    })
}
