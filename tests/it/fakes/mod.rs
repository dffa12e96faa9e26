//! GitHub, Azure DevOps and Jenkins as one in-memory [`World`], and two ways to run a job in it:
//! [`loopback`] starts the real binary, and [`memory`] runs the action in virtual time.
//!
//! The fakes follow the services' documentation. They were never compared with the live services.

pub mod azure;
mod clocks;
pub mod faults;
pub mod git;
pub mod github;
pub mod jenkins;
pub mod job;
pub mod loopback;
pub mod memory;
pub mod runs;
pub mod wire;

use std::time::Duration;

use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};

use self::{
    azure::Azure,
    faults::{Fault, Faults},
    git::Git,
    github::GitHub,
    jenkins::Jenkins,
    job::JobId,
    runs::Runs,
    wire::{Reply, Request},
};

pub const OWNER: &str = "acme";
pub const REPOSITORY: &str = "acme/widgets";
pub const RULES: &str = ".github/azure-ci.yml";

/// Each service has an origin of its own, so a credential that strays can be seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    GitHub,
    Azure,
    Entra,
    Jenkins,
    /// Where GitHub redirects a request for a job's log.
    Storage,
}

impl Service {
    pub const ALL: [Self; 5] =
        [Self::GitHub, Self::Azure, Self::Entra, Self::Jenkins, Self::Storage];
}

/// A request, and what became of it.
pub struct Exchange {
    pub at: Timestamp,
    pub service: Service,
    pub request: Request,
    /// The service's own reply, if the request reached it.
    pub served: Option<u16>,
    /// The reply that the client was sent, if any.
    pub status: Option<u16>,
    pub faulty: bool,
}

/// What the client experiences.
pub enum Answer {
    Reply { after: Duration, reply: Reply },
    Lost,
}

pub struct World {
    pub now: Timestamp,
    pub git: Git,
    pub github: GitHub,
    pub azure: Azure,
    pub jenkins: Jenkins,
    /// The runs of all three CI systems.
    pub runs: Runs,
    pub faults: Faults,
    pub log: Vec<Exchange>,
    origins: [String; 5],
    skews: [SignedDuration; 5],
}

impl World {
    /// A repository whose `main` has one commit, which holds these rules.
    pub fn new(rules: &str) -> Self {
        let mut git = Git::default();
        git.commit("main", &[(RULES, rules)]);
        Self {
            // In the past, so that what is set up now precedes a real clock too.
            now: Timestamp::constant(1_750_000_000, 0),
            git,
            github: GitHub::default(),
            azure: Azure::default(),
            jenkins: Jenkins::default(),
            runs: Runs::default(),
            faults: Faults::default(),
            log: Vec::new(),
            origins: ["github", "azure", "entra", "jenkins", "storage"]
                .map(|name| format!("https://{name}.test")),
            skews: [SignedDuration::ZERO; 5],
        }
    }

    pub fn origin(&self, service: Service) -> &str {
        &self.origins[service as usize]
    }

    /// Answers a request that arrives at `now`. Its URI must be absolute.
    pub fn handle(&mut self, request: http::Request<Bytes>, now: Timestamp) -> Answer {
        self.now = now;
        let uri = request.uri();
        let origin = uri.scheme_str().zip(uri.authority().map(|it| it.as_str()));
        let service = Service::ALL
            .into_iter()
            .find(|&service| self.origin(service).split_once("://") == origin)
            .unwrap_or_else(|| panic!("a request left the fakes: {uri}"));
        let request = Request::from(request);

        for hook in self.faults.take_hooks(service, &request) {
            hook(self);
        }
        let fault = self.faults.next(service, &request, now);
        let faulty = fault.is_some();
        let own = match fault {
            Some(Fault::Refuse(_) | Fault::LoseRequest) => None,
            _ => Some(self.serve(service, &request)),
        };
        let served = own.as_ref().map(|reply| reply.status);
        let (after, reply) = match fault {
            None => (Duration::ZERO, own),
            Some(Fault::Delay(after)) => (after, own),
            Some(Fault::Header(name, value)) => {
                (Duration::ZERO, own.map(|reply| reply.header(name, value)))
            }
            Some(Fault::Refuse(reply) | Fault::Replace(reply)) => (Duration::ZERO, Some(reply)),
            Some(Fault::LoseRequest | Fault::LoseReply) => (Duration::ZERO, None),
        };
        self.log.push(Exchange {
            at: now,
            service,
            request,
            served,
            faulty,
            status: reply.as_ref().map(|reply| reply.status),
        });
        reply.map_or(Answer::Lost, |reply| Answer::Reply {
            after,
            reply: self.dated(service, reply),
        })
    }

    fn serve(&mut self, service: Service, request: &Request) -> Reply {
        match service {
            Service::GitHub => self.serve_github(request),
            Service::Azure => self.serve_azure(request),
            Service::Entra => self.serve_entra(request),
            Service::Jenkins => self.serve_jenkins(request),
            Service::Storage => self.serve_storage(request),
        }
    }

    /// The logged requests that fit a pattern (see [`Request::fits`]).
    pub fn requests(&self, service: Service, pattern: &str) -> Vec<&Request> {
        self.log
            .iter()
            .filter(|exchange| exchange.service == service && exchange.request.fits(pattern))
            .map(|exchange| &exchange.request)
            .collect()
    }

    /// How many logged requests count against GitHub's hourly quota. A 304 is free.
    pub fn charged(&self) -> usize {
        self.log
            .iter()
            .filter(|it| it.service == Service::GitHub && it.served.is_some_and(|it| it != 304))
            .count()
    }
}

/// Who sent a request. Only [`Memory`](memory::Memory) can tell, so over HTTP it is `None`.
pub type Sender = Option<JobId>;
