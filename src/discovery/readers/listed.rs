//! Any build tool's graph, as JSON that maps a folder to the folders that it depends on.

use std::collections::BTreeMap;

use super::manifest::Manifest;
use crate::discovery::paths::resolve;
use crate::discovery::units::{Collector, Extent};
use crate::text::quoted;

#[derive(Debug)]
pub struct ListedGraph {
    /// The file, as the user knows it.
    name: String,
    /// Each dependant, its dependency and the line.
    edges: Vec<(String, String, usize)>,
}

/// Every entry of a JSON object, even where a key repeats, as it does in joined output.
struct Entries(Vec<(String, Vec<String>)>);

impl<'de> serde::de::Visitor<'de> for Entries {
    type Value = Self;

    fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("a map")
    }

    fn visit_map<M: serde::de::MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

impl ListedGraph {
    /// The error names the cause and the fix.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, String> {
        let file = Manifest::new(name, bytes);
        let mut json = serde_json::Deserializer::from_str(&file.text);
        let entries = serde::Deserializer::deserialize_map(&mut json, Entries(Vec::new()));
        let Entries(entries) = entries.and_then(|it| json.end().map(|()| it)).map_err(|error| {
            let form = r#"write JSON such as {"apps/web": ["libs/core"]}"#;
            format!("{} is not a graph: {error}; {form}", quoted(name))
        })?;
        let folder = |text: &str| {
            // Bazel and GN start a folder with `//`.
            resolve("", text.strip_prefix("//").unwrap_or(text)).ok_or_else(|| {
                let advice = "give each folder from the repository's root";
                format!("{} in {} is outside the repository; {advice}", quoted(text), quoted(name))
            })
        };
        let lines = file.json_lines();
        let mut edges = Vec::new();
        for (from, targets) in &entries {
            for to in targets {
                let line = lines.get(&[from.as_str(), to]).or(lines.get(&[from.as_str(), ""]));
                edges.push((folder(from)?, folder(to)?, line.copied().unwrap_or(1)));
            }
        }
        Ok(Self { name: name.to_owned(), edges })
    }

    pub(super) fn add_to(&self, found: &mut Collector<'_>) {
        let mut untracked = BTreeMap::new();
        for (from, to, line) in &self.edges {
            let [from, to] = [from, to].map(|path| {
                if found.tree.beneath(path).is_empty() && found.tree.file(path).is_none() {
                    untracked.entry(path).or_insert(*line);
                }
                found.unit(Extent::Folder, path)
            });
            found.edge(from, to, (&self.name, *line));
        }
        // Such a folder may be generated, so it is still matched against the rules by its name.
        for (path, line) in untracked {
            found.skip(&self.name, Some(line), format!("{} holds no tracked file", quoted(path)));
        }
    }
}
