//! The paths in a patch, from git or from `diff -u`.

use diffy::patch_set::{FileOperation, ParseOptions, PatchSet};

use super::list::normalise;
use super::set::{Changes, ChangesError};
use crate::text;

pub fn from_patch(bytes: &[u8]) -> Result<Changes, ChangesError> {
    let (content, _) = text::decode(bytes);
    let mut content = content.replace("\r\n", "\n");
    if content.contains('\x1b') {
        content = Vec::from_iter(
            content.lines().map(|line| anstream::adapter::strip_str(line).to_string()),
        )
        .join("\n");
    }
    if content.trim().is_empty() {
        return Ok(Changes::default());
    }
    if !content.ends_with('\n') {
        content.push('\n');
    }
    let unreadable = |cause: String| {
        ChangesError::Unreadable(format!(
            "the patch cannot be read ({cause}); make it with `git diff`, or list the files with --files"
        ))
    };
    if content
        .lines()
        .any(|line| line.starts_with("diff --cc ") || line.starts_with("diff --combined "))
    {
        return Err(unreadable("it is a merge's combined diff".to_owned()));
    }
    let is_git = content.lines().any(|line| line.starts_with("diff --git "));
    let options = if is_git { ParseOptions::gitdiff() } else { ParseOptions::unidiff() };
    let name = |bytes: &[u8]| {
        String::from_utf8_lossy(bytes).split('\t').next().unwrap_or_default().to_owned()
    };
    let (mut paths, mut pairs) = (Vec::new(), Vec::new());
    for patch in PatchSet::parse_bytes(content.as_bytes(), options) {
        match patch.map_err(|error| unreadable(error.to_string()))?.operation() {
            FileOperation::Rename { from, to } => paths.extend([name(from), name(to)]),
            FileOperation::Copy { to, .. } => paths.push(name(to)),
            FileOperation::Create(new) => pairs.push((None, Some(name(new)))),
            FileOperation::Delete(old) => pairs.push((Some(name(old)), None)),
            FileOperation::Modify { original, modified } => {
                pairs.push((Some(name(original)), Some(name(modified))))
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

/// Whether names start with `a/` and `b/`, or the like. With `--no-prefix` both sides are equal.
fn has_prefixes(content: &str, pairs: &[(Option<String>, Option<String>)]) -> bool {
    let mut headers =
        content.lines().filter_map(|line| line.strip_prefix("diff --git ")).peekable();
    if headers.peek().is_some() {
        let repeats_itself = |names: &str| {
            names
                .split_at_checked(names.len() / 2)
                .is_some_and(|(old, new)| new.strip_prefix(' ') == Some(old))
        };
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
            (String::new(), &[]),
        ] {
            assert_eq!(Vec::from_iter(from_patch(patch.as_bytes()).unwrap().paths()), expected, "{patch}");
        }
    }

    #[test]
    fn text_that_is_no_patch_is_not_an_empty_change() {
        assert!(from_patch(b"a/x\nb/y\n").is_err());
    }
}
