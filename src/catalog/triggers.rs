//! A pipeline's `trigger:` and `pr:`.
//!
//! See <https://learn.microsoft.com/azure/devops/pipelines/yaml-schema/trigger>.

use super::branches::{BranchFilter, both_lists};
use crate::yaml::{Node, Value};

#[derive(Clone, Debug)]
pub enum AzureTrigger {
    /// The file lacks the key, and Azure then runs the pipeline for everything.
    Implied,
    /// No push to a branch, or no pull request, starts it. Tags still may.
    Off {
        line: Option<usize>,
    },
    On(TriggerFilters),
}

#[derive(Clone, Debug, Default)]
pub struct TriggerFilters {
    /// `None` if the trigger is set in Azure's web editor.
    pub line: Option<usize>,
    pub branches: BranchFilter,
    pub paths: Option<WrittenPaths>,
    pub has_tags: bool,
    pub batches: bool,
    pub skips_drafts: bool,
    /// `autoCancel: false`.
    pub keeps_superseded_runs: bool,
}

#[derive(Clone, Debug, Default)]
pub struct WrittenPaths {
    pub include: Vec<WrittenPath>,
    pub exclude: Vec<WrittenPath>,
}

#[derive(Clone, Debug)]
pub struct WrittenPath {
    /// `None` for an item that is a list or a map.
    pub text: Option<String>,
    pub line: Option<usize>,
}

impl AzureTrigger {
    pub fn read(document: &Node, key: &str) -> Self {
        let entry = document.entries().unwrap_or_default().iter().find(|it| &*it.key == key);
        let Some(entry) = entry else { return Self::Implied };
        let node = &entry.value;
        let line = Some(entry.key_span.line);
        let part = |key| node.get(key).filter(|part| !part.is_null());
        let is_list = !matches!(node.value, Value::Map(_)) || part("include").is_some();
        let branches =
            part("branches").or(Some(node).filter(|_| is_list || part("exclude").is_some()));
        // With `tags` and no `branches`, only tags start it, whatever its `paths` are.
        let names_branches =
            branches.into_iter().flat_map(both_lists).flatten().any(|it| !it.is_null());
        if is_off(node) || part("tags").is_some() && !names_branches {
            return Self::Off { line };
        }
        let included = branches.into_iter().flat_map(|filter| both_lists(filter)[0]);
        let names_tags = included.filter_map(Node::text).any(|it| it.starts_with("refs/tags/"));
        let takes_tags = |tags: &Node| !BranchFilter::read(tags).is_empty() && !is_off(tags);
        Self::from(TriggerFilters {
            line,
            branches: branches.map(BranchFilter::read).unwrap_or_default(),
            paths: part("paths").map(written_paths),
            has_tags: names_tags || part("tags").is_some_and(takes_tags),
            batches: part("batch").is_some_and(|batch| !is_off(batch)),
            skips_drafts: part("drafts").is_some_and(is_off),
            keeps_superseded_runs: part("autoCancel").is_some_and(is_off),
        })
    }

    pub fn is_off(&self) -> bool {
        matches!(self, Self::Off { .. })
    }

    /// `None` unless the trigger is written out, and on.
    pub fn filters(&self) -> Option<&TriggerFilters> {
        match self {
            Self::On(filters) => Some(filters),
            _ => None,
        }
    }

    /// `None` if it is off.
    pub fn branches(&self) -> Option<BranchFilter> {
        match self {
            Self::Implied => Some(BranchFilter::default()),
            Self::Off { .. } => None,
            Self::On(filters) => Some(filters.branches.clone()),
        }
    }

    pub fn line(&self) -> Option<usize> {
        match self {
            Self::Implied => None,
            Self::Off { line } | Self::On(TriggerFilters { line, .. }) => *line,
        }
    }

    /// The edit that stops it for branches or pull requests. `key` is `trigger` or `pr`.
    pub fn how_to_turn_off(&self, key: &str) -> Option<String> {
        Some(match self {
            Self::Off { .. } => return None,
            Self::Implied => format!("add `{key}: none`"),
            Self::On(TriggerFilters { line: None, .. }) => {
                let events = if key == "pr" { "pull request" } else { "continuous integration" };
                format!("turn off its {events} trigger in Azure's web editor")
            }
            Self::On(filters) if filters.has_tags => format!("leave only the tags in `{key}`"),
            Self::On(_) => format!("set `{key}: none`"),
        })
    }
}

impl From<TriggerFilters> for AzureTrigger {
    fn from(filters: TriggerFilters) -> Self {
        if filters.branches.is_empty() {
            Self::Off { line: filters.line }
        } else {
            Self::On(filters)
        }
    }
}

/// `none`, or one of the spellings that people take for it.
pub fn is_off(node: &Node) -> bool {
    let says_no = |item: &Node| {
        let text = item.text().map(|text| text.trim().to_lowercase());
        matches!(text.as_deref(), Some("none" | "false"))
    };
    !node.is_null() && node.items().iter().all(says_no) || node.get("enabled").is_some_and(says_no)
}

fn written_paths(paths: &Node) -> WrittenPaths {
    let written = |item: &Node| WrittenPath {
        text: item.text().map(|text| text.trim().to_owned()),
        line: Some(item.span.line),
    };
    let [include, exclude] = both_lists(paths)
        .map(|items| items.iter().filter(|item| !item.is_null()).map(written).collect());
    WrittenPaths { include, exclude }
}
