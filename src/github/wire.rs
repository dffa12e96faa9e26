//! octocrab's part: it writes requests, and reads pages and errors.
//!
//! It sends nothing, because all services share one policy for retries and rate limits, and its own
//! would repeat a POST. Items are read into types of ours, because its models refuse a whole reply
//! for one word that they do not know.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::future::{OptionFuture, pending};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use octocrab::{AuthState, FromResponse, OctoBody, Octocrab, OctocrabBuilder, Page};
use serde::de::DeserializeOwned;
use tokio::sync::mpsc::unbounded_channel;

use crate::error::{Error, Result};
use crate::net::{Base, Call, Reply};

pub const NAME: &str = "GitHub";

/// The request that `endpoint` makes, addressed to `api`.
pub async fn request<T>(
    api: &Base,
    endpoint: impl AsyncFnOnce(&Octocrab) -> octocrab::Result<T>,
) -> Result<Call> {
    let (send_request, mut requests) = unbounded_channel();
    let (send_worker, mut workers) = unbounded_channel();
    let transport = tower::service_fn(move |request: http::Request<OctoBody>| {
        let _ = send_request.send(request);
        pending::<Result<http::Response<Full<Bytes>>, Infallible>>()
    });
    // octocrab would spawn its worker. It is run here, so that nothing outlives a job that is dropped.
    let Ok(octocrab) = OctocrabBuilder::new_empty()
        .with_service(transport)
        .with_executor(Box::new(move |worker| _ = send_worker.send(worker)))
        .with_auth(AuthState::None)
        .build();
    let worker = OptionFuture::from(workers.recv().await);
    let request = tokio::select! {
        biased;
        _ = endpoint(&octocrab) => None,
        _ = worker => None,
        request = requests.recv() => request,
    };
    let unwritable =
        || Error::Input(format!("a request to {NAME} cannot be made; check the repository's name"));
    let (parts, body) = request.ok_or_else(unwritable)?.into_parts();
    let body = body.collect().await.map_err(|_| unwritable())?.to_bytes();
    let mut url = api.url().clone();
    url.set_path(&format!("{}{}", api.url().path().trim_end_matches('/'), parts.uri.path()));
    url.set_query(parts.uri.query().filter(|query| !query.is_empty()));
    Ok(match parts.method {
        http::Method::GET => Call::get(url),
        method => Call::new(method, url).body("application/json", body),
    })
}

/// octocrab puts a name into a path as it is.
pub fn segment(name: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    percent_encoding::utf8_percent_encode(name, RESERVED).to_string()
}

fn response(reply: &Reply, body: Bytes) -> http::Response<BoxBody<Bytes, octocrab::Error>> {
    let mut response = http::Response::new(Full::new(body).map_err(|never| match never {}).boxed());
    *response.status_mut() = reply.status.try_into().unwrap_or_default();
    *response.headers_mut() = reply.headers.clone();
    response
}

async fn read_page<T: DeserializeOwned>(reply: &Reply, body: Bytes) -> Result<Page<T>> {
    Page::from_response(response(reply, body)).await.map_err(|error| match error {
        octocrab::Error::Serde { source, .. } => reply.unreadable(NAME, &source),
        _ => reply.unreadable(NAME, &serde::de::Error::custom("it is not a page of a list")),
    })
}

pub async fn page<T: DeserializeOwned>(reply: &Reply) -> Result<Page<T>> {
    read_page(reply, reply.body.clone()).await
}

pub async fn has_next_page(reply: &Reply) -> Result<bool> {
    Ok(read_page::<()>(reply, Bytes::from_static(b"[]")).await?.next.is_some())
}

/// What a reply that is no success says.
pub async fn explanation(reply: &Reply) -> String {
    let body = if reply.is_html() { Bytes::new() } else { reply.body.clone() };
    let Err(octocrab::Error::GitHub { source, .. }) =
        octocrab::map_github_error(response(reply, body)).await
    else {
        return String::new();
    };
    let details = source.errors.iter().flatten();
    let details = details.filter_map(|error| error["message"].as_str().or(error.as_str()));
    Vec::from_iter([source.message.as_str()].into_iter().chain(details)).join("; ")
}
