//! Takes a decoded request as far as its acknowledgement, whatever protocol it came by.

mod admission;
mod committer;
mod flusher;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use spanlake_lake::journal::{Entry, Writer, hours_of};
use spanlake_lake::{Error, Lake, Queue, Tenant};
use spanlake_model::request::{Receipt, Request};
use spanlake_model::wire::WireError;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use self::admission::Admission;
pub(crate) use self::committer::Pace;
use self::committer::{Commit, Committer};
use self::flusher::Flusher;

/// Each hour of a request becomes a file of its own.
pub const MAX_HOURS_PER_REQUEST: usize = 200;
/// An SDK gives up after 10 seconds and drops its batch. A refusal before that makes it retry.
const LONGEST_WAIT_FOR_S3: Duration = Duration::from_secs(7);

#[derive(Clone, Debug)]
pub struct Options {
    /// Memory for acknowledged requests that are not in Parquet yet.
    pub buffer_bytes: usize,
    /// How long they wait there at most.
    pub flush_interval: Duration,
    /// Where the flushes run, and the decoding for tenants that send many requests at once.
    pub background: Handle,
}

/// Why none of a request was stored.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the request is not an OTLP trace export: {0}")]
    Undecodable(#[from] WireError),
    #[error("the spans start in {0} different hours, and the limit for one request is {MAX_HOURS_PER_REQUEST}")]
    TooManyHours(usize),
    #[error("the tenant is over its limit of {0} spans a second")]
    OverRate(u64),
    #[error("spans are arriving faster than they can be stored")]
    Overloaded,
    #[error("the server is shutting down")]
    ShuttingDown,
    #[error(transparent)]
    Store(#[from] Error),
}

impl Refusal {
    /// Whether the same request may succeed later.
    pub fn is_retryable(&self) -> bool {
        !matches!(self, Self::Undecodable(_) | Self::TooManyHours(_))
    }
}

pub struct Ingester {
    lake: Lake,
    pub(crate) background: Handle,
    writer: Arc<Writer>,
    admission: Admission,
    commits: mpsc::UnboundedSender<Commit>,
}

impl Ingester {
    /// Starts the journal and the flushes. After `stop` the task flushes all that is left, and ends.
    pub fn start(
        lake: Lake,
        compact_queue: Arc<dyn Queue>,
        options: Options,
        stop: CancellationToken,
    ) -> (Arc<Self>, JoinHandle<Result<(), Error>>) {
        let writer = Arc::new(Writer::new(lake.clone()));
        // Admission bounds what can wait here.
        let (commits, waiting) = mpsc::unbounded_channel();
        let flusher = Flusher::new(lake.clone(), writer.clone(), compact_queue, options.clone());
        let committer = Committer::new(lake.clone(), writer.clone(), flusher.waker());
        let committing = tokio::spawn(committer.run(waiting, stop));
        let task = options.background.spawn(flusher.run_until(committing));
        let admission = Admission::new(options.buffer_bytes, writer.clone());
        (Arc::new(Self { lake, background: options.background, writer, admission, commits }), task)
    }

    /// For queries in this process, which flush what they are about to read.
    pub fn writer(&self) -> Arc<Writer> {
        self.writer.clone()
    }

    /// Stores an `ExportTraceServiceRequest`. On success the accepted spans survive the loss of this process.
    pub async fn accept(&self, tenant: &Tenant, protobuf: Bytes) -> Result<Receipt, Refusal> {
        let (entry, receipt) = self.pack(tenant, protobuf)?;
        self.store(tenant, entry, &receipt, Pace::Quiet).await.map(|()| receipt)
    }

    /// The half of [`Self::accept`] that takes CPU.
    pub(crate) fn pack(&self, tenant: &Tenant, protobuf: Bytes) -> Result<(Entry, Receipt), Refusal> {
        let window = tenant.window(self.lake.now(), self.lake.options.retention);
        let Request { spans, receipt } = Request::scan(protobuf, window)?;
        match hours_of(&spans).len() {
            ..=MAX_HOURS_PER_REQUEST => Ok((Entry::new(tenant.clone(), spans), receipt)),
            hours => Err(Refusal::TooManyHours(hours)),
        }
    }

    /// The half that waits.
    pub(crate) async fn store(
        &self,
        tenant: &Tenant,
        mut entry: Entry,
        receipt: &Receipt,
        pace: Pace,
    ) -> Result<(), Refusal> {
        let count = |name, spans| metrics::counter!(name, "tenant" => tenant.name.to_string()).increment(spans);
        if !entry.spans().is_empty() {
            let claim = self.admission.admit(tenant, entry.spans(), self.lake.now()).await;
            entry.reservation =
                Arc::new(claim.inspect_err(|_| count("spanlake_refused_spans_total", receipt.accepted))?);
            self.commit(entry, pace).await?;
        }
        count("spanlake_accepted_spans_total", receipt.accepted);
        count("spanlake_rejected_spans_total", receipt.rejected);
        Ok(())
    }

    async fn commit(&self, entry: Entry, pace: Pace) -> Result<(), Refusal> {
        let (reply, committed) = oneshot::channel();
        self.commits.send(Commit { entry, pace, reply }).map_err(|_| Refusal::ShuttingDown)?;
        // The commit goes on after this wait. If it lands, the client's retry is known for a resend.
        let patience = if self.lake.store.is_remote() { LONGEST_WAIT_FOR_S3 } else { Duration::MAX };
        match tokio::time::timeout(patience, committed).await {
            Ok(Ok(outcome)) => Ok(outcome?),
            Ok(Err(_committer_ended)) => Err(Refusal::ShuttingDown),
            Err(_elapsed) => Err(Error::store("write", "the journal", "it is too slow").into()),
        }
    }
}
