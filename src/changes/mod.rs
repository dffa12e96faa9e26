//! The paths that a change touches. A `Changes` is always complete: a partial diff is an error.

mod list;
mod patch;

pub use list::{from_list, normalise};
pub use patch::from_patch;

pub const MAX_FILES: usize = 2_000_000;

/// Sorted and distinct, with both sides of each rename.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changes(Vec<Box<str>>);

#[derive(Debug, thiserror::Error)]
pub enum ChangesError {
    #[error("more than 2,000,000 files changed; split the change")]
    TooMany,
    #[error("{0}")]
    Unreadable(String),
}

impl Changes {
    pub fn new<Path: Into<Box<str>>>(
        paths: impl IntoIterator<Item = Path>,
    ) -> Result<Self, ChangesError> {
        let mut paths: Vec<Box<str>> =
            paths.into_iter().take(MAX_FILES + 1).map(Into::into).collect();
        if paths.len() > MAX_FILES {
            return Err(ChangesError::TooMany);
        }
        paths.sort_unstable();
        paths.dedup();
        Ok(Self(paths))
    }

    /// In order.
    pub fn paths(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(|path| &**path)
    }

    pub fn contains(&self, path: &str) -> bool {
        self.0.binary_search_by(|known| (**known).cmp(path)).is_ok()
    }
}
