//! `plan`: the dry run.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use super::files::{self, RulesFile, RulesOption};
use super::occasion::OccasionOptions;
use super::output::{finished_printing, print};
use super::source::ChangeSource;
use crate::changes::{self, Changes};
use crate::error::{Error, Exit, Result};
use crate::git::Git;
use crate::plan::{self, Plan, Request};
use crate::report::markdown::Report;
use crate::report::{json, mermaid, terminal};
use crate::rules::{self, Event, Rules, RulesChange};

const MAX_INPUT_BYTES: usize = 1 << 30;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").args(["paths", "files", "diff", "base", "pr", "components"]))]
#[command(
    after_help = "With no source of changes, the working tree is compared with its merge base on the default branch."
)]
pub struct PlanArguments {
    /// Changed files
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A list of changed files, by line or NUL-separated; - is standard input
    #[arg(long, value_name = "FILE")]
    files: Option<PathBuf>,
    /// A patch; - is standard input
    #[arg(long, value_name = "FILE")]
    diff: Option<PathBuf>,
    /// Compare with the merge base on this revision
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// The revision to plan [default: HEAD]
    #[arg(long, value_name = "REV", requires = "base")]
    head: Option<String>,
    /// A pull request on GitHub
    #[arg(long, value_name = "NUMBER|URL")]
    pr: Option<String>,
    /// Components that count as changed, or all
    #[arg(long, value_name = "NAMES", num_args = 1..)]
    components: Vec<String>,
    #[command(flatten)]
    rules: RulesOption,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    occasion: OccasionOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
    Mermaid,
}

pub(super) fn run(arguments: &PlanArguments) -> Result<Exit> {
    let (file, source) = match &arguments.pr {
        Some(pull_request) => super::pull::read(pull_request, &arguments.rules)?,
        None => {
            let file = rules_at_head(arguments).unwrap_or_else(|| arguments.rules.load())?;
            let source = local_source(arguments, &file)?;
            (file, source)
        }
    };
    let rules = &file.rules;
    let is_edited = source
        .changes
        .as_ref()
        .zip(file.path.as_ref())
        .is_some_and(|(changes, path)| changes.contains(path));
    let rules_change = is_edited.then(|| {
        let earlier = source.earlier_rules.as_ref().and_then(|bytes| Rules::parse("", bytes).ok());
        RulesChange::between(earlier.as_ref(), rules)
    });
    let mut occasion = arguments.occasion.occasion(rules, || source.branch.clone());
    occasion.labels.extend(source.labels);
    let request = Request {
        changes: source.changes.as_ref(),
        rules_path: file.path.as_deref(),
        rules_change: rules_change.as_ref(),
        requested: &plan::requested(rules, &arguments.components.join(","))
            .map_err(Error::Input)?,
        occasion: &occasion,
    };
    let plan = Plan::new(rules, &request);
    show(&plan, arguments.format)?;
    Ok(if plan.is_rejected() { Exit::DidNotPass } else { Exit::Passed })
}

/// Another revision is planned with its own rules, if it has any and none are named.
fn rules_at_head(arguments: &PlanArguments) -> Option<Result<RulesFile>> {
    let head = arguments.head.as_ref().filter(|_| arguments.rules.rules.is_none())?;
    let git = Git::discover()?;
    Some(RulesFile::at_default_path(&git.file_at(&git.commit(head).ok()?, rules::DEFAULT_PATH)?))
}

fn local_source(arguments: &PlanArguments, file: &RulesFile) -> Result<ChangeSource> {
    let read = |path: &Path| {
        let bytes = files::read(path, MAX_INPUT_BYTES + 1)?;
        if bytes.len() > MAX_INPUT_BYTES {
            Err(Error::Input("the input is larger than 1 GiB; plan it with --base".into()))
        } else {
            Ok(bytes)
        }
    };
    let changes = if let Some(list) = &arguments.files {
        changes::from_list(&read(list)?)?
    } else if let Some(patch) = &arguments.diff {
        changes::from_patch(&read(patch)?)?
    } else if arguments.paths == [Path::new("-")] {
        changes::from_list(&read(Path::new("-"))?)?
    } else if !arguments.paths.is_empty() || !arguments.components.is_empty() {
        let root = files::root();
        Changes::new(arguments.paths.iter().map(|path| files::repository_path(&root, path)))?
    } else if arguments.base.is_none()
        && matches!(arguments.occasion.event, Event::Schedule | Event::WorkflowDispatch)
    {
        return Ok(ChangeSource::default());
    } else {
        return git_source(arguments, file);
    };
    Ok(ChangeSource { changes: Some(changes), ..ChangeSource::default() })
}

fn git_source(arguments: &PlanArguments, file: &RulesFile) -> Result<ChangeSource> {
    let git = Git::discover().ok_or_else(|| {
        let fix = "name the changed files, or use --files or --diff";
        Error::Input(format!("this folder is not in a git repository; {fix}"))
    })?;
    let head = arguments.head.as_deref().unwrap_or("HEAD");
    let (base, new) = match &arguments.base {
        Some(base) => (base.clone(), Some(git.commit(head)?)),
        None => (
            git.default_branch().ok_or_else(|| {
                Error::Input("the default branch cannot be told; name it with --base".into())
            })?,
            None,
        ),
    };
    let old = git.merge_base(&base, head)?;
    let changes = git.changes(&old, new.as_deref())?;
    let earlier_rules = file
        .path
        .as_ref()
        .filter(|path| changes.contains(path))
        .and_then(|path| git.file_at(&old, path));
    Ok(ChangeSource {
        changes: Some(changes),
        earlier_rules,
        branch: arguments.occasion.branch.is_none().then(|| git.branch_named(&base)).flatten(),
        labels: Vec::new(),
    })
}

fn show(plan: &Plan<'_>, format: Format) -> Result<()> {
    match format {
        Format::Text => print(&terminal::plan(plan)),
        Format::Mermaid => print(&mermaid::graph(plan, None)),
        Format::Markdown => {
            let report = Report { plan, views: None };
            print(&format!("## {}\n\n{}", report.title(), report.body(usize::MAX)))
        }
        Format::Json => {
            let mut out = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
            let written =
                serde_json::to_writer(&mut out, &json::plan(plan)).map_err(std::io::Error::from);
            finished_printing(written.and_then(|()| writeln!(out)).and_then(|()| out.flush()))
        }
    }
}
