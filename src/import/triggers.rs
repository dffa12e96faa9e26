//! One pipeline's `trigger:` and `pr:`, read as one component.

use super::filters::Filters;
use super::pipeline_file::PipelineFile;
use super::{Component, Draft, completion, listed};
use crate::changes::Changes;
use crate::matcher::exactly;
use crate::yaml::{Node, Value};

enum Trigger<'a> {
    /// Azure then runs the pipeline for everything.
    Absent,
    Off,
    On {
        line: usize,
        node: &'a Node,
    },
}

impl<'a> Trigger<'a> {
    fn read(document: &'a Node, key: &str) -> Self {
        let entry = document.entries().unwrap_or_default().iter().find(|it| &*it.key == key);
        let Some(entry) = entry else { return Self::Absent };
        let node = &entry.value;
        let only_for_tags = node.get("tags").is_some()
            && node.get("branches").is_none()
            && node.get("paths").is_none();
        let excluded = branches(node).1;
        let no_branch = excluded.iter().any(|branch| matches!(*branch, "*" | "refs/heads/*"));
        if is_off(node) || only_for_tags || no_branch {
            Self::Off
        } else {
            Self::On { line: entry.key_span.line, node }
        }
    }

    fn line(&self) -> Option<usize> {
        match self {
            Self::On { line, .. } => Some(*line),
            _ => None,
        }
    }

    fn paths(&self) -> Option<&'a Node> {
        let Self::On { node, .. } = self else { return None };
        node.get("paths").filter(|paths| !paths.is_null())
    }
}

/// `none`, or one of the spellings that people take for it.
pub fn is_off(node: &Node) -> bool {
    let says_no = |item: &Node| {
        item.text().is_some_and(|text| matches!(&*text.to_lowercase(), "none" | "false"))
    };
    !node.is_null() && node.items().iter().all(says_no) || node.get("enabled").is_some_and(says_no)
}

/// The included and the excluded.
fn branches(trigger: &Node) -> (Vec<&str>, Vec<&str>) {
    fn texts(node: Option<&Node>) -> Vec<&str> {
        node.map_or(&[][..], Node::items).iter().filter_map(Node::text).collect()
    }
    let filter = trigger.get("branches").unwrap_or(trigger);
    match filter.value {
        Value::Map(_) => (texts(filter.get("include")), texts(filter.get("exclude"))),
        _ => (texts(Some(filter)), Vec::new()),
    }
}

pub fn component(
    name: String,
    file: &PipelineFile,
    document: &Node,
    files: &Changes,
    draft: &mut Draft,
) -> Component {
    let (push, pr) = (Trigger::read(document, "trigger"), Trigger::read(document, "pr"));
    let follows_another = completion::sources(document).next().is_some();
    let mut doubts = Vec::new();
    let filters = choose_filters(&push, &pr, follows_another, &mut doubts);
    let disabled = (filters.is_none() && !follows_another)
        .then_some("Azure did not start it for pushes to branches or for pull requests");
    if disabled.is_some() {
        doubts.push((None, "no change starts it, so its component is `disabled`".to_owned()));
    }
    let mut paths = filters.map(|it| it.patterns(files, &mut doubts)).unwrap_or_default();
    let own = exactly(&file.path);
    paths.retain(|pattern| *pattern != own);
    paths.push(own);
    // `pr: none` may only mean that another tool dispatches it, but a deployment must not be guessed at.
    let spared_pull_requests = matches!(pr, Trigger::Off) && disabled.is_none();
    let only_on_push = spared_pull_requests && file.has_deployment_job;
    if spared_pull_requests {
        let text = if only_on_push {
            "it has `pr: none` and a deployment job, so it got `when: {events: push}`"
        } else {
            "it will now run for pull requests too; if it deploys, add `when: {events: push}`"
        };
        doubts.push((push.line(), text.to_owned()));
    }
    if let Trigger::On { line, node } = pr {
        doubts.extend(filters_left_out(node).map(|text| (Some(line), text)));
    }
    draft.doubts.extend(doubts.into_iter().map(|(line, text)| file.remark(line, text)));

    for (key, trigger, events) in [("pr", &pr, "pull request"), ("trigger", &push, "push")] {
        let advice = match trigger {
            Trigger::Absent => {
                format!("add `{key}: none`; without it, every {events} starts a run")
            }
            Trigger::On { .. } => format!("change `{key}:` to `{key}: none`"),
            Trigger::Off => continue,
        };
        draft.triggers_to_turn_off.push(file.remark(trigger.line(), advice));
    }
    Component {
        pipeline: name.clone(),
        name,
        paths,
        disabled,
        only_on_push,
        ..Component::default()
    }
}

