//! Requests and replies in the shape that the fakes find convenient.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    str::FromStr,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{HeaderMap, Method};
use jiff::Timestamp;
use serde_json::Value;

use super::{Sender, job::JobId};

#[derive(Debug)]
pub struct Request {
    pub method: Method,
    pub uri: http::Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub sender: Sender,
    segments: Vec<String>,
    query: Vec<(String, String)>,
}

impl From<http::Request<Bytes>> for Request {
    fn from(request: http::Request<Bytes>) -> Self {
        let (parts, body) = request.into_parts();
        let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy();
        let segments = parts.uri.path().split('/').skip(1);
        Self {
            segments: segments.map(|it| decode(it).into_owned()).collect(),
            query: pairs(parts.uri.query().unwrap_or_default().as_bytes()),
            sender: parts.extensions.get::<JobId>().copied(),
            method: parts.method,
            uri: parts.uri,
            headers: parts.headers,
            body,
        }
    }
}

fn pairs(encoded: &[u8]) -> Vec<(String, String)> {
    url::form_urlencoded::parse(encoded).into_owned().collect()
}

impl Request {
    pub fn segments(&self) -> Vec<&str> {
        self.segments.iter().map(String::as_str).collect()
    }

    /// Whether this is, say, `"PATCH check-runs/*"`: a method, then how the path ends.
    /// `*` is any method or any one segment, and a method alone fits every path.
    pub fn fits(&self, pattern: &str) -> bool {
        let (method, path) = pattern.split_once(' ').unwrap_or((pattern, "*"));
        let mut segments = self.segments.iter().rev();
        (method == "*" || self.method == method)
            && path
                .rsplit('/')
                .all(|want| segments.next().is_some_and(|it| want == "*" || it == want))
    }

    pub fn query(&self, name: &str) -> Option<&str> {
        let pair = self.query.iter().find(|(key, _)| key == name);
        pair.map(|(_, value)| value.as_str())
    }

    pub fn queries(&self) -> &[(String, String)] {
        &self.query
    }

    pub fn parsed<T: FromStr>(&self, name: &str) -> Option<T> {
        self.query(name)?.parse().ok()
    }

    /// Whether the filter `name` is absent or equals `value`.
    pub fn admits(&self, name: &str, value: &str) -> bool {
        self.query(name).is_none_or(|wanted| wanted == value)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn bearer(&self) -> Option<&str> {
        let (scheme, token) = self.header("authorization")?.split_once(' ')?;
        matches!(scheme, "Bearer" | "bearer" | "token").then_some(token)
    }

    /// The user and password of Basic authentication.
    pub fn basic(&self) -> Option<(String, String)> {
        let encoded = self.header("authorization")?.strip_prefix("Basic ")?;
        let text = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
        let (user, password) = text.split_once(':')?;
        Some((user.into(), password.into()))
    }

    /// The body, or `null` if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn form(&self) -> Vec<(String, String)> {
        pairs(&self.body)
    }
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Bytes,
}

impl Reply {
    pub fn empty(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: Bytes::new() }
    }

    pub fn bytes(status: u16, content_type: &str, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..Self::empty(status).header("content-type", content_type) }
    }

    pub fn json(status: u16, body: impl serde::Serialize) -> Self {
        let body = serde_json::to_vec(&body).unwrap();
        Self::bytes(status, "application/json; charset=utf-8", body)
    }

    pub fn text(status: u16, body: impl Into<String>) -> Self {
        Self::bytes(status, "text/plain; charset=utf-8", body.into())
    }

    pub fn html(status: u16, title: &str) -> Self {
        let page = format!("<!DOCTYPE html><html><head><title>{title}</title></head></html>");
        Self::bytes(status, "text/html; charset=utf-8", page)
    }

    pub fn redirect(status: u16, location: impl ToString) -> Self {
        Self::empty(status).header("location", location)
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

impl From<Reply> for http::Response<Bytes> {
    fn from(reply: Reply) -> Self {
        let mut response = http::Response::builder().status(reply.status);
        for (name, value) in reply.headers {
            response = response.header(name, value);
        }
        response.body(reply.body).unwrap()
    }
}

/// GitHub keeps whole seconds only.
pub fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap()
}

/// Forty hexadecimal digits that depend on `value` alone.
pub fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    let hash = hasher.finish();
    format!("{hash:016x}{:016x}{:08x}", !hash, hash >> 32)
}

/// The pairs of a JSON object, or `None` if a value is not a string. `null` has none.
pub fn strings(object: &Value) -> Option<std::collections::BTreeMap<String, String>> {
    if object.is_null() {
        return Some(Default::default());
    }
    let pairs = object.as_object()?.iter();
    pairs.map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
}
