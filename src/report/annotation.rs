//! Errors that name a line, as annotations of a check.

use serde::Serialize;

use super::view::RunView;
use crate::text::shorten;

/// As GitHub takes it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Annotation {
    path: String,
    start_line: u32,
    end_line: u32,
    annotation_level: &'static str,
    message: String,
}

/// At most the 50 that GitHub takes in one request.
pub fn annotations<'a>(views: impl IntoIterator<Item = &'a RunView>) -> Vec<Annotation> {
    let mut found = Vec::new();
    for view in views {
        let annotation_level = if view.status.is_failure() { "failure" } else { "warning" };
        for issue in view.details.problems.iter().flat_map(|problem| &problem.issues) {
            let Some((path, line)) = issue.location.clone() else { continue };
            let message = shorten(&issue.message, 4000).into_owned();
            let annotation =
                Annotation { path, start_line: line, end_line: line, annotation_level, message };
            if found.len() < 50 && !found.contains(&annotation) {
                found.push(annotation);
            }
        }
    }
    found
}
