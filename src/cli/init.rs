//! `init`: a first rules file.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use super::{Exit, files};
use crate::error::{Error, Result};
use crate::git::{Git, path_within};
use crate::import::{self, Draft, Remark};
use crate::report::terminal::{BOLD, CAUTION, GOOD};
use crate::rules::{self, Rules};
use crate::text::{count, printable, quoted, some_of};

/// Azure refuses a larger pipeline file, so anything beyond this is some other YAML.
const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// The file to write; - is standard output [default: .github/azure-ci.yml in the repository]
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
}

pub(super) fn run(arguments: &Arguments) -> Result<Exit> {
    let git = Git::required()?;
    let draft = draft(&git)?;
    let text = draft.rules();
    Rules::parse("the drafted rules", text.as_bytes())?;
    let location = arguments.rules.clone().unwrap_or_else(|| git.root.join(rules::DEFAULT_PATH));
    if location == Path::new("-") {
        let _ = write!(anstream::stderr(), "{}", remarks(&draft));
        return super::print(&text).map(|()| Exit::Passed);
    }
    files::refuse_to_overwrite(&git, &location)?;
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

    let source = if draft.is_imported {
        "one for each Azure pipeline file"
    } else {
        "made from the top folders, as no Azure pipeline file was found"
    };
    let branch =
        crate::git::default_branch(&git).or_else(|| git.line(&["branch", "--show-current"]).ok());
    let branch = branch.filter(|name| !name.is_empty()).unwrap_or_else(|| "main".to_owned());
    let rules_path = path_within(&git.root, &location);
    super::print(&format!(
        "{GOOD}Wrote {}{GOOD:#}: {}, {source}.\n{}\n\
         {BOLD}Add this as .github/workflows/dispatch.yml, with your project's address{BOLD:#}\n\n{}\n\
         {BOLD}Next:{BOLD:#} `dispatch-azure-ci validate` checks the rules, and `dispatch-azure-ci plan PATH` tries a change.\n",
        printable(&shown),
        count(draft.components.len(), "component"),
        remarks(&draft),
        import::workflow(
            crate::git::short_branch(&branch),
            rules_path.as_deref().unwrap_or(rules::DEFAULT_PATH)
        ),
    ))?;
    Ok(Exit::Passed)
}

fn draft(git: &Git) -> Result<Draft> {
    let all = git.tracked_and_new_files()?;
    let mut unreadable = Vec::new();
    let candidates = all.paths().filter(|path| import::is_candidate(path)).filter_map(|path| {
        let location = git.root.join(path);
        let content = match fs::symlink_metadata(&location) {
            Ok(file) if !file.is_file() || file.len() > MAX_FILE_BYTES => return None,
            Ok(_) => files::read(&location, usize::MAX),
            // A sparse checkout has the file in the index alone.
            Err(_) => Ok(git.file_at("", path)?),
        };
        let remark =
            |error: Error| Remark { path: path.into(), line: None, text: error.to_string() };
        Some((path.to_owned(), content.map_err(|error| unreadable.push(remark(error))).ok()?))
    });
    let mut draft = Draft::new(&all, candidates);
    draft.doubts.extend(unreadable);
    Ok(draft)
}

/// Leaves no half-written file behind, since that would block the next attempt.
fn create(location: &Path, text: &str) -> io::Result<()> {
    location.parent().map_or(Ok(()), fs::create_dir_all)?;
    let written = File::create_new(location)?.write_all(text.as_bytes());
    written.inspect_err(|_| _ = fs::remove_file(location))
}

fn remarks(draft: &Draft) -> String {
    let mut out = String::from(
        "Each `pipeline` is a guess: put in its name or id from Azure, where that differs.\n",
    );
    if !draft.templates.is_empty() {
        let paths = draft.templates.iter().map(|path| printable(path).into_owned());
        let _ =
            writeln!(out, "Skipped as templates: {}", some_of(paths, 10, draft.templates.len()));
    }
    for (title, remarks) in [
        ("Check what was unsure", &draft.doubts),
        (
            "Turn off Azure's own triggers, or these pipelines run twice",
            &draft.triggers_to_turn_off,
        ),
        (
            "Check these lines: in a dispatched run Build.Reason is Manual, and System.PullRequest is empty",
            &draft.conditions,
        ),
    ] {
        if !remarks.is_empty() {
            let _ = writeln!(out, "\n{CAUTION}{title}{CAUTION:#}");
        }
        write_grouped(&mut out, remarks);
    }
    out
}

/// What holds for several places is said once.
fn write_grouped(out: &mut String, remarks: &[Remark]) {
    let mut places: HashMap<&str, Vec<String>> = HashMap::new();
    for Remark { path, line, text } in remarks {
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        places.entry(text).or_default().push(format!("{}{line}", printable(path)));
    }
    for Remark { text, .. } in remarks {
        let _ = match places.remove(text.as_str()).as_deref() {
            None => continue,
            Some([place]) => writeln!(out, "  {place}: {}", printable(text)),
            Some(all) => writeln!(out, "  {}:\n    {}", printable(text), all.join("\n    ")),
        };
    }
}
