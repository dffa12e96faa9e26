# Builds the action from source, which costs a runner several minutes in every job.
# A release tag such as v1 uses dist/Dockerfile and compiles nothing.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
# Naming the target keeps the static flag away from build scripts and macros.
RUN RUSTFLAGS='-C target-feature=+crt-static' \
    cargo install --locked --path . --root /installed --target "$(rustc --print host-tuple)"

FROM scratch
COPY --from=build /installed/bin/dispatch-azure-ci /
ENTRYPOINT ["/dispatch-azure-ci"]
CMD ["action"]
