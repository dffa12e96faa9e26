//! Random rules, and what they mean. This is written from the manual, apart from the planner.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::Dice;
use crate::fakes::runs::System;

/// No name is part of another, or of a path, so finding one in a report means something.
pub const NAMES: [&str; 5] = ["alder", "birch", "cedar", "elm", "hazel"];
pub const LABELS: [&str; 2] = ["gpu", "skip"];
pub const PARAMETERS: [&str; 6] = ["who", "row", "revision", "event", "commit", "id"];

/// Components, by their place in [`NAMES`].
pub type Set = BTreeSet<usize>;
/// How often each component's definition was edited.
pub type Revisions = [u32; NAMES.len()];

#[derive(Clone, Copy, PartialEq)]
enum When {
    Always,
    Labelled,
    NotSkipped,
    OnMain,
    OnPullRequests,
}

pub struct Component {
    pub pipeline: Option<(System, String)>,
    excludes_docs: bool,
    needs: Set,
    builds: Set,
    pub after: Set,
    downstream: &'static str,
    upstream: &'static str,
    /// The values of the one matrix axis, or `[""]`.
    pub rows: &'static [&'static str],
    failing_rows: &'static [&'static str],
    disabled: bool,
    when: When,
    pub timeout_minutes: u64,
    pub retries: usize,
    pub reuse_minutes: Option<u64>,
    pub one_at_a_time: bool,
    pub fail_fast: bool,
}

impl Component {
    fn random(dice: &mut Rng, at: usize, count: usize, mixed: bool, reuse: bool) -> Self {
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
        }
    }

    pub fn may_fail(&self, row: &str) -> bool {
        self.failing_rows.contains(&row)
    }

    fn definition(&self, at: usize, revision: u32) -> Value {
        let names = |set: &Set| set.iter().map(|&it| NAMES[it]).collect::<Value>();
        let mut paths = vec![format!("lib{at}")];
        paths.extend(self.excludes_docs.then(|| format!("!lib{at}/docs")));
        let mut keys = json!({"paths": paths});
        let mut set = |wanted: bool, key: &str, value: Value| {
            if wanted {
                keys[key] = value;
            }
        };
        set(!self.needs.is_empty(), "needs", names(&self.needs));
        set(self.downstream != "all", "run-downstream", self.downstream.into());
        set(self.upstream != "none", "run-upstream", self.upstream.into());
        let Some((system, pipeline)) = &self.pipeline else {
            return keys;
        };

        // These let the oracle tell what a run is for without reading the product's marks.
        let mut parameters =
            json!({"who": NAMES[at], "revision": revision, "event": "${{ event }}"});
        if *system != System::Azure {
            parameters["commit"] = "${{ commit }}".into();
            parameters["id"] = "${{ dispatch-id }}".into();
        }
        match system {
            System::Azure => set(true, "pipeline", pipeline.parse::<u64>().unwrap().into()),
            System::Jenkins => set(true, "jenkins", json!(pipeline)),
            System::Workflow => set(true, "workflow", json!(pipeline)),
        }
        set(true, "parameters", parameters);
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
        }
        keys
    }
}

/// What `when` looks at.
#[derive(Clone, Copy)]
pub struct Occasion<'a> {
    pub event: &'a str,
    pub branch: &'a str,
    pub labels: &'a [String],
}

/// What a change to a path means.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Nobody,
    Component(usize),
    Everything,
    /// Nobody owns it, and the rules say `unowned: fail`.
    Forbidden,
}

pub struct Rules {
    pub components: Vec<Component>,
    pub unowned: &'static str,
    pub max_parallel: Option<usize>,
    pub fail_fast: bool,
}

impl Rules {
    pub fn random(dice: &mut Rng) -> Self {
        let count = dice.pick(&[1, 2, 2, 3, 3, 4, 5]);
        let (mixed, reuse) = (dice.percent(30), dice.percent(45));
        Self {
            components: (0..count)
                .map(|at| Component::random(dice, at, count, mixed, reuse))
                .collect(),
            unowned: dice.pick(&["skip", "skip", "skip", "run-all", "fail"]),
            max_parallel: dice.percent(12).then(|| dice.usize(1..=2)),
            fail_fast: dice.percent(10),
        }
    }

