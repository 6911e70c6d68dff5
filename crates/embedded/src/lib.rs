//! The engine that scans spans in this process, and DataFusion for the SQL that people write.
//!
//! The product's own two statements are not run as SQL here. Planning one took as long as reading a row group, and
//! grouping by the stored dictionary codes is several times quicker than a general engine's grouping.

mod ad_hoc;
mod digests;
mod part;
mod table;
mod traces;

use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use datafusion::error::DataFusionError;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use spanlake_lake::Lake;
use spanlake_query::engine::{Rows, Scan};
use spanlake_query::sql::Select;
use spanlake_query::{Engine, Error, Result};

use self::traces::Window;

const NAME: &str = "embedded";

pub struct Embedded {
    lake: Lake,
    runtime: Arc<RuntimeEnv>,
}

impl Embedded {
    /// All running statements together may hold `memory_bytes`.
    pub fn new(lake: Lake, memory_bytes: usize) -> Self {
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_limit(memory_bytes, 1.0)
            .with_disk_manager_builder(DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled))
            .build_arc()
            .expect("a runtime without a disk cannot fail to start");
        Self { lake, runtime }
    }
}

#[async_trait]
impl Engine for Embedded {
    fn name(&self) -> &'static str {
        NAME
    }

    fn worthwhile_rows(&self) -> u64 {
        if self.lake.store.is_remote() { 200_000 } else { 8_000 }
    }

    async fn run(&self, scan: &Scan, select: &Select<'_>) -> Result<Rows> {
        let columns = match *select {
            Select::Digests(aggregate) => {
                let memory = MemoryConsumer::new("digests").register(&self.runtime.memory_pool);
                digests::run(&self.lake, scan, aggregate, &memory).await?
            }
            Select::Traces { filter, sort, at_least, after, limit } => {
                traces::run(&self.lake, scan, Window { filter: filter.clone(), sort, at_least, after, limit }).await?
            }
        };
        let batch = RecordBatch::try_new(select.schema(), columns).expect("the columns follow the statement");
        Ok(Rows { engine: NAME, batches: vec![batch] })
    }
}

fn explain(error: DataFusionError) -> Error {
    let mut causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
    match (causes.find_map(|cause| cause.downcast_ref::<spanlake_lake::Error>()), error.find_root()) {
        (Some(of_lake), _) => of_lake.clone().into(),
        (_, DataFusionError::ResourcesExhausted(_)) => Error::TooLarge(
            "the query needs more memory than --memory leaves it: narrow its range or its filters".to_owned(),
        ),
        _ => Error::Engine { engine: NAME, cause: error.strip_backtrace() },
    }
}
