# yaml-language-server: $schema=schema.json
#
# AMD's monorepo ROCm/rocm-libraries: its component names, pipeline ids and Azure path filters.
# The `builds` chain is reconstructed from its pull requests and templates.
# `uses` has the further edges that ROCm's superbuild, ROCm/TheRock, declares. Under `run-downstream: none`
# they select nothing. Those of hipsparselt, hiptensor and rocwmma were not looked up, and may be incomplete.
# A component with no pipeline still owns its files, and is reported when they change.

defaults:
  # A downstream build is more jobs in the upstream's run, using its artifacts, which `builds` says.
  # Queued on its own it would build against trunk, and prove nothing about the change.
  run-downstream: none

components:
  hipblas:
    pipeline: 317
    needs: [rocsolver]
    paths:
      - projects/hipblas
      - "!projects/hipblas/.githooks"
      - "!projects/hipblas/.github"
      - "!projects/hipblas/.jenkins"
      - "!projects/hipblas/docs"
      - "!projects/hipblas/.*.y*ml"
      - "!projects/hipblas/*.md"

  hipblas-common:
    pipeline: 300
    builds: [hipblaslt]
    paths:
      - projects/hipblas-common
      - "!projects/hipblas-common/*.md"

  hipblaslt:
    pipeline: 301
    needs: [hipblas-common]
    builds: [rocblas]
    uses: [mxdatagenerator, rocroller]
    paths:
      - projects/hipblaslt
      - "!projects/hipblaslt/.githooks"
      - "!projects/hipblaslt/.github"
      - "!projects/hipblaslt/docs"
      - "!projects/hipblaslt/CODEOWNERS"
      - "!projects/hipblaslt/.*.y*ml"
      - "!projects/hipblaslt/*.md"

  hipcub:
    pipeline: 277
    needs: [rocprim]
    paths:
      - projects/hipcub
      - "!projects/hipcub/.githooks"
      - "!projects/hipcub/.github"
      - "!projects/hipcub/.gitlab"
      - "!projects/hipcub/.jenkins"
      - "!projects/hipcub/docs"
      - "!projects/hipcub/.*.y*ml"
      - "!projects/hipcub/*.md"
      - "!projects/hipcub/LICENSE.txt"
      - "!projects/hipcub/NOTICES.txt"

  hipdnn:
    paths: projects/hipdnn

  hipfft:
    pipeline: 283
    needs: [rocfft]
    paths:
      - projects/hipfft
      - "!projects/hipfft/.githooks"
      - "!projects/hipfft/.github"
      - "!projects/hipfft/.jenkins"
      - "!projects/hipfft/docs"
      - "!projects/hipfft/.*.y*ml"
      - "!projects/hipfft/*.md"

  hiprand:
    pipeline: 275
    needs: [rocrand]
    builds: [rocfft]
    paths:
      - projects/hiprand
      - "!projects/hiprand/.githooks"
      - "!projects/hiprand/.github"
      - "!projects/hiprand/.jenkins"
      - "!projects/hiprand/docs"
      - "!projects/hiprand/.*.y*ml"
      - "!projects/hiprand/*.md"
      - "!projects/hiprand/LICENSE.txt"

  hipsolver:
    pipeline: 322
    needs: [rocsolver, rocsparse]
    paths:
      - projects/hipsolver
      - "!projects/hipsolver/.githooks"
      - "!projects/hipsolver/.github"
      - "!projects/hipsolver/.jenkins"
      - "!projects/hipsolver/docs"
      - "!projects/hipsolver/.*.y*ml"
      - "!projects/hipsolver/*.md"

  hipsparse:
    pipeline: 315
    needs: [rocsparse]
    builds: [hipsparselt]
    paths:
      - projects/hipsparse
      - "!projects/hipsparse/.githooks"
      - "!projects/hipsparse/.github"
      - "!projects/hipsparse/.jenkins"
      - "!projects/hipsparse/docs"
      - "!projects/hipsparse/.*.y*ml"
      - "!projects/hipsparse/*.md"

  hipsparselt:
    pipeline: 309
    needs: [hipsparse]
    paths:
      - projects/hipsparselt
      - "!projects/hipsparselt/.githooks"
      - "!projects/hipsparselt/.github"
      - "!projects/hipsparselt/docs"
      - "!projects/hipsparselt/.*.y*ml"
      - "!projects/hipsparselt/*.md"

  hiptensor:
    pipeline: 374
    paths:
      - projects/hiptensor
      - "!projects/hiptensor/.githooks"
      - "!projects/hiptensor/.github"
      - "!projects/hiptensor/.jenkins"
      - "!projects/hiptensor/docs"
      - "!projects/hiptensor/.*.y*ml"
      - "!projects/hiptensor/LICENSE"
      - "!projects/hiptensor/*.md"

  miopen:
    uses: [hipblas, hipblas-common, hipblaslt, rocblas, rocrand]
    paths:
      - projects/miopen
      - "!projects/miopen/.githooks"
      - "!projects/miopen/.github"
      - "!projects/miopen/docs"
      - "!projects/miopen/.*.y*ml"
      - "!projects/miopen/*.md"
      - "!projects/miopen/LICENSE.txt"

  rocblas:
    pipeline: 302
    needs: [hipblaslt]
    builds: [hipblas, rocsparse]
    uses: [tensile]
    paths:
      - projects/rocblas
      - "!projects/rocblas/.githooks"
      - "!projects/rocblas/.github"
      - "!projects/rocblas/.jenkins"
      - "!projects/rocblas/docs"
      - "!projects/rocblas/.*.y*ml"
      - "!projects/rocblas/*.md"
      - "!projects/rocblas/*.rst"

  rocfft:
    pipeline: 282
    needs: [hiprand]
    builds: [hipfft]
    paths:
      - projects/rocfft
      - "!projects/rocfft/.githooks"
      - "!projects/rocfft/.github"
      - "!projects/rocfft/.jenkins"
      - "!projects/rocfft/docs"
      - "!projects/rocfft/.*.y*ml"
      - "!projects/rocfft/*.md"

  rocprim:
    pipeline: 273
    builds: [hipcub, rocthrust]
    paths:
      - projects/rocprim
      - "!projects/rocprim/.githooks"
      - "!projects/rocprim/.github"
      - "!projects/rocprim/.gitlab"
      - "!projects/rocprim/.jenkins"
      - "!projects/rocprim/docs"
      - "!projects/rocprim/.*.y*ml"
      - "!projects/rocprim/*.md"
      - "!projects/rocprim/LICENSE.txt"
      - "!projects/rocprim/NOTICES.txt"

  rocrand:
    pipeline: 274
    builds: [hiprand]
    paths:
      - projects/rocrand
      - "!projects/rocrand/.githooks"
      - "!projects/rocrand/.github"
      - "!projects/rocrand/.jenkins"
      - "!projects/rocrand/docs"
      - "!projects/rocrand/.*.y*ml"
      - "!projects/rocrand/*.md"
      - "!projects/rocrand/LICENSE.txt"

  rocsolver:
    pipeline: 303
    needs: [rocblas, rocprim]
    builds: [hipblas]
    paths:
      - projects/rocsolver
      - "!projects/rocsolver/.github"
      - "!projects/rocsolver/.jenkins"
      - "!projects/rocsolver/docs"
      - "!projects/rocsolver/.*.y*ml"
      - "!projects/rocsolver/*.md"

  rocsparse:
    pipeline: 314
    needs: [rocblas, rocprim]
    builds: [hipsparse]
    paths:
      - projects/rocsparse
      - "!projects/rocsparse/.githooks"
      - "!projects/rocsparse/.github"
      - "!projects/rocsparse/.jenkins"
      - "!projects/rocsparse/docs"
      - "!projects/rocsparse/.*.y*ml"
      - "!projects/rocsparse/*.md"

  rocthrust:
    pipeline: 276
    needs: [rocprim]
    paths:
      - projects/rocthrust
      - "!projects/rocthrust/.githooks"
      - "!projects/rocthrust/.github"
      - "!projects/rocthrust/.jenkins"
      - "!projects/rocthrust/doc"
      - "!projects/rocthrust/docs"
      - "!projects/rocthrust/.*.y*ml"
      - "!projects/rocthrust/*.md"
      - "!projects/rocthrust/LICENSE"
      - "!projects/rocthrust/NOTICES.txt"

  rocwmma:
    pipeline: 370
    paths:
      - projects/rocwmma
      - "!projects/rocwmma/.githooks"
      - "!projects/rocwmma/.github"
      - "!projects/rocwmma/.jenkins"
      - "!projects/rocwmma/docs"
      - "!projects/rocwmma/.*.y*ml"
      - "!projects/rocwmma/*.md"

  mxdatagenerator:
    paths: shared/mxdatagenerator

  origami:
    pipeline: 364
    builds: [hipblaslt]
    paths:
      - shared/origami
      - "!shared/origami/*.md"

  rocroller:
    uses: [mxdatagenerator]
    paths: shared/rocroller

  tensile:
    pipeline: 305
    paths:
      - shared/tensile
      - "!shared/tensile/.github"
      - "!shared/tensile/.jenkins"
      - "!shared/tensile/docs"
      - "!shared/tensile/tuning_docs"
      - "!shared/tensile/*.md"
      - "!shared/tensile/.*.y*ml"
