//! Finds the spans of given traces through the indexes, without a time hint.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use arrow::array::RecordBatch;
use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use spanlake_model::TraceId;
use spanlake_model::batch::{Columns, without_unused_texts};
use tokio::sync::Semaphore;

use crate::hash_index::IndexShape;
use crate::manifest::{FileEntry, Indexed};
use crate::parquet_file::ParquetFile;
use crate::span_file::SpanFile;
use crate::trace_index::turned;
use crate::{Error, Lake, ObjectId, Result, TenantName, compute, concurrently};

/// An index up to this size is read whole and cached. Of a larger one, each lookup reads its chunks.
const CACHED_INDEX_BYTES: u64 = 512 << 10;
/// A few rows hold on to all the texts of their row group. Past this much, a lookup takes the time to let those go.
const BRIEF_LOOKUP_BYTES: usize = 4 << 20;
/// A chunk of a file's own index, with the rows that it has read for nothing, in chunks of a merged index.
const OWN_CHUNK_COST: u64 = 4;
/// This many traces lie all over a file, or seem to. Then one request for it costs less than two for each row group.
const WIDESPREAD_TRACES: usize = 2_000;
/// Each of those is then in memory, nearly whole.
const PREFETCHED_FILES: usize = 4;

impl Lake {
    /// Each of the sorted `hashes` with each of its targets in an index.
    pub(crate) async fn look_up(&self, key: &str, shape: &IndexShape, hashes: &[u64]) -> Result<Vec<(u64, u16)>> {
        let by_chunk: Vec<_> = hashes.chunk_by(|a, b| shape.chunk_of(*a) == shape.chunk_of(*b)).collect();
        let ranges: Vec<_> = by_chunk.iter().map(|hashes| shape.chunk_range(shape.chunk_of(hashes[0]))).collect();
        let whole = shape.range();
        let chunks: Vec<Bytes> = if whole.end - whole.start <= CACHED_INDEX_BYTES {
            let index = self.cache.get_or_load(key, whole.start, self.store.get_range(key, whole.clone())).await?;
            ranges
                .iter()
                .map(|range| index.slice((range.start - whole.start) as usize..(range.end - whole.start) as usize))
                .collect()
        } else {
            self.get_ranges(key, &ranges).await?
        };
        let mut found = Vec::new();
        for (hashes, chunk) in by_chunk.into_iter().zip(chunks) {
            shape
                .look_up(&chunk, hashes, |hash, target| found.push((hash, target)))
                .map_err(|bad| Error::damaged(key, bad))?;
        }
        Ok(found)
    }

    /// Fails unless an index leads from each hash of `expected` to its target.
    pub(crate) async fn check_index(&self, key: &str, shape: &IndexShape, mut expected: Vec<(u64, u16)>) -> Result<()> {
        const AT_ONCE: usize = 1 << 18;
        expected.sort_unstable();
        for expected in expected.chunks(AT_ONCE) {
            let hashes: Vec<_> = expected.iter().map(|(hash, _)| *hash).dedup().collect();
            let found: HashSet<_> = self.look_up(key, shape, &hashes).await?.into_iter().collect();
            if !expected.iter().all(|entry| found.contains(entry)) {
                return Err(Error::damaged(key, "an index does not lead to all the spans that it covers"));
            }
        }
        Ok(())
    }
}

/// A search for the spans of some traces.
pub struct Lookup<'a> {
    lake: &'a Lake,
    tenant: &'a TenantName,
    traces: HashSet<TraceId>,
    columns: &'a [&'a str],
    skipped_groups: HashSet<(ObjectId, usize)>,
    limit: Limit,
    rows: AtomicUsize,
    bytes: AtomicUsize,
    is_cut: AtomicBool,
    prefetches: Semaphore,
}

/// Where a lookup stops.
#[derive(Clone, Copy)]
pub struct Limit {
    pub rows: usize,
    /// In memory. The reads that are under way when it is reached go beyond it.
    pub bytes: usize,
}

