//! One pipeline, drafted as one component.

use std::collections::BTreeMap;

use super::conditions::{Conditions, pushed_branches};
use super::trigger_paths::DraftPaths;
use crate::catalog::{AzureTrigger, BranchFilter, Catalog, RepoPipeline};
use crate::changes::Changes;
use crate::matcher::exactly;
use crate::rules::{Event, Pipeline};

#[derive(Debug, Default)]
pub struct DraftComponent {
    pub name: String,
    pub paths: Vec<String>,
    pub pipeline: Option<Pipeline>,
    pub uses: Vec<String>,
    /// By a pipeline resource's alias, a component's name.
    pub artifacts_from: BTreeMap<String, String>,
    pub when: Option<Conditions>,
    pub runs_as_event: bool,
    pub disabled: Option<String>,
    pub comments: Vec<DraftComment>,
    /// The doubts that are known changes of behaviour, which the summary repeats.
    pub differences: Vec<&'static str>,
    /// What to change in the pipeline, or in Azure, before the draft is merged.
    pub edits: Vec<String>,
}

/// The key of a component that a comment stands above.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DraftKey {
    Paths,
    Pipeline,
    Uses,
    ArtifactsFrom,
    When,
    RunAs,
}

#[derive(Debug, PartialEq)]
pub struct DraftComment {
    pub key: DraftKey,
    pub text: String,
    /// Whether the user should check it, or only know it.
    pub is_doubt: bool,
}

impl DraftComponent {
    /// `dispatched_pushes` are the branches on whose pushes the drafted workflow starts.
    pub fn new(
        catalog: &Catalog,
        pipeline: &RepoPipeline,
        files: &Changes,
        dispatched_pushes: &[String],
    ) -> Self {
        let mut component = Self::named_after(pipeline);
        let mut push = &pipeline.push;
        let mut pr = &pipeline.pull_request;
        if catalog.has_unlikely_pr(pipeline) {
            pr = &AzureTrigger::Off { line: None };
            component.differ("it deploys and has no `pr` key, so it was taken not to run for pull requests: add them if it does");
        }
        let mut paths = DraftPaths::new(push, pr, files);
        component.when = Conditions::new(push, pr);

        let gains_branches = component.when.as_ref().zip(pushed_branches(push));
        let dispatched = BranchFilter { include: dispatched_pushes.to_vec(), exclude: Vec::new() };
        let gains_branches = gains_branches
            .is_some_and(|(when, pushed)| when.branches.exceeds(&pushed, &dispatched));
        let gains_pushes = gains_branches || paths.widens_pushes && pushed_branches(push).is_some();
        // A pipeline that reads the run's reason often does so to publish on pushes alone.
        let may_deploy = pipeline.deploys.as_ref().or(pipeline.reads_context.as_ref());
        let may_deploy = may_deploy.or(pipeline.foreign_template.as_ref());
        if let Some(sign) = may_deploy.filter(|_| gains_pushes) {
            // One component has one set of filters, and no deployment may get wider ones.
            push = &AzureTrigger::Off { line: None };
            if pr.filters().is_some() {
                paths = DraftPaths::new(push, pr, files);
            }
            component.when = Conditions::new(push, pr);
            let text = format!(
                "it may deploy ({sign}), and would get more pushes here, so those stay with its own `trigger`"
            );
            component.doubt(DraftKey::When, text);
        }

        for (line, text) in paths.doubts {
            let line = line.map(|line| format!("line {line}: ")).unwrap_or_default();
            component.doubt(DraftKey::Paths, line + &text);
        }
        let own = std::mem::replace(&mut component.paths, paths.patterns);
        component.paths.retain(|pattern| !own.contains(pattern));
        component.paths.extend(own);
        if let (Some(pushed), Some(targets)) = (pushed_branches(push), pr.branches())
            && !pushed.is_same_as(&targets)
        {
            let text = "`trigger` and `pr` have different branches; it runs for those of both";
            component.differ(text);
        }
        if matches!(pr, AzureTrigger::Implied) && pipeline.definition.is_none() {
            component.differ("without a `pr` key it runs for pull requests, unless Azure's web editor has that off: then take them out");
        }
        if component.when.is_none() {
            component.disabled = Some("no pull request or push to a branch starts it".to_owned());
        }
        component
    }

    /// With its own file and its pipeline, and nothing that its triggers say.
    pub fn named_after(pipeline: &RepoPipeline) -> Self {
        let mut component = Self {
            name: pipeline.name.clone(),
            paths: pipeline.file.iter().map(|file| exactly(file)).collect(),
            pipeline: Some(match &pipeline.definition {
                Some(definition) => Pipeline::Id(definition.id),
                None => Pipeline::Name(pipeline.name.clone()),
            }),
            ..Self::default()
        };
        if let Some(definition) = &pipeline.definition {
            component.explain(DraftKey::Pipeline, format!("{} in Azure", definition.name));
        }
        component
    }

    /// A manual run would take paths that no pull request or push took before.
    pub fn choose_run_as(&mut self, pipeline: &RepoPipeline) {
        let signs = [
            (&pipeline.reads_context, "reads the run's reason or pull request"),
            (&pipeline.deploys, "deploys"),
            (&pipeline.foreign_template, "includes a template that could not be searched"),
        ];
        let first = signs.into_iter().find_map(|(location, sign)| Some((location.as_ref()?, sign)));
        if let Some((location, sign)) = first.filter(|_| self.artifacts_from.is_empty()) {
            self.runs_as_event = true;
            self.explain(DraftKey::RunAs, format!("{location} {sign}"));
        }
    }

    pub fn runs_on(&self, event: Event) -> bool {
        self.disabled.is_none() && self.when.as_ref().is_some_and(|when| when.has(event))
    }

    pub fn doubt(&mut self, key: DraftKey, text: impl Into<String>) {
        self.comment(DraftComment { key, text: text.into(), is_doubt: true });
    }

    /// Says how it runs otherwise than in Azure.
    pub fn differ(&mut self, difference: &'static str) {
        self.doubt(DraftKey::When, difference);
        self.differences.push(difference);
    }

    pub fn explain(&mut self, key: DraftKey, text: impl Into<String>) {
        self.comment(DraftComment { key, text: text.into(), is_doubt: false });
    }

    fn comment(&mut self, comment: DraftComment) {
        if !self.comments.contains(&comment) {
            self.comments.push(comment);
        }
    }
}
