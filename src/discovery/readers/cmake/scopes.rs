//! CMake's variables and their scopes.

use std::collections::HashMap;

use super::syntax::Word;
use crate::discovery::paths::{file_name, parent};

/// Stands for an argument that is one unknown variable, so that the others keep their places.
pub const UNKNOWN: &str = "?";
const MAX_BYTES: usize = 64 << 10;

#[derive(Clone, Default)]
pub struct Variable {
    value: String,
    /// The values that a `set` under a condition replaced, as a list. They may hold just as well.
    alternatives: String,
}

pub type Frame = HashMap<String, Variable>;

/// The cache, then each folder from the outermost, then each function that is running.
pub struct Scopes {
    pub frames: Vec<Frame>,
}

/// Where `set` writes.
#[derive(Clone, Copy, PartialEq)]
pub enum Assignment {
    Plain,
    Conditional,
    ParentScope,
    Cache,
}

impl Scopes {
    fn find(&self, name: &str) -> Option<&Variable> {
        self.frames.iter().rev().find_map(|frame| frame.get(name))
    }

    pub fn get(&self, name: &str) -> &str {
        self.find(name).map_or("", |variable| &variable.value)
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.assign(name, value.into(), Assignment::Plain);
    }

    pub fn assign(&mut self, name: &str, value: String, assignment: Assignment) {
        let old = self.find(name);
        let alternatives = match old.filter(|_| assignment != Assignment::Plain) {
            Some(_) if assignment == Assignment::Cache => return,
            Some(old) if !value.starts_with(&old.value) => {
                [&*old.alternatives, &old.value].join(";")
            }
            Some(old) => old.alternatives.clone(),
            None => String::new(),
        };
        let frame = match assignment {
            Assignment::Cache => 0,
            Assignment::ParentScope => self.frames.len().saturating_sub(2),
            _ => self.frames.len() - 1,
        };
        if value.len() + alternatives.len() <= MAX_BYTES {
            self.frames[frame].insert(name.to_owned(), Variable { value, alternatives });
        }
    }

    /// Carries out a command that only sets variables. Returns whether it was one.
    pub fn apply(&mut self, command: &str, arguments: &[String], usual: Assignment) -> bool {
        let words = Vec::from_iter(arguments.iter().map(String::as_str));
        let (name, value, assignment) = match (command, &words[..]) {
            ("set", [name, values @ .., "PARENT_SCOPE"]) => {
                (name, values.join(";"), Assignment::ParentScope)
            }
            ("set", [name, values @ ..]) => match values.iter().position(|it| *it == "CACHE") {
                Some(end) => (name, values[..end].join(";"), Assignment::Cache),
                None => (name, values.join(";"), usual),
            },
            ("list", ["APPEND" | "PREPEND", name, values @ ..]) => {
                let all = [self.get(name), &values.join(";")].join(";");
                (name, all.trim_start_matches(';').to_owned(), Assignment::Conditional)
            }
            ("string", ["TOLOWER", text, name]) => (name, text.to_lowercase(), usual),
            ("string", ["TOUPPER", text, name]) => (name, text.to_uppercase(), usual),
            ("get_filename_component", [name, path, part, ..]) => {
                let value = match *part {
                    "NAME" | "NAME_WE" => file_name(path),
                    "DIRECTORY" | "PATH" => parent(path),
                    _ => path,
                };
                (name, value.to_owned(), usual)
            }
            ("cmake_parse_arguments", ["PARSE_ARGV", skipped, prefix, keywords @ ..]) => {
                let given = items(self.get("ARGV")).skip(skipped.parse().unwrap_or_default());
                self.parse_arguments(prefix, keywords, given.collect());
                return true;
            }
            ("cmake_parse_arguments", [prefix, rest @ ..]) if rest.len() >= 3 => {
                let given = rest[3..].iter().flat_map(|list| items(list));
                self.parse_arguments(prefix, &rest[..3], given.collect());
                return true;
            }
            _ => return false,
        };
        self.assign(name, value, assignment);
        true
    }

    /// `keywords` holds three lists: those that take no value, one value, and any number.
    fn parse_arguments(&mut self, prefix: &str, keywords: &[&str], given: Vec<String>) {
        const REST: &str = "UNPARSED_ARGUMENTS";
        let lists = keywords.iter().zip([0, 1, usize::MAX]);
        let limits = lists.flat_map(|(list, limit)| list.split(';').map(move |it| (it, limit)));
        let limits: HashMap<&str, usize> = limits.collect();
        let mut values: HashMap<&str, Vec<&str>> =
            limits.keys().chain([&REST]).map(|keyword| (*keyword, Vec::new())).collect();
        let mut current = (REST, 0);
        for word in &given {
            if let Some((keyword, limit)) = limits.get_key_value(word.as_str()) {
                current = (keyword, *limit);
                continue;
            }
            let (keyword, room) = current;
            values.entry(if room > 0 { keyword } else { REST }).or_default().push(word);
            current.1 = room.saturating_sub(1);
        }
        for (keyword, values) in values {
            self.set(&format!("{prefix}_{keyword}"), values.join(";"));
        }
    }

    /// The arguments that a command gets.
    pub fn arguments(&self, words: &[Word<'_>]) -> Vec<String> {
        let mut arguments = Vec::new();
        for word in words {
            let text = self.expand(word.text);
            let is_unknown = sole_name(word.text).is_some_and(|name| self.find(name).is_none());
            if word.is_quoted {
                arguments.push(text);
            } else if is_unknown {
                arguments.push(UNKNOWN.to_owned());
            } else {
                arguments.extend(items(&text));
            }
        }
        arguments
    }

    /// What these arguments would also hold, had other branches been taken.
    pub fn alternatives(&self, words: &[Word<'_>]) -> Vec<String> {
        let variables = words.iter().filter_map(|word| self.find(sole_name(word.text)?));
        variables.flat_map(|variable| items(&variable.alternatives)).collect()
    }

    fn expand(&self, text: &str) -> String {
        let mut out = String::new();
        // Where in `out` each name starts whose `}` is still to come.
        let mut open = Vec::new();
        let mut characters = text.chars().peekable();
        while let Some(character) = characters.next().filter(|_| out.len() <= MAX_BYTES) {
            match character {
                '$' if characters.next_if_eq(&'{').is_some() => open.push(out.len()),
                '}' if !open.is_empty() => {
                    let name = out.split_off(open.pop().unwrap_or_default());
                    out.push_str(self.get(&name));
                }
                '\\' => out.extend(characters.next()),
                _ => out.push(character),
            }
        }
        out
    }
}

fn sole_name(text: &str) -> Option<&str> {
    text.strip_prefix("${")?.strip_suffix('}').filter(|name| !name.contains(['$', '}']))
}

/// The items of a list.
pub fn items(list: &str) -> impl Iterator<Item = String> {
    list.split(';').filter(|item| !item.is_empty()).map(str::to_owned)
}
