//! YAML as a tree that keeps every scalar as written and knows where it stood.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::rc::Rc;

use granit_parser::{Event, Parser, ScalarStyle, ScanError};

use crate::diagnostic::{Diagnostic, Span};
use crate::text::quoted;

const MAX_DEPTH: usize = 32;
/// A bound on a document's size once its aliases are expanded.
pub const MAX_WEIGHT: usize = 64 << 20;
const NODE_WEIGHT: usize = 16;

#[derive(Clone, Debug)]
pub struct Node {
    pub span: Span,
    pub value: Value,
    /// Roughly the bytes that it takes with aliases expanded.
    pub weight: usize,
    depth: usize,
}

#[derive(Clone, Debug)]
pub enum Value {
    /// `plain` is false for quoted text, which is never a null, a number or a boolean.
    Scalar {
        text: Rc<str>,
        plain: bool,
    },
    List(Rc<[Node]>),
    Map(Rc<[Entry]>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Rc<str>,
    pub key_span: Span,
    pub value: Node,
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.value, Value::Scalar { text, plain: true }
            if matches!(&**text, "" | "~" | "null" | "Null" | "NULL"))
    }

    /// A list's items. Nothing counts as an empty list, and any other value as a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ if self.is_null() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// A map's entries. Nothing counts as an empty map.
    pub fn entries(&self) -> Option<&[Entry]> {
        match &self.value {
            Value::Map(entries) => Some(entries),
            _ => self.is_null().then_some(&[]),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        let entry = self.entries()?.iter().find(|entry| &*entry.key == key);
        entry.map(|entry| &entry.value)
    }
}

/// What to do about a key that a map holds twice.
#[derive(Clone, Copy, PartialEq)]
pub enum RepeatedKeys {
    Refuse,
    /// Azure's templates repeat `${{ if … }}` keys.
    KeepFirst,
}

/// The file's one document, or `None` if it has none.
pub fn parse(source: &str, repeated: RepeatedKeys) -> Result<Option<Node>, Diagnostic> {
    let mut builder = TreeBuilder {
        parser: Parser::new_from_str(source),
        source,
        anchors: HashMap::new(),
        repeated,
    };
    let mut document = None;
    while let Some(node) = builder.node(0)? {
        if node.is_null() {
            continue;
        }
        if document.is_some() {
            return Err(Diagnostic::at(node.span, "the file holds a second YAML document")
                .help("remove the `---` line above, and merge the two"));
        }
        document = Some(node);
    }
    Ok(document)
}

struct TreeBuilder<'a> {
    parser: Parser<'a, granit_parser::StrInput<'a>>,
    source: &'a str,
    anchors: HashMap<usize, Node>,
    repeated: RepeatedKeys,
}

impl TreeBuilder<'_> {
    /// The next value, or `None` at the end of its list, map or file.
    fn node(&mut self, level: usize) -> Result<Option<Node>, Diagnostic> {
        loop {
            let Some(next) = self.parser.next() else { return Ok(None) };
            let (event, place) = next.map_err(|error| syntax_error(&error, self.source))?;
            let span = span_of(place.start, place.end);
            if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema()) {
                let start = place.tag_start().unwrap_or(place.start);
                return Err(Diagnostic::at(
                    span_of(start, place.end),
                    "YAML reads an unquoted `!` as a tag",
                )
                .help("quote it, as in \"!docs\""));
            }
            if level > MAX_DEPTH {
                return Err(too_deep(span));
            }
            let anchor = event.anchor_id();
            let value = match event {
                Event::Scalar { value, style, tag, .. } => {
                    let plain = matches!(style, ScalarStyle::Plain { .. }) && tag.is_none();
                    // The parser spells a value that was left out as `~`.
                    let text = if plain && place.is_empty() { "" } else { &*value };
                    Value::Scalar { text: text.into(), plain }
                }
                Event::SequenceStart { .. } => Value::List(self.children(level, span)?.into()),
                Event::MappingStart { .. } => {
                    let children = self.children(level, span)?;
                    Value::Map(self.pair_up(children)?.into())
                }
                Event::Alias { anchor_id, .. } => {
                    let node = self.anchors.get(&anchor_id).cloned();
                    return node.map(Some).ok_or_else(|| {
                        Diagnostic::at(span, "an alias cannot refer to the value that holds it")
                    });
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => return Ok(None),
                _ => continue,
            };
            let node = measured(span, value)?;
            if let Some(anchor) = anchor {
                self.anchors.insert(anchor, node.clone());
            }
            return Ok(Some(node));
        }
    }

    fn children(&mut self, level: usize, span: Span) -> Result<Vec<Node>, Diagnostic> {
        let mut children = Vec::new();
        let mut weight = 0;
        while let Some(child) = self.node(level + 1)? {
            weight += child.weight;
            if weight > MAX_WEIGHT {
                return Err(Diagnostic::at(
                    span,
                    "this is over 64 MiB once its aliases are expanded",
                )
                .help("use fewer aliases of aliases"));
            }
            children.push(child);
        }
        Ok(children)
    }

    fn pair_up(&self, children: Vec<Node>) -> Result<Vec<Entry>, Diagnostic> {
        let mut entries = Vec::new();
        let mut merged = Vec::new();
        let mut seen = HashSet::new();
        let mut children = children.into_iter();
        while let (Some(key), Some(value)) = (children.next(), children.next()) {
            let Value::Scalar { text, plain } = key.value else {
                return Err(Diagnostic::at(key.span, "a key must be text")
                    .help("if this is a value that starts with `{` or `[`, quote it"));
            };
            if plain && &*text == "<<" {
                for source in value.items() {
                    let inherited = source.entries().ok_or_else(|| {
                        Diagnostic::at(key.span, "`<<` takes a map or a list of maps")
                    })?;
                    merged.extend_from_slice(inherited);
                }
            } else if seen.insert(text.clone()) {
                entries.push(Entry { key: text, key_span: key.span, value });
            } else if self.repeated == RepeatedKeys::Refuse {
                return Err(Diagnostic::at(key.span, format!("duplicate key {}", quoted(&text)))
                    .help("merge the two entries, or rename one"));
            }
        }
        entries.extend(merged.into_iter().filter(|entry| seen.insert(entry.key.clone())));
        Ok(entries)
    }
}

