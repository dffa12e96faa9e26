//! What really happened, recorded by the history as it happens.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use bytes::Bytes;
use jiff::Timestamp;

use super::{
    features::Features,
    rules::{NAMES, Occasion, Owner, Rules, Set, Version},
};
use crate::fakes::{
    RULES, Service, World,
    git::Sha,
    job::JobId,
    runs::{Run, System},
};

pub const GATE: &str = "Azure CI";
/// Somebody with the role `maintain`.
pub const SENIOR: &str = "senior";

/// What a gate judges. A pull request's head into another target is another subject.
#[derive(Clone, Debug, PartialEq)]
pub struct Subject {
    pub event: &'static str,
    pub pull: Option<u64>,
    /// The commit that the checks go on.
    pub head: Sha,
    /// The branch that it lands in, or was pushed to.
    pub branch: String,
}

impl Subject {
    pub fn gate(&self) -> String {
        match self.event {
            "pull_request" | "merge_group" => GATE.into(),
            event => format!("{GATE} ({event})"),
        }
    }

    /// The reason that Azure's own trigger gives.
    pub fn reason(&self) -> &'static str {
        match self.event {
            "pull_request" => "pullRequest",
            "push" | "merge_group" => "individualCI",
            "schedule" => "schedule",
            _ => "manual",
        }
    }

    pub fn occasion<'a>(&'a self, labels: &'a [String]) -> Occasion<'a> {
        Occasion { event: self.event, branch: &self.branch, labels }
    }
}

/// A commit that can be built for a subject. A remade test merge is a further one.
pub struct Build {
    pub subject: Subject,
    pub commit: Sha,
    /// What it is compared with. `None` builds everything.
    pub base: Option<Sha>,
}

/// A subject and its labels, from one moment until the next change.
#[derive(Clone)]
pub struct Phase {
    pub subject: Subject,
    pub labels: Vec<String>,
    pub from: Timestamp,
    pub until: Timestamp,
}

/// What a run is for.
#[derive(Clone, Debug, PartialEq)]
pub struct Purpose {
    pub subject: Subject,
    pub component: usize,
    pub row: String,
    pub revision: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Event,
    Sweep,
    /// A comment by somebody who can write.
    Command {
        approves: Option<Sha>,
        requests: Set,
        cancels: bool,
    },
    /// `/azure-ci waive`, with its head and component if it is well formed and its author may.
    Waiver {
        grants: Option<(Sha, usize)>,
    },
    /// A comment by somebody who cannot write.
    Ignored,
    /// The same tool under another check name.
    Rival,
}

pub struct Truth {
    pub features: Features,
    pub rules: Rules,
    /// Every version of the rules file.
    pub versions: BTreeMap<Bytes, Version>,
    pub builds: Vec<Build>,
    pub phases: Vec<Phase>,
    /// By workflow run.
    pub roles: BTreeMap<u64, Role>,
    pub interrupted: BTreeMap<JobId, Timestamp>,
    /// Runs that a person cancelled.
    pub stopped: BTreeSet<u64>,
    /// The pull request of each merge group, by the group's head.
    pub groups: BTreeMap<Sha, u64>,
    /// When a service refused everything.
    pub outages: Vec<(Service, Range<Timestamp>)>,
    pub rules_from_target: bool,
    pub detaches: bool,
    pub skips_drafts: bool,
}

pub fn commit_of(run: &Run) -> &str {
    match run.system {
        System::Azure => &run.commit,
        _ => run.parameters.get("commit").map_or("", |it| it),
    }
}

impl Truth {
    pub fn role(&self, job: JobId) -> &Role {
        &self.roles[&job.run]
    }

    pub fn is_ours(&self, run: &Run) -> bool {
        let by = run.attempts[0].asked_by;
        by.is_some_and(|job| *self.role(job) != Role::Rival)
    }

    /// `None` if the run lacks a parameter or builds a commit that no event called for.
    pub fn purpose(&self, run: &Run) -> Option<Purpose> {
        let parameter = |name: &str| run.parameters.get(name).map(String::as_str);
        let builds = self.builds.iter().filter(|it| it.commit == commit_of(run));
        let subjects = Vec::from_iter(builds.map(|it| &it.subject));
        let subject = match parameter("event") {
            Some(event) => subjects.iter().find(|it| it.event == event),
            None => subjects.iter().find(|it| it.reason() == run.reason()).or(subjects.first()),
        };
        let subject = Subject::clone(subject?);
        let by_pipeline = self.rules.components.iter().position(|it| {
            it.is_started_by_azure && it.pipeline.iter().any(|(_, id)| *id == run.pipeline)
        });
        if let Some(component) = by_pipeline {
            return Some(Purpose { subject, component, row: String::new(), revision: 0 });
        }
        Some(Purpose {
            subject,
            component: NAMES.iter().position(|&it| Some(it) == parameter("who"))?,
            row: parameter("row").unwrap_or_default().into(),
            revision: parameter("revision")?.parse().ok()?,
        })
    }

