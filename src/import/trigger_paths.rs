//! The path filters of a pipeline's two triggers, as one list of patterns.

use super::path_filter::PathDoubt;
use super::path_filters::PathFilters;
use crate::catalog::AzureTrigger::{self, Implied, Off, On};
use crate::changes::Changes;

#[derive(Default)]
pub struct DraftPaths {
    pub patterns: Vec<String>,
    pub doubts: Vec<PathDoubt>,
    /// Whether they take in files for which Azure ran no push.
    pub widens_pushes: bool,
}

impl DraftPaths {
    /// A key that was left out only counts as "every file" when the other does not say what the pipeline is for.
    pub fn new(push: &AzureTrigger, pr: &AzureTrigger, files: &Changes) -> Self {
        let mut doubts = Vec::new();
        let mut read = |trigger: &AzureTrigger| {
            Some(PathFilters::read(trigger.filters()?.paths.as_ref()?, &mut doubts))
        };
        let mut widens_pushes = false;
        let (filters, doubt) = match (push, read(push), pr, read(pr)) {
            (Off { .. }, _, Off { .. }, _) => return Self::default(),
            (_, Some(pushes), _, Some(pulls)) if pushes == pulls => (pulls, None),
            (_, Some(pushes), _, Some(pulls)) => {
                widens_pushes = true;
                let doubt = "`trigger` and `pr` have different paths; these are those of both";
                (pulls.union(pushes), Some(doubt))
            }
            (Off { .. }, _, _, Some(only)) | (_, Some(only), Off { .. }, _) => (only, None),
            (_, None, _, Some(pulls)) => (
                pulls,
                Some("Azure ran it for every push; the paths of `pr` now hold for pushes too"),
            ),
            (_, Some(pushes), Implied, _) => {
                (pushes, Some("the paths of `trigger` now hold for pull requests too"))
            }
            (_, Some(_), On(_), _) => {
                widens_pushes = true;
                let doubt =
                    "`pr` has no paths, so every file selects it, although `trigger` has some";
                (PathFilters::everything(), Some(doubt))
            }
            (_, None, _, None) => {
                (PathFilters::everything(), Some("it has no path filter, so every file selects it"))
            }
        };
        let patterns = filters.patterns(files, &mut doubts);
        // A doubtful filter is always read so that it selects more.
        widens_pushes |= !doubts.is_empty() && push.filters().is_some_and(|it| it.paths.is_some());
        doubts.extend(doubt.map(|text| (None, text.to_owned())));
        Self { patterns, doubts, widens_pushes }
    }
}
