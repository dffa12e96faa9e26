//! The tracked files that one line of a pipeline, a template or a script refers to.
//!
//! Lines are searched as text. Azure accepts YAML that the standard does not, and repeats
//! `${{ if }}` keys, so a parsed tree would lose references.

use std::collections::HashMap;

use crate::changes::Changes;

/// Each value is read to its end, so this keeps an odd line from taking quadratic time.
const MAX_VALUES_ON_A_LINE: usize = 64;
/// A name that more files share says nothing of which is meant.
const MAX_NAMESAKES: usize = 8;
const SHELL_EXTENSIONS: [&str; 7] = ["sh", "bash", "ps1", "psm1", "cmd", "bat", "zsh"];
const OTHER_SCRIPT_EXTENSIONS: [&str; 8] = ["py", "js", "mjs", "cjs", "ts", "mts", "rb", "pl"];

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn has_extension(path: &str, extensions: &[&str]) -> bool {
    let extension = file_name(path).rsplit_once('.').map(|(_, extension)| extension);
    extension.is_some_and(|own| extensions.iter().any(|it| it.eq_ignore_ascii_case(own)))
}

pub fn is_yaml(path: &str) -> bool {
    has_extension(path, &["yml", "yaml"])
}

/// Whether the files that this script names are likely to be run by it.
pub fn is_shell(path: &str) -> bool {
    has_extension(path, &SHELL_EXTENSIONS) || !file_name(path).contains('.')
}

fn is_script(path: &str) -> bool {
    has_extension(path, &SHELL_EXTENSIONS) || has_extension(path, &OTHER_SCRIPT_EXTENSIONS)
}

/// A template's path as written, with forward slashes.
#[derive(Debug, PartialEq)]
pub enum TemplateName {
    Local(String),
    /// It ends in `@` and the alias of another repository.
    Foreign,
}

fn template_name(value: &str) -> TemplateName {
    match value.trim().rsplit_once('@') {
        Some((path, alias)) if alias.eq_ignore_ascii_case("self") => {
            TemplateName::Local(path.replace('\\', "/"))
        }
        // An `@` that a `/` follows is part of a folder's name, and an expression may yield `self`.
        Some((path, alias)) if alias.contains("${{") => {
            TemplateName::Local(path.replace('\\', "/"))
        }
        Some((_, alias)) if !alias.contains(['/', '\\']) => TemplateName::Foreign,
        _ => TemplateName::Local(value.trim().replace('\\', "/")),
    }
}

/// The scalar at the start of `text`, which may stand in a flow collection.
fn leading_scalar(text: &str) -> &str {
    let text = text.trim_start();
    if let Some(quote) = text.chars().next().filter(|first| matches!(first, '"' | '\'')) {
        return text[1..].split(quote).next().unwrap_or_default();
    }
    let mut expression_end = 0;
    for (at, character) in text.char_indices() {
        if text[at..].starts_with("${{") {
            expression_end = text[at..].find("}}").map_or(text.len(), |end| at + end + 2);
        }
        let starts_comment = character == '#' && (at == 0 || text[..at].ends_with([' ', '\t']));
        if at >= expression_end && (starts_comment || matches!(character, ',' | '}' | ']')) {
            return text[..at].trim_end();
        }
    }
    text.trim_end()
}

/// The value of each `template` key on a line. A value may also stand alone on the `next` line.
pub fn templates_on(line: &str, next: &str) -> Vec<TemplateName> {
    let value_at = |(at, key): (usize, &str)| {
        let before = line[..at].trim_end_matches(['"', '\'']);
        let is_key = before.trim_matches([' ', '\t', '-']).is_empty()
            || before.trim_end().ends_with(['{', ',', '[']);
        let after =
            line[at + key.len()..].trim_start_matches(['"', '\'', ' ']).strip_prefix(':')?;
        let value = match leading_scalar(after) {
            "" | ">" | ">-" | "|" | "|-" => leading_scalar(next),
            value => value,
        };
        is_key.then(|| template_name(value))
    };
    line.match_indices("template").filter_map(value_at).collect()
}

/// The YAML files that a line has as values. `template: ${{ parameters.name }}` includes such a one.
pub fn yaml_values_on(line: &str) -> impl Iterator<Item = String> {
    let starts = line.match_indices([':', '-', '[', ',']).filter_map(|(at, mark)| {
        let rest = &line[at + 1..];
        (matches!(mark, "[" | ",") || rest.starts_with(' ')).then_some(rest)
    });
    starts.take(MAX_VALUES_ON_A_LINE).filter_map(|rest| match template_name(leading_scalar(rest)) {
        TemplateName::Local(path) if is_yaml(&path) && !path.contains(['{', ':']) => Some(path),
        _ => None,
    })
}

