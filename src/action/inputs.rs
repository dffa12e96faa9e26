//! The action's inputs, and the services that they open.

use std::rc::Rc;
use std::time::Duration;

use super::runner::RunnerVariables;
use crate::changes;
use crate::dispatch::Context;
use crate::error::{Error, Result};
use crate::gate::{DetailLevel, Drafts, Mode, Options, PerRunChecks, Scope, Since, WhenReplaced};
use crate::github::{self, GitHub};
use crate::host::Host;
use crate::net::{Audience, Base, Net, Renewed, Service, bearer};
use crate::rules;
use crate::systems::azure::{self, Azure, AzureClient, Federation, HostedRepository};
use crate::systems::{Jenkins, System, Systems, Workflows};
use crate::text::{self, quoted, suggestion};
use crate::time::{HOUR, MINUTE, SECOND};

const SECRETS: [&str; 4] =
    ["github-token", "app-private-key", "azure-devops-token", "jenkins-token"];
const SHORTEST_POLL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
pub enum ActionCommand {
    Run,
    Plan,
    Sweep,
}

/// Reads inputs, and keeps going after a mistake, so that the mistake can be written into a gate.
pub struct Inputs<'a> {
    variables: &'a RunnerVariables,
    mistakes: Vec<String>,
}

impl<'a> Inputs<'a> {
    pub fn new(variables: &'a RunnerVariables) -> Self {
        Self { variables, mistakes: Vec::new() }
    }

