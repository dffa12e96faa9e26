//! A request with its retry policy.

use bytes::Bytes;
use http::Method;
use url::Url;

use super::reply::Reply;
use crate::error::{Error, Result};
use crate::host::Keep;

/// The address under which a service lies. Every URL that gets a credential is built from one.
#[derive(Clone, Debug)]
pub struct Base(Url);

impl Base {
    /// Drops a user name, a query and a fragment. `name` is where the text came from.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "https" | "http"));
        // The text is not repeated, since it may be a secret pasted in the wrong place.
        let mut url = url.ok_or_else(|| {
            Error::Input(format!("{name} is not a web address; begin it with https://"))
        })?;
        let _ = (url.set_username(""), url.set_password(None));
        url.set_query(None);
        url.set_fragment(None);
        Ok(Self(url))
    }

    /// Each segment of `path` is escaped.
    pub fn at(&self, path: &str) -> Url {
        let mut url = self.0.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path.split('/').filter(|_| !path.is_empty()));
        }
        url
    }

    pub fn under(&self, path: &str) -> Self {
        Self(self.at(path))
    }

    /// As they are written in the URL.
    pub fn segments(&self) -> Vec<&str> {
        self.0.path().split('/').filter(|segment| !segment.is_empty()).collect()
    }

    pub fn truncated(&self, segments: usize) -> Self {
        let mut url = self.0.clone();
        url.set_path(&Vec::from_iter(self.segments().into_iter().take(segments)).join("/"));
        Self(url)
    }

    pub fn url(&self) -> &Url {
        &self.0
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effort {
    /// Until patience runs out.
    Full,
    /// Also past the job's wait, for a rate limit, since nothing else would end the gate.
    Last,
    /// A few times, since there is another way to the answer.
    Limited,
    /// Twice, and with no wait for a rate limit, since nothing hangs on the answer.
    Brief,
}

/// Picks out the replies that would mean a wrong credential or address on a first call.
type ReplyTest = fn(&Reply) -> bool;

#[derive(Clone)]
pub struct Call {
    pub method: Method,
    pub url: Url,
    pub(super) headers: Vec<(&'static str, String)>,
    pub(super) body: Bytes,
    pub(super) effort: Effort,
    pub(super) creates: bool,
    pub(super) is_perishable: bool,
    pub(super) keep: Option<Keep>,
    pub(super) doubt: Option<ReplyTest>,
    /// Its reply holds a token that is not masked yet.
    pub(super) yields_secret: bool,
    /// It follows a redirect away from the service, to an address that may hold a signature.
    pub(super) is_foreign: bool,
}

impl Call {
    pub fn new(method: Method, url: Url) -> Self {
        let agent = concat!("dispatch-azure-ci/", env!("CARGO_PKG_VERSION"));
        let headers = vec![("user-agent", agent.to_owned())];
        Self {
            method,
            url,
            headers,
            body: Bytes::new(),
            effort: Effort::Full,
            creates: false,
            is_perishable: false,
            keep: None,
            doubt: None,
            yields_secret: false,
            is_foreign: false,
        }
    }

    pub fn get(url: Url) -> Self {
        Self::new(Method::GET, url)
    }

    pub fn post(url: Url) -> Self {
        Self::new(Method::POST, url).header("content-length", "0")
    }

    pub fn patch(url: Url) -> Self {
        Self::new(Method::PATCH, url).header("content-length", "0")
    }

    pub fn delete(url: Url) -> Self {
        Self::new(Method::DELETE, url)
    }

    pub fn query(mut self, name: &str, value: impl ToString) -> Self {
        self.url.query_pairs_mut().append_pair(name, &value.to_string());
        self
    }

    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.retain(|(known, _)| *known != name);
        self.headers.push((name, value.into()));
        self
    }

    pub fn default_header(self, name: &'static str, value: &str) -> Self {
        let is_set = self.headers.iter().any(|(known, _)| *known == name);
        if is_set { self } else { self.header(name, value) }
    }

    pub fn json(self, body: &serde_json::Value) -> Self {
        self.body("application/json", body.to_string())
    }

    pub fn form<'a>(self, fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let body =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        self.body("application/x-www-form-urlencoded; charset=utf-8", body)
    }

    pub fn body(self, kind: &str, body: impl Into<Bytes>) -> Self {
        let body = body.into();
        let call =
            self.header("content-type", kind).header("content-length", body.len().to_string());
        Self { body, ..call }
    }

    /// A second one would make a second thing, so it is sent again only if it surely had no effect.
    pub fn creating(self) -> Self {
        Self { creates: true, ..self }
    }

    /// It may no longer be wanted after a wait. After one for a rate limit, it fails as `Error::Deferred`.
    pub fn perishable(self) -> Self {
        Self { is_perishable: true, ..self }
    }

    pub fn starting(self) -> Self {
        self.creating().perishable()
    }

    pub fn last(self) -> Self {
        Self { effort: Effort::Last, ..self }
    }

    /// For a call that `other` cannot be made without.
    pub fn serving(self, other: &Self) -> Self {
        if other.effort == Effort::Last { self.last() } else { self }
    }

    pub fn limited(self) -> Self {
        Self { effort: Effort::Limited, ..self }
    }

    pub fn brief(self) -> Self {
        Self { effort: Effort::Brief, ..self }
    }

    pub fn keep(self, keep: Keep) -> Self {
        Self { keep: Some(keep), ..self }
    }

    /// Once the service has accepted us, such replies are taken for a passing fault, and the call is
    /// repeated before they are believed. The first choice for a call stands.
    pub fn doubting(self, doubt: ReplyTest) -> Self {
        Self { doubt: self.doubt.or(Some(doubt)), ..self }
    }

    pub fn yielding_secret(self) -> Self {
        Self { yields_secret: true, ..self }
    }

    pub fn foreign(self) -> Self {
        Self { is_foreign: true, ..self }
    }

    /// For messages. The query is left out, since it can hold a signature.
    pub fn describe(&self) -> String {
        format!("{} {}", self.method, self.url.path())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_inside_their_segment_and_the_prefix_is_kept() {
        let base = Base::parse("url", "https://me:pw@host/api/v3/?x=1#y").unwrap();
        assert_eq!(
            base.at("a b/c?d#e%2F/../f").as_str(),
            "https://host/api/v3/a%20b/c%3Fd%23e%252F/f"
        );
        assert!(Base::parse("url", "host/path").is_err());
    }
}
