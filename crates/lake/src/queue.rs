//! Hints from one worker to another. The store is the truth: a sweep finds whatever a lost message left undone.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::{Partition, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "job", rename_all = "snake_case")]
pub enum Job {
    /// Merge, expire and delete the files of a day.
    Compact(Partition),
    /// Bring the rollups, edges and trace indexes of a day up to date.
    Rollup(Partition),
    /// Finish stale journals, and queue all work that is due.
    Sweep,
}

/// A job that one worker holds. It is delivered again unless it is finished in time.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub job: Job,
    pub receipt: String,
}

/// How long a delivery stays hidden from other workers after it is received or extended.
pub const LEASE: Duration = Duration::from_secs(90);

/// Delivers each job at least once, in no particular order.
#[async_trait]
pub trait Queue: Send + Sync {
    async fn send(&self, job: &Job) -> Result<()>;

    /// Waits for a job; `None` after a while without one.
    async fn receive(&self) -> Result<Option<Delivery>>;

    /// Starts the [`LEASE`] anew.
    async fn extend(&self, delivery: &Delivery) -> Result<()>;

    async fn finish(&self, delivery: &Delivery) -> Result<()>;
}

/// Hands jobs to `handle`, up to `at_once` at a time, until `stop`. A job that fails is left to be delivered again.
pub async fn consume<F>(
    queue: Arc<dyn Queue>,
    at_once: usize,
    stop: CancellationToken,
    handle: impl Fn(Job) -> F + Send + Sync + 'static,
) where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let (consumer, mut loops) = (Arc::new(Consumer { queue, handle, running: Mutex::default() }), JoinSet::new());
    for _ in 0..at_once {
        let (consumer, stop) = (consumer.clone(), stop.clone());
        loops.spawn(async move {
            // A step may be dropped at any point: that is no different from a crash.
            while let Some(outcome) = stop.run_until_cancelled(consumer.next_job()).await {
                if let Err(error) = outcome {
                    metrics::counter!("spanlake_failed_jobs_total").increment(1);
                    tracing::error!(%error, "job failed");
                    stop.run_until_cancelled(tokio::time::sleep(Duration::from_secs(1))).await;
                }
            }
        });
    }
    loops.join_all().await;
}

struct Consumer<H> {
    queue: Arc<dyn Queue>,
    handle: H,
    /// The jobs under way, and whether each has been asked for again since it began.
    running: Mutex<HashMap<Job, bool>>,
}

impl<H: Fn(Job) -> F, F: Future<Output = Result<()>>> Consumer<H> {
    async fn next_job(&self) -> Result<()> {
        let Some(delivery) = self.queue.receive().await? else { return Ok(()) };
        let job = &delivery.job;
        // Two at once would do the same work, and one would throw its result away.
        let is_running = *self.running.lock().entry(job.clone()).and_modify(|again| *again = true).or_default();
        if !is_running {
            let handled = tokio::select! {
                biased;
                handled = (self.handle)(job.clone()) => handled,
                never = self.keep_leased(&delivery) => never,
            };
            let is_wanted_again = self.running.lock().remove(job) == Some(true);
            handled?;
            if is_wanted_again {
                self.queue.send(job).await?;
            }
        }
        self.queue.finish(&delivery).await
    }

    async fn keep_leased(&self, delivery: &Delivery) -> ! {
        loop {
            tokio::time::sleep(LEASE / 3).await;
            if let Err(error) = self.queue.extend(delivery).await {
                tracing::warn!(%error, "cannot extend a job's lease");
            }
        }
    }
}

/// A queue within one process. It holds a job once, and leaves retries to the sweep.
#[derive(Default)]
pub struct LocalQueue {
    jobs: Mutex<VecDeque<Job>>,
    arrived: Notify,
}

#[async_trait]
impl Queue for LocalQueue {
    async fn send(&self, job: &Job) -> Result<()> {
        let mut jobs = self.jobs.lock();
        if !jobs.contains(job) {
            jobs.push_back(job.clone());
            self.arrived.notify_one();
        }
        Ok(())
    }

    async fn receive(&self) -> Result<Option<Delivery>> {
        loop {
            if let Some(job) = self.jobs.lock().pop_front() {
                return Ok(Some(Delivery { job, receipt: String::new() }));
            }
            self.arrived.notified().await;
        }
    }

    async fn extend(&self, _: &Delivery) -> Result<()> {
        Ok(())
    }

    async fn finish(&self, _: &Delivery) -> Result<()> {
        Ok(())
    }
}
