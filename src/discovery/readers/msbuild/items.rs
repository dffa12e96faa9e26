//! MSBuild's `@(List)` and `@(List->'%(Name)')`: <https://learn.microsoft.com/visualstudio/msbuild/msbuild-transforms>

use super::properties::{Properties, UNKNOWN};
use super::syntax::Item;

const MAX_NESTING: usize = 3;
const MAX_VALUES: usize = 10_000;

/// The items of a project, each with the file that holds it.
pub struct Items<'a> {
    pub all: Vec<(&'a str, &'a Item)>,
    pub properties: &'a Properties<'a>,
}

impl Items<'_> {
    /// The paths that an `Include` of `file` lists. A list that nothing fills gives none.
    pub fn expand(&self, include: &str, file: &str) -> Vec<String> {
        self.expand_nested(include, file, 0)
    }

    fn expand_nested(&self, include: &str, file: &str, nesting: usize) -> Vec<String> {
        let expanded = self.properties.expand(include, file);
        let entries = expanded.split(';').map(str::trim).filter(|entry| !entry.is_empty());
        let values = entries.flat_map(|entry| {
            match entry.strip_prefix("@(").and_then(|rest| rest.strip_suffix(')')) {
                Some(list) if nesting < MAX_NESTING => self.list(list, nesting + 1),
                _ => vec![entry.replace("@(", &UNKNOWN.to_string())],
            }
        });
        values.take(MAX_VALUES).collect()
    }

    fn list(&self, expression: &str, nesting: usize) -> Vec<String> {
        let (kind, transform) =
            expression.split_once("->").unwrap_or((expression, "'%(Identity)'"));
        let template = transform.trim().strip_prefix('\'').and_then(|it| it.strip_suffix('\''));
        let Some(template) = template else { return vec![UNKNOWN.into()] };
        let of_kind = self.all.iter().filter(|(_, it)| it.kind.eq_ignore_ascii_case(kind.trim()));
        let updates = Vec::from_iter(of_kind.clone().filter(|(_, it)| it.get("update").is_some()));
        let mut values = Vec::new();
        for own @ (file, item) in of_kind {
            // An item that is made from its own list adds nothing new.
            let include = item.get("include").filter(|it| !it.contains(&format!("@({kind}")));
            for identity in self.expand_nested(include.unwrap_or_default(), file, nesting) {
                let built_in = |name: &str| built_in(name, &identity);
                values.push(fill(template, |name| {
                    built_in(name).or_else(|| {
                        let mut sources = updates.iter().rev().copied().chain([own]);
                        let (file, text) =
                            sources.find_map(|(file, it)| Some((file, it.get(name)?)))?;
                        Some(fill(&self.properties.expand(text, file), built_in))
                    })
                }));
            }
            if values.len() > MAX_VALUES {
                break;
            }
        }
        values
    }
}

fn built_in(name: &str, identity: &str) -> Option<String> {
    let file = identity.rsplit(['/', '\\']).next()?;
    match name {
        "identity" | "fullpath" => Some(identity.to_owned()),
        "filename" => Some(file.rsplit_once('.').map_or(file, |(stem, _)| stem).to_owned()),
        _ => None,
    }
}

/// Fills in each `%(Name)`. `value_of` takes the name in lower case.
fn fill(template: &str, value_of: impl Fn(&str) -> Option<String>) -> String {
    let mut parts = template.split("%(");
    let mut out = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = part.split_once(')').unwrap_or(("", part));
        out += &value_of(&name.to_ascii_lowercase()).unwrap_or_else(|| UNKNOWN.into());
        out += rest;
    }
    out
}
