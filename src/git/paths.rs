//! Where a file lies in the repository, through any symlinks.

use std::path::{Path, PathBuf};

use super::command::Git;
use crate::changes::link_target;
use crate::error::Result;

/// More than anyone chains, and so a loop.
const MOST_LINKS: usize = 16;
const LINK_MODE: &[u8] = b"120000 ";

/// A file's content, and the paths whose change can change it: the one asked for, then the
/// symlinks on the way, and last the file itself.
pub struct StoredFile {
    pub bytes: Vec<u8>,
    pub paths: Vec<String>,
}

/// A file's path from `root` with forward slashes, if it lies beneath it. It need not exist.
pub fn path_within(root: &Path, file: &Path) -> Option<String> {
    let file = std::path::absolute(file).ok()?;
    // A link is a file to git, so the last name is not resolved.
    let folder = file.file_name().and(file.parent()).filter(|_| !file.is_dir()).unwrap_or(&file);
    let (on_disk, mut resolved) =
        folder.ancestors().find_map(|it| Some((it, it.canonicalize().ok()?)))?;
    for name in file.strip_prefix(on_disk).ok()? {
        if name == ".." {
            resolved.pop();
        } else {
            resolved.push(name);
        }
    }
    let relative = resolved.strip_prefix(root.canonicalize().ok()?).ok()?;
    Some(Vec::from_iter(relative.iter().map(|part| part.to_string_lossy())).join("/"))
}

/// `None` if the commit has no such file.
pub fn file_in_commit(git: &Git, commit: &str, path: &str) -> Result<Option<StoredFile>> {
    let entry = |path: &str| git.run(&["ls-tree", commit, "--", &format!(":(literal){path}")]);
    let content = |path: &str| git.run(&["cat-file", "blob", &format!("{commit}:{path}")]);
    let link = |path: &str| entry(path)?.starts_with(LINK_MODE).then(|| content(path)).transpose();
    let Some((file, paths)) = follow(path, link)? else { return Ok(None) };
    if !entry(&file)?.starts_with(b"100") {
        return Ok(None);
    }
    Ok(Some(StoredFile { bytes: content(&file)?, paths }))
}

/// Where a path of the working tree leads, and its names as in `StoredFile`.
///
/// With `git`, links are also taken from the index. That finds those that a sparse checkout leaves
/// out, and those that git on Windows writes as plain files.
pub fn file_on_disk(
    root: &Path,
    git: Option<&Git>,
    path: &str,
) -> Result<Option<(PathBuf, Vec<String>)>> {
    let link = |path: &str| {
        if let Ok(target) = root.join(path).read_link() {
            let inside = target.is_absolute().then(|| path_within(root, &target)).flatten();
            let from_root = inside.map(|it| "../".repeat(path.matches('/').count()) + &it);
            return Ok(Some(from_root.unwrap_or_else(|| target.to_string_lossy().into()).into()));
        }
        let Some(git) = git.filter(|_| !root.join(path).is_dir()) else { return Ok(None) };
        let entry = git.run(&["ls-files", "--stage", "-z", "--", &format!(":(literal){path}")])?;
        let is_link =
            entry.starts_with(LINK_MODE) && entry.ends_with(format!("\t{path}\0").as_bytes());
        Ok(is_link.then(|| git.file_at("", path)).flatten())
    };
    Ok(follow(path, link)?.map(|(file, paths)| (root.join(file), paths)))
}

/// The file that `path` leads to and all its names, or `None` if it leads out of the repository.
fn follow(
    path: &str,
    link: impl Fn(&str) -> Result<Option<Vec<u8>>>,
) -> Result<Option<(String, Vec<String>)>> {
    let mut paths = vec![path.to_owned()];
    let mut file = path.to_owned();
    'links: for _ in 0..MOST_LINKS {
        for end in file.match_indices('/').map(|(at, _)| at).chain([file.len()]) {
            let (name, rest) = file.split_at(end);
            let Some(text) = link(name)? else { continue };
            let Some(target) = link_target(name, &String::from_utf8_lossy(&text)) else {
                return Ok(None);
            };
            paths.extend([name.to_owned(), target.clone() + rest]);
            file = target + rest;
            continue 'links;
        }
        paths.dedup();
        return Ok(Some((file, paths)));
    }
    Ok(None)
}
