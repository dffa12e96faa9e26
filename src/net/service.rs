//! Timeouts, retries and rate limits, for one service.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use jiff::Timestamp;

use super::Net;
use super::call::{Call, Effort, Reply};
use crate::error::{Error, Result};
use crate::host::SendError;
use crate::text::elapsed;
use crate::time::{HOUR, MINUTE, SECOND, between, later};

const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// After a signal, how long a call that creates something may still take to say what it made.
const LAST_WORD: Duration = Duration::from_millis(1200);
/// GitHub's quota is renewed every hour.
const LONGEST_RESET: Duration = MINUTE.saturating_mul(65);
/// A rate limit is waited out this often, even once patience has run out.
const THROTTLED_TRIES: u32 = 6;

pub struct Service {
    pub name: &'static str,
    pub net: Rc<Net>,
    timeout: Duration,
    /// Until when the service asked to be left alone.
    quiet_until: Cell<Timestamp>,
}

impl Service {
    pub fn new(name: &'static str, net: Rc<Net>, timeout: Duration) -> Self {
        Self { name, net, timeout, quiet_until: Cell::new(Timestamp::MIN) }
    }

    /// The first reply that is not worth another try, or else the last one. No redirect is followed.
    pub async fn send(&self, call: &Call) -> Result<Reply> {
        let net = &self.net;
        let effort = if net.is_shutting_down.get() { Effort::Brief } else { call.effort };
        let (began, give_up) = (net.now(), later(net.now(), net.intervals.retry_window()));
        let mut tries = 0;
        loop {
            let latest = match effort {
                Effort::Brief => later(net.now(), 5 * SECOND),
                Effort::Last if tries > 0 => later(began, LONGEST_RESET).max(net.deadline),
                _ => give_up.max(net.deadline),
            };
            match self.keep_quiet(latest).await {
                // The limit may be on other calls only.
                Err(Error::Unavailable(_)) if effort == Effort::Last && tries == 0 => {}
                other => other?,
            }
            if call.is_perishable
                && between(began, net.now()) > net.intervals.short_poll().max(SECOND)
            {
                return Err(match self.quiet_until.get() > began {
                    true => Error::Deferred(format!(
                        "the rate limit of {} keeps holding up {}",
                        self.name,
                        call.describe()
                    )),
                    false => self.unavailable(call, "it cannot be reached"),
                });
            }
            tries += 1;
            let (outcome, is_throttled) = match self.exchange(call, effort).await? {
                Ok(reply) => {
                    let is_throttled = self.note_limits(&reply, tries);
                    let is_cut = call.keep.is_none() && reply.is_cut_short();
                    let is_passing =
                        (is_cut || matches!(reply.status, 408 | 500..)) && !call.creates;
                    if !is_throttled && !is_passing {
                        return Ok(reply);
                    }
                    if is_throttled {
                        (Err(self.unavailable(call, "the rate limit is used up")), true)
                    } else {
                        (Ok(reply), false)
                    }
                }
                Err(SendError::NoReply(cause)) if call.creates => {
                    return Err(self.unavailable(call, &cause));
                }
                Err(cause) => (Err(self.unavailable(call, &cause.to_string())), false),
            };
            let has_time = net.now() < give_up;
            let tries_again = match effort {
                Effort::Brief => tries < 2,
                _ if is_throttled => has_time || tries < THROTTLED_TRIES,
                Effort::Limited => has_time && tries < 3,
                Effort::Full | Effort::Last => has_time,
            };
            if !tries_again {
                return outcome;
            }
            net.pause(self.backoff(tries)).await?;
        }
    }

    /// From half to all of a doubling interval.
    pub fn backoff(&self, tries: u32) -> Duration {
        let longest = LONGEST_BACKOFF.min(self.net.intervals.retry_window() / 5);
        let whole = FIRST_BACKOFF.saturating_mul(1 << tries.saturating_sub(1).min(16)).min(longest);
        whole / 2 + whole / 2000 * (self.net.random() % 1000) as u32
    }

