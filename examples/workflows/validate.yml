# Fails when a change adds a dependency, a template or a file that the rules do not cover.
name: Rules

on:
  pull_request:
  merge_group:

permissions: {}

jobs:
  validate:
    runs-on: ubuntu-latest
    permissions:
      contents: read # the checkout
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Check that the rules follow the code
        run: |
          curl --fail --silent --show-error --location "$ARCHIVE" | tar --extract --gzip --directory "$RUNNER_TEMP"
          "$RUNNER_TEMP/dispatch-azure-ci" validate --strict
        env:
          ARCHIVE: https://raw.githubusercontent.com/org/dispatch-azure-ci/v1/dist/dispatch-azure-ci-linux-amd64.tar.gz
