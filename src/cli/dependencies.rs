//! Reading a checkout's manifests, and telling where the rules fall short of them.

use std::fmt::Write;
use std::path::Path;

use super::files::{self, RulesFile};
use super::tracked;
use crate::changes::Changes;
use crate::discovery::{
    self, Declared, Dependencies, Drift, Gap, ListedGraph, Pipelines, Skipped, Tool,
};
use crate::error::{Error, Result};
use crate::git::Git;
use crate::report::terminal::{BAD, CAUTION};
use crate::rules::Rules;
use crate::text::{printable, quoted};
use crate::yaml::scalar;

const MAX_MANIFEST_BYTES: u64 = 4 << 20;
const MAX_GRAPH_BYTES: usize = 64 << 20;
const SHOWN_COMPONENTS: usize = 100;
/// Of one component's edges, and of each kind of note.
const SHOWN_LINES: usize = 20;

pub fn read<'a>(
    git: &Git,
    files: &'a Changes,
    pipelines: Pipelines,
    graph_file: Option<&Path>,
) -> Result<Dependencies<'a>> {
    let graph = graph_file.map(read_graph).transpose()?;
    let paths = files.paths().filter(|path| discovery::is_manifest(path));
    let mut manifests = Vec::new();
    let mut unread = Vec::new();
    for (path, content) in tracked::read(git, paths, MAX_MANIFEST_BYTES) {
        match content {
            Ok(bytes) => manifests.push((path, bytes)),
            Err(reason) => unread.push(Skipped { path, line: None, reason }),
        }
    }
    // A bad manifest is skipped wherever it is read. One that only this checkout lacks would make
    // the result depend on the checkout.
    let is_absent = |file: &&Skipped| git.root.join(&file.path).symlink_metadata().is_err();
    if let Some(Skipped { path, reason, .. }) = unread.iter().find(is_absent) {
        return Err(Error::Input(format!("the manifest {} is needed, but {reason}", quoted(path))));
    }
    let mut dependencies = Dependencies::new(files, &manifests, &pipelines, graph.as_ref());
    dependencies.skipped.extend(unread);
    Ok(dependencies)
}

fn read_graph(path: &Path) -> Result<ListedGraph> {
    let name = if path == "-" { "--graph".into() } else { path.to_string_lossy() };
    let bytes = files::read(path, MAX_GRAPH_BYTES + 1)?;
    if bytes.len() > MAX_GRAPH_BYTES {
        let advice = "list each folder's direct dependencies only";
        return Err(Error::Input(format!("{} is larger than 64 MiB; {advice}", quoted(&name))));
    }
    ListedGraph::parse(&name, &bytes).map_err(Error::Input)
}

/// Returns whether the rules carry every edge.
pub fn write_drift(
    out: &mut String,
    file: &RulesFile,
    dependencies: &Dependencies<'_>,
    strict: bool,
) -> bool {
    let drift = Drift::new(dependencies, &file.rules);
    let missing = drift.count();
    if missing > 0 {
        let style = if strict { BAD } else { CAUTION };
        let noun = if missing == 1 { "dependency" } else { "dependencies" };
        let _ = writeln!(out, "\n{style}{missing} {noun} that the rules do not carry{style:#}");
        let gaps = drift.gaps();
        let rest = gaps.len().saturating_sub(SHOWN_COMPONENTS);
        gaps.take(SHOWN_COMPONENTS).for_each(|gap| write_gap(out, &gap, &file.rules));
        if rest > 0 {
            let _ = writeln!(out, "  # and {rest} more components");
        }
        let _ = writeln!(
            out,
            "A change there does not select these components. Add to their lists in {}, or name \
             the other component in `ignore-uses`.",
            printable(&file.name)
        );
    } else if dependencies.count() > 0 {
        out.push_str("The rules carry every dependency that was found.\n");
    }
    let ignored = drift.ignored().map(|edge| describe(&edge));
    write_notes(out, "Not checked, since `ignore` hides what they depend on", ignored);
    let skipped = dependencies.skipped.iter().map(|Skipped { path, line, reason }| {
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        format!("{}{line}: {}", printable(path), printable(reason))
    });
    write_notes(out, "Dependencies may be missing from here", skipped);
    missing == 0
}

/// As YAML, with the edges as comments.
fn write_gap(out: &mut String, gap: &Gap<'_>, rules: &Rules) {
    let name = |id: &usize| rules.components[*id].name.as_str();
    let _ = writeln!(out, "  {}:", scalar(name(&gap.component)));
    write_lines(out, "    # ", gap.edges.iter().map(describe));
    let uses = Vec::from_iter(gap.uses.iter().map(name).map(scalar));
    let paths = Vec::from_iter(gap.paths.iter().map(|pattern| scalar(pattern)));
    for (key, items) in [("uses", uses), ("paths", paths)] {
        if !items.is_empty() {
            let _ = writeln!(out, "    {key}: [{}]", items.join(", "));
        }
    }
}

fn describe(&Declared { file, line, target, tool }: &Declared<'_>) -> String {
    let verb = if tool == Tool::AzureTemplates { "includes" } else { "depends on" };
    let target = if target.is_empty() { "the root folder".into() } else { printable(target) };
    let doubt = if tool.is_guess() { " (a guess)" } else { "" };
    format!("{}:{line}: {verb} {target}{doubt}", printable(file))
}

fn write_notes(out: &mut String, title: &str, lines: impl ExactSizeIterator<Item = String>) {
    if lines.len() > 0 {
        let _ = writeln!(out, "\n{CAUTION}{title}{CAUTION:#}");
        write_lines(out, "  ", lines);
    }
}

fn write_lines(out: &mut String, start: &str, lines: impl ExactSizeIterator<Item = String>) {
    let rest = lines.len().saturating_sub(SHOWN_LINES);
    lines.take(SHOWN_LINES).for_each(|line| _ = writeln!(out, "{start}{line}"));
    if rest > 0 {
        let _ = writeln!(out, "{start}and {rest} more");
    }
}
