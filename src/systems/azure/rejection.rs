//! What Azure DevOps means by a reply that is no success.

use serde_json::Value;

use crate::error::Error;
use crate::net::Reply;

/// An error that Azure itself wrote.
pub struct Rejection {
    pub kind: RejectionKind,
    pub error: Error,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RejectionKind {
    /// The server is older than the `api-version`.
    VersionTooNew,
    /// The commit is not on the ref, or the ref is missing, as while GitHub remakes a merge.
    StaleCommit,
    NoSuchBuild,
    /// The project limits the variables that can be set at queue time.
    VariablesNotSettable,
    Other,
}

impl From<Rejection> for Error {
    fn from(rejection: Rejection) -> Self {
        rejection.error
    }
}

/// Goes by the exception's type. Failed validations share one, so their words count too, in a 400.
pub fn classify(reply: &Reply) -> RejectionKind {
    let body = reply.value();
    let exception = exception(&body).unwrap_or_default();
    let causes = if reply.status == 400 { explanation(reply) } else { String::new() };
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| causes.contains(phrase));
    if exception == "VssVersionOutOfRangeException" || says(&["out of range for this server"]) {
        RejectionKind::VersionTooNew
    // Azure Repos has been seen to send this exception with a 500.
    } else if exception.starts_with("InvalidGitVersionSpec")
        || says(&["Unable to resolve the reference", "Could not get the latest source version"])
    {
        RejectionKind::StaleCommit
    } else if reply.status == 404 && exception == "BuildNotFoundException" {
        RejectionKind::NoSuchBuild
    } else if says(&["set the following variables"]) {
        RejectionKind::VariablesNotSettable
    } else {
        RejectionKind::Other
    }
}

/// Some errors are a raw .NET exception: <https://github.com/microsoft/PowerApps-Samples/issues/614>
fn exception(body: &Value) -> Option<&str> {
    body["typeKey"].as_str().or_else(|| body["ClassName"].as_str()?.rsplit('.').next())
}

/// The causes in an error body of any of Azure's shapes.
pub fn explanation(reply: &Reply) -> String {
    let body = reply.value();
    if !body.is_object() {
        return Some(reply.text())
            .filter(|it| !it.trim_start().starts_with('<'))
            .unwrap_or_default();
    }
    // A failed validation's own message is generic: https://github.com/microsoft/azure-devops-node-api/issues/392
    let results = [&body["customProperties"]["ValidationResults"], &body["ValidationResults"]];
    let results = results.into_iter().filter_map(Value::as_array).flatten();
    let mut causes = Vec::from_iter(results.filter_map(message));
    if causes.is_empty() {
        causes.extend(message(&body).or(message(&body["value"])));
    }
    let kind = exception(&body).filter(|kind| kind.starts_with("InvalidGitVersionSpec"));
    Vec::from_iter(kind.into_iter().chain(causes)).join("; ").replace(['\r', '\n'], " ")
}

fn message(value: &Value) -> Option<&str> {
    value["message"].as_str().or(value["Message"].as_str())
}

/// A bad credential can look like a success: <https://github.com/MicrosoftDocs/vsts-rest-api-specs/issues/97>
pub fn asks_to_sign_in(reply: &Reply) -> bool {
    matches!(reply.status, 203 | 302 | 303 | 401)
}

/// A maintenance page, or a gateway's "not found".
pub fn is_not_from_the_api(reply: &Reply) -> bool {
    reply.is_success() && reply.is_html() && !asks_to_sign_in(reply)
        || reply.status == 404 && exception(&reply.value()).is_none()
}
