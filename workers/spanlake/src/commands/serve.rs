//! `spanlake serve`

mod background;
mod listeners;
mod probes;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures::FutureExt;
use spanlake_compact::Compactor;
use spanlake_gateway::{Gateway, SpanLink};
use spanlake_ingest::{Front, Ingester};
use spanlake_lake::journal::finish_journals;
use spanlake_lake::tenant::{Gate, GateOptions};
use spanlake_model::Nanos;
use spanlake_query::Queries;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::background::Background;
pub(crate) use self::listeners::Ports;
use crate::backend::{Purpose, ServiceArgs, StoreArgs};

pub(crate) const DEFAULT_HTTP: &str = "127.0.0.1:4318";
pub(crate) const DEFAULT_GRPC: &str = "127.0.0.1:4317";

/// How long after the signal open requests, and the last flush, must be over. Fargate allows 30 seconds by default.
const REQUESTS_END_WITHIN: Duration = Duration::from_secs(10);
const FLUSH_ENDS_WITHIN: Duration = Duration::from_secs(27);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Role {
    Ingest,
    Compact,
    Rollup,
    Gateway,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  spanlake serve --store /var/lib/spanlake --retention 14d\n  \
                        spanlake serve --store s3://traces/lake --roles ingest --http 0.0.0.0:4318 --grpc 0.0.0.0:4317")]
pub(crate) struct Args {
    /// The workers to run
    #[arg(long, value_delimiter = ',', default_value = "ingest,compact,rollup,gateway")]
    pub(crate) roles: Vec<Role>,
    /// Where to serve OTLP/HTTP, the APIs and the pages
    #[arg(long, default_value = DEFAULT_HTTP, value_name = "ADDR")]
    pub(crate) http: String,
    /// Where to serve OTLP/gRPC
    #[arg(long, default_value = DEFAULT_GRPC, value_name = "ADDR")]
    pub(crate) grpc: String,
    /// How long acknowledged spans wait before they are written as Parquet
    #[arg(long, default_value = "12s", value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub(crate) flush_interval: Duration,
    /// Origins whose pages may send spans, such as https://shop.example
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    pub(crate) cors_origins: Vec<String>,
    /// A link from each span to another tool, such as 'Logs=https://logs.example/?q=${trace_id}'; one a line, or repeated
    #[arg(long, value_delimiter = '\n', value_name = "LABEL=URL")]
    pub(crate) span_links: Vec<SpanLink>,
    #[command(flatten)]
    pub(crate) store: StoreArgs,
    #[command(flatten)]
    pub(crate) services: ServiceArgs,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    Server::start(&args, Ports::bind(&args).await?).await?.run_until_signalled().await
}

/// The running roles of one process.
pub(crate) struct Server {
    pub(crate) http: SocketAddr,
    pub(crate) ingester: Option<Arc<Ingester>>,
    /// Stopped first, so that every request that is acknowledged is also flushed.
    listeners: Stage,
    workers: Stage,
    signals: [tokio::signal::unix::Signal; 2],
    _background: Background,
}

/// Tasks that stop together.
#[derive(Default)]
struct Stage {
    tasks: JoinSet<anyhow::Result<()>>,
    stop: CancellationToken,
}

impl Server {
    pub(crate) async fn start(args: &Args, Ports { http, grpc }: Ports) -> anyhow::Result<Self> {
        let has = |role| args.roles.contains(&role);
        let signals = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
        let (mut listeners, mut workers) = (Stage::default(), Stage::default());
        let background = Background::start()?;
        let mut routes = probes::router(listeners.stop.clone())?;

        let lake = args.store.open(if args.roles == [Role::Gateway] { Purpose::Read } else { Purpose::Create }).await?;
        let queues = args.services.queues.open().await?;
        let is_loopback = grpc.iter().chain([&http]).all(|listener| listener.address.ip().is_loopback());
        let gate =
            Arc::new(Gate::new(lake.clone(), GateOptions { is_loopback, cors_origins: args.cors_origins.clone() }));

        let (mut ingester, mut grpc_routes) = (None, axum::Router::new());
        if has(Role::Ingest) {
            if has(Role::Gateway) || !lake.store.is_remote() {
                // So that what this process acknowledged before a crash is there for its first query.
                match finish_journals(&lake, Nanos::MAX).await {
                    Ok(faults) => faults.iter().for_each(|error| tracing::error!(%error, "cannot finish a journal")),
                    Err(error) => tracing::error!(%error, "cannot finish the journals; the sweep will"),
                }
            }
            let options =
                args.store.ingest_options(args.flush_interval, args.roles == [Role::Ingest], background.handle());
            let (started, flushing) =
                Ingester::start(lake.clone(), queues.compact.clone(), options, workers.stop.clone());
            workers.tasks.spawn(async { flushing.await?.context("the last flush failed") });
            let front = Front::new(started.clone(), gate.clone(), args.store.memory_share(16));
            routes = routes.merge(front.http_router());
            grpc_routes = front.grpc_router(listeners.stop.clone());
            ingester = Some(started);
        }
        if has(Role::Gateway) {
            let engine = args.services.engine(&args.store, &lake).await?;
            let queries =
                Arc::new(Queries::new(lake.clone(), engine, ingester.as_ref().map(|ingester| ingester.writer())));
            let span_links = args.span_links.as_slice().into();
            routes = routes.merge(spanlake_gateway::router(Gateway { gate: gate.clone(), queries, span_links }));
        }
        // A step takes up to about a quarter of a gigabyte.
        let jobs_at_once = (args.store.memory_share(args.roles.len()) >> 28).clamp(1, 16);
        let lake = lake.with_steps_at_once(jobs_at_once);
        if has(Role::Compact) {
            let compactor = Arc::new(Compactor::new(lake.clone(), queues.compact, queues.rollup.clone()));
            workers.spawn_on(&background, compactor.run(jobs_at_once, workers.stop.clone()));
        }
        if has(Role::Rollup) {
            workers
                .spawn_on(&background, spanlake_rollup::run(lake, queues.rollup, jobs_at_once, workers.stop.clone()));
        }

        let (address, connection_bytes) = (http.address, args.store.memory_share(8));
        let grpc_note = grpc.as_ref().map(|grpc| format!(" (OTLP/gRPC on {})", grpc.address)).unwrap_or_default();
        listeners.tasks.spawn(http.serve(routes, connection_bytes, listeners.stop.clone()));
        if let Some(grpc) = grpc {
            listeners.tasks.spawn(grpc.serve(grpc_routes, connection_bytes, listeners.stop.clone()));
        }
        println!("listening on http://{address}{grpc_note}");
        Ok(Self { http: address, ingester, listeners, workers, signals, _background: background })
    }

    /// Serves until SIGTERM or Ctrl-C, or until a role ends by itself, which only a bug makes it do.
    pub(crate) async fn run_until_signalled(mut self) -> anyhow::Result<()> {
        let [terminate, interrupt] = &mut self.signals;
        let ended = tokio::select! {
            _ = terminate.recv() => None,
            _ = interrupt.recv() => None,
            Some(ended) = self.listeners.tasks.join_next() => Some(ended),
            Some(ended) = self.workers.tasks.join_next() => Some(ended),
        };
        tracing::info!("shutting down");
        let signalled = Instant::now();
        if let Err(error) = self.listeners.finish_by(signalled + REQUESTS_END_WITHIN).await {
            tracing::warn!(%error, "closing open connections");
        }
        let flushed = self.workers.finish_by(signalled + FLUSH_ENDS_WITHIN).await;
        flushed.context("spans that were not flushed stay in the journal")?;
        ended.map_or(Ok(()), |ended| ended?)
    }
}

impl Stage {
    fn spawn_on(&mut self, background: &Background, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn_on(task.map(Ok), &background.handle());
    }

    async fn finish_by(mut self, deadline: Instant) -> anyhow::Result<()> {
        self.stop.cancel();
        let all_ended = async {
            while let Some(ended) = self.tasks.join_next().await {
                ended??;
            }
            Ok(())
        };
        tokio::time::timeout_at(deadline, all_ended).await.context("stopping took too long")?
    }
}
