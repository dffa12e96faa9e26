//! Where a pipeline and its component's rules disagree.

use super::dispatched_events::DispatchedEvents;
use super::pipeline_files::{PipelineFiles, azure_pipeline};
use crate::catalog::{AzureTrigger, Catalog, PipelineResource, ProjectPipeline, RepoPipeline};
use crate::rules::{Component, Event, Pipeline, Rules, RunAs, StartedBy};
use crate::text::quoted;

pub struct PipelineAudit<'a> {
    pub rules: &'a Rules,
    pub catalog: &'a Catalog,
    pub files: &'a PipelineFiles,
    pub dispatched: DispatchedEvents,
}

fn may_run_on(component: &Component, event: Event) -> bool {
    component.when.events().is_empty() || component.when.events().contains(&event)
}

impl PipelineAudit<'_> {
    /// One line each, with the place, the harm and the fix.
    pub fn findings(&self) -> Vec<String> {
        let mut findings = Vec::new();
        for (component, position) in self.rules.components.iter().zip(&self.files.of_component) {
            let Some(pipeline) = position.map(|position| &self.catalog.pipelines[position]) else {
                continue;
            };
            match component.started_by {
                _ if component.disabled.is_some() => continue,
                StartedBy::Dispatcher => {
                    findings.extend(self.triggers_left_on(component, pipeline))
                }
                StartedBy::Azure => findings.extend(triggers_turned_off(component, pipeline)),
            }
            findings.extend(missing_context(component, pipeline));
            for resource in &pipeline.resources {
                findings.extend(self.resource_faults(component, resource));
            }
            findings.extend(unknown_aliases(component, pipeline));
        }
        findings.extend(self.files.without_component.iter().map(|&position| {
            let pipeline = &self.catalog.pipelines[position];
            let in_azure = pipeline.definition.as_ref();
            let name = in_azure.map(|it| format!(" {} (id {})", quoted(&it.name), it.id));
            format!(
                "{}: no component has this pipeline{}, so the gate does not wait for it; add one, which may be `disabled`",
                pipeline.at(None),
                name.unwrap_or_default()
            )
        }));
        findings
    }

    fn triggers_left_on(&self, component: &Component, pipeline: &RepoPipeline) -> Vec<String> {
        let doubles_pushes = pipeline.push.branches().is_some_and(|branches| {
            let (others, queues) = branches.without_merge_queue();
            let takes_queues = queues.is_some() || branches.admits_merge_queue();
            self.dispatched.pushes && may_run_on(component, Event::Push) && !others.is_empty()
                || self.dispatched.merge_groups
                    && may_run_on(component, Event::MergeGroup)
                    && takes_queues
        });
        let triggers = [
            ("pr", &pipeline.pull_request, may_run_on(component, Event::PullRequest)),
            ("trigger", &pipeline.push, doubles_pushes),
        ];
        let finding = |(key, trigger, is_dispatched): (&str, &AzureTrigger, bool)| {
            let fix = trigger.how_to_turn_off(key).filter(|_| is_dispatched)?;
            Some(format!(
                "{}: `{key}` is on and the dispatcher starts {} too, so it runs twice; {fix}, or write `started-by: azure`",
                pipeline.at(trigger.line()),
                quoted(&component.name)
            ))
        };
        triggers.into_iter().filter_map(finding).collect()
    }

    /// The component among its `needs` and `uses` that runs a resource's source.
    fn needed_source<'c>(
        &self,
        component: &'c Component,
        resource: &PipelineResource,
    ) -> Option<&'c str> {
        let runs_source = |id: usize| {
            let bare = |name: &str| name.rsplit(['\\', '/']).next().map(str::to_lowercase);
            let has_its_name = matches!(azure_pipeline(&self.rules.components[id]),
                Some(Pipeline::Name(name)) if bare(name) == bare(&resource.source));
            has_its_name
                || resource.upstream.is_some() && self.files.of_component[id] == resource.upstream
        };
        let mut needs = component.needs.iter().chain(&component.uses).map(String::as_str);
        needs.find(|name| self.rules.id_of(name).is_some_and(runs_source))
    }

    fn resource_faults(&self, component: &Component, resource: &PipelineResource) -> Vec<String> {
        let place = &resource.place;
        let [name, alias] = [&component.name, &resource.alias].map(|it| quoted(it));
        let needed = self.needed_source(component, resource);
        let is_pinned = component.artifacts_from.contains_key(&resource.alias);
        let mut faults = Vec::new();
        // With `needs`, the gate claims to have tested this plan's build, whatever branch the resource names.
        let takes_any_run = component.run_as == RunAs::Manual && !resource.is_filtered;
        if !is_pinned && !resource.has_version && (takes_any_run || needed.is_some()) {
            let pin = format!(
                "`artifacts-from: {{{}: {}}}`",
                resource.alias,
                needed.unwrap_or("COMPONENT")
            );
            let fix = match component.run_as {
                RunAs::Manual => {
                    format!("write {pin}, or give the resource a `version` or a `branch`")
                }
                _ => format!("write {pin}, with `started-by: dispatcher` and `run-as: manual`"),
            };
            faults.push(format!(
                "{place}: the resource {alias} is not pinned, so {name} can pass on the artifacts of other code; {fix}"
            ));
        }
        let is_dispatched = component.started_by == StartedBy::Dispatcher;
        if resource.completion_trigger.is_some() && is_dispatched && (is_pinned || needed.is_some())
        {
            faults.push(format!(
                "{place}: the resource {alias} has a `trigger` and the dispatcher starts {name} too, so it runs twice; remove that `trigger`"
            ));
        }
        faults
    }
}

