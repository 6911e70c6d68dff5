//! The ports of a server.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::serve::Listener as Accept;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use spanlake_ingest::READ_AHEAD_BYTES;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{Args, Role};

/// About what a connection holds beyond its requests' reservations.
const CONNECTION_BYTES: usize = 128 << 10;
const HTTP2_STREAMS: u32 = 128;
/// It holds the longest URL. At the default of 400 KiB, a thousand senders would take more than all buffered spans.
const HTTP1_BUFFER_BYTES: usize = 80 << 10;
/// How long the requests of a connection that must close have to end.
const CLOSING_TIME: Duration = Duration::from_secs(30);

/// Bound before any other work, so that a port in use is told at once.
pub(crate) struct Ports {
    pub(super) http: Listener,
    pub(super) grpc: Option<Listener>,
}

impl Ports {
    pub(crate) async fn bind(args: &Args) -> anyhow::Result<Self> {
        let (http, ingests) = (Listener::bind("--http", &args.http).await?, args.roles.contains(&Role::Ingest));
        Ok(Self { http, grpc: if ingests { Some(Listener::bind("--grpc", &args.grpc).await?) } else { None } })
    }
}

pub(super) struct Listener {
    socket: TcpListener,
    pub(super) address: SocketAddr,
}

impl Listener {
    /// `flag` names the setting in an error.
    async fn bind(flag: &str, address: &str) -> anyhow::Result<Self> {
        let socket =
            TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address} ({flag})"))?;
        Ok(Self { address: socket.local_addr()?, socket })
    }

    /// Serves until `stop`, and then until the open requests are answered.
    ///
    /// Connections take about `memory_bytes` at most. Near that limit each new one has the oldest close, after its
    /// open requests, so that idle connections cannot keep a sender out.
    pub(super) async fn serve(
        mut self,
        routes: Router,
        memory_bytes: usize,
        stop: CancellationToken,
    ) -> anyhow::Result<()> {
        let mut http = Builder::new(TokioExecutor::new());
        http.http1().max_buf_size(HTTP1_BUFFER_BYTES);
        // The connection's window has room for every stream's, so a request that waits never blocks the others.
        let window = READ_AHEAD_BYTES as u32;
        http.http2()
            .max_concurrent_streams(HTTP2_STREAMS)
            .initial_stream_window_size(window)
            .initial_connection_window_size(HTTP2_STREAMS * window);
        // Giving the state now builds the routes once, and not for each request.
        let service = TowerToHyperService::new(routes.with_state(()));
        // Two ports must leave enough open files for the store.
        let most_kept = (memory_bytes / CONNECTION_BYTES).min(rlimit::increase_nofile_limit(u64::MAX)? as usize / 4);
        let (mut connections, mut kept) = (JoinSet::new(), BTreeMap::<u64, CancellationToken>::new());
        for number in 0.. {
            let (socket, _) = tokio::select! {
                () = stop.cancelled() => break,
                Some(ended) = connections.join_next() => {
                    ended.into_iter().for_each(|number| _ = kept.remove(&number));
                    continue;
                }
                accepted = Accept::accept(&mut self.socket), if connections.len() < most_kept + most_kept / 4 => accepted,
            };
            if kept.len() >= most_kept {
                kept.pop_first().into_iter().for_each(|(_, oldest)| oldest.cancel());
            }
            _ = socket.set_nodelay(true);
            let connection = http.serve_connection(TokioIo::new(socket), service.clone()).into_owned();
            let close = kept.entry(number).or_insert(stop.child_token()).clone();
            connections.spawn(async move {
                let mut connection = pin!(connection);
                if close.run_until_cancelled(connection.as_mut()).await.is_none() {
                    connection.as_mut().graceful_shutdown();
                    _ = tokio::time::timeout(CLOSING_TIME, connection).await;
                }
                number
            });
        }
        drop(self);
        while connections.join_next().await.is_some() {}
        Ok(())
    }
}
