//! The files that commands are pointed at: the rules, lists, and paths in the repository.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::changes;
use crate::error::{Error, Result};
use crate::git::{self, Git, path_within};
use crate::rules::{self, Rules};
use crate::text::quoted;

#[derive(clap::Args)]
pub struct RulesOption {
    /// The rules file [default: .github/azure-ci.yml in the repository]
    #[arg(long, value_name = "FILE")]
    pub rules: Option<PathBuf>,
}

pub struct RulesFile {
    pub rules: Rules,
    /// As the user knows it.
    pub name: String,
    /// Its paths from the repository's root: none if it lies elsewhere, and several behind a
    /// symlink. The one that it was asked for by comes first.
    pub paths: Vec<String>,
}

impl RulesFile {
    pub fn at_default_path(bytes: &[u8], paths: Vec<String>) -> Result<Self> {
        let name = rules::DEFAULT_PATH;
        Ok(Self { rules: Rules::parse(name, bytes)?, name: name.to_owned(), paths })
    }
}

impl RulesOption {
    pub fn load(&self) -> Result<RulesFile> {
        self.find()?.ok_or_else(|| {
            let advice = "write one with `dispatch-azure-ci init`, or name yours with --rules";
            Error::Input(format!("there is no rules file at {}; {advice}", rules::DEFAULT_PATH))
        })
    }

    /// `None` if no file is named and the repository has none at the default path.
    pub fn find(&self) -> Result<Option<RulesFile>> {
        let root = root();
        let (location, path) = match &self.rules {
            Some(named) if named == Path::new("-") => (named.clone(), None),
            Some(named) => (named.clone(), path_within(&root, named)),
            None => (root.join(rules::DEFAULT_PATH), Some(rules::DEFAULT_PATH.to_owned())),
        };
        let mut bytes = read(&location, rules::MAX_BYTES + 1);
        let mut paths = Vec::from_iter(path.clone());
        if let Some(path) = &path {
            // Rules always hold a colon. Without one this may be a symlink that was checked out as text.
            let is_whole = bytes.as_ref().is_ok_and(|bytes| bytes.contains(&b':'));
            let git = Git::discover().filter(|_| !is_whole);
            if let Some((file, names)) = git::file_on_disk(&root, git.as_ref(), path)? {
                if let Some(git) = &git {
                    let content = tracked_content(git, &file, names.last().unwrap_or(path))?;
                    bytes = content.map_or(bytes, Ok);
                }
                paths = names;
            }
        }
        if bytes.is_err() && self.rules.is_none() && location.symlink_metadata().is_err() {
            return Ok(None);
        }
        let name =
            self.rules.as_ref().map_or(rules::DEFAULT_PATH.into(), |path| path.to_string_lossy());
        Ok(Some(RulesFile { rules: Rules::parse(&name, &bytes?)?, name: name.into_owned(), paths }))
    }
}

/// From the disk, or from the index where a sparse checkout leaves the file out.
fn tracked_content(git: &Git, file: &Path, path: &str) -> Result<Option<Vec<u8>>> {
    if file.exists() {
        return read(file, rules::MAX_BYTES + 1).map(Some);
    }
    match git.run(&["ls-files", "-t", "--", &format!(":(literal){path}")])?.first() {
        None => Ok(None),
        Some(b'S') => git.run(&["cat-file", "blob", &format!(":{path}")]).map(Some),
        Some(_) => Err(Error::Input(format!(
            "{} is tracked but was deleted; bring it back with `git restore`, or name other rules with --rules",
            quoted(path)
        ))),
    }
}

/// A file that git tracks exists even where it is not on disk, as in a sparse checkout.
pub fn refuse_to_overwrite(git: &Git, location: &Path) -> Result<()> {
    let Some(path) = path_within(&git.root, location) else { return Ok(()) };
    let leads_to = git::file_on_disk(&git.root, Some(git), &path)?;
    let target = leads_to.and_then(|(_, mut names)| names.pop());
    for name in [path.clone()].into_iter().chain(target) {
        let is_in_index = !git.run(&["ls-files", "--", &format!(":(literal){name}")])?.is_empty();
        if is_in_index && location.symlink_metadata().is_err() {
            return Err(Error::Input(format!(
                "{} exists already in git, though not on disk, as in a sparse checkout, and is never overwritten; to see a fresh draft, add `--rules -`, and to start again, `git rm` it first",
                quoted(&path)
            )));
        }
    }
    Ok(())
}

/// The repository's root, or outside one the current folder.
pub fn root() -> PathBuf {
    Git::discover().map_or_else(|| ".".into(), |git| git.root)
}

/// At most `limit` bytes of a file, or of standard input for `-`.
pub fn read(path: &Path, limit: usize) -> Result<Vec<u8>> {
    // A second reader would find it empty, and plan nothing.
    static STDIN_WAS_READ: AtomicBool = AtomicBool::new(false);
    if path == "-" && STDIN_WAS_READ.swap(true, Ordering::Relaxed) {
        return Err(Error::Input(
            "only one file can come from standard input; name the other".into(),
        ));
    }
    let mut bytes = Vec::new();
    let source: std::io::Result<Box<dyn Read>> = if path == "-" {
        Ok(Box::new(std::io::stdin()))
    } else {
        std::fs::File::open(path).map(|file| Box::new(file) as _)
    };
    match source.and_then(|source| source.take(limit as u64).read_to_end(&mut bytes)) {
        Ok(_) => Ok(bytes),
        Err(error) => Err(Error::Input(format!(
            "{} cannot be read: {error}",
            quoted(&path.to_string_lossy())
        ))),
    }
}

/// A path as typed: from the current folder if a file is there, and otherwise from the root.
pub fn repository_path(root: &Path, typed: &Path) -> String {
    let is_on_disk =
        typed.is_absolute() || typed.starts_with("..") || typed.symlink_metadata().is_ok();
    let text = typed.to_string_lossy();
    let as_typed = || {
        changes::normalise(&if text.contains('/') {
            text.to_string()
        } else {
            text.replace('\\', "/")
        })
        .into_owned()
    };
    is_on_disk.then(|| path_within(root, typed)).flatten().unwrap_or_else(as_typed)
}
