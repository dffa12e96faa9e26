//! What can go wrong between a client and a service.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    Service, World,
    wire::{Reply, Request},
};

#[derive(Clone, Debug)]
pub enum Fault {
    /// Sends this reply, and does not carry the request out.
    Refuse(Reply),
    /// Carries the request out, but sends this reply.
    Replace(Reply),
    /// Breaks the connection before the request is carried out.
    LoseRequest,
    /// Carries the request out, then breaks the connection.
    LoseReply,
    /// Carries the request out at once, and replies late.
    Delay(Duration),
    /// Adds a header to the service's own reply.
    Header(&'static str, String),
}

type Chooser = Box<dyn FnMut(Service, &Request) -> Option<Fault> + Send>;
type Hook = Box<dyn FnOnce(&mut World) + Send>;

/// Patterns are those of [`Request::fits`]. The earliest rule that yields a fault wins.
#[derive(Default)]
pub struct Faults {
    outages: Vec<(Timestamp, Service, Fault)>,
    choosers: Vec<Chooser>,
    hooks: Vec<(Service, String, Hook)>,
}

impl Faults {
    pub fn once(&mut self, service: Service, pattern: &str, fault: Fault) {
        self.times(1, service, pattern, fault);
    }

    pub fn always(&mut self, service: Service, pattern: &str, fault: Fault) {
        self.times(usize::MAX, service, pattern, fault);
    }

    pub fn times(&mut self, mut left: usize, service: Service, pattern: &str, fault: Fault) {
        let pattern = pattern.to_owned();
        self.choose(move |to, request| {
            (left > 0 && to == service && request.fits(&pattern)).then(|| {
                left -= 1;
                fault.clone()
            })
        });
    }

    /// Every request to a service meets this fault until then, whatever the other rules say.
    pub fn until(&mut self, end: Timestamp, service: Service, fault: Fault) {
        self.outages.push((end, service, fault));
    }

    pub fn choose(
        &mut self,
        chooser: impl FnMut(Service, &Request) -> Option<Fault> + Send + 'static,
    ) {
        self.choosers.push(Box::new(chooser));
    }

    /// Changes the world just before the next request that fits is served.
    pub fn before(
        &mut self,
        service: Service,
        pattern: &str,
        change: impl FnOnce(&mut World) + Send + 'static,
    ) {
        self.hooks.push((service, pattern.into(), Box::new(change)));
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }

    pub(super) fn next(
        &mut self,
        service: Service,
        request: &Request,
        now: Timestamp,
    ) -> Option<Fault> {
        if let Some((.., fault)) = self.outages.iter().find(|it| now < it.0 && it.1 == service) {
            return Some(fault.clone());
        }
        let mut choosers = self.choosers.iter_mut();
        choosers.find_map(|choose| choose(service, request))
    }

    pub(super) fn take_hooks(&mut self, service: Service, request: &Request) -> Vec<Hook> {
        self.hooks
            .extract_if(.., |(to, pattern, _)| *to == service && request.fits(pattern))
            .map(|(_, _, hook)| hook)
            .collect()
    }
}
