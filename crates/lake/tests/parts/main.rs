//! Properties of the lake's parts. The simulation tests them together.

mod digest;
mod folder;
mod hash_index;
mod maintenance;

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run.
fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
