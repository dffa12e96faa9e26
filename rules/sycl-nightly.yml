# yaml-language-server: $schema=schema.json
#
# The SYCL Nightly workflow of intel/llvm: 18 jobs and 29 runs, on a schedule or by hand, with no diff.
# The pipeline ids are placeholders. One stands for each workflow that the original calls or holds.
#
# What differs:
# - A test there starts when its build's compile step passed, even if a later step failed. Here the
#   build's run must pass, so those later steps should be allowed to fail in the pipeline.
# - Runs have no outputs. A test gets its build's run id in place of an archive name.
# - The AWS runner is labelled with that run id, not with the workflow's run id and attempt.
# - cuda-aws-stop follows failed and cancelled tests, but not a cancelled dispatching job.
#   A machine that must never outlive its job needs its own time limit as well.
# - The test for "only in intel/llvm" goes in the dispatching job's `if`.
# - Container options are left to the pipeline, which knows the runner.

defaults:
  when: {events: [schedule, workflow_dispatch]}

components:
  ubuntu2204_build:
    pipeline: 1
    parameters: {backends: hip cuda, retentionDays: 90}

  ubuntu2204_shared_build:
    pipeline: 1
    parameters: {backends: hip cuda native_cpu, sharedLibraries: true}

  ubuntu2404_oneapi_build:
    pipeline: 1
    parameters: {cc: icx, cxx: icpx}

  build-win:
    pipeline: 2
    parameters: {retentionDays: 90}

  aggregate_benchmark_results:
    pipeline: 3
    parameters: {lookbackDays: 100}

  ubuntu2204_test:
    pipeline: 4
    needs: ubuntu2204_build
    parameters: {suite: e2e, toolchainRun: &linux "${{ needs.ubuntu2204_build.run-id }}"}
    matrix:
      - {name: HIP, runner: amdgpu, devices: "hip:gpu"}
      - {name: CUDA, runner: cuda, devices: "cuda:gpu"}
      - {name: L0 gen12, runner: gen12, devices: "level_zero:gpu", resetGpu: true}
      - {name: L0 pvc, runner: pvc, devices: "level_zero:gpu", resetGpu: true}
      - {name: L0 bmg, runner: bmg, devices: "level_zero:gpu", resetGpu: true}
      - {name: L0 arc, runner: arc, devices: "level_zero:gpu", resetGpu: true}
      - {name: OpenCL GPU gen12, runner: gen12, devices: "opencl:gpu", resetGpu: true}
      - {name: OpenCL CPU amd, runner: amdcpu, devices: "opencl:cpu"}
      - {name: OpenCL CPU gen12, runner: gen12, devices: "opencl:cpu"}
      - {name: OpenCL CPU arc, runner: arc, devices: "opencl:cpu"}
      - {name: L0 pvc preview, runner: pvc, devices: "level_zero:gpu", resetGpu: true, previewMode: true}

  ubuntu2404_oneapi_test:
    pipeline: 4
    needs: ubuntu2404_oneapi_build
    parameters:
      suite: e2e
      runner: pvc
      devices: "level_zero:gpu"
      toolchainRun: "${{ needs.ubuntu2404_oneapi_build.run-id }}"

  e2e-win:
    pipeline: 5
    needs: build-win
    parameters: {suite: e2e, runner: gen12, toolchainRun: &windows "${{ needs.build-win.run-id }}"}

  cuda-aws-start:
    pipeline: 6
    needs: ubuntu2204_build
    parameters: {mode: start, runner: &aws "aws_cuda-${{ needs.ubuntu2204_build.run-id }}"}

  cuda-run-tests:
    pipeline: 4
    needs: ubuntu2204_build
    after: cuda-aws-start
    parameters: {suite: e2e, runner: *aws, devices: "cuda:gpu", toolchainRun: *linux}

  cuda-aws-stop:
    pipeline: 6
    needs: ubuntu2204_build # without the build no machine was started
    after: [cuda-aws-start, cuda-run-tests]
    parameters: {mode: stop, runner: *aws}

  build-sycl-cts-linux:
    pipeline: 4
    needs: ubuntu2204_build
    parameters: {suite: cts, mode: build-only, toolchainRun: *linux}

  run-sycl-cts-linux:
    pipeline: 4
    needs: ubuntu2204_build
    after: build-sycl-cts-linux
    parameters: {suite: cts, mode: run-only, runner: gen12, toolchainRun: *linux}
    matrix: {devices: ["opencl:cpu", "level_zero:gpu"]}

  build-sycl-cts-win:
    pipeline: 5
    needs: build-win
    parameters: {suite: cts, mode: build-only, toolchainRun: *windows}

  run-sycl-cts-win:
    pipeline: 5
    needs: build-win
    after: build-sycl-cts-win
    parameters: {suite: cts, mode: run-only, runner: gen12, devices: "level_zero:gpu", toolchainRun: *windows}

  run-sycl-benchmarks:
    pipeline: 4
    needs: ubuntu2204_build
    after: aggregate_benchmark_results
    parameters: {suite: benchmarks, runner: PVC_PERF, devices: "level_zero:gpu", toolchainRun: *linux}

  nightly_build_upload:
    pipeline: 7
    needs: [ubuntu2204_build, build-win]
    when: {events: [schedule, workflow_dispatch], branches: sycl}
    parameters: {event: "${{ event }}", linuxRun: *linux, windowsRun: *windows}

  docker_build_push:
    pipeline: 8
    needs: ubuntu2204_build
    parameters: {branch: "${{ target }}", toolchainRun: *linux} # pushes the image only on sycl
