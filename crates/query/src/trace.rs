//! Whole traces by id, from any day.

use std::sync::Arc;

use arrow::array::RecordBatch;
use prost::Message;
use spanlake_lake::journal::Wanted;
use spanlake_lake::lookup::{Found, Limit, Lookup, setting_aside_lost};
use spanlake_lake::manifest::{FileEntry, Tier};
use spanlake_lake::{Error as LakeError, concurrently};
use spanlake_model::{RecordReader, SpanRecord, TimeRange, TraceId};

use crate::querier::PLANS;
use crate::{Querier, Result};

/// One read gives no more spans than this, and says so.
pub const MAX_TRACE_SPANS: usize = 100_000;
/// Nor much more than this, in columns or as OTLP.
const MAX_BYTES: usize = 128 << 20;
/// A read past this takes its turn with the other large ones, which bounds the memory of them all.
const SMALL: Limit = Limit { rows: 20_000, bytes: 16 << 20 };
/// No merged index covers a raw file, so each costs a request. A search must stay quick behind hours of them.
const MAX_RAW_FILES_OUTSIDE: usize = 384;

#[derive(Debug, Default)]
pub struct Traces {
    /// By trace, then start. Each span is here once.
    pub spans: Vec<SpanRecord>,
    /// Why some spans may be absent. Empty when the answer is whole.
    pub warnings: Vec<String>,
}

impl Traces {
    /// The spans of each trace that was found.
    pub fn each(&self) -> impl Iterator<Item = &[SpanRecord]> {
        self.spans.chunk_by(|a, b| a.span.trace_id == b.span.trace_id)
    }
}

/// Some columns of the spans of some traces.
pub(crate) struct Read {
    pub(crate) found: Found,
    max_rows: usize,
    /// Raw files that were not looked in.
    unread_files: usize,
}

impl Read {
    /// Fails rather than say that there is no such trace when part of the lake cannot be read.
    pub(crate) fn unless_all_lost(self) -> Result<Self> {
        match (self.found.batches.first(), self.found.lost.first()) {
            (None, Some(lost)) => Err(lost.clone().into()),
            _ => Ok(self),
        }
    }

    /// Why some spans may be absent.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let Self { found, max_rows, unread_files } = self;
        let cut = format!("the answer is partial: one read takes at most {max_rows} spans and {} MiB", MAX_BYTES >> 20);
        let unread = format!("compaction is behind, and {unread_files} files far from the range were not read");
        let doubts =
            (*unread_files > 0).then_some(unread).into_iter().chain(found.lost.iter().map(LakeError::to_string));
        let doubts = doubts.map(|doubt| format!("the answer may be partial: {doubt}"));
        found.is_cut.then_some(cut).into_iter().chain(doubts).collect()
    }
}

impl Querier {
    pub async fn trace(&self, id: TraceId) -> Result<Traces> {
        self.traces(&[id]).await
    }

    pub async fn traces(&self, ids: &[TraceId]) -> Result<Traces> {
        let mut read = self.find(ids, &RecordReader::columns()).await?.unless_all_lost()?;
        let (mut spans, is_cut) = self.records(std::mem::take(&mut read.found.batches)).await?;
        read.found.is_cut |= is_cut;
        spans.sort_by(|a, b| a.identity().cmp(&b.identity()));
        spans.dedup_by(|a, b| a.identity() == b.identity());
        Ok(Traces { spans, warnings: read.warnings() })
    }

    /// The spans of `batches`, and whether some had to be left out. Rows share their texts, and spans do not.
    pub(crate) async fn records(&self, batches: Vec<RecordBatch>) -> Result<(Vec<SpanRecord>, bool)> {
        let (mut reader, mut spans, mut bytes) = (RecordReader::default(), Vec::new(), 0);
        for batch in batches {
            if bytes > MAX_BYTES {
                return Ok((spans, true));
            } else if bytes > SMALL.bytes {
                self.take_large_turn().await?;
            }
            let records = reader.read(&batch)?;
            bytes += records.iter().map(|record| record.span.encoded_len()).sum::<usize>();
            spans.extend(records);
        }
        Ok((spans, false))
    }

    pub(crate) async fn find(&self, ids: &[TraceId], columns: &[&str]) -> Result<Read> {
        self.find_around(TimeRange::ALL, ids, columns, MAX_TRACE_SPANS).await
    }

    /// Like [`Self::find`], but while compaction is far behind it leaves out the raw files farthest from `range`.
    pub(crate) async fn find_around(
        &self,
        range: TimeRange,
        ids: &[TraceId],
        columns: &[&str],
        max_rows: usize,
    ) -> Result<Read> {
        self.flush(Wanted::Traces(ids)).await?;
        let mut replans = 1..PLANS;
        loop {
            let (mut files, lost_manifests) = self.all_files().await?;
            let unread_files = drop_far_raw_files(&mut files, range);
            let is_large = self.has_large_turn();
            let limit = if is_large { Limit { rows: max_rows, bytes: MAX_BYTES } } else { SMALL };
            let lookup = Lookup::new(&self.lake, &self.tenant.name, ids.iter().copied().collect(), columns);
            let mut found = lookup.at_most(limit).run(&files).await?;
            found.lost.extend(lost_manifests);
            let has_vanished = |lost: &LakeError| matches!(lost, LakeError::Missing { .. });
            if found.is_cut && !is_large {
                drop(found);
                self.take_large_turn().await?;
            } else if !found.lost.iter().any(has_vanished) || replans.next().is_none() {
                return Ok(Read { found, max_rows, unread_files });
            }
        }
    }

    /// The files of every day, and the faults of the manifests that cannot be read, which must not hide the others.
    async fn all_files(&self) -> Result<(Vec<Arc<FileEntry>>, Vec<LakeError>)> {
        let mut listed = self.lake.list_manifests(Some(&self.tenant.name)).await?;
        listed.retain(|listed| listed.partition.day.range().overlaps(self.kept()));
        let load = |listed| async move { setting_aside_lost(self.lake.listed_manifest(listed).await) };
        let manifests = concurrently(listed.iter().map(load)).await?;
        let files = manifests.iter().flatten().flat_map(|manifest| manifest.files.iter().cloned()).collect();
        Ok((files, manifests.into_iter().filter_map(Result::err).collect()))
    }
}

/// Returns how many it dropped.
fn drop_far_raw_files(files: &mut Vec<Arc<FileEntry>>, range: TimeRange) -> usize {
    let is_outside = |file: &mut Arc<FileEntry>| file.tier == Tier::Raw && !file.starts().overlaps(range);
    let mut outside: Vec<_> = files.extract_if(.., is_outside).collect();
    outside.sort_by_key(|file| {
        range.from.saturating_sub(file.starts().to).max(file.starts().from.saturating_sub(range.to))
    });
    let dropped = outside.len().saturating_sub(MAX_RAW_FILES_OUTSIDE);
    files.extend(outside.into_iter().take(MAX_RAW_FILES_OUTSIDE));
    dropped
}
