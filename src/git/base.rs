//! Which branch a checkout's pull requests go to.

use std::collections::BTreeMap;

use super::command::Git;
use crate::error::Result;

const USUAL_NAMES: [&str; 4] = ["main", "master", "develop", "trunk"];

pub struct Branch {
    /// In full, such as `refs/remotes/origin/main`, so that no tag can be mistaken for it.
    pub revision: String,
    /// Without its remote, as the rules know it.
    pub name: String,
}

/// The default branch's own name, such as `main`, if it can be told.
pub fn default_branch(git: &Git) -> Option<String> {
    Some(default_base(git).ok()??.name)
}

/// The default branch on the likeliest remote, or else the local one.
pub fn default_base(git: &Git) -> Result<Option<Branch>> {
    let format = "--format=%(refname) %(symref) %(upstream)";
    let listing = git.run(&["for-each-ref", format, "refs/heads", "refs/remotes"])?;
    let listing = String::from_utf8_lossy(&listing);
    // By ref, what a remote's HEAD points to, or what a local branch tracks.
    let refs: BTreeMap<&str, &str> = listing
        .lines()
        .filter_map(|line| line.split_once(' ').map(|(name, leads_to)| (name, leads_to.trim())))
        .collect();
    let remotes = git.remotes();
    let head_of = |remote: &str| {
        let prefix = format!("refs/remotes/{remote}/");
        refs.get(&*format!("{prefix}HEAD"))?.strip_prefix(&prefix)
    };
    // A remote that was added later has no HEAD, and a fork has its parent's default branch.
    let configured = git.answer(&["config", "init.defaultBranch"])?;
    let names = remotes.iter().filter_map(|remote| head_of(remote));
    let names = Vec::from_iter(names.chain(USUAL_NAMES).chain(configured.as_deref()));
    let first_in = |place: &str, own: Option<&str>| {
        let branch = |name: &str| Branch { revision: format!("{place}/{name}"), name: name.into() };
        let mut branches = own.into_iter().chain(names.iter().copied()).map(branch);
        branches.find(|branch| refs.contains_key(&*branch.revision))
    };

    let current = git.answer(&["symbolic-ref", "--quiet", "HEAD"])?.unwrap_or_default();
    let chosen = git.answer(&["config", "--get-regexp", r"^remote\..*\.gh-resolved$", "^base$"])?;
    let candidates = remotes.iter().filter_map(|remote| {
        let branch = first_in(&format!("refs/remotes/{remote}"), head_of(remote))?;
        let tracks_it = |local: &str| refs.get(local) == Some(&&*branch.revision);
        let is_tracked = tracks_it(&current) || tracks_it(&format!("refs/heads/{}", branch.name));
        let setting = format!("remote.{remote}.gh-resolved ");
        // In a fork, `origin` is the user's own copy, which may be stale or hold the change itself.
        let signs = [
            chosen.as_ref().is_some_and(|it| it.lines().any(|line| line.starts_with(&setting))),
            remote == "upstream",
            remote != "origin" && is_tracked,
        ];
        Some((signs.map(|holds| !holds), branch))
    });
    let likeliest = candidates.min_by_key(|(doubts, _)| *doubts).map(|(_, branch)| branch);
    Ok(likeliest.or_else(|| first_in("refs/heads", None)))
}

/// The own name of the branch that a revision names, if it names one.
pub fn branch_named(git: &Git, revision: &str) -> Option<String> {
    let revision = git.qualified(revision).ok()?;
    let arguments =
        ["rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", &revision];
    let full = git.line(&arguments).ok()?;
    let places = git.remotes().into_iter().map(|remote| format!("refs/remotes/{remote}/"));
    let mut places = places.chain(["refs/heads/".to_owned()]);
    places.find_map(|place| full.strip_prefix(&place).map(str::to_owned))
}

/// A branch's own name, without `refs/heads/` or a usual remote.
pub fn short_branch(revision: &str) -> &str {
    let prefixes = ["refs/heads/", "origin/", "upstream/"];
    prefixes.iter().find_map(|prefix| revision.strip_prefix(prefix)).unwrap_or(revision)
}
