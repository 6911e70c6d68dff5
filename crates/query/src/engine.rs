//! What scans spans: this process, or Athena.

use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use spanlake_lake::TenantName;
use spanlake_lake::manifest::FileEntry;
use spanlake_model::TimeRange;

use crate::Result;
use crate::sql::Select;

/// Exactly the rows that a statement runs over. All its files are named by a manifest.
#[derive(Clone, Debug)]
pub struct Scan {
    pub tenant: TenantName,
    pub files: Vec<ScannedFile>,
}

#[derive(Clone, Debug)]
pub struct ScannedFile {
    pub entry: Arc<FileEntry>,
    /// Only rows that start in one of these count. They do not overlap.
    pub ranges: Vec<TimeRange>,
    /// The row groups that can hold a match, where the planner has looked. An engine may read the others too.
    pub groups: Option<Vec<usize>>,
    /// The stored size of those row groups.
    pub bytes: u64,
}

impl Scan {
    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }
}

/// A statement's result, in its [`Select::schema`].
pub struct Rows {
    /// The engine that ran it.
    pub engine: &'static str,
    pub batches: Vec<RecordBatch>,
}

#[async_trait]
pub trait Engine: Send + Sync {
    /// What replies call it when no statement had to run.
    fn name(&self) -> &'static str;

    /// How many rows a scan should have to be worth starting. A search begins with that many.
    fn worthwhile_rows(&self) -> u64;

    /// Runs `select` over `scan`, or over parts of it one by one: callers merge the rows in any case.
    ///
    /// A file that has gone must give [`spanlake_lake::Error::Missing`], never fewer rows. Dropping the future cancels the work.
    async fn run(&self, scan: &Scan, select: &Select<'_>) -> Result<Rows>;
}
