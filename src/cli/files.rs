//! The files that commands are pointed at: the rules, lists, and paths in the repository.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::changes;
use crate::error::{Error, Result};
use crate::git::{Git, path_within};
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
    /// Its path from the repository's root, if it lies there.
    pub path: Option<String>,
}

impl RulesFile {
    pub fn at_default_path(bytes: &[u8]) -> Result<Self> {
        let path = rules::DEFAULT_PATH;
        Ok(Self {
            rules: Rules::parse(path, bytes)?,
            name: path.to_owned(),
            path: Some(path.to_owned()),
        })
    }
}

impl RulesOption {
    pub fn location(&self) -> PathBuf {
        self.rules.clone().unwrap_or_else(|| root().join(rules::DEFAULT_PATH))
    }

    pub fn load(&self) -> Result<RulesFile> {
        let location = self.location();
        if self.rules.is_none() && !location.exists() {
            let advice = "write one with `dispatch-azure-ci init`, or name yours with --rules";
            return Err(Error::Input(format!(
                "there is no rules file at {}; {advice}",
                rules::DEFAULT_PATH
            )));
        }
        let name =
            self.rules.as_ref().map_or(rules::DEFAULT_PATH.into(), |path| path.to_string_lossy());
        let rules = Rules::parse(&name, &read(&location, rules::MAX_BYTES + 1)?)?;
        Ok(RulesFile { rules, name: name.into_owned(), path: path_within(&root(), &location) })
    }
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
