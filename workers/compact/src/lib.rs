//! The compaction worker of spanlake: merges files, deletes what is due, and sweeps.

pub mod lambda;

use std::sync::Arc;
use std::time::Duration;

use spanlake_lake::maintenance::{Role, Turn, work};
use spanlake_lake::queue::consume;
use spanlake_lake::sweep::Sweeper;
use spanlake_lake::{Job, Lake, Queue, Result, concurrently};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

/// With the age at which a journal counts as stale, this bounds how long a dead node's spans stay unseen.
const SWEEP_INTERVAL: Duration = Duration::from_secs(20);

pub struct Compactor {
    lake: Lake,
    compact_queue: Arc<dyn Queue>,
    rollup_queue: Arc<dyn Queue>,
    sweeper: Mutex<Sweeper>,
}

impl Compactor {
    pub fn new(lake: Lake, compact_queue: Arc<dyn Queue>, rollup_queue: Arc<dyn Queue>) -> Self {
        Self { lake, compact_queue, rollup_queue, sweeper: Mutex::default() }
    }

    /// Works on up to `jobs_at_once` jobs from the queue, and sweeps, until `stop`.
    pub async fn run(self: Arc<Self>, jobs_at_once: usize, stop: CancellationToken) {
        let this = self.clone();
        let handle = move |job| {
            let this = this.clone();
            async move { this.handle(job).await }
        };
        let sweeps = async {
            loop {
                _ = self.handle(Job::Sweep).await.inspect_err(|error| tracing::error!(%error, "sweep failed"));
                tokio::time::sleep(SWEEP_INTERVAL).await;
            }
        };
        tokio::join!(biased; consume(self.compact_queue.clone(), jobs_at_once, stop.clone(), handle), stop.run_until_cancelled(sweeps));
    }

    pub async fn handle(&self, job: Job) -> Result<()> {
        let follow_ups = match job {
            Job::Sweep => self.sweeper.lock().await.sweep(&self.lake).await?,
            Job::Compact(partition) => match work(&self.lake, &partition, Role::Compact).await? {
                Turn::Idle => vec![],
                Turn::Finished => vec![Job::Rollup(partition)],
                Turn::Unfinished => vec![Job::Rollup(partition.clone()), Job::Compact(partition)],
            },
            misrouted @ Job::Rollup(_) => vec![misrouted],
        };
        let queue_for =
            |job: &Job| if matches!(job, Job::Rollup(_)) { &self.rollup_queue } else { &self.compact_queue };
        concurrently(follow_ups.iter().map(|job| queue_for(job).send(job))).await.map(drop)
    }
}
