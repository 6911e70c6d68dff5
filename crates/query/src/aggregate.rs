//! Counts and percentiles per group and step, over any range.
//!
//! Stored digests answer for the whole minutes, hours and days inside the range. One scan adds
//! partial digests for the rest: the ragged ends, and the files that no rollup counts yet.

mod groups;
mod statistic;
mod stored;
mod summary;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use futures::{join, try_join};
use spanlake_lake::manifest::{FileEntry, Manifest};
use spanlake_lake::span_file::SpanFile;
use spanlake_lake::{CONCURRENT_REQUESTS, Partition, concurrently};
use spanlake_model::time::MINUTE;
use spanlake_model::{Day, Nanos, TimeRange};

pub(crate) use self::groups::Groups;
pub use self::statistic::Statistic;
pub(crate) use self::stored::occupied_part;
pub use self::summary::{Summary, percent};
use crate::engine::{Scan, ScannedFile};
use crate::plan::{may_match, scanned_files};
use crate::predicate::{Field, Predicate, Scope};
use crate::sql::Select;
use crate::{Error, Querier, Result};

pub const MAX_STEPS: i64 = 11_000;
/// Past this many files, opening each to rule out row groups costs more than it saves.
const MAX_PRUNED_FILES: usize = 512;

#[derive(Clone, Debug)]
pub struct Aggregate {
    pub range: TimeRange,
    pub filter: Predicate,
    /// Dimensions, the status message, and span or resource attributes. Only dimensions can be answered from rollups.
    pub group_by: Vec<Field>,
    /// Adds a series to each group. Steps are counted from 1970; multiples of a minute can be answered from rollups.
    pub step: Option<Nanos>,
    /// Whether [`Summary::sightings`] are needed.
    pub with_sightings: bool,
}

#[derive(Debug, Default)]
pub struct Group {
    /// A value for each of `group_by`.
    pub key: Vec<Option<Arc<str>>>,
    pub total: Summary,
    /// By the start of each step that has spans.
    pub series: BTreeMap<Nanos, Summary>,
    /// Whether some of its spans may be counted under [`spanlake_model::Dimension::OTHER`] instead.
    pub may_be_short: bool,
}

#[derive(Debug)]
pub struct Aggregation {
    /// In order of their keys.
    pub groups: Vec<Group>,
    pub engine: &'static str,
    pub rolled_up_spans: u64,
    pub live_spans: u64,
    /// False only for edges, where the range was too busy to join on demand: see [`Querier::edges`].
    pub is_exact: bool,
}

impl Aggregate {
    pub fn new(range: TimeRange, filter: Predicate, group_by: impl IntoIterator<Item = impl Into<Field>>) -> Self {
        Self {
            range,
            filter,
            group_by: group_by.into_iter().map(Into::into).collect(),
            step: None,
            with_sightings: false,
        }
    }

    /// The columns of the spans that it counts, besides those of its filter.
    pub fn columns(&self) -> Vec<&'static str> {
        let needs_start = self.step.is_some() || self.with_sightings;
        let optional = [needs_start.then_some("start_ns"), self.with_sightings.then_some("trace_id")];
        let own = ["duration_ns", "status", "sample_weight"].into_iter().chain(optional.into_iter().flatten());
        own.chain(self.group_by.iter().flat_map(Field::columns)).collect()
    }

    fn check(&self) -> Result<()> {
        let can_group = |field: &&Field| {
            matches!(
                field,
                Field::Dimension(_) | Field::StatusMessage | Field::Attribute(Scope::Span | Scope::Resource, _)
            )
        };
        if let Some(field) = self.group_by.iter().find(|field| !can_group(field)) {
            return Err(Error::Invalid(format!("grouping by {field:?} is not supported")));
        }
        match self.step {
            Some(step) if step <= 0 || self.range.to.saturating_sub(self.range.from) / step > MAX_STEPS => Err(
                Error::Invalid(format!("step: must be above zero, and cut the range into at most {MAX_STEPS} steps")),
            ),
            _ => Ok(()),
        }
    }
}