/// The path from the root of what `including` calls `name`, unless that leaves the repository.
fn resolve(name: &str, including: &str) -> Option<String> {
    let mut parts = Vec::from_iter(including.split('/').filter(|_| !name.starts_with('/')));
    parts.pop();
    for part in name.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// The repository's files, indexed for the names that pipelines use.
pub struct FileFinder<'a> {
    files: &'a Changes,
    yaml: Vec<&'a str>,
    /// Scripts and YAML files, by name in lower case.
    by_name: HashMap<String, Vec<&'a str>>,
}

impl<'a> FileFinder<'a> {
    pub fn new(files: &'a Changes) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for path in files.paths().filter(|path| is_script(path) || is_yaml(path)) {
            by_name.entry(file_name(path).to_lowercase()).or_default().push(path);
        }
        Self { files, yaml: files.paths().filter(|path| is_yaml(path)).collect(), by_name }
    }

    /// The file beside `including`, or else from the root.
    fn near(&self, name: &str, including: &str) -> Option<String> {
        let mut candidates = [including, ""].into_iter().filter_map(|from| resolve(name, from));
        candidates.find(|path| self.files.contains(path))
    }

    /// The template that `including` calls `name`.
    pub fn template(&self, name: &str, including: &str) -> Option<String> {
        resolve(name, including).filter(|path| self.files.contains(path))
    }

    /// Every YAML file that a name with expressions could become. A bare expression could be any, and gets none.
    pub fn templates_like(&self, name: &str, including: &str) -> Vec<&'a str> {
        let name = with_plain_expressions(name);
        let mut pieces = name.split("${{");
        let start = pieces.next().unwrap_or_default();
        let rest = Vec::from_iter(pieces.map(|it| it.split_once("}}").map_or("", |(_, it)| it)));
        let Some((end, middle)) = rest.split_last() else { return Vec::new() };
        // The placeholder keeps a final slash, and makes a lone expression lie beside `including`.
        let names_a_file = end.contains('/') || !middle.concat().is_empty();
        let start = match resolve(&format!("{start}*"), including) {
            _ if start.is_empty() && names_a_file => String::new(),
            Some(path) if !start.is_empty() || !end.is_empty() => path.replace('*', ""),
            _ => return Vec::new(),
        };
        let fits = |path: &&str| {
            let rooted = format!("/{path}");
            let rest = if start.is_empty() { Some(&*rooted) } else { path.strip_prefix(&start) };
            let after = |rest: &str, piece: &&str| rest.find(piece).map(|at| at + piece.len());
            let rest = middle.iter().fold(rest, |rest, piece| Some(&rest?[after(rest?, piece)?..]));
            rest.is_some_and(|rest| rest.ends_with(end))
        };
        self.yaml.iter().copied().filter(fits).collect()
    }

    /// The scripts that a line names. Their paths mostly start with a variable, so the end decides.
    pub fn scripts_on(&self, line: &str, including: &str) -> Vec<String> {
        let is_separator = |it: char| !it.is_alphanumeric() && !"./\\_-$@+".contains(it);
        let find = |word: &str| {
            let word = word.replace('\\', "/");
            let after_variable = word.rsplit_once('$').map(|(_, rest)| rest.split_once('/'));
            let name = after_variable.map_or(Some(&*word), |it| it.map(|(_, rest)| rest));
            let Some(name) = name else { return Vec::new() };
            let name = name.trim_start_matches('/');
            if !is_script(name) {
                let is_command = word.contains('/') && !file_name(name).contains('.');
                return Vec::from_iter(self.near(name, including).filter(|_| is_command));
            }
            self.called(name, including)
        };
        let words = line.split(is_separator).filter(|word| word.contains(['.', '/']));
        words.flat_map(find).collect()
    }

    /// The files that `name` may mean, where it can start from a working folder or another template's.
    pub fn called(&self, name: &str, including: &str) -> Vec<String> {
        if let Some(near) = self.near(name, including) {
            return vec![near];
        }
        let end = format!("/{}", name.rsplit("./").next().unwrap_or(name).to_lowercase());
        let namesakes = self.by_name.get(file_name(&end)).into_iter().flatten();
        let fitting = namesakes.filter(|it| format!("/{}", it.to_lowercase()).ends_with(&end));
        let fitting = Vec::from_iter(fitting.take(MAX_NAMESAKES + 1).map(|it| it.to_string()));
        if fitting.len() > MAX_NAMESAKES { Vec::new() } else { fitting }
    }
}

/// Spells out a `format('a/{0}.yml', b)`, and takes a `..` after an expression into that.
fn with_plain_expressions(name: &str) -> String {
    let pattern = name.split_once("format(").and_then(|(_, rest)| rest.split('\'').nth(1));
    match (pattern, name.rsplit_once("/../")) {
        (Some(pattern), _) => pattern.replace('}', "}}").replace('{', "${{"),
        (None, Some((before, after))) if before.contains("${{") => format!("${{{{ }}}}/{after}"),
        _ => name.to_owned(),
    }
}
