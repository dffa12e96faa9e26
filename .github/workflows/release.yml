name: Release

on:
  workflow_dispatch:

permissions: {}

concurrency:
  group: release

jobs:
  release:
    name: Build, tag and publish
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write # the tags and the release page
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # dist/release compares with the earlier tags
          persist-credentials: false
      - run: .ci/run
      - name: Install the arm64 tools
        run: |
          sudo apt-get update
          sudo apt-get install --yes gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
          rustup target add aarch64-unknown-linux-gnu
      - id: release
        name: Make the release commit
        run: |
          git config user.name 'github-actions[bot]'
          git config user.email '41898282+github-actions[bot]@users.noreply.github.com'
          dist/release
      - name: Plan with the release image, and with the arm64 binary
        env:
          TAG: ${{ steps.release.outputs.tag }}
        run: |
          git archive "$TAG:dist" | docker build --tag release -
          plan=(plan --rules rules/starter.yml --components all)
          docker run --rm --volume "$PWD/rules:/rules:ro" release "${plan[@]}"
          tar -xzf target/dist/dispatch-azure-ci-linux-arm64.tar.gz -C "$RUNNER_TEMP"
          qemu-aarch64 "$RUNNER_TEMP/dispatch-azure-ci" "${plan[@]}"
      - name: Unpack the release commit, as a runner would
        env:
          TAG: ${{ steps.release.outputs.tag }}
        run: |
          mkdir target/release-commit
          git archive "$TAG" | tar -x -C target/release-commit
      - name: Plan with its native action
        uses: ./target/release-commit/native # zizmor: ignore[self-repository] it is not in this commit
        with:
          command: plan
          rules: rules/starter.yml
          components: all
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
          TAG: ${{ steps.release.outputs.tag }}
          REFSPECS: ${{ steps.release.outputs.refspecs }}
        run: |
          gh auth setup-git
          xargs git push --atomic origin <<<"$REFSPECS"
          gh release create "$TAG" --verify-tag --generate-notes target/dist/*
