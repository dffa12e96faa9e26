# yaml-language-server: $schema=schema.json
#
# ROCm's coverage tables for one library: 10 builds, of which the 6 in progress may fail, then 2 tests.
# The pipeline ids are placeholders.
#
# What differs: `needs` joins components and not rows, so a test waits for all 10 builds.

components:
  build:
    paths: projects/rocprim
    pipeline: 1
    matrix:
      os: [ubuntu2204, almalinux8]
      gpu: [gfx942, gfx90a, gfx1201, gfx1100, gfx1030]
    allow-failure: [{gpu: gfx1201}, {gpu: gfx1100}, {gpu: gfx1030}]

  test:
    pipeline: 2
    needs: build
    matrix:
      os: [ubuntu2204, almalinux8]
      gpu: [gfx942, gfx90a]
      exclude: [{os: almalinux8}]
    parameters:
      buildRun: "${{ needs.build.run-id }}" # the build of the same os and gpu
