//! The Azure project that a command is pointed at.

use super::remote;
use crate::catalog::{ProjectPipeline, pipelines_of};
use crate::error::{Error, Result};
use crate::git::Git;
use crate::native;
use crate::net::{Audience, Base, Net};
use crate::systems::azure::{self, AzureClient, AzureCredential, Inventory};
use crate::text::quoted;

const TOKEN_VARIABLE: &str = "AZURE_DEVOPS_EXT_PAT";

pub struct AzureProject {
    pub base: Base,
    token: String,
}

impl AzureProject {
    /// From the value of `--azure-devops-project-url`, if it was given.
    pub fn from_option(url: Option<&str>) -> Result<Option<Self>> {
        let Some(url) = url else { return Ok(None) };
        let base = azure::project_url("--azure-devops-project-url", url.trim())?;
        let token = std::env::var(TOKEN_VARIABLE).unwrap_or_default().trim().to_owned();
        if token.is_empty() {
            let advice = "set it to a personal access token that may read builds";
            return Err(Error::Input(format!("{TOKEN_VARIABLE} is not set; {advice}")));
        }
        Ok(Some(Self { base, token }))
    }

    pub fn connect<T>(&self, work: impl AsyncFnOnce(AzureClient) -> Result<T>) -> Result<T> {
        native::block_on(Audience::Person, async |host| {
            let net = Net::for_terminal(host);
            let credential = AzureCredential::token(&net, TOKEN_VARIABLE, &self.token);
            work(AzureClient::new(net, self.base.clone(), credential)).await
        })
    }

    pub fn read<T>(&self, work: impl AsyncFnOnce(Inventory) -> Result<T>) -> Result<T> {
        self.connect(async |client| work(Inventory::new(client)).await)
    }

    /// Those of every repository.
    pub fn all_pipelines(&self) -> Result<Vec<ProjectPipeline>> {
        self.read(async |inventory| inventory.pipelines().await)
    }

    /// Those that build this checkout's repository. It is an error if there is none.
    pub fn pipelines_of(&self, git: &Git) -> Result<Vec<ProjectPipeline>> {
        let repositories = repositories(git);
        let advice = "if this is a fork, add the original as the remote `upstream`";
        let Some(first) = repositories.first() else {
            return Err(Error::Input(
                "no git remote tells which repository this is; add it as `origin` or `upstream`"
                    .into(),
            ));
        };
        let found = pipelines_of(&self.all_pipelines()?, &repositories);
        if found.is_empty() {
            return Err(Error::Input(format!(
                "no pipeline of this project builds {}; check the project's address, and {advice}",
                quoted(first)
            )));
        }
        Ok(found)
    }
}

/// Each remote's `owner/name`, the likeliest first.
pub fn repositories(git: &Git) -> Vec<String> {
    remote::addresses(git).into_iter().map(|address| address.repository).collect()
}
