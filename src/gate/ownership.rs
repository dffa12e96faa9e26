//! Whether a job's gate still counts.
//!
//! Jobs cannot lock anything, so several may have a gate on one head. The newest gate owns the
//! head, and a job proves that it has that gate before each step and before its verdict.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::history::{GateCheck, InheritedState, MinBase};
use super::ledger::{Ledger, RetryRequest};
use super::mark::{CheckKind, CheckMark};
use super::pull::{Pull, Superseded};
use super::record::{Drafts, Record, RulesFrom};
use super::subject::Subject;

/// Says that the gate counted when it was last read. Whatever acts on that takes it by value.
#[derive(Debug, PartialEq)]
pub struct Proof(());

#[derive(Debug, PartialEq)]
pub enum Ownership {
    Current(Proof),
    /// It counts, but something that its plan was made from has changed.
    Changed,
    Superseded(Superseded),
    /// A newer gate decides, or another job has claimed this one.
    TakenOver,
    /// A job for a former target was slow, and its gate now hides this one.
    Hidden,
}

/// The gate that a job acts for, and what the job last read around it.
pub struct OwnGate {
    pub id: u64,
    pub app: Option<u64>,
    pub mark: CheckMark,
    /// Its page.
    pub url: Option<String>,
    pub record: Record,
    pub pull: Option<Pull>,
    /// For a merge group: its ref is gone, or has moved.
    pub has_left_queue: bool,
    /// The gates that it competes with, itself included, oldest first.
    siblings: Vec<GateCheck>,
    /// The latest `updated_at` of the pull request that a gate on another of its heads has.
    updated_elsewhere: Option<Timestamp>,
    /// The id of the newest gate of its name on the commit, which may be another pull request's.
    newest_on_commit: u64,
    /// It was opened without rules of its own, as by a comment, and takes the gate's before it.
    borrows_rules: bool,
    /// Another job, or this one under an earlier plan, may have acted for the subject.
    is_shared: bool,
}

/// What a plan depends on, besides the commit.
#[derive(PartialEq)]
pub struct Premises {
    labels: Option<Vec<String>>,
    trunk: Option<String>,
    is_skipped_draft: bool,
    is_approved: bool,
    is_cancelled: bool,
    requested: BTreeSet<String>,
    waivers: usize,
    has_two_rules_files: bool,
    min_base: MinBase,
    /// The path and source of the borrowed rules, and the `components` that came with them.
    borrowed: Option<(String, RulesFrom, BTreeSet<String>)>,
}

impl OwnGate {
    /// One that is yet to be posted.
    pub fn new(mut record: Record, pull: Option<Pull>) -> Self {
        record.pull_updated = record.pull_updated.max(pull.as_ref().and_then(|it| it.updated_at));
        Self {
            has_left_queue: false,
            id: 0,
            app: None,
            url: None,
            newest_on_commit: 0,
            updated_elsewhere: None,
            mark: CheckMark { kind: CheckKind::Gate, key: record.subject.key(), nonce: 0 },
            borrows_rules: record.rules.is_none(),
            siblings: Vec::new(),
            is_shared: false,
            record,
            pull,
        }
    }

    /// One that another job opened.
    pub fn continuing(check: &GateCheck, record: Record, siblings: Vec<GateCheck>) -> Self {
        Self {
            id: check.id,
            app: check.app,
            mark: check.mark.clone(),
            url: check.url.clone(),
            siblings,
            is_shared: true,
            ..Self::new(record, None)
        }
    }

    pub fn subject(&self) -> &Subject {
        &self.record.subject
    }

    /// Keeps what it has if the read is older.
    pub fn note_pull(&mut self, read: Pull) {
        if self.pull.as_ref().is_none_or(|known| !read.is_older_than(known)) {
            self.pull = Some(read);
        }
    }

    /// Whether some gate's job saw a later state of the pull request than this one has.
    pub fn is_pull_stale(&self) -> bool {
        self.pull.as_ref().is_some_and(|pull| {
            self.siblings.iter().any(|it| it.is_ahead_of(pull))
                || pull.updated_at.is_some_and(|read| Some(read) < self.updated_elsewhere)
        })
    }

