//! Sending to GitHub: credentials, redirects, conditional reads, pages and refusals.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use octocrab::{Octocrab, Page};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use url::Url;

use super::auth::{AppCredential, GitHubCredential};
use super::wire::{self, NAME};
use crate::error::{Error, Result};
use crate::net::{Base, Call, Net, Reply, Service, ServiceClock, bearer};
use crate::text::shorten;
use crate::time::{HOUR, SECOND, later};

const MOST_REDIRECTS: usize = 5;
const PER_PAGE: u8 = 100;

pub struct GitHubClient {
    pub(super) service: Service,
    api: Base,
    /// `owner/name`.
    repository: String,
    pub(super) credential: GitHubCredential,
    /// By URL, the last reply to something that is polled.
    polled: RefCell<HashMap<Url, Reply>>,
    quota: Cell<Option<RemainingQuota>>,
}

/// How many requests were left of the hour's quota, at the job's first reply and at its last.
#[derive(Clone, Copy)]
pub struct RemainingQuota {
    pub at_first: u64,
    pub now: u64,
}

/// GitHub understood a request and said no.
pub(super) struct Refusal {
    pub status: u16,
    /// GitHub's own words, for telling apart the refusals that share a status.
    pub message: String,
    error: Error,
}

impl Refusal {
    pub fn is_about_field(&self, name: &str) -> bool {
        matches!(self.status, 400 | 422) && self.message.contains(name)
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        refusal.error
    }
}

impl GitHubClient {
    pub fn new(net: Rc<Net>, api: Base, repository: &str, credential: GitHubCredential) -> Self {
        Self {
            service: Service::new(NAME, net, 30 * SECOND),
            api,
            repository: repository.to_owned(),
            credential,
            polled: RefCell::default(),
            quota: Cell::new(None),
        }
    }

    pub fn clock(&self) -> &ServiceClock {
        &self.service.clock
    }

    pub fn remaining_quota(&self) -> Option<RemainingQuota> {
        self.quota.get()
    }

    pub(super) fn net(&self) -> &Net {
        &self.service.net
    }

    pub(super) fn at(&self, path: &str) -> Url {
        self.api.under("repos").under(&self.repository).at(path)
    }

    /// The request that one of octocrab's endpoints makes, given the repository's owner and name.
    pub(super) async fn call<T>(
        &self,
        endpoint: impl AsyncFnOnce(&Octocrab, &str, &str) -> octocrab::Result<T>,
    ) -> Result<Call> {
        let (owner, name) = self.repository.split_once('/').unwrap_or((&self.repository, ""));
        Box::pin(wire::request(&self.api, async |it| endpoint(it, owner, name).await)).await
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, call: Call) -> Result<T> {
        self.send(call).await?.json(NAME)
    }

