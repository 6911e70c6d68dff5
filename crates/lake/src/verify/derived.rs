//! Makes a day's rollups, edges and merged indexes again from its spans, and holds the stored ones against them.

use std::collections::BTreeMap;
use std::sync::Arc;

use spanlake_model::schema::ROLLUPS;
use spanlake_model::{Dimension, Hour};

use super::Faults;
use crate::edges::{Neighbourhood, join};
use crate::maintenance::with_neighbours;
use crate::manifest::{FileEntry, Indexed, Manifest, RollupEntry, Tier};
use crate::parquet_file::ParquetFile;
use crate::rollup::day::Product;
use crate::rollup::{self, Grain, Key, Rollup};
use crate::span_file::SpanFile;
use crate::trace_index::{HEADER, trace_hashes};
use crate::verify::unless_faulty;
use crate::{Area, Error, Lake, Partition, Place, Result, Tenant, compute};

pub(super) async fn check(lake: &Lake, tenant: &Tenant, manifest: &Arc<Manifest>, faults: &mut Faults) -> Result<()> {
    if manifest.files.iter().any(|file| file.state.rolled_up && !manifest.rollups.contains_key(&file.hour)) {
        let key = manifest.partition.manifest_key();
        faults.insert(Error::damaged(key, "it counts on a rollup that it does not name"));
    }
    for (hour, entry) in manifest.rollup_files() {
        faults.note(check_rollup(lake, manifest, hour, entry).await)?;
    }
    let manifests = unless_faulty(with_neighbours(lake, manifest).await)?.unwrap_or_else(|| vec![manifest.clone()]);
    for hour in manifest.edges.keys() {
        faults.note(check_edges(lake, tenant, manifest, Neighbourhood::new(*hour, &manifests)).await)?;
    }
    for product in [Product::Spans, Product::Edges] {
        faults.note(check_whole_day(lake, manifest, product).await)?;
    }
    let mut by_index = BTreeMap::<_, Vec<_>>::new();
    for file in &manifest.files {
        if let Some((place, indexed)) = file.index_place().zip(file.state.indexed) {
            by_index.entry(place).or_default().push((&**file, indexed));
        }
    }
    for (place, files) in by_index {
        faults.note(check_index(lake, manifest, place, &files).await)?;
    }
    Ok(())
}

/// A file of the rollup table whose bytes are sound, and whose two grains agree.
struct Stored {
    key: String,
    /// Its finest grain.
    rollup: Rollup,
}

impl Stored {
    async fn read(lake: &Lake, manifest: &Manifest, area: Area, hour: Hour, entry: &RollupEntry) -> Result<Self> {
        let key = manifest.key(Place { area, hour, id: entry.id });
        let file = ParquetFile::download(lake, key.clone(), entry.extent, &ROLLUPS).await?;
        file.check_bytes(lake).await?;
        let total = rollup::read_file(lake, &file, area, Grain::Total).await?;
        if !entry.has_detail {
            return Ok(Self { key, rollup: total });
        }
        let stored = Self { key, rollup: rollup::read_file(lake, &file, area, Grain::Detail).await? };
        stored.ensure(stored.rollup.coarsened(total.period) == total, "its totals are not the sum of its details")?;
        Ok(stored)
    }

    fn ensure(&self, holds: bool, fault: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(Error::damaged(&self.key, fault)) }
    }
}

