//! Timeouts, retries and rate limits, for one service.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use jiff::Timestamp;
use url::Position;

use super::call::{Call, Effort};
use super::clock::{ServiceClock, http_date};
use super::reply::Reply;
use super::shared::Net;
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
/// What the support of GitHub, Azure DevOps and Entra ask for.
const REQUEST_IDS: [&str; 3] = ["x-github-request-id", "activityid", "x-ms-request-id"];

pub struct Service {
    pub name: &'static str,
    pub net: Rc<Net>,
    timeout: Duration,
    /// Until when the service asked to be left alone.
    quiet_until: Cell<Timestamp>,
    pub clock: ServiceClock,
    has_accepted_us: Cell<bool>,
    /// Since when it has turned us away, after it had accepted us.
    doubted_since: Cell<Option<Timestamp>>,
}

impl Service {
    pub fn new(name: &'static str, net: Rc<Net>, timeout: Duration) -> Self {
        Self {
            name,
            net,
            timeout,
            quiet_until: Cell::new(Timestamp::MIN),
            clock: ServiceClock::default(),
            has_accepted_us: Cell::new(false),
            doubted_since: Cell::new(None),
        }
    }

    /// Whether the address and the credential are known to have been right.
    pub fn has_accepted_us(&self) -> bool {
        self.has_accepted_us.get()
    }

    /// The first reply that is not worth another try, or else the last one. No redirect is followed.
    pub async fn send(&self, call: &Call) -> Result<Reply> {
        let net = &self.net;
        let effort = if net.is_shutting_down() { Effort::Brief } else { call.effort };
        let is_impatient = net.is_impatient.get();
        let began = net.now();
        let give_up = later(began, net.intervals.retry_window());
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
                Ok(reply) if self.doubts(call, &reply, give_up) => {
                    let page = if reply.is_html() { "a web page, with " } else { "" };
                    let error = self.unavailable(call, &format!("{page}status {}", reply.status));
                    // A page may stand in for the reply to a request that was carried out.
                    if call.creates && reply.status != 401 {
                        return Err(error);
                    }
                    (Err(error), false)
                }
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
                Err(SendError::Untrusted(cause)) if !self.has_accepted_us() => {
                    return Err(Error::Credential(format!(
                        "{} is out of reach: {cause}",
                        self.name
                    )));
                }
                Err(cause) => (Err(self.unavailable(call, &cause.to_string())), false),
            };
            let has_time = net.now() < give_up;
            let tries_again = match effort {
                Effort::Brief => tries < 2,
                _ if is_throttled => has_time || tries < THROTTLED_TRIES,
                _ if is_impatient => {
                    tries < 2 && between(began, net.now()) < net.intervals.short_poll().max(SECOND)
                }
                Effort::Limited => has_time && tries < 3,
                Effort::Full | Effort::Last => has_time,
            };
            if !tries_again {
                return outcome;
            }
            net.pause(self.backoff(tries)).await?;
        }
    }

    /// Whether a reply that turns us away is taken for a passing fault, as it is for a while once the
    /// service has accepted us. Valid tokens do get a 401: <https://github.com/danger/peril/issues/440>
    fn doubts(&self, call: &Call, reply: &Reply, give_up: Timestamp) -> bool {
        let Some(turns_us_away) = call.doubt else { return false };
        if !turns_us_away(reply) {
            if reply.is_success() || reply.status == 304 {
                self.has_accepted_us.set(true);
                self.doubted_since.set(None);
            }
            return false;
        }
        if !self.has_accepted_us() {
            return false;
        }
        let now = self.net.now();
        let since = self.doubted_since.get().unwrap_or(now);
        self.doubted_since.set(Some(since));
        now < give_up.min(later(since, self.net.intervals.retry_window()))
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
        while !net.is_shutting_down() && self.quiet_until.get() > net.now() {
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
        let net = &self.net;
        let request = self.request(call)?;
        let timeout = match effort {
            _ if net.is_shutting_down() => Duration::from_millis(2500),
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
        let sent = net.now();
        let answer = tokio::select! {
            biased;
            answer = net.within(timeout, net.host.send(request)) => answer,
            () = stopped => return Err(Error::Interrupted),
        };
        let late = || Err(SendError::NoReply(format!("no reply within {}", elapsed(timeout))));
        let answer = answer.unwrap_or_else(late).map(|response| {
            let (parts, body) = response.into_parts();
            let may_show = !call.yields_secret || parts.status.as_u16() >= 400;
            let log = (net.host.logs_requests() && may_show).then(|| net.log.clone());
            Reply { status: parts.status.as_u16(), headers: parts.headers, body, log }
        });
        let date = answer.as_ref().ok().and_then(|reply| http_date(reply.header("date")?));
        if let Some(date) = date.filter(|_| !call.is_foreign) {
            self.clock.learn(date, sent, net.now());
        }
        if net.host.logs_requests() {
            self.log(call, answer.as_ref(), between(sent, net.now()));
        }
        Ok(answer)
    }

    fn log(&self, call: &Call, answer: Result<&Reply, &SendError>, took: Duration) {
        let end = if call.is_foreign { Position::AfterPath } else { Position::AfterQuery };
        let request = format!("{} {}", call.method, &call.url[..end]);
        let took = took.as_millis();
        let reply = match answer {
            Ok(reply) => reply,
            Err(cause) => {
                return self.net.log.info(&format!("{request} failed in {took} ms: {cause}"));
            }
        };
        let id = REQUEST_IDS.iter().find_map(|name| reply.header(name));
        let id = id.map(|id| format!(", request id {id}")).unwrap_or_default();
        self.net.log.info(&format!("{request} {} in {took} ms{id}", reply.status));
        if reply.status >= 400 || reply.is_html() || call.keep.is_none() && reply.is_cut_short() {
            reply.log_start();
        }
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
        let time_until = |theirs| between(now, self.clock.to_ours_at_latest(theirs));
        // Seconds, or a date. Azure DevOps also sends it with a success, to hold back the next call.
        let asked = reply.header("retry-after").and_then(|text| {
            let seconds =
                text.trim().parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
            seconds.or_else(|| http_date(text).map(time_until))
        });
        let reset = reply
            .header("x-ratelimit-reset")
            .filter(|_| reply.header("x-ratelimit-remaining") == Some("0"))
            .and_then(|text| Timestamp::from_second(text.parse().ok()?).ok())
            .map(|reset| time_until(reset) + SECOND);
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
