//! Errors that name a line, as annotations of a check.

use super::view::RunView;
use crate::text::shorten;

#[derive(Clone, Debug, PartialEq)]
pub struct Annotation {
    pub path: String,
    pub line: u32,
    /// Or else it is a warning.
    pub is_failure: bool,
    pub message: String,
}

/// At most the 50 that GitHub takes in one request.
pub fn annotations<'a>(views: impl IntoIterator<Item = &'a RunView>) -> Vec<Annotation> {
    let mut found = Vec::new();
    for view in views {
        let is_failure = view.status.is_failure();
        for issue in view.details.problems.iter().flat_map(|problem| &problem.issues) {
            let Some((path, line)) = issue.location.clone() else { continue };
            let message = shorten(&issue.message, 4000).into_owned();
            let annotation = Annotation { path, line, is_failure, message };
            if found.len() < 50 && !found.contains(&annotation) {
                found.push(annotation);
            }
        }
    }
    found
}
