//! What went wrong inside a run, and how that is shown.

use super::baseline::Baseline;
use super::escape::{code, fenced, link};
use crate::rules::RetryOn;
use crate::text::{count, shorten, some_of};

const MOST_SHOWN: usize = 10;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Details {
    /// The steps that failed, or in a pass, those that were allowed to.
    pub problems: Vec<Problem>,
    pub failed_tests: Vec<String>,
    pub skipped_stages: Vec<String>,
    /// In a pass, what failed in the attempt before.
    pub earlier: Vec<Problem>,
    pub baseline: Option<Baseline>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Problem {
    /// Stage, job and step, as far as the system has them.
    pub places: Vec<NamedLink>,
    pub issues: Vec<Issue>,
    pub log_tail: Vec<String>,
    /// The same for the problems of one job.
    pub job: String,
    /// Its job was cancelled, rather than failed.
    pub was_cancelled: bool,
    pub lost_agent: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NamedLink {
    pub name: String,
    pub url: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Issue {
    pub message: String,
    /// A path from the repository's root, and a line counted from 1.
    pub location: Option<(String, u32)>,
}

impl Details {
    pub fn failed_steps(&self) -> impl Iterator<Item = &Problem> {
        self.problems.iter().filter(|problem| problem.is_failure() && !problem.places.is_empty())
    }

    /// For `retry-on`: whether some job failed, and each that did fits one of the `causes`.
    pub fn all_match(&self, causes: &[RetryOn]) -> bool {
        let mut failures = self.problems.iter().filter(|it| it.is_failure()).peekable();
        let job_matches = |failure: &Problem| {
            let mut of_job = self.problems.iter().filter(|it| it.job == failure.job);
            of_job.any(|problem| causes.iter().any(|cause| problem.matches(cause)))
        };
        failures.peek().is_some() && failures.all(job_matches)
    }

    /// The first failing step and its first error, on one line.
    pub fn first_error(&self) -> Option<String> {
        self.problems.first().map(Problem::summary)
    }
}

impl Problem {
    pub fn from_summary(line: &str) -> Self {
        Self { issues: vec![Issue { message: line.to_owned(), location: None }], ..Self::default() }
    }

    /// Its step and its first error, on one line.
    pub fn summary(&self) -> String {
        let in_log = || {
            let is_error = |line: &&String| line.to_lowercase().contains("error");
            self.log_tail.iter().find(is_error).or(self.log_tail.last())
        };
        let error = self.issues.first().map(|issue| &issue.message).or_else(in_log);
        let error =
            error.and_then(|text| text.lines().map(str::trim).find(|line| !line.is_empty()));
        let path = self.path();
        let parts = [Some(&*path).filter(|path| !path.is_empty()), self.fate(), error];
        let line = Vec::from_iter(parts.into_iter().flatten()).join(": ");
        shorten(&line, 600).into_owned()
    }

    /// Tells a step from the others of its pipeline, in any run.
    pub fn path(&self) -> String {
        Vec::from_iter(self.places.iter().map(|place| &*place.name)).join(" › ")
    }

    /// A job that was cancelled without a word of its own only went down with another.
    pub fn is_failure(&self) -> bool {
        !self.was_cancelled || self.lost_agent || !self.issues.is_empty()
    }

    fn fate(&self) -> Option<&'static str> {
        match (self.lost_agent, self.was_cancelled) {
            (true, _) => Some("its agent was lost"),
            (false, true) => Some("cancelled"),
            (false, false) => None,
        }
    }

    fn matches(&self, cause: &RetryOn) -> bool {
        let mut texts = self.issues.iter().map(|issue| &issue.message).chain(&self.log_tail);
        match cause {
            RetryOn::LostAgent => self.lost_agent,
            RetryOn::Text(wanted) => texts.any(|text| text.to_lowercase().contains(wanted)),
        }
    }
}

/// Blocks of Markdown, the most telling first, since the last may not fit.
pub fn blocks(details: &Details) -> impl Iterator<Item = String> {
    let tests = &details.failed_tests;
    let breakdown = details.baseline.as_ref().and_then(|it| it.breakdown(tests.len()));
    let tests = (!tests.is_empty()).then(|| {
        format!("Failed tests: {}", some_of(tests.iter().map(|test| code(test)), 20, tests.len()))
    });
    let rest = details.problems.len().checked_sub(MOST_SHOWN).filter(|rest| *rest > 0);
    let rest = rest.map(|rest| format!("The run shows {}.", count(rest, "more problem")));
    let earlier = details.earlier.iter().take(MOST_SHOWN).map(problem);
    let heading = (!details.earlier.is_empty()).then(|| "An earlier attempt failed:".to_owned());
    let problems = details.problems.iter().take(MOST_SHOWN).map(problem);
    breakdown.into_iter().chain(problems).chain(rest).chain(tests).chain(heading).chain(earlier)
}

fn problem(problem: &Problem) -> String {
    let places = problem.places.iter().map(|place| link(&code(&place.name), place.url.as_deref()));
    let fate = problem.fate().map(|fate| format!(": {fate}")).unwrap_or_default();
    let mut parts = vec![Vec::from_iter(places).join(" › ") + &fate];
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
