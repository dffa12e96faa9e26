//! Why a path or a component does what it does. What follows from a change is asked of the planner.

use std::fmt::Write;

use crate::changes::Changes;
use crate::graph::ComponentId;
use crate::matcher::{LeadingFolders, Matcher, Pattern};
use crate::plan::{Owners, Plan, Request, TooLarge};
use crate::report::terminal::{self, BOLD, DIM};
use crate::rules::{Occasion, Rules, RunAs, StartedBy, Unowned};
use crate::text::{printable, quoted};

const MAX_CAUSES: usize = 50;

pub struct Explainer<'a> {
    pub rules: &'a Rules,
    /// The rules file as the user knows it.
    pub rules_name: &'a str,
    pub rules_paths: &'a [String],
    pub occasion: &'a Occasion,
}

/// The pattern that has the last word on a path in one list, and the last that it overrules.
struct DecidingPattern<'a> {
    winner: &'a Pattern,
    overruled: Option<&'a Pattern>,
}

/// `None` if the list never includes the path, whatever it excludes.
fn decide<'a>(
    list: &'a [Pattern],
    path: &str,
    leading: LeadingFolders,
) -> Option<DecidingPattern<'a>> {
    let mut singly = Matcher::new(list.chunks(1), leading);
    let mut matches = singly.decide(path).iter().rev().map(|hit| &list[hit.list]);
    let winner = matches.next()?;
    let overruled = matches.find(|pattern| pattern.subtracts != winner.subtracts);
    (!winner.subtracts || overruled.is_some()).then_some(DecidingPattern { winner, overruled })
}

