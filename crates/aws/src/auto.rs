//! The engine that chooses between the other two, scan by scan.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future;
use spanlake_query::engine::{Rows, Scan};
use spanlake_query::sql::Select;
use spanlake_query::{Engine, Error, Result};
use tokio::time::timeout;

use crate::Athena;

/// Athena answers most scans within seconds, but a busy account can keep one queued or throttled for minutes.
const PATIENCE: Duration = Duration::from_secs(10);
/// An estimate of the planned bytes that this process can scan before a query's time is up.
const LARGEST_FALLBACK: u64 = 16 << 30;

/// Athena takes seconds to start, so it gets only the scans that would take this process longer.
pub struct AutoEngine {
    pub embedded: Arc<dyn Engine>,
    pub athena: Athena,
    /// The planned bytes from which Athena is the quicker.
    pub threshold: u64,
}

#[async_trait]
impl Engine for AutoEngine {
    fn name(&self) -> &'static str {
        self.embedded.name()
    }

    /// Most searches fill their page from a small first window. Only one that has not grows into Athena's range.
    fn worthwhile_rows(&self) -> u64 {
        self.embedded.worthwhile_rows()
    }

    async fn run(&self, scan: &Scan, select: &Select<'_>) -> Result<Rows> {
        if scan.bytes() < self.threshold {
            return self.embedded.run(scan, select).await;
        }
        let mut on_athena = self.athena.run(scan, select);
        if scan.bytes() > LARGEST_FALLBACK {
            return on_athena.await;
        }
        let fall_back = |cause: &dyn Display| {
            metrics::counter!("spanlake_athena_fallbacks_total").increment(1);
            tracing::warn!(tenant = %scan.tenant, %cause, "falling back to the embedded engine");
            self.embedded.run(scan, select)
        };
        match timeout(PATIENCE, &mut on_athena).await {
            Ok(Err(error)) if depends_on_the_engine(&error) => fall_back(&error).await,
            Ok(outcome) => outcome,
            // Athena keeps its place in the queue: it may be about to answer, and this process may lack the memory.
            Err(_) => match future::select(on_athena, fall_back(&"Athena is slow to answer")).await.into_inner() {
                (Err(error), other) if depends_on_the_engine(&error) => other.await,
                (outcome, _) => outcome,
            },
        }
    }
}

/// No engine can read a file that is lost.
fn depends_on_the_engine(error: &Error) -> bool {
    !matches!(error, Error::Lake(error) if error.lost_object().is_some())
}
