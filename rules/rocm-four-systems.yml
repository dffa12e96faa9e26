# yaml-language-server: $schema=schema.json
#
# Four CI systems of ROCm/rocm-libraries under one gate, for five of its libraries: Azure Pipelines,
# Math CI on Jenkins, and TheRock's workflows on Linux and on Windows.
# The Jenkins job paths, the workflow files and their parameters are placeholders.
#
# What differs:
# - Math CI's configuration is not public. Its kinds and labels here come from pull requests and docs.
# - Math CI and TheRock choose by labels that a bot derives from paths. Here the paths choose directly,
#   and `ignore` does the work of the label ci:docs-only.
# - The three kinds that gate are rows of one Jenkins job, where Math CI has a job for each.

ignore: ["**/*.md", "**/*.rst", docs, projects/*/docs]

defaults:
  run-downstream: none
  timeout: 13h

components:
  # Azure Pipelines. A library's run also builds those below it.
  rocprim: {paths: projects/rocprim, pipeline: 273, builds: [hipcub, rocthrust]}
  hipcub: {paths: projects/hipcub, pipeline: 277}
  rocthrust: {paths: projects/rocthrust, pipeline: 276}
  rocrand: {paths: projects/rocrand, pipeline: 274, builds: hiprand}
  hiprand: {paths: projects/hiprand, pipeline: 275}

  # Math CI: the three kinds that gate, for each library.
  math-rocprim:
    paths: projects/rocprim
    jenkins: rocm-libraries/rocprim
    when: &math {unless-labels: noCI}
    matrix: &gating {KIND: [precheckin, static-analysis, preliminary]}
    parameters: &jenkins {COMMIT: "${{ commit }}", DISPATCH_ID: "${{ dispatch-id }}"}
  math-hipcub:
    paths: projects/hipcub
    uses: rocprim
    jenkins: rocm-libraries/hipcub
    when: *math
    matrix: *gating
    parameters: *jenkins
  math-rocthrust:
    paths: projects/rocthrust
    uses: rocprim
    jenkins: rocm-libraries/rocthrust
    when: *math
    matrix: *gating
    parameters: *jenkins
  math-rocrand:
    paths: projects/rocrand
    jenkins: rocm-libraries/rocrand
    when: *math
    matrix: *gating
    parameters: *jenkins
  math-hiprand:
    paths: projects/hiprand
    uses: rocrand
    jenkins: rocm-libraries/hiprand
    when: *math
    matrix: *gating
    parameters: *jenkins

  # Math CI: a label opts in to one more kind, which only informs.
  math-rocprim-extended:
    paths: projects/rocprim
    jenkins: rocm-libraries/extended/rocprim
    when: &extended {labels: "ci:extended", unless-labels: noCI}
    parameters: *jenkins
    allow-failure: true
  math-hipcub-extended:
    paths: projects/hipcub
    uses: rocprim
    jenkins: rocm-libraries/extended/hipcub
    when: *extended
    parameters: *jenkins
    allow-failure: true
  math-rocthrust-extended:
    paths: projects/rocthrust
    uses: rocprim
    jenkins: rocm-libraries/extended/rocthrust
    when: *extended
    parameters: *jenkins
    allow-failure: true
  math-rocrand-extended:
    paths: projects/rocrand
    jenkins: rocm-libraries/extended/rocrand
    when: *extended
    parameters: *jenkins
    allow-failure: true
  math-hiprand-extended:
    paths: projects/hiprand
    uses: rocrand
    jenkins: rocm-libraries/extended/hiprand
    when: *extended
    parameters: *jenkins
    allow-failure: true
  math-rocprim-debug:
    paths: projects/rocprim
    jenkins: rocm-libraries/debug/rocprim
    when: &debug {labels: "ci:debug", unless-labels: noCI}
    parameters: *jenkins
    allow-failure: true
  math-hipcub-debug:
    paths: projects/hipcub
    uses: rocprim
    jenkins: rocm-libraries/debug/hipcub
    when: *debug
    parameters: *jenkins
    allow-failure: true
  math-rocthrust-debug:
    paths: projects/rocthrust
    uses: rocprim
    jenkins: rocm-libraries/debug/rocthrust
    when: *debug
    parameters: *jenkins
    allow-failure: true
  math-rocrand-debug:
    paths: projects/rocrand
    jenkins: rocm-libraries/debug/rocrand
    when: *debug
    parameters: *jenkins
    allow-failure: true
  math-hiprand-debug:
    paths: projects/hiprand
    uses: rocrand
    jenkins: rocm-libraries/debug/hiprand
    when: *debug
    parameters: *jenkins
    allow-failure: true
  math-rocprim-multi-gpu:
    paths: projects/rocprim
    jenkins: rocm-libraries/multi-gpu/rocprim
    when: &multi-gpu {labels: "ci:multi-gpu", unless-labels: noCI}
    parameters: *jenkins
    allow-failure: true
  math-hipcub-multi-gpu:
    paths: projects/hipcub
    uses: rocprim
    jenkins: rocm-libraries/multi-gpu/hipcub
    when: *multi-gpu
    parameters: *jenkins
    allow-failure: true
  math-rocthrust-multi-gpu:
    paths: projects/rocthrust
    uses: rocprim
    jenkins: rocm-libraries/multi-gpu/rocthrust
    when: *multi-gpu
    parameters: *jenkins
    allow-failure: true
  math-rocrand-multi-gpu:
    paths: projects/rocrand
    jenkins: rocm-libraries/multi-gpu/rocrand
    when: *multi-gpu
    parameters: *jenkins
    allow-failure: true
  math-hiprand-multi-gpu:
    paths: projects/hiprand
    uses: rocrand
    jenkins: rocm-libraries/multi-gpu/hiprand
    when: *multi-gpu
    parameters: *jenkins
    allow-failure: true

  # TheRock builds libraries in groups. A change to its own workflow or scripts builds them all.
  therock-linux-prim:
    paths: ["projects/{rocprim,hipcub,rocthrust}/**", .github/workflows/therock-linux.yml, .github/scripts/therock_*]
    workflow: therock-linux.yml
    when: &therock {unless-labels: skip-therockci}
    parameters: {group: prim, commit: "${{ commit }}", dispatch-id: "${{ dispatch-id }}"}
  therock-linux-rand:
    paths: ["projects/{rocrand,hiprand}/**", .github/workflows/therock-linux.yml, .github/scripts/therock_*]
    workflow: therock-linux.yml
    when: *therock
    parameters: {group: rand, commit: "${{ commit }}", dispatch-id: "${{ dispatch-id }}"}
  therock-windows-prim:
    paths: ["projects/{rocprim,hipcub,rocthrust}/**", .github/workflows/therock-windows.yml, .github/scripts/therock_*]
    workflow: therock-windows.yml
    when: *therock
    parameters: {group: prim, commit: "${{ commit }}", dispatch-id: "${{ dispatch-id }}"}
  therock-windows-rand:
    paths: ["projects/{rocrand,hiprand}/**", .github/workflows/therock-windows.yml, .github/scripts/therock_*]
    workflow: therock-windows.yml
    when: *therock
    parameters: {group: rand, commit: "${{ commit }}", dispatch-id: "${{ dispatch-id }}"}