impl Explainer<'_> {
    fn request<'a>(&'a self, changes: &'a Changes, requested: &'a [ComponentId]) -> Request<'a> {
        Request {
            changes: Some(changes),
            rules_paths: self.rules_paths,
            rules_change: None,
            requested,
            occasion: self.occasion,
        }
    }

    fn is_rules_file(&self, path: &str) -> bool {
        self.rules_paths.iter().any(|name| name == path)
    }

    fn cite(&self, pattern: &Pattern) -> String {
        let place = format!("{}:{}", printable(self.rules_name), pattern.line);
        format!("{} {DIM}({place}){DIM:#}", quoted(&pattern.text))
    }

    /// A line for each list of patterns that has a word on the path.
    fn decisions(&self, path: &str) -> Vec<String> {
        let settings = &self.rules.settings;
        let describe = |owner: &str, decision: DecidingPattern<'_>| {
            let verb = if decision.winner.subtracts { "excluded" } else { "matched" };
            let mut line =
                format!("{}: {verb} by {}", printable(owner), self.cite(decision.winner));
            if let Some(pattern) = decision.overruled {
                let _ = write!(line, ", which overrules {}", self.cite(pattern));
            }
            let alone = std::slice::from_ref(decision.winner);
            if !decision.winner.subtracts
                && decide(alone, path, LeadingFolders::DoNotMatch).is_none()
            {
                line.push_str(", if this is a submodule that moves");
            }
            line
        };
        let ignore = decide(&settings.ignore, path, LeadingFolders::DoNotMatch)
            .filter(|_| !self.is_rules_file(path));
        let is_ignored = ignore.as_ref().is_some_and(|decision| !decision.winner.subtracts);
        let mut lines = Vec::from_iter(ignore.map(|decision| describe("ignore", decision)));
        let paths = self.rules.components.iter().map(|it| (it.name.as_str(), &it.paths));
        for (owner, list) in [("run-all", &settings.run_all)].into_iter().chain(paths) {
            let Some(decision) = decide(list, path, LeadingFolders::Match) else { continue };
            let is_moot = is_ignored && !decision.winner.subtracts;
            lines
                .push(describe(owner, decision) + if is_moot { ", but `ignore` wins" } else { "" });
        }
        lines
    }

    pub fn has_pattern_for(&self, path: &str) -> bool {
        !self.decisions(path).is_empty()
    }

    /// `changes` holds the one path.
    pub fn path(&self, changes: &Changes) -> Result<String, TooLarge> {
        let path = changes.paths().next().unwrap_or_default();
        let plan = Plan::new(self.rules, &self.request(changes, &[]))?;
        let mut out = format!("{BOLD}{}{BOLD:#}\n", printable(path));
        self.decisions(path).iter().for_each(|line| _ = writeln!(out, "  {line}"));
        if self.is_rules_file(path) {
            out.push_str("  This is the rules file. An edit also selects the components that it redefines, or all if it changes another top-level key.\n");
        }
        if plan.unowned.count > 0 {
            let effect = match self.rules.settings.unowned {
                Unowned::Skip => "`unowned: skip` only lists it",
                Unowned::RunAll => "`unowned: run-all` selects every component",
                Unowned::Fail => "`unowned: fail` fails the gate",
            };
            let _ = writeln!(out, "  No rule owns it, and {effect}.");
        }
        Ok(out + "\nIf it changes: " + &terminal::plan(&plan))
    }

    pub fn component(&self, id: ComponentId) -> Result<String, TooLarge> {
        let component = &self.rules.components[id];
        let settings = &self.rules.settings;
        let job = component.job.as_ref().map_or("no pipeline".to_owned(), ToString::to_string);
        let name = printable(&component.name);
        let mut out = format!("{BOLD}{name}{BOLD:#}  {DIM}{}{DIM:#}\n", printable(&job));
        let edges = [
            ("needs", &component.needs),
            ("uses", &component.uses),
            ("builds", &component.builds),
            ("runs after", &component.after),
        ];
        let edges =
            edges.into_iter().filter(|(_, names)| !names.is_empty()).map(|(verb, names)| {
                format!("{verb} {}", Vec::from_iter(names.iter().map(String::as_str)).join(", "))
            });
        let disabled = component.disabled.iter().map(|reason| format!("disabled: {reason}"));
        let artifacts = component.artifacts_from.iter();
        let artifacts =
            artifacts.map(|(alias, name)| format!("takes the artifacts of {name} as {alias}"));
        let started_by = (component.started_by == StartedBy::Azure)
            .then(|| "is started by Azure's own triggers".to_owned());
        let run_as = (component.run_as != RunAs::Manual)
            .then(|| format!("is queued with `run-as: {}`", component.run_as.name()));
        let facts = disabled.chain(component.when.conditions()).chain(started_by).chain(run_as);
        for fact in facts.chain(edges).chain(artifacts) {
            let _ = writeln!(out, "  {}", printable(&fact));
        }

        let mut triggers = Vec::new();
        for (kind, list) in [("its paths", &component.paths), ("run-all", &settings.run_all)] {
            triggers.extend(list.iter().map(|pattern| format!("{kind}: {}", self.cite(pattern))));
        }
        if settings.unowned == Unowned::RunAll {
            triggers.push("any file that no rule matches".to_owned());
        }
        let causes = self.causes(id)?;
        for &other in causes.iter().take(MAX_CAUSES) {
            triggers.push(format!("a change to {}", printable(&self.rules.components[other].name)));
        }
        triggers.extend((causes.len() > MAX_CAUSES).then(|| "and to more components".to_owned()));
        if triggers.is_empty() {
            triggers.push(
                "no file: only a request, an edit of its rules or an event without a diff"
                    .to_owned(),
            );
        } else {
            triggers.extend(
                settings.ignore.iter().map(|it| format!("but see ignore: {}", self.cite(it))),
            );
        }
        let _ = writeln!(out, "\n{BOLD}Triggered by{BOLD:#}\n  {}", triggers.join("\n  "));

        let plan = Plan::new(self.rules, &self.request(&Changes::default(), &[id]))?;
        Ok(out + "\nIf it changes: " + &terminal::plan(&plan))
    }

    /// The other components whose changes put `target` in the plan, up to one more than are shown.
    ///
    /// A group reaches it only if a member does, so halving finds them in few plans.
    fn causes(&self, target: ComponentId) -> Result<Vec<ComponentId>, TooLarge> {
        let others =
            Vec::from_iter(self.rules.graph.order().iter().copied().filter(|&id| id != target));
        let mut owners = Owners::new(self.rules);
        let nothing = Changes::default();
        let mut causes = Vec::new();
        let mut groups = vec![&others[..]];
        while let Some(group) = groups.pop().filter(|_| causes.len() <= MAX_CAUSES) {
            let plan = Plan::with(&mut owners, &self.request(&nothing, group))?;
            match group {
                _ if plan.components.iter().all(|entry| entry.id != target) => {}
                [] | [_] => causes.extend(group),
                _ => {
                    let (first, second) = group.split_at(group.len() / 2);
                    groups.extend([second, first]);
                }
            }
        }
        Ok(causes)
    }
}
