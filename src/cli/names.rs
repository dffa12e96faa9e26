//! File names as people type, paste and pipe them, turned into paths from the repository's root.
//!
//! A name that is misread belongs to no component, and the plan would be short and look whole.
//! So each is held against the checkout, and a doubtful one is refused.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};
use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::files;
use crate::changes::{self, Changes, MAX_FILES, normalise};
use crate::error::{Error, Result};
use crate::git::{Git, path_within};
use crate::rules::Rules;
use crate::text::quoted;

/// Each look-up in the history may take seconds. After this many odd names were all real, the rest are trusted.
const MOST_LOOKUPS: usize = 10;
const SEPARATORS: [char; 6] = [' ', '\t', ',', ';', ':', '|'];
const WRAPPERS: [char; 9] = ['"', '\'', '`', '[', ']', '(', ')', '<', '>'];

/// Whether a name can hold anything besides itself.
#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    /// Lines, arguments.
    Loose,
    /// NUL-separated names, and those in a patch.
    Exact,
}

pub struct Checkout<'a> {
    root: PathBuf,
    git: Option<Git>,
    /// The current folder, from the root.
    folder: String,
    rules: &'a Rules,
    /// The first segments of the rules' patterns, which stand in for folders that are not on disk.
    named_in_rules: OnceCell<HashSet<&'a str>>,
    all_files: OnceCell<BTreeSet<String>>,
    lookups: Cell<usize>,
}

impl<'a> Checkout<'a> {
    pub fn new(rules: &'a Rules) -> Self {
        let root = files::root();
        Self {
            folder: path_within(&root, Path::new(".")).unwrap_or_default(),
            root,
            git: Git::discover(),
            rules,
            named_in_rules: OnceCell::new(),
            all_files: OnceCell::new(),
            lookups: Cell::new(0),
        }
    }

    /// Arguments. A folder or a wildcard stands for the tracked files that it covers.
    pub fn typed(&self, arguments: &[PathBuf]) -> Result<Changes> {
        let mut paths = Vec::new();
        for argument in arguments {
            let text = argument.to_string_lossy();
            let is_on_disk = argument.symlink_metadata().is_ok();
            // `"$(git diff --name-only)"` is one argument with a name on each line.
            let names = match is_on_disk {
                true => vec![&*text],
                false => Vec::from_iter(text.lines().filter(|line| !line.is_empty())),
            };
            for name in names {
                let is_windows = !name.contains('/') && !is_on_disk;
                let name = if is_windows { name.replace('\\', "/") } else { name.to_owned() };
                self.refuse_unless_one_name(&name, Framing::Loose)?;
                let is_here = Path::new(&name).symlink_metadata().is_ok()
                    || name.starts_with("./") && !self.exists(&name)
                    || name.starts_with("..");
                let path = self.placed(&name, if is_here { &self.folder } else { "" })?;
                if arguments.len() == 1 && !self.exists(&path) {
                    self.refuse_revision(&name)?;
                }
                paths.extend(self.covered_by(path)?);
            }
        }
        Ok(Changes::new(paths)?)
    }

