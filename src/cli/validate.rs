//! `validate`: the rules against the tracked files, the pipelines and the manifests.

use std::fmt::Write;
use std::path::PathBuf;

use super::azure_check::AzureCheck;
use super::files::{RulesFile, RulesOption};
use super::output::print;
use super::project::{self, AzureProject};
use super::{checkout_pipelines, dependencies, tracked};
use crate::audit::{
    self, DispatchedEvents, IdleCause, IdlePattern, PatternAudit, PipelineAudit, PipelineFiles,
};
use crate::catalog::{Catalog, ProjectPipeline, pipelines_of};
use crate::changes::Changes;
use crate::error::{Exit, Result};
use crate::git::Git;
use crate::report::terminal::{BAD, CAUTION, GOOD};
use crate::rules::{Job, Rules, Unowned};
use crate::text::{count, printable, quoted, some_of};

/// Of each kind of finding.
const SHOWN: usize = 100;

#[derive(clap::Args)]
pub struct ValidateArguments {
    /// Exit with 1 if there is a warning
    #[arg(long)]
    strict: bool,
    /// Also check the dependencies in this JSON, which maps a folder to those it depends on; - is standard input
    #[arg(long, value_name = "FILE")]
    graph: Option<PathBuf>,
    /// Also ask this project about each pipeline, with the token in AZURE_DEVOPS_EXT_PAT
    #[arg(long, value_name = "URL")]
    azure_devops_project_url: Option<String>,
    #[command(flatten)]
    rules: RulesOption,
}

pub(super) fn run(arguments: &ValidateArguments) -> Result<Exit> {
    let file = arguments.rules.load()?;
    let rules = &file.rules;
    let components = count(rules.components.len(), "component");
    let mut out = format!("{GOOD}{} is valid{GOOD:#}: {components}\n", printable(&file.name));
    let needs_files = arguments.strict || arguments.graph.is_some();
    let git = if needs_files { Some(Git::required()?) } else { Git::discover() };
    let project = AzureProject::from_option(arguments.azure_devops_project_url.as_deref())?;
    let pipelines = project.as_ref().map(AzureProject::all_pipelines).transpose()?;
    let repositories = git.as_ref().filter(|_| project.is_some()).map(project::repositories);
    let repositories = repositories.unwrap_or_default();

    let mut findings = Vec::new();
    let mut is_clean = true;
    if let Some(git) = &git {
        let files = git.tracked_files()?;
        is_clean &= write_patterns(&mut out, &file, &files, arguments.strict);
        let definitions = pipelines.as_ref().map(|all| definitions(all, &repositories, rules));
        let catalog = &checkout_pipelines::catalog(git, &files, definitions.as_deref());
        let matched = &PipelineFiles::new(rules, catalog);
        let positions = matched.of_component.iter().enumerate();
        let positions = positions.filter_map(|(id, position)| Some((id, (*position)?)));
        let templates = checkout_pipelines::template_edges(catalog, positions);
        let edges = dependencies::read(git, &files, templates, arguments.graph.as_deref())?;
        is_clean &= dependencies::write_drift(&mut out, &file, &edges, arguments.strict);
        write_unchecked(&mut out, rules, catalog, matched);
        let dispatched = dispatched_events(git, &files);
        findings = PipelineAudit { rules, catalog, files: matched, dispatched }.findings();
    } else {
        out.push_str("This folder is not in a git repository, so no files were checked.\n");
    }
    let pipelines = pipelines.unwrap_or_default();
    findings.extend(audit::same_runs(rules, &pipelines));
    findings.extend(audit::reported_statuses(rules, &pipelines));
    if !findings.is_empty() {
        let style = if arguments.strict { BAD } else { CAUTION };
        let _ =
            writeln!(out, "\n{style}{} about pipelines{style:#}", count(findings.len(), "warning"));
        write_some(&mut out, findings.iter(), |finding| printable(finding).into_owned());
    }
    let is_accepted = match &project {
        Some(project) => AzureCheck { project, pipelines: &pipelines, repositories: &repositories }
            .write(&mut out, rules)?,
        None => true,
    };
    print(&out)?;
    let may_pass = is_clean && findings.is_empty() || !arguments.strict;
    Ok(if is_accepted && may_pass { Exit::Passed } else { Exit::DidNotPass })
}

/// The pipelines that build this repository, or if no remote tells which it is, those that the rules name.
fn definitions(
    all: &[ProjectPipeline],
    repositories: &[String],
    rules: &Rules,
) -> Vec<ProjectPipeline> {
    if !repositories.is_empty() {
        return pipelines_of(all, repositories);
    }
    let is_named = |known: &&ProjectPipeline| {
        let mut jobs = rules.components.iter().map(|component| &component.job);
        jobs.any(|job| matches!(job, Some(Job::Pipeline(pipeline)) if known.is(pipeline)))
    };
    all.iter().filter(is_named).cloned().collect()
}

fn dispatched_events(git: &Git, files: &Changes) -> DispatchedEvents {
    let paths = files.paths().filter(|path| path.starts_with(".github/workflows/"));
    let workflows = tracked::read(git, paths, checkout_pipelines::MAX_FILE_BYTES);
    DispatchedEvents::new(workflows.iter().filter_map(|(_, content)| content.as_deref().ok()))
}

/// These are no warnings: a pipeline may rightly be defined elsewhere.
fn write_unchecked(out: &mut String, rules: &Rules, catalog: &Catalog, matched: &PipelineFiles) {
    let unknown = matched.unknown.iter().map(|&id| quoted(&rules.components[id].name));
    if unknown.len() > 0 && !catalog.pipelines.is_empty() {
        let names = some_of(unknown, 5, matched.unknown.len());
        let advice = "Put it among the component's `paths`, or add --azure-devops-project-url";
        let _ =
            writeln!(out, "\nNot checked, as the pipeline's file is not known: {names}. {advice}.");
    }
    if !catalog.unreadable.is_empty() {
        let _ = writeln!(out, "\nNot checked, as they cannot be read");
        write_some(out, catalog.unreadable.iter(), |(location, reason)| {
            format!("{location}: {}", printable(reason))
        });
    }
}

/// Returns whether there was nothing to find.
fn write_patterns(out: &mut String, file: &RulesFile, files: &Changes, strict: bool) -> bool {
    let audit = PatternAudit::new(&file.rules, files, &file.paths);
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
        (IdleCause::NoMatch, false) => "matches nothing",
        (IdleCause::NoMatch, true) => "excludes nothing: no file matches it",
        (IdleCause::NothingToExclude, _) => {
            "excludes nothing: no earlier pattern includes its files"
        }
        (IdleCause::Overruled, true) => {
            "excludes nothing: a later pattern includes its files again"
        }
        (IdleCause::Overruled, false) => "selects nothing: a later pattern excludes its files",
        (IdleCause::OnlyIgnoredFiles, _) => "selects nothing: `ignore` hides its files",
    };
    let respelled = (idle.cause == IdleCause::NoMatch).then(|| audit::respelled(pattern, files));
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
