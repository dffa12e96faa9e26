# A workflow that runs as a component. The dispatching job needs `actions: write`, and the rules say:
#
#   lint:
#     paths: src
#     workflow: dispatched.yml
#     parameters: {commit: "${{ commit }}", dispatch-id: "${{ dispatch-id }}"}
#
# It runs a pull request's code in the name of the target branch. Give it no secret,
# and let no trusted workflow restore a cache that it could have written.
name: Lint

# The id in the title is how the run is found again when GitHub's reply is lost.
run-name: Lint ${{ inputs.dispatch-id }}

on:
  workflow_dispatch:
    inputs:
      commit:
        description: The commit to build
        required: true
      dispatch-id:
        description: Identifies this run to the dispatcher
        required: true

permissions:
  contents: read

jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ inputs.commit }} # without this, the target branch is built and not the change
          persist-credentials: false
      - run: make lint
