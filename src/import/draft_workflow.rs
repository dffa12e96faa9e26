//! The GitHub workflow that goes with a draft.

use std::fmt::Write;

use super::draft::Draft;
use crate::rules::DEFAULT_PATH;
use crate::yaml::scalar;

const EXAMPLE: &str = include_str!("../../examples/workflows/private.yml");
const EXAMPLE_PROJECT: &str = "https://dev.azure.com/my-org/my-project";

pub fn workflow(draft: &Draft<'_>, rules_path: &str, project_url: Option<&str>) -> String {
    let branches = Vec::from_iter(draft.pushed_branches.iter().map(|it| scalar(&for_github(it))));
    let project = project_url.map_or(EXAMPLE_PROJECT.to_owned(), scalar);
    let mut workflow = EXAMPLE.replacen(EXAMPLE_PROJECT, &project, 1).replacen(
        "[main]",
        &format!("[{}]", branches.join(", ")),
        1,
    );
    if rules_path != DEFAULT_PATH {
        let _ = writeln!(workflow, "          rules: {}", scalar(rules_path));
    }
    if draft.skips_drafts() {
        workflow.push_str("          drafts: skip\n");
    }
    workflow
}

/// GitHub's `*` stops at a `/`, and its `?` and `+` repeat the character before them.
/// See <https://docs.github.com/actions/reference/workflows-and-actions/workflow-syntax#filter-pattern-cheat-sheet>.
fn for_github(branch: &str) -> String {
    let mut pattern = String::new();
    for character in branch.chars() {
        match character {
            '*' | '?' if pattern.ends_with("**") => {}
            '*' | '?' => pattern.push_str("**"),
            '+' | '!' => pattern.extend(['\\', character]),
            _ => pattern.push(character),
        }
    }
    pattern
}
