//! The paths in a patch, from git or from `diff -u`.

use diffy::patch_set::{FileOperation, ParseOptions, PatchSet};

use super::path::normalise;
use super::set::{Changes, ChangesError};
use crate::text::{self, quoted};

pub fn from_patch(bytes: &[u8]) -> Result<Changes, ChangesError> {
    let (content, _) = text::decode(bytes);
    let mut content = tidied(&content);
    if content.trim().is_empty() {
        return Ok(Changes::default());
    }
    let unreadable = |cause: String| {
        ChangesError::Unreadable(format!(
            "the patch cannot be read ({cause}); make it with `git diff`, or list the files with --files"
        ))
    };
    let is_git = content.lines().any(|line| line.starts_with("diff --git "));
    if let Some(cause) = hidden_change(&content, is_git) {
        return Err(unreadable(cause));
    }
    let mut paths = Vec::from_iter(content.lines().filter_map(submodule_in).map(str::to_owned));
    if !paths.is_empty() {
        // Beneath such a line come the submodule's commits, which belong to no patch.
        let mut is_log = false;
        let kept = content.split_inclusive('\n').filter(|line| {
            is_log = submodule_in(line.trim_end()).is_some() || is_log && line.starts_with("  ");
            !is_log
        });
        content = kept.collect();
    }
    let has_only_submodules = !paths.is_empty() && !is_git && !content.contains("+++ ");
    let options = if is_git { ParseOptions::gitdiff() } else { ParseOptions::unidiff() };
    let name = |bytes: &[u8]| {
        String::from_utf8_lossy(bytes).split('\t').next().unwrap_or_default().to_owned()
    };
    let mut pairs = Vec::new();
    for patch in PatchSet::parse_bytes(content.as_bytes(), options).filter(|_| !has_only_submodules)
    {
        match patch.map_err(|error| unreadable(error.to_string()))?.operation() {
            FileOperation::Rename { from, to } => paths.extend([name(from), name(to)]),
            FileOperation::Copy { to, .. } => paths.push(name(to)),
            FileOperation::Create(new) => pairs.push((None, Some(name(new)))),
            FileOperation::Delete(old) => pairs.push((Some(name(old)), None)),
            FileOperation::Modify { original, modified } => {
                let [old, new] = [name(original), name(modified)];
                match name_in_repository(&old, &new).filter(|_| !is_git) {
                    Some(path) => paths.push(path),
                    None => pairs.push((Some(old), Some(new))),
                }
            }
        }
    }
    let prefixed = has_prefixes(&content, &pairs);
    for side in pairs.into_iter().flat_map(|(old, new)| [old, new]).flatten() {
        let path = normalise(&side);
        paths.push(
            path.split_once('/').filter(|_| prefixed).map_or(&*path, |(_, rest)| rest).to_owned(),
        );
    }
    paths.retain(|path| !normalise(path).is_empty());
    if paths.is_empty() {
        return Err(unreadable("it names no file".to_owned()));
    }
    Changes::new(paths.iter().map(|path| normalise(path)))
}

/// Without what editors and terminals add: other line ends, colours, and spaces after a header.
fn tidied(content: &str) -> String {
    const HEADERS: [&str; 6] = ["diff --git ", "--- ", "+++ ", "rename ", "copy ", "Submodule "];
    let line_end = if content.contains('\n') { '\n' } else { '\r' };
    let mut tidy = String::with_capacity(content.len() + 1);
    for line in content.split_terminator(line_end) {
        let line = line.strip_suffix('\r').unwrap_or(line);
        let plain = line.contains('\x1b').then(|| anstream::adapter::strip_str(line).to_string());
        let line = plain.as_deref().unwrap_or(line);
        let is_header = HEADERS.iter().any(|start| line.starts_with(start));
        // Git ends a name that holds a space with a tab, which stays.
        let trimmed = line.trim_end_matches(' ');
        tidy.extend([if is_header && trimmed.contains(' ') { trimmed } else { line }, "\n"]);
    }
    tidy
}

