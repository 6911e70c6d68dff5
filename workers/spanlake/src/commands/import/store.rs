//! Writes to a store through an ingester of this process: the same journal and flush as for spans from the network.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use bytes::Bytes;
use spanlake_ingest::{Ingester, Refusal};
use spanlake_lake::queue::LocalQueue;
use spanlake_lake::{Lake, Tenant, TenantName};
use spanlake_model::Day;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::backend::{Purpose, StoreArgs};
use crate::client::Rejected;
use crate::commands::compact;

/// Nobody waits to see these spans, so files may grow until memory is short. It stays below the age at which another
/// process takes a journal for abandoned.
const FLUSH_INTERVAL: Duration = Duration::from_secs(20);
/// Memory stays full this many times in a row only when flushes keep failing.
const ATTEMPTS: usize = 40;

pub(crate) struct StoreSink {
    lake: Lake,
    tenant: Tenant,
    ingester: Arc<Ingester>,
    flushing: JoinHandle<spanlake_lake::Result<()>>,
    stop: CancellationToken,
}

impl StoreSink {
    pub(crate) async fn open(store: &StoreArgs, tenant: &TenantName) -> anyhow::Result<Self> {
        let lake = store.open(Purpose::Create).await?;
        let mut tenant = lake.registry().await?.tenant(tenant)?;
        // The rate protects servers from a tenant, and no server is involved.
        Arc::make_mut(&mut tenant.settings).spans_per_second = None;
        let (queue, stop) = (Arc::new(LocalQueue::default()), CancellationToken::new());
        let (ingester, flushing) = Ingester::start(
            lake.clone(),
            queue,
            store.ingest_options(FLUSH_INTERVAL, false, Handle::current()),
            stop.clone(),
        );
        Ok(Self { lake, tenant, ingester, flushing, stop })
    }

    pub(crate) async fn send(&self, protobuf: Bytes) -> anyhow::Result<Rejected> {
        let mut attempts = 1..ATTEMPTS;
        loop {
            match self.ingester.accept(&self.tenant, protobuf.clone()).await {
                Err(Refusal::Overloaded) if attempts.next().is_some() => {}
                outcome => {
                    let receipt = outcome.context("cannot store the spans")?;
                    return Ok(Rejected { spans: receipt.rejected, message: receipt.message() });
                }
            }
        }
    }

    /// Flushes, then compacts and rolls up the days that were written to, which removes duplicates.
    pub(crate) async fn finish(self, was_written: impl Fn(Day) -> bool) -> anyhow::Result<()> {
        self.stop.cancel();
        self.flushing.await?.context("the last flush failed; `spanlake compact` finishes it from the journal")?;
        let listed = self.lake.list_manifests(Some(&self.tenant.name)).await?;
        let partitions: Vec<_> =
            listed.into_iter().map(|listed| listed.partition).filter(|partition| was_written(partition.day)).collect();
        let faults = compact::finish(&self.lake, &partitions).await?;
        faults.iter().for_each(|fault| eprintln!("{fault}"));
        ensure!(faults.is_empty(), "the spans are stored, but the objects above cannot be read: see `spanlake verify`");
        Ok(())
    }
}