    pub fn note_other_head(&mut self, gates: &[GateCheck]) {
        let own = gates
            .iter()
            .filter(|it| it.app == self.app && it.mark.key.origin == self.mark.key.origin);
        let updated = own.filter_map(|gate| gate.record.as_ref()?.pull_updated).max();
        self.updated_elsewhere = self.updated_elsewhere.max(updated);
    }

    /// Two of the paths that this head's gates were planned from, if they differ.
    pub fn two_rules_files(&self) -> Option<[&str; 2]> {
        let earlier = self.earlier().filter_map(|gate| gate.record.as_ref()?.rules.as_ref());
        let own = self.record.rules.as_ref().filter(|_| !self.borrows_rules);
        let mut paths = earlier.chain(own).map(|rules| rules.path.as_str());
        let first = paths.next()?;
        Some([first, paths.find(|path| *path != first)?])
    }

    /// Writing it spends the request to retry, and the waivers too if it `is_whole`.
    pub fn note_ledger(&mut self, ledger: Ledger, is_whole: bool) {
        self.record.ledger = Some(ledger);
        self.record.waivers.iter_mut().for_each(|waiver| waiver.is_applied |= is_whole);
    }

    pub fn is_shared(&self) -> bool {
        self.is_shared
    }

    /// Runs of the plan before may be going.
    pub fn note_replan(&mut self) {
        self.is_shared = true;
    }

    /// Takes the gates of its name on its commit, oldest first.
    pub fn note_siblings(&mut self, mut siblings: Vec<GateCheck>) {
        siblings.retain(|sibling| sibling.app == self.app);
        self.newest_on_commit = siblings.last().map_or(0, |newest| newest.id);
        siblings.retain(|sibling| sibling.mark.key.competes_with(&self.mark.key));
        // A creation that seemed lost can turn up late. The later of the two is the one that shows.
        if let Some(duplicate) = siblings.iter().rfind(|sibling| self.was_posted_by_us(sibling))
            && duplicate.id > self.id
        {
            self.id = duplicate.id;
            self.mark = duplicate.mark.clone();
            self.url.clone_from(&duplicate.url);
        }
        self.is_shared |= siblings.iter().any(|sibling| sibling.id < self.id);
        self.siblings = siblings;
    }

    pub fn was_posted_by_us(&self, gate: &GateCheck) -> bool {
        gate.record.as_ref().is_some_and(|record| record.owner.nonce == self.record.owner.nonce)
    }

    /// This gate, as GitHub last listed it.
    pub fn listed(&self) -> Option<&GateCheck> {
        self.siblings.iter().find(|sibling| sibling.id == self.id)
    }

    pub fn earlier(&self) -> impl Iterator<Item = &GateCheck> {
        self.siblings.iter().filter(|sibling| sibling.id < self.id)
    }

    fn earlier_for_target(&self) -> impl Iterator<Item = &GateCheck> {
        self.earlier().filter(|gate| gate.mark.key == self.mark.key)
    }

    /// Whether an earlier gate's job was neither done nor detached.
    pub fn follows_a_busy_job(&self) -> bool {
        let open = self.earlier_for_target().filter(|gate| gate.conclusion.is_none());
        open.filter_map(|gate| gate.record.as_ref()).any(|record| !record.owner.detached)
    }

    /// The record whose rules this gate takes, if it has none of its own.
    fn lender(&self) -> Option<&Record> {
        let records = self.earlier_for_target().filter_map(|gate| gate.record.as_ref());
        records.filter(|record| self.borrows_rules && record.rules.is_some()).last()
    }

    /// Whether it holds a request that has to be written down as spent before anything is tried.
    pub fn has_unspent_request(&self) -> bool {
        let inherited = self.inherited();
        inherited.retry == RetryRequest::Retry || inherited.waivers.iter().any(|it| !it.is_applied)
    }

    /// Whether a later job would know to look for unmarked runs of the commit being built.
    pub fn has_stored_commit(&self) -> bool {
        let stored = self.listed().and_then(|own| own.record.as_ref());
        self.pull.is_none()
            || stored.is_some_and(|stored| stored.commits.last() == self.record.commits.last())
    }

    pub fn inherited(&self) -> InheritedState {
        InheritedState::of(self.earlier(), &self.record)
    }

