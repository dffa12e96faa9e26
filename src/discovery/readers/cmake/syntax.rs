//! CMake's grammar: <https://cmake.org/cmake/help/latest/manual/cmake-language.7.html#syntax>

use crate::discovery::readers::manifest::{Malformed, Manifest};

pub const LISTS: &str = "CMakeLists.txt";

pub struct Invocation<'a> {
    /// In lower case.
    pub name: String,
    pub words: Vec<Word<'a>>,
    pub line: usize,
}

/// An argument as written, without its quotes or brackets.
#[derive(Clone, Copy)]
pub struct Word<'a> {
    pub text: &'a str,
    pub is_quoted: bool,
}

pub fn parse<'a>(manifest: &'a Manifest<'_>) -> Result<Vec<Invocation<'a>>, Malformed> {
    let mut invocations = Vec::new();
    let mut rest = &*manifest.text;
    let line_of = |rest: &str| manifest.line_at(manifest.text.len() - rest.len());
    loop {
        let malformed = |at, reason: &str| Malformed { line: line_of(at), reason: reason.into() };
        rest = skip_blanks(rest).ok_or_else(|| malformed(rest, "a comment is not closed"))?;
        if rest.is_empty() {
            return Ok(invocations);
        }
        let end = rest.find(|it: char| !it.is_ascii_alphanumeric() && it != '_');
        let (name, after) = rest.split_at(end.unwrap_or(rest.len()));
        let inside = after.trim_start().strip_prefix('(').filter(|_| !name.is_empty());
        let inside = inside.ok_or_else(|| malformed(rest, "this is not a CMake command"))?;
        let (words, after) =
            words(inside).ok_or_else(|| malformed(rest, "this command is not closed"))?;
        invocations.push(Invocation {
            name: name.to_ascii_lowercase(),
            words,
            line: line_of(rest),
        });
        rest = after;
    }
}

/// The arguments up to the closing parenthesis, and the text after it.
fn words(mut rest: &str) -> Option<(Vec<Word<'_>>, &str)> {
    let mut words = Vec::new();
    let mut depth = 0;
    loop {
        rest = skip_blanks(rest)?;
        let (word, after) = match rest.as_bytes().first()? {
            b')' if depth == 0 => return Some((words, &rest[1..])),
            bracket @ (b'(' | b')') => {
                depth += if *bracket == b'(' { 1 } else { -1 };
                (None, &rest[1..])
            }
            b'"' => {
                let end = 1 + unescaped(&rest[1..], |it| it == '"')?;
                (Some(Word { text: &rest[1..end], is_quoted: true }), &rest[end + 1..])
            }
            _ => match bracket_end(rest) {
                Some(end) => {
                    let (text, after) = rest[end.len()..].split_once(&end)?;
                    (Some(Word { text, is_quoted: true }), after)
                }
                None => {
                    let end = unescaped(rest, |it| it.is_whitespace() || "()#\"".contains(it))?;
                    (Some(Word { text: &rest[..end], is_quoted: false }), &rest[end..])
                }
            },
        };
        words.extend(word);
        rest = after;
    }
}

/// The offset of the first such character that no backslash escapes.
fn unescaped(text: &str, is_wanted: impl Fn(char) -> bool) -> Option<usize> {
    let mut characters = text.char_indices();
    loop {
        match characters.next()? {
            (_, '\\') => _ = characters.next(),
            (at, character) if is_wanted(character) => return Some(at),
            _ => {}
        }
    }
}

/// If the text starts like `[==[`, what closes that.
fn bracket_end(text: &str) -> Option<String> {
    let inside = text.strip_prefix('[')?;
    let signs = &inside[..inside.len() - inside.trim_start_matches('=').len()];
    inside[signs.len()..].starts_with('[').then(|| format!("]{signs}]"))
}

/// The text after any spaces and comments, or `None` if a bracket comment is not closed.
fn skip_blanks(text: &str) -> Option<&str> {
    let mut rest = text.trim_start();
    while let Some(comment) = rest.strip_prefix('#') {
        let after = match bracket_end(comment) {
            Some(end) => comment.split_once(&end)?.1,
            None => comment.split_once('\n').map_or("", |(_, after)| after),
        };
        rest = after.trim_start();
    }
    Some(rest)
}
