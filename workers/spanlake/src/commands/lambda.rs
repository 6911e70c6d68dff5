//! `spanlake lambda`

use anyhow::ensure;
use spanlake_compact::{Compactor, lambda};

use crate::backend::{Purpose, QueueArgs, StoreArgs};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  spanlake lambda --store s3://traces/lake --compact-queue https://sqs.… --rollup-queue https://sqs.…"
)]
pub(crate) struct Args {
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    queues: QueueArgs,
}

pub(crate) async fn run(Args { store, queues }: Args) -> anyhow::Result<()> {
    ensure!(
        std::env::var_os("AWS_LAMBDA_RUNTIME_API").is_some(),
        "this command runs on AWS Lambda only; elsewhere use `spanlake serve --roles compact`"
    );
    ensure!(
        queues.compact_queue.is_some() && queues.rollup_queue.is_some(),
        "--compact-queue and --rollup-queue are needed: a function hands on its work through them"
    );
    let (lake, queues) = (store.open(Purpose::Change).await?, queues.open().await?);
    let compactor = Compactor::new(lake, queues.compact.clone(), queues.rollup);
    lambda::run(&compactor, &*queues.compact).await.map_err(anyhow::Error::from_boxed)
}