    /// Fails at once if the pause would end after `latest`.
    async fn keep_quiet(&self, latest: Timestamp) -> Result<()> {
        let net = &self.net;
        while !net.is_shutting_down.get() && self.quiet_until.get() > net.now() {
            let until = self.quiet_until.get();
            let wait = between(net.now(), until);

            let request = format!("{} asked for a pause of {}", self.name, elapsed(wait));
            if until > latest {
                return Err(Error::Unavailable(format!("{request}; try again after that")));
            }
            if wait > MINUTE {
                net.log.info(&format!("{request}."));
            }
            net.pause(wait).await?;
        }
        Ok(())
    }

    async fn exchange(&self, call: &Call, effort: Effort) -> Result<Result<Reply, SendError>> {
        let (net, request) = (&self.net, self.request(call)?);
        let timeout = match effort {
            _ if net.is_shutting_down.get() => Duration::from_millis(2500),
            Effort::Brief => 10 * SECOND,
            _ => self.timeout,
        };
        if net.interrupted().now_or_never().is_some() {
            return Err(Error::Interrupted);
        }
        let stopped = async {
            net.interrupted().await;
            if call.creates {
                net.host.sleep(LAST_WORD).await;
            }
        };
        let answer = tokio::select! {
            biased;
            answer = net.within(timeout, net.host.send(request)) => answer,
            () = stopped => return Err(Error::Interrupted),
        };
        let late = || Err(SendError::NoReply(format!("no reply within {}", elapsed(timeout))));
        Ok(answer.unwrap_or_else(late).map(|response| {
            let (parts, body) = response.into_parts();
            Reply { status: parts.status.as_u16(), headers: parts.headers, body }
        }))
    }

    fn request(&self, call: &Call) -> Result<http::Request<Bytes>> {
        let mut request = http::Request::builder().method(&call.method).uri(call.url.as_str());
        for (name, value) in &call.headers {
            request = request.header(*name, value);
        }
        if let Some(keep) = call.keep {
            request = request.extension(keep);
        }
        request.body(call.body.clone()).map_err(|error| {
            let name = self.name;
            Error::Input(format!(
                "a request to {name} cannot be made ({error}); check its address and token"
            ))
        })
    }

    /// Remembers any request to slow down, and tells whether this call was turned away by one.
    fn note_limits(&self, reply: &Reply, tries: u32) -> bool {
        let now = self.net.now();
        let asked = reply.header("retry-after").and_then(|text| retry_after(text, now));
        let reset = reply
            .header("x-ratelimit-reset")
            .filter(|_| reply.header("x-ratelimit-remaining") == Some("0"))
            .and_then(|text| Timestamp::from_second(text.parse().ok()?).ok())
            .map(|reset| between(now, reset) + SECOND);
        let says_so = || reply.text().to_lowercase().contains("rate limit");
        let is_throttled = reply.status == 429
            || reply.status == 403 && (asked.is_some() || reset.is_some() || says_so());
        let unstated = || self.net.intervals.write_lag() * (1 << (tries - 1).min(3));
        let wait = if is_throttled { asked.or(reset).or_else(|| Some(unstated())) } else { asked };
        if let Some(wait) = wait {
            self.quiet_until.set(self.quiet_until.get().max(later(now, wait.min(2 * HOUR))));
        }
        is_throttled
    }

    fn unavailable(&self, call: &Call, cause: &str) -> Error {
        Error::Unavailable(format!("{} did not answer {}: {cause}", self.name, call.describe()))
    }
}

/// Seconds, or a date.
fn retry_after(text: &str, now: Timestamp) -> Option<Duration> {
    let seconds =
        text.trim().parse().ok().and_then(|number| Duration::try_from_secs_f64(number).ok());
    seconds.or_else(|| Some(between(now, super::http_date(text)?)))
}
