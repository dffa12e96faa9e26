//! `plan --pr`: a pull request's changes, read from GitHub.

use futures_util::future::try_join;
use url::Url;

use super::files::{RulesFile, RulesOption};
use super::remote::{self, Address, address};
use super::source::ChangeSource;
use crate::error::{Error, Result, optional};
use crate::git::Git;
use crate::github::{GitHub, GitHubCredential, RulesAt};
use crate::native;
use crate::net::{Audience, Base, Net};
use crate::rules;
use crate::text::quoted;

fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Uses the local rules, so that an edit can be tried on a real change, unless the change has an edit of its own.
pub(super) fn read(argument: &str, option: &RulesOption) -> Result<(RulesFile, ChangeSource)> {
    let (address, number) = locate(argument)?;
    let local = option.find()?;
    let (api, token_variables) = api_of(&address.site);
    native::block_on(Audience::Person, async |host| {
        let net = Net::for_terminal(host);
        let token = token_variables.iter().find_map(|&name| Some((name, variable(name)?)));
        let credential = match token {
            Some((name, token)) => GitHubCredential::token(&net, name, &token)?,
            None => GitHubCredential::Anonymous,
        };
        let github =
            GitHub::new(net, Base::parse("GITHUB_API_URL", &api)?, &address.repository, credential);
        let pull = optional(github.repository.pull(number).await)?.ok_or_else(|| {
            let repository = quoted(&address.repository);
            let variable = token_variables[0];
            Error::Input(format!(
                "{repository} has no pull request {number}; if it is private, set {variable}"
            ))
        })?;
        // An open pull request's recorded base can be older than what it has merged in.
        let tip = match pull.is_open() {
            true => github.repository.tip(&format!("refs/heads/{}", pull.base.branch)).await?,
            false => None,
        };
        let diff =
            github.diff.since_fork(&tip.unwrap_or(pull.base.sha.clone()), &pull.head.sha).await?;
        let local_path = local.as_ref().and_then(|file| file.paths.first()).cloned();
        let path = local_path.as_deref().unwrap_or(rules::DEFAULT_PATH);
        let read_at = |commit| github.repository.rules_file(path, commit);
        let (old, new) = try_join(read_at(&diff.base), read_at(&pull.head.sha)).await?;
        let versions = [
            RulesAt { commit: &diff.base, bytes: old.as_ref() },
            RulesAt { commit: &pull.head.sha, bytes: new.as_ref() },
        ];
        let edited_paths = github.edited_rules_paths(path, &diff.changes, versions).await?;
        let brings_rules = option.rules.is_none() && edited_paths.is_some();
        let file = match local.filter(|_| !brings_rules) {
            Some(file) => file,
            None => {
                let bytes = new.ok_or_else(|| {
                    Error::Input(format!("the pull request has no {path}; use --rules"))
                })?;
                RulesFile::at_default_path(&bytes, vec![path.to_owned()])?
            }
        };
        let edited_paths = edited_paths.filter(|_| !file.paths.is_empty());
        let source = ChangeSource {
            changes: Some(diff.changes),
            earlier_rules: edited_paths.as_ref().and(old).map(Vec::from),
            more_rules_paths: edited_paths.unwrap_or_default(),
            comparison: None,
            labels: pull.labels(),
            branch: Some(pull.trunk().to_owned()),
        };
        Ok((file, source))
    })
}

/// The API's address, and the variables whose token may go there. As with `gh`, a pasted URL gets no other site's token.
fn api_of(site: &str) -> (String, &'static [&'static str]) {
    const HOME: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];
    const ANY: [&str; 4] =
        ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"];
    let host = site.split_once("://").map_or(site, |(_, host)| host);
    let is_site =
        |url: &String| Url::parse(url).is_ok_and(|url| url.origin().ascii_serialization() == site);
    match variable("GITHUB_API_URL") {
        Some(api)
            if is_site(&api) || variable("GITHUB_SERVER_URL").as_ref().is_some_and(is_site) =>
        {
            (api, &HOME)
        }
        _ if host == "github.com" => ("https://api.github.com".to_owned(), &HOME),
        _ if host.ends_with(".ghe.com") => (format!("https://api.{host}"), &HOME),
        _ if variable("GH_HOST").as_deref() == Some(host) || is_this_machine(site) => {
            (format!("{site}/api/v3"), &ANY)
        }
        _ => (format!("{site}/api/v3"), &ANY[..2]),
    }
}

fn is_this_machine(site: &str) -> bool {
    Url::parse(site)
        .is_ok_and(|url| matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")))
}

fn locate(argument: &str) -> Result<(Address, u64)> {
    let Ok(number) = argument.trim().trim_start_matches('#').parse() else {
        let from_url = |(page, rest): (&str, &str)| {
            Some((address(page)?, rest.split(['/', '?', '#']).next()?.parse().ok()?))
        };
        return argument.trim().rsplit_once("/pull/").and_then(from_url).ok_or_else(|| {
            Error::Input(format!(
                "{} is not a pull request; give its number, or its URL as the browser shows it",
                quoted(argument)
            ))
        });
    };
    let named = variable("GH_REPO").or_else(|| variable("GITHUB_REPOSITORY")).and_then(|name| {
        let site = variable("GITHUB_SERVER_URL")
            .or_else(|| variable("GH_HOST").map(|host| format!("https://{host}")));
        let site = site.or_else(|| {
            Some(
                Url::parse(&variable("GITHUB_API_URL")?)
                    .ok()?
                    .origin()
                    .ascii_serialization()
                    .replace("://api.", "://"),
            )
        });
        match name.matches('/').count() {
            1 => address(&format!(
                "{}/{name}",
                site.as_deref().unwrap_or("https://github.com").trim_end_matches('/')
            )),
            _ => address(&name),
        }
    });
    let found = named.or_else(|| remote::addresses(&Git::discover()?).into_iter().next());
    Ok((
        found.ok_or_else(|| {
            Error::Input(
                "the repository cannot be told from a git remote; give the pull request's URL"
                    .into(),
            )
        })?,
        number,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_a_remote_names_the_same_repository() {
        for remote in [
            "git@github.com:a/b.git",
            "ssh://git@github.com:22/a/b",
            "https://me:pw@github.com/a/b.git/",
            "github.com/a/b",
        ] {
            let expected = Address { site: "https://github.com".into(), repository: "a/b".into() };
            assert_eq!(address(remote), Some(expected), "{remote}");
        }
        assert_eq!(locate("https://github.com/a/b/pull/12/files?w=1").unwrap().1, 12);
        assert!(locate("https://github.com/a/b/issues/12").is_err());
    }
}
