//! Holds requests to their tenant's rate and to the memory that buffers may take.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use spanlake_lake::journal::{Writer, days_of};
use spanlake_lake::{Partition, Tenant, TenantName};
use spanlake_model::Nanos;
use spanlake_model::request::Packed;
use spanlake_model::time::SECOND;

use super::Refusal;
use crate::pool::{Claim, Pool};

/// The Collector gives up on a gRPC request after 5 seconds, and a refusal is better than that.
const LONGEST_WAIT_FOR_MEMORY: Duration = Duration::from_secs(3);
/// A day whose manifest cannot be read is never flushed. It may fill this part of the memory, and no more.
const PARTS_FOR_A_BLOCKED_DAY: usize = 16;

pub(super) struct Admission {
    memory: Arc<Pool>,
    writer: Arc<Writer>,
    /// When the spans admitted so far will have been paid for at their tenant's rate.
    paid_until: Mutex<HashMap<TenantName, Nanos>>,
}

impl Admission {
    pub(super) fn new(buffer_bytes: usize, writer: Arc<Writer>) -> Self {
        Self { memory: Pool::new(buffer_bytes), writer, paid_until: Mutex::default() }
    }

    /// Waits for memory.
    pub(super) async fn admit(&self, tenant: &Tenant, spans: &Packed, now: Nanos) -> Result<Claim, Refusal> {
        for day in days_of(spans) {
            let most = self.memory.capacity() / PARTS_FOR_A_BLOCKED_DAY;
            self.writer.check_not_blocked(&Partition::new(&tenant.name, day), most)?;
        }
        // A request that is over the rate takes no memory, and one that gets no memory is not charged.
        self.charge(tenant, 0, now)?;
        // The flusher sees to it that half the memory comes free.
        let (mut claim, bytes) = (self.memory.claim(&tenant.name), spans.memory().min(self.memory.capacity() / 2));
        tokio::time::timeout(LONGEST_WAIT_FOR_MEMORY, claim.grow(bytes)).await.map_err(|_| Refusal::Overloaded)?;
        self.charge(tenant, spans.len() as u64, now).map(|()| claim)
    }

    /// A tenant may run a second ahead of its rate. A request of any size is let in until then.
    fn charge(&self, tenant: &Tenant, spans: u64, now: Nanos) -> Result<(), Refusal> {
        let Some(rate) = tenant.settings.spans_per_second else { return Ok(()) };
        let mut tenants = self.paid_until.lock();
        let paid_until = tenants.entry(tenant.name.clone()).or_insert(now);
        if rate == 0 || *paid_until > now + SECOND {
            return Err(Refusal::OverRate(rate));
        }
        *paid_until = now.max(*paid_until) + (spans * SECOND as u64 / rate) as Nanos;
        Ok(())
    }
}