fn measured(span: Span, value: Value) -> Result<Node, Diagnostic> {
    let add = |(weight, depth): (usize, usize), child: &Node| {
        (weight + child.weight, depth.max(child.depth + 1))
    };
    let (weight, depth) = match &value {
        Value::Scalar { text, .. } => (text.len(), 0),
        Value::List(items) => items.iter().fold((0, 0), add),
        Value::Map(entries) => entries.iter().fold((0, 0), |(weight, depth), entry| {
            add((weight + entry.key.len(), depth), &entry.value)
        }),
    };
    if depth > MAX_DEPTH {
        return Err(too_deep(span));
    }
    Ok(Node { span, value, weight: weight + NODE_WEIGHT, depth })
}

fn too_deep(span: Span) -> Diagnostic {
    Diagnostic::at(span, format!("the YAML is nested more than {MAX_DEPTH} levels deep"))
}

fn span_of(start: granit_parser::Marker, end: granit_parser::Marker) -> Span {
    let offset = |marker: granit_parser::Marker| marker.byte_offset().unwrap_or(marker.index());
    Span { line: start.line(), start: offset(start), end: offset(end) }
}

fn syntax_error(error: &ScanError, source: &str) -> Diagnostic {
    let span = span_of(*error.marker(), *error.marker());
    let diagnostic = Diagnostic::at(span, format!("this is not valid YAML: {}", error.info()));
    let line = source.lines().nth(span.line.saturating_sub(1)).unwrap_or_default();
    let mut words = line.split([' ', ',', '[']);
    if line.trim_start_matches(' ').starts_with('\t') {
        diagnostic.help("indent with spaces, not tabs")
    } else if source.lines().any(|line| line.starts_with("```")) {
        diagnostic.help("remove the Markdown fence, the lines that start with ```")
    } else if source.contains(":\u{a0}") || line.contains('\u{a0}') {
        diagnostic.help(
            "the file has no-break spaces, as text pasted from a web page can; type plain ones",
        )
    } else if line.contains('\\') && line.contains('"') {
        diagnostic.help("a backslash inside double quotes starts an escape; use forward slashes")
    } else if words
        .any(|word| word.starts_with(['*', '!', '@', '%', '`']) || word.starts_with("${{"))
        || line.contains("}/")
        || line.contains("]/")
    {
        diagnostic.help("if a value starts with `*`, `!`, `{` or `[`, or holds `${{`, quote it")
    } else {
        diagnostic
    }
}

/// Quoted, unless every YAML builder takes it for the same text.
pub fn scalar(text: &str) -> String {
    const KEYWORDS: [&str; 11] =
        ["true", "false", "yes", "no", "on", "off", "y", "n", "null", "inf", "nan"];
    let word = text.trim_start_matches('.').to_lowercase();
    let is_plain = word.starts_with(|first: char| first.is_ascii_alphabetic())
        && !text.starts_with("..")
        && text.chars().all(|it| it.is_ascii_alphanumeric() || "._-/".contains(it))
        && !KEYWORDS.contains(&&*word);
    if is_plain {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            _ if character.is_control()
                || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(character) =>
            {
                let _ = write!(quoted, "\\u{:04x}", u32::from(character));
            }
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pasted_text_gets_help_that_fits() {
        for (source, help) in [
            ("```yaml\na: b\n```\n", "Markdown fence"),
            ("a:\n  paths:\u{a0}x\n  pipeline: 1\n", "no-break spaces"),
        ] {
            let error = parse(source, RepeatedKeys::Refuse).unwrap_err().render("f", source);
            assert!(error.contains(help), "{error}");
        }
    }
}
