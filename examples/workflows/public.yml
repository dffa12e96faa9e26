# For a repository that takes pull requests from forks. A fork's change waits until someone
# who can write comments "/azure-ci run SHA".
#
# Any workflow can post a check named "Azure CI", so the gate is posted by a GitHub App:
# require the check from that App. The App needs to read contents and pull requests, and to write checks.
# The repository's Actions policy must allow pull_request_target.
name: Dispatch

# This job holds secrets while it handles a fork's change. Never add a checkout to it.
on: # zizmor: ignore[dangerous-triggers] no step fetches or runs the pull request's code
  pull_request_target:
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
    # Holds the App's key, and gives every event the same OIDC subject for Entra to trust.
    # Limit it to main and gh-readonly-queue/main/*.
    environment: azure-ci
    permissions:
      id-token: write # signs in to Azure with no stored secret
    steps:
      - uses: org/dispatch-azure-ci@v1
        with:
          azure-devops-project-url: https://dev.azure.com/my-org/my-project
          azure-client-id: ${{ vars.AZURE_CLIENT_ID }}
          azure-tenant-id: ${{ vars.AZURE_TENANT_ID }}
          app-id: ${{ vars.DISPATCH_APP_ID }}
          app-private-key: ${{ secrets.DISPATCH_APP_PRIVATE_KEY }}
          since: last-pass # main stays red until what broke has passed
