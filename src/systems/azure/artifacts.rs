//! `artifacts-from`: pinning a pipeline resource to one run.
//!
//! Left alone, a manual run takes the latest successful run of any branch:
//! <https://learn.microsoft.com/azure/devops/pipelines/yaml-schema/resources-pipelines-pipeline>

use std::collections::BTreeMap;

use super::build::Build;
use super::builds::Builds;
use crate::error::{Error, Result};
use crate::text::quoted;

/// By alias, the `version` that names its run. That is the run's number, and not its id.
pub async fn versions(
    builds: &Builds,
    runs: &BTreeMap<String, Option<u64>>,
) -> Result<BTreeMap<String, String>> {
    let mut versions = BTreeMap::new();
    for (alias, run) in runs {
        let refusal = |cause: String| Error::Refused {
            status: 400,
            message: format!("{} in `artifacts-from` cannot be pinned: {cause}", quoted(alias)),
        };
        let id = run.ok_or_else(|| refusal("its component has no run".to_owned()))?;
        // Read anew, since a run can change its number while it goes.
        let build = builds.get(id).await?.filter(|build| !build.is_deleted());
        let named = build.as_ref().and_then(|it| Some((it, it.number()?, it.pipeline()?)));
        let Some((build, number, pipeline)) = named else {
            return Err(refusal(format!("run {id} is gone; push again to build it anew")));
        };
        let call =
            builds.newest_first().query("definitions", pipeline).query("buildNumber", number);
        let namesakes: Vec<Build> = builds.client.first_page(call.query("$top", 100)).await?;
        let is_other_code =
            |it: &&Build| it.number() == Some(number) && it.commit() != build.commit();
        if let Some(other) = namesakes.iter().find(is_other_code) {
            return Err(refusal(format!(
                "runs {id} and {} are both called {}, and Azure could take either; put `$(Rev:r)` or `$(Build.BuildId)` in that pipeline's `name`",
                other.id,
                quoted(number)
            )));
        }
        versions.insert(alias.clone(), number.to_owned());
    }
    Ok(versions)
}
