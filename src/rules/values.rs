//! Single values of the rules file, read from YAML and checked.

use std::num::NonZeroUsize;
use std::time::Duration;

use super::budget::Budget;
use super::template::{Syntax, Template};
use crate::diagnostic::Diagnostic;
use crate::matcher::Pattern;
use crate::text::{self, quoted, suggestion};
use crate::yaml::{Entry, Node, Value};

pub type Read<T> = Result<T, Diagnostic>;

pub fn text<'a>(node: &'a Node, what: &str) -> Read<&'a str> {
    let wrong = |found: &str| Diagnostic::at(node.span, format!("expected {what}, found {found}"));
    match &node.value {
        Value::Scalar { text, .. } if text.trim().is_empty() => Err(wrong("nothing")),
        Value::Scalar { text, .. } => Ok(text),
        Value::List(_) => Err(wrong("a list").help("if the value starts with `[`, quote it")),
        Value::Map(_) => {
            Err(wrong("a map").help("if the value starts with `{` or holds `: `, quote it"))
        }
    }
}

pub fn map<'a>(node: &'a Node, what: &str) -> Read<&'a [Entry]> {
    node.entries().ok_or_else(|| {
        Diagnostic::at(node.span, format!("expected a map of {what}"))
            .help("write each entry as `name: value`, with no `-` before it")
    })
}

pub fn choice<T: Copy>(node: &Node, choices: &[(&str, T)]) -> Read<T> {
    let names = || choices.iter().map(|(name, _)| *name);
    let word = text(node, &format!("one of {}", Vec::from_iter(names()).join(", ")))?;
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word.trim()));
    found.map(|(_, value)| *value).ok_or_else(|| {
        Diagnostic::at(node.span, format!("unknown value {}", quoted(word)))
            .help(suggestion(word, names()))
    })
}

pub fn boolean(node: &Node) -> Read<bool> {
    choice(node, &[("true", true), ("false", false)])
}

pub fn number(node: &Node, least: u32, most: u32) -> Read<u32> {
    let word = text(node, "a number")?;
    let number = word.trim().parse().ok().filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| {
        Diagnostic::at(
            node.span,
            format!("{} is not a whole number from {least} to {most}", quoted(word)),
        )
    })
}

pub fn parallel_limit(node: &Node) -> Read<Option<NonZeroUsize>> {
    Ok(NonZeroUsize::new(number(node, 1, 1_000_000)? as usize))
}

pub fn duration(node: &Node) -> Read<Duration> {
    match text::duration(text(node, "a duration")?) {
        Ok(Duration::ZERO) => {
            Err(Diagnostic::at(node.span, "a duration here must be more than zero"))
        }
        read => read.map_err(|cause| Diagnostic::at(node.span, cause)),
    }
}

pub fn names(node: Option<&Node>, what: &str) -> Read<Vec<String>> {
    items(node).iter().map(|item| Ok(text(item, what)?.to_owned())).collect()
}

pub fn items(node: Option<&Node>) -> &[Node] {
    node.map_or(&[], Node::items)
}

pub fn patterns(node: Option<&Node>, budget: &mut Budget) -> Read<Vec<Pattern>> {
    let mut patterns = Vec::new();
    for item in items(node) {
        let pattern = Pattern::parse(text(item, "a pattern")?, item.span.line)
            .map_err(|cause| Diagnostic::at(item.span, cause))?;
        budget.spend(pattern.weight(), item)?;
        patterns.push(pattern);
    }
    match items(node).first() {
        Some(first) if patterns.iter().all(|pattern| pattern.subtracts) => {
            Err(Diagnostic::at(first.span, "a list with only `!` patterns matches nothing")
                .help("put the files to subtract from first, such as \"**\""))
        }
        _ => Ok(patterns),
    }
}

/// A scalar as written, or a list or map as JSON text.
pub fn template(node: &Node) -> Read<Template> {
    let read = match node.text() {
        Some(text) => Template::parse(text, Syntax::Plain),
        None => Template::parse(&json(node), Syntax::Json),
    };
    read.map_err(|cause| Diagnostic::at(node.span, cause))
}

fn json(node: &Node) -> String {
    let string = |text: &str| serde_json::Value::from(text).to_string();
    match &node.value {
        _ if node.is_null() => "null".to_owned(),
        Value::Scalar { text, plain } => {
            // `24.10` stays text, because a reader would turn the number into 24.1.
            let survives = |value: serde_json::Value| {
                (value.is_number() || value.is_boolean()) && *value.to_string() == **text
            };
            if *plain && serde_json::from_str(text).is_ok_and(survives) {
                text.to_string()
            } else {
                string(text)
            }
        }
        Value::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(json)).join(",")),
        Value::Map(entries) => {
            let pairs = entries
                .iter()
                .map(|entry| format!("{}:{}", string(&entry.key), json(&entry.value)));
            format!("{{{}}}", Vec::from_iter(pairs).join(","))
        }
    }
}
