# Instead of sweep.yml, where Azure's GitHub App reports each run as a check: the end of a run
# wakes a sweep for its own gate, and a slow schedule sees to everything else.
# Give it the same check-name, rules and credentials as the workflow that dispatches.
name: Sweep

on:
  check_run:
    types: [completed]
  schedule:
    - cron: "37 */4 * * *" # timeouts, lost jobs and missed wake-ups wait for this
  workflow_dispatch:

permissions: {}

jobs:
  sweep:
    # Azure also posts a check for each job of a run.
    if: >-
      github.event_name != 'check_run' ||
      (github.event.check_run.app.slug == 'azure-pipelines' && !contains(github.event.check_run.details_url, 'jobId='))
    # A group keeps only one waiting job, so each commit has its own, and a skipped job joins none.
    concurrency:
      group: azure-ci-sweep-${{ github.event.check_run.head_sha || 'all' }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read # the rules and the diff
      pull-requests: read # which are still open
      checks: write # the gates
      statuses: write # their commit statuses
      actions: read # whether a gate's job is alive; write if the rules have `workflow` components
    steps:
      - uses: org/dispatch-azure-ci@v1
        with:
          command: sweep
          azure-devops-project-url: https://dev.azure.com/my-org/my-project
          azure-devops-token: ${{ secrets.AZURE_DEVOPS_TOKEN }}
