# For builds that outlast a job. This job queues what is ready and leaves the gate in progress.
# Add sweep.yml as well: without it the gate never ends.
name: Dispatch

on: # zizmor: ignore[dangerous-triggers] no step fetches or runs the pull request's code
  pull_request:
    types: [opened, synchronize, reopened, edited, closed, labeled, unlabeled, ready_for_review, converted_to_draft]
  issue_comment:
    types: [created]
  merge_group:
  push:
    branches: [main]

permissions: {}

jobs:
  dispatch:
    if: github.event_name != 'issue_comment' || (github.event.issue.pull_request && contains(github.event.comment.body, '/azure-ci'))
    runs-on: ubuntu-latest
    permissions:
      contents: read # the rules and the diff
      pull-requests: read # with write, a mistyped /azure-ci comment gets a reply
      checks: write # the gate
      statuses: write # the gate again, where GitHub always counts it
    steps:
      - uses: org/dispatch-azure-ci@v1
        with:
          azure-devops-project-url: https://dev.azure.com/my-org/my-project
          azure-devops-token: ${{ secrets.AZURE_DEVOPS_TOKEN }}
          since: last-pass # main stays red until what broke has passed
          wait: 0s
          detach: true