    /// A read that costs no quota while its answer stays the same.
    pub(super) async fn poll(&self, mut call: Call) -> Result<Reply> {
        let url = call.url.clone();
        let last = self.polled.borrow().get(&url).cloned();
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

    /// Pages are asked for by number, since behind a proxy the links can name another host.
    async fn poll_page(&self, call: &Call, number: u64) -> Result<Reply> {
        self.poll(call.clone().query("per_page", PER_PAGE).query("page", number)).await
    }

    /// One page of a list whose items octocrab cannot find, and whether another follows.
    pub(super) async fn page<T: DeserializeOwned>(
        &self,
        call: &Call,
        number: u64,
    ) -> Result<(T, bool)> {
        let reply = self.poll_page(call, number).await?;
        Ok((reply.json(NAME)?, wire::has_next_page(&reply).await?))
    }

    /// One page of a list, counted from 1.
    pub(super) async fn items<T: DeserializeOwned>(
        &self,
        call: &Call,
        number: u64,
    ) -> Result<Page<T>> {
        wire::page(&self.poll_page(call, number).await?).await
    }

    /// Up to `most` pages, or those up to the first whose last item `is_enough`. Also tells whether more follow.
    pub(super) async fn list<T: DeserializeOwned>(
        &self,
        call: &Call,
        most: u64,
        is_enough: impl Fn(&T) -> bool,
    ) -> Result<(Vec<T>, bool)> {
        let began = self.net().now();
        let mut items = Vec::new();
        for number in 1..=most {
            self.net().may_turn_page(NAME, began)?;
            let page = self.items(call, number).await?;
            items.extend(page.items);
            if page.next.is_none() || items.last().is_none_or(&is_enough) {
                return Ok((items, page.next.is_some()));
            }
        }
        Ok((items, true))
    }

    pub(super) async fn send(&self, call: Call) -> Result<Reply> {
        // Boxed, as every caller's future would otherwise hold this large one, on the stack.
        Ok(Box::pin(self.try_send(call)).await??)
    }

    /// As `send`, for callers that tell refusals apart.
    pub(super) async fn try_send(&self, call: Call) -> Result<Result<Reply, Refusal>> {
        let header = self.authorization(&call).await?;
        let mut reply =
            self.follow(call.clone().doubting(is_not_from_github), header.as_ref()).await?;
        if let Some(header) = header.filter(|_| reply.status == 401) {
            match &self.credential {
                GitHubCredential::App(app) => app.token.discard(&header).await,
                // Even a first request can get a stray 401, so every token has a second try.
                _ => self.net().pause(self.service.backoff(1)).await?,
            }
            let again = call.clone().doubting(|it| it.status == 401 || is_not_from_github(it));
            reply = self.follow(again, self.authorization(&call).await?.as_ref()).await?;
        }
        if let Some(now) =
            reply.header("x-ratelimit-remaining").and_then(|it| it.parse::<u32>().ok())
        {
            let at_first = self.quota.get().map_or(now.into(), |quota| quota.at_first);
            self.quota.set(Some(RemainingQuota { at_first, now: now.into() }));
        }
        self.accepted(&call, reply).await
    }

    /// Follows redirects. Only the API's own origin gets the credential, or a write.
    async fn follow(&self, call: Call, authorization: Option<&SecretString>) -> Result<Reply> {
        // The next version drops `merge_commit_sha` from pull requests.
        let mut call = call
            .default_header("accept", "application/vnd.github+json")
            .header("x-github-api-version", "2022-11-28");
        let is_home = |url: &Url| url.origin() == self.api.url().origin();
        for _ in 0..=MOST_REDIRECTS {
            let signed = match authorization {
                _ if !is_home(&call.url) => call.clone().foreign(),
                Some(header) => call.clone().header("authorization", header.expose_secret()),
                None => call.clone(),
            };
            let reply = Box::pin(self.service.send(&signed)).await?;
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

    async fn accepted(&self, call: &Call, reply: Reply) -> Result<Result<Reply, Refusal>> {
        let request = call.describe();
        let status = reply.status;
        if is_not_from_github(&reply) && (reply.is_success() || self.service.has_accepted_us()) {
            return Err(Error::Unavailable(format!(
                "GitHub answered {request} with a web page (status {status}); check the API's address and any proxy"
            )));
        }
        if reply.is_success() || status == 304 {
            return Ok(Ok(reply));
        }
        let words = self.net().log.redact(&wire::explanation(&reply).await);
        let words = shorten(&words, 500).into_owned();
        let source = self.credential.source();
        if status == 401 {
            return Err(Error::Credential(format!(
                "GitHub refused {source} ({words}); give it a valid one"
            )));
        }
        let mut message = format!("GitHub answered {request} with {status} {words}");
        if status == 403 {
            let needed =
                reply.header("x-accepted-github-permissions").unwrap_or("those in the manual");
            message += &format!("; {source} needs these permissions: {needed}");
        }
        match reply.error(message.trim_end().to_owned()) {
            error @ Error::Refused { .. } => Ok(Err(Refusal { status, message: words, error })),
            passing => Err(passing),
        }
    }

    async fn authorization(&self, call: &Call) -> Result<Option<SecretString>> {
        match &self.credential {
            GitHubCredential::Anonymous => Ok(None),
            GitHubCredential::Token { header, .. } => Ok(Some(header.clone())),
            GitHubCredential::App(app) => {
                app.token.header(self.net(), Box::pin(self.mint(app, call))).await.map(Some)
            }
        }
    }

    /// A token for this repository alone, and when it expires.
    async fn mint(&self, app: &AppCredential, wanted: &Call) -> Result<(String, jiff::Timestamp)> {
        #[derive(Deserialize)]
        struct Installation {
            id: u64,
            app_id: Option<u64>,
        }
        #[derive(Deserialize)]
        struct Minted {
            token: String,
            expires_at: Option<jiff::Timestamp>,
        }
        let call = Call::get(self.at("installation")).serving(wanted);
        let installation: Installation = self.send_as_app(app, call).await?.json(NAME)?;
        app.id.set(installation.app_id.or(app.issuer.parse().ok()));
        let url = self.api.at(&format!("app/installations/{}/access_tokens", installation.id));
        let body = json!({ "repositories": [self.repository.rsplit('/').next()] });
        let call = Call::post(url).json(&body).yielding_secret().serving(wanted);
        let minted: Minted = self.send_as_app(app, call).await?.json(NAME)?;
        let expires = minted.expires_at.map(|time| self.clock().to_ours(time));
        Ok((minted.token, expires.unwrap_or(later(self.net().now(), HOUR))))
    }

    async fn send_as_app(&self, app: &AppCredential, call: Call) -> Result<Reply> {
        let signed = async |call| {
            let jwt = app.jwt(self.clock().to_theirs(self.net().now()))?;
            self.follow(call, Some(&bearer(self.net(), &jwt))).await
        };
        let mut reply = signed(call.clone().doubting(is_not_from_github)).await?;
        if reply.status == 401 {
            // GitHub judges the token's times by its own clock, which this reply has shown us.
            reply = signed(call.clone().doubting(|it| it.status == 401 || is_not_from_github(it)))
                .await?;
        }
        self.accepted(&call, reply).await?.map_err(|refusal| {
            Error::Credential(format!(
                "{}; check `app-id`, and that the App is installed on this repository",
                refusal.error
            ))
        })
    }
}

/// A maintenance page, or a gateway's "not found". GitHub's own is always JSON.
pub(super) fn is_not_from_github(reply: &Reply) -> bool {
    reply.is_success() && reply.is_html() || reply.status == 404 && !reply.value().is_object()
}