async fn check_rollup(lake: &Lake, manifest: &Manifest, hour: Hour, entry: &RollupEntry) -> Result<()> {
    let stored = Stored::read(lake, manifest, Area::Rollups, hour, entry).await?;
    // Which values overflow depends on the order that files came in, so then those dimensions are left out.
    let overflowed =
        |dimension: &&Dimension| stored.rollup.series.keys().any(|key| key.get(**dimension) == Some(Dimension::OTHER));
    let left_out: Vec<_> = Dimension::ALL.iter().filter(overflowed).collect();
    let add = |sum: &mut Rollup, part: &Rollup| {
        for (key, series) in &part.series {
            let mut key: Key = key.clone();
            left_out.iter().for_each(|dimension| key[**dimension] = None);
            // Weights are rounded only where names have been folded.
            key.set_weight(key.weight().filter(|_| left_out.is_empty()));
            sum.add(&key, series);
        }
    };

    let (mut found, mut expected) = (Rollup::new(stored.rollup.period), Rollup::new(stored.rollup.period));
    add(&mut found, &stored.rollup);
    for file in manifest.files_of(hour).filter(|file| file.state.rolled_up) {
        let file = SpanFile::open(lake, &manifest.partition.tenant, file).await?;
        let batches = file.read_all(lake, &rollup::span_columns()).await?;
        compute(|| batches.iter().for_each(|batch| add(&mut expected, &rollup::of_spans(batch))));
    }
    stored.ensure(found == expected, "it does not match the spans that it counts")
}

async fn check_edges(lake: &Lake, tenant: &Tenant, manifest: &Manifest, mut around: Neighbourhood) -> Result<()> {
    let (hour, entry) = (around.hour, &manifest.edges[&around.hour]);
    let stored = Stored::read(lake, manifest, Area::Edges, hour, &entry.file).await?;
    around.files.retain(|file| file.tier == Tier::Compacted);
    if around.files.iter().any(|file| file.state.damaged || around.is_new(file, Some(entry))) {
        return Ok(());
    }
    let expected = join(lake, &tenant.name, &around.files, hour.range()).await?;
    // An edge outlives its parent span, which retention takes an hour sooner, or whose day has lost its manifest.
    let may_lack_parents = !around.files.iter().any(|file| file.hour < hour)
        || hour.start() <= tenant.window(lake.now(), lake.options.retention).from
        || around.revisions[2] < entry.revisions[2];
    let is_stored = |(key, minute, cell): (&Key, _, &rollup::Cell)| {
        let found = stored.rollup.series.get(key).and_then(|series| series.get(minute));
        found.is_some_and(|found| found == cell || found.digest.count() > cell.digest.count())
    };
    let matches = if may_lack_parents { expected.cells().all(is_stored) } else { stored.rollup == expected };
    stored.ensure(matches, "it does not match the edges between the spans")
}

async fn check_whole_day(lake: &Lake, manifest: &Manifest, product: Product) -> Result<()> {
    let Some(entry) = product.day(manifest) else { return Ok(()) };
    let Partition { tenant, day } = &manifest.partition;
    let stored = Stored::read(lake, manifest, product.day_area(), Hour::of(day.start()), entry).await?;
    let mut expected = Rollup::new(stored.rollup.period);
    for (hour, entry) in product.hours(manifest) {
        expected.merge(&rollup::read(lake, tenant, product.hour_area(), hour, entry, Grain::Total).await?);
    }
    stored.ensure(stored.rollup == expected, "it is not the sum of its hours")
}

async fn check_index(lake: &Lake, manifest: &Manifest, place: Place, files: &[(&FileEntry, Indexed)]) -> Result<()> {
    let (key, shape) = (manifest.key(place), files[0].1.shape);
    let bytes = lake.store.get(&key).await?.bytes;
    let (version, magic) = HEADER.split_last().expect("the header ends in a version");
    let found = bytes.strip_prefix(magic).and_then(<[u8]>::first);
    Error::check_version(&key, found.map_or(0, |found| (*found).into()), (*version).into())?;
    if found != Some(version) || !shape.is_sound(&bytes) {
        return Err(Error::damaged(key, "it is not the index that its manifest describes, or fails a checksum"));
    }
    let mut expected = Vec::new();
    for (file, indexed) in files {
        expected.extend(trace_hashes(lake, manifest, file).await?.into_iter().map(|hash| (hash, indexed.target)));
    }
    lake.check_index(&key, &shape, expected).await
}
