//! One path pattern, taken apart into the segments that it can match.

use super::wildcard::Wildcard;
use crate::text::quoted;

const MAX_BYTES: usize = 4096;
const MAX_ALTERNATIVES: usize = 256;

#[derive(Clone, Debug)]
pub struct Pattern {
    /// As written, with its `!`.
    pub text: String,
    pub line: usize,
    pub subtracts: bool,
    /// What braces, and a `**` inside a segment, expand to.
    pub(super) alternatives: Vec<Vec<Segment>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Segment {
    Literal(String),
    Wildcard(Wildcard),
    AnyDepth,
}

impl Pattern {
    /// The error names the cause and the fix.
    pub fn parse(text: &str, line: usize) -> Result<Self, String> {
        let (subtracts, body) = match text.strip_prefix('!') {
            Some(rest) => (true, rest),
            None => (false, text),
        };
        let alternatives = refuse_other_dialects(text, body)
            .and_then(|()| expand_braces(body))
            .and_then(|plain| {
                let mut alternatives = Vec::new();
                for each in plain {
                    alternatives.extend(split(&each)?);
                    within_limit(alternatives.len())?;
                }
                Ok(alternatives)
            })
            .map_err(|cause| format!("the pattern {} {cause}", quoted(text)))?;
        Ok(Self { text: text.to_owned(), line, subtracts, alternatives })
    }

    /// Roughly the bytes that it takes in an index.
    pub fn weight(&self) -> usize {
        let of_segment = |segment: &Segment| match segment {
            Segment::Wildcard(wildcard) => 256 + wildcard.weight(),
            Segment::Literal(_) | Segment::AnyDepth => 256,
        };
        let of_alternative = |segments: &Vec<Segment>| {
            self.text.len() + segments.iter().map(of_segment).sum::<usize>()
        };
        self.alternatives.iter().map(of_alternative).sum()
    }
}

fn refuse_other_dialects(text: &str, body: &str) -> Result<(), &'static str> {
    let has_drive =
        matches!(body.as_bytes(), [letter, b':', b'/', ..] if letter.is_ascii_alphabetic());
    let is_extglob = ["?(", "*(", "+(", "@(", "!("].iter().any(|start| text.contains(start));
    Err(if body.is_empty() {
        "is empty; use \"**\" for every file"
    } else if text.len() > MAX_BYTES {
        "is longer than 4096 bytes"
    } else if body.contains('\\') || has_drive {
        "is a Windows path; use forward slashes, from the repository's root (to match a special character, put it in brackets: `[*]`)"
    } else if body != body.trim() {
        "starts or ends with a space; remove it"
    } else if is_extglob || body.contains('(') && body.contains('|') {
        "uses extglob or regular expression syntax; write choices as `{a,b}`, and exclusions as a later \"!pattern\""
    } else if body.starts_with('^') || body.ends_with('$') {
        "looks like a regular expression; patterns are globs, anchored already, such as `src/**/*.c`"
    } else if body.contains("[[:") {
        "uses a POSIX class; write a range such as `[0-9]`"
    } else if body.starts_with(":(") || body.starts_with(":!") || body.starts_with(":^") {
        "uses git's pathspec magic; write a plain glob, and start it with `!` to exclude"
    } else if body.starts_with('!') {
        "starts with `!!`; one `!` subtracts, and `[!!]` is any other character"
    } else {
        return Ok(());
    })
}

fn within_limit(alternatives: usize) -> Result<(), &'static str> {
    if alternatives > MAX_ALTERNATIVES {
        return Err("has more than 256 alternatives; split it into several patterns");
    }
    Ok(())
}

/// The byte offsets of characters that are not inside `[…]`.
fn outside_classes(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut resume = 0;
    text.char_indices().filter(move |&(at, character)| {
        if at >= resume && character == '[' {
            resume = at + super::wildcard::class_length(&text[at..]).unwrap_or(0);
        }
        at >= resume
    })
}

fn expand_braces(text: &str) -> Result<Vec<String>, &'static str> {
    let mut pending = vec![text.to_owned()];
    let mut plain = Vec::new();
    while let Some(text) = pending.pop() {
        match first_braces(&text)? {
            None => plain.push(text),
            Some(cuts) => {
                within_limit(pending.len() + plain.len() + cuts.len() - 1)?;
                let (before, after) = (&text[..cuts[0]], &text[cuts[cuts.len() - 1] + 1..]);
                let choices = cuts.windows(2).map(|pair| &text[pair[0] + 1..pair[1]]);
                pending.extend(choices.map(|choice| format!("{before}{choice}{after}")));
            }
        }
    }
    Ok(plain)
}

/// The offsets of the first group's `{`, its commas and its `}`.
fn first_braces(text: &str) -> Result<Option<Vec<usize>>, &'static str> {
    let mut cuts = Vec::new();
    let mut depth = 0;
    for (at, character) in outside_classes(text) {
        match (character, depth) {
            ('{', 0) | (',', 1) => {
                cuts.push(at);
                depth = 1;
            }
            ('{', _) => depth += 1,
            ('}', 0) => return Err("has a `}` without a `{`; write `[}]` to match the character"),
            ('}', 1) if cuts.len() == 1 => {
                return Err(
                    "has braces without a comma; list choices as `{a,b}`, a range as `[0-9]`, and the character as `[{]`",
                );
            }
            ('}', 1) => {
                cuts.push(at);
                return Ok(Some(cuts));
            }
            ('}', _) => depth -= 1,
            _ => {}
        }
    }
    if depth > 0 {
        return Err("has a `{` without a `}`; write `[{]` to match the character");
    }
    Ok(None)
}

fn split(text: &str) -> Result<Vec<Vec<Segment>>, &'static str> {
    let mut alternatives = vec![Vec::new()];
    for part in text.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." {
            return Err("holds `..`; patterns start at the repository's root");
        }
        let readings = readings(part)?;
        if let ([reading], [only]) = (&readings[..], &mut alternatives[..]) {
            only.extend_from_slice(reading);
            continue;
        }
        within_limit(alternatives.len() * readings.len())?;
        alternatives = alternatives
            .iter()
            .flat_map(|start| readings.iter().map(move |reading| [&start[..], reading].concat()))
            .collect();
    }
    for segments in &mut alternatives {
        segments.dedup_by(|a, b| *a == Segment::AnyDepth && *b == Segment::AnyDepth);
        if segments.is_empty() {
            segments.push(Segment::AnyDepth);
        }
    }
    Ok(alternatives)
}

/// `a**b` reads as `a*b` or as `a*/**/*b`.
fn readings(part: &str) -> Result<Vec<Vec<Segment>>, &'static str> {
    if !part.contains(['*', '?', '[']) {
        return Ok(vec![vec![Segment::Literal(part.to_owned())]]);
    }
    let Some((at, _)) = outside_classes(part).find(|&(at, _)| part[at..].starts_with("**")) else {
        return Ok(vec![vec![Segment::Wildcard(Wildcard::parse(part)?)]]);
    };
    let (before, after) = (&part[..at], part[at..].trim_start_matches('*'));
    if before.is_empty() && after.is_empty() {
        return Ok(vec![vec![Segment::AnyDepth]]);
    }
    if after.matches("**").count() >= 8 {
        within_limit(usize::MAX)?;
    }
    let mut all = readings(&format!("{before}*{after}"))?;
    let start = [Segment::Wildcard(Wildcard::parse(&format!("{before}*"))?), Segment::AnyDepth];
    all.extend(readings(&format!("*{after}"))?.iter().map(|rest| [&start[..], rest].concat()));
    Ok(all)
}

/// Moving a pattern to another line does not change it.
impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}
