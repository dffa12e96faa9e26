//! The event that started the job. Nothing that a pull request's author types is read, but for a command.

use serde_json::Value;

use super::runner::RunnerVariables;
use crate::dispatch::{Change, Comment, PullEvent, SweepExtent, Trigger};
use crate::error::{Error, Result};
use crate::gate::{Origin, RulesFrom, Subject};
use crate::rules::Event;
use crate::sha::Sha;
use crate::text::quoted;

pub fn trigger(variables: &RunnerVariables, payload: &[u8], workflow_run: u64) -> Result<Trigger> {
    let name = variables.required("GITHUB_EVENT_NAME")?;
    let payload: Value =
        serde_json::from_slice(payload).map_err(|error| malformed(&error.to_string()))?;
    let text = |pointer: &str| {
        payload
            .pointer(pointer)
            .and_then(Value::as_str)
            .ok_or_else(|| malformed(&format!("it lacks {pointer}")))
    };
    let sha = |text: &str| {
        Sha::parse(text).ok_or_else(|| malformed(&format!("{} is not a commit", quoted(text))))
    };
    let on_ref = |origin, head: &str, git_ref: &str| {
        Ok::<_, Error>(Subject {
            origin,
            head: sha(head)?,
            git_ref: git_ref.to_owned(),
            target: git_ref.to_owned(),
            before: None,
            workflow_run: None,
        })
    };
    let own_ref = |origin| {
        let subject =
            on_ref(origin, variables.required("GITHUB_SHA")?, variables.required("GITHUB_REF")?)?;
        Ok(Trigger::Commit(Subject { workflow_run: Some(workflow_run), ..subject }))
    };
    let action = payload["action"].as_str().unwrap_or_default();
    match name {
        "pull_request" => pull_request(
            &payload,
            RulesFrom::Built,
            variables.get("GITHUB_SHA").and_then(Sha::parse),
        ),
        "pull_request_target" => pull_request(&payload, RulesFrom::Target, None),
        "issue_comment" if !payload["issue"]["pull_request"].is_object() => {
            Ok(Trigger::Nothing("The comment is not on a pull request."))
        }
        // Anyone who can write can edit another's comment, and an edit would repeat an old command.
        "issue_comment" if action != "created" => {
            Ok(Trigger::Nothing("Only a new comment is read."))
        }
        "issue_comment" => Ok(Trigger::Comment(Comment {
            pull_request: payload["issue"]["number"]
                .as_u64()
                .ok_or_else(|| malformed("it lacks /issue/number"))?,
            author: text("/comment/user/login")?.to_owned(),
            body: text("/comment/body").unwrap_or_default().to_owned(),
            written: text("/comment/created_at").ok().and_then(|time| time.parse().ok()),
        })),
        "merge_group" => {
            let subject = on_ref(
                Origin::MergeGroup,
                text("/merge_group/head_sha")?,
                text("/merge_group/head_ref")?,
            )?;
            let subject = Subject { target: text("/merge_group/base_ref")?.to_owned(), ..subject };
            Ok(if action == "destroyed" {
                Trigger::GroupDestroyed(subject)
            } else {
                Trigger::Commit(subject)
            })
        }
        "push" if payload["deleted"] == true || Sha::parse(text("/after")?).is_none() => {
            Ok(Trigger::Nothing("The ref was deleted."))
        }
        "push" => {
            // For an annotated tag, `after` is the tag and not its commit.
            let is_branch = text("/ref")?.starts_with("refs/heads/");
            let head =
                if is_branch { text("/after")? } else { variables.required("GITHUB_SHA")? };
            Ok(Trigger::Commit(Subject {
                // What a forced push replaced says nothing about it, so it counts as a new branch.
                before: Sha::parse(text("/before")?).filter(|_| payload["forced"] != true),
                ..on_ref(Origin::Push, head, text("/ref")?)?
            }))
        }
        "schedule" => own_ref(Origin::Schedule),
        "workflow_dispatch" => own_ref(Origin::Manual),
        _ => Err(Error::Input(format!(
            "the event {} has nothing to build; use `command: sweep`, or one of {}",
            quoted(name),
            Event::NAMES.map(|(name, _)| name).join(", ")
        ))),
    }
}

fn pull_request(payload: &Value, rules: RulesFrom, merge: Option<Sha>) -> Result<Trigger> {
    let pull = serde::Deserialize::deserialize(&payload["pull_request"])
        .map_err(|error| malformed(&crate::text::json_mistake(&error)))?;
    let text = |pointer| payload.pointer(pointer).and_then(Value::as_str).unwrap_or("").to_owned();
    let change = match payload["action"].as_str().unwrap_or_default() {
        "synchronize" => Change::Pushed(payload["before"].as_str().and_then(Sha::parse)),
        "edited" if payload["changes"]["base"].is_object() => {
            Change::Retargeted(text("/changes/base/ref/from"))
        }
        "labeled" if payload["label"].is_object() => Change::Labeled(text("/label/name")),
        "unlabeled" if payload["label"].is_object() => Change::Unlabeled(text("/label/name")),
        "converted_to_draft" => Change::Drafted,
        "opened" => Change::Opened,
        "reopened" => Change::Reopened,
        "ready_for_review" => Change::Ready,
        "closed" => Change::Closed,
        _ => Change::Other,
    };
    Ok(Trigger::PullRequest(Box::new(PullEvent { pull, change, rules, merge })))
}

/// A sweep that a check starts looks only at the run which that check links.
pub fn extent(variables: &RunnerVariables, payload: &[u8]) -> Result<SweepExtent> {
    if variables.get("GITHUB_EVENT_NAME") != Some("check_run") {
        return Ok(SweepExtent::Everything(variables.get("GITHUB_SHA").and_then(Sha::parse)));
    }
    let payload: Value =
        serde_json::from_slice(payload).map_err(|error| malformed(&error.to_string()))?;
    Ok(SweepExtent::RunAt(
        payload["check_run"]["details_url"].as_str().unwrap_or_default().to_owned(),
    ))
}

fn malformed(how: &str) -> Error {
    Error::Input(format!("the event in GITHUB_EVENT_PATH cannot be read: {how}"))
}
