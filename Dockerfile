# The one image of every worker, of the canary, and of compaction on Lambda.

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --locked --release --package spanlake \
    && strip -o /spanlake target/release/spanlake

FROM debian:bookworm-slim
# ECS checks a task's health with curl.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 65532 -g 65532 /var/lib/spanlake
COPY --from=build /spanlake /usr/local/bin/spanlake
USER 65532:65532
ENV SPANLAKE_HTTP=0.0.0.0:4318 SPANLAKE_GRPC=0.0.0.0:4317 SPANLAKE_STORE=/var/lib/spanlake
EXPOSE 4317 4318
ENTRYPOINT ["/usr/local/bin/spanlake"]
CMD ["serve"]
