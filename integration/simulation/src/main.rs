//! Runs many seeds of the simulation, or one with every request printed.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use clap::Parser;
use parking_lot::Mutex;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs spanlake's workers under faults, seed after seed, and stops at the first broken promise
#[derive(Parser)]
struct Args {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many seeds to run at most
    #[arg(long, default_value_t = u64::MAX, hide_default_value = true)]
    seeds: u64,
    /// Start no seed after this long
    #[arg(long, default_value = "1m", value_parser = humantime::parse_duration)]
    duration: Duration,
    #[arg(long, default_value_t = 1)]
    threads: usize,
    /// Print every store request
    #[arg(long)]
    verbose: bool,
}

fn main() -> ExitCode {
    let (args, started, taken) = (Args::parse(), Instant::now(), AtomicU64::new(0));
    let (counts, violations) = (Mutex::new(BTreeMap::<_, u64>::new()), Mutex::new(Vec::new()));
    let run_seeds = || {
        while started.elapsed() < args.duration && violations.lock().is_empty() {
            let Some(number) = Some(taken.fetch_add(1, Ordering::Relaxed)).filter(|taken| *taken < args.seeds) else {
                break;
            };
            let seed = args.seed.wrapping_add(number);
            let report = spanlake_simulation::run(seed, args.verbose);
            for (what, count) in report.counts.into_iter().chain([("seeds", 1)]) {
                *counts.lock().entry(what).or_default() += count;
            }
            violations.lock().extend(report.violation.map(|violation| (seed, violation)));
        }
    };
    std::thread::scope(|scope| (0..args.threads).for_each(|_| _ = scope.spawn(run_seeds)));

    counts.into_inner().iter().for_each(|(what, count)| println!("{count:>12}  {what}"));
    println!("{:>12}  seconds", started.elapsed().as_secs());
    let violations = violations.into_inner();
    for (seed, violation) in &violations {
        println!("seed {seed}: {violation}\n  to replay it: --seed {seed} --seeds 1 --verbose");
    }
    if violations.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
