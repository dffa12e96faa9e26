# yaml-language-server: $schema=schema.json
#
# The long Jenkinsfile of ROCm/rocSHMEM: 10 builds at once, then 11 tests one at a time.
# Either stage stops at its first failure. The pipeline ids are placeholders.
#
# What differs:
# - Jenkins shares one workspace. Here each run checks out for itself, and a test fetches
#   the artifacts of the run in `buildRun`.
# - The pull request's number and head stand in for Gerrit's change and patch set.

defaults:
  parameters:
    change: "${{ pr }}"
    patchSet: "${{ head }}"

components:
  build:
    paths: "**"
    pipeline: 1
    fail-fast: true
    matrix:
      config:
        - RC_SINGLE
        - RC_MULTI_WF_COAL
        - RC_MULTI
        - RC_SINGLE_DEBUG
        - RC_SINGLE_PROFILE
        - DC_SINGLE
        - DC_MULTI
        - DC_MULTI_IPC
        - DC_MULTI_DEBUG
        - DC_MULTI_PROFILE

  test:
    pipeline: 2
    needs: build
    max-parallel: 1
    fail-fast: true
    parameters:
      buildRun: "${{ needs.build.run-id }}" # the build of the same config
    matrix:
      - {name: RC_SINGLE, config: RC_SINGLE, mode: single_thread}
      - {name: RC_MULTI_WF_COAL, config: RC_MULTI_WF_COAL, mode: multi_thread}
      - {name: RC_MULTI, config: RC_MULTI, mode: multi_thread}
      - {name: RC_SINGLE_DEBUG, config: RC_SINGLE_DEBUG, mode: single_thread}
      - {name: RC_SINGLE_PROFILE, config: RC_SINGLE_PROFILE, mode: single_thread}
      - {name: DC_SINGLE, config: DC_SINGLE, mode: single_thread}
      - {name: DC_MULTI, config: DC_MULTI, mode: multi_thread}
      - {name: DC_MULTI_IPC, config: DC_MULTI_IPC, mode: multi_thread}
      - {name: DC_MULTI_DEBUG, config: DC_MULTI_DEBUG, mode: multi_thread}
      - {name: DC_MULTI_PROFILE, config: DC_MULTI_PROFILE, mode: multi_thread}
      - {name: RO_NET_BASIC, config: RC_MULTI, mode: multi_thread, functionalMode: ro}