    pub fn version(&self, world: &World, commit: &str) -> &Version {
        &self.versions[&world.git.files(commit)[RULES].content]
    }

    /// Whether two commits agree, file by file, on everything that a component's pipeline reads.
    pub fn is_same_for(&self, world: &World, at: usize, one: &str, other: &str) -> bool {
        let inputs = self.rules.inputs(at);
        let versions = [one, other].map(|it| self.version(world, it));
        world.git.changed(one, other).into_iter().all(|path| {
            match self.rules.owner(path, versions) {
                Owner::Component(at) => !inputs.contains(&at),
                owner => owner != Owner::Everything,
            }
        })
    }

    /// Whether a run for one subject can ever count for another.
    pub fn may_lend(&self, from: &Subject, to: &Subject) -> bool {
        let group = self.groups.get(&to.head).filter(|_| to.event == "merge_group");
        from == to || (from.pull.is_some() && from.pull == to.pull.or(group.copied()))
    }

    pub fn end_phases(&mut self, world: &World, ends: impl Fn(&Subject) -> bool) {
        for phase in self.phases.iter_mut().filter(|it| ends(&it.subject)) {
            phase.until = phase.until.min(world.now);
        }
    }

    /// With `since: last-pass`, a push may be compared with any ancestor whose gate has passed.
    pub fn record_passed_ancestors(&mut self, world: &World) {
        let passed = world.github.checks.iter().filter(|it| {
            it.created_by.is_some() && it.name == format!("{GATE} (push)") && it.lets_through()
        });
        for base in passed.map(|it| &it.commit) {
            for Phase { subject, .. } in self.phases.iter().filter(|it| it.subject.event == "push")
            {
                let is_known =
                    |it: &Build| it.subject == *subject && it.base.as_ref() == Some(base);
                if *base != subject.head
                    && world.git.ahead(&subject.head, base) == 0
                    && !self.builds.iter().any(is_known)
                {
                    let (subject, commit) = (subject.clone(), subject.head.clone());
                    self.builds.push(Build { subject, commit, base: Some(base.clone()) });
                }
            }
        }
    }

    pub fn builds_of<'a>(&'a self, subject: &'a Subject) -> impl Iterator<Item = &'a Build> {
        self.builds.iter().filter(|it| it.subject == *subject)
    }

    /// The phases that lasted until `since` or longer.
    pub fn phases_since(&self, since: Timestamp) -> impl Iterator<Item = &Phase> {
        self.phases.iter().filter(move |it| it.until >= since)
    }

    /// The phases that a job may work for. Only a pull request moves on: a merge group's commit
    /// stays what it was, even once it has left the queue.
    pub fn phases_valid_since(&self, since: Timestamp) -> impl Iterator<Item = &Phase> {
        self.phases.iter().filter(move |it| it.subject.pull.is_none() || it.until >= since)
    }

    /// The jobs that were started for the subject, or for any head of its pull request.
    pub fn jobs_of(&self, world: &World, subject: &Subject) -> Vec<JobId> {
        let jobs = world.github.jobs.values().map(|record| &record.job);
        jobs.filter(|job| {
            matches!(self.role(job.id), Role::Event | Role::Command { .. } | Role::Waiver { .. })
        })
        .filter(|job| match subject.pull {
            Some(_) => job.pull == subject.pull,
            None => job.event == subject.event && job.sha == subject.head,
        })
        .map(|job| job.id)
        .collect()
    }

    /// Ends the pull request's phase, and begins one from its present state.
    pub fn record_pull(&mut self, world: &World, number: u64) {
        let pull = world.pull(number);
        let subject = Subject {
            event: "pull_request",
            pull: Some(number),
            head: pull.head.clone(),
            branch: world.trunk(number),
        };
        self.record_merge(world, &subject);
        self.end_phases(world, |it| it.pull == Some(number));
        if pull.open {
            self.begin_phase(world, subject, pull.labels.clone());
        }
    }

    pub fn record_merge(&mut self, world: &World, subject: &Subject) {
        let merges = &world.pull(subject.pull.unwrap()).merges;
        if let Some((_, Some(commit))) = merges.last()
            && !self.builds.iter().any(|it| it.commit == *commit)
        {
            self.builds.push(Build {
                subject: subject.clone(),
                commit: commit.clone(),
                base: world.git.find(commit).unwrap().parents.first().cloned(),
            });
        }
    }

    pub fn begin_phase(&mut self, world: &World, subject: Subject, labels: Vec<String>) {
        self.phases.push(Phase { subject, labels, from: world.now, until: Timestamp::MAX });
    }
}
