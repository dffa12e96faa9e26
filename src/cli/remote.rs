//! Which repository on GitHub a checkout belongs to.

use url::Url;

use crate::git::Git;

/// Where a repository lies.
#[derive(Debug, PartialEq)]
pub struct Address {
    /// The scheme, host and port of its pages.
    pub site: String,
    /// `owner/name`.
    pub repository: String,
}

/// Those of the remotes: `upstream` first, then `origin`, then the others.
pub fn addresses(git: &Git) -> Vec<Address> {
    let address_of = |name: &String| address(&git.line(&["remote", "get-url", "--", name]).ok()?);
    git.remotes().iter().filter_map(address_of).collect()
}

/// From a repository's page, or from any form of a git remote.
pub fn address(text: &str) -> Option<Address> {
    let url = match text.split_once(':') {
        Some((_, rest)) if rest.starts_with("//") => Url::parse(text),
        Some((host, path)) => Url::parse(&format!("ssh://{host}/{path}")),
        None => Url::parse(&format!("https://{text}")),
    };
    let url = url.ok()?;
    let site = match url.scheme() {
        "https" | "http" => {
            url.origin().ascii_serialization().replace("://www.github.com", "://github.com")
        }
        _ => format!("https://{}", url.host_str()?),
    };
    let [owner, name] = Vec::from_iter(url.path_segments()?.filter(|part| !part.is_empty()))[..]
    else {
        return None;
    };
    Some(Address { site, repository: format!("{owner}/{}", name.trim_end_matches(".git")) })
}
