- id: dispatch-azure-ci-validate
  name: dispatch-azure-ci validate
  description: Checks the rules against the tracked files
  language: rust
  entry: dispatch-azure-ci validate
  pass_filenames: false
  # Adding, moving or deleting any file can leave it unowned or a pattern unused.
  always_run: true
