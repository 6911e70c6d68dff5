//! One process's journal, and the requests in it that are not in Parquet yet.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashSet;
use parking_lot::Mutex;
use spanlake_model::request::Packed;
use spanlake_model::{Nanos, TimeRange, TraceId};

use super::format::{encode, encode_record};
use super::publish::publish;
use super::{Journaled, days_of, object_key};
use crate::manifest::Manifest;
use crate::store::Condition;
use crate::{Error, Lake, ObjectId, Partition, Result, Tenant, TenantName, concurrently};

/// A checked request on its way into the journal.
pub struct Entry {
    tenant: Tenant,
    spans: Packed,
    record: Vec<u8>,
    /// Dropped once the request has left memory, so that the caller can account for it.
    pub reservation: Arc<dyn Send + Sync>,
}

impl Entry {
    pub fn new(tenant: Tenant, spans: Packed) -> Self {
        Self { record: encode_record(&tenant.name, &spans), tenant, spans, reservation: Arc::new(()) }
    }

    pub fn spans(&self) -> &Packed {
        &self.spans
    }

    /// Until it is committed.
    pub fn memory(&self) -> usize {
        self.spans.memory() + self.record.len()
    }

    /// Equal for a request and its resend.
    pub fn fingerprint(&self) -> u128 {
        xxhash_rust::xxh3::xxh3_128(&self.record)
    }
}

/// The spans that a query is about to read.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    Starting(TimeRange),
    Traces(&'a [TraceId]),
}

/// What waits to be flushed for one partition.
#[derive(Clone, Debug)]
pub struct Backlog {
    pub partition: Partition,
    pub bytes: usize,
    pub since: Nanos,
}

pub struct Writer {
    lake: Lake,
    id: ObjectId,
    /// Held through a commit, so that objects are written, and buffered, in order.
    next_sequence: tokio::sync::Mutex<u64>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// None is empty.
    buffers: BTreeMap<Partition, Buffer>,
    /// Journal objects that may exist.
    undeleted: BTreeSet<u64>,
}

#[derive(Default)]
struct Buffer {
    tenant: Tenant,
    requests: Vec<Journaled>,
    /// For each request, when it came and its reservation.
    arrivals: Vec<(Nanos, Arc<dyn Send + Sync>)>,
    bytes: usize,
    flushing: Arc<tokio::sync::Mutex<()>>,
    /// Why the last flush failed, if that will not pass by itself.
    obstacle: Option<Error>,
}

impl Writer {
    pub fn new(lake: Lake) -> Self {
        Self { id: lake.new_id(0), lake, next_sequence: 1.into(), state: Mutex::default() }
    }

    /// Stores `entries` as one object. On success they survive this process, and may be acknowledged.
    ///
    /// After a failure the number is skipped. If the object did land, its requests were never acknowledged,
    /// so it does not matter whether a replay finds it.
    pub async fn commit(&self, mut entries: Vec<Entry>) -> Result<()> {
        let mut next_sequence = self.next_sequence.lock().await;
        let sequence = *next_sequence;
        *next_sequence += 1;
        let object = encode(&entries.iter_mut().map(|entry| std::mem::take(&mut entry.record)).collect::<Vec<_>>());
        let written = match self.lake.store.put(&object_key(self.id, sequence), object, Condition::Absent).await {
            // Nobody else writes under this id, so the store's own retry has met its first attempt.
            Err(Error::Conflict { .. }) => Ok(()),
            other => other.map(drop),
        };

        let (now, mut state) = (self.lake.now(), self.state.lock());
        state.undeleted.insert(sequence);
        written?;
        for Entry { tenant, spans, reservation, .. } in entries {
            let spans = Arc::new(spans);
            for day in days_of(&spans) {
                let buffer = state.buffers.entry(Partition::new(&tenant.name, day)).or_default();
                buffer.tenant = tenant.clone();
                buffer.bytes += spans.memory();
                buffer.requests.push(Journaled { sequence, spans: spans.clone() });
                buffer.arrivals.push((now, reservation.clone()));
            }
        }
        Ok(())
    }

    pub fn backlogs(&self) -> Vec<Backlog> {
        let backlog = |(partition, buffer): (&Partition, &Buffer)| Backlog {
            partition: partition.clone(),
            bytes: buffer.bytes,
            since: buffer.arrivals[0].0,
        };
        self.state.lock().buffers.iter().map(backlog).collect()
    }

