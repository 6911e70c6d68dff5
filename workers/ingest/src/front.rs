//! OTLP over HTTP and over gRPC. The two differ in their framing and their codes, and share every step between.

mod body;
mod failure;
mod grpc;
mod http;
mod memory;
mod upload;

use std::sync::Arc;
use std::time::Duration;

use axum::http::request::Parts;
use parking_lot::Mutex;
use spanlake_lake::Tenant;
use spanlake_lake::tenant::{Access, Gate};
use spanlake_model::otlp::{ExportTracePartialSuccess, ExportTraceServiceResponse};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use self::failure::Failure;
use self::memory::Memory;
pub use self::memory::READ_AHEAD_BYTES;
use self::upload::{Encoding, Upload};
use crate::ingester::Pace;
use crate::{Ingester, Refusal};

const REFUSAL_LOG_INTERVAL: Duration = Duration::from_secs(1);

pub struct Front {
    ingester: Arc<Ingester>,
    gate: Arc<Gate>,
    memory: Memory,
    refusal_logged: Mutex<Option<Instant>>,
}

impl Front {
    /// Requests that are being read and decoded share `memory_bytes`, which one of them at a time may exceed.
    pub fn new(ingester: Arc<Ingester>, gate: Arc<Gate>, memory_bytes: usize) -> Arc<Self> {
        Arc::new(Self { ingester, gate, memory: Memory::new(memory_bytes), refusal_logged: Mutex::default() })
    }

    async fn admit(&self, request: &Parts) -> Result<Tenant, Failure> {
        Ok(self.gate.admit(&request.uri, &request.headers, Access::Write).await?)
    }

    async fn export(&self, tenant: &Tenant, upload: Upload) -> Result<ExportTraceServiceResponse, Failure> {
        let pace = if upload.memory.is_alone() { Pace::Quiet } else { Pace::Busy };
        let packing = upload.pack(self.ingester.clone(), tenant.clone());
        let (entry, receipt, _memory) = match pace {
            Pace::Quiet => packing.await?,
            Pace::Busy => {
                let packed = AbortOnDropHandle::new(self.ingester.background.spawn(packing)).await;
                packed.map_err(|_| Refusal::ShuttingDown)??
            }
        };
        self.ingester.store(tenant, entry, &receipt, pace).await?;
        let partial =
            |error_message| ExportTracePartialSuccess { rejected_spans: receipt.rejected as i64, error_message };
        Ok(ExportTraceServiceResponse { partial_success: receipt.message().map(partial) })
    }

    /// Counts every failure, and logs those that are the server's trouble and not the sender's.
    fn record(&self, failure: &Failure) {
        let status = failure.status().as_u16();
        metrics::counter!("spanlake_failed_requests_total", "status" => status.to_string()).increment(1);
        let mut logged = self.refusal_logged.lock();
        if failure.is_retryable() && logged.is_none_or(|logged| logged.elapsed() >= REFUSAL_LOG_INTERVAL) {
            *logged = Some(Instant::now());
            tracing::warn!(status, cause = %failure, "refused request");
        }
    }
}
