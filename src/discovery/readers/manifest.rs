//! A manifest's text, and what several readers need in order to read one.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::discovery::paths::{file_name, parent, resolve};
use crate::discovery::units::Location;
use crate::matcher::{LeadingFolders, Matcher, Pattern, exactly};
use crate::text;

pub struct Manifest<'a> {
    pub path: &'a str,
    pub text: Cow<'a, str>,
    line_ends: Vec<usize>,
}

/// Why a manifest does not parse.
#[derive(Debug)]
pub struct Malformed {
    pub line: usize,
    pub reason: String,
}

impl<'a> Manifest<'a> {
    pub fn new(path: &'a str, bytes: &'a [u8]) -> Self {
        let text = text::decode(bytes).0;
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        Self { path, text, line_ends }
    }

    pub fn folder(&self) -> &'a str {
        parent(self.path)
    }

    pub fn name(&self) -> &'a str {
        file_name(self.path)
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|&end| end < offset) + 1
    }

    pub fn location(&self, offset: usize) -> Location<'a> {
        (self.path, self.line_at(offset))
    }

    /// For valid JSON, whose parser keeps no positions: the line of each top-level key, as
    /// `[key, ""]`, and of each key or text directly within its value, as `[key, inner]`.
    pub fn json_lines(&self) -> HashMap<[&str; 2], usize> {
        let mut lines = HashMap::new();
        let mut depth = 0_usize;
        let mut outer = "";
        let mut bytes = self.text.bytes().enumerate();
        while let Some((start, byte)) = bytes.next() {
            match byte {
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth = depth.saturating_sub(1),
                b'"' => {
                    let mut is_escaped = false;
                    let end = bytes.find(|&(_, byte)| {
                        let ends = byte == b'"' && !is_escaped;
                        is_escaped = byte == b'\\' && !is_escaped;
                        ends
                    });
                    let text = end.map_or("", |(end, _)| &self.text[start + 1..end]);
                    outer = if depth == 1 { text } else { outer };
                    if depth <= 2 {
                        let inner = if depth == 1 { "" } else { text };
                        lines.entry([outer, inner]).or_insert(self.line_at(start));
                    }
                }
                _ => {}
            }
        }
        lines
    }
}

/// Of `candidates`, the manifests called `name` in the folders that a workspace's globs give.
/// A glob that starts with `!` takes folders out again.
pub fn members<'a>(
    root: &str,
    globs: impl IntoIterator<Item = impl AsRef<str>>,
    name: &str,
    candidates: &[&'a str],
) -> Vec<&'a str> {
    let pattern = |glob: &str| {
        let (sign, glob) = glob.strip_prefix('!').map_or(("", glob), |rest| ("!", rest));
        // Only the glob's own part may hold wildcards, and it may climb out of the root.
        let glob = glob.replace('\\', "/");
        let (literal, wild) = match glob.find(['*', '?', '[', '{']) {
            Some(at) => glob.split_at(glob[..at].rfind('/').map_or(0, |slash| slash + 1)),
            None => (&*glob, ""),
        };
        let folder = resolve(root, literal)?;
        let folder = if folder.is_empty() { ".".to_owned() } else { exactly(&folder) };
        Pattern::parse(&format!("{sign}{folder}/{wild}/{name}"), 0).ok()
    };
    let patterns = Vec::from_iter(globs.into_iter().filter_map(|glob| pattern(glob.as_ref())));
    let mut matcher = Matcher::new([&patterns[..]], LeadingFolders::DoNotMatch);
    let candidates = candidates.iter().copied().filter(|_| !patterns.is_empty());
    candidates.filter(|path| matcher.is_match(path)).collect()
}
