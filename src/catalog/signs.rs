//! Lines of a pipeline or a script that show what a run would do.

/// Azure tasks that publish or deploy, by the start of their names.
const DEPLOYING_TASKS: [&str; 14] = [
    "azureappservicemanage",
    "azurecontainerapps",
    "azurefunctionapp",
    "azureresourcegroupdeployment",
    "azureresourcemanagertemplatedeployment",
    "azurermwebappdeployment",
    "azurestaticwebapp",
    "azurewebapp",
    "esrprelease",
    "githubrelease",
    "helmdeploy",
    "kubernetesmanifest",
    "sqlazuredacpacdeployment",
    "twineauthenticate",
];
const DEPLOYING_COMMANDS: [&str; 19] = [
    "cargo publish",
    "command: buildandpush",
    "command: publish",
    "command: push",
    "docker push",
    "gem push",
    "gh release create",
    "helm upgrade",
    "kubectl apply",
    "mvn deploy",
    "npm publish",
    "nuget push",
    "poetry publish",
    "pulumi up",
    "terraform apply",
    "twine upload",
    "type: releasejob",
    "vsce publish",
    "yarn publish",
];

/// A list of signs cannot be complete, so nothing that is safe may rest on finding none.
pub fn deploys(line: &str) -> bool {
    let line = line.to_lowercase().replace(['"', '\''], "");
    let is_key = |key: &str| {
        line.match_indices(key).any(|(at, _)| {
            let before = line[..at].trim_end();
            before == "-" || before.ends_with(['{', '[']) && !before.ends_with("${{")
        })
    };
    let task = line.split_once("task:").map_or("", |(_, task)| task.trim_start());
    is_key("deployment:")
        || DEPLOYING_TASKS.iter().any(|name| task.starts_with(name))
        || DEPLOYING_COMMANDS.iter().any(|command| line.contains(command))
}

/// Scripts see the same variables as `BUILD_REASON` and `SYSTEM_PULLREQUEST_*`.
pub fn reads_context(line: &str) -> bool {
    let has = |text: &str, word: &str| {
        let is_in_word =
            |at: usize| text[..at].ends_with(|it: char| it.is_alphanumeric() || it == '_');
        text.match_indices(word).any(|(at, _)| !is_in_word(at))
    };
    let lowered = line.to_lowercase();
    // Windows ignores the case of an environment variable, while a plain `build_reason` is a script's own.
    let without_case = ["build.reason", "system.pullrequest", "env:build_reason", "%build_reason%"];
    without_case.iter().any(|word| has(&lowered, word))
        || has(&lowered, "system_pullrequest_")
        || has(line, "BUILD_REASON")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_context_is_read_in_expressions_macros_and_environments() {
        for (line, expected) in [
            ("condition: ne(variables['Build.Reason'], 'PullRequest')", true),
            ("echo $(system.pullRequest.targetBranch)", true),
            ("if [ \"$BUILD_REASON\" = Manual ]", true),
            ("$Env:Build_Reason -eq 'Manual'", true),
            ("os.environ['SYSTEM_PULLREQUEST_ISFORK']", true),
            ("build_reason = 'stale'", false),
            ("echo $REBUILD_REASON $(rebuild.reason)", false),
        ] {
            assert_eq!(reads_context(line), expected, "{line}");
        }
    }

    #[test]
    fn a_deployment_is_a_job_a_task_or_a_command() {
        for (line, expected) in [
            ("- deployment: ship", true),
            ("jobs: [{deployment: ship}]", true),
            ("- task: GitHubRelease@1", true),
            ("pnpm publish --access public", true),
            ("deployment: blue", false),
            ("- task: PublishTestResults@2", false),
        ] {
            assert_eq!(deploys(line), expected, "{line}");
        }
    }
}
