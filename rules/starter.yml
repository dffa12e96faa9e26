# yaml-language-server: $schema=schema.json
#
# Copy this to .github/azure-ci.yml, put in your folders and pipelines, and try it:
#   dispatch-azure-ci plan libs/core/main.c

ignore: ["**/*.md", "**/docs"] # these files select nothing; quote a pattern that starts with * or !
run-all: [cmake, CMakeLists.txt] # these select every component
unowned: run-all # a file that no rule knows; `skip` only lists it, and `fail` fails the gate

components:
  core:
    paths: [libs/core, include/core]
    pipeline: core-ci # a pipeline's name, folder/name or id

  app:
    paths: apps/app
    pipeline: app-ci
    needs: core # a change to core runs app too, once core has passed
    parameters:
      coreRun: "${{ needs.core.run-id }}" # empty when core is not run