    /// The names of a list or a patch.
    pub fn listed<'n>(
        &self,
        names: impl Iterator<Item = Cow<'n, str>>,
        framing: Framing,
    ) -> Result<Changes> {
        let mut names = Vec::from_iter(names.take(MAX_FILES + 1));
        if names.len() > MAX_FILES {
            return Err(changes::ChangesError::TooMany.into());
        }
        let start = self.where_names_start(&names);
        let mut more = Vec::new();
        for name in &mut names {
            if is_plain(name) && self.folder.is_empty() {
                continue;
            }
            self.refuse_unless_one_name(name, framing)?;
            let folder = match start {
                SearchStart::Folder => &self.folder,
                _ if name.starts_with("..") => &self.folder,
                SearchStart::Root | SearchStart::Either => "",
            };
            let path = self.placed(name, folder)?;
            if start == SearchStart::Either && Path::new(&**name).exists() {
                more.push(self.placed(name, &self.folder)?);
            }
            // `git status` lists a new folder so. `find` lists folders without the slash, beside their files.
            if name.ends_with('/') && !path.is_empty() {
                more.extend(self.covered_by(path)?);
                *name = Cow::Borrowed("");
            } else {
                *name = Cow::Owned(path);
            }
        }
        names.retain(|name| !name.is_empty());
        names.extend(more.into_iter().map(Cow::Owned));
        self.refuse_prefixed(&names)?;
        Ok(Changes::new(names)?)
    }

    /// Git lists names from the root, and `find`, `ls` and `git diff --relative` from the current folder.
    fn where_names_start(&self, names: &[Cow<'_, str>]) -> SearchStart {
        if self.folder.is_empty() {
            return SearchStart::Root;
        }
        let relative = names.iter().filter(|name| !is_absolute(name));
        let mut places = relative.map(|name| (self.exists(name), Path::new(&**name).exists()));
        match places.find(|(from_root, from_here)| from_root != from_here) {
            Some((true, _)) => SearchStart::Root,
            Some(_) => SearchStart::Folder,
            None => SearchStart::Either,
        }
    }

    /// From the root. `folder` is where a relative name starts.
    fn placed(&self, name: &str, folder: &str) -> Result<String> {
        let path = if !is_absolute(name) {
            changes::joined(folder, name)
        } else if let Some(path) = Some(Path::new(name))
            .filter(|path| path.is_absolute())
            .and_then(|path| path_within(&self.root, path))
        {
            Some(path)
        } else {
            // As in a pattern, a leading slash may stand for the root.
            let folder = Path::new(name).parent().filter(|folder| *folder != Path::new("/"));
            let is_elsewhere = folder.is_some_and(Path::exists);
            (!is_elsewhere && self.is_at_top(name)).then(|| normalise(name).into_owned())
        };
        path.ok_or_else(|| {
            Error::Input(format!(
                "{} lies outside this repository; give paths from its root, such as libs/core/main.c",
                quoted(name)
            ))
        })
    }

    /// The tracked and new files in a folder or under a wildcard, or else the path itself.
    fn covered_by(&self, path: String) -> Result<Vec<String>> {
        const LISTING: [&str; 5] = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
        let on_disk = self.root.join(&path).symlink_metadata().ok();
        let found = match (&self.git, on_disk) {
            (None, _) if path.is_empty() => {
                let fix = "name the changed files, or use `--components all`";
                return Err(Error::Input(format!("this folder is not in a git repository; {fix}")));
            }
            (Some(git), None) if path.contains('*') => {
                git.names(&[&LISTING[..], &["--", &format!(":(glob){path}")]].concat())?
            }
            (Some(git), Some(found)) if found.is_dir() => {
                // Asked once, since a list may name thousands of folders.
                let all = match self.all_files.get() {
                    Some(all) => all,
                    None => {
                        let names = git.names(&LISTING)?;
                        self.all_files.get_or_init(|| BTreeSet::from_iter(names))
                    }
                };
                let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
                let from_there = all.range(prefix.clone()..);
                from_there.take_while(|file| file.starts_with(&prefix)).cloned().collect()
            }
            _ => Vec::new(),
        };
        Ok(if found.is_empty() { vec![path] } else { found })
    }

    fn exists(&self, path: &str) -> bool {
        self.root.join(&*normalise(path)).symlink_metadata().is_ok()
    }

    /// Whether the path's first segment is something at the repository's root.
    fn is_at_top(&self, path: &str) -> bool {
        let Some(first) = first_segment(path).filter(|first| *first != "..") else { return false };
        let named = self.named_in_rules.get_or_init(|| {
            let lists = self.rules.components.iter().map(|component| &component.paths);
            let patterns = lists.chain([&self.rules.settings.run_all]).flatten();
            patterns.filter_map(|pattern| first_segment(&pattern.text)).collect()
        });
        named.contains(first) || self.exists(first)
    }

    fn refuse_unless_one_name(&self, name: &str, framing: Framing) -> Result<()> {
        let is_doubtful = starts_with_columns(name)
            || framing == Framing::Loose && self.holds_more_than_a_name(name);
        if !is_doubtful
            || Path::new(name).exists()
            || self.exists(name)
            || self.was_tracked(name)?
        {
            return Ok(());
        }
        Err(Error::Input(format!(
            "{} is no file here, and seems to hold more than one file's name; give each name alone, one a line, as `git diff --name-only --no-renames` does. With `-z` and --files, names are taken as they are",
            quoted(name)
        )))
    }

    fn holds_more_than_a_name(&self, name: &str) -> bool {
        if [" | ", " => ", " -> ", "://", "%0A", "\\n"].iter().any(|sign| name.contains(sign)) {
            return true;
        }
        let name = if has_drive(name) { &name[2..] } else { name };
        let words = name.split(SEPARATORS).map(|word| word.trim_matches(WRAPPERS));
        let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
        let Some(first) = words.first().filter(|first| **first != name) else { return false };
        let is_file = |word: &str| self.root.join(word).is_file() || Path::new(word).is_file();
        let is_a_path = |word: &&str| match word.trim_matches('/').contains('/') {
            true => word.starts_with('/') || self.is_at_top(word) || is_file(word),
            false => is_file(word) || word.contains('.') && self.is_at_top(word),
        };
        let has_extension =
            |word: &str| word.contains('/') && Path::new(word).extension().is_some();
        let is_decorated = match name.strip_prefix(first) {
            // One space may well be part of a name, and `path:12` or `path,` is not.
            Some(rest) => {
                is_file(first)
                    && (!rest.starts_with(' ') || rest.starts_with("  ") || rest.starts_with(" #"))
            }
            None => is_a_path(first),
        };
        is_decorated
            || words[1..].iter().any(is_a_path)
            || words.len() > 1
                && (words.iter().all(|word| !word.contains('/') && self.is_at_top(word))
                    || words.iter().all(|word| has_extension(word)))
    }

    /// A deleted file is not on disk.
    fn was_tracked(&self, name: &str) -> Result<bool> {
        let path = changes::joined("", name).filter(|path| !path.is_empty());
        let (Some(git), Some(path)) = (&self.git, path) else { return Ok(false) };
        Ok(self.lookups.replace(self.lookups.get() + 1) >= MOST_LOOKUPS || git.has_known(&path)?)
    }

    fn refuse_revision(&self, name: &str) -> Result<()> {
        let Some(git) = self.git.as_ref().filter(|_| !self.is_at_top(name)) else { return Ok(()) };
        let base = name.split_once("..").map_or(name, |(base, _)| base);
        if !base.is_empty() && matches!(git.find_commit(base), Ok(Some(_))) {
            let fix = format!("compare with it by {}", quoted(&format!("--base {base}")));
            return Err(Error::Input(format!("{} is a revision, not a file; {fix}", quoted(name))));
        }
        Ok(())
    }

    /// A list that was made above the root, or from a patch's headers, has a folder before each name.
    fn refuse_prefixed(&self, paths: &[Cow<'_, str>]) -> Result<()> {
        let Some(first) = paths.first() else { return Ok(()) };
        let ends = first.match_indices('/').map(|(at, _)| &first[at + 1..]);
        let meant = ends.filter(|end| end.contains('/')).find(|end| self.root.join(end).is_file());
        match meant {
            Some(meant)
                if !paths.iter().any(|it| self.is_at_top(it)) && !self.was_tracked(first)? =>
            {
                Err(Error::Input(format!(
                    "{} is not in this repository, but {} is; give paths from its root",
                    quoted(first),
                    quoted(meant)
                )))
            }
            _ => Ok(()),
        }
    }
}

/// Where the relative names of a list start.
#[derive(Clone, Copy, PartialEq)]
enum SearchStart {
    Root,
    Folder,
    /// Each name is a file in both places or in neither, so both count.
    Either,
}

/// Nearly every name is so, and needs no second look.
fn is_plain(name: &str) -> bool {
    let mut before = b'/';
    let is_ordinary = |byte: u8| match (std::mem::replace(&mut before, byte), byte) {
        (b'/', b'/' | b'.' | b'~') => false,
        (_, byte) => byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"/._-+@".contains(&byte),
    };
    name.bytes().all(is_ordinary) && !name.ends_with('/')
}

fn is_absolute(name: &str) -> bool {
    name.starts_with('/') || name.starts_with("~/") || has_drive(name)
}

fn has_drive(name: &str) -> bool {
    matches!(name.as_bytes(), [letter, b':', b'/', ..] if letter.is_ascii_alphabetic())
}

fn first_segment(path: &str) -> Option<&str> {
    path.split('/').find(|segment| !matches!(*segment, "" | "."))
}

/// As `git status --short`, `--name-status`, `--numstat`, `--raw` and `ls-files --stage` print them.
fn starts_with_columns(name: &str) -> bool {
    let Some((column, _)) = name.trim_start().split_once([' ', '\t']) else { return false };
    let is_status = column.len() <= 2 && column.chars().all(|it| "MTADRCU?!".contains(it));
    let number = column.trim_start_matches([':', 'R', 'C']);
    let is_number = column == "-" || number.bytes().all(|byte| byte.is_ascii_digit());
    is_status || is_number && name.contains('\t')
}
