//! Our tags on builds: those that are written, and those that are still owed.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::json;

use super::api::AzureClient;
use crate::error::{Error, Result, optional};
use crate::gate::{Mark, Scope};
use crate::net::{Call, together};
use crate::time::later;

/// Azure states no limit. One other tool stops here: <https://github.com/githubnext/ado-aw>
const SAFE_LENGTH: usize = 100;

pub struct Tags {
    client: Rc<AzureClient>,
    scope: Scope,
    /// By build, the tags that we have put on it or still owe it.
    written: RefCell<BTreeMap<u64, BTreeSet<String>>>,
    /// A tag leaves only when Azure has answered, so that a call that is dropped loses none.
    owed: RefCell<BTreeMap<u64, BTreeSet<String>>>,
}

impl Tags {
    pub fn new(client: Rc<AzureClient>, scope: Scope) -> Self {
        Self { client, scope, written: RefCell::default(), owed: RefCell::default() }
    }

    pub fn of_new_run(&self, mark: &Mark) -> Vec<String> {
        [vec![mark.tag(self.scope), self.scope.open_tag()], mark.extra_tags(self.scope)].concat()
    }

    /// Azure may not show them yet.
    pub fn written_on(&self, build: u64) -> BTreeSet<String> {
        self.written.borrow().get(&build).cloned().unwrap_or_default()
    }

    /// For tags that must be there before the next step.
    pub async fn put_now(&self, build: u64, tags: Vec<String>) -> Result<()> {
        self.post(build, &tags).await?;
        self.written.borrow_mut().entry(build).or_default().extend(tags);
        Ok(())
    }

    /// A run that cannot be tagged is still ours: this job knows its id, and so does the gate.
    pub async fn put(&self, build: u64, tags: Vec<String>) {
        self.written.borrow_mut().entry(build).or_default().extend(tags.iter().cloned());
        self.owed.borrow_mut().entry(build).or_default().extend(tags);
        self.pay(build).await;
    }

    pub async fn pay_owed(&self) {
        let builds = Vec::from_iter(self.owed.borrow().keys().copied());
        together(10, builds.into_iter().map(|build| self.pay(build))).await;
    }

    /// Keeps trying, for as long as one call would.
    pub async fn settle(&self) {
        let net = self.client.net();
        let give_up = later(net.now(), net.intervals.retry_window());
        self.pay_owed().await;
        while !self.owed.borrow().is_empty()
            && !net.is_shutting_down()
            && net.now() < give_up
            && net.pause(net.intervals.short_poll()).await.is_ok()
        {
            self.pay_owed().await;
        }
    }

    async fn pay(&self, build: u64) {
        let tags = Vec::from_iter(self.owed.borrow().get(&build).cloned().unwrap_or_default());
        if tags.is_empty() {
            return;
        }
        let mut result = self.post(build, &tags).await;
        let may_be_too_long = match &result {
            Err(Error::Refused { status, .. }) => !matches!(status, 403 | 404),
            other => matches!(other, Err(Error::Unavailable(_))),
        };
        if may_be_too_long && tags.iter().any(|tag| tag.len() > SAFE_LENGTH) {
            result = self.post(build, &self.shortened(&tags)).await;
        }
        match result {
            Ok(()) => {}
            Err(error @ Error::Refused { .. }) => self.client.net().log.warning(&format!(
                "Runs cannot be tagged ({error}), so a sweep may find their gates late; allow \"Edit build quality\""
            )),
            Err(_) => return,
        }
        self.forgive(build, &tags);
    }

    /// The same, with a long mark in two halves.
    fn shortened(&self, tags: &[String]) -> Vec<String> {
        let halves = |tag: &String| match Mark::from_tag(self.scope, tag) {
            Some(mark) => mark.half_tags(self.scope).to_vec(),
            None => vec![tag.clone()],
        };
        tags.iter().flat_map(halves).collect()
    }

    fn forgive(&self, build: u64, tags: &[String]) {
        let mut owed = self.owed.borrow_mut();
        owed.entry(build).or_default().retain(|tag| !tags.contains(tag));
        owed.retain(|_, left| !left.is_empty());
    }

    async fn post(&self, build: u64, tags: &[String]) -> Result<()> {
        let call = Call::post(self.client.at(&format!("build/builds/{build}/tags")));
        self.client.send(call.json(&json!(tags)).limited()).await.map(drop)
    }

    /// Takes off the tag by which a sweep finds the build.
    pub async fn close(&self, build: u64) -> Result<()> {
        let open = self.scope.open_tag();
        self.written.borrow_mut().entry(build).or_default().remove(&open);
        self.forgive(build, std::slice::from_ref(&open));
        let url = |rest: &str| self.client.at(&format!("build/builds/{build}/tags{rest}"));
        let call = |version: &str| {
            // Server 2020 and earlier have no PATCH for tags.
            let call = match version < "7" {
                true => Call::delete(url(&format!("/{open}"))),
                false => Call::patch(url("")).json(&json!({ "tagsToRemove": [open] })),
            };
            Ok(call.query("api-version", version).brief())
        };
        optional(self.client.send_versioned(call).await).map(drop)
    }
}
