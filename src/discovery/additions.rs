//! What a drafted rules file needs in order to carry every edge.
//!
//! A dependency that is some component's own code becomes `uses`. Any other goes into the `paths` of
//! its one user. If it has several, it goes into a new component without a pipeline, together with all
//! that has the same users: that selects no more than one component each would, and is far shorter.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::coverage::{Coverage, Member, RulesView};
use super::dependencies::Dependencies;
use super::drift::Drift;
use super::paths::{common_folder, file_name, parent};
use super::units::{Extent, Tool, UnitId};
use crate::graph::ComponentId;
use crate::matcher::Pattern;

use crate::text::{printable, shorten, some_of};

/// Each round follows projects one level further into folders that the last one added.
const MAX_ROUNDS: usize = 10;
const MAX_NAME_BYTES: usize = 100;

/// A drafted component, before its dependencies are known.
pub struct Outline<'a> {
    pub name: &'a str,
    pub paths: &'a [String],
    pub needs: Vec<&'a str>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Addition {
    /// To go after the paths that it has.
    pub paths: Vec<String>,
    pub uses: Vec<String>,
    /// One line that says which of these are guesses.
    pub comment: Option<String>,
}

#[derive(Debug, Default)]
pub struct Additions {
    /// One for each outline.
    pub components: Vec<Addition>,
    /// New components without a pipeline, by name.
    pub shared: Vec<(String, Addition)>,
}

/// An addition while it grows. Each entry tells whether it rests on guesses alone.
#[derive(Default)]
struct Growth {
    paths: BTreeMap<String, bool>,
    uses: BTreeMap<ComponentId, bool>,
}

fn note<Key: Ord>(entries: &mut BTreeMap<Key, bool>, key: Key, is_guess: bool) {
    *entries.entry(key).or_insert(true) &= is_guess;
}

/// A unit that no component can be used for.
struct Unprovided {
    users: Vec<ComponentId>,
    /// That of the first edge to it.
    tool: Tool,
}

/// What the components' edges lead to.
#[derive(Default)]
struct Demand {
    unprovided: BTreeMap<UnitId, Unprovided>,
    /// The edges that leave what a component itself holds, for something that it does not.
    direct: Vec<(ComponentId, usize)>,
}

pub fn complete(dependencies: &Dependencies<'_>, outlines: &[Outline<'_>]) -> Additions {
    let mut names = Vec::from_iter(outlines.iter().map(|outline| outline.name.to_owned()));
    let mut growths = Vec::from_iter(outlines.iter().map(|_| Growth::default()));
    let coverage = Coverage::new(dependencies, &view(outlines, &names, &growths));
    let demand = demand(dependencies, &coverage);

    let mut home = HashMap::new();
    let mut taken: HashSet<String> = names.iter().cloned().collect();
    for ((users, tool, _), units) in groups(dependencies, &demand) {
        let id = if let [only] = users {
            *only
        } else {
            names.push(unused_name(&group_name(dependencies, tool, &units), &mut taken));
            growths.push(Growth::default());
            growths.len() - 1
        };
        for pattern in dependencies.patterns(&units) {
            note(&mut growths[id].paths, pattern, tool.is_guess());
        }
        home.extend(units.into_iter().map(|unit| (unit, id)));
    }
    let onward = home
        .iter()
        .flat_map(|(&unit, &id)| dependencies.outgoing[unit].iter().map(move |&edge| (id, edge)));
    for (id, edge) in demand.direct.iter().copied().chain(onward) {
        let edge = &dependencies.edges[edge];
        let used = match home.get(&edge.to) {
            Some(&home) => vec![home],
            None => coverage.parts(edge.to).filter_map(|part| part.provider).collect(),
        };
        for other in used.into_iter().filter(|&other| other != id) {
            note(&mut growths[id].uses, other, edge.tool.is_guess());
        }
    }

    // An added folder may hold another tool's project, whose edges then count as well.
    for _ in 0..MAX_ROUNDS {
        let drift = Drift::of_view(dependencies, view(outlines, &names, &growths));
        if drift.count() == 0 {
            break;
        }
        for gap in drift.gaps() {
            let is_guess = gap.edges.iter().any(|edge| edge.tool.is_guess());
            let growth = &mut growths[gap.component];
            gap.paths.into_iter().for_each(|path| note(&mut growth.paths, path, is_guess));
            gap.uses.into_iter().for_each(|other| note(&mut growth.uses, other, is_guess));
        }
    }

    let mut additions = growths.iter().enumerate().map(|(id, growth)| {
        addition(growth, outlines.get(id).map_or(&[], |outline| &outline.needs), &names)
    });
    let components = additions.by_ref().take(outlines.len()).collect();
    let mut shared = Vec::from_iter(names[outlines.len()..].iter().cloned().zip(additions));
    shared.sort_by(|(one, _), (other, _)| one.cmp(other));
    Additions { components, shared }
}

