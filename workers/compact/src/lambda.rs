//! The same compaction as an AWS Lambda function, which SQS hands batches of jobs to.

use std::time::{Duration, SystemTime};

use lambda_runtime::{Error, LambdaEvent, service_fn};
use serde::{Deserialize, Serialize};
use spanlake_lake::queue::Delivery;
use spanlake_lake::{Job, Queue, concurrently};
use tokio::time::timeout;

use crate::Compactor;

/// Kept back for the reply. Without one, the whole batch would be delivered again.
const TIME_TO_REPLY: Duration = Duration::from_secs(5);
/// The part of that which may go to handing back failed jobs.
const TIME_TO_HAND_BACK: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
struct Batch {
    #[serde(rename = "Records")]
    messages: Vec<Message>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    message_id: String,
    receipt_handle: String,
    body: String,
}

/// Lambda deletes every message that this does not name.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    batch_item_failures: Vec<Failure>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Failure {
    item_identifier: String,
}

/// Answers the invocations of the Lambda runtime API for as long as the function's instance lives.
/// `queue` is the one that the batches come from.
pub async fn run(compactor: &Compactor, queue: &dyn Queue) -> Result<(), Error> {
    let invoke = async |LambdaEvent { payload, context }| {
        Ok::<_, Error>(handle(compactor, queue, payload, context.deadline() - TIME_TO_REPLY).await)
    };
    lambda_runtime::run(service_fn(invoke)).await
}

async fn handle(compactor: &Compactor, queue: &dyn Queue, Batch { messages }: Batch, deadline: SystemTime) -> Reply {
    let (mut waiting, mut failed, mut to_retry) = (Vec::new(), Vec::new(), Vec::new());
    for Message { message_id, receipt_handle, body } in messages {
        match serde_json::from_str(&body) {
            Ok(job) => waiting.push((message_id, Delivery { job, receipt: receipt_handle })),
            Err(error) => {
                tracing::error!(id = message_id, %error, "left a message that is not a job");
                failed.push(message_id);
            }
        }
    }
    // A dead node's spans wait for the sweep, and nobody waits for a merge.
    waiting.sort_by_key(|(_, delivery)| delivery.job != Job::Sweep);
    while let Some(job) = waiting.first().map(|(_, delivery)| delivery.job.clone()) {
        let (ids, deliveries): (Vec<_>, Vec<_>) = waiting.extract_if(.., |(_, delivery)| delivery.job == job).unzip();
        if let Err(error) = handle_in_time(compactor, job.clone(), deadline).await {
            tracing::error!(?job, %error, "job failed");
            failed.extend(ids);
            to_retry.extend(deliveries);
        }
    }
    if let Err(error) = hand_back(queue, &to_retry).await {
        tracing::warn!(%error, "cannot hand back failed jobs");
    }
    Reply { batch_item_failures: failed.into_iter().map(|item_identifier| Failure { item_identifier }).collect() }
}

/// Lambda leaves a failed message hidden for the queue's visibility timeout, which is six times the function's own.
/// A new lease brings it back long before that, and before the alarm on the queue's age rings.
async fn hand_back(queue: &dyn Queue, deliveries: &[Delivery]) -> Result<(), Error> {
    timeout(TIME_TO_HAND_BACK, concurrently(deliveries.iter().map(|delivery| queue.extend(delivery)))).await??;
    Ok(())
}

/// A job may be dropped at any point: that is no different from a crash.
async fn handle_in_time(compactor: &Compactor, job: Job, deadline: SystemTime) -> Result<(), Error> {
    const TOO_LATE: &str = "the invocation has run out of time";
    let time_left = deadline.duration_since(SystemTime::now()).map_err(|_| TOO_LATE)?;
    Ok(timeout(time_left, compactor.handle(job)).await.map_err(|_| TOO_LATE)??)
}
