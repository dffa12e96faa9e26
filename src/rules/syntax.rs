//! The keys of the rules file as written. The reader and the JSON Schema both come from here.

use std::collections::BTreeMap;

use schemars::JsonSchema;

use super::choices::{Reach, Unowned};
use super::event::Event;
use super::failures::Waivers;
use super::start::{RunAs, StartedBy};
use super::values::{self, Read};
use crate::diagnostic::Diagnostic;
use crate::text::{quoted, suggestion};
use crate::yaml::Node;

/// Declares a map with fixed keys. Each field holds the YAML as written; its type is for the schema.
macro_rules! section {
    ($(#[$about:meta])* $name:ident as $title:tt { $($(#[$doc:meta])* $field:ident = $key:tt as $shape:tt,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Default, JsonSchema)]
        #[schemars(rename = $title, deny_unknown_fields)]
        pub struct $name<'a> {
            $($(#[$doc])* #[schemars(rename = $key, with = $shape)] pub $field: Option<&'a Node>,)*
        }

        impl<'a> $name<'a> {
            pub fn read(node: &'a Node) -> Read<Self> {
                let mut section = Self::default();
                for entry in values::map(node, "keys and their values")? {
                    match &*entry.key {
                        $($key => section.$field = Some(&entry.value),)*
                        unknown => {
                            let error = Diagnostic::at(entry.key_span, format!("unknown key {}", quoted(unknown)));
                            return Err(error.help(suggestion(unknown, [$($key),*])));
                        }
                    }
                }
                Ok(section)
            }
        }
    };
}

section! {
    /// Which pipelines a change calls for.
    FileKeys as "Rules" {
        /// The version of this format.
        version = "version" as "Option<Version>",
        /// Patterns for files that select nothing, whatever else matches them.
        ignore = "ignore" as "Option<OneOrMany<Scalar>>",
        /// Patterns for files that select every component.
        run_all = "run-all" as "Option<OneOrMany<Scalar>>",
        /// What a changed file that no rule matches does. The default is skip.
        unowned = "unowned" as "Option<Unowned>",
        /// How many runs of the whole plan may be unfinished at once.
        max_parallel = "max-parallel" as "Option<std::num::NonZeroU32>",
        /// Whether the first failure stops every other run.
        fail_fast = "fail-fast" as "Option<bool>",
        /// The least role that may waive a failed run. The default is none.
        waivers = "waivers" as "Option<Waivers>",
        /// Keys for every component. Parameters and variables merge by key; others are replaced.
        defaults = "defaults" as "Option<ComponentKeys<'static>>",
        /// The components, by name.
        components = "components" as "BTreeMap<String, Option<ComponentKeys<'static>>>",
    }
}

section! {
    /// A node of the graph, with at most one pipeline.
    ComponentKeys as "Component" {
        /// Patterns for the files that change it. `!` subtracts, and the last match wins.
        paths = "paths" as "Option<OneOrMany<Scalar>>",
        /// An Azure pipeline's id, name or folder/name.
        pipeline = "pipeline" as "Option<Scalar>",
        /// A GitHub workflow's file name, instead of a pipeline.
        workflow = "workflow" as "Option<String>",
        /// A Jenkins job's path, instead of a pipeline.
        jenkins = "jenkins" as "Option<String>",
        /// Upstream components: a change there reaches this one, and their runs must pass first.
        needs = "needs" as "Option<OneOrMany<Scalar>>",
        /// Components whose code this one builds from source. A change reaches it, and nothing waits.
        uses = "uses" as "Option<OneOrMany<Scalar>>",
        /// Components whose missing edges `validate` is not to report.
        ignore_uses = "ignore-uses" as "Option<OneOrMany<Scalar>>",
        /// Pins each pipeline resource, by its alias, to this plan's run of a component.
        artifacts_from = "artifacts-from" as "Option<BTreeMap<String, Scalar>>",
        /// Who starts the pipeline: the dispatcher, which is the default, or Azure's own triggers.
        started_by = "started-by" as "Option<StartedBy>",
        /// What a run that the dispatcher queues is told about its cause. The default is manual.
        run_as = "run-as" as "Option<RunAs>",
        /// Downstream components that this pipeline builds in the same run.
        builds = "builds" as "Option<OneOrMany<Scalar>>",
        /// Components to wait for if they run, whatever their result.
        after = "after" as "Option<OneOrMany<Scalar>>",
        /// How far a change in this component reaches. The default is all.
        run_downstream = "run-downstream" as "Option<Reach>",
        /// Which of its needs run whenever it is selected. The default is none.
        run_upstream = "run-upstream" as "Option<Reach>",
        /// Template parameters, Jenkins parameters or workflow inputs.
        parameters = "parameters" as "Option<FreeMap>",
        /// Azure variables that are settable at queue time.
        variables = "variables" as "Option<FreeMap>",
        /// Whether a failure is only shown: true, or partial matrix rows.
        allow_failure = "allow-failure" as "Option<Either<bool, OneOrMany<FreeMap>>>",
        /// Why it is not run for now.
        disabled = "disabled" as "Option<Scalar>",
        /// How long an attempt may take from its queueing. The default is 24h.
        timeout = "timeout" as "Option<String>",
        /// Automatic further attempts after a failure.
        retries = "retries" as "Option<u8>",
        /// Texts, or lost-agent. Retries are then spent only if every failed job matches one.
        retry_on = "retry-on" as "Option<OneOrMany<Scalar>>",
        /// How old a run of an earlier push may be and still stand, such as 24h. The default is never.
        reuse = "reuse" as "Option<String>",
        /// Whether a merge group may reuse a pass of its own pull request.
        reuse_in_queue = "reuse-in-queue" as "Option<bool>",
        /// One run a row: a list of rows, or axes with an exclude list.
        matrix = "matrix" as "Option<Either<Vec<FreeMap>, FreeMap>>",
        /// Conditions that must all hold for it to run.
        when = "when" as "Option<WhenKeys<'static>>",
        /// How many of its rows may be unfinished at once.
        max_parallel = "max-parallel" as "Option<std::num::NonZeroU32>",
        /// Whether the first row that fails stops the others.
        fail_fast = "fail-fast" as "Option<bool>",
    }
}

impl<'a> ComponentKeys<'a> {
    pub(super) fn job_node(&self) -> Option<&'a Node> {
        self.pipeline.or(self.workflow).or(self.jenkins)
    }
}

section! {
    /// Conditions that must all hold.
    WhenKeys as "When" {
        /// Any of these events.
        events = "events" as "Option<OneOrMany<Event>>",
        /// Patterns for the target branch, or the pushed one.
        branches = "branches" as "Option<OneOrMany<Scalar>>",
        /// Any of these labels.
        labels = "labels" as "Option<OneOrMany<Scalar>>",
        /// None of these labels.
        unless_labels = "unless-labels" as "Option<OneOrMany<Scalar>>",
    }
}

type FreeMap = BTreeMap<String, serde_json::Value>;
type OneOrMany<T> = Either<T, Vec<T>>;

#[derive(JsonSchema)]
#[schemars(inline, extend("type" = ["string", "number", "boolean"]))]
#[expect(dead_code, reason = "only its schema is used")]
struct Scalar(String);

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
#[expect(dead_code, reason = "only its schema is used")]
enum Either<A, B> {
    First(A),
    Second(B),
}

#[derive(JsonSchema)]
#[schemars(inline)]
#[expect(dead_code, reason = "only its schema is used")]
struct Version(#[schemars(range(min = 1, max = 1))] u8);

pub fn schema() -> schemars::Schema {
    // Draft 7 is what YAML editors read best.
    schemars::generate::SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<FileKeys<'static>>()
}
