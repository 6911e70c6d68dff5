//! Merges stored and live digests into the groups of an answer.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use foldhash::HashSet;
use indexmap::{Equivalent, IndexMap};
use spanlake_lake::combinations::Combinations;
use spanlake_lake::rollup::{Bucket, Cell, Digest, Rollup, Rows, Sightings};
use spanlake_model::batch::{Columns, TraceIds, optional, text_at};
use spanlake_model::time::floor_to;
use spanlake_model::{Dimension, Nanos, TimeRange};

use super::{Aggregate, Aggregation, Group, Summary};
use crate::predicate::columnar::starting_in;
use crate::{Error, Result};

/// How many groups, or steps of groups, one answer may have.
const MAX_SUMMARIES: usize = 500_000;

type Key = Vec<Option<Arc<str>>>;

/// A [`Key`] that is borrowed from columns. The two hash alike.
#[derive(Hash)]
struct Values<'a>(&'a [Option<&'a str>]);

impl Equivalent<Key> for Values<'_> {
    fn equivalent(&self, key: &Key) -> bool {
        key.iter().map(Option::as_deref).eq(self.0.iter().copied())
    }
}

pub(crate) struct Groups<'a> {
    aggregate: &'a Aggregate,
    groups: IndexMap<Key, Group, foldhash::fast::RandomState>,
    /// The services that have spans under "other" in a dimension that is grouped by.
    overflowed: HashSet<Option<Arc<str>>>,
    summaries: usize,
    rolled_up_spans: u64,
    live_spans: u64,
}

impl<'a> Groups<'a> {
    pub(crate) fn new(aggregate: &'a Aggregate) -> Self {
        Self {
            aggregate,
            groups: IndexMap::default(),
            overflowed: HashSet::default(),
            summaries: 0,
            rolled_up_spans: 0,
            live_spans: 0,
        }
    }

    /// Adds the periods that start in `range`. The aggregate must use dimensions only.
    pub(crate) fn add_stored(&mut self, rollup: &Rows, range: TimeRange) -> Result<()> {
        self.add_rollup(rollup, range).map(|spans| self.rolled_up_spans += spans)
    }

    /// Adds a rollup that was made for this query.
    pub(crate) fn add_live(&mut self, rollup: &Rollup) -> Result<()> {
        self.add_rollup(&Rows::of(rollup), TimeRange::ALL).map(|spans| self.live_spans += spans)
    }

    fn add_rollup(&mut self, rollup: &Rows, range: TimeRange) -> Result<u64> {
        let (Aggregate { filter, group_by, step, .. }, batch) = (self.aggregate, &rollup.batch);
        let (starts, weights) = (batch.ints("start_ns").values(), batch.doubles("sample_weight"));
        let (services, statuses) = (batch.texts("service"), batch.texts("status"));
        let keys: Vec<_> = group_by.iter().map(|field| field.as_key(batch)).collect();
        let combinations = Combinations::new(batch.num_rows(), &keys);
        let mut places = vec![None; combinations.examples.len()];

        let (read_cell, mut cell, mut spans) = (rollup.cell_reader(), Cell::default(), 0);
        for row in (&filter.evaluate(batch) & &starting_in(range, starts)).set_indices() {
            let (place, is_other) = *places[combinations.of_row[row] as usize].get_or_insert_with(|| {
                let values: Vec<_> = keys.iter().map(|key| text_at(key, row)).collect();
                (self.place_of(&values), values.contains(&Some(Dimension::OTHER)))
            });
            if is_other {
                self.overflowed.insert(services.get(row).map(Arc::from));
            }
            read_cell(row, &mut cell);
            let summary = self.summary_at(place, step.map(|step| floor_to(starts[row], step)))?;
            summary.add(&cell, statuses.at(row) == "error", optional(weights, row));
            spans += cell.digest.count();
        }
        Ok(spans)
    }

    /// With steps, the total is made from them at the end.
    fn summary_at(&mut self, group: usize, step: Option<Nanos>) -> Result<&mut Summary> {
        let Group { total, series, .. } = &mut self.groups[group];
        let summary = step.map_or(total, |step| series.entry(step).or_default());
        self.summaries += usize::from(summary.count() == 0);
        if self.summaries > MAX_SUMMARIES {
            let advice = "choose a longer step, a shorter range or more filters";
            return Err(Error::TooLarge(format!(
                "the answer has over {MAX_SUMMARIES} groups or steps of groups: {advice}"
            )));
        }
        Ok(summary)
    }

    /// Where in `groups` the one with these `values` is.
    fn place_of(&mut self, values: &[Option<&str>]) -> usize {
        self.groups.get_index_of(&Values(values)).unwrap_or_else(|| {
            self.groups.insert_full(values.iter().map(|value| value.map(Arc::from)).collect(), Group::default()).0
        })
    }

    /// Adds the result of [`crate::sql::Select::Digests`].
    pub(crate) fn add_rows(&mut self, batch: &RecordBatch) -> Result<()> {
        let keys: Vec<_> =
            batch.columns()[..self.aggregate.group_by.len()].iter().map(|key| key.as_string::<i32>()).collect();
        let (step, min, max) =
            (self.aggregate.step.map(|_| batch.ints("step")), batch.ints("min_ns"), batch.ints("max_ns"));
        let (total, weight) = (batch.doubles("total_ns"), batch.doubles("weight"));
        let (is_error, buckets) = (batch.array("is_error").as_boolean(), batch.array("buckets").as_list::<i32>());
        let sightings = |row| Sightings {
            first: batch.ints("first_ns").value(row),
            last: batch.ints("last_ns").value(row),
            last_trace: TraceIds(batch.array("last_trace_id").as_binary()).at(row),
        };
        for row in 0..batch.num_rows() {
            let buckets = buckets
                .value(row)
                .as_primitive::<Int64Type>()
                .values()
                .iter()
                .map(|packed| Bucket(*packed as u64))
                .collect();
            let cell = Cell {
                digest: Digest::from_parts(total.value(row), min.value(row), max.value(row), buckets),
                sightings: (self.aggregate.with_sightings && is_error.value(row)).then(|| sightings(row)),
            };
            let place = self.place_of(&keys.iter().map(|key| optional(*key, row)).collect::<Vec<_>>());
            self.summary_at(place, step.map(|step| step.value(row)))?.add(
                &cell,
                is_error.value(row),
                optional(weight, row),
            );
            self.live_spans += cell.digest.count();
        }
        Ok(())
    }

    pub(crate) fn finish(self, engine: &'static str) -> Aggregation {
        let service_at = self.aggregate.group_by.iter().position(|field| field.dimension() == Some(Dimension::Service));
        let has_other_services = self.overflowed.contains(&Some(Dimension::OTHER.into()));
        let complete = |(key, mut group): (Vec<_>, Group)| {
            group.series.values().for_each(|summary| group.total.merge(summary));
            group.total.digest.tidy_up();
            let may_be_short = match service_at.filter(|_| !has_other_services) {
                Some(at) => self.overflowed.contains(&key[at]),
                None => !self.overflowed.is_empty(),
            };
            Group { key, may_be_short, ..group }
        };
        let mut groups: Vec<_> = self.groups.into_iter().map(complete).collect();
        groups.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        Aggregation {
            groups,
            engine,
            rolled_up_spans: self.rolled_up_spans,
            live_spans: self.live_spans,
            is_exact: true,
        }
    }
}
