//! Each service has a clock of its own. The world keeps its times on the runner's clock, and turns
//! them into the service's where it shows them.

use jiff::{SignedDuration, Timestamp, fmt::rfc2822::DateTimePrinter};

use super::{
    Service, World,
    wire::{Reply, whole_seconds},
};

impl World {
    /// Sets a service's clock ahead of the runner's, or behind it.
    pub fn skew(&mut self, service: Service, ahead: SignedDuration) {
        self.skews[service as usize] = ahead;
    }

    /// What a service's clock shows at this time.
    pub fn time_on(&self, service: Service, time: Timestamp) -> Timestamp {
        time.saturating_add(self.skews[service as usize]).unwrap()
    }

    pub(super) fn github_time(&self, time: Timestamp) -> Timestamp {
        whole_seconds(self.time_on(Service::GitHub, time))
    }

    pub(super) fn azure_time(&self, time: Timestamp) -> Timestamp {
        self.time_on(Service::Azure, time)
    }

    pub(super) fn jenkins_time(&self, time: Timestamp) -> i64 {
        self.time_on(Service::Jenkins, time).as_millisecond()
    }

    /// Adds a `Date` header, unless a test gave the reply one.
    pub(super) fn dated(&self, service: Service, reply: Reply) -> Reply {
        if reply.headers.iter().any(|(name, _)| *name == "date") {
            return reply;
        }
        let now = self.time_on(service, self.now);
        reply.header("date", DateTimePrinter::new().timestamp_to_rfc9110_string(&now).unwrap())
    }
}
