//! The handle that every step takes: the injected parts, and a cache.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use spanlake_model::Nanos;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::Semaphore;

use crate::cache::Cache;
use crate::{Area, Clock, Entropy, Error, ObjectId, Partition, Place, Result, Store, System};

/// How many requests one step keeps in flight.
pub const CONCURRENT_REQUESTS: usize = 32;
/// How often a compare-and-swap is tried before the store counts as unavailable.
const SWAP_ATTEMPTS: u32 = 24;

#[derive(Clone, Debug)]
pub struct Options {
    /// Memory for manifests, footers, indexes and rollups.
    pub cache_bytes: usize,
    /// How long a replaced object stays, for queries that planned with it.
    pub grace: Duration,
    /// The longest that any tenant's spans are kept.
    pub retention: Option<Duration>,
    /// How many finished files move out of a manifest into one immutable list.
    pub files_per_list: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { cache_bytes: 128 << 20, grace: Duration::from_secs(15 * 60), retention: None, files_per_list: 256 }
    }
}

#[derive(Clone)]
pub struct Lake {
    pub store: Arc<dyn Store>,
    pub options: Arc<Options>,
    clock: Arc<dyn Clock>,
    entropy: Arc<dyn Entropy>,
    pub(crate) cache: Arc<Cache>,
    /// One for each core. More flushes at once would be no quicker, and take memory and time from requests.
    pub(crate) encoders: Arc<Semaphore>,
    /// One for each step of compaction or rollup that there is memory for.
    pub(crate) steps: Arc<Semaphore>,
}

impl Lake {
    pub fn new(store: Arc<dyn Store>, options: Options) -> Self {
        Self::with_parts(store, Arc::new(System), Arc::new(System), options)
    }

    pub fn with_parts(
        store: Arc<dyn Store>,
        clock: Arc<dyn Clock>,
        entropy: Arc<dyn Entropy>,
        options: Options,
    ) -> Self {
        // At least two, so that one large flush never holds up all others.
        let encoders = Semaphore::new(std::thread::available_parallelism().map_or(0, usize::from).max(2)).into();
        let (steps, cache) = (Semaphore::new(Semaphore::MAX_PERMITS).into(), Cache::new(options.cache_bytes).into());
        Self { store, clock, entropy, encoders, steps, cache, options: options.into() }
    }

    /// The same lake, for workers that together may take only so many steps at once.
    pub fn with_steps_at_once(&self, steps: usize) -> Self {
        Self { steps: Semaphore::new(steps).into(), ..self.clone() }
    }

    /// The same lake, for work that must see what the store holds now.
    pub fn with_empty_cache(&self) -> Self {
        Self { cache: Arc::new(Cache::new(self.options.cache_bytes)), ..self.clone() }
    }

    pub fn now(&self) -> Nanos {
        self.clock.now()
    }

    pub fn random(&self) -> u64 {
        self.entropy.next_u64()
    }

    pub(crate) fn new_id(&self, not_before: Nanos) -> ObjectId {
        ObjectId::new(self.now().max(not_before), self.random())
    }

    /// The immutable objects that are stored for `partition`, live or not, with their sizes.
    pub(crate) async fn list_objects(&self, partition: &Partition) -> Result<BTreeMap<Place, u64>> {
        let prefixes: Vec<_> = Area::ALL.iter().map(|area| area.prefix(&partition.tenant, partition.day)).collect();
        let listed = concurrently(prefixes.iter().map(|prefix| self.store.list(prefix))).await?.concat();
        Ok(listed.iter().filter_map(|object| Some((Place::of_key(&object.key)?.1, object.size))).collect())
    }

    /// Reads parts of an object, in one request where they lie close together.
    pub(crate) async fn get_ranges(&self, key: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let gap = if self.store.is_remote() { 1 << 20 } else { 4 << 10 };
        let mut spans = ranges.to_vec();
        spans.sort_by_key(|range| range.start);
        spans.dedup_by(|next, span| {
            let is_close = next.start <= span.end + gap;
            if is_close {
                span.end = span.end.max(next.end);
            }
            is_close
        });
        let fetched = concurrently(spans.iter().map(|span| self.store.get_range(key, span.clone()))).await?;
        let part = |range: &Range<u64>| {
            let index = spans.partition_point(|span| span.start <= range.start) - 1;
            let start = spans[index].start;
            fetched[index].slice((range.start - start) as usize..(range.end - start) as usize)
        };
        Ok(ranges.iter().map(part).collect())
    }

    /// Waits after the `attempt`th lost compare-and-swap on `key`, or gives up.
    pub(crate) async fn back_off(&self, key: &str, attempt: u32) -> Result<()> {
        if attempt >= SWAP_ATTEMPTS {
            return Err(Error::store("update", key, "too many other writers are changing it"));
        }
        tokio::time::sleep(Duration::from_millis(self.random() % (2 << attempt.min(8)))).await;
        Ok(())
    }
}

/// Awaits `futures`, a bounded number at a time, and keeps their order.
pub fn concurrently<T, E, F: Future<Output = Result<T, E>>>(
    futures: impl IntoIterator<Item = F>,
) -> impl Future<Output = Result<Vec<T>, E>> {
    // Collecting first keeps closures out of the returned type, where they would stop it from being `Send`.
    stream::iter(futures.into_iter().collect::<Vec<_>>()).buffered(CONCURRENT_REQUESTS).try_collect()
}

/// Runs work that keeps a core busy for long, without holding up the runtime's other tasks.
pub fn compute<T>(work: impl FnOnce() -> T) -> T {
    if has_threads() { tokio::task::block_in_place(work) } else { work() }
}

/// False in a simulation, which runs everything on one thread and in a fixed order.
pub fn has_threads() -> bool {
    Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread
}
