//! What a check is to show.

use octocrab::params::checks::{
    CheckRunConclusion, CheckRunOutput, CheckRunOutputAnnotation, CheckRunOutputAnnotationLevel,
    CheckRunStatus,
};
use serde::Deserialize;

use crate::net::Log;
use crate::report::{Annotation, Conclusion};
use crate::text::{printable, shorten};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Output {
    pub title: Option<String>,
    pub summary: Option<String>,
    pub text: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    Queued,
    Running,
    Ended(Conclusion),
}

#[derive(Clone, Debug, PartialEq)]
pub struct CheckState {
    pub progress: Progress,
    /// Without a title, the check keeps the text that it has.
    pub output: Output,
    pub url: Option<String>,
    pub annotations: Vec<Annotation>,
    pub urgency: Urgency,
}

/// How long a write is kept up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Urgency {
    Usual,
    /// It opens or ends a job's gate, and is worth any wait.
    Vital,
    /// It repeats what was just read, and after a wait could undo another job's work.
    Perishable,
}

impl CheckState {
    pub fn new(progress: Progress, title: &str, summary: &str) -> Self {
        let title = Some(shorten(&printable(title), 250).into_owned());
        let output = Output { title, summary: Some(summary.to_owned()), text: None };
        Self { progress, output, url: None, annotations: Vec::new(), urgency: Urgency::Usual }
    }

    pub fn conclusion(&self) -> Option<Conclusion> {
        match self.progress {
            Progress::Ended(conclusion) => Some(conclusion),
            _ => None,
        }
    }

    pub(super) fn status(&self) -> CheckRunStatus {
        match self.progress {
            Progress::Queued => CheckRunStatus::Queued,
            Progress::Running => CheckRunStatus::InProgress,
            Progress::Ended(_) => CheckRunStatus::Completed,
        }
    }

    pub(super) fn conclusion_to_send(&self) -> Option<CheckRunConclusion> {
        Some(match self.conclusion()? {
            Conclusion::Success => CheckRunConclusion::Success,
            Conclusion::Neutral => CheckRunConclusion::Neutral,
            Conclusion::Failure => CheckRunConclusion::Failure,
            Conclusion::Cancelled => CheckRunConclusion::Cancelled,
            Conclusion::TimedOut => CheckRunConclusion::TimedOut,
            Conclusion::ActionRequired => CheckRunConclusion::ActionRequired,
        })
    }

    /// Without our secrets, since the runner's masks do not apply to what is sent through the API.
    pub(super) fn output_to_send(&self, log: &Log) -> Option<CheckRunOutput> {
        let annotation = |note: &Annotation| CheckRunOutputAnnotation {
            path: log.redact(&note.path),
            start_line: note.line,
            end_line: note.line,
            start_column: None,
            end_column: None,
            annotation_level: match note.is_failure {
                true => CheckRunOutputAnnotationLevel::Failure,
                false => CheckRunOutputAnnotationLevel::Warning,
            },
            message: log.redact(&note.message),
            title: None,
            raw_details: None,
        };
        Some(CheckRunOutput {
            title: log.redact(self.output.title.as_ref()?),
            summary: log.redact(self.output.summary.as_ref()?),
            text: self.output.text.as_ref().map(|text| log.redact(text)),
            annotations: self.annotations.iter().map(annotation).collect(),
            images: Vec::new(),
        })
    }

    /// Itself, and then less and less of it, for when GitHub refuses the text.
    pub(super) fn plainer_versions(&self) -> [Self; 4] {
        let without_notes = Self { annotations: Vec::new(), url: None, ..self.clone() };
        let mut without_report = without_notes.clone();
        without_report.output.title = Some("See the job's summary".to_owned());
        without_report.output.summary = Some("GitHub refused this check's report.".to_owned());
        let bare = Self { output: Output::default(), ..without_notes.clone() };
        [self.clone(), without_notes, without_report, bare]
    }
}
