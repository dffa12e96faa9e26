rules:
  unpinned-uses:
    config:
      policies:
        # An example cannot hold the hash of the release that will contain it.
        org/dispatch-azure-ci: ref-pin
        "*": hash-pin
