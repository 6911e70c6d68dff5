//! Decides when buffered requests become Parquet.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use spanlake_lake::journal::{Backlog, Writer};
use spanlake_lake::maintenance::{Horizon, Urgency};
use spanlake_lake::{CONCURRENT_REQUESTS, Error, Job, Lake, Partition, Queue, compaction, concurrently};
use spanlake_model::time::nanos;
use tokio::sync::Notify;
use tokio::task::{JoinHandle, JoinSet};

use super::Options;

const TICK: Duration = Duration::from_millis(250);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) struct Flusher {
    lake: Lake,
    writer: Arc<Writer>,
    compact_queue: Arc<dyn Queue>,
    options: Options,
    wake: Arc<Notify>,
}

impl Flusher {
    pub(super) fn new(lake: Lake, writer: Arc<Writer>, compact_queue: Arc<dyn Queue>, options: Options) -> Self {
        Self { lake, writer, compact_queue, options, wake: Arc::default() }
    }

    pub(super) fn waker(&self) -> Arc<Notify> {
        self.wake.clone()
    }

    /// Flushes what is due until the committer has ended, and then all that is left.
    pub(super) async fn run_until(self, mut committer: JoinHandle<()>) -> Result<(), Error> {
        let (mut flushes, mut flushing) = (JoinSet::new(), HashSet::new());
        let trimmer = tokio::spawn(self.clone().keep_trimming());
        loop {
            for partition in self.due(&flushing) {
                flushing.insert(partition.clone());
                flushes.spawn(self.clone().flush(partition));
            }
            // Without `biased` the order is random, and a simulation could not be replayed.
            tokio::select! {
                biased;
                _ = &mut committer => break,
                Some(flushed) = flushes.join_next() => {
                    flushing.remove(&flushed.expect("a flush does not panic"));
                }
                _ = tokio::time::timeout(TICK, self.wake.notified()) => {}
            }
        }
        trimmer.abort();
        let backlogs = self.writer.backlogs();
        concurrently(backlogs.iter().map(|backlog| self.writer.flush(&backlog.partition))).await?;
        self.writer.trim().await
    }

    /// The partitions that have waited long enough, and the largest ones while memory is short.
    fn due(&self, flushing: &HashSet<Partition>) -> Vec<Partition> {
        let mut backlogs = self.writer.backlogs();
        metrics::gauge!("spanlake_buffered_bytes")
            .set(backlogs.iter().map(|backlog| backlog.bytes as f64).sum::<f64>());
        backlogs.retain(|backlog| !flushing.contains(&backlog.partition));
        backlogs.sort_by_key(|backlog| Reverse(backlog.bytes));

        let waiting_since = self.lake.now() - nanos(self.options.flush_interval);
        // The rest of the memory takes what arrives while this much is being flushed.
        let (mut waiting_bytes, enough) =
            (backlogs.iter().map(|backlog| backlog.bytes).sum::<usize>(), self.options.buffer_bytes * 3 / 8);
        let is_due = |backlog: &Backlog| {
            let is_due = waiting_bytes >= enough || backlog.since <= waiting_since;
            waiting_bytes -= if is_due { backlog.bytes } else { 0 };
            is_due
        };
        backlogs.retain(is_due);
        // The oldest go first, so that one tenant's many days cannot keep another's waiting.
        backlogs.sort_by_key(|backlog| backlog.since);
        backlogs.into_iter().take(2 * CONCURRENT_REQUESTS - flushing.len()).map(|backlog| backlog.partition).collect()
    }

    async fn flush(self, partition: Partition) -> Partition {
        match self.writer.flush(&partition).await {
            Ok(manifest) => {
                let horizon = Horizon { now: self.lake.now(), urgency: Urgency::WhenDue };
                if manifest.is_some_and(|manifest| compaction::plan(&manifest, horizon).is_some())
                    && let Err(error) = self.compact_queue.send(&Job::Compact(partition.clone())).await
                {
                    tracing::warn!(%partition, %error, "cannot queue a compaction; the sweep will");
                }
            }
            Err(error) => {
                metrics::counter!("spanlake_failed_flushes_total", "tenant" => partition.tenant.to_string())
                    .increment(1);
                tracing::error!(%partition, %error, "flush failed; its spans stay in the journal");
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
        partition
    }

    async fn keep_trimming(self) {
        loop {
            tokio::time::sleep(4 * TICK).await;
            _ = self.writer.trim().await.inspect_err(|error| tracing::warn!(%error, "cannot trim the journal"));
        }
    }
}