    fn input(&self, name: &str) -> Option<&'a str> {
        self.variables.input(name)
    }

    fn kept<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|mistake| self.mistakes.push(mistake.to_string())).ok()
    }

    /// The first choice is the default.
    fn try_choice<T: Copy, const N: usize>(
        &self,
        name: &str,
        choices: [(&str, T); N],
    ) -> Result<T> {
        let word = self.input(name).unwrap_or(choices[0].0);
        let chosen = choices.iter().find(|(known, _)| known.eq_ignore_ascii_case(word));
        chosen.map(|(_, value)| *value).ok_or_else(|| {
            Error::Input(format!(
                "the input `{name}` cannot be {}; {}",
                quoted(word),
                suggestion(word, choices.map(|(known, _)| known))
            ))
        })
    }

    fn choice<T: Copy, const N: usize>(&mut self, name: &str, choices: [(&str, T); N]) -> T {
        self.kept(self.try_choice(name, choices)).unwrap_or(choices[0].1)
    }

    fn duration(&mut self, name: &str, least: Duration) -> Option<Duration> {
        let duration =
            text::duration(self.input(name)?).and_then(|duration| match duration < least {
                true => Err(format!("it must be at least {}ms", least.as_millis())),
                false => Ok(duration),
            });
        self.kept(
            duration.map_err(|mistake| Error::Input(format!("in the input `{name}`: {mistake}"))),
        )
    }

    pub fn command(&self) -> Result<ActionCommand> {
        self.try_choice(
            "command",
            [
                ("run", ActionCommand::Run),
                ("plan", ActionCommand::Plan),
                ("sweep", ActionCommand::Sweep),
            ],
        )
    }

    /// Masks the secrets before anything can be printed.
    pub fn net(&mut self, host: Rc<dyn Host>) -> Rc<Net> {
        let poll = self.duration("poll-interval", SHORTEST_POLL).unwrap_or(10 * SECOND);
        let wait = self.duration("wait", Duration::ZERO).unwrap_or(5 * HOUR + 45 * MINUTE);
        let is_sweep = self.command().is_ok_and(|command| command == ActionCommand::Sweep);
        let net =
            Net::new(host, Audience::Runner, poll, if is_sweep { Duration::ZERO } else { wait });
        SECRETS.iter().filter_map(|name| self.input(name)).for_each(|secret| net.log.mask(secret));
        net
    }

    pub fn context(mut self, net: Rc<Net>, command: ActionCommand) -> Result<Context> {
        let variables = self.variables;
        let repository = variables.required("GITHUB_REPOSITORY")?;
        let check_name = self.input("check-name").unwrap_or("Azure CI").to_owned();
        if check_name.len() > 200 || check_name.contains(char::is_control) {
            return Err(Error::Input(
                "the input `check-name` must be one line of at most 200 bytes".into(),
            ));
        }
        let scope = Scope::new(repository, &check_name);
        let api = Base::parse("GITHUB_API_URL", github_api(variables))?;
        let github =
            Rc::new(GitHub::new(net.clone(), api, repository, self.github_credential(&net)?));
        let server = Base::parse(
            "GITHUB_SERVER_URL",
            variables.get("GITHUB_SERVER_URL").unwrap_or("https://github.com"),
        )?;
        let page = server.under(repository);
        let workflows = Workflows::new(net.clone(), github.clone(), page.clone(), scope);
        let hosted = HostedRepository { name: repository.to_owned(), page };
        let mut open: Vec<Box<dyn System>> = vec![Box::new(workflows)];
        let [azure_mistake, jenkins_mistake] =
            [self.azure(&net, scope, hosted), self.jenkins(&net, scope)].map(|system| {
                system.map(|system| open.extend(system)).err().map(|mistake| mistake.to_string())
            });
        // A sweep has no plan that would show which systems it needs.
        if command == ActionCommand::Sweep {
            self.mistakes.extend(azure_mistake.iter().chain(&jenkins_mistake).cloned());
        }
        let checks = [
            ("selected", PerRunChecks::Selected),
            ("all", PerRunChecks::All),
            ("failed", PerRunChecks::Failed),
            ("none", PerRunChecks::None),
        ];
        let options = Options {
            per_run_checks: self.choice("per-run-checks", checks),
            failure_details: self.choice(
                "failure-details",
                [
                    ("full", DetailLevel::Full),
                    ("names", DetailLevel::Names),
                    ("none", DetailLevel::None),
                ],
            ),
            drafts: self.choice("drafts", [("run", Drafts::Run), ("skip", Drafts::Skip)]),
            since: self
                .choice("since", [("previous", Since::Previous), ("last-pass", Since::LastPass)]),
        };
        let when_replaced = self.choice(
            "when-replaced",
            [("wait", WhenReplaced::Wait), ("leave", WhenReplaced::Leave)],
        );
        let mode = self.choice("detach", [("false", Mode::TimeOut), ("true", Mode::Detach)]);
        Ok(Context {
            systems: Systems { open, azure_mistake, jenkins_mistake },
            writes_statuses: (!github.is_app()).into(),
            home: server.under(repository),
            net,
            github,
            scope,
            check_name,
            rules_path: changes::normalise(self.input("rules").unwrap_or(rules::DEFAULT_PATH))
                .trim_start_matches('/')
                .to_owned(),
            components: self.input("components").unwrap_or_default().to_owned(),
            options,
            when_replaced,
            mode: if command == ActionCommand::Sweep { Mode::Sweep } else { mode },
            workflow_run: variables
                .required("GITHUB_RUN_ID")?
                .parse()
                .map_err(|_| Error::Input("GITHUB_RUN_ID is not a number".into()))?,
            attempt: variables
                .get("GITHUB_RUN_ATTEMPT")
                .and_then(|text| text.parse().ok())
                .unwrap_or(1),
            mistake: Some(self.mistakes.join("\n")).filter(|mistakes| !mistakes.is_empty()),
        })
    }

    fn github_credential(&self, net: &Net) -> Result<github::GitHubCredential> {
        match (self.input("app-id"), self.input("app-private-key"), self.input("github-token")) {
            (Some(id), Some(key), _) => github::GitHubCredential::app(net, id, key),
            (Some(_), None, _) => Err(lacking("app-id", "app-private-key")),
            (None, Some(_), _) => Err(lacking("app-private-key", "app-id")),
            (None, None, Some(token)) => {
                github::GitHubCredential::token(net, "`github-token`", token)
            }
            (None, None, None) => Err(Error::Input(
                "the input `github-token` is empty; leave it out to use the job's own token".into(),
            )),
        }
    }

    fn azure(
        &self,
        net: &Rc<Net>,
        scope: Scope,
        repository: HostedRepository,
    ) -> Result<Option<Box<dyn System>>> {
        let (token, client_id) = (self.input("azure-devops-token"), self.input("azure-client-id"));
        let Some(project) = self.input("azure-devops-project-url") else {
            let given =
                token.map(|_| "azure-devops-token").or(client_id.map(|_| "azure-client-id"));
            return given.map_or(Ok(None), |given| Err(lacking(given, "azure-devops-project-url")));
        };
        let project = azure::project_url("the input `azure-devops-project-url`", project)?;
        let credential = match (token, client_id) {
            (Some(token), None) => {
                azure::AzureCredential::token(net, "`azure-devops-token`", token)
            }
            (None, Some(client_id)) => {
                azure::AzureCredential::Federated(Box::new(self.federation(net, client_id)?))
            }
            (None, None) => {
                return Err(lacking(
                    "azure-devops-project-url",
                    "azure-devops-token` or `azure-client-id",
                ));
            }
            (Some(_), Some(_)) => {
                return Err(Error::Input(
                    "give only one of the inputs `azure-devops-token` and `azure-client-id`".into(),
                ));
            }
        };
        let client = AzureClient::new(net.clone(), project, credential);
        Ok(Some(Box::new(Azure::new(client, scope, repository))))
    }

    fn federation(&self, net: &Rc<Net>, client_id: &str) -> Result<Federation> {
        let tenant = self
            .input("azure-tenant-id")
            .ok_or_else(|| lacking("azure-client-id", "azure-tenant-id"))?;
        let url =
            self.variables.get("ACTIONS_ID_TOKEN_REQUEST_URL").and_then(|url| url.parse().ok());
        let token = self.variables.get("ACTIONS_ID_TOKEN_REQUEST_TOKEN");
        let Some((id_token_url, token)) = url.zip(token) else {
            let needed = "`id-token: write`, which a fork's `pull_request` job never has";
            return Err(Error::Input(format!("the input `azure-client-id` needs {needed}")));
        };
        let authority = self
            .variables
            .get("AZURE_AUTHORITY_HOST")
            .unwrap_or("https://login.microsoftonline.com");
        Ok(Federation {
            client_id: client_id.to_owned(),
            tenant: Base::parse("AZURE_AUTHORITY_HOST", authority)?.under(tenant),
            id_token_url,
            id_token_header: bearer(net, token),
            service: Service::new("The sign-in service", net.clone(), 30 * SECOND),
            token: Renewed::default(),
        })
    }

    fn jenkins(&self, net: &Rc<Net>, scope: Scope) -> Result<Option<Box<dyn System>>> {
        let Some(url) = self.input("jenkins-url") else { return Ok(None) };
        let required = |name| self.input(name).ok_or_else(|| lacking("jenkins-url", name));
        let root = Base::parse("the input `jenkins-url`", url)?;
        Ok(Some(Box::new(Jenkins::new(
            net.clone(),
            root,
            required("jenkins-user")?,
            required("jenkins-token")?,
            scope,
        ))))
    }
}

fn github_api(variables: &RunnerVariables) -> &str {
    variables.get("GITHUB_API_URL").unwrap_or("https://api.github.com")
}

fn lacking(given: &str, needed: &str) -> Error {
    Error::Input(format!(
        "the input `{given}` needs `{needed}`, which is empty; a secret is empty if it is misspelt, and in the `pull_request` job of a fork or of Dependabot"
    ))
}
