# yaml-language-server: $schema=schema.json
#
# The CI of celerity/celerity-runtime: 10 rows on a pull request or a push, replaced by 4 on a schedule.
# The pipeline ids are placeholders. That only pushes to master count is for the workflow's `on` to say.
#
# What differs:
# - `when` cannot read the inputs of a manual start, so one always runs the usual rows.
#   The original's `test-head` and `tag-latest` choose the nightly rows and the tagging.
# - The job that only chooses between the two lists of rows is replaced by `when`.
# - Runs have no outputs. A tagging run has to look up the two runs of its compiler for this commit.
# - Tagging follows a nightly run that was cancelled, but not a cancelled dispatching job.
# - Step timeouts, step conditions and the tidy step that may fail belong to the pipelines.

defaults:
  paths: "**"

components:
  clang-tidy:
    pipeline: 1
    when: {events: pull_request}

  build-and-test:
    pipeline: 2
    when: {events: [pull_request, push, workflow_dispatch]}
    matrix:
      - {sycl: dpcpp, sycl-version: ad494e9d, mpi: false, ubuntu-version: 22.04, platform: intel, build-type: Debug}
      - {sycl: dpcpp, sycl-version: ad494e9d, mpi: false, ubuntu-version: 22.04, platform: intel, build-type: Release}
      - {sycl: dpcpp, sycl-version: latest, mpi: true, ubuntu-version: 24.04, platform: intel, build-type: Debug}
      - {sycl: dpcpp, sycl-version: latest, mpi: true, ubuntu-version: 24.04, platform: intel, build-type: Release}
      - {sycl: acpp, sycl-version: v24.06.0, mpi: false, ubuntu-version: 22.04, platform: nvidia, build-type: Debug}
      - {sycl: acpp, sycl-version: v24.06.0, mpi: false, ubuntu-version: 22.04, platform: nvidia, build-type: Release}
      - {sycl: acpp, sycl-version: latest, mpi: true, ubuntu-version: 24.04, platform: nvidia, build-type: Debug}
      - {sycl: acpp, sycl-version: latest, mpi: true, ubuntu-version: 24.04, platform: nvidia, build-type: Release}
      - {sycl: simsycl, sycl-version: HEAD, mpi: true, ubuntu-version: 24.04, platform: intel, build-type: Debug}
      - {sycl: simsycl, sycl-version: HEAD, mpi: true, ubuntu-version: 24.04, platform: intel, build-type: Release}

  nightly:
    pipeline: 2
    when: {events: schedule}
    matrix:
      - {sycl: dpcpp, sycl-version: HEAD, mpi: true, ubuntu-version: 24.04, platform: intel, build-type: Debug}
      - {sycl: dpcpp, sycl-version: HEAD, mpi: true, ubuntu-version: 24.04, platform: intel, build-type: Release}
      - {sycl: acpp, sycl-version: HEAD, mpi: true, ubuntu-version: 24.04, platform: nvidia, build-type: Debug}
      - {sycl: acpp, sycl-version: HEAD, mpi: true, ubuntu-version: 24.04, platform: nvidia, build-type: Release}

  tag-latest-containers:
    pipeline: 3
    when: {events: schedule}
    after: nightly # whatever the outcome
    matrix:
      - {sycl: dpcpp, platform: intel}
      - {sycl: acpp, platform: nvidia}

  report:
    pipeline: 4
    needs: [build-and-test, nightly]
