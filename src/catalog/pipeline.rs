//! One pipeline of the repository.

use super::file_line::FileLine;
use super::project_pipeline::ProjectPipeline;
use super::resources::PipelineResource;
use super::triggers::AzureTrigger;

#[derive(Debug)]
pub struct RepoPipeline {
    /// Unique in the catalog, and fit to name a component.
    pub name: String,
    /// `None` for a classic pipeline, which is defined in Azure's web editor.
    pub file: Option<String>,
    /// Known only when a project was asked.
    pub definition: Option<ProjectPipeline>,
    pub push: AzureTrigger,
    pub pull_request: AzureTrigger,
    pub resources: Vec<PipelineResource>,
    pub is_scheduled: bool,
    /// The first sign of a deployment, in its file, its templates or its scripts.
    pub deploys: Option<FileLine>,
    /// The first line there that reads `Build.Reason` or `System.PullRequest`.
    pub reads_context: Option<FileLine>,
    /// The first template that lies in another repository or a submodule, and so could not be searched.
    pub foreign_template: Option<FileLine>,
}

impl RepoPipeline {
    /// `paused` or `disabled`, if Azure is known to start no run of it.
    pub fn stopped(&self) -> Option<&str> {
        self.definition.as_ref()?.stopped.as_deref()
    }

    /// Where its user finds it: its file, or else its name in Azure.
    pub fn at(&self, line: Option<usize>) -> FileLine {
        let in_azure = || self.definition.as_ref().map(|it| it.name.clone());
        FileLine { path: self.file.clone().or_else(in_azure).unwrap_or_default(), line }
    }
}
