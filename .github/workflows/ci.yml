name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    name: Lint and test
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: .ci/run

  oldest-rust:
    name: Build on the oldest Rust
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Build with the rust-version of Cargo.toml
        run: |
          oldest=$(cargo metadata --no-deps --format-version 1 | jq --exit-status --raw-output '.packages[0].rust_version')
          rustup toolchain install "$oldest" --profile minimal
          cargo "+$oldest" build --locked --all-targets

  image:
    name: Plan with the image built from source
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: read
      pull-requests: read # the diff
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - id: plan
        uses: ./ # zizmor: ignore[self-repository] actionlint does not know the newer form
        with:
          command: plan
          rules: rules/starter.yml
          components: all
      - run: test "$ANY" = true
        env:
          ANY: ${{ steps.plan.outputs.any }}
