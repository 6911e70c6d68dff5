//! `spanlake demo`

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use clap::{Args as _, Command, FromArgMatches};
use spanlake_ingest::Ingester;
use spanlake_lake::{Clock, System, Tenant};
use spanlake_model::time::{DAY, HOUR};
use spanlake_model::{Nanos, TimeRange};

use super::import::StoreSink;
use super::serve::{self, Ports, Server};
use crate::generator::{Generator, Shape};

const SEED: u64 = 1;
/// Enough for steady charts, and little enough that an unoptimised build loads a day in seconds.
const TRACES_PER_HOUR: f64 = 360.0;
const LIVE_INTERVAL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  spanlake demo\n  \
                        spanlake demo --http 127.0.0.1:8080 --grpc 127.0.0.1:0   Beside a Collector")]
pub(crate) struct Args {
    /// Where to serve the pages, the APIs and OTLP/HTTP
    #[arg(long, default_value = serve::DEFAULT_HTTP, value_name = "ADDR")]
    http: String,
    /// Where to serve OTLP/gRPC
    #[arg(long, default_value = serve::DEFAULT_GRPC, value_name = "ADDR")]
    grpc: String,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let folder =
        tempfile::Builder::new().prefix("spanlake-demo-").tempdir().context("cannot make a temporary store")?;
    let flags = ["serve", "--http", &args.http, "--grpc", &args.grpc, "--store", &folder.path().to_string_lossy()];
    let settings =
        serve::Args::from_arg_matches(&serve::Args::augment_args(Command::new("serve")).try_get_matches_from(flags)?)?;
    let ports = Ports::bind(&settings).await?;

    eprintln!("generating a day of a shop's traces in {}", folder.path().display());
    let now = System.now();
    let mut shop = Generator::new(Shape::Shop, SEED, now);
    tokio::select! {
        loaded = load_history(&settings, &mut shop, now) => loaded?,
        // Returning, unlike dying, removes the folder.
        _ = tokio::signal::ctrl_c() => return Ok(()),
    }

    let server = Server::start(&settings, ports).await?;
    println!("open http://{}/ and see why checkout has been slow for three hours; Ctrl-C stops", server.http);
    let live = tokio::spawn(send_live_traffic(server.ingester.clone().context("the demo runs every role")?, shop, now));
    let outcome = server.run_until_signalled().await;
    live.abort();
    outcome
}

async fn load_history(settings: &serve::Args, shop: &mut Generator, now: Nanos) -> anyhow::Result<()> {
    let store = StoreSink::open(&settings.store, &Default::default()).await?;
    for from in (now - DAY..now).step_by(HOUR as usize) {
        shop.add_traffic(TimeRange::new(from, from + HOUR), TRACES_PER_HOUR);
        store.send(shop.take_request().into()).await?;
    }
    store.finish(|_| true).await
}

async fn send_live_traffic(ingester: Arc<Ingester>, mut shop: Generator, mut sent_until: Nanos) {
    loop {
        let now = System.now();
        // After the machine has slept, the gap stays a gap.
        shop.add_traffic(TimeRange::new(sent_until.max(now - HOUR), now), TRACES_PER_HOUR);
        sent_until = now;
        let payload = shop.take_request().into();
        if let Err(refusal) = ingester.accept(&Tenant::default(), payload).await {
            tracing::debug!(%refusal, "generated spans were refused");
        }
        tokio::time::sleep(LIVE_INTERVAL).await;
    }
}
