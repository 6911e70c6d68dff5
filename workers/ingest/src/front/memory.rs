//! Bounds the memory of requests that are still being read and decoded.
//!
//! Requests grow as they are read and decoded, and so could fill the pool and wait for each other. One at a time may
//! go on beyond it.

use std::sync::Arc;
use std::time::Duration;

use spanlake_lake::TenantName;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Refusal;
use crate::pool::{Claim, Pool};

/// The Collector gives up on a gRPC request after 5 seconds, and a refusal is better than that.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// What a connection may have read ahead for a request that waits. Those get as much memory again as the pool has.
pub const READ_AHEAD_BYTES: usize = 64 << 10;

pub(super) struct Memory {
    pool: Arc<Pool>,
    overdraft: Arc<Semaphore>,
    waiting_room: Arc<Semaphore>,
}

/// Given back when dropped.
pub(super) struct Reservation {
    claim: Claim,
    overdraft: Arc<Semaphore>,
    waiting_room: Arc<Semaphore>,
    overdrawn: Option<OwnedSemaphorePermit>,
}

impl Memory {
    pub(super) fn new(bytes: usize) -> Self {
        let waiting_room = Semaphore::new(bytes / READ_AHEAD_BYTES).into();
        Self { pool: Pool::new(bytes), overdraft: Semaphore::new(1).into(), waiting_room }
    }

    pub(super) fn reservation(&self, tenant: &TenantName) -> Reservation {
        Reservation {
            claim: self.pool.claim(tenant),
            overdraft: self.overdraft.clone(),
            waiting_room: self.waiting_room.clone(),
            overdrawn: None,
        }
    }
}

impl Reservation {
    /// Whether its tenant has no other request under way.
    pub(super) fn is_alone(&self) -> bool {
        self.claim.is_alone()
    }

    pub(super) fn shrink_to(&mut self, bytes: usize) {
        self.claim.shrink_to(bytes);
    }

    pub(super) async fn grow_to(&mut self, bytes: usize) -> Result<(), Refusal> {
        match bytes.saturating_sub(self.claim.bytes()) {
            0 => Ok(()),
            more => self.grow(more).await,
        }
    }

    pub(super) async fn grow(&mut self, bytes: usize) -> Result<(), Refusal> {
        if self.overdrawn.is_some() {
            return Ok(());
        }
        let wait = async {
            if let Ok(_seat) = self.waiting_room.try_acquire() {
                tokio::time::sleep(LONGEST_WAIT).await;
            }
        };
        tokio::select! {
            biased;
            () = self.claim.grow(bytes) => {}
            Ok(permit) = self.overdraft.clone().acquire_owned() => self.overdrawn = Some(permit),
            () = wait => return Err(Refusal::Overloaded),
        }
        Ok(())
    }
}
