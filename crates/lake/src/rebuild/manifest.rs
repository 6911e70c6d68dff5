//! Makes a day's manifest anew, as a compacted table that holds each span once, and swaps it in whole.
//!
//! Without the old manifest, replaced files cannot be told from live ones. So every file is taken, less the spans
//! that are in the new table already, and under a new name, which no stalled worker can be about to delete.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::slice;
use std::sync::Arc;

use spanlake_model::schema::SPANS;

use crate::compaction::{self, LARGE_BYTES, duplicates};
use crate::error::unless_missing;
use crate::manifest::{FileEntry, FileState, Manifest, Tier, ensure};
use crate::parquet_file::ParquetFile;
use crate::span_file::SpanFile;
use crate::verify::{Faults, unless_faulty};
use crate::{Area, Error, Lake, Partition, Place, Result, Tenant};

/// How often the rebuild catches up with a day that is still being written.
const ATTEMPTS: usize = 8;

/// Leaves the day as it is if it finds `obstacles`: files that cannot be read, and are not `given_up`.
pub(super) async fn rebuild(
    lake: &Lake,
    tenant: &Tenant,
    partition: &Partition,
    given_up: &[String],
    obstacles: &mut Faults,
) -> Result<()> {
    let lake = &lake.with_empty_cache();
    let (began, kept_from) = (lake.now(), tenant.window(lake.now(), lake.options.retention).from);
    let mut table = Table { lake, tenant, files: Vec::new(), seen: BTreeSet::new() };
    for _ in 0..ATTEMPTS {
        let stored = lake.list_objects(partition).await?;
        let base = readable_or_empty(lake, partition).await?;
        let lost = stored.iter().filter(|(place, _)| base.is_from_lost_manifest(**place));
        let mut lost: Vec<_> = lost.filter(|(place, _)| matches!(place.area, Area::Raw | Area::Compacted)).collect();
        // A merged file makes those that it replaced needless, so it goes first.
        lost.sort_by_key(|(place, bytes)| (place.area == Area::Raw, Reverse(**bytes)));
        let live = base.files.iter().map(|file| (file.place(), Some(file)));
        let mut sources: Vec<_> = live.chain(lost.into_iter().map(|(place, _)| (*place, None))).collect();
        sources.retain(|(place, _)| place.hour.end() > kept_from && table.seen.insert(*place));

        for (place, entry) in sources {
            let is_whole =
                entry.is_none_or(|entry| stored.get(&place).is_none_or(|bytes| *bytes == entry.extent.bytes));
            match table.take(&base, place, entry, is_whole).await {
                Err(error) if error.lost_object().is_some_and(|key| given_up.iter().any(|known| known == key)) => {}
                outcome => _ = obstacles.note(outcome)?,
            }
        }
        if !obstacles.is_empty() {
            return Ok(());
        }

        let revision = revision_after(lake, &base).await?;
        let swapped = lake.commit(&base, |next| {
            ensure(next.files.iter().all(|file| table.seen.contains(&file.place()) || file.hour.end() <= kept_from))?;
            // A file that was kept under its name must not have been replaced since.
            let is_new = |file: &FileEntry| !table.seen.contains(&file.place());
            ensure(table.files.iter().all(|file| is_new(file) || next.files.iter().any(|live| live.id == file.id)))?;
            next.revision = next.revision.max(revision);
            let state = |file: &FileEntry| FileState {
                revision: next.revision,
                settled: file.state.settled || file.summary.otlp_bytes >= LARGE_BYTES,
                ..FileState::default()
            };
            next.files = table
                .files
                .iter()
                .map(|file| FileEntry { state: state(file), ..FileEntry::clone(file) }.into())
                .collect();
            (next.rollups, next.edges) = Default::default();
            // All else that is stored for the day is now the sweep's to delete.
            next.begun_ns = 0;
            next.published_ns = next.published_ns.max(next.swept_before_ns).max(began);
            next.refuses_before_ns = next.refuses_before_ns.max(began);
            Ok(())
        });
        if swapped.await?.is_some() {
            return Ok(());
        }
    }
    Err(Error::store("rebuild", &partition.manifest_key(), "it keeps changing; stop the compact role and try again"))
}

async fn readable_or_empty(lake: &Lake, partition: &Partition) -> Result<Arc<Manifest>> {
    // In the other order, a manifest that another rebuild has just repaired would be replaced.
    let object = unless_missing(lake.store.get(&partition.manifest_key()).await)?;
    match (lake.manifest(partition).await, object) {
        (Err(error), Some(object)) if error.lost_object().is_some() => {
            Ok(Manifest::in_place_of(partition.clone(), object.version).into())
        }
        (outcome, _) => outcome,
    }
}

/// The days beside this one know which of its files they have joined by its revision, so that must not fall.
async fn revision_after(lake: &Lake, base: &Manifest) -> Result<u64> {
    let Partition { tenant, day } = &base.partition;
    let mut known = base.revision;
    for day in [day.previous(), day.next()] {
        let beside = unless_faulty(lake.manifest(&Partition::new(tenant, day)).await)?;
        known = beside
            .iter()
            .flat_map(|beside| beside.edges.values())
            .flat_map(|edges| edges.revisions)
            .fold(known, u64::max);
    }
    Ok(known + 1)
}

/// The compacted table in the making.
struct Table<'a> {
    lake: &'a Lake,
    tenant: &'a Tenant,
    files: Vec<Arc<FileEntry>>,
    seen: BTreeSet<Place>,
}

impl Table<'_> {
    /// Adds the spans of the file at `place` that the table lacks. `live` is its entry, if a manifest has one.
    async fn take(
        &mut self,
        base: &Manifest,
        place: Place,
        live: Option<&Arc<FileEntry>>,
        is_whole: bool,
    ) -> Result<()> {
        let Self { lake, tenant, .. } = *self;
        let (entry, file) = match live {
            Some(entry) => (entry.clone(), SpanFile::download(lake, &tenant.name, entry).await?),
            None => recover(lake, base, place).await?,
        };
        let is_sound = unless_faulty(file.check(lake, &entry).await)?.is_some() && is_whole;
        let rivals: Vec<_> =
            self.files.iter().filter(|rival| rival.starts().overlaps(entry.starts())).cloned().collect();
        let files = slice::from_ref(&file);
        let duplicates = duplicates::find(lake, &tenant.name, files, &rivals).await?;
        let taken = match is_sound && duplicates.is_empty() {
            true if live.is_some() && entry.tier == Tier::Compacted => Some(entry.clone()),
            true => Some(compaction::copy(lake, base, &entry).await?),
            // This also saves a file of which only the indexes are damaged.
            false => compaction::encode(lake, tenant, base, files, &duplicates).await?,
        };
        self.files.extend(taken);
        Ok(())
    }
}

/// Opens a file that no manifest describes.
async fn recover(lake: &Lake, base: &Manifest, place: Place) -> Result<(Arc<FileEntry>, SpanFile)> {
    let (parquet, extent) = ParquetFile::recover(lake, base.key(place), &SPANS).await?;
    let file = SpanFile::new(parquet)?;
    let tier = if place.area == Area::Raw { Tier::Raw } else { Tier::Compacted };
    let (summary, state) = (file.summary().clone(), FileState::default());
    Ok((FileEntry { id: place.id, hour: place.hour, tier, extent, summary, state }.into(), file))
}
