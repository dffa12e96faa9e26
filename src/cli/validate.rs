//! `validate`: the rules against the tracked files.

use std::fmt::Write;

use super::Exit;
use super::files::{RulesFile, RulesOption};
use crate::audit::{self, Audit, Cause, IdlePattern};
use crate::changes::Changes;
use crate::error::Result;
use crate::git::Git;
use crate::report::terminal::{BAD, CAUTION, GOOD};
use crate::rules::Unowned;
use crate::text::{count, printable, quoted};

/// Of each kind of finding.
const SHOWN: usize = 100;

#[derive(clap::Args)]
pub struct Arguments {
    /// Exit with 1 if there is a warning
    #[arg(long)]
    strict: bool,
    /// Also ask this project whether it would accept each run, with the token in AZURE_DEVOPS_EXT_PAT
    #[arg(long, value_name = "URL")]
    azure_devops_project_url: Option<String>,
    #[command(flatten)]
    rules: RulesOption,
}

pub(super) fn run(arguments: &Arguments) -> Result<Exit> {
    let file = arguments.rules.load()?;
    let components = count(file.rules.components.len(), "component");
    let mut out = format!("{GOOD}{} is valid{GOOD:#}: {components}\n", printable(&file.name));
    let git = if arguments.strict { Some(Git::required()?) } else { Git::discover() };
    let is_clean = match git {
        Some(git) => write_audit(&mut out, &file, &git.tracked_files()?, arguments.strict),
        None => {
            out.push_str("This folder is not in a git repository, so no files were checked.\n");
            true
        }
    };
    let is_accepted = match &arguments.azure_devops_project_url {
        Some(url) => super::preview::write_check(&mut out, &file.rules, url)?,
        None => true,
    };
    super::print(&out)?;
    Ok(if is_accepted && (is_clean || !arguments.strict) { Exit::Passed } else { Exit::DidNotPass })
}

/// Returns whether there was nothing to find.
fn write_audit(out: &mut String, file: &RulesFile, files: &Changes, strict: bool) -> bool {
    let audit = Audit::new(&file.rules, files, &file.paths);
    let style = if strict { BAD } else { CAUTION };
    let tracked = count(files.paths().len(), "tracked file");
    if audit.is_clean() {
        let _ = writeln!(out, "Every pattern has an effect, and none of the {tracked} is unowned.");
    }
    if !audit.idle.is_empty() {
        let patterns = count(audit.idle.len(), "pattern");
        let _ = writeln!(out, "\n{style}{patterns} without effect on the {tracked}{style:#}");
        write_some(out, audit.idle.iter(), |idle| describe(idle, &file.name, files));
    }
    if !audit.unowned.is_empty() {
        let strays = count(audit.unowned.values().sum(), "file");
        let _ = writeln!(out, "\n{style}Unowned: no rule matches {strays}{style:#}");
        write_some(out, audit.unowned.iter(), |(path, &number)| match number {
            1 => printable(path).into_owned(),
            _ => format!("{} ({number} files)", printable(path)),
        });
        let effect = match file.rules.settings.unowned {
            Unowned::Skip => "runs nothing",
            Unowned::RunAll => "runs everything",
            Unowned::Fail => "fails the gate",
        };
        let advice = "Add them to a component's `paths`, to `run-all` or to `ignore`";
        let _ = writeln!(out, "A change to these {effect}. {advice}.");
    }
    audit.is_clean()
}

fn write_some<T>(
    out: &mut String,
    items: impl ExactSizeIterator<Item = T>,
    line: impl Fn(T) -> String,
) {
    let rest = items.len().saturating_sub(SHOWN);
    items.take(SHOWN).for_each(|item| _ = writeln!(out, "  {}", line(item)));
    if rest > 0 {
        let _ = writeln!(out, "  and {rest} more");
    }
}

fn describe(idle: &IdlePattern<'_>, rules_name: &str, files: &Changes) -> String {
    let pattern = idle.pattern;
    let cause = match (idle.cause, pattern.subtracts) {
        (Cause::NoMatch, false) => "matches nothing",
        (Cause::NoMatch, true) => "excludes nothing: no file matches it",
        (Cause::NothingToExclude, _) => "excludes nothing: no earlier pattern includes its files",
        (Cause::Overruled, true) => "excludes nothing: a later pattern includes its files again",
        (Cause::Overruled, false) => "selects nothing: a later pattern excludes its files",
        (Cause::OnlyIgnoredFiles, _) => "selects nothing: `ignore` hides its files",
    };
    let respelled = (idle.cause == Cause::NoMatch).then(|| audit::respelled(pattern, files));
    let hint = respelled.flatten().map(|text| format!("; did you mean {}?", quoted(&text)));
    format!(
        "{}:{}: {} in {} {cause}{}",
        printable(rules_name),
        pattern.line,
        quoted(&pattern.text),
        printable(idle.owner),
        hint.unwrap_or_default()
    )
}
