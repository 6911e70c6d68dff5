//! All background work on a partition, one bounded step at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use spanlake_model::time::{MINUTE, SECOND};
use spanlake_model::{Nanos, TimeRange};

use crate::compaction::{self, Merge};
use crate::deletion::{self, Deletion};
use crate::edges::{self, Neighbourhood};
use crate::lookup::unless_lost;
use crate::manifest::{FileEntry, Manifest, ensure};
use crate::rollup::day::Product;
use crate::{Error, Lake, Partition, Place, Result, Tenant, concurrently, rollup, trace_index};

/// How long one job may go on starting steps.
const TURN: Nanos = 20 * SECOND;
const LATE_SPANS_WAIT: Nanos = 20 * MINUTE;

/// The worker that a step belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Compact,
    Rollup,
}

/// Whether work waits for its best moment, or is wanted done now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    WhenDue,
    Now,
}

/// What planning knows of the time.
#[derive(Clone, Copy, Debug)]
pub struct Horizon {
    pub now: Nanos,
    pub urgency: Urgency,
}

impl Horizon {
    /// Whether a wait that only serves to batch work is over.
    pub fn has_passed(self, instant: Nanos) -> bool {
        self.urgency == Urgency::Now || instant <= self.now
    }

    /// Whether a day is over and has gone quiet. Work on a whole day would otherwise start again for each late file.
    pub(crate) fn has_finished(self, manifest: &Manifest) -> bool {
        let arrivals = manifest.files.iter().map(|file| file.id.created());
        self.has_passed(arrivals.fold(manifest.partition.day.end(), Nanos::max) + LATE_SPANS_WAIT)
    }
}

#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Step {
    Merge(Merge),
    Delete(Deletion),
    RollUpHour(Vec<Arc<FileEntry>>),
    Index(Vec<Arc<FileEntry>>),
    JoinEdges(Neighbourhood),
    RollUpDay(Product),
}

/// The most pressing step of `role`. `manifests` holds `manifest` and those of the days beside it.
pub fn plan(
    lake: &Lake,
    tenant: &Tenant,
    manifest: &Manifest,
    manifests: &[Arc<Manifest>],
    role: Role,
    horizon: Horizon,
) -> Option<Step> {
    match role {
        Role::Compact => match deletion::plan(lake, tenant, manifest, horizon) {
            Some(expired @ Deletion::Expired(_)) => Some(Step::Delete(expired)),
            Some(retired @ Deletion::Retired(_)) if horizon.urgency == Urgency::WhenDue => Some(Step::Delete(retired)),
            deletion => compaction::plan(manifest, horizon).map(Step::Merge).or(deletion.map(Step::Delete)),
        },
        Role::Rollup => (rollup::hour::plan(manifest, horizon).map(Step::RollUpHour))
            .or_else(|| trace_index::plan(manifest, horizon).map(Step::Index))
            .or_else(|| edges::plan(manifest, manifests, horizon).map(Step::JoinEdges))
            .or_else(|| rollup::day::plan(manifest, horizon).map(Step::RollUpDay)),
    }
}

/// Takes the next step of `role`. Returns false if there was nothing to do.
///
/// Any number of workers may do so at once: the one that loses a race has only wasted its time.
pub async fn step(lake: &Lake, tenant: &Tenant, partition: &Partition, role: Role, urgency: Urgency) -> Result<bool> {
    let _turn = lake.steps.acquire().await;
    let base = lake.manifest(partition).await?;
    let manifests = if role == Role::Rollup { with_neighbours(lake, &base).await? } else { Vec::new() };
    let Some(step) = plan(lake, tenant, &base, &manifests, role, Horizon { now: lake.now(), urgency }) else {
        return Ok(false);
    };
    metrics::counter!("spanlake_steps_total", "step" => <&str>::from(&step)).increment(1);
    let outcome = match &step {
        Step::Merge(merge) => compaction::run(lake, tenant, &base, merge).await,
        Step::Delete(deletion) => deletion::run(lake, &base, *deletion).await,
        Step::RollUpHour(files) => rollup::hour::run(lake, &base, files).await,
        Step::Index(files) => trace_index::run(lake, &base, files).await,
        Step::JoinEdges(around) => edges::run(lake, &base, around).await,
        Step::RollUpDay(product) => rollup::day::run(lake, &base, *product).await,
    };
    match outcome {
        Err(error) => work_around(lake, error).await.map(|()| true),
        Ok(()) => Ok(true),
    }
}

