# yaml-language-server: $schema=schema.json
#
# The CMake workflow of ROCm/rocprofiler: one gate job and then 5 systems on MI200, and 3 other GPUs at once.
# A failure stops no sibling. The pipeline ids are placeholders.
# That only amd-staging counts is for the workflow's `on` to say.
#
# What differs: the original spells out nine jobs. Here eight of them are rows, and so have other names.

defaults:
  paths: "**"

components:
  mi200:
    pipeline: 1

  mi200-systems:
    pipeline: 2
    needs: mi200
    parameters:
      runner: mi200
      buildType: RelWithDebInfo
      gpuTargets: &targets gfx900 gfx906 gfx908 gfx90a gfx940 gfx941 gfx942 gfx1030 gfx1100 gfx1101 gfx1102
    matrix:
      - {name: ubuntu_22_04, container: ubuntu_22_04, packages: true} # also samples and docs
      - {container: ubuntu_20_04}
      - {container: sles}
      - {container: rhel_8}
      - {container: rhel_9}

  other-gpus:
    pipeline: 2
    parameters: {buildType: RelWithDebInfo, gpuTargets: *targets}
    matrix: {runner: [vega20, navi32, mi100]}
