//! A pipeline as its Azure project defines it.

use super::triggers::TriggerFilters;
use crate::rules::Pipeline;

#[derive(Clone, Debug, Default)]
pub struct ProjectPipeline {
    pub id: u32,
    pub name: String,
    /// With forward slashes, and none at either end.
    pub folder: String,
    /// Its YAML file's path from the root. A classic pipeline has none.
    pub file: Option<String>,
    /// Azure's id for the repository that it builds, which on GitHub is `owner/name`.
    pub repository: String,
    /// Such as `GitHub`.
    pub repository_type: String,
    /// `paused` or `disabled`, unless it takes runs.
    pub stopped: Option<String>,
    /// Whether "Report build status" is on.
    pub reports_status: bool,
    pub push: TriggerSetting,
    pub pull_request: TriggerSetting,
}

/// Azure's web editor can overrule a trigger of the YAML file.
#[derive(Clone, Debug, Default)]
pub enum TriggerSetting {
    #[default]
    FromFile,
    Off,
    Overridden(TriggerFilters),
}

impl ProjectPipeline {
    /// `repository` is `owner/name`. Azure holds that, or for other hosts than GitHub a URL.
    pub fn builds(&self, repository: &str) -> bool {
        let own = self.repository.to_lowercase();
        let own = own.trim_end_matches('/').trim_end_matches(".git");
        let before = own.strip_suffix(&repository.to_lowercase());
        before.is_some_and(|before| before.is_empty() || before.ends_with(['/', ':']))
    }

    /// A bare name matches in any folder.
    pub fn is_called(&self, name: &str) -> bool {
        let name = name.replace('\\', "/").to_lowercase();
        match name.rsplit_once('/') {
            Some((folder, name)) => {
                self.folder.to_lowercase() == folder.trim_matches('/')
                    && self.name.to_lowercase() == name
            }
            None => self.name.to_lowercase() == name,
        }
    }

    pub fn is(&self, pipeline: &Pipeline) -> bool {
        match pipeline {
            Pipeline::Id(id) => self.id == *id,
            Pipeline::Name(name) => self.is_called(name),
        }
    }
}

/// The pipelines that build the first of `repositories` that has any.
pub fn pipelines_of(all: &[ProjectPipeline], repositories: &[String]) -> Vec<ProjectPipeline> {
    let building = |name: &String| Vec::from_iter(all.iter().filter(|it| it.builds(name)).cloned());
    repositories.iter().map(building).find(|found| !found.is_empty()).unwrap_or_default()
}
