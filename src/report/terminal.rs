//! The plan as a person wants it before pushing. Whoever prints it strips the colours if need be.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};

use super::view::RunView;
use super::wording;
use crate::plan::Plan;
use crate::text::{count, printable, shorten, some_of};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const CAUTION: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

const BUILT_SHOWN: usize = 20;
const MAX_WORD_BYTES: usize = 2000;
/// Past this, no further component is described.
const MAX_BYTES: usize = 16 << 20;
const CUT_SHORT: &str = "\nThe rest is left out here; `--format json` has all of it.\n";

fn plain(text: &str) -> String {
    shorten(&printable(&shorten(text, MAX_WORD_BYTES)), MAX_WORD_BYTES).into_owned()
}

pub fn plan(plan: &Plan<'_>) -> String {
    let mut out = format!("{BOLD}{}{BOLD:#}\n", wording::plan_headline(plan));
    let mut also_built = vec![Vec::new(); plan.stages.len()];
    let mut own_entries = Vec::new();
    for entry in &plan.components {
        for &stage in plan.stages_building(entry.id) {
            if plan.stages[stage].id == entry.id {
                own_entries.push(entry)
            } else {
                also_built[stage].push(entry)
            }
        }
    }
    let width = plan.stages.len().to_string().len();
    let indent = " ".repeat(width + 2);
    for (index, (stage, entry)) in plan.stages.iter().zip(own_entries).enumerate() {
        if out.len() > MAX_BYTES {
            return out + CUT_SHORT;
        }
        let name = plain(&stage.component.name);
        let what = wording::what_runs(plan, stage, plain);
        let _ = writeln!(out, "\n{:>width$}. {GOOD}{name}{GOOD:#}  {DIM}{what}{DIM:#}", index + 1);
        let _ = writeln!(out, "{indent}{}", wording::why(plan, entry, plain));
        for other in also_built[index].iter().take(BUILT_SHOWN) {
            let _ = writeln!(
                out,
                "{indent}also builds {} ({})",
                plain(&other.component.name),
                wording::why(plan, other, plain)
            );
        }
        if let Some(rest @ 1..) = also_built[index].len().checked_sub(BUILT_SHOWN) {
            let _ = writeln!(out, "{indent}also builds {rest} more");
        }
        for run in &plan.runs[stage.runs.clone()] {
            match (&stage.component.matrix, run.may_fail) {
                (Some(_), true) => {
                    _ = writeln!(out, "{indent}- {} {DIM}may fail{DIM:#}", plain(&run.name))
                }
                (Some(_), false) => _ = writeln!(out, "{indent}- {}", plain(&run.name)),
                (None, true) => _ = writeln!(out, "{indent}may fail"),
                (None, false) => {}
            }
        }
    }
    let idle = Vec::from_iter(
        plan.components.iter().filter(|entry| plan.stages_building(entry.id).is_empty()),
    );
    if !idle.is_empty() {
        let _ = writeln!(out, "\n{BOLD}Selected, but not run{BOLD:#}");
    }
    for entry in idle {
        if out.len() > MAX_BYTES {
            return out + CUT_SHORT;
        }
        let name = plain(&entry.component.name);
        let idle = plain(entry.idle.as_deref().unwrap_or_default());
        let _ =
            writeln!(out, "  {name}: {idle} {DIM}({}){DIM:#}", wording::why(plan, entry, plain));
    }
    if !plan.removed.is_empty() {
        let _ = writeln!(
            out,
            "\n{BOLD}Removed from the rules:{BOLD:#} {}",
            some_of(plan.removed.iter().map(|name| plain(name)), 20, plan.removed.len())
        );
    }
    write_unowned(&mut out, plan);
    out
}

fn write_unowned(out: &mut String, plan: &Plan<'_>) {
    if plan.unowned.count == 0 {
        return;
    }
    let style = if plan.is_rejected() { BAD } else { CAUTION };
    let _ = writeln!(
        out,
        "\n{style}Unowned: no rule matches {}{style:#}",
        count(plan.unowned.count, "file")
    );
    plan.unowned.first.iter().for_each(|file| _ = writeln!(out, "  {}", plain(file)));
    if plan.unowned.count > plan.unowned.first.len() {
        let _ = writeln!(out, "  and {} more", plan.unowned.count - plan.unowned.first.len());
    }
    if plan.is_rejected() {
        let _ = writeln!(out, "{}", wording::REJECTED);
    }
}

/// A run's status on one line.
pub fn result(plan: &Plan<'_>, view: &RunView) -> String {
    wording::result(plan, view, wording::label(view), plain)
}

/// The plan, for a log.
pub fn uncoloured(plan: &Plan<'_>) -> String {
    anstream::adapter::strip_str(&self::plan(plan)).to_string()
}
