//! Finishes the journals of writers that have died or fallen behind.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use spanlake_model::Nanos;

use super::format::decode;
use super::publish::publish;
use super::{Journaled, days_of, object_key};
use crate::error::unless_missing;
use crate::layout::JOURNAL;
use crate::tenant::Registry;
use crate::{Error, Lake, ObjectId, Partition, Result, compute, concurrently};

/// How much of a journal is held in memory before it is published.
const REPLAY_BYTES: usize = 64 << 20;
const OBJECTS_FETCHED_AT_ONCE: usize = 8;

/// The writer and number of a journal object.
pub fn parse_key(key: &str) -> Option<(ObjectId, u64)> {
    let (writer, sequence) = key.strip_prefix(JOURNAL)?.split_once('/')?;
    Some((writer.parse().ok()?, sequence.parse().ok()?))
        .filter(|(writer, sequence)| object_key(*writer, *sequence) == key)
}

/// Publishes and deletes every journal that holds an object written at or before `stale_since`.
///
/// Returns the faults that it worked around. The objects concerned stay in the journal.
pub async fn finish_journals(lake: &Lake, stale_since: Nanos) -> Result<Vec<Error>> {
    let mut journals = BTreeMap::<ObjectId, (Nanos, u64)>::new();
    for object in lake.store.list(JOURNAL).await? {
        if let Some((writer, sequence)) = parse_key(&object.key) {
            let (oldest, last) = journals.entry(writer).or_insert((object.modified, sequence));
            (*oldest, *last) = (object.modified.min(*oldest), sequence.max(*last));
        }
    }
    let lag = journals.values().map(|(oldest, _)| lake.now() - oldest).fold(0, Nanos::max);
    metrics::gauge!("spanlake_journal_lag_seconds").set(lag as f64 / 1e9);
    journals.retain(|_, (oldest, _)| *oldest <= stale_since);

    let mut faults = Vec::new();
    for (writer, (_, last)) in journals {
        let registry = lake.registry().await?;
        let mut replay =
            Replay { lake, registry, writer, run: Run::default(), blocked: BTreeSet::new(), faults: &mut faults };
        match replay.up_to(last).await {
            Err(newer @ Error::Newer { .. }) => faults.push(newer),
            outcome => outcome?,
        }
    }
    Ok(faults)
}

struct Replay<'a> {
    lake: &'a Lake,
    registry: Arc<Registry>,
    writer: ObjectId,
    run: Run,
    /// Partitions whose manifest cannot be read. They must not block the others, nor have a later run published first.
    blocked: BTreeSet<Partition>,
    faults: &'a mut Vec<Error>,
}

/// Consecutive journal objects in memory.
#[derive(Default)]
struct Run {
    sequences: BTreeSet<u64>,
    requests: BTreeMap<Partition, Vec<Journaled>>,
    bytes: usize,
}

impl Replay<'_> {
    async fn up_to(&mut self, last: u64) -> Result<()> {
        // The first list may have passed over an object that was written while it ran, and seen a later one.
        // This one starts after `last` was written, so it misses nothing before it.
        let listed = self.lake.store.list(&format!("{JOURNAL}{}/", self.writer)).await?;
        let numbered = listed.into_iter().filter_map(|object| Some((parse_key(&object.key)?.1, object.key)));
        let numbered: Vec<_> = numbered.filter(|(sequence, _)| *sequence <= last).collect();
        for numbered in numbered.chunks(OBJECTS_FETCHED_AT_ONCE) {
            // An object is deleted only when every watermark has passed it, so one that has gone is not needed.
            let store = &self.lake.store;
            let objects =
                concurrently(numbered.iter().map(|(_, key)| async { unless_missing(store.get(key).await) })).await?;
            for ((sequence, key), object) in numbered.iter().zip(objects) {
                match object.map_or(Ok(()), |object| compute(|| self.run.add(*sequence, key, &object.bytes))) {
                    Err(damaged @ Error::Damaged { .. }) => self.faults.push(damaged),
                    outcome => outcome?,
                }
                if self.run.bytes >= REPLAY_BYTES {
                    self.publish_run().await?;
                }
            }
        }
        self.publish_run().await
    }

    async fn publish_run(&mut self) -> Result<()> {
        let Run { mut sequences, requests, .. } = std::mem::take(&mut self.run);
        let open = requests.iter().filter(|(partition, _)| !self.blocked.contains(partition));
        let outcomes =
            concurrently(open.map(|(partition, requests)| self.publish_partition(partition, requests))).await?;
        for (partition, fault) in outcomes.into_iter().flatten() {
            self.blocked.insert(partition);
            self.faults.push(fault);
        }
        for journaled in self.blocked.iter().filter_map(|partition| requests.get(partition)).flatten() {
            sequences.remove(&journaled.sequence);
        }
        let keys: Vec<_> = sequences.into_iter().map(|sequence| object_key(self.writer, sequence)).collect();
        if keys.is_empty() { Ok(()) } else { self.lake.store.delete(&keys).await }
    }

    /// Returns the fault that blocks the partition, if any.
    async fn publish_partition(
        &self,
        partition: &Partition,
        requests: &[Journaled],
    ) -> Result<Option<(Partition, Error)>> {
        match publish(self.lake, &self.registry.settings_of(&partition.tenant), partition.day, self.writer, requests)
            .await
        {
            Err(unavailable @ Error::Unavailable { .. }) => Err(unavailable),
            outcome => Ok(outcome.err().map(|fault| (partition.clone(), fault))),
        }
    }
}

impl Run {
    fn add(&mut self, sequence: u64, key: &str, object: &[u8]) -> Result<()> {
        for (tenant, spans) in decode(key, object)? {
            self.bytes += spans.memory();
            let journaled = Journaled { sequence, spans: Arc::new(spans) };
            for day in days_of(&journaled.spans) {
                self.requests.entry(Partition::new(&tenant, day)).or_default().push(journaled.clone());
            }
        }
        self.sequences.insert(sequence);
        Ok(())
    }
}
