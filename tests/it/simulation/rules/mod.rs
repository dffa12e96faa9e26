//! Random rules, and what they mean. This is written from the manual, apart from the planner.

mod component;
mod options;

use std::collections::BTreeSet;

use fastrand::Rng;

use self::component::{Component, When};
use super::Dice;

/// No name is part of another, or of a path, so finding one in a report means something.
pub const NAMES: [&str; 5] = ["alder", "birch", "cedar", "elm", "hazel"];
pub const LABELS: [&str; 2] = ["gpu", "skip"];
pub const PARAMETERS: [&str; 8] =
    ["who", "row", "revision", "event", "commit", "id", "from", "selected"];
/// What `retry-on` looks for.
pub const FLAKE: &str = "Connection reset";

/// Components, by their place in [`NAMES`].
pub type Set = BTreeSet<usize>;

/// What differs between the versions of one history's rules file.
#[derive(Clone, Copy, Default)]
pub struct Version {
    /// A parameter of each component's runs.
    pub revisions: [u32; NAMES.len()],
    /// Where each component's folder has moved to.
    pub folders: [u32; NAMES.len()],
    pub is_broken: bool,
}

impl Version {
    pub fn differs_for(&self, other: &Self, at: usize) -> bool {
        (self.revisions[at], self.folders[at]) != (other.revisions[at], other.folders[at])
    }
}

pub fn folder_of(at: usize, version: &Version) -> String {
    match version.folders[at] {
        0 => format!("lib{at}"),
        moved => format!("lib{at}-{moved}"),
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
    /// The least role that may waive.
    pub waivers: Option<&'static str>,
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
            waivers: None,
        }
    }

    pub fn text(&self, version: &Version) -> String {
        let mut text = format!(
            "ignore: \"**/*.md\"\nrun-all: cmake\nunowned: {}\nfail-fast: {}\n",
            self.unowned, self.fail_fast
        );
        text.extend(self.max_parallel.map(|it| format!("max-parallel: {it}\n")));
        text.extend(self.waivers.map(|it| format!("waivers: {it}\n")));
        text.extend(version.is_broken.then_some("no-such-key: 1\n"));
        text += "components:\n";
        for (at, component) in self.components.iter().enumerate() {
            let definition = component.definition(at, version);
            text += &format!("  {}: {definition}\n", NAMES[at]);
        }
        text
    }

    pub fn all(&self) -> Set {
        (0..self.components.len()).collect()
    }

    /// Where the rules differ between the two sides of a diff, either version's owner counts.
    pub fn owner(&self, path: &str, versions: [&Version; 2]) -> Owner {
        let (folder, rest) = path.split_once('/').unwrap();
        let owns = |&at: &usize| versions.iter().any(|it| folder_of(at, it) == folder);
        if path.ends_with(".md") || folder == ".github" {
            return Owner::Nobody;
        }
        match ((0..self.components.len()).find(owns), self.unowned) {
            (Some(at), _) if self.components[at].excludes_docs && rest.starts_with("docs/") => {
                Owner::Nobody
            }
            (Some(at), _) => Owner::Component(at),
            _ if folder == "cmake" => Owner::Everything,
            (None, "run-all") => Owner::Everything,
            (None, "fail") => Owner::Forbidden,
            (None, _) => Owner::Nobody,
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
            When::BeforeMerging => matches!(occasion.event, "pull_request" | "merge_group"),
        };
        let is_left_to_azure = component.is_started_by_azure && occasion.event == "push";
        holds && !is_left_to_azure && component.pipeline.is_some() && !component.disabled
    }

    fn direct_needs(&self, at: usize) -> Set {
        let builders = (0..at).filter(|&it| self.components[it].builds.contains(&at));
        let component = &self.components[at];
        builders.chain(component.needs.clone()).chain(component.artifacts_from).collect()
    }

    fn directly_depends_on(&self, at: usize) -> Set {
        &self.direct_needs(at) | &self.components[at].uses
    }

    /// Through `needs` and `uses`. In a cycle this includes the component itself.
    pub fn depends_on(&self, at: usize) -> Set {
        closure(at, |it| self.directly_depends_on(it))
    }

    /// Whether another component's pipeline can build this one.
    pub fn is_built(&self, at: usize) -> bool {
        self.components.iter().any(|it| it.builds.contains(&at))
    }

    /// Every component whose runs this one's may have to wait for, directly or not.
    pub fn waits_for(&self, at: usize) -> Set {
        closure(at, |it| &self.direct_needs(it) | &self.components[it].after)
    }

    pub fn needs(&self, at: usize) -> Set {
        closure(at, |it| self.direct_needs(it))
    }

    pub fn builds(&self, at: usize) -> Set {
        closure(at, |it| self.components[it].builds.clone())
    }

    /// The components whose files can change what this one's pipeline does.
    pub fn inputs(&self, at: usize) -> Set {
        let built = self.builds(at).into_iter().chain([at]);
        built.flat_map(|it| self.depends_on(it).into_iter().chain([it])).collect()
    }

    /// `changed` by their own files, and `named` in some other way.
    pub fn select(&self, changed: &Set, named: &Set, occasion: Occasion) -> Set {
        let reaches = |from: usize, to: usize| match self.components[from].downstream {
            "all" => self.depends_on(to).contains(&from),
            "direct" => self.directly_depends_on(to).contains(&from),
            _ => false,
        };
        let mut selected = changed | named;
        let all = self.all().into_iter();
        selected.extend(all.filter(|&to| changed.iter().any(|&from| reaches(from, to))));
        // A component needs only earlier ones, so one backward pass finds them all.
        for (at, component) in self.components.iter().enumerate().rev() {
            if !selected.contains(&at) || !self.runs(at, occasion) {
                continue;
            }
            selected.extend(component.artifacts_from);
            match component.upstream {
                "all" => selected.extend(self.needs(at)),
                "direct" => selected.extend(self.direct_needs(at)),
                _ => {}
            }
        }
        selected
    }
}

/// What one or more steps lead to.
fn closure(from: usize, step: impl Fn(usize) -> Set) -> Set {
    let mut reached = Set::new();
    let mut next = Vec::from_iter(step(from));
    while let Some(at) = next.pop() {
        if reached.insert(at) {
            next.extend(step(at));
        }
    }
    reached
}