impl Group {
    /// The value of the `at`th of `group_by`, empty where the spans have none.
    pub fn text(&self, at: usize) -> &str {
        self.key[at].as_deref().unwrap_or_default()
    }
}

impl Querier {
    pub async fn aggregate(&self, aggregate: &Aggregate) -> Result<Aggregation> {
        aggregate.check()?;
        self.replanning(|| self.aggregate_once(aggregate)).await
    }

    async fn aggregate_once(&self, aggregate: &Aggregate) -> Result<Aggregation> {
        let (manifests, ()) = join!(self.manifests(aggregate.range), self.open_ragged_ends(aggregate));
        let manifests = manifests?;
        let mut unusable = HashSet::default();
        loop {
            let (pieces, mut groups) = (stored::pieces(aggregate, &manifests, &unusable), Groups::new(aggregate));
            let covered: Vec<_> = pieces.iter().map(|piece| piece.range).collect();
            let live = async {
                self.run(&self.scan_of_the_rest(aggregate, &manifests, &covered).await?, &Select::Digests(aggregate))
                    .await
            };
            // The scan does not wait to learn whether the pieces can be used, since they nearly always can.
            let (rows, failed) = try_join!(live, self.add_pieces(aggregate, &pieces, &mut groups))?;
            if failed.is_empty() {
                rows.batches.iter().try_for_each(|batch| groups.add_rows(batch))?;
                return Ok(groups.finish(rows.engine));
            }
            unusable.extend(failed);
        }
    }

    /// Fetches the footers that the scan will probably need. Done while the manifests are listed, it saves a round trip.
    async fn open_ragged_ends(&self, Aggregate { range, filter, .. }: &Aggregate) {
        if !self.lake.store.is_remote() {
            return;
        }
        let (tenant, range, mut files) = (&self.tenant.name, range.intersect(TimeRange::ALL), Vec::new());
        for end in range.without([range.shrink_to(MINUTE)]) {
            if let Some(manifest) = self.lake.remembered_manifest(&Partition::new(tenant, Day::of(end.from))) {
                let at_end = manifest.files.iter().filter(|file| file.state.rolled_up && file.starts().overlaps(end));
                files.extend(at_end.filter(|file| may_match(file, filter)).cloned());
            }
        }
        files.truncate(CONCURRENT_REQUESTS);
        // A file may have been replaced since. If it is needed after all, its error comes again.
        _ = concurrently(files.iter().map(|file| SpanFile::open(&self.lake, tenant, file))).await;
    }

    /// What stored digests have not counted. They have counted the rolled-up files' spans in the sorted `covered` ranges.
    async fn scan_of_the_rest(
        &self,
        aggregate: &Aggregate,
        manifests: &[Arc<Manifest>],
        covered: &[TimeRange],
    ) -> Result<Scan> {
        let uncounted = |file: &Arc<FileEntry>| {
            let nearby = covered[covered.partition_point(|hole| hole.to <= file.hour.start())..].iter();
            let holes = nearby.take_while(|hole| file.state.rolled_up && hole.from < file.hour.end());
            let ranges = aggregate.range.intersect(file.hour.range()).without(holes.copied());
            let is_needed =
                ranges.iter().any(|range| range.overlaps(file.starts())) && may_match(file, &aggregate.filter);
            is_needed.then(|| ScannedFile { entry: file.clone(), ranges, groups: None, bytes: file.extent.bytes })
        };
        let mut files: Vec<_> = manifests.iter().flat_map(|manifest| &manifest.files).filter_map(uncounted).collect();
        if files.len() <= MAX_PRUNED_FILES {
            let candidates =
                concurrently(files.iter().map(|file| self.candidates(&file.entry, &file.ranges, &aggregate.filter)))
                    .await?;
            files = files.iter().zip(&candidates).flat_map(|(file, own)| scanned_files(own, &file.ranges)).collect();
        }
        Ok(Scan { tenant: self.tenant.name.clone(), files })
    }
}
