//! Memory that tenants share, so that those who flood cannot make the others wait.
//!
//! A tenant gets more only while it holds at most a few times what would stay free. One tenant alone can take most
//! of the pool, and however many do so, some is left for a tenant that holds little.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use spanlake_lake::TenantName;
use tokio::sync::oneshot;

const HELD_PER_FREE_BYTE: usize = 7;

pub(crate) struct Pool {
    capacity: usize,
    state: Mutex<State>,
}

struct State {
    free: usize,
    held: HashMap<TenantName, usize>,
    /// The earliest first. Only those that get their memory are woken: in overload there are hundreds.
    waiting: Vec<Waiter>,
}

struct Waiter {
    tenant: TenantName,
    bytes: usize,
    grant: oneshot::Sender<Claim>,
}

/// Given back when dropped.
pub(crate) struct Claim {
    pool: Arc<Pool>,
    tenant: TenantName,
    bytes: usize,
}

impl Pool {
    pub(crate) fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self { capacity, state: State { free: capacity, held: HashMap::new(), waiting: Vec::new() }.into() })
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
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether it is all that its tenant holds.
    pub(crate) fn is_alone(&self) -> bool {
        self.pool.state.lock().held.get(&self.tenant).is_none_or(|held| *held == self.bytes)
    }

    /// Waits until the tenant may have `bytes` more.
    pub(crate) async fn grow(&mut self, bytes: usize) {
        let granted = {
            let mut state = self.pool.state.lock();
            (!state.take(&self.tenant, bytes)).then(|| {
                let (grant, granted) = oneshot::channel();
                state.waiting.retain(|waiter| !waiter.grant.is_closed());
                state.waiting.push(Waiter { tenant: self.tenant.clone(), bytes, grant });
                granted
            })
        };
        if let Some(granted) = granted {
            // Memory comes as a claim of its own, so it goes back even if this wait has just been given up.
            granted.await.expect("the pool outlives its claims").bytes = 0;
        }
        self.bytes += bytes;
    }

    /// Gives back what it holds beyond `bytes`.
    pub(crate) fn shrink_to(&mut self, bytes: usize) {
        let Some(freed @ 1..) = self.bytes.checked_sub(bytes) else { return };
        self.bytes = bytes;
        let served = self.pool.state.lock().give_back(&self.tenant, freed);
        for Waiter { tenant, bytes, grant } in served {
            _ = grant.send(Self { pool: self.pool.clone(), tenant, bytes });
        }
    }
}

impl State {
    fn take(&mut self, tenant: &TenantName, bytes: usize) -> bool {
        let Some(free) = self.free.checked_sub(bytes) else { return false };
        let held = self.held.entry(tenant.clone()).or_default();
        let may_have = *held <= HELD_PER_FREE_BYTE * free;
        if may_have {
            (self.free, *held) = (free, *held + bytes);
        }
        may_have
    }

    /// Returns the waiters whose memory it has taken for them.
    fn give_back(&mut self, tenant: &TenantName, bytes: usize) -> Vec<Waiter> {
        self.free += bytes;
        self.held.entry(tenant.clone()).and_modify(|held| *held -= bytes);
        let mut waiting = std::mem::take(&mut self.waiting);
        let served =
            waiting.extract_if(.., |waiter| !waiter.grant.is_closed() && self.take(&waiter.tenant, waiter.bytes));
        let served = served.collect();
        self.waiting = waiting;
        served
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

    #[test]
    fn memory_that_was_granted_to_a_wait_that_is_given_up_goes_back() {
        let (pool, tenant) = (Pool::new(1000), TenantName::default());
        let (mut first, mut second) = (pool.claim(&tenant), pool.claim(&tenant));
        assert!(first.grow(1000).now_or_never().is_some());
        let mut waiting = Box::pin(second.grow(1000));
        assert!(waiting.as_mut().now_or_never().is_none());
        drop(first);
        drop(waiting);
        assert!(pool.claim(&tenant).grow(1000).now_or_never().is_some());
    }
}
