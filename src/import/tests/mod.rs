mod event_cases;
mod path_cases;
mod resource_cases;

use super::{Draft, DraftOptions, rules_text};
use crate::catalog::tests::catalog_of;
use crate::changes::Changes;
use crate::plan::Owners;
use crate::rules::{Event, Occasion, Rules};

fn with_draft<T>(
    files: &[(&str, &str)],
    keeps_triggers: bool,
    look: impl FnOnce(&Draft<'_>) -> T,
) -> T {
    let (all, catalog) = catalog_of(files, None);
    look(&Draft::new(&catalog, &all, DraftOptions { keeps_triggers, default_branch: "main" }))
}

fn drafted(files: &[(&str, &str)]) -> String {
    with_draft(files, false, rules_text)
}

fn parsed(text: &str) -> Rules {
    Rules::parse("draft", text.as_bytes()).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn selects(rules: &Rules, path: &str) -> bool {
    Owners::new(rules).of(&Changes::new([path]).unwrap(), &[]).unwrap().owned[0].count > 0
}

/// For which events, among three branches, the component may run: `push:main,dev pull_request:main`.
fn occasions(text: &str, name: &str) -> String {
    let rules = parsed(text);
    let component = &rules.components[rules.find(name).unwrap()];
    let events = [
        Event::PullRequest,
        Event::MergeGroup,
        Event::Push,
        Event::Schedule,
        Event::WorkflowDispatch,
    ];
    let described = events.into_iter().filter_map(|event| {
        let holds = |branch: &&str| {
            let occasion = Occasion { event, branch: branch.to_string(), labels: Vec::new() };
            component.why_idle(&occasion).is_none()
        };
        let branches = Vec::from_iter(["main", "rel/7/x", "dev"].into_iter().filter(holds));
        match branches.len() {
            0 => None,
            3 => Some(event.name().to_owned()),
            _ => Some(format!("{}:{}", event.name(), branches.join(","))),
        }
    });
    Vec::from_iter(described).join(" ")
}
