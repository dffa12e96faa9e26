# Moves on every gate that is detached or whose job has died: queues what became ready,
# enforces timeouts and ends the checks.
# Give it the same check-name, rules and credentials as the workflow that dispatches.
name: Sweep

on:
  schedule:
    - cron: "7,22,37,52 * * * *" # off the hour, when GitHub delays schedules most
  workflow_dispatch:

permissions: {}

concurrency:
  group: azure-ci-sweep

jobs:
  sweep:
    runs-on: ubuntu-latest
    timeout-minutes: 14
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
