//! Calls to one Azure DevOps project: versions, sign-in pages, error bodies, paging and clocks.

use std::cell::Cell;
use std::collections::HashSet;
use std::rc::Rc;

use jiff::Timestamp;
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::auth::AzureCredential;
use crate::error::{Error, Result};
use crate::net::{Base, Call, Net, Reply, Service};
use crate::text::shorten;
use crate::time::SECOND;

pub const NAME: &str = "Azure DevOps";
/// Newest first: Services and Server 2022.1, then Server 2022, 2020, 2019 Update 1 and 2019.
const VERSIONS: [&str; 5] = ["7.1", "7.0", "6.0", "5.1", "5.0"];

#[derive(Deserialize)]
pub struct List<T> {
    pub value: Vec<T>,
}

pub struct Client {
    service: Service,
    project: Base,
    credential: AzureCredential,
    /// A position in `VERSIONS`.
    version: Cell<usize>,
}

/// The project's address, from that of any of its pages.
pub fn project_url(name: &str, text: &str) -> Result<Base> {
    let base = Base::parse(name, text)?;
    let before_page =
        base.segments().iter().take_while(|segment| !segment.starts_with('_')).count();
    let host = base.url().host_str().unwrap_or_default();
    let (least, most) = match host {
        "dev.azure.com" => (2, 2),
        _ if host.ends_with(".visualstudio.com") => (1, 2),
        _ => (2, usize::MAX),
    };
    if before_page < least {
        return Err(Error::Input(format!(
            "{name} names no project; write it as https://dev.azure.com/ORGANISATION/PROJECT"
        )));
    }
    Ok(base.truncated(before_page.min(most)))
}

impl Client {
    pub fn new(net: Rc<Net>, project: Base, credential: AzureCredential) -> Self {
        // Azure delays a busy caller by up to 30 s before it answers.
        let service = Service::new(NAME, net, 75 * SECOND);
        Self { service, project, credential, version: Cell::new(0) }
    }

    pub fn net(&self) -> &Net {
        &self.service.net
    }

    pub fn at(&self, path: &str) -> Url {
        self.project.under("_apis").at(path)
    }

    pub fn at_organisation(&self, path: &str) -> Url {
        self.project
            .truncated(self.project.segments().len().saturating_sub(1))
            .under("_apis")
            .at(path)
    }

    pub fn page_of(&self, build: u64) -> String {
        format!("{}?buildId={build}", self.project.at("_build/results"))
    }

    /// One of Azure's times, on our clock. It writes year 1, with no zone, for "never".
    pub fn time(&self, text: Option<&str>) -> Option<Timestamp> {
        let time = text?.parse::<Timestamp>().ok().filter(|time| time.as_second() > 0)?;
        Some(self.service.clock.to_ours(time))
    }

    pub async fn get<T: DeserializeOwned>(&self, call: Call) -> Result<T> {
        self.send(call).await?.json(NAME)
    }

    /// Every page, or those up to the first whose last item `is_enough`.
    pub async fn list<T: DeserializeOwned>(
        &self,
        call: Call,
        is_enough: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        let (mut items, mut tokens, mut page) = (Vec::new(), HashSet::new(), call.clone());
        loop {
            let reply = self.send(page).await?;
            items.extend(reply.json::<List<T>>(NAME)?.value);
            // A server has been seen to hand out the first page again.
            let next = reply
                .header("x-ms-continuationtoken")
                .filter(|token| tokens.insert(token.to_string()));
            match next {
                Some(token) if !items.last().is_none_or(&is_enough) => {
                    page = call.clone().query("continuationToken", token);
                }
                _ => return Ok(items),
            }
        }
    }

    pub async fn send(&self, call: Call) -> Result<Reply> {
        self.send_versioned(|version| Ok(call.clone().query("api-version", version))).await
    }

    /// `call_for` makes the call for an `api-version`, which is lowered until the server takes it.
    pub async fn send_versioned(&self, call_for: impl Fn(&str) -> Result<Call>) -> Result<Reply> {
        let mut may_renew = true;
        loop {
            let (tried, header) = (self.version.get(), self.credential.header(self.net()).await?);
            let call = call_for(VERSIONS[tried])?
                .default_header("accept", "application/json")
                .header("x-tfs-fedauthredirect", "Suppress")
                .header("authorization", header.expose_secret());
            let reply = self.service.send(&call).await?;
            let is_sign_in =
                matches!(reply.status, 203 | 302 | 303) || reply.is_success() && reply.is_html();
            if reply.is_success() && !is_sign_in {
                return Ok(reply);
            }
            let words = shorten(&self.net().log.redact(&explanation(&reply)), 1000).into_owned();
            if words.contains("out of range for this server") && tried + 1 < VERSIONS.len() {
                self.version.set(self.version.get().max(tried + 1));
            } else if !is_sign_in && reply.status != 401 {
                let status = reply.status;
                return Err(reply.error(match status {
                    400 | 403 | 404 | 409 if !words.is_empty() => words,
                    _ => format!("{NAME} answered {} with {status} {words}", call.describe()),
                }));
            } else if let AzureCredential::Federated(federation) = &self.credential
                && std::mem::take(&mut may_renew)
            {
                federation.token.discard(&header).await;
            } else {
                let detail = if is_sign_in { "it answered with a sign-in page" } else { &words };
                return Err(self.credential.refusal(if detail.is_empty() {
                    "401"
                } else {
                    detail
                }));
            }
        }
    }
}

/// The causes in an error body of any of Azure's shapes.
fn explanation(reply: &Reply) -> String {
    let Ok(body) = reply.json::<Value>(NAME) else {
        return if reply.text().trim_start().starts_with('<') {
            String::new()
        } else {
            reply.text()
        };
    };
    let results = [&body["customProperties"]["ValidationResults"], &body["ValidationResults"]];
    let results = results.into_iter().filter_map(Value::as_array).flatten();
    let mut causes = Vec::from_iter(results.filter_map(message));
    if causes.is_empty() {
        causes.extend(message(&body).or(message(&body["value"])));
    }
    let kind = body["typeKey"].as_str().filter(|kind| kind.starts_with("InvalidGitVersionSpec"));
    Vec::from_iter(kind.into_iter().chain(causes)).join("; ").replace(['\r', '\n'], " ")
}

fn message(value: &Value) -> Option<&str> {
    value["message"].as_str().or(value["Message"].as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_project_is_found_in_the_address_of_any_of_its_pages() {
        for (pasted, project) in [
            (
                "https://me@dev.azure.com/org/My%20Project/_build?definitionId=3",
                "https://dev.azure.com/org/My%20Project",
            ),
            (
                "https://dev.azure.com/org/My Project/Team/",
                "https://dev.azure.com/org/My%20Project",
            ),
            (
                "https://org.visualstudio.com/project/_git/repo",
                "https://org.visualstudio.com/project",
            ),
            ("http://tfs:8080/tfs/Collection/project/", "http://tfs:8080/tfs/Collection/project"),
        ] {
            assert_eq!(project_url("url", pasted).unwrap().url().as_str(), project);
        }
        assert!(project_url("url", "https://dev.azure.com/org/_settings").is_err());
    }
}
