//! The rollup worker of spanlake: keeps rollups, service-map edges and merged trace indexes up to date.

use std::sync::Arc;

use spanlake_lake::maintenance::{Role, Turn, work};
use spanlake_lake::queue::consume;
use spanlake_lake::{Job, Lake, Queue, Result};
use tokio_util::sync::CancellationToken;

/// Works on up to `jobs_at_once` jobs from `queue` until `stop`.
pub async fn run(lake: Lake, queue: Arc<dyn Queue>, jobs_at_once: usize, stop: CancellationToken) {
    consume(queue.clone(), jobs_at_once, stop, move |job| handle(lake.clone(), queue.clone(), job)).await;
}

async fn handle(lake: Lake, queue: Arc<dyn Queue>, job: Job) -> Result<()> {
    let Job::Rollup(partition) = &job else {
        tracing::warn!(?job, "dropping a job that is not for the rollup queue");
        return Ok(());
    };
    match work(&lake, partition, Role::Rollup).await? {
        Turn::Unfinished => queue.send(&job).await,
        Turn::Idle | Turn::Finished => Ok(()),
    }
}