    /// Fails if more than `bytes` wait for a manifest that cannot be read.
    pub fn check_not_blocked(&self, partition: &Partition, bytes: usize) -> Result<()> {
        self.with_buffer(partition, |buffer| buffer.obstacle.clone().filter(|_| buffer.bytes > bytes))
            .map_or(Ok(()), Err)
    }

    /// Publishes all that was committed for `partition` before the call. Returns the manifest if this call did the work.
    pub async fn flush(&self, partition: &Partition) -> Result<Option<Arc<Manifest>>> {
        let newest = |buffer: &Buffer| Some((buffer.requests.last()?.sequence, buffer.flushing.clone()));
        let Some((needed, flushing)) = self.with_buffer(partition, newest) else { return Ok(None) };
        let _flushing = flushing.lock().await;
        let unflushed = |buffer: &Buffer| {
            (buffer.requests[0].sequence <= needed).then(|| (buffer.tenant.clone(), buffer.requests.clone()))
        };
        let Some((tenant, requests)) = self.with_buffer(partition, unflushed) else { return Ok(None) };
        let published = publish(&self.lake, &tenant, partition.day, self.id, &requests).await;

        let mut state = self.state.lock();
        let buffer = state.buffers.get_mut(partition).expect("only the holder of `flushing` empties a buffer");
        buffer.obstacle = published.as_ref().err().filter(|error| error.faulty_object().is_some()).cloned();
        let manifest = published?;
        buffer.bytes -= buffer.requests.drain(..requests.len()).map(|flushed| flushed.spans.memory()).sum::<usize>();
        let reservations: Vec<_> = buffer.arrivals.drain(..requests.len()).collect();
        if buffer.requests.is_empty() {
            state.buffers.remove(partition);
        }
        // Commits need the lock, and the memory must be free before others are let in to take it.
        drop((state, requests, reservations));
        Ok(Some(manifest))
    }

    /// Flushes the buffers that hold any `wanted` span of `tenant`, so that a query sees all that has been acknowledged.
    pub async fn flush_for(&self, tenant: &TenantName, wanted: Wanted<'_>) -> Result<()> {
        let buffers: Vec<_> = (self.state.lock().buffers.iter())
            .filter(|(partition, _)| partition.tenant == *tenant)
            .map(|(partition, buffer)| (partition.clone(), buffer.requests.clone()))
            .collect();
        let partitions: Vec<_> = buffers
            .into_iter()
            .filter(|(partition, requests)| wanted.is_among(partition, requests))
            .map(|(partition, _)| partition)
            .collect();
        concurrently(partitions.iter().map(|partition| self.flush(partition))).await.map(drop)
    }

    /// Deletes the journal objects whose spans are all in Parquet.
    pub async fn trim(&self) -> Result<()> {
        let done: Vec<u64> = {
            let state = self.state.lock();
            let oldest_needed = state.buffers.values().map(|buffer| buffer.requests[0].sequence).min();
            state.undeleted.range(..oldest_needed.unwrap_or(u64::MAX)).copied().collect()
        };
        if !done.is_empty() {
            self.lake
                .store
                .delete(&done.iter().map(|sequence| object_key(self.id, *sequence)).collect::<Vec<_>>())
                .await?;
            self.state.lock().undeleted.retain(|sequence| done.binary_search(sequence).is_err());
        }
        Ok(())
    }

    fn with_buffer<T>(&self, partition: &Partition, read: impl FnOnce(&Buffer) -> Option<T>) -> Option<T> {
        self.state.lock().buffers.get(partition).and_then(read)
    }
}

impl Wanted<'_> {
    fn is_among(self, partition: &Partition, requests: &[Journaled]) -> bool {
        let spans = requests.iter().map(|journaled| &journaled.spans);
        match self {
            Self::Starting(range) => {
                range.overlaps(partition.day.range())
                    && spans.flat_map(|spans| &spans.starts).any(|start| range.contains(*start))
            }
            Self::Traces(traces) => {
                let traces: HashSet<_> = traces.iter().collect();
                spans.flat_map(|spans| spans.trace_ids()).any(|trace| traces.contains(&trace))
            }
        }
    }
}