    /// Copies what earlier gates decided into this one's record, since they can be deleted.
    pub fn inherit(&mut self) {
        // A comment may be handled by another workflow, which must not show what this one hides.
        if let Some(hidden) = self.lender().map(|before| before.options.failure_details) {
            let shown = &mut self.record.options.failure_details;
            *shown = hidden.max(*shown);
        }
        let borrowed = self.record.rules.take_if(|_| self.borrows_rules);
        let inherited = self.inherited();
        let record = &mut self.record;
        if inherited.retry == RetryRequest::Cancel {
            record.retry = RetryRequest::Cancel;
        }
        record.since = inherited.since.unwrap_or(record.since);
        record.approved = inherited.approved;
        record.requested = inherited.requested;
        record.components = inherited.components;
        record.waivers = inherited.waivers;
        record.rules = inherited.rules.or(borrowed);
        record.base = inherited.base;
        if self.pull.is_none() {
            record.commits = inherited.commits.into_iter().collect();
        }
        record.min_base = match inherited.min_base {
            MinBase::None => None,
            MinBase::Unknown => self.pull.as_ref().map(|pull| pull.base.sha.clone()),
            MinBase::At(commit) => Some(commit),
        };
    }

    pub fn superseded(&self) -> Option<Superseded> {
        let left = self.has_left_queue.then_some(Superseded::LeftQueue);
        left.or_else(|| self.pull.as_ref()?.supersedes(self.subject()))
    }

    pub fn is_skipped_draft(&self) -> bool {
        self.record.options.drafts == Drafts::Skip
            && self.pull.as_ref().is_some_and(|pull| pull.draft)
    }

    pub fn has_newer_sibling(&self) -> bool {
        self.siblings.last().is_some_and(|newest| newest.id > self.id)
    }

    /// Whether the commit status is this gate's to write.
    pub fn owns_status(&self) -> bool {
        self.newest_on_commit <= self.id
    }

    /// The gate that decides instead of this job: a newer one, or this one in other hands.
    pub fn successor(&self) -> Option<&GateCheck> {
        let newest = self.siblings.last().filter(|newest| newest.id >= self.id)?;
        let owner = newest.record.as_ref().map(|record| &record.owner);
        let is_claimed =
            owner.is_some_and(|owner| owner.nonce != self.record.owner.nonce && !owner.detached);
        (newest.id > self.id || newest.conclusion.is_some() || is_claimed).then_some(newest)
    }

    /// Whether it has been ended, or claimed, by another job.
    pub fn is_in_other_hands(&self) -> bool {
        self.successor().is_some_and(|successor| successor.id == self.id)
            || self.listed().is_some_and(|own| own.conclusion.is_some())
    }

    pub fn premises(&self) -> Premises {
        let inherited = self.inherited();
        let borrowed = self.lender().and_then(|record| {
            let rules = record.rules.as_ref()?;
            Some((rules.path.clone(), rules.source, record.components.clone()))
        });
        Premises {
            labels: self.pull.as_ref().map(Pull::labels),
            trunk: self.pull.as_ref().map(|pull| pull.trunk().to_owned()),
            is_skipped_draft: self.is_skipped_draft(),
            is_approved: inherited.approved,
            is_cancelled: inherited.retry == RetryRequest::Cancel,
            waivers: inherited.waivers.len(),
            has_two_rules_files: self.two_rules_files().is_some(),
            requested: inherited.requested,
            min_base: inherited.min_base,
            borrowed,
        }
    }

    /// For just after the gates and the subject were read again. `before` is from before that.
    pub fn ownership(&self, before: &Premises) -> Ownership {
        match (self.superseded(), self.successor()) {
            (Some(how), _) => Ownership::Superseded(how),
            (None, Some(late)) if late.mark.key != self.mark.key => Ownership::Hidden,
            (None, Some(_)) => Ownership::TakenOver,
            (None, None) if self.premises() != *before => Ownership::Changed,
            (None, None) => Ownership::Current(Proof(())),
        }
    }

    /// The same for a gate that this job has ended: it answers for leftover runs until a newer one does.
    pub fn ownership_after_end(&self) -> Option<Proof> {
        (self.superseded().is_none() && !self.has_newer_sibling()).then_some(Proof(()))
    }
}