/// The first sign of a change that reading the patch would pass over.
fn hidden_change(content: &str, is_git: bool) -> Option<String> {
    // By whether its names have prefixes, whether a git header was seen.
    let mut seen = [false; 2];
    let mut is_announced = false;
    let mut before = ["", ""];
    for line in content.lines() {
        if line.starts_with("diff --cc ") || line.starts_with("diff --combined ") {
            return Some("it is a merge's combined diff".to_owned());
        }
        let is_a_remark = line.starts_with("Only in ") && line.contains(": ")
            || line.starts_with("Cannot display: ")
            || line.starts_with("File ") && line.contains(" while file ")
            || line.contains(" and ")
                && (line.ends_with(" differ") || line.ends_with(" has changed"));
        if is_a_remark && !is_git && line.starts_with(char::is_uppercase) {
            return Some(format!("it only remarks on a change: {}", quoted(line)));
        }
        if let Some(names) = line.strip_prefix("diff --git ") {
            is_announced = true;
            seen[0] |= repeats_itself(names);
            seen[1] |= names
                .strip_prefix("a/")
                .and_then(|it| it.split_once(" b/"))
                .is_some_and(|(old, new)| old == new);
        }
        let starts_a_file = line.starts_with("@@ ")
            && before[0].starts_with("--- ")
            && before[1].starts_with("+++ ");
        if is_git && (seen == [true; 2] || starts_a_file && !std::mem::take(&mut is_announced)) {
            return Some("it joins patches of different kinds".to_owned());
        }
        before = [before[1], line];
    }
    None
}

/// The path on a line such as `Submodule ext/z 1111111..2222222:`, which `diff.submodule=log` or
/// `diff` prints in place of a patch: <https://git-scm.com/docs/git-diff#Documentation/git-diff.txt---submoduleformat>
fn submodule_in(line: &str) -> Option<&str> {
    let rest = line.strip_prefix("Submodule ")?;
    if let Some(path) = rest.strip_suffix(" contains modified content") {
        return Some(path);
    }
    let is_id = |id: &str| id.len() >= 4 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_range = |word: &str| {
        let ends = word.trim_end_matches(':').split_once("..");
        ends.is_some_and(|(old, new)| is_id(old) && is_id(new.trim_start_matches('.')))
    };
    let mut spaces = rest.rmatch_indices(' ').map(|(at, _)| at);
    spaces.find(|at| rest[at + 1..].split(' ').next().is_some_and(is_range)).map(|at| &rest[..at])
}

/// For `diff -u`, whose two names are whatever was typed, such as `../old/d/x` and `./d/x`.
/// `None` where they differ only in a first folder, or in the file's own name.
fn name_in_repository(old: &str, new: &str) -> Option<String> {
    let is_elsewhere = |name: &str| name.starts_with('/') || name.starts_with("../");
    let [first, second] = [old, new].map(normalise);
    let lies_in =
        |long: &str, short: &str| !short.is_empty() && long.ends_with(&format!("/{short}"));
    match [old, new].map(is_elsewhere) {
        [true, true] => {
            let parts = first.rsplit('/').zip(second.rsplit('/'));
            let mut shared = Vec::from_iter(parts.map_while(|(a, b)| (a == b).then_some(a)));
            shared.reverse();
            Some(shared.join("/")).filter(|path| !path.is_empty())
        }
        [true, false] => Some(second.into_owned()),
        [false, true] => Some(first.into_owned()),
        _ if lies_in(&first, &second) => Some(second.into_owned()),
        _ if lies_in(&second, &first) => Some(first.into_owned()),
        _ => None,
    }
}

fn repeats_itself(names: &str) -> bool {
    let halves = names.split_at_checked(names.len() / 2);
    halves.is_some_and(|(old, new)| new.strip_prefix(' ') == Some(old))
}