/// What a turn of [`work`] came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    Idle,
    Finished,
    /// Time ran out, and there may be more to do.
    Unfinished,
}

/// Takes the steps that are due, for a limited time, so that one busy partition cannot hold a worker.
pub async fn work(lake: &Lake, partition: &Partition, role: Role) -> Result<Turn> {
    let deadline = lake.now() + TURN;
    let (tenant, mut turn) = (lake.registry().await?.settings_of(&partition.tenant), Turn::Idle);
    while step(lake, &tenant, partition, role, Urgency::WhenDue).await? {
        if lake.now() >= deadline {
            return Ok(Turn::Unfinished);
        }
        turn = Turn::Finished;
    }
    Ok(turn)
}

/// Does all work there is on one tenant's `partitions`, whether it is due or not.
///
/// Returns the faults that it could not work around: unreadable manifests, and the damaged files that stay listed.
pub async fn finish(lake: &Lake, tenant: &Tenant, partitions: &[Partition], on_step: impl Fn()) -> Result<Vec<Error>> {
    let mut faults = BTreeMap::new();
    // Merging raw files first spares the rollups work, and the last merges wait for the rollups.
    let mut is_busy = true;
    while std::mem::take(&mut is_busy) {
        for role in [Role::Compact, Role::Rollup] {
            for partition in partitions {
                while !faults.contains_key(partition) {
                    match step(lake, tenant, partition, role, Urgency::Now).await {
                        Ok(true) => is_busy = true,
                        Ok(false) => break,
                        Err(unavailable @ Error::Unavailable { .. }) => return Err(unavailable),
                        Err(fault) => _ = faults.insert(partition, fault),
                    }
                    on_step();
                }
            }
        }
    }
    let mut damaged = Vec::new();
    for partition in partitions {
        if !faults.contains_key(partition) {
            let manifest = lake.manifest(partition).await?;
            let files = manifest.files.iter().filter(|file| file.state.damaged);
            damaged.extend(files.map(|file| Error::damaged(manifest.key(file.place()), "it could not be read")));
        }
    }
    Ok(faults.into_values().chain(damaged).collect())
}

/// `manifest`, and those of the days beside it that its first or last hour may need.
pub async fn with_neighbours(lake: &Lake, manifest: &Arc<Manifest>) -> Result<Vec<Arc<Manifest>>> {
    let Partition { tenant, day } = &manifest.partition;
    let hours = manifest.files.iter().map(|file| file.hour.range()).reduce(TimeRange::hull);
    let before = hours.filter(|hours| hours.from == day.start()).map(|_| Partition::new(tenant, day.previous()));
    let after = hours.filter(|hours| hours.to == day.end()).map(|_| Partition::new(tenant, day.next()));
    let neighbours = [before, after];
    let load = |partition| async move { unless_lost(lake.manifest(partition).await) };
    let neighbours = concurrently(neighbours.iter().flatten().map(load)).await?;
    Ok(neighbours.into_iter().flatten().chain([manifest.clone()]).collect())
}

/// An object that cannot be read must not hold up the rest of its day.
async fn work_around(lake: &Lake, error: Error) -> Result<()> {
    let Some((tenant, lost)) = error.lost_object().and_then(Place::of_key) else { return Err(error) };
    let manifest = lake.manifest(&Partition::new(&tenant, lost.hour.day())).await?;
    let disowned = lake.commit(&manifest, |next| {
        // If it is no longer live, the step has merely outlasted the grace.
        ensure(next.live_objects().any(|place| place == lost))?;
        next.disown(lost);
        Ok(())
    });
    if disowned.await?.is_some() {
        metrics::counter!("spanlake_damaged_objects_total").increment(1);
        tracing::error!(%error, "working around a lost object");
    }
    Ok(())
}

/// The first of `files`, and as many more as stay within `rows`.
pub(crate) fn take_rows<'a>(files: impl Iterator<Item = &'a Arc<FileEntry>>, rows: u64) -> Vec<Arc<FileEntry>> {
    let mut taken = 0;
    let fits = |file: &&Arc<FileEntry>| {
        let is_first = taken == 0;
        taken += file.summary.rows;
        is_first || taken <= rows
    };
    files.take_while(fits).cloned().collect()
}
