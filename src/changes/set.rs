//! A set of changed paths.

use std::ops::Range;

pub const MAX_FILES: usize = 2_000_000;

/// Sorted and distinct, with both sides of each rename.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changes {
    /// The paths end to end: matching a million of them waits on memory if they are scattered.
    text: String,
    spans: Vec<Range<usize>>,
}

#[derive(Debug, thiserror::Error)]
pub enum ChangesError {
    #[error("more than 2,000,000 files changed; split the change")]
    TooMany,
    #[error("{0}")]
    Unreadable(String),
}

impl Changes {
    pub fn new<Path: AsRef<str>>(
        paths: impl IntoIterator<Item = Path>,
    ) -> Result<Self, ChangesError> {
        let given: Vec<Path> = paths.into_iter().take(MAX_FILES + 1).collect();
        if given.len() > MAX_FILES {
            return Err(ChangesError::TooMany);
        }
        let mut paths = Vec::from_iter(given.iter().map(Path::as_ref));
        paths.sort_unstable();
        paths.dedup();
        let mut text = String::with_capacity(paths.iter().map(|path| path.len()).sum());
        let append = |path: &str| {
            text.push_str(path);
            text.len() - path.len()..text.len()
        };
        let spans = paths.into_iter().map(append).collect();
        Ok(Self { text, spans })
    }

    /// In order.
    pub fn paths(&self) -> impl ExactSizeIterator<Item = &str> {
        self.spans.iter().map(|span| &self.text[span.clone()])
    }

    pub fn contains(&self, path: &str) -> bool {
        self.spans.binary_search_by(|span| self.text[span.clone()].cmp(path)).is_ok()
    }
}
