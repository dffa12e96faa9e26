//! Calls to one Azure DevOps project: versions, sign-in pages and paging.

use std::cell::Cell;
use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::rejection::{
    Rejection, RejectionKind, asks_to_sign_in, classify, explanation, is_not_from_the_api,
};
use super::sign_in::AzureCredential;
use crate::error::{Error, Result};
use crate::net::{Base, Call, Net, Reply, Service, ServiceClock};
use crate::text::shorten;
use crate::time::{MINUTE, SECOND, earlier};

pub const NAME: &str = "Azure DevOps";
/// Newest first: Services and Server 2022.1, then Server 2022, 2020, 2019 Update 1 and 2019.
const VERSIONS: [&str; 5] = ["7.1", "7.0", "6.0", "5.1", "5.0"];
/// Far more than any real list has, so that one without end cannot fill the memory.
const MOST_PAGES: usize = 200;
const CLOCK_MARGIN: Duration = MINUTE;

#[derive(Deserialize)]
struct List<T> {
    value: Vec<T>,
}

pub struct AzureClient {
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

impl AzureClient {
    pub fn new(net: Rc<Net>, project: Base, credential: AzureCredential) -> Self {
        // Azure delays a busy caller by up to 30 s before it answers:
        // https://learn.microsoft.com/azure/devops/integrate/concepts/rate-limits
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

    pub fn clock(&self) -> &ServiceClock {
        &self.service.clock
    }

    /// Azure's own links name the project by its id, and the organisation in either of two forms.
    pub fn is_in_organisation(&self, link: &Url) -> bool {
        let plain = |url: &str| {
            let url = url.to_lowercase();
            match url.strip_prefix("https://").and_then(|it| it.split_once(".visualstudio.com/")) {
                Some((organisation, _)) => format!("https://dev.azure.com/{organisation}/"),
                None => url,
            }
        };
        plain(link.as_str())
            .starts_with(plain(self.at_organisation("").as_str()).trim_end_matches("_apis"))
    }

    pub async fn get<T: DeserializeOwned>(&self, call: Call) -> Result<T> {
        self.send(call).await?.json(NAME)
    }

    pub async fn first_page<T: DeserializeOwned>(&self, call: Call) -> Result<Vec<T>> {
        Ok(self.get::<List<T>>(call).await?.value)
    }

    /// Every page, or those up to the first whose last item `is_enough`.
    pub async fn list<T: DeserializeOwned>(
        &self,
        call: Call,
        is_enough: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        let began = self.net().now();
        let mut items = Vec::new();
        let mut tokens = HashSet::new();
        let mut page = call.clone();
        while tokens.len() < MOST_PAGES {
            self.net().may_turn_page(NAME, began)?;
            let reply = self.send(page).await?;
            items.extend(reply.json::<List<T>>(NAME)?.value);
            // The first page can come again: https://github.com/MicrosoftDocs/vsts-rest-api-specs/issues/178
            let next = reply
                .header("x-ms-continuationtoken")
                .filter(|token| tokens.insert(token.to_string()));
            match next {
                Some(token) if !items.last().is_some_and(&is_enough) => {
                    page = call.clone().query("continuationToken", token);
                }
                _ => return Ok(items),
            }
        }
        Err(Error::Unavailable(format!(
            "{NAME} has over {MOST_PAGES} pages for {}",
            call.describe()
        )))
    }

    /// A list that is newest first by `time_of`, back to `since` on our clock.
    pub async fn list_since<T: DeserializeOwned>(
        &self,
        call: Call,
        since: Timestamp,
        time_of: impl Fn(&T) -> Option<Timestamp>,
    ) -> Result<Vec<T>> {
        let list = async |from: Timestamp| {
            let is_old = |item: &T| time_of(item).is_some_and(|time| time < from);
            self.list(call.clone().query("minTime", from), is_old).await
        };
        let from = earlier(self.clock().to_theirs(since), CLOCK_MARGIN);
        let items = list(from).await?;
        // Only its first reply shows how far Azure's clock is behind ours.
        match self.clock().to_theirs(since) {
            needed if needed < from => list(earlier(needed, CLOCK_MARGIN)).await,
            _ => Ok(items),
        }
    }

    pub async fn send(&self, call: Call) -> Result<Reply> {
        self.send_versioned(|version| Ok(call.clone().query("api-version", version))).await
    }

    /// `None` only if Azure says that the build is gone. Any other "not found" says nothing about it.
    pub async fn send_about_build(&self, call: Call) -> Result<Option<Reply>> {
        let versioned = |version: &str| Ok(call.clone().query("api-version", version));
        match self.try_send_versioned(versioned).await? {
            Ok(reply) => Ok(Some(reply)),
            Err(Rejection { kind: RejectionKind::NoSuchBuild, .. }) => Ok(None),
            Err(Rejection { error: Error::Refused { status: 404, message }, .. }) => {
                Err(Error::Unavailable(message))
            }
            Err(rejection) => Err(rejection.error),
        }
    }

    /// `call_for` makes the call for an `api-version`, which is lowered until the server takes it.
    pub async fn send_versioned(&self, call_for: impl Fn(&str) -> Result<Call>) -> Result<Reply> {
        Ok(self.try_send_versioned(call_for).await??)
    }

    /// For callers that tell rejections apart.
    pub async fn try_send_versioned(
        &self,
        call_for: impl Fn(&str) -> Result<Call>,
    ) -> Result<Result<Reply, Rejection>> {
        let mut renewable = self.credential.renewable();
        loop {
            let tried = self.version.get();
            let header = Box::pin(self.credential.header(self.net())).await?;
            let call = call_for(VERSIONS[tried])?
                .default_header("accept", "application/json")
                // Asks for a 401 in place of a redirect to the sign-in page.
                .header("x-tfs-fedauthredirect", "Suppress")
                .header("authorization", header.expose_secret())
                .doubting(match renewable {
                    Some(_) => is_not_from_the_api,
                    None => |reply| is_not_from_the_api(reply) || asks_to_sign_in(reply),
                });
            let reply = Box::pin(self.service.send(&call)).await?;
            if asks_to_sign_in(&reply)
                && let Some(token) = renewable.take()
            {
                token.discard(&header).await;
                continue;
            }
            match self.judge(&call, reply)? {
                Err(it)
                    if it.kind == RejectionKind::VersionTooNew && tried + 1 < VERSIONS.len() =>
                {
                    self.version.set(self.version.get().max(tried + 1));
                }
                other => return Ok(other),
            }
        }
    }

    fn judge(&self, call: &Call, reply: Reply) -> Result<Result<Reply, Rejection>> {
        if reply.is_success() && !reply.is_html() && !asks_to_sign_in(&reply) {
            return Ok(Ok(reply));
        }
        let words = shorten(&self.net().log.redact(&explanation(&reply)), 1000).into_owned();
        let status = reply.status;
        let answered = format!("{NAME} answered {} with {status}", call.describe());
        let error = match status {
            _ if is_not_from_the_api(&reply) && self.service.has_accepted_us() => {
                Error::Unavailable(format!(
                    "{answered} and a page that is not its API's, as during maintenance"
                ))
            }
            401 => {
                return Err(self.credential.refusal(if words.is_empty() { "401" } else { &words }));
            }
            200..300 | 302 | 303 => {
                return Err(self.credential.refusal("it answered with a sign-in page"));
            }
            400 | 403 | 404 | 409 if !words.is_empty() => reply.error(words),
            _ => reply.error(format!("{answered} {words}").trim_end().to_owned()),
        };
        Ok(Err(Rejection { kind: classify(&reply), error }))
    }
}

/// One of Azure's times, on its own clock. It writes year 1, with no zone, for "never".
pub fn parse_time(text: Option<&str>) -> Option<Timestamp> {
    text?.parse::<Timestamp>().ok().filter(|time| time.as_second() > 0)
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