/// Without `when`, a pipeline is not expected to run for pushes: those are left to Azure either way.
fn triggers_turned_off(component: &Component, pipeline: &RepoPipeline) -> Vec<String> {
    let triggers = [
        (
            ("pr", &pipeline.pull_request, may_run_on(component, Event::PullRequest)),
            "each pull request first waits for a run that never comes",
        ),
        (
            ("trigger", &pipeline.push, component.when.events().contains(&Event::Push)),
            "no push runs it",
        ),
    ];
    let faulty =
        triggers.into_iter().filter(|((_, trigger, is_wanted), _)| *is_wanted && trigger.is_off());
    let findings = faulty.map(|((key, trigger, _), harm)| {
        format!(
            "{}: `{key}` is off but {} has `started-by: azure`, so {harm}; write `started-by: dispatcher`, or narrow `when.events`",
            pipeline.at(trigger.line()),
            quoted(&component.name)
        )
    });
    findings.collect()
}

fn missing_context(component: &Component, pipeline: &RepoPipeline) -> Option<String> {
    let location = pipeline.reads_context.as_ref().filter(|_| component.run_as == RunAs::Manual)?;
    let fix = match component.artifacts_from.is_empty() {
        true => "write `run-as: event`",
        false => {
            "`artifacts-from` rules out `run-as: event`, so pass `${{ event }}` or `${{ pr }}` as a parameter instead"
        }
    };
    Some(format!(
        "{location}: this reads Build.Reason or System.PullRequest, but {} is queued as a manual run; {fix}",
        quoted(&component.name)
    ))
}

fn unknown_aliases(component: &Component, pipeline: &RepoPipeline) -> Vec<String> {
    let is_unknown = |alias: &&String| !pipeline.resources.iter().any(|it| it.alias == **alias);
    let findings = component.artifacts_from.keys().filter(is_unknown).map(|alias| {
        format!(
            "{}: {} pins {}, which is not among this file's `resources.pipelines`; correct its `artifacts-from`",
            pipeline.at(None),
            quoted(&component.name),
            quoted(alias)
        )
    });
    findings.collect()
}

/// Azure reports a queued run on the commit that it built, and GitHub then judges that commit and not the head.
pub fn reported_statuses(rules: &Rules, project: &[ProjectPipeline]) -> Vec<String> {
    let queued = rules.components.iter().filter(|component| {
        component.started_by == StartedBy::Dispatcher
            && component.disabled.is_none()
            && may_run_on(component, Event::PullRequest)
    });
    let queued = Vec::from_iter(queued.filter_map(azure_pipeline));
    let reporting =
        project.iter().filter(|it| it.reports_status && queued.iter().any(|own| it.is(own)));
    let findings = reporting.map(|pipeline| {
        format!(
            "{} (id {}) reports its status on the test merge, where it can hide the gate; turn off \"Report build status\" in its settings",
            quoted(&pipeline.name),
            pipeline.id
        )
    });
    findings.collect()
}
