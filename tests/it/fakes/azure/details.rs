//! Timelines, logs and test results.

use serde_json::{Value, json};

use super::{
    super::{
        World,
        runs::{Outcome, Run, Step},
        wire::{Reply, Request},
    },
    list,
};

/// The result of a group of steps is the first of these that one of them has.
const WORST_FIRST: [&str; 5] =
    ["failed", "canceled", "succeededWithIssues", "succeeded", "skipped"];

impl World {
    /// A step's log has the step's place as its id, from 1.
    pub fn timeline(&self, run: &Run) -> Reply {
        let (number, attempt) = self.runs.shown(run, self.now);
        let of_run = attempt.result(self.now).map(|outcome| match outcome {
            Outcome::Succeeded => "succeeded",
            Outcome::Partial => "succeededWithIssues",
            Outcome::Cancelled => "canceled",
            Outcome::Failed | Outcome::Word(_) => "failed",
        });
        let record = |kind: &str, id: &str, parent: Option<&str>, name: &str, steps: &[Step]| {
            let results: Option<Vec<_>> = steps.iter().map(|it| it.result.or(of_run)).collect();
            let result =
                results.and_then(|all| WORST_FIRST.into_iter().find(|it| all.contains(it)));
            let state = match result {
                Some(_) => "completed",
                None if attempt.started(self.now) => "inProgress",
                None => "pending",
            };
            json!({
                "id": id, "parentId": parent, "type": kind, "name": name, "identifier": name,
                "state": state, "result": result, "attempt": number, "log": null,
            })
        };
        let mut records = Vec::new();
        let mut place = 0;
        let steps = self.runs.steps_of(run);
        for steps in steps.chunk_by(|one, next| one.stage == next.stage) {
            let stage = format!("stage-{place}");
            records.push(record("Stage", &stage, None, &steps[0].stage, steps));
            for steps in steps.chunk_by(|one, next| one.job == next.job) {
                let (phase, job) = (format!("phase-{place}"), format!("job-{place}"));
                records.push(record("Phase", &phase, Some(&stage), &steps[0].job, steps));
                records.push(record("Job", &job, Some(&phase), &steps[0].job, steps));
                for step in steps {
                    place += 1;
                    let (id, alone) = (format!("task-{place}"), std::slice::from_ref(step));
                    let mut task = record("Task", &id, Some(&job), &step.name, alone);
                    task["order"] = place.into();
                    task["log"] = json!({"id": place});
                    task["issues"] = json!(step.issues);
                    records.push(task);
                }
            }
        }
        let definition = self.azure.definition(&run.pipeline);
        if of_run.is_none() && definition.is_some_and(|it| it.awaits_approval) {
            records.extend(awaited_approval());
        }
        Reply::json(200, json!({"id": "timeline", "records": records}))
    }

    pub(super) fn list_logs(&self, run: &Run) -> Reply {
        let logs = self.runs.steps_of(run).into_iter().zip(1..);
        let entry =
            |(step, id): (Step, u32)| json!({"id": id, "lineCount": step.log.lines().count()});
        list(logs.map(entry).collect())
    }

    pub(super) fn get_log(&self, request: &Request, run: &Run, id: &str) -> Option<Reply> {
        let steps = self.runs.steps_of(run);
        let step = steps.get(id.parse::<usize>().ok()?.checked_sub(1)?)?;
        let first = request.parsed("startLine").unwrap_or(1_usize).max(1);
        let last = request.parsed("endLine").unwrap_or(usize::MAX);
        let lines = step.log.lines().take(last).skip(first - 1);
        let lines = lines.map(|line| format!("2027-01-15T08:00:00.0000000Z {line}"));
        if request.header("accept").is_some_and(|it| it.contains("json")) {
            return Some(list(lines.map(Value::from).collect()));
        }
        let text: String = lines.map(|line| line + "\r\n").collect();
        Some(Reply::text(200, format!("\u{feff}{text}")))
    }

    /// A build with failed tests has one test run, whose id is the build's.
    pub(super) fn test_runs(&self, run: &Run) -> Option<Reply> {
        let failed = self.azure.definition(&run.pipeline)?.failed_tests.len();
        let tests = json!({
            "id": run.id,
            "name": "Tests",
            "totalTests": failed + 10,
            "passedTests": 10,
            "unanalyzedTests": failed,
        });
        Some(list((failed > 0).then_some(tests).into_iter().collect()))
    }

    pub(super) fn test_results(&self, request: &Request, run: &Run) -> Option<Reply> {
        let names = self.azure.definition(&run.pipeline)?.failed_tests;
        Some(self.azure.page(request, &names, |name| {
            json!({
                "testCaseTitle": name,
                "automatedTestName": name,
                "outcome": "Failed",
                "errorMessage": "Values differ",
            })
        }))
    }
}

fn awaited_approval() -> [Value; 3] {
    [
        ("Stage", None, "Deploy", "pending"),
        ("Checkpoint", Some("Stage"), "Checkpoint", "inProgress"),
        ("Checkpoint.Approval", Some("Checkpoint"), "Approval", "inProgress"),
    ]
    .map(|(kind, parent, name, state)| {
        json!({"id": kind, "parentId": parent, "type": kind, "name": name, "state": state})
    })
}
