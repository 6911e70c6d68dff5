//! The edges of the service map, kept per hour as a rollup.
//!
//! An edge belongs to the hour of its child span, whose parent is looked for in that hour and the two
//! beside it. When files arrive, only the minutes that hold spans of their traces are joined again.

mod join;
mod links;

use std::sync::Arc;

use foldhash::HashSet;
use spanlake_model::batch::Columns;
use spanlake_model::time::{HOUR, MINUTE, SECOND};
use spanlake_model::{Hour, Nanos, TimeRange};

pub use self::join::join;
pub use self::links::EdgeKind;
use crate::lookup::Lookup;
use crate::maintenance::{Horizon, take_rows};
use crate::manifest::{EdgesEntry, FileEntry, Manifest, Tier, ensure};
use crate::rollup::{self, Grain, Rollup};
use crate::span_file::SpanFile;
use crate::{Area, Lake, Result, TenantName};

/// How long an hour's edges stand before they are joined again. With compaction's wait, they lag under 5 minutes.
const JOIN_WAIT: Nanos = 90 * SECOND;
/// The traces of this many new spans are looked for together, so that the hour's indexes are read once for all.
const ROWS_PER_LOOKUP: u64 = 4_000_000;

/// The files of an hour and of the two beside it.
pub struct Neighbourhood {
    pub hour: Hour,
    pub files: Vec<Arc<FileEntry>>,
    pub(crate) revisions: [u64; 3],
}

impl Neighbourhood {
    /// `manifests` are one tenant's, and include those of the three hours that exist.
    pub fn new(hour: Hour, manifests: &[Arc<Manifest>]) -> Self {
        let mut files = Vec::new();
        let revisions = [hour.previous(), hour, hour.next()].map(|hour| {
            let manifest = manifests.iter().find(|manifest| manifest.partition.day == hour.day());
            files.extend(manifest.iter().flat_map(|manifest| manifest.files_of(hour)).cloned());
            manifest.map_or(0, |manifest| manifest.revision)
        });
        Self { hour, files, revisions }
    }

    /// Whether `edges` were joined without `file`.
    pub fn is_new(&self, file: &FileEntry, edges: Option<&EdgesEntry>) -> bool {
        let place = ((file.hour.start() - self.hour.previous().start()) / HOUR) as usize;
        file.tier == Tier::Raw || edges.is_none_or(|edges| file.state.revision > edges.revisions[place])
    }
}

/// The newest hour of `manifest` whose edges are due. `manifests` holds it and those of the days beside it.
pub fn plan(manifest: &Manifest, manifests: &[Arc<Manifest>], horizon: Horizon) -> Option<Neighbourhood> {
    manifest.files_by_hour().into_keys().rev().find_map(|hour| {
        let edges = manifest.edges.get(&hour);
        let mut around = Neighbourhood::new(hour, manifests);
        around.files.retain(|file| file.is_sound_and_compacted());
        let is_stale = around.files.iter().any(|file| file.hour == hour)
            && around.files.iter().any(|file| around.is_new(file, edges));
        (is_stale && edges.is_none_or(|edges| horizon.has_passed(edges.joined_ns + JOIN_WAIT))).then_some(around)
    })
}

pub async fn run(lake: &Lake, base: &Manifest, around: &Neighbourhood) -> Result<()> {
    let (tenant, hour, joined_ns) = (&base.partition.tenant, around.hour, lake.now());
    let previous = base.edges.get(&hour);
    let file = match (previous, stale_minutes(lake, tenant, around, previous).await?) {
        (Some(previous), None) => previous.file.clone(),
        (_, stale) => {
            let stale = stale.unwrap_or(hour.range());
            let mut minutes = Rollup::new(MINUTE);
            if let Some(previous) = previous {
                minutes = rollup::read(lake, tenant, Area::Edges, hour, &previous.file, Grain::Detail).await?;
                minutes.forget(stale);
            }
            minutes.merge(&join(lake, tenant, &around.files, stale).await?);
            rollup::write(lake, base, Area::Edges, hour, &minutes.coarsened(HOUR), Some(&minutes)).await?
        }
    };
    let entry = EdgesEntry { file, joined_ns, revisions: around.revisions };
    let joined = lake.commit(base, |next| {
        ensure(next.files_of(hour).next().is_some())?;
        ensure(next.edges.insert(hour, entry.clone()).as_ref() == previous)
    });
    joined.await.map(drop)
}

/// A range of whole minutes that holds every span of the hour whose trace has grown since `edges` were joined.
pub async fn stale_minutes(
    lake: &Lake,
    tenant: &TenantName,
    around: &Neighbourhood,
    edges: Option<&EdgesEntry>,
) -> Result<Option<TimeRange>> {
    let (mut new, mut old): (Vec<_>, Vec<_>) =
        around.files.iter().cloned().partition(|file| around.is_new(file, edges));
    let mut stale =
        new.iter().filter(|file| file.hour == around.hour).map(|file| file.starts()).reduce(TimeRange::hull);
    while !new.is_empty() {
        old.retain(|file| {
            file.hour == around.hour && stale.is_none_or(|stale| !stale.grow_to(MINUTE).covers(file.starts()))
        });
        if old.is_empty() {
            break;
        }
        let mut traces = HashSet::default();
        for file in new.drain(..take_rows(new.iter(), ROWS_PER_LOOKUP).len()) {
            for batch in SpanFile::open(lake, tenant, &file).await?.read_all(lake, &["trace_id"]).await? {
                let ids = batch.trace_ids();
                traces.extend((0..batch.num_rows()).map(|row| ids.at(row)));
            }
        }
        let found = Lookup::new(lake, tenant, traces, &["start_ns"]).run(&old).await?.complete()?;
        let starts = found.iter().flat_map(|batch| batch.ints("start_ns").values());
        stale = starts.map(|start| TimeRange::new(*start, start + 1)).chain(stale).reduce(TimeRange::hull);
    }
    Ok(stale.map(|stale| stale.grow_to(MINUTE)))
}