#[derive(Default)]
pub struct Found {
    /// Raw files may give a span twice.
    pub batches: Vec<RecordBatch>,
    /// Whether the limit left rows unread.
    pub is_cut: bool,
    /// Files that might hold more rows, but cannot be read.
    pub lost: Vec<Error>,
}

impl Found {
    /// The rows, for callers that need them all.
    pub fn complete(self) -> Result<Vec<RecordBatch>> {
        self.lost.into_iter().next().map_or(Ok(self.batches), Err)
    }
}

impl<'a> Lookup<'a> {
    pub fn new(lake: &'a Lake, tenant: &'a TenantName, traces: HashSet<TraceId>, columns: &'a [&'a str]) -> Self {
        Self {
            lake,
            tenant,
            traces,
            columns,
            skipped_groups: HashSet::default(),
            limit: Limit { rows: usize::MAX, bytes: usize::MAX },
            rows: AtomicUsize::new(0),
            bytes: AtomicUsize::new(0),
            is_cut: AtomicBool::new(false),
            prefetches: Semaphore::new(PREFETCHED_FILES),
        }
    }

    pub fn at_most(self, limit: Limit) -> Self {
        Self { limit, ..self }
    }

    /// Leaves out row groups that the caller has read already.
    pub fn skipping(self, skipped_groups: HashSet<(ObjectId, usize)>) -> Self {
        Self { skipped_groups, ..self }
    }

    pub async fn run<'f>(&self, files: &'f [Arc<FileEntry>]) -> Result<Found> {
        let mut by_index = BTreeMap::<_, Vec<&FileEntry>>::new();
        files.iter().for_each(|file| by_index.entry(file.index_place()).or_default().push(file));
        if by_index.is_empty() || self.traces.is_empty() {
            return Ok(Found::default());
        }
        let digests: Arc<[u64]> = self.traces.iter().map(TraceId::digest).sorted_unstable().collect();
        let candidates = concurrently(by_index.values().map(|files| self.candidates(files, &digests))).await?;
        let search = |(file, digests): (&'f FileEntry, Arc<[u64]>)| async move {
            setting_aside_lost(self.search(file, &digests).await)
        };
        let outcomes = concurrently(candidates.into_iter().flatten().map(search)).await?;
        let (batches, lost): (Vec<_>, _) = outcomes.into_iter().partition_result();
        Ok(Found { batches: batches.concat(), is_cut: self.is_cut.load(Ordering::Relaxed), lost })
    }

    /// Of `files`, which share a merged index or have none, those that may hold a trace, each with the digests to try.
    /// For many traces in a few of its files, their own indexes are less to read.
    async fn candidates<'f>(
        &self,
        files: &[&'f FileEntry],
        digests: &Arc<[u64]>,
    ) -> Result<Vec<(&'f FileEntry, Arc<[u64]>)>> {
        let own_chunks: u64 = files.iter().map(|file| file.summary.trace_index.chunks_for(digests.len())).sum();
        let is_worth_reading = |merged: &Indexed| merged.shape.chunks_for(digests.len()) < OWN_CHUNK_COST * own_chunks;
        let found = match files[0].index_place().zip(files[0].state.indexed.filter(is_worth_reading)) {
            Some((place, indexed)) => {
                let hashes = digests.iter().copied().map(turned).sorted_unstable().collect_vec();
                unless_lost(self.lake.look_up(&place.key(self.tenant), &indexed.shape, &hashes).await)?
            }
            None => None,
        };
        let Some(found) = found else { return Ok(files.iter().map(|file| (*file, digests.clone())).collect()) };
        let mut by_target = HashMap::<_, Vec<_>>::default();
        found.into_iter().for_each(|(hash, target)| by_target.entry(target).or_default().push(turned(hash)));
        let own = |file: &&'f FileEntry| {
            let digests = by_target.remove(&file.state.indexed?.target)?;
            Some((*file, digests.into_iter().sorted_unstable().collect()))
        };
        Ok(files.iter().filter_map(own).collect())
    }

    async fn search(&self, entry: &FileEntry, digests: &[u64]) -> Result<Vec<RecordBatch>> {
        let found =
            unless_lost(self.lake.look_up(&entry.place().key(self.tenant), &entry.summary.trace_index, digests).await)?;
        let blocks: Option<Vec<u16>> =
            found.map(|found| found.into_iter().map(|(_, block)| block).sorted_unstable().dedup().collect());
        if blocks.as_ref().is_some_and(Vec::is_empty) {
            return Ok(Vec::new());
        }
        let file = SpanFile::open(self.lake, self.tenant, entry).await?;
        let blocks = blocks.unwrap_or_else(|| (0..=u16::MAX).collect());
        let groups = (0..file.groups.len()).filter(|group| !self.skipped_groups.contains(&(entry.id, *group)));
        let candidates = groups.map(|group| (group, file.rows_in_blocks(group, &blocks)));
        let (groups, rows): (Vec<_>, Vec<_>) = candidates.filter(|(_, rows)| !rows.is_empty()).unzip();
        let (mut fetched, mut _turn) = (None, None);
        if self.lake.store.is_remote() && self.traces.len() >= WIDESPREAD_TRACES && groups.len() > 1 {
            _turn = Some(self.prefetches.acquire().await);
            if !self.is_cut.load(Ordering::Relaxed) {
                fetched = file.parquet.prefetch(self.lake, &groups, &[&["trace_id"], self.columns].concat()).await?;
            }
        }
        let read = |(group, rows)| self.read(fetched.as_ref().unwrap_or(&file.parquet), group, rows);
        Ok(concurrently(groups.into_iter().zip(rows).map(read)).await?.into_iter().flatten().collect())
    }

    async fn read(
        &self,
        file: &ParquetFile,
        group: usize,
        candidates: Vec<Range<usize>>,
    ) -> Result<Option<RecordBatch>> {
        if self.is_cut.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let batch = file.read(self.lake, group, &["trace_id"], Some(&candidates)).await?;
        let ids = batch.trace_ids();
        let matches = candidates.into_iter().flatten().enumerate().filter(|(at, _)| self.traces.contains(&ids.at(*at)));
        let mut rows: Vec<_> = matches.map(|(_, row)| row..row + 1).collect();
        let room = match self.bytes.load(Ordering::Relaxed) < self.limit.bytes {
            true => self.limit.rows.saturating_sub(self.rows.fetch_add(rows.len(), Ordering::Relaxed)),
            false => 0,
        };
        self.is_cut.fetch_or(rows.len() > room, Ordering::Relaxed);
        rows.truncate(room);
        if rows.is_empty() {
            return Ok(None);
        }
        let mut batch = file.read(self.lake, group, self.columns, Some(&rows)).await?;
        if self.bytes.load(Ordering::Relaxed) > BRIEF_LOOKUP_BYTES {
            // Reads of a folder never wait, so nothing else would let the thread's other tasks run.
            batch = compute(|| without_unused_texts(&batch));
        }
        self.bytes.fetch_add(batch.get_array_memory_size(), Ordering::Relaxed);
        Ok(Some(batch))
    }
}

/// An index only saves work, so one that is lost counts as absent.
pub fn unless_lost<T>(result: Result<T>) -> Result<Option<T>> {
    Ok(setting_aside_lost(result)?.inspect_err(|error| tracing::warn!(%error, "reading around a lost object")).ok())
}

/// Fails for what may pass. The loss of an object becomes the inner error, for callers that can go on without it.
pub fn setting_aside_lost<T>(result: Result<T>) -> Result<Result<T>> {
    match result {
        Err(error) if error.lost_object().is_none() => Err(error),
        outcome => Ok(outcome),
    }
}
