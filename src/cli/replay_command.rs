//! `replay`: today's rules on yesterday's commits.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressFinish};
use jiff::Timestamp;

use super::files::RulesOption;
use super::occasion::OccasionOptions;
use super::output::print;
use super::project::AzureProject;
use crate::error::{Exit, Result};
use crate::git::{self, Git};
use crate::replay::{self, AzureComparison, PastCommit, RunHistory, Tally};
use crate::text::{count, printable};

/// How long before the oldest commit its pull request's runs are looked for.
const PULL_REQUEST_SECONDS: i64 = 7 * 86_400;
const SHALLOW: &str = "The clone is shallow; `git fetch --unshallow` brings the earlier commits.\n";

#[derive(clap::Args)]
#[command(after_help = "A merge counts as one commit, with all that it brought into the branch.")]
pub struct ReplayArguments {
    /// The branch or commit to go back from
    #[arg(value_name = "REV", default_value = "HEAD")]
    revision: String,
    /// How many commits to plan
    #[arg(short = 'n', long, value_name = "N", default_value_t = 100)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    commits: u32,
    #[command(flatten)]
    rules: RulesOption,
    /// A second rules file, to show beside the first
    #[arg(long, value_name = "FILE")]
    compare: Option<PathBuf>,
    /// How to print the result
    #[arg(long, value_enum, default_value_t = ReplayFormat::Text)]
    format: ReplayFormat,
    /// Set the rules beside what this project really ran, with the token in AZURE_DEVOPS_EXT_PAT
    #[arg(long, value_name = "URL")]
    azure_devops_project_url: Option<String>,
    #[command(flatten)]
    occasion: OccasionOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ReplayFormat {
    Text,
    Json,
}

pub(super) fn run(arguments: &ReplayArguments) -> Result<Exit> {
    let git = Git::required()?;
    let mut files = vec![arguments.rules.load()?];
    if arguments.compare.is_some() {
        files.push(RulesOption { rules: arguments.compare.clone() }.load()?);
    }
    let history = git.history(&arguments.revision, arguments.commits)?;
    let (commits, oldest) = past_commits(&git, &history.steps)?;
    let project = AzureProject::from_option(arguments.azure_devops_project_url.as_deref())?;
    let mut pipelines = Vec::new();
    let mut runs = Vec::new();
    if let Some(project) = &project {
        let since = Timestamp::from_second(oldest.saturating_sub(PULL_REQUEST_SECONDS).max(0));
        pipelines = project.pipelines_of(&git)?;
        runs = project.read(async |it| it.runs(&pipelines, since.unwrap_or_default()).await)?;
    }
    let run_history = RunHistory::new(&commits, &runs);

    let branch =
        git::branch_named(&git, &arguments.revision).filter(|_| arguments.revision != "HEAD");
    let occasions =
        files.iter().map(|it| arguments.occasion.occasion(&it.rules, || branch.clone()));
    let occasions = Vec::from_iter(occasions);
    let mut tallies = Vec::from_iter(files.iter().map(|file| Tally::new(&file.name, &file.rules)));
    let compared = files.iter().filter(|_| project.is_some());
    let mut comparisons = Vec::from_iter(
        compared.map(|it| AzureComparison::new(&it.name, &it.rules, &pipelines, &run_history)),
    );
    // The second file is meant to take the first one's place.
    let rules_paths = &files[0].paths;

    // It draws on standard error, and only if that is a terminal.
    let progress = ProgressBar::new(commits.len() as u64).with_finish(ProgressFinish::AndClear);
    for (parent, commit) in progress.wrap_iter(history.steps.iter()) {
        let changes = git.changes(parent, Some(commit))?;
        for (tally, occasion) in tallies.iter_mut().zip(&occasions) {
            tally.add(&changes, rules_paths, occasion)?;
        }
        for (comparison, occasion) in comparisons.iter_mut().zip(&occasions) {
            comparison.add(&changes, rules_paths, occasion)?;
        }
    }
    let warning = if history.is_cut_short { SHALLOW } else { "" };
    print(&match arguments.format {
        ReplayFormat::Json => {
            let _ = write!(anstream::stderr(), "{warning}");
            format!("{}\n", replay::json(&commits, &tallies, &comparisons))
        }
        ReplayFormat::Text => format!(
            "How often each pipeline would have run in the last {} of {}\n{warning}\n{}{}",
            count(commits.len(), "commit"),
            printable(&arguments.revision),
            replay::table(&tallies),
            project.map(|_| replay::beside_azure(&commits, &comparisons)).unwrap_or_default(),
        ),
    })?;
    Ok(Exit::Passed)
}

/// The history's commits, and the time of the oldest in seconds.
fn past_commits(git: &Git, steps: &[(String, String)]) -> Result<(Vec<PastCommit>, i64)> {
    let Some((_, tip)) = steps.first() else { return Ok((Vec::new(), i64::MAX)) };
    let limit = format!("--max-count={}", steps.len());
    let format = "--format=%H%x00%ct%x00%P%x00%s";
    let listing = git.line(&["rev-list", "--first-parent", &limit, format, tip, "--"])?;
    let mut described = HashMap::new();
    let mut oldest = i64::MAX;
    for line in listing.lines() {
        if let [id, time, parents, subject] = Vec::from_iter(line.splitn(4, '\0'))[..] {
            oldest = oldest.min(time.parse().unwrap_or(0));
            described.insert(id, (subject, parents.split(' ').nth(1)));
        }
    }
    let commits = steps.iter().map(|(_, id)| {
        let (subject, merged_head) = described.get(id.as_str()).copied().unwrap_or_default();
        PastCommit {
            id: id.clone(),
            subject: subject.into(),
            merged_head: merged_head.map(Into::into),
        }
    });
    Ok((commits.collect(), oldest))
}
