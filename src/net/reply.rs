//! A service's reply, and how it is read.

use std::rc::Rc;

use bytes::Bytes;
use http::HeaderMap;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::log::Log;
use crate::error::Error;
use crate::text::{json_mistake, printable, shorten};

/// How much of a reply the request log shows.
const LOGGED_BYTES: usize = 500;

#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Where its start is shown if it is of no use. `None` unless requests are logged.
    pub(super) log: Option<Rc<Log>>,
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Azure DevOps can begin JSON and text with a byte order mark.
    fn content(&self) -> &[u8] {
        self.body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&self.body)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.content()).into_owned()
    }

    /// JSON that stops in the middle.
    pub(super) fn is_cut_short(&self) -> bool {
        let content = self.content().trim_ascii();
        self.status == 200 && content.starts_with(b"{") && !content.ends_with(b"}")
    }

    pub fn is_html(&self) -> bool {
        self.header("content-type").is_some_and(|kind| kind.starts_with("text/html"))
            && self.content().trim_ascii_start().starts_with(b"<")
    }

    /// `null` if the body is not JSON.
    pub fn value(&self) -> Value {
        serde_json::from_slice(self.content()).unwrap_or_default()
    }

    pub fn json<T: DeserializeOwned>(&self, service: &str) -> Result<T, Error> {
        serde_json::from_slice(self.content()).map_err(|error| self.unreadable(service, &error))
    }

    pub fn unreadable(&self, service: &str, error: &serde_json::Error) -> Error {
        self.log_start();
        let cause = json_mistake(error);
        Error::Unavailable(format!("{service} sent a reply that cannot be read: {cause}"))
    }

    pub(super) fn log_start(&self) {
        if let Some(log) = self.log.as_ref().filter(|_| !self.body.is_empty()) {
            // Secrets go first, since half of one would no longer be recognised.
            let text = log.redact(&self.text());
            log.info(&format!("  reply: {}", printable(&shorten(text.trim(), LOGGED_BYTES))));
        }
    }

    /// `message` is the service's own explanation, or ours.
    pub fn error(&self, message: String) -> Error {
        match self.status {
            408 | 500.. => Error::Unavailable(message),
            status => Error::Refused { status, message },
        }
    }
}
