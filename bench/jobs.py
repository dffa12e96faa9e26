"""What a job of the action costs: CPU, requests and round trips."""

import json
import statistics

import measure
import shapes
from measure import Figure, cost, require
from standin import MERGE, REPOSITORY, Azure, GitHub

POLL_SECONDS = 0.5
ROUND_TRIP_SECONDS = 0.4


def _job(bench, github, azure=None, **inputs):
    event, outputs, summary = (bench.folder / name for name in ("event.json", "outputs", "summary"))
    event.write_text(json.dumps({"action": "opened", "number": 1, "pull_request": github.pull(), "repository": REPOSITORY}))
    outputs.write_text("")
    summary.write_text("")
    runner = {"API_URL": github.url, "SERVER_URL": github.url, "REPOSITORY": REPOSITORY["full_name"],
              "EVENT_NAME": "pull_request", "EVENT_PATH": event, "SHA": MERGE, "REF": "refs/pull/1/merge",
              "RUN_ID": 1, "RUN_ATTEMPT": 1, "OUTPUT": outputs, "STEP_SUMMARY": summary}
    inputs |= {"github_token": "github-token-of-the-benchmark", "poll_interval": f"{POLL_SECONDS * 1000:.0f}ms"}
    if azure:
        inputs |= {"azure_devops_project_url": f"{azure.url}/bench/mono", "azure_devops_token": "azure-token-of-the-benchmark"}
    environment = {f"GITHUB_{name}": str(value) for name, value in runner.items()}
    environment |= {f"INPUT_{name.upper().replace('_', '-')}": value for name, value in inputs.items()}
    outcome = measure.once([bench.binary, "action"], environment)
    unserved = [f"{call.method} {call.path}" for service in (github, azure) if service for call in service.calls if call.status == 404]
    require(not unserved, f"the stand-ins do not serve {unserved[:3]}")
    require(outcome.status == 0, f"exit status {outcome.status}: {outcome.stdout[-400:]}{outcome.stderr[-400:]}")
    return outcome


def _planned(bench, file_count, repeats):
    with GitHub(shapes.monorepo(25), shapes.changed_files(10, file_count).split()) as github:
        outcome = measure.median(lambda: _job(bench, github, command="plan"), repeats)
    require('"c9"' in (bench.folder / "outputs").read_text(), "the outputs do not name a changed component")
    return outcome, len(github.charged()) / repeats


def _dispatched(bench, run_count, run_seconds, round_trip=0.0, **inputs):
    rules = shapes.rules(f"paths: src, pipeline: {n + 1}" for n in range(run_count))
    with GitHub(rules, ["src/main.c"], round_trip) as github, Azure(run_seconds, round_trip) as azure:
        _job(bench, github, azure, **inputs)
    require(len(azure.runs) == run_count, f"{len(azure.runs)} runs were queued, not {run_count}")
    require(github.checks[0]["conclusion"] == "success", "the gate did not pass")
    return github, azure


def small_plan(bench):
    outcome, _ = _planned(bench, 10, 3 * bench.repeats)
    yield "command: plan on a 10-file pull request", cost(outcome, cpu=0.015, megabytes=15)


def whole_job(bench):
    github, _ = _dispatched(bench, 1, run_seconds=2)
    yield "a whole job for one run", [Figure(len(github.charged()), "GitHub requests", 14)]


def large_pull_request(bench):
    _, requests = _planned(bench, 3000, 1)
    yield "planning a pull request of 3,000 files", [Figure(requests, "GitHub requests", 8)]


def waiting(bench):
    polls, settling_seconds = 20, 8
    github, azure = _dispatched(bench, 80, run_seconds=2 * settling_seconds + polls * POLL_SECONDS)
    start = azure.runs[-1]["queued"] + settling_seconds
    end = start + polls * POLL_SECONDS
    require(end < azure.runs[0]["queued"] + azure.run_seconds, "a run ended while requests were being counted")
    to_azure, to_github = (sum(start <= call.at < end for call in calls) for calls in (azure.calls, github.charged()))
    yield "waiting on 80 runs", [Figure(to_azure / polls, "Azure requests a poll", 1), Figure(to_github, "of GitHub's quota", 0)]


def queueing(bench):
    github, azure = _dispatched(bench, 50, run_seconds=20 * ROUND_TRIP_SECONDS, round_trip=ROUND_TRIP_SECONDS)
    began = min(call.at for call in github.calls)
    first, last = (round((run["queued"] - began) / ROUND_TRIP_SECONDS) for run in (azure.runs[0], azure.runs[-1]))
    yield "queueing 50 runs", [Figure(first, "round trips to the first", 6), Figure(last, "to the last", 20)]


def verdict(bench):
    lags = []
    # The run ends at a different moment between two polls each time.
    for step in range(bench.repeats):
        github, azure = _dispatched(bench, 1, run_seconds=2 + POLL_SECONDS * step / bench.repeats)
        lags.append(github.checks[0]["ended"] - azure.runs[0]["queued"] - azure.run_seconds)
    yield f"the gate after the last run ends, polling every {POLL_SECONDS} s", [
        Figure(statistics.median(lags), "s at the median"), Figure(max(lags), "s at most", POLL_SECONDS + 1)]


CASES = [small_plan, whole_job, large_pull_request, waiting, queueing, verdict]
