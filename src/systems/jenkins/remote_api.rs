//! Calls to Jenkins. Only numbers are taken from its replies, since the URLs in them can name another host.

use std::rc::Rc;

use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Error, Result, optional};
use crate::gate::{Mark, Scope};
use crate::net::{Base, Call, Net, Reply, Service, ServiceClock, basic};
use crate::schedule::{Ending, State};
use crate::sha::Sha;
use crate::time::SECOND;

const NAME: &str = "Jenkins";
pub const BUILD_FIELDS: &str =
    "number,queueId,building,result,timestamp,duration,actions[parameters[name,value]]";
pub const ITEM_FIELDS: &str =
    "id,cancelled,inQueueSince,task[url],executable[number],actions[parameters[name,value]]";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JenkinsBuild {
    pub number: u64,
    pub queue_id: Option<i64>,
    building: Option<bool>,
    result: Option<String>,
    timestamp: Option<i64>,
    duration: Option<i64>,
    #[serde(default)]
    pub actions: BuildActions,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QueueItem {
    pub id: u64,
    pub cancelled: Option<bool>,
    pub in_queue_since: Option<i64>,
    #[serde(default)]
    task: Value,
    #[serde(default)]
    executable: Value,
    #[serde(default)]
    pub actions: BuildActions,
}

#[derive(Default, Deserialize)]
pub struct BuildActions(Vec<Value>);

impl BuildActions {
    pub fn dispatch_id(&self, scope: Scope) -> Option<(Mark, Sha)> {
        let parameters =
            self.0.iter().filter_map(|action| action["parameters"].as_array()).flatten();
        let mut values = parameters.filter_map(|parameter| parameter["value"].as_str());
        let (mark, commit) = values.clone().find_map(|value| Mark::find_in(scope, value))?;
        // A rebuild can keep our id and change the commit.
        let id = mark.dispatch_id(scope, &commit);
        values
            .any(|value| value.replace(&id, "").contains(commit.as_str()))
            .then_some((mark, commit))
    }
}

impl JenkinsBuild {
    /// A result is set while the build goes on, and can still get worse: <https://github.com/kubernetes-sigs/prow/pull/598>
    pub fn state(&self) -> State {
        match (self.building, self.result.as_deref()) {
            (Some(false), Some("SUCCESS")) => State::Ended(Ending::Passed),
            (Some(false), Some("ABORTED")) => State::Ended(Ending::Cancelled),
            (Some(false), Some("FAILURE")) => State::Ended(Ending::Failed(None)),
            (Some(false), Some(other)) => State::Ended(Ending::Failed(Some(other.to_owned()))),
            _ => State::Running,
        }
    }

    /// On Jenkins' clock, as `finished` is.
    pub fn started(&self) -> Option<Timestamp> {
        Timestamp::from_millisecond(self.timestamp?).ok()
    }

    pub fn finished(&self) -> Option<Timestamp> {
        let end =
            self.timestamp?.checked_add(self.duration?).filter(|_| self.state().has_ended())?;
        Timestamp::from_millisecond(end).ok()
    }
}

impl QueueItem {
    pub fn build_number(&self) -> Option<u64> {
        self.executable["number"].as_u64()
    }

    pub fn is_for(&self, job: &str) -> bool {
        let url =
            percent_encoding::percent_decode_str(self.task["url"].as_str().unwrap_or_default())
                .decode_utf8_lossy();
        let above = url.trim_end_matches('/').strip_suffix(&job_path(job));
        above.is_some_and(|above| !above.contains("/job/"))
    }
}

fn job_path(job: &str) -> String {
    format!("job/{}", job.replace('/', "/job/"))
}

pub struct JenkinsApi {
    service: Service,
    pub root: Base,
    authorization: SecretString,
}

impl JenkinsApi {
    pub fn new(net: Rc<Net>, root: Base, user: &str, token: &str) -> Self {
        let authorization = basic(&net, user, token);
        Self { service: Service::new(NAME, net, 60 * SECOND), root, authorization }
    }

    pub fn net(&self) -> &Net {
        &self.service.net
    }

    pub fn clock(&self) -> &ServiceClock {
        &self.service.clock
    }

    pub fn job(&self, job: &str) -> Base {
        self.root.under(&job_path(job))
    }

    /// `None` if there is no such thing, or none that we may see.
    pub async fn get<T: DeserializeOwned>(&self, thing: &Base, fields: &str) -> Result<Option<T>> {
        let call = Call::get(thing.at("api/json")).query("tree", fields);
        let Some(reply) = optional(self.send(call).await)? else { return Ok(None) };
        if !reply.is_success() {
            return Err(Error::Credential(
                "Jenkins redirects `jenkins-url`; give the address that it leads to".into(),
            ));
        }
        reply.json(NAME).map(Some)
    }

    /// A redirect is a reply like any other, and is never followed.
    pub async fn send(&self, call: Call) -> Result<Reply> {
        let signed = call.clone().header("authorization", self.authorization.expose_secret());
        let is_read = call.method == http::Method::GET;
        let mut reply = self
            .service
            .send(&signed.clone().doubting(if is_read { turns_read_away } else { turns_away }))
            .await?;
        // A gateway answers 404 while Jenkins is away, and not every Jenkins signs its own. So such a
        // reply is believed only if it comes again once Jenkins has been seen to be there.
        if reply.status == 404
            && reply.header("x-jenkins").is_none()
            && self.service.has_accepted_us()
        {
            self.confirm_presence().await?;
            reply = self.service.send(&signed).await?;
        }
        if reply.is_success() && reply.is_html() && is_read && self.service.has_accepted_us() {
            return Err(Error::Unavailable(format!(
                "Jenkins answered {} with a web page",
                call.describe()
            )));
        }
        let message = format!("Jenkins answered {} with {}", call.describe(), reply.status);
        let advice = "`jenkins-token` must be an API token of `jenkins-user`";
        match (reply.status, is_read) {
            (200..=399, _) => Ok(reply),
            (401, _) | (403, true) => {
                Err(Error::Credential(format!("{message}; {advice}, who may read the job")))
            }
            (403, false) => {
                Err(reply.error(format!("{message}; {advice}, who may build and cancel")))
            }
            _ => Err(reply.error(message)),
        }
    }

    async fn confirm_presence(&self) -> Result<()> {
        let call = Call::get(self.root.at("queue/api/json")).query("tree", "items[id]");
        let call = call.header("authorization", self.authorization.expose_secret());
        let reply =
            self.service.send(&call.doubting(|reply| reply.status == 404).limited()).await?;
        match reply.status {
            200 => Ok(()),
            status => {
                Err(Error::Unavailable(format!("Jenkins is away: its queue answers with {status}")))
            }
        }
    }
}

fn turns_away(reply: &Reply) -> bool {
    reply.status == 401
}

/// A read has no other reason for a 403 than who we are, and none for a web page.
fn turns_read_away(reply: &Reply) -> bool {
    matches!(reply.status, 401 | 403) || reply.is_success() && reply.is_html()
}
