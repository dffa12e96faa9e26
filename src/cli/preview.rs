//! `validate` against Azure: whether each run would be accepted. Nothing is queued.

use std::collections::BTreeMap;
use std::fmt::Write;

use indicatif::{ProgressBar, ProgressFinish};

use crate::error::{Error, Result};
use crate::git::{Git, short_branch};
use crate::native;
use crate::net::{Audience, Net, together};
use crate::report::terminal::{BAD, GOOD};
use crate::rules::{Event, Job, Pipeline, Placeholder, Rules, filled};
use crate::systems::azure::{self, AzureClient, AzureCredential, Pipelines};
use crate::text::{count, printable, shorten, some_of};

const TOKEN_VARIABLE: &str = "AZURE_DEVOPS_EXT_PAT";
const AT_ONCE: usize = 4;

/// What a run would send.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Sample<'a> {
    pipeline: &'a Pipeline,
    parameters: BTreeMap<String, String>,
    variables: BTreeMap<String, String>,
}

/// Returns whether Azure would accept every run.
pub fn write_check(out: &mut String, rules: &Rules, project_url: &str) -> Result<bool> {
    let project = azure::project_url("--azure-devops-project-url", project_url.trim())?;
    let token = std::env::var(TOKEN_VARIABLE).unwrap_or_default();
    if token.trim().is_empty() {
        let advice = "set it to a personal access token that may read builds";
        return Err(Error::Input(format!("{TOKEN_VARIABLE} is not set; {advice}")));
    }
    let samples = Vec::from_iter(samples(rules));
    let refusals = native::block_on(Audience::Person, async |host| {
        let net = Net::for_terminal(host);
        let credential = AzureCredential::token(&net, TOKEN_VARIABLE, token.trim());
        let azure = Pipelines::new(AzureClient::new(net, project, credential).into());
        let progress = ProgressBar::new(samples.len() as u64).with_finish(ProgressFinish::AndClear);
        let mut refusals: BTreeMap<(&Pipeline, String), Vec<&String>> = BTreeMap::new();
        // In batches, so that a bad credential or an outage ends it early.
        for batch in samples.chunks(AT_ONCE) {
            let checks =
                batch.iter().map(|(it, _)| azure.check(it.pipeline, &it.parameters, &it.variables));
            for ((sample, runs), answer) in batch.iter().zip(together(AT_ONCE, checks).await) {
                if let Some(reason) = answer? {
                    refusals.entry((sample.pipeline, reason)).or_default().extend(runs);
                }
                progress.inc(1);
            }
        }
        Ok(refusals)
    })?;

    let total = count(samples.iter().map(|(_, runs)| runs.len()).sum(), "run");
    let _ = match refusals.values().map(Vec::len).sum() {
        0 => writeln!(out, "\n{GOOD}Azure would accept {total}{GOOD:#}, which is all of them"),
        refused => writeln!(out, "\n{BAD}Azure would not start {refused} of {total}{BAD:#}"),
    };
    for ((pipeline, reason), runs) in &refusals {
        let names = some_of(runs.iter().map(|name| name.to_string()), 3, runs.len());
        let reason = Vec::from_iter(reason.lines()).join("; ");
        let line =
            format!("{names}, {}: {}", Job::Pipeline((*pipeline).clone()), shorten(&reason, 2000));
        let _ = writeln!(out, "  {}", printable(&line));
    }
    Ok(refusals.is_empty())
}

/// Each distinct request, with the names of the runs that make it.
fn samples(rules: &Rules) -> BTreeMap<Sample<'_>, Vec<String>> {
    let branch = Git::discover().and_then(|git| crate::git::default_branch(&git));
    let stand_in = |placeholder: &Placeholder| {
        Some(match placeholder {
            Placeholder::Commit | Placeholder::Head => "1".repeat(40),
            Placeholder::Target => branch.as_deref().map_or("main", short_branch).to_owned(),
            Placeholder::Event => Event::PullRequest.name().to_owned(),
            _ => "1".to_owned(),
        })
    };
    let mut samples: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for component in rules.components.iter().filter(|component| component.disabled.is_none()) {
        let Some(Job::Pipeline(pipeline)) = &component.job else { continue };
        for row in component.rows() {
            let (parameters, variables) = (
                filled(&component.parameters(row), stand_in),
                filled(&component.variables(row), stand_in),
            );
            let sample = Sample { pipeline, parameters, variables };
            samples.entry(sample).or_default().push(component.run_name(row));
        }
    }
    samples
}
