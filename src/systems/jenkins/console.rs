//! The end of a build's console output.

use super::remote_api::JenkinsApi;
use crate::error::Result;
use crate::host::Keep;
use crate::net::Call;
use crate::systems::log_tail;

/// Most of a Pipeline's last lines are its own, and each carries a note of some hundred bytes.
const BYTES: usize = 8 * log_tail::BYTES;

/// What Jenkins prints when it loses the machine that a build is on.
const LOST_AGENT: [&str; 4] =
    ["ChannelClosedException", "AgentOfflineException", "RemovedNodeCause", "Agent was removed"];

pub async fn tail(api: &JenkinsApi, job: &str, number: u64) -> Result<Vec<String>> {
    let url = api.job(job).at(&format!("{number}/logText/progressiveText"));
    let from = |start: u64| Call::get(url.clone()).query("start", start).brief();
    // The first reply tells the log's size. A start past the end would give all of it again.
    let mut reply = api.send(from(0).keep(Keep::First(log_tail::BYTES))).await?;
    let size = reply.header("x-text-size").and_then(|size| size.parse::<u64>().ok()).unwrap_or(0);
    let mut is_cut = false;
    if reply.body.len() >= log_tail::BYTES {
        let start = size.saturating_sub(BYTES as u64);
        reply = api.send(from(start).keep(Keep::Last(BYTES))).await?;
        is_cut = start > 0 || reply.body.len() >= BYTES;
    }
    let text = reply.text();
    let lines = text.lines().skip(is_cut.into()).map(without_notes);
    let lines = Vec::from_iter(lines.filter(|line| !is_narration(line)));
    Ok(log_tail::clean(&api.net().log, &lines.join("\n"), false))
}

pub fn tells_of_lost_agent(tail: &[String]) -> bool {
    tail.iter().any(|line| LOST_AGENT.iter().any(|words| line.contains(words)))
}

/// Since 2.509 the log holds the notes that its web page is made from: <https://github.com/jenkinsci/jenkins/issues/26682>
pub fn without_notes(line: &str) -> String {
    let mut pieces = line.split("\x1b[8mha:");
    let first = pieces.next().unwrap_or_default();
    let rest = pieces.map(|piece| piece.split_once("\x1b[0m").map_or("", |(_, text)| text));
    [first].into_iter().chain(rest).collect()
}

/// Dozens of these follow the error, as a Pipeline closes its blocks and skips its stages.
fn is_narration(line: &str) -> bool {
    let line = log_tail::without_timestamp(line);
    line.starts_with("[Pipeline]")
        || line.starts_with("Stage \"") && line.contains("\" skipped due to ")
}
