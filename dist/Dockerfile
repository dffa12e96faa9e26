# The image of a release commit. The script dist/release puts the archives beside this file.
FROM scratch

# BuildKit sets this. Docker's legacy builder does not, and gets x86-64.
ARG TARGETARCH

# Unpacking an archive keeps the executable bit under both builders; COPY --chmod needs BuildKit.
ADD dispatch-azure-ci-linux-${TARGETARCH:-amd64}.tar.gz /

# No shell in between: it would drop inputs with a hyphen in their name, and keep the signals.
ENTRYPOINT ["/dispatch-azure-ci"]
CMD ["action"]
