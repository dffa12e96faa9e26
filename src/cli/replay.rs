//! `replay`: today's rules on yesterday's commits.

use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressFinish};

use super::Exit;
use super::files::RulesOption;
use super::occasion::OccasionOptions;
use crate::error::Result;
use crate::git::Git;
use crate::replay::{self, Tally};
use crate::text::{count, printable};

#[derive(clap::Args)]
#[command(after_help = "A merge counts as one commit, with all that it brought into the branch.")]
pub struct Arguments {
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
    #[command(flatten)]
    occasion: OccasionOptions,
}

pub(super) fn run(arguments: &Arguments) -> Result<Exit> {
    let git = Git::required()?;
    let mut files = vec![arguments.rules.load()?];
    if arguments.compare.is_some() {
        files.push(RulesOption { rules: arguments.compare.clone() }.load()?);
    }
    let history = git.history(&arguments.revision, arguments.commits)?;
    let branch = crate::git::branch_named(&git, &arguments.revision)
        .filter(|_| arguments.revision != "HEAD");
    let occasions =
        files.iter().map(|it| arguments.occasion.occasion(&it.rules, || branch.clone()));
    let occasions = Vec::from_iter(occasions);
    let mut tallies = Vec::from_iter(files.iter().map(|file| Tally::new(&file.name, &file.rules)));

    // It draws on standard error, and only if that is a terminal.
    let progress =
        ProgressBar::new(history.steps.len() as u64).with_finish(ProgressFinish::AndClear);
    for (parent, commit) in progress.wrap_iter(history.steps.iter()) {
        let changes = git.changes(parent, Some(commit))?;
        for (tally, occasion) in tallies.iter_mut().zip(&occasions) {
            // The second file is meant to take the first one's place.
            tally.add(&changes, &files[0].paths, occasion)?;
        }
    }
    let warning = if history.is_cut_short {
        "The clone is shallow; `git fetch --unshallow` brings the earlier commits.\n"
    } else {
        ""
    };
    super::print(&format!(
        "How often each pipeline would have run in the last {} of {}\n{warning}\n{}",
        count(history.steps.len(), "commit"),
        printable(&arguments.revision),
        replay::table(&tallies)
    ))?;
    Ok(Exit::Passed)
}
