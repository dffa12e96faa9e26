//! Finding runs without their ids: by ref, by the sweep's tag, or by a link.

use futures_util::future::try_join;
use jiff::Timestamp;
use url::Url;

use super::build::Build;
use super::builds::Builds;
use crate::error::{Error, Result};
use crate::gate::{Found, Mark, ObservedRun, Origin, Subject};
use crate::net::{Base, Call, together};
use crate::systems::system::Search;
use crate::time::{HOUR, earlier};

const PAGE: u32 = 500;

/// The GitHub repository whose runs we look for.
pub struct HostedRepository {
    /// `owner/name`.
    pub name: String,
    pub page: Base,
}

impl HostedRepository {
    /// Azure refuses a repository's id without its type.
    fn filter(&self, call: Call) -> Call {
        let is_public_site = self.page.url().host_str() == Some("github.com");
        let kind = if is_public_site { "GitHub" } else { "GitHubEnterprise" };
        call.query("repositoryType", kind).query("repositoryId", &self.name)
    }
}

pub async fn find(
    builds: &Builds,
    repository: &HostedRepository,
    search: &Search<'_>,
) -> Result<Found> {
    let found = match search.subject {
        Some(subject) => of_subject(builds, subject, search.since).await,
        None => of_any_gate(builds, search.triggered.then_some(repository)).await,
    };
    found.map_err(|error| match error {
        Error::Refused { message, .. } => Error::Credential(format!(
            "the builds of `azure-devops-project-url` cannot be listed ({message}); check the address, and that the credential may view builds"
        )),
        other => other,
    })
}

async fn of_subject(builds: &Builds, subject: &Subject, since: Timestamp) -> Result<Found> {
    let call = builds.newest_first().query("$top", PAGE).query("branchName", &subject.git_ref);
    let mut listed = match subject.origin {
        // The ref is its own, and any of its runs may matter. A branch has years of them.
        Origin::PullRequest(_) | Origin::MergeGroup => builds.client.list(call, |_| false).await?,
        _ => builds.client.list_since(call, since, Build::queued).await?,
    };
    listed.retain(|build| build.source_branch.as_ref() == Some(&subject.git_ref));
    together(10, listed.iter().map(|build| mend(builds, subject, build))).await;
    let triggered = |build: &Build| {
        let key = match subject.origin {
            Origin::PullRequest(_) => build.triggering_subject()?.key(),
            Origin::MergeGroup | Origin::Push if build.pushed_commit()? == subject.head => {
                subject.key()
            }
            _ => return None,
        };
        builds.triggered_for(key, build)
    };
    Ok(Found {
        ours: listed.iter().filter_map(|build| builds.recognise(build)).collect(),
        unmarked: listed.iter().filter_map(|build| builds.unmarked(build)).collect(),
        triggered: listed.iter().filter_map(triggered).collect(),
    })
}

/// Does for a run of ours what the reply to its start would have led to, had it not been lost.
async fn mend(builds: &Builds, subject: &Subject, build: &Build) {
    let Some(mark) = builds.mark_of(build) else { return };
    if builds.is_void(build) {
        if build.is_going() {
            builds.discard(build.id).await;
        }
    } else if mark.key == subject.key()
        && Mark::from_tags(builds.scope, build.tags()).is_none()
        && builds.tags.written_on(build.id).is_empty()
    {
        let labels = Vec::from_iter(build.labels().map(str::to_owned));
        builds
            .tags
            .put(build.id, builds.tags.of_new_run(&mark.with_tags(builds.scope, &labels)))
            .await;
    }
}

/// With `repository`, also Azure's own runs for it that are going or have just ended.
async fn of_any_gate(builds: &Builds, repository: Option<&HostedRepository>) -> Result<Found> {
    let client = &builds.client;
    let tagged =
        builds.newest_first().query("$top", PAGE).query("tagFilters", builds.scope.open_tag());
    let tagged = client.list::<Build>(tagged.query("deletedFilter", "includeDeleted"), |_| false);
    let recent = async {
        let Some(repository) = repository else { return Ok(Vec::new()) };
        let going = repository.filter(builds.newest_first()).query("$top", PAGE);
        let going = going.query("statusFilter", "notStarted,postponed,inProgress,cancelling");
        // The order also picks the time that `minTime` is compared with.
        let ended = repository.filter(Call::get(client.at("build/builds"))).query("$top", PAGE);
        let ended =
            ended.query("queryOrder", "finishTimeDescending").query("statusFilter", "completed");
        // In this order, so that a run that ends meanwhile is in one of the lists.
        let mut recent: Vec<Build> = client.list(going, |_| false).await?;
        let ended = client
            .list_since(ended, earlier(client.net().now(), 2 * HOUR), Build::finished)
            .await?;
        recent.retain(|build| !ended.iter().any(|it| it.id == build.id));
        recent.extend(ended);
        Ok(recent)
    };
    let (tagged, recent) = try_join(tagged, recent).await?;
    Ok(Found {
        ours: tagged.iter().filter_map(|build| builds.recognise(build)).collect(),
        triggered: recent.iter().filter_map(|build| triggered(builds, build)).collect(),
        ..Found::default()
    })
}

fn triggered(builds: &Builds, build: &Build) -> Option<ObservedRun> {
    builds.triggered_for(build.triggering_subject()?.key(), build)
}

/// Only the number is taken from the link. The run is read from our own project.
pub async fn identify(
    builds: &Builds,
    repository: &HostedRepository,
    link: &str,
) -> Result<Option<ObservedRun>> {
    let link = Url::parse(link).ok().filter(|link| builds.client.is_in_organisation(link));
    let id = link
        .and_then(|link| link.query_pairs().find(|(name, _)| name == "buildId")?.1.parse().ok());
    let Some(id) = id else { return Ok(None) };
    let Some(build) = builds.get(id).await? else { return Ok(None) };
    // A push's gate waits for such a run if it takes its artifacts.
    let for_push = || builds.triggered_for(build.pushed_subject()?.key(), &build);
    let own_trigger = || {
        triggered(builds, &build)
            .or_else(for_push)
            .filter(|_| build.is_of_repository(&repository.name))
    };
    Ok(builds.recognise(&build).or_else(own_trigger))
}
