//! Chooses the queues and the engine.

use std::num::NonZeroU16;
use std::sync::Arc;

use anyhow::ensure;
use bytesize::ByteSize;
use spanlake_aws::{Athena, AthenaOptions, AutoEngine, CatalogError, S3Store, SqsQueue};
use spanlake_lake::queue::LocalQueue;
use spanlake_lake::{Lake, Queue};
use spanlake_query::Engine;

use super::{StoreArgs, account};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Queues")]
pub(crate) struct QueueArgs {
    /// The SQS queue of compaction jobs [default: a queue within this process]
    #[arg(long, value_name = "URL")]
    pub(crate) compact_queue: Option<String>,
    /// The SQS queue of rollup jobs [default: a queue within this process]
    #[arg(long, value_name = "URL")]
    pub(crate) rollup_queue: Option<String>,
}

pub(crate) struct Queues {
    pub(crate) compact: Arc<dyn Queue>,
    pub(crate) rollup: Arc<dyn Queue>,
}

impl QueueArgs {
    pub(crate) async fn open(&self) -> anyhow::Result<Queues> {
        Ok(Queues { compact: open_queue(&self.compact_queue).await?, rollup: open_queue(&self.rollup_queue).await? })
    }
}

async fn open_queue(url: &Option<String>) -> anyhow::Result<Arc<dyn Queue>> {
    match url {
        Some(url) => Ok(Arc::new(SqsQueue::new(account().await?, url))),
        None => Ok(Arc::new(LocalQueue::default())),
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum EngineChoice {
    /// In this process
    Embedded,
    /// Athena, for every scan
    Athena,
    /// Athena for scans that are large enough to be quicker there, if --glue-database is set
    Auto,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Engine")]
pub(crate) struct ServiceArgs {
    /// What scans spans; a folder always uses embedded
    #[arg(long, default_value = "auto")]
    engine: EngineChoice,
    /// The Glue database with the tables spans_raw, spans_compacted and rollups
    #[arg(long, value_name = "NAME")]
    glue_database: Option<String>,
    /// The Athena workgroup, which sets where results go and how much a query may scan
    #[arg(long, default_value = "primary", value_name = "NAME")]
    athena_workgroup: String,
    /// How many Athena queries this process runs at once
    #[arg(long, default_value = "10", value_name = "COUNT")]
    athena_concurrency: NonZeroU16,
    /// The planned size from which auto sends a scan to Athena
    #[arg(long, default_value = "256MiB", value_name = "SIZE")]
    athena_threshold: ByteSize,
    #[command(flatten)]
    pub(crate) queues: QueueArgs,
}

impl ServiceArgs {
    pub(crate) async fn engine(&self, store: &StoreArgs, lake: &Lake) -> anyhow::Result<Arc<dyn Engine>> {
        let embedded = Arc::new(store.embedded_engine(lake));
        let Some(athena) = self.athena(store).await? else { return Ok(embedded) };
        match athena.check_tables().await {
            // An outage of Glue must not keep away a gateway that can do without it.
            Err(error @ CatalogError::Unreadable(_)) if self.engine == EngineChoice::Auto => {
                tracing::error!(%error, "starting with unchecked tables");
            }
            checked => checked?,
        }
        Ok(match self.engine {
            EngineChoice::Athena => Arc::new(athena),
            _ => Arc::new(AutoEngine { embedded, athena, threshold: self.athena_threshold.as_u64() }),
        })
    }

    /// `None` if these settings never use it.
    pub(crate) async fn athena(&self, store: &StoreArgs) -> anyhow::Result<Option<Athena>> {
        let Some(location) = store.on_s3()?.filter(|_| self.engine != EngineChoice::Embedded) else { return Ok(None) };
        let Some(database) = self.glue_database.clone() else {
            ensure!(self.engine != EngineChoice::Athena, "--engine athena needs --glue-database");
            return Ok(None);
        };
        let (account, workgroup) = (account().await?, self.athena_workgroup.clone());
        let options = AthenaOptions { database, workgroup, concurrency: self.athena_concurrency.get().into() };
        Ok(Some(Athena::new(account, S3Store::new(account, location), options)))
    }
}
