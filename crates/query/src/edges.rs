//! The service map over any range: stored edges, and a join on demand for what they lack.

use std::sync::Arc;

use spanlake_lake::edges::{Neighbourhood, join, stale_minutes};
use spanlake_lake::lookup::unless_lost;
use spanlake_lake::manifest::{FileEntry, Manifest, RollupEntry};
use spanlake_lake::rollup::{self, Grain, Rows};
use spanlake_lake::{Area, concurrently};
use spanlake_model::time::{HOUR, MINUTE};
use spanlake_model::{Hour, TimeRange};

use crate::aggregate::{Groups, occupied_part};
use crate::{Aggregate, Aggregation, Querier, Result};

/// How many spans a query joins for one hour before it makes do with the stored edges.
const LIVE_ROWS: f64 = 1_500_000.0;

/// The edges of part of a range.
#[derive(Default)]
struct Part {
    stored: Vec<(Arc<Rows>, TimeRange)>,
    /// Ranges to join, and the files to look for parents in.
    live: Vec<(TimeRange, Vec<Arc<FileEntry>>)>,
    is_inexact: bool,
}

impl Querier {
    /// Aggregates edges in place of spans. An edge has its child span's start, duration, status, namespace,
    /// environment and weight; its service is the server, and it has a client and a kind. `step` is not supported.
    ///
    /// Where too many spans would have to be joined, the stored edges answer: they count whole minutes
    /// and lag by up to 5. The answer is then not [`Aggregation::is_exact`].
    pub async fn edges(&self, aggregate: &Aggregate) -> Result<Aggregation> {
        self.replanning(|| self.edges_once(aggregate)).await
    }

    async fn edges_once(&self, aggregate: &Aggregate) -> Result<Aggregation> {
        let with_parents =
            TimeRange::new(aggregate.range.from.saturating_sub(2 * HOUR), aggregate.range.to.saturating_add(2 * HOUR));
        let manifests = self.manifests(with_parents).await?;
        let parts =
            concurrently(manifests.iter().map(|manifest| self.edges_of_day(manifest, &manifests, aggregate.range)))
                .await?;

        let live = parts.iter().flatten().flat_map(|part| &part.live);
        let joined = live.flat_map(|(range, files)| files.iter().filter(|file| file.starts().overlaps(*range)));
        self.check_scan(joined.map(|file| file.extent.bytes).sum())?;

        let (mut groups, mut is_exact) = (Groups::new(aggregate), true);
        for part in parts.into_iter().flatten() {
            is_exact &= !part.is_inexact;
            part.stored.iter().try_for_each(|(rollup, range)| groups.add_stored(rollup, *range))?;
            for (range, files) in part.live {
                groups.add_live(&join(&self.lake, &self.tenant.name, &files, range).await?)?;
            }
        }
        Ok(Aggregation { is_exact, ..groups.finish(self.engine.name()) })
    }

    async fn edges_of_day(
        &self,
        manifest: &Manifest,
        manifests: &[Arc<Manifest>],
        range: TimeRange,
    ) -> Result<Vec<Part>> {
        let hours = manifest.files_by_hour().into_keys().filter(|hour| hour.range().overlaps(range));
        let hours: Vec<_> = hours.map(|hour| Neighbourhood::new(hour, manifests)).collect();
        let day = manifest.partition.day.range();
        let is_fresh = |around: &Neighbourhood| {
            !around.files.iter().any(|file| around.is_new(file, manifest.edges.get(&around.hour)))
        };
        if let Some(entry) = &manifest.day_edges
            && occupied_part(manifest, day, range) == day
            && hours.iter().all(is_fresh)
            && let Some(rollup) = self.stored_edges(Area::DayEdges, Hour::of(day.from), entry, Grain::Total).await?
        {
            return Ok(vec![Part { stored: vec![(rollup, day)], ..Part::default() }]);
        }
        concurrently(hours.iter().map(|around| self.edges_of_hour(manifest, around, range))).await
    }

    async fn edges_of_hour(&self, manifest: &Manifest, around: &Neighbourhood, range: TimeRange) -> Result<Part> {
        let (hour, entry) = (around.hour, manifest.edges.get(&around.hour));
        let wanted = occupied_part(manifest, hour.range(), range);
        let new_rows: u64 =
            around.files.iter().filter(|file| around.is_new(file, entry)).map(|file| file.summary.rows).sum();
        let mut part = Part { is_inexact: entry.is_some() && new_rows as f64 > LIVE_ROWS, ..Part::default() };
        let stale = match entry {
            None => Some(hour.range()),
            Some(_) if part.is_inexact => None,
            Some(_) => stale_minutes(&self.lake, &self.tenant.name, around, entry).await?,
        };

        let grain = if wanted == hour.range() && stale.is_none() { Grain::Total } else { Grain::Detail };
        let stored = match entry {
            Some(entry) => self.stored_edges(Area::Edges, hour, &entry.file, grain).await?,
            None => None,
        };
        let mut usable = wanted.shrink_to(MINUTE).without(stale);
        usable.retain(|_| stored.is_some());
        let mut live = wanted.without(usable.iter().copied());
        if live.iter().map(|range| estimated_rows(&around.files, *range)).sum::<f64>() > LIVE_ROWS {
            (usable, live, part.is_inexact) = (vec![wanted.grow_to(MINUTE)], Vec::new(), true);
        }
        part.stored = stored.iter().flat_map(|rollup| usable.iter().map(|range| (rollup.clone(), *range))).collect();
        part.live = live.into_iter().map(|range| (range, around.files.clone())).collect();
        Ok(part)
    }

    async fn stored_edges(
        &self,
        area: Area,
        hour: Hour,
        entry: &RollupEntry,
        grain: Grain,
    ) -> Result<Option<Arc<Rows>>> {
        Ok(unless_lost(rollup::read_rows(&self.lake, &self.tenant.name, area, hour, entry, grain).await)?)
    }
}

/// How many spans start in `range`, if each file's are spread evenly.
fn estimated_rows(files: &[Arc<FileEntry>], range: TimeRange) -> f64 {
    let length = |range: TimeRange| (range.to - range.from).max(0) as f64;
    files
        .iter()
        .map(|file| file.summary.rows as f64 * length(file.starts().intersect(range)) / length(file.starts()))
        .sum()
}
