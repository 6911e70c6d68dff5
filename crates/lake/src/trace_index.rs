//! Merged trace indexes: from trace id to file, so that a lookup asks a day and not each of its files.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use spanlake_model::batch::Columns;

use crate::hash_index::IndexBuilder;
use crate::maintenance::{Horizon, take_rows};
use crate::manifest::{FileEntry, Indexed, Manifest, ensure};
use crate::span_file::SpanFile;
use crate::store::Condition;
use crate::{Area, Lake, Place, Result, compute};

/// What an index object starts with: `SLI` and its version.
pub const HEADER: &[u8] = b"SLI\x01";
/// While a day is open, files are indexed once this many have gathered.
const FILES_PER_BATCH: usize = 8;
/// Building an index holds up to 8 bytes per row in memory.
const MAX_ROWS: u64 = 24_000_000;
const MAX_FILES: usize = 4096;

/// What a merged index stores for a trace's digest, and the reverse. It leads with the bits that a file's own index
/// leaves out, so that the two seldom lead the same trace astray.
pub(crate) fn turned(digest: u64) -> u64 {
    digest.rotate_left(u64::BITS / 2)
}

/// The files of the next index: those that have none, and those of the indexes that it replaces.
///
/// An index is rebuilt only into one at least twice its size, so each file is read a few times at most.
/// When the day is over, all that fit go into one.
pub fn plan(manifest: &Manifest, horizon: Horizon) -> Option<Vec<Arc<FileEntry>>> {
    let mut by_index = BTreeMap::<_, Vec<_>>::new();
    for file in manifest.files.iter().filter(|file| file.is_sound_and_compacted()) {
        by_index.entry(file.index_place()).or_default().push(file.clone());
    }
    let rows = |files: &[Arc<FileEntry>]| files.iter().map(|file| file.summary.rows).sum::<u64>();
    let mut chosen = take_rows(by_index.remove(&None).unwrap_or_default().iter().take(MAX_FILES), MAX_ROWS);
    let is_over = horizon.has_finished(manifest);
    if !is_over && chosen.len() < FILES_PER_BATCH {
        return None;
    }
    let mut lookups_saved = chosen.len();
    let mut indexes: Vec<_> = by_index.into_values().collect();
    indexes.sort_by_key(|files| Reverse(rows(files)));
    while let Some(smallest) = indexes.pop_if(|files| {
        let fits = rows(files) + rows(&chosen) <= MAX_ROWS && files.len() + chosen.len() <= MAX_FILES;
        fits && (is_over || rows(files) <= rows(&chosen))
    }) {
        chosen.extend(smallest);
        lookups_saved += 1;
    }
    (lookups_saved > 1).then_some(chosen)
}

pub async fn run(lake: &Lake, base: &Manifest, files: &[Arc<FileEntry>]) -> Result<()> {
    let mut builder = IndexBuilder::default();
    for (target, file) in (0..).zip(files) {
        builder.add(target, trace_hashes(lake, base, file).await?);
    }
    let (shape, chunks) = compute(|| builder.finish(HEADER.len() as u64));
    let place = Place::daily(Area::Index, base.partition.day, lake.new_id(base.refuses_before_ns));
    lake.store.put(&base.key(place), [HEADER, &chunks].concat().into(), Condition::Always).await?;

    let planned: HashMap<_, _> =
        (0..).zip(files).map(|(target, file)| (file.id, (target, file.state.indexed))).collect();
    let indexed = lake.commit(base, |next| {
        let is_as_planned =
            |file: &FileEntry| planned.get(&file.id).is_some_and(|(_, before)| *before == file.state.indexed);
        let point = |file: &mut FileEntry| {
            file.state.indexed = Some(Indexed { id: place.id, shape, target: planned[&file.id].0 })
        };
        ensure(next.update_files(is_as_planned, point) > 0)
    });
    indexed.await.map(drop)
}

pub(crate) async fn trace_hashes(lake: &Lake, manifest: &Manifest, file: &FileEntry) -> Result<HashSet<u64>> {
    let batches = SpanFile::open(lake, &manifest.partition.tenant, file).await?.read_all(lake, &["trace_id"]).await?;
    let mut hashes = HashSet::default();
    compute(|| {
        for (batch, ids) in batches.iter().map(|batch| (batch, batch.trace_ids())) {
            hashes.extend((0..batch.num_rows()).map(|row| turned(ids.at(row).digest())));
        }
    });
    Ok(hashes)
}
