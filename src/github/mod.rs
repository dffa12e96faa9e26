//! GitHub's REST API for one repository. Replies are read into small types of our own.

mod actions;
mod auth;
mod checks;
mod diff;
mod repository;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

pub use actions::WorkflowRun;
pub use auth::Credential;
pub use checks::{Check, CheckState, Output, Progress};
pub use diff::Diff;
pub use repository::Pull;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::error::{Error, Result};
use crate::net::{Base, Call, Net, Reply, Service};
use crate::text::shorten;
use crate::time::SECOND;

const NAME: &str = "GitHub";
const MOST_REDIRECTS: usize = 5;

pub struct GitHub {
    service: Service,
    api: Base,
    /// `owner/name`.
    repository: String,
    credential: Credential,
    /// By URL, the last reply to something that is polled.
    polled: RefCell<HashMap<Url, Reply>>,
}

impl GitHub {
    pub fn new(net: Rc<Net>, api: Base, repository: &str, credential: Credential) -> Self {
        let service = Service::new(NAME, net, 30 * SECOND);
        Self {
            service,
            api,
            repository: repository.to_owned(),
            credential,
            polled: RefCell::default(),
        }
    }

    /// For a job that has posted no check of its own to go by. A bare token is taken for the job's.
    pub fn is_own(&self, check: &Check) -> bool {
        match &self.credential {
            Credential::App(app) => check.app() == app.id.get(),
            _ => check.is_by_actions(),
        }
    }

    fn net(&self) -> &Net {
        &self.service.net
    }

    fn at(&self, path: &str) -> Url {
        self.api.under("repos").under(&self.repository).at(path)
    }

    async fn get<T: DeserializeOwned>(&self, call: Call) -> Result<T> {
        self.send(call).await?.json(NAME)
    }

    /// A read that costs no quota while its answer stays the same.
    async fn poll(&self, mut call: Call) -> Result<Reply> {
        let (url, last) = (call.url.clone(), self.polled.borrow().get(&call.url).cloned());
        if let Some(tag) = last.as_ref().and_then(|last| last.header("etag")) {
            call = call.header("if-none-match", tag);
        }
        let reply = self.send(call).await?;
        match last {
            Some(last) if reply.status == 304 => Ok(last),
            _ => {
                self.polled.borrow_mut().insert(url, reply.clone());
                Ok(reply)
            }
        }
    }

    /// One page of a list, and whether another follows.
    async fn page<T: DeserializeOwned>(&self, call: &Call, number: u64) -> Result<(T, bool)> {
        let reply = self.poll(call.clone().query("per_page", 100).query("page", number)).await?;
        let has_more = reply.header("link").is_some_and(|links| links.contains("rel=\"next\""));
        Ok((reply.json(NAME)?, has_more))
    }

    /// Masks do not apply to what is sent through the API.
    fn redacted(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.net().log.redact(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.redacted(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(name, field)| (name, self.redacted(field))).collect()
            }
            other => other,
        }
    }

    async fn send(&self, call: Call) -> Result<Reply> {
        let header = self.authorization().await?;
        let mut reply = self.follow(call.clone(), header.as_ref()).await?;
        if let (401, Credential::App(app), Some(header)) = (reply.status, &self.credential, &header)
        {
            app.token.discard(header).await;
            reply = self.follow(call.clone(), self.authorization().await?.as_ref()).await?;
        }
        self.accepted(&call, reply)
    }

    /// Follows redirects. Only the API's own origin gets the credential, or a write.
    async fn follow(&self, call: Call, authorization: Option<&SecretString>) -> Result<Reply> {
        let mut call = call
            .default_header("accept", "application/vnd.github+json")
            .header("x-github-api-version", "2022-11-28");
        let is_home = |url: &Url| url.origin() == self.api.url().origin();
        for _ in 0..=MOST_REDIRECTS {
            let signed = match authorization.filter(|_| is_home(&call.url)) {
                Some(header) => call.clone().header("authorization", header.expose_secret()),
                None => call.clone(),
            };
            let reply = self.service.send(&signed).await?;
            let next = reply
                .header("location")
                .filter(|_| matches!(reply.status, 301 | 302 | 307 | 308))
                .and_then(|location| call.url.join(location).ok())
                .filter(|next| is_home(next) || call.method == http::Method::GET);
            match next {
                Some(next) => call.url = next,
                None => return Ok(reply),
            }
        }
        Err(Error::Unavailable(format!("GitHub redirects {} without end", call.describe())))
    }

    fn accepted(&self, call: &Call, reply: Reply) -> Result<Reply> {
        if reply.is_success() && reply.is_html() {
            let request = call.describe();
            return Err(Error::Unavailable(format!(
                "GitHub answered {request} with a web page; check the API's address and any proxy"
            )));
        }
        if reply.is_success() || reply.status == 304 {
            return Ok(reply);
        }
        let body: Value = reply.json(NAME).unwrap_or_default();
        let details = body["errors"].as_array().into_iter().flatten();
        let words = [&body["message"]].into_iter().chain(details.map(|error| &error["message"]));
        let words =
            self.net().log.redact(&Vec::from_iter(words.filter_map(Value::as_str)).join("; "));
        let (words, status, source) =
            (shorten(&words, 500), reply.status, self.credential.source());
        if status == 401 {
            return Err(Error::Credential(format!(
                "GitHub refused {source} ({words}); give it a valid one"
            )));
        }
        let mut message = format!("GitHub answered {} with {status} {words}", call.describe());
        if status == 403 {
            let needed =
                reply.header("x-accepted-github-permissions").unwrap_or("those in the manual");
            message += &format!("; {source} needs these permissions: {needed}");
        }
        Err(reply.error(message.trim_end().to_owned()))
    }
}
