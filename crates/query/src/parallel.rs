//! Spreads reads over the cores, where [`spanlake_lake::concurrently`] only overlaps their waits.

use std::num::NonZero;
use std::sync::LazyLock;

use futures::stream::BoxStream;
use futures::{Stream, StreamExt};
use spanlake_lake::{CONCURRENT_REQUESTS, Lake, has_threads};
use tokio_util::task::AbortOnDropHandle;

static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));

/// Runs each of `reads` as a task, a few at a time, and keeps their order. Dropping the stream ends them.
pub fn in_parallel<T, F>(lake: &Lake, reads: impl Stream<Item = F> + Send + 'static) -> BoxStream<'static, T>
where
    T: Send + 'static,
    F: Future<Output = T> + Send + 'static,
{
    // Twice the cores, so that one slow read does not leave the others idle.
    let at_once = if lake.store.is_remote() { CONCURRENT_REQUESTS } else { 2 * *CORES };
    if !has_threads() {
        return reads.buffered(at_once).boxed();
    }
    let tasks = reads.map(|read| AbortOnDropHandle::new(tokio::spawn(read)));
    tasks.buffered(at_once).map(|ended| ended.expect("a read does not panic")).boxed()
}
