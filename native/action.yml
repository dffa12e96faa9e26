# Generated from ../action.yml by `native/generate > native/action.yml`.
name: Dispatch Azure CI without Docker
description: Runs the Azure pipelines that a pull request's changes call for, behind one GitHub check
author: the dispatch-azure-ci authors
branding:
  icon: git-merge
  color: blue

inputs:
  azure-devops-project-url:
    description: The project's address as the browser shows it, on dev.azure.com, visualstudio.com or a Server collection.
  azure-devops-token:
    description: A personal access token or an Entra token that may read and queue builds.
  azure-client-id:
    description: The Entra application to sign in as through GitHub OIDC, instead of azure-devops-token.
  azure-tenant-id:
    description: The Entra tenant of azure-client-id.
  github-token:
    description: The token that reads the repository, and writes the checks and the commit status.
    default: ${{ github.token }}
  app-id:
    description: A GitHub App to act as, instead of github-token.
  app-private-key:
    description: The private key of app-id, in PEM form.
  rules:
    description: The rules file's path in the repository. It is read through the API, so no checkout is needed.
    default: .github/azure-ci.yml
  command:
    description: >-
      `run` dispatches and waits. `plan` only writes the outputs and the job summary, and needs no Azure.
      `sweep` takes one step for every gate that is detached or whose job has ended, or on `check_run` for the gate of the run that ended.
    default: run
  components:
    description: Component names, or `all`, that count as changed. They add to the diff, or stand alone where there is none.
  check-name:
    description: The name of the gate, the one check to require. On push, schedule and workflow_dispatch the event is added in brackets.
    default: Azure CI
  per-run-checks:
    description: >-
      `selected` posts a check for each planned run, `all` adds a neutral one for each other pipeline,
      `failed` posts one only for a run that failed, and `none` posts only the gate.
    default: selected
  failure-details:
    description: How much of a failed run's log is shown on GitHub. One of `full`, `names` and `none`.
    default: full
  poll-interval:
    description: The time between two looks at the runs, 50ms at least.
    default: 10s
  wait:
    description: How long this job waits. Then the gate times out, the runs go on, and a re-run picks them up.
    default: 5h45m
  detach:
    description: With `true`, the job succeeds after `wait` and leaves the gate in progress for the sweep.
    default: "false"
  drafts:
    description: With `skip` instead of `run`, a draft queues nothing and its gate ends as action_required.
    default: run
  since:
    description: >-
      What a push is compared with. `previous` is the commit before it. `last-pass` is the newest of its last
      30 ancestors whose gate passed, so that a broken component is built until it passes.
    default: previous
  when-replaced:
    description: >-
      What this job does once a newer gate has taken over, as after a label. With `wait` it ends as that gate does.
      With `leave` it succeeds at once and frees its runner.
    default: wait
  jenkins-url:
    description: The address of Jenkins, for components with a `jenkins` key.
  jenkins-user:
    description: The Jenkins user that jenkins-token belongs to.
  jenkins-token:
    description: A Jenkins API token that may read, build and cancel the jobs.

outputs:
  conclusion:
    description: The gate's conclusion, or `pending`.
  any:
    description: "`true` if a component is selected, otherwise `false`."
  components:
    description: The names of the selected components, as a JSON array.
  matrix:
    description: A job matrix in JSON, with a row for each run that holds `name`, `component` and its parameters.
  plan:
    description: The plan, as `dispatch-azure-ci plan --format json` prints it.
  runs:
    description: A JSON array with the `name`, `id`, `url`, `status` and `attempt` of each run.

runs:
  using: node24
  main: main.js
  post: post.js
