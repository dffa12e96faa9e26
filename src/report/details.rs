//! What went wrong inside a run, and how that is shown.

use super::escape::{code, fenced, link};
use crate::text::{shorten, some_of};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Details {
    /// The steps that failed, or in a pass, those that were allowed to.
    pub problems: Vec<Problem>,
    pub failed_tests: Vec<String>,
    pub skipped_stages: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Problem {
    /// Stage, job and step, as far as the system has them.
    pub places: Vec<Place>,
    pub issues: Vec<Issue>,
    pub log_tail: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub name: String,
    pub url: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Issue {
    pub message: String,
    /// A path from the repository's root, and a line counted from 1.
    pub location: Option<(String, u32)>,
}

/// One block of Markdown for each problem, and one for the tests.
pub fn blocks(details: &Details) -> impl Iterator<Item = String> {
    let tests = &details.failed_tests;
    let tests = (!tests.is_empty()).then(|| {
        format!("Failed tests: {}", some_of(tests.iter().map(|test| code(test)), 20, tests.len()))
    });
    details.problems.iter().map(problem).chain(tests)
}

fn problem(problem: &Problem) -> String {
    let places = problem.places.iter().map(|place| link(&code(&place.name), place.url.as_deref()));
    let mut parts = vec![Vec::from_iter(places).join(" › ")];
    let issues = problem.issues.iter().map(|issue| match &issue.location {
        Some((path, line)) => {
            format!("{}:{line}: {}", shorten(path, 300), shorten(&issue.message, 1000))
        }
        None => shorten(&issue.message, 1000).into_owned(),
    });
    if !problem.issues.is_empty() {
        parts.push(fenced(&Vec::from_iter(issues).join("\n")));
    }
    if !problem.log_tail.is_empty() {
        let lines = Vec::from_iter(problem.log_tail.iter().map(|line| shorten(line, 300)));
        parts.push(format!("The end of its log:\n\n{}", fenced(&lines.join("\n"))));
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}
