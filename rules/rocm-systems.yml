# yaml-language-server: $schema=schema.json
#
# AMD's monorepo ROCm/rocm-systems: its component names, pipeline ids and Azure path filters.
# A component with no pipeline still owns its files, and is reported when they change.
#
# `uses` has the packages that each folder's CMake files find, as of August 2025. amdsmi, clr and hip-tests
# were not in the repository then, so their own edges are missing.

defaults:
  # ROCm builds only the components whose files changed. Remove this to build their dependants as well.
  run-downstream: none

components:
  amdsmi:
    pipeline: 376
    paths:
      - projects/amdsmi
      - "!projects/amdsmi/.github"
      - "!projects/amdsmi/docs"
      - "!projects/amdsmi/.*.y*ml"
      - "!projects/amdsmi/*.md"
      - "!projects/amdsmi/LICENSE"

  aqlprofile:
    pipeline: 365
    uses: [rocr-runtime]
    paths:
      - projects/aqlprofile
      - "!projects/aqlprofile/.github"
      - "!projects/aqlprofile/*.md"

  clr: # one pipeline builds clr, hip and hipother
    pipeline: 335
    paths:
      - projects/clr
      - projects/hip
      - projects/hipother
      - "!projects/clr/CODEOWNERS"
      - "!projects/clr/LICENCE"
      - "!projects/clr/**/*.md"
      - "!projects/hip/docs"
      - "!projects/hip/.github"
      - "!projects/hip/.jenkins"
      - "!projects/hip/.*.yaml"
      - "!projects/hip/CODEOWNERS"
      - "!projects/hip/Jenkinsfile"
      - "!projects/hip/LICENSE.txt"
      - "!projects/hip/**/*.md"
      - "!projects/hip/VERSION"
      - "!projects/hipother/.github"
      - "!projects/hipother/CODEOWNERS"
      - "!projects/hipother/LICENSE.txt"
      - "!projects/hipother/**/*.md"

  hip-tests:
    paths:
      - projects/hip-tests
      - "!projects/hip-tests/.jenkins"
      - "!projects/hip-tests/CODEOWNERS"
      - "!projects/hip-tests/LICENSE.txt"
      - "!projects/hip-tests/**/.md"

  rdc:
    pipeline: 360
    uses: [amdsmi, clr, rocprofiler-sdk, rocr-runtime]
    paths:
      - projects/rdc
      - "!projects/rdc/.github"
      - "!projects/rdc/docs"
      - "!projects/rdc/.*.y*ml"
      - "!projects/rdc/*.md"
      - "!projects/rdc/LICENSE"

  rocm-core:
    pipeline: 349
    paths:
      - projects/rocm-core
      - "!projects/rocm-core/CHANGELOG.md"
      - "!projects/rocm-core/CODEOWNERS"
      - "!projects/rocm-core/copyright"
      - "!projects/rocm-core/README.txt"

  rocm-smi-lib:
    pipeline: 358
    paths:
      - projects/rocm-smi-lib
      - "!projects/rocm-smi-lib/.github"
      - "!projects/rocm-smi-lib/docs"
      - "!projects/rocm-smi-lib/.*.y*ml"
      - "!projects/rocm-smi-lib/*.md"
      - "!projects/rocm-smi-lib/License.txt"

  rocminfo:
    pipeline: 356
    uses: [rocr-runtime]
    paths:
      - projects/rocminfo
      - "!projects/rocminfo/.github"
      - "!projects/rocminfo/License.txt"
      - "!projects/rocminfo/README.md"

  rocprofiler:
    pipeline: 329
    uses: [clr, rocr-runtime]
    paths:
      - projects/rocprofiler
      - "!projects/rocprofiler/.github"
      - "!projects/rocprofiler/doc"
      - "!projects/rocprofiler/LICENSE"
      - "!projects/rocprofiler/*.md"

  rocprofiler-compute:
    pipeline: 344
    paths:
      - projects/rocprofiler-compute
      - "!projects/rocprofiler-compute/.github"
      - "!projects/rocprofiler-compute/docs"
      - "!projects/rocprofiler-compute/.*.y*ml"
      - "!projects/rocprofiler-compute/*.md"
      - "!projects/rocprofiler-compute/AUTHORS"
      - "!projects/rocprofiler-compute/LICENSE"
      - "!projects/rocprofiler-compute/VERSION"

  rocprofiler-register:
    pipeline: 327
    uses: [clr]
    paths:
      - projects/rocprofiler-register
      - "!projects/rocprofiler-register/.github"
      - "!projects/rocprofiler-register/LICENSE"
      - "!projects/rocprofiler-register/README.md"
      - "!projects/rocprofiler-register/VERSION"

  rocprofiler-sdk:
    pipeline: 347
    uses: [clr, rocprofiler-register, rocr-runtime]
    paths:
      - projects/rocprofiler-sdk
      - "!projects/rocprofiler-sdk/.github"
      - "!projects/rocprofiler-sdk/ISSUE_TEMPLATE"
      - "!projects/rocprofiler-sdk/*.md"
      - "!projects/rocprofiler-sdk/CODEOWNERS"
      - "!projects/rocprofiler-sdk/LICENSE"

  rocprofiler-systems:
    pipeline: 345
    uses: [amdsmi, clr, rocprofiler-register, rocprofiler-sdk]
    paths:
      - projects/rocprofiler-systems
      - "!projects/rocprofiler-systems/.github"
      - "!projects/rocprofiler-systems/docs"
      - "!projects/rocprofiler-systems/.*.y*ml"
      - "!projects/rocprofiler-systems/*.md"
      - "!projects/rocprofiler-systems/LICENSE"
      - "!projects/rocprofiler-systems/VERSION"
      - "!projects/rocprofiler-systems/.wordlist.txt"

  rocr-runtime:
    pipeline: 354
    uses: [amdsmi, rocprofiler-register]
    paths:
      - projects/rocr-runtime
      - "!projects/rocr-runtime/.github"
      - "!projects/rocr-runtime/LICENSE.txt"
      - "!projects/rocr-runtime/*.md"

  roctracer:
    pipeline: 331
    uses: [clr, rocr-runtime]
    paths:
      - projects/roctracer
      - "!projects/roctracer/.github"
      - "!projects/roctracer/doc"
      - "!projects/roctracer/LICENSE"
      - "!projects/roctracer/README.md"
