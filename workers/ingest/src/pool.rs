//! Memory that tenants share, so that those who flood cannot make the others wait.
//!
//! A tenant gets more only while it holds at most a few times what would stay free. One tenant alone can take most
//! of the pool, and however many do so, some is left for a tenant that holds little.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use spanlake_lake::TenantName;
use tokio::sync::Notify;

const HELD_PER_FREE_BYTE: usize = 7;

pub(crate) struct Pool {
    capacity: usize,
    state: Mutex<State>,
    freed: Notify,
}

struct State {
    free: usize,
    held: HashMap<TenantName, usize>,
}

/// Given back when dropped.
pub(crate) struct Claim {
    pool: Arc<Pool>,
    tenant: TenantName,
    bytes: usize,
}

impl Pool {
    pub(crate) fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self { capacity, state: State { free: capacity, held: HashMap::new() }.into(), freed: Notify::new() })
    }

    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    /// A claim to nothing yet.
    pub(crate) fn claim(self: &Arc<Self>, tenant: &TenantName) -> Claim {
        Claim { pool: self.clone(), tenant: tenant.clone(), bytes: 0 }
    }
}

impl Claim {
    /// Whether it is all that its tenant holds.
    pub(crate) fn is_alone(&self) -> bool {
        self.pool.state.lock().held.get(&self.tenant).is_none_or(|held| *held == self.bytes)
    }

    /// Gives back what it holds beyond `bytes`.
    pub(crate) fn shrink_to(&mut self, bytes: usize) {
        let (freed, mut state) = (self.bytes.saturating_sub(bytes), self.pool.state.lock());
        self.bytes -= freed;
        state.free += freed;
        state.held.entry(self.tenant.clone()).and_modify(|held| *held -= freed);
        self.pool.freed.notify_waiters();
    }

    /// Waits until the tenant may have `bytes` more.
    pub(crate) async fn grow(&mut self, bytes: usize) {
        loop {
            let freed = self.pool.freed.notified();
            if self.pool.state.lock().take(&self.tenant, bytes) {
                self.bytes += bytes;
                return;
            }
            freed.await;
        }
    }
}

impl State {
    fn take(&mut self, tenant: &TenantName, bytes: usize) -> bool {
        let held = self.held.entry(tenant.clone()).or_default();
        let Some(free) = self.free.checked_sub(bytes).filter(|free| *held <= HELD_PER_FREE_BYTE * free) else {
            return false;
        };
        (self.free, *held) = (free, *held + bytes);
        true
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn floods_leave_room_for_a_quiet_tenant_and_give_all_back() {
        let pool = Pool::new(1_000_000);
        let mut floods = ["a", "b", "c", "d"].map(|name| pool.claim(&name.parse().unwrap()));
        while floods.iter_mut().filter_map(|flood| flood.grow(1000).now_or_never()).count() > 0 {}
        assert!(floods.iter().map(|flood| flood.bytes).sum::<usize>() > 950_000);

        let mut quiet = pool.claim(&"quiet".parse().unwrap());
        assert!(quiet.grow(20_000).now_or_never().is_some());
        let mut waiting = Box::pin(quiet.grow(900_000));
        assert!(waiting.as_mut().now_or_never().is_none());
        drop(floods);
        assert!(waiting.now_or_never().is_some());
    }
}
