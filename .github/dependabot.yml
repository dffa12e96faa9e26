version: 2
updates:
  - package-ecosystem: cargo
    directory: /
    schedule: {interval: weekly}
    # A hijacked release is usually withdrawn within days. Security updates do not wait.
    cooldown: {default-days: 7}
    groups:
      crates: {update-types: [minor, patch]}

  - package-ecosystem: github-actions
    directory: /
    schedule: {interval: monthly}
    cooldown: {default-days: 7}
    groups:
      actions: {patterns: ["*"]}

  - package-ecosystem: docker
    directory: /
    schedule: {interval: monthly}
    cooldown: {default-days: 7}

  - package-ecosystem: npm
    directory: /native
    schedule: {interval: monthly}
    cooldown: {default-days: 7}
    groups:
      linters: {patterns: ["*"]}
    ignore:
      # Its major version follows `runs.using` in native/generate.
      - dependency-name: "@types/node"
        update-types: ["version-update:semver-major"]
