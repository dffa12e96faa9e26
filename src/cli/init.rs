//! `init`: a first rules file.

use std::fs::{self, File};
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use super::output::print;
use super::project::AzureProject;
use super::{checkout_pipelines, dependencies, files};
use crate::error::{Error, Exit, Result};
use crate::git::{self, Git, path_within};
use crate::import::{self, Draft, DraftOptions};
use crate::report::terminal::{BOLD, GOOD};
use crate::rules::{self, Rules};
use crate::text::{count, printable, quoted};

#[derive(clap::Args)]
pub struct InitArguments {
    /// Let Azure's triggers go on starting the pipelines, so that none needs an edit
    #[arg(long)]
    keep_triggers: bool,
    /// Take the pipelines, their ids and their files from this project, with the token in AZURE_DEVOPS_EXT_PAT
    #[arg(long, value_name = "URL")]
    azure_devops_project_url: Option<String>,
    /// The file to write; - is standard output [default: .github/azure-ci.yml in the repository]
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
}

pub(super) fn run(arguments: &InitArguments) -> Result<Exit> {
    let git = Git::required()?;
    let location = arguments.rules.clone().unwrap_or_else(|| git.root.join(rules::DEFAULT_PATH));
    let is_printed = location == Path::new("-");
    if !is_printed {
        files::refuse_to_overwrite(&git, &location)?;
    }
    let project = AzureProject::from_option(arguments.azure_devops_project_url.as_deref())?;
    let definitions = project.as_ref().map(|project| project.pipelines_of(&git)).transpose()?;

    let files = git.tracked_and_new_files()?;
    let catalog = checkout_pipelines::catalog(&git, &files, definitions.as_deref());
    let default_branch = &default_branch(&git);
    let options = DraftOptions { keeps_triggers: arguments.keep_triggers, default_branch };
    let mut draft = Draft::new(&catalog, &files, options);
    let positions = (0..catalog.pipelines.len()).map(|position| (position, position));
    let templates = checkout_pipelines::template_edges(&catalog, positions);
    draft.add_dependencies(&dependencies::read(&git, &files, templates, None)?);
    let text = import::rules_text(&draft);
    Rules::parse("the drafted rules", text.as_bytes())?;
    if is_printed {
        let _ = write!(anstream::stderr(), "{}", import::summary(&draft));
        return print(&text).map(|()| Exit::Passed);
    }

    let shown =
        arguments.rules.as_ref().map_or(rules::DEFAULT_PATH.into(), |it| it.to_string_lossy());
    create(&location, &text).map_err(|error| {
        Error::Input(match error.kind() {
            io::ErrorKind::AlreadyExists if location.symlink_metadata().is_ok() => format!(
                "{} exists already, and is never overwritten; to see a fresh draft, add `--rules -`",
                quoted(&shown)
            ),
            _ => format!("{} cannot be written: {error}", quoted(&shown)),
        })
    })?;
    let rules_path = path_within(&git.root, &location);
    let rules_path = rules_path.as_deref().unwrap_or(rules::DEFAULT_PATH);
    let project_url = project.as_ref().map(|project| project.base.url().as_str());
    print(&format!(
        "{GOOD}Wrote {}{GOOD:#}: {}.\n{}\n\
         {BOLD}Add this as .github/workflows/dispatch.yml{}{BOLD:#}\n\n{}\n\
         {BOLD}Next:{BOLD:#} `dispatch-azure-ci plan PATH` tries a change, `replay` tries past ones, and `validate` checks the rules.\n",
        printable(&shown),
        count(draft.components.len(), "component"),
        import::summary(&draft),
        if project.is_some() { "" } else { ", with your project's address" },
        import::workflow(&draft, rules_path, project_url),
    ))?;
    Ok(Exit::Passed)
}

fn default_branch(git: &Git) -> String {
    let branch = git::default_branch(git).or_else(|| git.line(&["branch", "--show-current"]).ok());
    branch.filter(|name| !name.is_empty()).unwrap_or_else(|| "main".to_owned())
}

/// Leaves no half-written file behind, since that would block the next attempt.
fn create(location: &Path, text: &str) -> io::Result<()> {
    location.parent().map_or(Ok(()), fs::create_dir_all)?;
    let written = File::create_new(location)?.write_all(text.as_bytes());
    written.inspect_err(|_| _ = fs::remove_file(location))
}
