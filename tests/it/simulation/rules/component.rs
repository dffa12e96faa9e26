//! One random component, and its definition in the rules file.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{super::Dice, FLAKE, LABELS, NAMES, Set, Version, folder_of};
use crate::fakes::runs::System;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum When {
    Always,
    Labelled,
    NotSkipped,
    OnMain,
    OnPullRequests,
    BeforeMerging,
}

pub struct Component {
    pub pipeline: Option<(System, String)>,
    pub(super) excludes_docs: bool,
    pub(super) needs: Set,
    pub(super) builds: Set,
    pub after: Set,
    pub(super) downstream: &'static str,
    pub(super) upstream: &'static str,
    /// The values of the one matrix axis, or `[""]`.
    pub rows: &'static [&'static str],
    pub(super) failing_rows: &'static [&'static str],
    pub(super) disabled: bool,
    pub(super) when: When,
    pub timeout_minutes: u64,
    pub retries: usize,
    pub reuse_minutes: Option<u64>,
    pub one_at_a_time: bool,
    pub fail_fast: bool,
    pub(super) uses: Set,
    pub passes_event: bool,
    pub passes_selected: bool,
    /// The need whose run id is its parameter `from`.
    pub run_id_of: Option<usize>,
    /// The component that its resource `up` is pinned to.
    pub artifacts_from: Option<usize>,
    pub is_started_by_azure: bool,
    pub(super) run_as: Option<&'static str>,
    pub retries_only_flakes: bool,
    pub reuses_in_queue: bool,
}

impl Component {
    pub(super) fn random(
        dice: &mut Rng,
        at: usize,
        count: usize,
        mixed: bool,
        reuse: bool,
    ) -> Self {
        let pipeline = match dice.u8(..20) {
            0..2 => None,
            2..7 if mixed => Some((System::Jenkins, format!("team/job-{at}"))),
            7..12 if mixed => Some((System::Workflow, format!("build-{at}.yml"))),
            12..15 => Some((System::Azure, "100".into())),
            _ => Some((System::Azure, format!("{}", 101 + at))),
        };
        let runs = pipeline.is_some();
        let has_matrix = runs && dice.percent(20);
        let rows: &[&str] = if has_matrix { &["a", "b"] } else { &[""] };
        Self {
            pipeline,
            excludes_docs: dice.bool(),
            needs: (0..at).filter(|_| dice.percent(35)).collect(),
            builds: (at + 1..count).filter(|_| runs && dice.percent(8)).collect(),
            after: (0..at).filter(|_| runs && dice.percent(10)).collect(),
            downstream: dice.pick(&["all", "all", "direct", "none"]),
            upstream: dice.pick(&["none", "none", "none", "direct", "all"]),
            rows,
            failing_rows: dice.pick(&[rows, &rows[..1], &[], &[], &[], &[], &[], &[], &[], &[]]),
            disabled: dice.percent(4),
            when: match dice.u8(..20) {
                0 | 1 => When::Labelled,
                2 => When::NotSkipped,
                3 => When::OnMain,
                4 => When::OnPullRequests,
                _ => When::Always,
            },
            timeout_minutes: dice.pick(&[10, 20]),
            retries: dice.pick(&[0, 0, 0, 1, 2]),
            reuse_minutes: (reuse && dice.percent(85)).then(|| dice.pick(&[15, 1440, 1440])),
            one_at_a_time: has_matrix && dice.percent(30),
            fail_fast: has_matrix && dice.percent(30),
            uses: Set::new(),
            passes_event: true,
            passes_selected: false,
            run_id_of: None,
            artifacts_from: None,
            is_started_by_azure: false,
            run_as: None,
            retries_only_flakes: false,
            reuses_in_queue: false,
        }
    }

    pub fn may_fail(&self, row: &str) -> bool {
        self.failing_rows.contains(&row)
    }

    pub fn is_on(&self, system: System) -> bool {
        self.pipeline.as_ref().is_some_and(|(its, _)| *its == system)
    }

    pub fn takes_values(&self) -> bool {
        self.pipeline.is_some() && !self.is_started_by_azure
    }