/// A line, if there is one to point at, and what is uncertain about it.
pub type Doubt = (Option<usize>, String);

/// A key that was left out only counts as "everything" when nothing else says what the pipeline is for.
fn choose_filters(
    push: &Trigger<'_>,
    pr: &Trigger<'_>,
    follows_another: bool,
    doubts: &mut Vec<Doubt>,
) -> Option<Filters> {
    let mut read = |trigger: &Trigger<'_>| trigger.paths().map(|node| Filters::read(node, doubts));
    let (filters, doubt) = match (push, read(push), pr, read(pr)) {
        (Trigger::Off, _, Trigger::Off, _) => (None, None),
        (_, Some(pushes), _, Some(pulls)) if pushes == pulls => (Some(pulls), None),
        (_, Some(pushes), _, Some(pulls)) => (
            Some(pulls.union(pushes)),
            Some("`trigger` and `pr` have different paths; the component has those of both"),
        ),
        (Trigger::Off, _, _, Some(only)) | (_, Some(only), Trigger::Off, _) => (Some(only), None),
        (_, None, _, Some(pulls)) => (
            Some(pulls),
            Some("Azure ran it for every push; the paths under `pr` now hold for pushes too"),
        ),
        (_, Some(pushes), Trigger::Absent, _) => (
            Some(pushes),
            Some(
                "with no `pr`, Azure ran it for every pull request; the paths under `trigger` now hold for those too",
            ),
        ),
        (_, Some(_), Trigger::On { .. }, _) => (
            Some(Filters::everything()),
            Some("`pr` has no paths, so every file selects it, although `trigger` has some"),
        ),
        (Trigger::Absent | Trigger::Off, _, Trigger::Absent | Trigger::Off, _)
            if follows_another =>
        {
            (
                None,
                Some(
                    "a missing `trigger` or `pr` made Azure run it for everything; it now only follows its `needs`",
                ),
            )
        }
        _ => (
            Some(Filters::everything()),
            Some("it has no path filter, so every file selects it; narrow its `paths`"),
        ),
    };
    doubts.extend(doubt.map(|text| (pr.line().or(push.line()), text.to_owned())));
    filters
}

/// Where the draft runs for pull requests that Azure passed over.
fn filters_left_out(pr: &Node) -> impl Iterator<Item = String> {
    let (included, excluded) = branches(pr);
    let is_open = included.is_empty() || included.contains(&"*");
    let limit = match (is_open, excluded.is_empty()) {
        (false, _) => Some(format!("only into {}", listed(included.into_iter()))),
        (true, false) => Some(format!("except into {}", listed(excluded.into_iter()))),
        (true, true) => None,
    };
    let advice = "it will now run for any branch, unless you add `when: {branches: …}`";
    let targets = limit.map(|limit| format!("it ran for pull requests {limit}; {advice}"));
    let drafts = pr.get("drafts").filter(|drafts| is_off(drafts));
    let drafts = drafts.map(|_| "it skipped drafts; the action's `drafts: skip` does that for all");
    targets.into_iter().chain(drafts.map(str::to_owned))
}
