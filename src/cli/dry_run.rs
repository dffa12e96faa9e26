//! `plan`: the dry run.

use std::borrow::Cow;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use super::files::{self, RulesFile, RulesOption};
use super::names::{Checkout, Framing};
use super::occasion::OccasionOptions;
use super::output::{finished_printing, print};
use super::source::ChangeSource;
use crate::changes::{self, Changes, FileList};
use crate::error::{Error, Exit, Result};
use crate::git::{self, Git};
use crate::plan::{self, Plan, Request};
use crate::report::markdown::Report;
use crate::report::terminal::DIM;
use crate::report::{json, mermaid, terminal};
use crate::rules::{self, Event, Rules, RulesChange};
use crate::text::printable;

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
            let file = rules_at_head(arguments)?.map_or_else(|| arguments.rules.load(), Ok)?;
            let source = local_source(arguments, &file)?;
            (file, source)
        }
    };
    let rules = &file.rules;
    let rules_paths = [file.paths.clone(), source.more_rules_paths].concat();
    let edits_rules = |changes: &Changes| rules_paths.iter().any(|path| changes.contains(path));
    let is_edited =
        source.earlier_rules.is_some() || source.changes.as_ref().is_some_and(edits_rules);
    let rules_change = is_edited.then(|| {
        let earlier = source.earlier_rules.as_ref().and_then(|bytes| Rules::parse("", bytes).ok());
        RulesChange::new(earlier, rules, None)
    });
    let mut occasion = arguments.occasion.occasion(rules, || source.branch.clone());
    occasion.labels.extend(source.labels);
    let request = Request {
        changes: source.changes.as_ref(),
        rules_paths: &rules_paths,
        rules_change: rules_change.as_ref(),
        requested: &plan::requested(rules, &arguments.components.join(","))
            .map_err(Error::Input)?,
        occasion: &occasion,
    };
    let plan = Plan::new(rules, &request)?;
    show(&plan, arguments.format)?;
    if let (Format::Text, Some(comparison)) = (arguments.format, source.comparison) {
        print(&format!("\n{DIM}{}{DIM:#}\n", printable(&comparison)))?;
    }
    Ok(if plan.is_rejected() { Exit::DidNotPass } else { Exit::Passed })
}

/// Another revision is planned with its own rules, if it has any and none are named.
fn rules_at_head(arguments: &PlanArguments) -> Result<Option<RulesFile>> {
    let head = arguments.head.as_ref().filter(|_| arguments.rules.rules.is_none());
    let (Some(head), Some(git)) = (head, Git::discover()) else { return Ok(None) };
    let stored = git::file_in_commit(&git, &git.commit(head)?, rules::DEFAULT_PATH)?;
    stored.map(|file| RulesFile::at_default_path(&file.bytes, file.paths)).transpose()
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
    let checkout = Checkout::new(&file.rules);
    let standard_input = (arguments.paths == [Path::new("-")]).then_some(Path::new("-"));
    let changes = if let Some(list) = arguments.files.as_deref().or(standard_input) {
        let bytes = read(list)?;
        let list = FileList::read(&bytes)?;
        let framing = if list.is_exact() { Framing::Exact } else { Framing::Loose };
        checkout.listed(list.names(), framing)?
    } else if let Some(patch) = &arguments.diff {
        let named = changes::from_patch(&read(patch)?)?;
        checkout.listed(named.paths().map(Cow::Borrowed), Framing::Exact)?
    } else if !arguments.paths.is_empty() || !arguments.components.is_empty() {
        checkout.typed(&arguments.paths)?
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
    let (base, branch) = match &arguments.base {
        Some(base) => (base.clone(), git::branch_named(&git, base)),
        None => {
            let base = git::default_base(&git)?.ok_or_else(|| {
                Error::Input("the default branch cannot be told; name it with --base".into())
            })?;
            (base.revision, Some(base.name))
        }
    };
    let new = arguments.base.is_some().then(|| git.commit(head)).transpose()?;
    // In the middle of a merge, the working tree already holds the other side.
    let merging = if new.is_none() { git.find_commit("MERGE_HEAD")? } else { None };
    let old =
        git.merge_base(&base, &Vec::from_iter([head].into_iter().chain(merging.as_deref())))?;
    let changes = git.changes(&old, new.as_deref())?;
    let is_edited = file.paths.iter().any(|path| changes.contains(path));
    let earlier = match file.paths.first().filter(|_| is_edited) {
        Some(path) => git::file_in_commit(&git, &old, path)?,
        None => None,
    };
    let (earlier_rules, earlier_paths) = earlier.map(|file| (file.bytes, file.paths)).unzip();
    let base = base.trim_start_matches("refs/remotes/").trim_start_matches("refs/heads/");
    let comparison = match new {
        Some(_) => format!("These are the commits of {head} since it left {base}."),
        None => format!("This is the working tree since it left {base}; --base names another."),
    };
    Ok(ChangeSource {
        changes: Some(changes),
        earlier_rules,
        more_rules_paths: earlier_paths.unwrap_or_default(),
        comparison: Some(comparison),
        branch,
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