    pub fn runs_as_event(&self) -> bool {
        self.run_as.is_some() || self.is_started_by_azure
    }

    /// These let the oracle tell what a run is for without reading the product's marks.
    fn parameters(&self, at: usize, version: &Version) -> Value {
        let mut parameters = json!({"who": NAMES[at], "revision": version.revisions[at]});
        let from = self.run_id_of.map(|it| format!("needs.{}.run-id", NAMES[it]));
        let is_found_by_values = !self.is_on(System::Azure);
        let placeholders = [
            ("event", self.passes_event.then_some("event")),
            ("selected", self.passes_selected.then_some("selected")),
            ("from", from.as_deref()),
            ("commit", is_found_by_values.then_some("commit")),
            ("id", is_found_by_values.then_some("dispatch-id")),
        ];
        for (name, placeholder) in placeholders {
            if let Some(placeholder) = placeholder {
                parameters[name] = ["${{ ", placeholder, " }}"].concat().into();
            }
        }
        parameters
    }

    pub(super) fn definition(&self, at: usize, version: &Version) -> Value {
        let names = |set: &Set| set.iter().map(|&it| NAMES[it]).collect::<Value>();
        let folder = folder_of(at, version);
        let mut paths = vec![folder.clone()];
        paths.extend(self.excludes_docs.then(|| format!("!{folder}/docs")));
        let mut keys = json!({"paths": paths});
        let mut set = |wanted: bool, key: &str, value: Value| {
            if wanted {
                keys[key] = value;
            }
        };
        set(!self.needs.is_empty(), "needs", names(&self.needs));
        set(!self.uses.is_empty(), "uses", names(&self.uses));
        set(self.downstream != "all", "run-downstream", self.downstream.into());
        set(self.upstream != "none", "run-upstream", self.upstream.into());
        let Some((system, pipeline)) = &self.pipeline else {
            return keys;
        };

        match system {
            System::Azure => set(true, "pipeline", pipeline.parse::<u64>().unwrap().into()),
            System::Jenkins => set(true, "jenkins", json!(pipeline)),
            System::Workflow => set(true, "workflow", json!(pipeline)),
        }
        set(self.takes_values(), "parameters", self.parameters(at, version));
        set(self.is_started_by_azure, "started-by", "azure".into());
        set(self.run_as.is_some(), "run-as", self.run_as.into());
        set(self.retries_only_flakes, "retry-on", FLAKE.to_uppercase().into());
        set(self.reuses_in_queue, "reuse-in-queue", true.into());
        if let Some(from) = self.artifacts_from {
            set(true, "artifacts-from", json!({"up": NAMES[from]}));
        }
        set(true, "timeout", format!("{}m", self.timeout_minutes).into());
        set(!self.builds.is_empty(), "builds", names(&self.builds));
        set(!self.after.is_empty(), "after", names(&self.after));
        set(self.rows.len() > 1, "matrix", json!({"row": self.rows}));
        set(self.disabled, "disabled", "out of order".into());
        set(self.retries > 0, "retries", self.retries.into());
        set(self.one_at_a_time, "max-parallel", 1.into());
        set(self.fail_fast, "fail-fast", true.into());
        if let Some(minutes) = self.reuse_minutes {
            set(true, "reuse", format!("{minutes}m").into());
        }
        match self.failing_rows {
            [] => {}
            rows if rows == self.rows => set(true, "allow-failure", true.into()),
            [row, ..] => set(true, "allow-failure", json!([{"row": row}])),
        }
        match self.when {
            When::Always => {}
            When::Labelled => set(true, "when", json!({"labels": LABELS[0]})),
            When::NotSkipped => set(true, "when", json!({"unless-labels": LABELS[1]})),
            When::OnMain => set(true, "when", json!({"branches": "main"})),
            When::OnPullRequests => set(true, "when", json!({"events": "pull_request"})),
            When::BeforeMerging => {
                set(true, "when", json!({"events": ["pull_request", "merge_group"]}))
            }
        }
        keys
    }
}
