//! Pipeline resources and their completion triggers, turned into `artifacts-from`.
//!
//! `needs` alone would not do: in a run that we queue, a resource that is not pinned is the newest
//! run of any branch, and the gate would pass on other code's artifacts.

use super::conditions::{ALL_EVENTS, Conditions};
use super::draft_component::{DraftComponent, DraftKey};
use crate::catalog::{AzureTrigger, BranchFilter, PipelineResource, RepoPipeline};
use crate::graph::{EdgeKind, Graph};
use crate::rules::{Event, Pipeline};
use crate::text::quoted;

/// `components` are in the order of `pipelines`.
pub fn pin_resources(pipelines: &[RepoPipeline], components: &mut [DraftComponent]) {
    let mut is_settled = vec![false; pipelines.len()];
    // An upstream's conditions must be final before others are fitted into them.
    for own in upstream_first(pipelines) {
        let pipeline = &pipelines[own];
        let mut resources = Vec::from_iter(pipeline.resources.iter().filter(|it| is_wanted(it)));
        // A completion trigger can be all that makes the pipeline run.
        resources.sort_by_key(|resource| resource.completion_trigger.is_none());
        for resource in resources {
            let upstream = resource.upstream.ok_or("no pipeline here is known by that name");
            let pinned = upstream.and_then(|upstream| {
                if !is_settled[upstream] {
                    return Err("that would make a cycle");
                }
                let sides = [own, upstream].map(|it| (&pipelines[it], &components[it]));
                Ok((upstream, conditions_when_pinned(resource, sides)?))
            });
            match pinned {
                Ok((upstream, when)) => {
                    if resource.is_upstream_sure && pipeline.definition.is_none() {
                        let name = resource.source.replace('\\', "/");
                        components[upstream].pipeline = Some(Pipeline::Name(name));
                    }
                    let name = components[upstream].name.clone();
                    pin(&mut components[own], pipeline, resource, name, when);
                }
                Err(reason) => leave_to_azure(&mut components[own], resource, Some(reason)),
            }
        }
        is_settled[own] = true;
    }
}

/// Says which run the pipeline downloads when its resource is not pinned.
pub fn leave_to_azure(
    component: &mut DraftComponent,
    resource: &PipelineResource,
    reason: Option<&str>,
) {
    let source = quoted(&resource.source);
    let reason = reason.map(|it| format!(". It is not pinned, as {it}")).unwrap_or_default();
    if resource.completion_trigger.is_none() {
        if component.disabled.is_none() {
            let text = format!("it takes the newest run of {source}, of any branch{reason}");
            component.doubt(DraftKey::ArtifactsFrom, text);
        }
        return;
    }
    let text = format!("Azure still starts it after {source}, outside the gate{reason}");
    component.doubt(DraftKey::ArtifactsFrom, text);
}

/// A resource that names its version or its branch, and starts nothing, is as its author meant it.
fn is_wanted(resource: &PipelineResource) -> bool {
    resource.completion_trigger.is_some() || !resource.has_version && !resource.is_filtered
}

fn upstream_first(pipelines: &[RepoPipeline]) -> Vec<usize> {
    let mut edges = Vec::new();
    for (own, pipeline) in pipelines.iter().enumerate() {
        let upstreams =
            pipeline.resources.iter().filter(|it| is_wanted(it)).flat_map(|it| it.upstream);
        edges.extend(upstreams.map(|upstream| (upstream, own, EdgeKind::Needs)));
    }
    loop {
        match Graph::new(pipelines.len(), edges.iter().copied()) {
            Ok(graph) => return graph.order().to_vec(),
            Err(cycle) => {
                let [own, upstream, ..] = cycle[..] else { return Vec::new() };
                edges.retain(|&edge| edge != (upstream, own, EdgeKind::Needs));
            }
        }
    }
}

/// Whether only completion triggers are written in its file.
fn only_follows(pipeline: &RepoPipeline) -> bool {
    pipeline.push.filters().or(pipeline.pull_request.filters()).is_none()
        && pipeline.resources.iter().any(|resource| resource.completion_trigger.is_some())
}

/// The `when` under which the upstream runs whenever this pipeline does, or why there is none.
fn conditions_when_pinned(
    resource: &PipelineResource,
    [(pipeline, component), (source, upstream)]: [(&RepoPipeline, &DraftComponent); 2],
) -> Result<Conditions, &'static str> {
    const APART: &str = "the two do not run for the same events and branches";
    let is_following = only_follows(pipeline);
    if pipeline.stopped().is_some() {
        return Err("this pipeline takes no runs");
    } else if pipeline.reads_context.is_some() {
        return Err("only a manual run can be, and this pipeline reads the run's reason");
    } else if pipeline.foreign_template.is_some() {
        return Err(
            "only a manual run can be, and a template that could not be searched may release in one",
        );
    } else if resource.trigger_has_conditions {
        return Err("its trigger asks for tags or stages");
    } else if source.deploys.is_some() {
        return Err("that one deploys, and would run whenever this does");
    }
    let theirs = upstream.when.as_ref().filter(|_| upstream.disabled.is_none()).ok_or(APART)?;
    let own = component.when.as_ref().filter(|_| component.disabled.is_none());
    if let Some(branches) = resource.completion_trigger.as_ref().filter(|_| is_following) {
        // A pull request's run is on no branch, so only a trigger without a filter follows it.
        let is_open = *branches == BranchFilter::default() && pipeline.deploys.is_none();
        let events = if is_open { ALL_EVENTS.to_vec() } else { vec![Event::Push] };
        let followed = Conditions { events, branches: branches.clone() }.within(theirs);
        return match own.filter(|_| !component.artifacts_from.is_empty()) {
            Some(earlier) => followed.and_then(|it| it.within(earlier)).ok_or(APART),
            None => followed.ok_or(APART),
        };
    }
    let own = own.ok_or(APART)?;
    let both = own.within(theirs).ok_or(APART)?;
    // What the file only implies may be left to Azure. What it spells out must still run.
    let may_drop =
        |event| event != Event::PullRequest && matches!(pipeline.push, AzureTrigger::Implied);
    let keeps_events = own.events.iter().all(|&event| both.has(event) || may_drop(event));
    (keeps_events && both.branches == own.branches).then_some(both).ok_or(APART)
}

fn pin(
    component: &mut DraftComponent,
    pipeline: &RepoPipeline,
    resource: &PipelineResource,
    upstream: String,
    when: Conditions,
) {
    if only_follows(pipeline) && component.artifacts_from.is_empty() {
        let mut comments = std::mem::take(&mut component.comments);
        comments.retain(|comment| comment.key == DraftKey::ArtifactsFrom);
        *component = DraftComponent::named_after(pipeline);
        component.comments.extend(comments);
    }
    if !resource.is_upstream_sure {
        let project = resource.project.as_ref().map(|it| format!(" of the project {}", quoted(it)));
        let source = quoted(&resource.source) + &project.unwrap_or_default();
        let text = format!("the pipeline {source} was taken to be {}", quoted(&upstream));
        component.doubt(DraftKey::ArtifactsFrom, text);
    }
    if resource.completion_trigger.is_some() {
        let alias = quoted(&resource.alias);
        component.edits.push(format!("remove the `trigger` of the resource {alias}"));
    }
    component.artifacts_from.insert(resource.alias.clone(), upstream);
    component.when = Some(when);
}
