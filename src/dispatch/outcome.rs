//! What a job has to show for itself.

use crate::error::{Error, Exit};
use crate::gate::Subject;
use crate::github::CheckState;
use crate::net::Log;
use crate::plan::Plan;
use crate::report::markdown::{CHECK_BYTES, Report};
use crate::report::{Annotation, Conclusion, RunView, annotations, fenced, json};
use crate::rules::Placeholder;
use crate::sha::Sha;

/// What a gate's report leaves free for the notice and the notes above it, half for each.
pub(super) const NOTICE_BYTES: usize = 10_000;

pub struct Outcome {
    pub exit: Exit,
    /// `None` while there is no verdict.
    pub conclusion: Option<Conclusion>,
    pub outputs: Outputs,
    /// Markdown.
    pub summary: String,
}

impl Outcome {
    pub(super) fn without_plan(
        exit: Exit,
        conclusion: Option<Conclusion>,
        summary: String,
    ) -> Self {
        Self { exit, conclusion, outputs: Outputs::default(), summary }
    }

    /// For an event that gets no gate.
    pub(super) fn nothing(log: &Log, exit: Exit, why: &str) -> Self {
        log.info(why);
        Self::without_plan(
            exit,
            (exit != Exit::Passed).then_some(Conclusion::Cancelled),
            String::new(),
        )
    }

    pub fn of_error(log: &Log, error: &Error) -> Self {
        log.error(&error.to_string());
        match error {
            Error::Interrupted => {
                Self::without_plan(Exit::DidNotPass, Some(Conclusion::Cancelled), String::new())
            }
            _ => Self::without_plan(
                Exit::Unable,
                Some(Conclusion::Failure),
                fenced(&error.to_string()),
            ),
        }
    }
}

/// The step's outputs that describe the plan. All but `any` are JSON.
#[derive(Clone)]
pub struct Outputs {
    pub any: bool,
    pub components: String,
    pub matrix: String,
    pub plan: String,
    pub runs: String,
}

impl Default for Outputs {
    fn default() -> Self {
        let plan = r#"{"version":1,"components":[],"runs":[],"unowned":[],"unowned-count":0}"#;
        let [components, matrix, plan, runs] =
            ["[]", r#"{"include":[]}"#, plan, "[]"].map(str::to_owned);
        Self { any: false, components, matrix, plan, runs }
    }
}

/// A plan and its runs as text, so that a gate can be ended without them.
#[derive(Default)]
pub struct RenderedReport {
    pub title: String,
    pub gate: String,
    pub summary: String,
    /// The same two for a gate that ends while runs are pending, if any are.
    abandoned: Option<(String, String)>,
    /// Paragraphs that come before both.
    pub notes: String,
    pub annotations: Vec<Annotation>,
    /// By name.
    pub run_checks: Vec<(String, CheckState)>,
    pub outputs: Outputs,
}

impl RenderedReport {
    pub fn new(
        plan: &Plan<'_>,
        views: Option<&[RunView]>,
        subject: &Subject,
        commit: &Sha,
    ) -> Self {
        let report = Report { plan, views };
        let abandoned = views.filter(|views| views.iter().any(|view| !view.status.is_final()));
        let abandoned = abandoned.map(|views| {
            let abandon = |view: &RunView| RunView { is_abandoned: true, ..view.clone() };
            let views = Vec::from_iter(views.iter().map(abandon));
            let report = Report { plan, views: Some(&views) };
            (report.body(CHECK_BYTES - NOTICE_BYTES), report.job_summary())
        });
        Self {
            abandoned,
            notes: String::new(),
            title: report.title(),
            gate: report.body(CHECK_BYTES - NOTICE_BYTES),
            summary: report.job_summary(),
            annotations: annotations(views.unwrap_or_default()),
            run_checks: Vec::new(),
            outputs: Outputs {
                any: !plan.components.is_empty(),
                components: json::output(&json::components(plan)).unwrap_or_default(),
                matrix: json::output(&json::matrix(plan, |placeholder| {
                    fact(placeholder, subject, commit)
                }))
                .unwrap_or_default(),
                plan: json::output(&json::plan(plan)).unwrap_or_default(),
                runs: json::output(&json::runs(plan, views.unwrap_or_default()))
                    .unwrap_or_default(),
            },
        }
    }

    /// One that does not fit is left out.
    pub fn add_note(&mut self, note: &str) {
        if self.notes.len() + note.len() < NOTICE_BYTES / 2 - 500 {
            self.notes += note;
            self.notes += "\n\n";
        }
    }

    /// For a gate that has ended, in which no row is in progress.
    pub fn abandon_pending_runs(&mut self) {
        if let Some(abandoned) = self.abandoned.take() {
            (self.gate, self.summary) = abandoned;
        }
    }

    /// Leaves only the outputs, for a job whose gate a newer one has replaced.
    pub fn clear_text(&mut self) {
        let Self { title, run_checks, outputs, .. } = std::mem::take(self);
        *self = Self { title, run_checks, outputs, ..Self::default() };
    }
}

/// The value of a placeholder that is the same for every run.
pub(super) fn fact(placeholder: &Placeholder, subject: &Subject, commit: &Sha) -> Option<String> {
    Some(match placeholder {
        Placeholder::PullRequest => {
            subject.origin.pull_request().map(|it| it.to_string()).unwrap_or_default()
        }
        Placeholder::Commit => commit.to_string(),
        Placeholder::Head => subject.head.to_string(),
        Placeholder::Target => subject.branch().to_owned(),
        Placeholder::Event => subject.origin.event().name().to_owned(),
        Placeholder::DispatchId | Placeholder::Matrix(_) | Placeholder::RunId(_) => return None,
    })
}
