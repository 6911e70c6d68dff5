# Tools come from integration/setup, which ./check runs first.

set positional-arguments
set shell := ["bash", "-euo", "pipefail", "-c"]

export SPANLAKE_TOOLS := env("SPANLAKE_TOOLS", home_directory() / ".cache/spanlake")
export CHECKPOINT_DISABLE := "1"
export PATH := SPANLAKE_TOOLS / "venv/bin:" + SPANLAKE_TOOLS / "conda/bin:" + SPANLAKE_TOOLS / "node/node_modules/.bin:" + env("PATH")

release_binary := "${SPANLAKE_BIN:-${CARGO_TARGET_DIR:-target}/release/spanlake}"

[private]
default:
    @just --list --unsorted

# `--workspace` shares one build with the tests, and so has the features that only they need.
[private]
build flags:
    [[ -n "${SPANLAKE_BIN:-}" ]] || cargo build --locked {{ flags }}

[private]
measure module *args: (build "--workspace --release")
    SPANLAKE_BIN="{{ release_binary }}" PYTHONPATH=integration python -m "$@"

# Serve a generated shop on a temporary store
demo:
    cargo run -- demo

# Format every source file
fmt:
    cargo fmt --all
    cd workers/gateway && biome check --write
    terraform fmt -recursive terraform
    ruff format integration
    ruff check --fix-only integration

# Run every linter
lint: lint-rust lint-dependencies lint-pages lint-python lint-shell lint-terraform

[private]
lint-rust:
    cargo fmt --all --check
    cargo clippy --workspace --all-targets --locked -- -D warnings

[private]
lint-dependencies:
    python integration/dependencies.py

[private]
lint-pages:
    tsc --project workers/gateway
    cd workers/gateway && biome ci --error-on-warnings

[private]
lint-python:
    ruff format --check integration
    ruff check integration
    cd integration && mypy .

[private]
lint-shell:
    git grep -lE '^#!.*\b(ba)?sh$' -- ':!justfile' ':!*.md' | xargs shellcheck

[private]
lint-terraform: (validate-terraform "complete") (validate-terraform "data-only")
    terraform fmt -check -diff -recursive terraform
    cd terraform && tflint --recursive --config "$PWD/.tflint.hcl"

[private]
validate-terraform example: (init-terraform "terraform/examples" / example)
    terraform -chdir=terraform/examples/{{ example }} validate

# The provider comes with the tools, so this needs no network.
[private]
init-terraform folder:
    terraform -chdir={{ folder }} init -upgrade -plugin-dir="$SPANLAKE_TOOLS/conda/plugins" >/dev/null

# Run every test
test: test-rust test-terraform test-integration

# Run the tests of the crates
test-rust *args:
    cargo test --workspace --locked "$@"

# Test the Terraform module against a mock provider
test-terraform *args: (init-terraform "terraform")
    terraform -chdir=terraform test "$@"

# Run the black-box tests; arguments go to pytest
test-integration *args: (build "--workspace")
    cd integration && pytest --numprocesses 2 "$@"

# Run AWS on loopback with the Terraform applied and the workers started; see `just lab --help`
lab *args: (build "--workspace")
    cd integration && exec python -m lab "$@"

# Measure spanlake beside its peers; see `just bench --help`
bench *args:
    just measure bench "$@"

# Time every page in Chromium on 2 million spans; see `just bench-pages --help`
bench-pages *args:
    just measure bench.pages "$@"

# Measure the workers in the lab, with a delay on S3; see `just bench-aws --help`
bench-aws *args:
    just measure bench.aws "$@"

# Run the workers under faults, seed after seed; see `just simulate --help`
simulate *args:
    cargo run --quiet --release --locked --package spanlake-simulation -- "$@"

# Plant bugs in a copy of the source, and see the simulation catch each
plant-bugs *args:
    python integration/simulation/plant_bugs.py "$@"

# Overload a server with many tenants; see `just soak --help`
soak *args:
    just measure soak "$@"

# Make the release archive and the Lambda package in dist/
dist: (build "--package spanlake --release")
    packaging/dist "{{ release_binary }}" dist

# Install from a git URL and from the packaged crates, and run the demo; slow, and less so with --debug
try-install *args:
    packaging/try-install "$@"

# Write the OpenAPI file and the manual's generated tables again
document: document-terraform
    REWRITE_REFERENCE=1 just test-integration tests/test_reference.py

# Write docs/aws-module.md again after a change to the module's inputs or outputs
document-terraform:
    cd integration && python -m lab.module_reference > ../docs/aws-module.md

# Time the APIs of Jaeger, Tempo and Mackerel beside the native one, on a store that `just bench` left
bench-apis *args:
    just measure bench.apis "$@"

# Pin the Python packages again after a change to integration/requirements.in
pin:
    uv pip compile --quiet --no-header --no-annotate integration/requirements.in -o integration/requirements.txt

# Measure 100 million spans, a large hour and 1,000 tenants on a delayed S3; see `just bench-scale --help`
bench-scale *args:
    just measure bench.scale "$@"

# Measure the workers' requests, and write the AWS bill into docs/cost.md; see `just cost --help`
cost *args:
    just measure bench.cost "$@"
