//! The real world: sockets, the system clock and signals.

use std::collections::VecDeque;
use std::io::Write;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, Shared};
use http_body_util::BodyExt;
use jiff::Timestamp;
use octocrab::Octocrab;
use tokio::sync::OnceCell;

use crate::error::{Error, Result};
use crate::host::{Host, Keep, SendError};
use crate::net::Reader;

/// No reply of these services comes near it.
const LARGEST_REPLY: usize = 256 << 20;

type Failure = Box<dyn std::error::Error + Send + Sync>;

struct Native {
    plain: OnceCell<Clients>,
    secure: OnceCell<Clients>,
    github_api: Option<String>,
    reader: Reader,
    interrupted: Shared<LocalBoxFuture<'static, ()>>,
}

struct Clients {
    client: reqwest::Client,
    github: Option<Octocrab>,
}

/// Runs `work` to its end. Requests under `github_api` go through octocrab, on the same client.
pub fn block_on<T>(
    reader: Reader,
    github_api: Option<&str>,
    work: impl AsyncFnOnce(Rc<dyn Host>) -> Result<T>,
) -> Result<T> {
    let cannot_start = |error: Failure| Error::Input(format!("cannot start: {}", causes(&*error)));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| cannot_start(error.into()))?;
    let result = runtime.block_on(async {
        work(Rc::new(Native::new(reader, github_api).map_err(cannot_start)?)).await
    });
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

impl Clients {
    fn new(needs_tls: bool, github_api: Option<&str>) -> Result<Self, Failure> {
        let builder = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(Duration::from_secs(20));
        // The image has no certificate store of its own.
        let roots = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter();
        let roots = roots.filter_map(|root| reqwest::Certificate::from_der(root).ok());
        let builder =
            if needs_tls { builder.tls_certs_merge(roots) } else { builder.tls_certs_only([]) };
        let client = builder.build()?;
        let github = github_api.and_then(|api| {
            Octocrab::builder().base_uri(api).ok()?.build_with_reqwest(client.clone()).ok()
        });
        Ok(Self { client, github })
    }
}

impl Native {
    fn new(reader: Reader, github_api: Option<&str>) -> Result<Self, Failure> {
        let interrupted = signals()?.shared();
        if let Some(file) = std::env::var_os("SSL_CERT_FILE").filter(|file| !file.is_empty()) {
            std::fs::metadata(file)
                .map_err(|error| format!("SSL_CERT_FILE cannot be read: {error}"))?;
        }
        let github_api = github_api.map(|api| api.trim_end_matches('/').to_owned());
        Ok(Self {
            plain: OnceCell::new(),
            secure: OnceCell::new(),
            github_api,
            reader,
            interrupted,
        })
    }

    /// Reading the certificate store takes longer than a small plan, so it waits for the first use of TLS.
    async fn clients(&self, uri: &http::Uri) -> Result<&Clients, Failure> {
        let may_proxy = || {
            std::env::vars_os()
                .any(|(name, _)| name.to_string_lossy().to_lowercase().ends_with("_proxy"))
        };
        let needs_tls = uri.scheme_str() != Some("http") || may_proxy();
        let cell = if needs_tls { &self.secure } else { &self.plain };
        cell.get_or_try_init(async || Clients::new(needs_tls, self.github_api.as_deref())).await
    }

    async fn exchange(
        &self,
        request: http::Request<Bytes>,
    ) -> Result<http::Response<Bytes>, Failure> {
        let (keep, uri) = (request.extensions().get().copied(), request.uri().to_string());
        let clients = self.clients(request.uri()).await?;
        let is_github =
            self.github_api.as_ref().is_some_and(|api| uri.starts_with(&format!("{api}/")));
        let response = match clients.github.as_ref().filter(|_| is_github) {
            Some(github) => {
                github.execute(request).await?.map(|body| body.map_err(Failure::from).boxed())
            }
            None => {
                let response = clients.client.execute(request.try_into()?).await;
                http::Response::from(response.map_err(reqwest::Error::without_url)?)
                    .map(|body| body.map_err(|error| Failure::from(error.without_url())).boxed())
            }
        };
        let (parts, mut body) = response.into_parts();
        let mut kept = VecDeque::new();
        while let Some(frame) = body.frame().await {
            kept.extend(&frame?.into_data().unwrap_or_default()[..]);
            match keep {
                Some(Keep::First(bytes)) if kept.len() >= bytes => {
                    kept.truncate(bytes);
                    break;
                }
                Some(Keep::Last(bytes)) => drop(kept.drain(..kept.len().saturating_sub(bytes))),
                _ if kept.len() > LARGEST_REPLY => return Err("the reply is over 256 MiB".into()),
                _ => {}
            }
        }
        Ok(http::Response::from_parts(parts, Vec::from(kept).into()))
    }
}

impl Host for Native {
    fn send(
        &self,
        request: http::Request<Bytes>,
    ) -> LocalBoxFuture<'_, Result<http::Response<Bytes>, SendError>> {
        Box::pin(self.exchange(request).map(|result| {
            result.map_err(|error| {
                let never_left = chain(&*error).any(|cause| {
                    cause.downcast_ref::<reqwest::Error>().is_some_and(reqwest::Error::is_connect)
                });
                (if never_left { SendError::NotSent } else { SendError::NoReply })(causes(&*error))
            })
        }))
    }

    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'_, ()> {
        Box::pin(tokio::time::sleep(duration))
    }

    fn random(&self) -> u64 {
        fastrand::u64(..)
    }

    fn print(&self, line: &str) {
        let _ = match self.reader {
            Reader::Runner => writeln!(std::io::stdout(), "{line}"),
            Reader::Person => writeln!(std::io::stderr(), "{line}"),
        };
    }

    fn interrupted(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(self.interrupted.clone())
    }
}

/// The handlers are installed at once, because PID 1 ignores a signal that has none.
#[cfg(unix)]
fn signals() -> std::io::Result<LocalBoxFuture<'static, ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(Box::pin(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }))
}

#[cfg(not(unix))]
fn signals() -> std::io::Result<LocalBoxFuture<'static, ()>> {
    Ok(Box::pin(tokio::signal::ctrl_c().map(drop)))
}

fn chain<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |error| error.source())
}

/// The innermost cause, which is the one that names what happened.
fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let cause = chain(error).last().unwrap_or(error).to_string();
    let cause = cause.lines().next().unwrap_or_default();
    if cause.contains("UnknownIssuer") {
        format!("{cause}; name your own certificate authority's PEM file in SSL_CERT_FILE")
    } else {
        cause.to_owned()
    }
}