fn view(outlines: &[Outline<'_>], names: &[String], growths: &[Growth]) -> RulesView<'static> {
    let ids: HashMap<&str, ComponentId> = names.iter().map(String::as_str).zip(0..).collect();
    let member = |(id, growth): (ComponentId, &Growth)| {
        let outline = outlines.get(id);
        let paths = outline.iter().flat_map(|it| it.paths).chain(growth.paths.keys());
        let needs = outline.iter().flat_map(|it| &it.needs).filter_map(|name| ids.get(name));
        Member {
            name: names[id].clone(),
            paths: paths.filter_map(|text| Pattern::parse(text, 0).ok()).collect(),
            has_pipeline: outline.is_some(),
            upstream: needs.chain(growth.uses.keys()).copied().collect(),
            ignore_uses: Vec::new(),
            reaches_indirectly: true,
        }
    };
    RulesView { members: growths.iter().enumerate().map(member).collect(), ..RulesView::default() }
}

fn demand(dependencies: &Dependencies<'_>, coverage: &Coverage) -> Demand {
    let mut demand = Demand::default();
    let mut held_by = vec![None; dependencies.units.len()];
    for (component, roots) in coverage.roots.iter().enumerate() {
        roots.iter().for_each(|&unit| held_by[unit] = Some(component));
        let mut pending = Vec::from_iter(roots.iter().map(|&unit| (unit, true)));
        while let Some((from, is_held)) = pending.pop() {
            for &at in &dependencies.outgoing[from] {
                let edge = &dependencies.edges[at];
                let parts = || coverage.parts(edge.to);
                if is_held && parts().all(|part| part.is_held_by(component)) {
                    if held_by[edge.to].replace(component) != Some(component) {
                        pending.push((edge.to, true));
                    }
                    continue;
                }
                demand.direct.extend(is_held.then_some((component, at)));
                if parts().any(|part| part.provider.is_none()) {
                    let fresh = Unprovided { users: Vec::new(), tool: edge.tool };
                    let users = &mut demand.unprovided.entry(edge.to).or_insert(fresh).users;
                    if users.last() != Some(&component) {
                        users.push(component);
                        pending.push((edge.to, false));
                    }
                }
            }
        }
    }
    demand
}

/// The units by their users and their tool, with single files apart from folders.
fn groups<'a>(
    dependencies: &Dependencies<'_>,
    demand: &'a Demand,
) -> BTreeMap<(&'a [ComponentId], Tool, bool), Vec<UnitId>> {
    let mut groups: BTreeMap<_, Vec<UnitId>> = BTreeMap::new();
    for (&unit, Unprovided { users, tool }) in &demand.unprovided {
        let is_file = dependencies.units[unit].extent == Extent::File;
        groups.entry((&users[..], *tool, is_file)).or_default().push(unit);
    }
    groups
}

fn group_name(dependencies: &Dependencies<'_>, tool: Tool, group: &[UnitId]) -> String {
    let members: BTreeSet<UnitId> = group.iter().copied().collect();
    let inner = group.iter().flat_map(|&unit| &dependencies.outgoing[unit]);
    let inner: BTreeSet<UnitId> = inner.map(|&edge| dependencies.edges[edge].to).collect();
    // The one that leads to the others says most about the group.
    let first = &dependencies.units[*members.difference(&inner).next().unwrap_or(&group[0])];
    let name = |path| file_name(path).trim_start_matches('.');
    let plural = if group.len() == 1 { "" } else { "s" };
    match (first.extent, tool) {
        (Extent::File, Tool::AzureTemplates) => {
            let name = name(&first.path);
            format!("{}-template{plural}", name.rsplit_once('.').map_or(name, |(stem, _)| stem))
        }
        (Extent::File, _) if group.len() == 1 => name(&first.path).to_owned(),
        (Extent::File, _) => {
            let folders = group.iter().map(|&unit| parent(&dependencies.units[unit].path));
            let folder = name(folders.reduce(common_folder).unwrap_or_default());
            let tool = format!("{tool:?}").to_lowercase();
            format!("{folder}-{tool}-files").trim_start_matches('-').to_owned()
        }
        _ => {
            let mut names = first.path.rsplit('/').map(name);
            let telling = names.find(|name| !["", "src", "lib", "include"].contains(name));
            let suffix = if group.len() == 1 { "" } else { "-and-others" };
            format!("{}{suffix}", telling.unwrap_or("root"))
        }
    }
}

fn unused_name(wanted: &str, taken: &mut HashSet<String>) -> String {
    let wanted = shorten(&printable(wanted), MAX_NAME_BYTES).trim().to_owned();
    let numbered = (2_usize..).map(|number| format!("{wanted}-shared-{number}"));
    let mut choices = [wanted.clone(), format!("{wanted}-shared")].into_iter().chain(numbered);
    choices.find(|name| !name.is_empty() && taken.insert(name.clone())).unwrap_or_default()
}

fn addition(growth: &Growth, needs: &[&str], names: &[String]) -> Addition {
    let uses = growth.uses.iter().map(|(&id, is_guess)| (&names[id], is_guess));
    let uses: BTreeMap<_, _> = uses.filter(|(name, _)| !needs.contains(&name.as_str())).collect();
    let all = || uses.iter().map(|(name, is_guess)| (*name, *is_guess)).chain(&growth.paths);
    let guessed = Vec::from_iter(all().filter(|(_, is_guess)| **is_guess).map(|(text, _)| text));
    let comment = (!guessed.is_empty()).then(|| {
        let texts = guessed.iter().map(|text| printable(text).into_owned());
        format!("a guess from CMake files: {}", some_of(texts, 5, guessed.len()))
    });
    Addition {
        paths: growth.paths.keys().cloned().collect(),
        uses: uses.into_keys().cloned().collect(),
        comment,
    }
}