    pub fn text(&self, revisions: &Revisions) -> String {
        let mut text = format!(
            "ignore: \"**/*.md\"\nrun-all: cmake\nunowned: {}\nfail-fast: {}\n",
            self.unowned, self.fail_fast
        );
        text.extend(self.max_parallel.map(|it| format!("max-parallel: {it}\n")));
        text += "components:\n";
        for (at, component) in self.components.iter().enumerate() {
            let definition = component.definition(at, revisions[at]);
            text += &format!("  {}: {definition}\n", NAMES[at]);
        }
        text
    }

    pub fn all(&self) -> Set {
        (0..self.components.len()).collect()
    }

    pub fn owner(&self, path: &str) -> Owner {
        let (folder, rest) = path.split_once('/').unwrap();
        match (folder, self.unowned) {
            _ if path.ends_with(".md") => Owner::Nobody,
            ("cmake", _) | ("misc", "run-all") => Owner::Everything,
            ("misc", "fail") => Owner::Forbidden,
            ("misc" | ".github", _) => Owner::Nobody,
            _ => match folder["lib".len()..].parse::<usize>().unwrap() {
                at if self.components[at].excludes_docs && rest.starts_with("docs/") => {
                    Owner::Nobody
                }
                at => Owner::Component(at),
            },
        }
    }

    /// Whether the component has a pipeline on this occasion.
    pub fn runs(&self, at: usize, occasion: Occasion) -> bool {
        let component = &self.components[at];
        let has = |label: &str| occasion.labels.iter().any(|it| it == label);
        let holds = match component.when {
            When::Always => true,
            When::Labelled => has(LABELS[0]),
            When::NotSkipped => !has(LABELS[1]),
            When::OnMain => occasion.branch == "main",
            When::OnPullRequests => occasion.event == "pull_request",
        };
        holds && component.pipeline.is_some() && !component.disabled
    }

    fn direct_needs(&self, at: usize) -> Set {
        let builders = (0..at).filter(|&it| self.components[it].builds.contains(&at));
        builders.chain(self.components[at].needs.clone()).collect()
    }

    pub fn needs(&self, at: usize) -> Set {
        let direct = self.direct_needs(at);
        let further = direct.iter().flat_map(|&it| self.needs(it));
        further.chain(direct.clone()).collect()
    }

    pub fn builds(&self, at: usize) -> Set {
        let direct = &self.components[at].builds;
        let further = direct.iter().flat_map(|&it| self.builds(it));
        further.chain(direct.clone()).collect()
    }

    /// The components whose files can change what this one's pipeline does.
    pub fn inputs(&self, at: usize) -> Set {
        let built = self.builds(at).into_iter().chain([at]);
        built.flat_map(|it| self.needs(it).into_iter().chain([it])).collect()
    }

    /// `changed` by their own files, and `named` in some other way.
    pub fn select(&self, changed: &Set, named: &Set, occasion: Occasion) -> Set {
        let reaches = |from: usize, to: usize| match self.components[from].downstream {
            "all" => self.needs(to).contains(&from),
            "direct" => self.direct_needs(to).contains(&from),
            _ => false,
        };
        let mut selected = changed | named;
        let all = self.all().into_iter();
        selected.extend(all.filter(|&to| changed.iter().any(|&from| reaches(from, to))));
        // A component needs only earlier ones, so one backward pass finds them all.
        for (at, component) in self.components.iter().enumerate().rev() {
            match component.upstream {
                _ if !selected.contains(&at) || !self.runs(at, occasion) => {}
                "all" => selected.extend(self.needs(at)),
                "direct" => selected.extend(self.direct_needs(at)),
                _ => {}
            }
        }
        selected
    }
}
