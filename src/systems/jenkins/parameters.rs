//! Whether a job would take a build as it is requested.

use serde_json::Value;

use super::remote_api::JenkinsApi;
use crate::error::Result;
use crate::systems::system::StartRequest;
use crate::text::quoted;

/// Jenkins would drop an undeclared parameter without a word, and build something else.
pub async fn objection(api: &JenkinsApi, request: &StartRequest<'_>) -> Result<Option<String>> {
    let fields = "buildable,property[parameterDefinitions[name,choices]]";
    let Some(job) = api.get::<Value>(&api.job(&request.job.name()), fields).await? else {
        return Ok(Some(format!("there is no {}, or `jenkins-user` may not see it", request.job)));
    };
    if job["buildable"] == false {
        return Ok(Some(format!("the {} is disabled", request.job)));
    }
    let properties = job["property"].as_array().into_iter().flatten();
    let declared =
        Vec::from_iter(properties.filter_map(|it| it["parameterDefinitions"].as_array()).flatten());
    let objection = |(name, value): (&String, &String)| {
        let Some(parameter) = declared.iter().find(|it| it["name"] == **name) else {
            let fix = "add it, and run the job once if a Jenkinsfile declares it";
            return Some(format!("the job declares no parameter {}; {fix}", quoted(name)));
        };
        let is_offered = parameter["choices"].as_array()?.iter().any(|choice| choice == value);
        (!is_offered)
            .then(|| format!("{} is not among the choices of {}", quoted(value), quoted(name)))
    };
    Ok(request.parameters.iter().find_map(objection))
}
