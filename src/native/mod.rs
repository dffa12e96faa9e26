//! The real world: sockets, the system clock and signals.

mod tls;

use std::collections::VecDeque;
use std::error::Error as StdError;
use std::io::Write;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, Shared};
use http_body_util::BodyExt;
use jiff::Timestamp;
use tls::ExtraAuthorities;
use tokio::sync::OnceCell;

use crate::error::{Error, Result};
use crate::host::{Host, Keep, SendError};
use crate::net::Audience;

/// No reply of these services comes near it.
const LARGEST_REPLY: usize = 256 << 20;

static IS_VERBOSE: AtomicBool = AtomicBool::new(false);

struct Native {
    plain: OnceCell<reqwest::Client>,
    secure: OnceCell<reqwest::Client>,
    authorities: ExtraAuthorities,
    audience: Audience,
    logs_requests: bool,
    interrupted: Shared<LocalBoxFuture<'static, ()>>,
}

/// For `--verbose`: has each request of this process logged.
pub fn log_requests() {
    IS_VERBOSE.store(true, Ordering::Relaxed);
}

/// Runs `work` to its end.
pub fn block_on<T>(
    audience: Audience,
    work: impl AsyncFnOnce(Rc<dyn Host>) -> Result<T>,
) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(cannot_start)?;
    let result = runtime.block_on(async { work(Rc::new(Native::new(audience)?)).await });
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

fn cannot_start(error: std::io::Error) -> Error {
    Error::Input(format!("cannot start: {error}"))
}

impl Native {
    fn new(audience: Audience) -> Result<Self> {
        // The runner sets this when a job is re-run with debug logging.
        let is_debugged = std::env::var_os("RUNNER_DEBUG").is_some_and(|value| value == "1");
        Ok(Self {
            interrupted: signals().map_err(cannot_start)?.shared(),
            plain: OnceCell::new(),
            secure: OnceCell::new(),
            authorities: ExtraAuthorities::from_environment().map_err(Error::Input)?,
            audience,
            logs_requests: is_debugged || IS_VERBOSE.load(Ordering::Relaxed),
        })
    }

    /// Reading the certificate store takes longer than a small plan, so it waits for the first use of TLS.
    async fn client(&self, uri: &http::Uri) -> reqwest::Result<&reqwest::Client> {
        let needs_tls = uri.scheme_str() != Some("http") || has_proxy();
        let build = async || {
            let builder = reqwest::Client::builder()
                .redirect(reqwest::redirect::Policy::none())
                .retry(reqwest::retry::never())
                .connect_timeout(Duration::from_secs(20));
            match needs_tls {
                true => builder.tls_certs_merge(self.authorities.with_public_ones()).build(),
                false => builder.tls_certs_only([]).build(),
            }
        };
        (if needs_tls { &self.secure } else { &self.plain }).get_or_try_init(build).await
    }

    async fn exchange(
        &self,
        request: http::Request<Bytes>,
    ) -> Result<http::Response<Bytes>, SendError> {
        let keep = request.extensions().get().copied();
        let client = self.client(request.uri()).await.map_err(send_error)?;
        let response = client.execute(request.try_into().map_err(send_error)?).await;
        let (parts, mut body) = http::Response::from(response.map_err(send_error)?).into_parts();
        let mut kept = VecDeque::new();
        while let Some(frame) = body.frame().await {
            kept.extend(&frame.map_err(send_error)?.into_data().unwrap_or_default()[..]);
            match keep {
                Some(Keep::First(bytes)) if kept.len() >= bytes => {
                    kept.truncate(bytes);
                    break;
                }
                Some(Keep::Last(bytes)) => drop(kept.drain(..kept.len().saturating_sub(bytes))),
                _ if kept.len() > LARGEST_REPLY => {
                    return Err(SendError::NoReply("the reply is over 256 MiB".to_owned()));
                }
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
        Box::pin(self.exchange(request))
    }

    fn logs_requests(&self) -> bool {
        self.logs_requests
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
        let _ = match self.audience {
            Audience::Runner => writeln!(std::io::stdout(), "{line}"),
            Audience::Person => writeln!(std::io::stderr(), "{line}"),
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

fn has_proxy() -> bool {
    let names = ["https_proxy", "http_proxy", "all_proxy"];
    std::env::vars_os().any(|(name, value)| {
        !value.is_empty() && names.iter().any(|proxy| name.eq_ignore_ascii_case(proxy))
    })
}

fn send_error(error: reqwest::Error) -> SendError {
    // The address can hold a signature.
    let error = error.without_url();
    let outermost: &(dyn StdError + 'static) = &error;
    // An I/O error's `source` skips the error that it wraps.
    let causes = std::iter::successors(Some(outermost), |&error| {
        match error.downcast_ref().and_then(std::io::Error::get_ref) {
            Some(wrapped) => Some(wrapped),
            None => error.source(),
        }
    });
    let tls = causes.clone().find_map(|cause| cause.downcast_ref::<rustls::Error>());
    // The innermost cause is the one that names what happened.
    let innermost = || causes.last().unwrap_or(outermost).to_string();
    let cause = tls.map_or_else(innermost, tls::describe);
    match tls {
        _ if !error.is_connect() => SendError::NoReply(cause),
        Some(rustls::Error::InvalidCertificate(_)) => SendError::Untrusted(cause),
        None if has_proxy() => SendError::NotSent(format!(
            "no connection was made ({cause}); a proxy is set, so check HTTPS_PROXY and NO_PROXY"
        )),
        _ => SendError::NotSent(cause),
    }
}
