//! The content of many of a repository's files at once, also where a sparse checkout lacks them.

use std::collections::HashMap;
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::git::Git;

/// A file's bytes, or why they cannot be had.
pub type Content = Result<Vec<u8>, String>;

/// Each path with its content, from the working tree or else from the index. A folder or a submodule
/// that has such a name is left out.
pub fn read<'a>(
    git: &Git,
    paths: impl Iterator<Item = &'a str>,
    max_bytes: u64,
) -> Vec<(String, Content)> {
    let mut files = Vec::new();
    let mut absent = Vec::new();
    for path in paths {
        let location = git.root.join(path);
        let content = match fs::metadata(&location) {
            Ok(file) if !file.is_file() => continue,
            Ok(file) if file.len() > max_bytes => Err(too_large(max_bytes)),
            Ok(_) if leads_outside(&git.root, &location) => {
                Err("it is a link that leads out of the repository".to_owned())
            }
            Ok(_) => fs::read(&location).map_err(|error| format!("it cannot be read: {error}")),
            Err(_) => {
                absent.push(path);
                continue;
            }
        };
        files.push((path.to_owned(), content));
    }
    if !absent.is_empty() {
        files.extend(from_index(git, &absent, max_bytes));
        files.sort_by(|(one, _), (other, _)| one.cmp(other));
    }
    files
}

fn too_large(max_bytes: u64) -> String {
    format!("it is larger than {} MiB", max_bytes >> 20)
}

fn leads_outside(root: &Path, location: &Path) -> bool {
    let is_inside =
        || Ok::<_, io::Error>(location.canonicalize()?.starts_with(root.canonicalize()?));
    location.is_symlink() && !is_inside().unwrap_or(false)
}

fn from_index(git: &Git, paths: &[&str], max_bytes: u64) -> Vec<(String, Content)> {
    let unavailable = |cause: &str| format!("it is not checked out, and {cause}");
    let index = git.names(&["ls-files", "-z", "--stage"]).map_err(|error| error.to_string());
    // Each entry is `MODE ID STAGE<tab>PATH`.
    let entries = index.iter().flatten().filter_map(|entry| {
        let (details, path) = entry.split_once('\t')?;
        let mut words = details.split(' ');
        Some((path, (words.next()?, words.next()?)))
    });
    let entries: HashMap<&str, (&str, &str)> = entries.collect();
    let mut files = Vec::new();
    let mut wanted = Vec::new();
    for &path in paths {
        let cause = match (entries.get(path), &index) {
            (Some((mode, id)), _) if mode.starts_with("100") => {
                wanted.push((path, *id));
                continue;
            }
            (Some(("160000", _)), _) => continue,
            (Some(_), _) => "it is a link to a file that is not checked out".to_owned(),
            (None, Ok(_)) => unavailable("git does not track it"),
            (None, Err(error)) => unavailable(error),
        };
        files.push((path.to_owned(), Err(cause)));
    }
    let ids = String::from_iter(wanted.iter().flat_map(|(_, id)| [id, "\n"]));
    let mut blobs = blobs(git, &ids, max_bytes).unwrap_or_default().into_iter();
    let lost = || Err(unavailable("git cannot supply it; widen the sparse checkout"));
    let contents = std::iter::repeat_with(|| blobs.next().flatten().unwrap_or_else(lost));
    files.extend(wanted.iter().map(|(path, _)| (*path).to_owned()).zip(contents));
    files
}

/// For each id in turn, until git stops. A partial clone may lack a blob and be unable to fetch it.
fn blobs(git: &Git, ids: &str, max_bytes: u64) -> io::Result<Vec<Option<Content>>> {
    let mut child = Command::new("git")
        .current_dir(&git.root)
        .args(["cat-file", "--batch", "--buffer"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let pipes = child.stdin.take().zip(child.stdout.take());
    let (mut input, output) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
    let blobs = std::thread::scope(|scope| {
        // Git answers while it reads, so writing everything first could fill both pipes.
        scope.spawn(move || input.write_all(ids.as_bytes()));
        let mut output = BufReader::new(output);
        std::iter::from_fn(|| next_blob(&mut output, max_bytes).ok()).collect()
    });
    child.wait()?;
    Ok(blobs)
}

/// <https://git-scm.com/docs/git-cat-file#_batch_output>
fn next_blob(output: &mut impl BufRead, max_bytes: u64) -> io::Result<Option<Content>> {
    let mut header = String::new();
    if output.read_line(&mut header)? == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let size = header.split_whitespace().nth(2).and_then(|size| size.parse::<u64>().ok());
    let Some(size) = size else { return Ok(None) };
    if size > max_bytes {
        io::copy(&mut output.take(size + 1), &mut io::sink())?;
        return Ok(Some(Err(too_large(max_bytes))));
    }
    let mut content = vec![0; size as usize + 1];
    output.read_exact(&mut content)?;
    content.pop();
    Ok(Some(Ok(content)))
}
