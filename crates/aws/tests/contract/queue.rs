//! What the workers rely on in a queue.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use spanlake_lake::queue::{Delivery, LEASE, LocalQueue, consume};
use spanlake_lake::{Error, Job, Partition, Queue, Result};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub(crate) async fn delivers_every_job(queue: &dyn Queue) {
    let partition = Partition::new(&"acme".parse().unwrap(), "2024-12-13".parse().unwrap());
    let mut undelivered = HashSet::from([Job::Sweep, Job::Compact(partition.clone()), Job::Rollup(partition)]);
    let jobs = Vec::from_iter(undelivered.clone());
    let send_later = async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        for job in &jobs {
            queue.send(job).await.unwrap();
        }
    };
    let receive_all = async {
        // All are held at once: a job that is leased must not come again.
        let mut held = Vec::new();
        while !undelivered.is_empty() {
            let delivery = queue.receive().await.unwrap().expect("a receive waits for a job");
            assert!(undelivered.remove(&delivery.job), "{delivery:?} came twice");
            queue.extend(&delivery).await.unwrap();
            held.push(delivery);
        }
        for delivery in &held {
            queue.finish(delivery).await.unwrap();
        }
    };
    tokio::join!(receive_all, send_later);
}

/// Notes when a lease is begun or extended, and which jobs are finished.
#[derive(Default)]
struct Watched {
    queue: LocalQueue,
    leased: Mutex<Vec<Instant>>,
    finished: Mutex<Vec<Job>>,
}

#[async_trait]
impl Queue for Watched {
    async fn send(&self, job: &Job) -> Result<()> {
        self.queue.send(job).await
    }

    async fn receive(&self) -> Result<Option<Delivery>> {
        self.queue.receive().await.inspect(|_| self.leased.lock().unwrap().push(Instant::now()))
    }

    async fn extend(&self, _: &Delivery) -> Result<()> {
        self.leased.lock().unwrap().push(Instant::now());
        Ok(())
    }

    async fn finish(&self, delivery: &Delivery) -> Result<()> {
        self.finished.lock().unwrap().push(delivery.job.clone());
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_job_keeps_its_lease_and_a_failed_one_is_not_finished() {
    let (queue, stop) = (Arc::new(Watched::default()), CancellationToken::new());
    let failing = Job::Compact(Partition::new(&"acme".parse().unwrap(), "2024-12-13".parse().unwrap()));
    for job in [&failing, &Job::Sweep] {
        queue.send(job).await.unwrap();
    }
    let handle = async |job| {
        tokio::time::sleep(5 * LEASE).await;
        if job == Job::Sweep { Ok(()) } else { Err(Error::store("read", "anything", "it is down")) }
    };
    let began = Instant::now();
    _ = tokio::time::timeout(11 * LEASE, consume(queue.clone(), 1, stop, handle)).await;

    let leased = queue.leased.lock().unwrap();
    assert!(leased.windows(2).all(|pair| pair[1] - pair[0] < LEASE / 2));
    assert!(*leased.last().unwrap() > began + 9 * LEASE);
    assert_eq!(*queue.finished.lock().unwrap(), [Job::Sweep]);
}

#[tokio::test(start_paused = true)]
async fn a_job_that_is_asked_for_while_it_runs_is_run_once_more_afterwards() {
    let (queue, began) = (Arc::new(LocalQueue::default()), Instant::now());
    let starts = Arc::new(Mutex::new(Vec::new()));
    let noted = starts.clone();
    let handle = move |_| {
        noted.lock().unwrap().push(began.elapsed().as_secs());
        async {
            tokio::time::sleep(Duration::from_secs(10)).await;
            Ok(())
        }
    };
    tokio::spawn(consume(queue.clone(), 4, CancellationToken::new(), handle));
    for _ in 0..3 {
        queue.send(&Job::Sweep).await.unwrap();
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    tokio::time::sleep(Duration::from_secs(60)).await;
    assert_eq!(*starts.lock().unwrap(), [0, 10]);
}