/// Whether names start with `a/` and `b/`, or the like. With `--no-prefix` both sides are equal.
fn has_prefixes(content: &str, pairs: &[(Option<String>, Option<String>)]) -> bool {
    let mut headers =
        content.lines().filter_map(|line| line.strip_prefix("diff --git ")).peekable();
    if headers.peek().is_some() {
        return !headers.any(repeats_itself);
    }
    pairs.iter().all(|pair| match pair {
        (Some(old), Some(new)) => {
            old.split_once('/').zip(new.split_once('/')).is_some_and(|(old, new)| old.0 != new.0)
        }
        (Some(only), None) | (None, Some(only)) => {
            only.starts_with("a/")
                || only.starts_with("b/")
                || pairs.iter().any(|(old, new)| old.is_some() && new.is_some())
        }
        (None, None) => true,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_dialect_gives_paths_from_the_root() {
        let hunk = "@@ -1 +1 @@\n-old\n+new\n";
        for (patch, expected) in [
            (format!("diff --git a/a/x b/a/x\n--- a/a/x\n+++ b/a/x\n{hunk}"), &["a/x"][..]),
            (format!("diff --git a/x a/x\n--- a/x\n+++ a/x\n{hunk}").replace('\n', "\r\n"), &["a/x"]),
            (format!("--- old/d/x\t2026-01-01\n+++ new/d/x\t2026-01-02\n{hunk}"), &["d/x"]),
            (format!("--- d/x.orig\n+++ d/x\n{hunk}"), &["d/x", "d/x.orig"]),
            ("diff --git a/d/x b/c/y\nsimilarity index 100%\nrename from d/x\nrename to c/y\n".to_owned(), &["c/y", "d/x"]),
            ("diff --git a/d/x y b/d/x y\nold mode 100644\nnew mode 100755\n".to_owned(), &["d/x y"]),
            ("diff --git a/i.png b/i.png\nindex 1..2 100644\nBinary files a/i.png and b/i.png differ\n".to_owned(), &["i.png"]),
            (format!("--- \n+++ d/x\n{hunk}"), &["d/x"]),
            (format!("--- ./d/x\n+++ ../new/d/x\n{hunk}"), &["d/x"]),
            (format!("--- old/d/x\n+++ ./d/x\n{hunk}"), &["d/x"]),
            (format!("--- /tmp/x\n+++ d/x\n{hunk}"), &["d/x"]),
            (format!("--- /tmp/old/d/x\n+++ /tmp/new/d/x\n{hunk}"), &["d/x"]),
            ("Submodule ext/my z 1111111...2222222 (new submodule)\n".to_owned(), &["ext/my z"]),
            (
                format!("Submodule z 1111111..2222222:\n  > Mend\ndiff --git a/x b/x\n--- a/x\n+++ b/x\n{hunk}Submodule y contains modified content\n"),
                &["x", "y", "z"],
            ),
            (format!("diff --git a/d/x b/d/x\n--- a/d/x\n+++ b/d/x\n{hunk}").replace('\n', "  \n"), &["d/x"]),
            (format!("--- a/d/x\n+++ b/d/x\n{hunk}").replace('\n', "\r"), &["d/x"]),
            (String::new(), &[]),
        ] {
            assert_eq!(Vec::from_iter(from_patch(patch.as_bytes()).unwrap().paths()), expected, "{patch}");
        }
    }

    #[test]
    fn a_change_that_would_be_passed_over_is_refused() {
        let plain = "--- old/d/x\n+++ new/d/x\n@@ -1 +1 @@\n-old\n+new\n";
        let git = "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-old\n+new\n";
        for (patch, cause) in [
            (format!("Only in new/a: y\n{plain}"), "Only in"),
            (format!("{plain}Binary files old/a/i and new/a/i differ\n"), "Binary files"),
            (format!("{git}{plain}"), "different kinds"),
            (
                format!("{git}{}", git.replace("a/x", "d/x").replace("b/x", "d/x")),
                "different kinds",
            ),
        ] {
            let error = from_patch(patch.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(cause), "{patch}: {error}");
        }
    }

    #[test]
    fn text_that_is_no_patch_is_not_an_empty_change() {
        assert!(from_patch(b"a/x\nb/y\n").is_err());
    }
}
