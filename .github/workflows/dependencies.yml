# Advisories appear without any change of ours, so this also runs on a schedule.
name: Dependencies

on:
  pull_request:
    paths: [Cargo.toml, Cargo.lock, deny.toml, .github/workflows/dependencies.yml]
  schedule:
    - cron: "23 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: dependencies-${{ github.ref }}
  cancel-in-progress: true

jobs:
  deny:
    name: Check advisories and licences
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: cargo install --locked cargo-deny@0.19.0
      - run: cargo deny --locked check
