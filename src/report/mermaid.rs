//! The plan as a Mermaid graph, coloured by result once there are results.

use std::fmt::Write;

use super::view::{Grade, RunView};
use super::wording;
use crate::plan::Plan;
use crate::text::{elapsed, printable, shorten};

/// `None` when there is nothing to draw, or more than GitHub will.
pub fn for_github(plan: &Plan<'_>, views: Option<&[RunView]>) -> Option<String> {
    let edges: usize = plan.stages.iter().map(|stage| stage.needs.len() + stage.after.len()).sum();
    let is_drawable = edges < 500 && (1..=300).contains(&plan.runs.len());
    is_drawable.then(|| graph(plan, views)).filter(|graph| graph.len() < 49_000)
}

pub fn graph(plan: &Plan<'_>, views: Option<&[RunView]>) -> String {
    let mut out = String::from("flowchart LR\n");
    let node = |id: String, run: usize, name: &str| match views.map(|views| &views[run]) {
        None => format!("{id}[\"{}\"]", label(name)),
        Some(view) => {
            let times = view.queued_for.zip(view.ran_for).map(|(queued, ran)| {
                format!("<br>queued {}, ran {}", elapsed(queued), elapsed(ran))
            });
            format!(
                "{id}[\"{}<br>{}{}\"]:::{}",
                label(name),
                wording::label(view),
                times.unwrap_or_default(),
                class(view.grade())
            )
        }
    };
    for (index, stage) in plan.stages.iter().enumerate() {
        let name = &stage.component.name;
        if stage.component.matrix.is_none() {
            let _ = writeln!(out, "  {}", node(format!("s{index}"), stage.runs.start, name));
        } else {
            let _ = writeln!(out, "  subgraph s{index} [\"{}\"]\n    direction TB", label(name));
            for run in stage.runs.clone() {
                let _ = writeln!(
                    out,
                    "    {}",
                    node(format!("r{run}"), run, &plan.runs[run].row.label())
                );
            }
            out.push_str("  end\n");
        }
        for (others, arrow) in [(&stage.needs, "-->"), (&stage.after, "-.->")] {
            others.iter().for_each(|other| _ = writeln!(out, "  s{other} {arrow} s{index}"));
        }
    }
    for grade in Grade::ALL
        .into_iter()
        .filter(|grade| views.unwrap_or_default().iter().any(|view| view.grade() == *grade))
    {
        let (fill, stroke) = match grade {
            Grade::Failed => ("#ffebe9", "#cf222e"),
            Grade::NotRun => ("#f6f8fa", "#8c959f"),
            Grade::Warning => ("#fff8c5", "#9a6700"),
            Grade::Pending => ("#ddf4ff", "#0969da"),
            Grade::Success => ("#dafbe1", "#1a7f37"),
        };
        let _ =
            writeln!(out, "  classDef {} fill:{fill},stroke:{stroke},color:#1f2328", class(grade));
    }
    out
}

fn class(grade: Grade) -> String {
    grade.name().replace('-', "")
}

/// Anything that Mermaid, Markdown or HTML might read is written as an entity.
fn label(text: &str) -> String {
    let escape = |character: char| match character {
        ' ' | '-' | '.' | ',' => character.to_string(),
        _ if character.is_alphanumeric() => character.to_string(),
        _ => format!("#{};", u32::from(character)),
    };
    printable(&shorten(text, 120)).chars().map(escape).collect()
}
