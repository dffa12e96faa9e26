//! Paths written as patterns.

use super::pattern::Pattern;

pub const WILDCARDS: [char; 2] = ['*', '?'];

/// The pattern for one file or folder, whatever characters its name has, or failing that for all.
pub fn exactly(path: &str) -> String {
    let pattern = spell(path, &WILDCARDS);
    let bare = pattern.trim_end_matches('/');
    let ends_in_wildcard = bare.rsplit('/').next().is_some_and(|last| last.contains(['[', '?']));
    let pattern = if ends_in_wildcard { format!("{bare}{{,/**}}") } else { pattern };
    let is_usable = |pattern: &String| Pattern::parse(pattern, 0).is_ok();
    Some(pattern).filter(is_usable).unwrap_or_else(|| "**".to_owned())
}

/// Leaves `*` and `?` as wildcards, and makes all else literal.
pub fn escape(path: &str) -> String {
    spell(path, &[])
}

fn spell(path: &str, also_literal: &[char]) -> String {
    let is_like_extglob =
        path.contains('|') || ["?(", "*(", "+(", "@(", "!("].iter().any(|it| path.contains(it));
    let mut pattern = String::new();
    for character in path.chars() {
        match character {
            // No pattern may hold a backslash, nor a bracket beside a pipe.
            '\\' => pattern.push('?'),
            '(' if is_like_extglob => pattern.push('?'),
            '[' | '{' | '}' => pattern.extend(['[', character, ']']),
            _ if also_literal.contains(&character) => pattern.extend(['[', character, ']']),
            _ => pattern.push(character),
        }
    }
    // Some characters are only special at either end, where `./` and `/` are dropped.
    let is_special_first = |first: char| "!^:".contains(first) || first.is_whitespace();
    if pattern.starts_with(is_special_first) || pattern.get(1..2) == Some(":") {
        pattern.insert_str(0, "./");
    }
    if pattern.ends_with(|last: char| last == '$' || last.is_whitespace()) {
        pattern.push('/');
    }
    pattern
}
