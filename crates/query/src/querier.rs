//! Admits queries, and gives each a view of one tenant's part of the lake.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use spanlake_lake::journal::{Wanted, Writer};
use spanlake_lake::manifest::Manifest;
use spanlake_lake::{Lake, Tenant, TenantName};
use spanlake_model::TimeRange;
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};

use crate::engine::{Engine, Rows, Scan};
use crate::sql::Select;
use crate::{Error, Result};

/// For a tenant that has no limit of its own.
const CONCURRENT_QUERIES: usize = 8;
/// How many requests may hold many whole spans at once. A tenant gets one of those turns at a time.
const LARGE_READS: usize = 2;
const LONGEST_WAIT_FOR_A_TURN: Duration = Duration::from_secs(10);
const LONGEST_WAIT_FOR_A_LARGE_TURN: Duration = Duration::from_secs(60);
/// How often a query is planned before a vanished file counts as lost.
pub(crate) const PLANS: usize = 4;

/// What all queries of a process share.
pub struct Queries {
    lake: Lake,
    engine: Arc<dyn Engine>,
    /// The journal of an ingest role in this process. Queries flush what they need of it first.
    writer: Option<Arc<Writer>>,
    turns: Mutex<HashMap<TenantName, Turns>>,
    large_reads: Arc<Semaphore>,
}

/// What one tenant's queries wait for.
#[derive(Clone)]
struct Turns {
    limit: usize,
    queries: Arc<Semaphore>,
    large_reads: Arc<Semaphore>,
}

/// One request's access to one tenant.
pub struct Querier {
    pub lake: Lake,
    pub tenant: Tenant,
    pub(crate) engine: Arc<dyn Engine>,
    writer: Option<Arc<Writer>>,
    scanned_bytes: AtomicU64,
    _turn: OwnedSemaphorePermit,
    /// The tenant's, and the process's.
    large_reads: [Arc<Semaphore>; 2],
    large_turn: OnceCell<Vec<OwnedSemaphorePermit>>,
}

impl Queries {
    pub fn new(lake: Lake, engine: Arc<dyn Engine>, writer: Option<Arc<Writer>>) -> Self {
        Self { lake, engine, writer, turns: Mutex::default(), large_reads: Semaphore::new(LARGE_READS).into() }
    }

    /// Waits for one of the tenant's turns.
    pub async fn admit(&self, tenant: Tenant) -> Result<Querier> {
        let limit = tenant.settings.concurrent_queries.unwrap_or(CONCURRENT_QUERIES).min(Semaphore::MAX_PERMITS);
        let fresh = || Turns { limit, queries: Semaphore::new(limit).into(), large_reads: Semaphore::new(1).into() };
        let turns = match self.turns.lock().entry(tenant.name.clone()).or_insert_with(fresh) {
            turns if turns.limit == limit => turns.clone(),
            outdated => {
                *outdated = fresh();
                outdated.clone()
            }
        };
        let turn = tokio::time::timeout(LONGEST_WAIT_FOR_A_TURN, turns.queries.acquire_owned()).await;
        let outcome = if turn.is_ok() { "admitted" } else { "refused" };
        metrics::counter!("spanlake_queries_total", "tenant" => tenant.name.to_string(), "outcome" => outcome)
            .increment(1);
        let _turn = turn.ok().and_then(Result::ok).ok_or(Error::Busy)?;
        Ok(Querier {
            lake: self.lake.clone(),
            tenant,
            engine: self.engine.clone(),
            writer: self.writer.clone(),
            scanned_bytes: AtomicU64::new(0),
            _turn,
            large_reads: [turns.large_reads, self.large_reads.clone()],
            large_turn: OnceCell::new(),
        })
    }
}

impl Querier {
    /// The manifests of the days that `range` touches, holding every span in it that this process has acknowledged.
    pub async fn manifests(&self, range: TimeRange) -> Result<Vec<Arc<Manifest>>> {
        self.flush(Wanted::Starting(range)).await?;
        Ok(self.lake.manifests(&self.tenant.name, range.intersect(self.kept())).await?)
    }

    /// The starts that the tenant's retention keeps. The manifests of earlier days are empty, or about to be.
    pub(crate) fn kept(&self) -> TimeRange {
        TimeRange { to: TimeRange::ALL.to, ..self.tenant.window(self.lake.now(), self.lake.options.retention) }
    }

    pub(crate) async fn flush(&self, wanted: Wanted<'_>) -> Result<()> {
        match &self.writer {
            Some(writer) => Ok(writer.flush_for(&self.tenant.name, wanted).await?),
            None => Ok(()),
        }
    }

    /// Waits until this request may hold many whole spans. It keeps that turn to its end.
    pub(crate) async fn take_large_turn(&self) -> Result<()> {
        let take = || async {
            let mut turns = Vec::new();
            for semaphore in &self.large_reads {
                turns.extend(semaphore.clone().acquire_owned().await);
            }
            turns
        };
        let taken = tokio::time::timeout(LONGEST_WAIT_FOR_A_LARGE_TURN, self.large_turn.get_or_init(take));
        taken.await.map(drop).map_err(|_| Error::Busy)
    }

    pub(crate) fn has_large_turn(&self) -> bool {
        self.large_turn.initialized()
    }

    /// Refuses a scan of more `bytes` than the tenant may make.
    pub fn check_scan(&self, bytes: u64) -> Result<()> {
        match self.tenant.settings.scanned_bytes_per_query {
            Some(limit) if bytes > limit => Err(Error::TooLarge(format!(
                "the query would scan {bytes} bytes, and the tenant's limit is {limit}: shorten the range or name a service"
            ))),
            _ => Ok(()),
        }
    }

    /// The stored bytes that this request's statements have run over.
    pub fn scanned_bytes(&self) -> u64 {
        self.scanned_bytes.load(Ordering::Relaxed)
    }

    pub(crate) async fn run(&self, scan: &Scan, select: &Select<'_>) -> Result<Rows> {
        if scan.files.is_empty() {
            return Ok(Rows { engine: self.engine.name(), batches: Vec::new() });
        }
        self.check_scan(scan.bytes())?;
        let rows = self.engine.run(scan, select).await?;
        self.scanned_bytes.fetch_add(scan.bytes(), Ordering::Relaxed);
        metrics::counter!("spanlake_planned_bytes_total", "tenant" => self.tenant.name.to_string(), "engine" => rows.engine)
            .increment(scan.bytes());
        Ok(rows)
    }

    /// Runs `query`, and again from fresh manifests if a file that it planned with has been deleted since.
    pub async fn replanning<T, F: Future<Output = Result<T>>>(&self, query: impl Fn() -> F) -> Result<T> {
        for _ in 1..PLANS {
            match query().await {
                Err(Error::Lake(spanlake_lake::Error::Missing { .. })) => {}
                outcome => return outcome,
            }
        }
        query().await
    }
}
