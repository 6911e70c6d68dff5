//! A sample of the spans that match, spread evenly over services and time, at a cost that the range does not raise.
//!
//! Like a trace lookup it reads the files itself, so every engine gives the same sample.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take_record_batch;
use foldhash::quality::FixedState;
use futures::{TryStreamExt, stream};
use indexmap::IndexMap;
use itertools::Itertools;
use spanlake_lake::{Lake, concurrently};
use spanlake_model::{RecordReader, SpanRecord, TimeRange};

use super::census::Census;
use crate::parallel::in_parallel;
use crate::plan::{Candidate, may_match};
use crate::{Predicate, Querier, Result};

const MOST_FILES: usize = 1_024;
/// Row groups are searched this many at a time, until enough spans match.
const GROUPS_AT_ONCE: usize = 64;
const MOST_GROUPS: usize = 16 * GROUPS_AT_ONCE;
/// Each place that a sample is taken from costs a page of every column, however few rows it gives.
const PLACES: usize = 64;
/// How many matches apart the picks at one place lie at most: in one page still, but seldom in one trace.
const WIDEST_STRIDE: usize = 48;

/// The spans that start in `range` and meet `filter`.
#[derive(Clone, Debug)]
pub struct Spans {
    pub range: TimeRange,
    pub filter: Predicate,
}

impl From<(TimeRange, Predicate)> for Spans {
    fn from((range, filter): (TimeRange, Predicate)) -> Self {
        Self { range, filter }
    }
}

pub struct Sample {
    pub batches: Vec<RecordBatch>,
    /// How many spans it was drawn from; an estimate if not every row group was searched.
    pub population: u64,
}

/// Some spans, without those in the second.
pub(super) type Population<'a> = (&'a Spans, Option<&'a Spans>);

/// The rows that were picked from each row group, and how many spans they were picked among.
type Picks = (Vec<(Candidate, Vec<usize>)>, u64);

impl Querier {
    /// Reads `columns` of up to `size` of `spans`, leaving out those in `except`.
    pub async fn sample(&self, spans: &Spans, except: Option<&Spans>, size: usize, columns: &[&str]) -> Result<Sample> {
        self.samples([(spans, except)], size, columns).await.map(|[sample]| sample)
    }

    /// A sample of whole spans, and how many it was drawn from.
    pub async fn sample_records(
        &self,
        spans: &Spans,
        except: Option<&Spans>,
        size: usize,
    ) -> Result<(Vec<SpanRecord>, u64)> {
        self.records_of(self.sample(spans, except, size, &RecordReader::columns()).await?).await
    }

    pub(super) async fn records_of(&self, sample: Sample) -> Result<(Vec<SpanRecord>, u64)> {
        Ok((self.records(sample.batches).await?.0, sample.population))
    }

    /// Several samples at once. A row group that they share has its dictionaries decoded once.
    pub(super) async fn samples<const N: usize>(
        &self,
        populations: [Population<'_>; N],
        size: usize,
        columns: &[&str],
    ) -> Result<[Sample; N]> {
        self.replanning(|| async {
            let mut census = Census::new(&populations);
            let mut picks = Vec::new();
            for population in 0..N {
                picks.push(self.pick(&mut census, population, size).await?);
            }
            let mut samples = std::array::from_fn(|at| Sample { batches: Vec::new(), population: picks[at].1 });
            let mut groups = IndexMap::<_, (Candidate, [Vec<usize>; N])>::new();
            for (at, (picked, _)) in picks.into_iter().enumerate() {
                for (group, rows) in picked {
                    groups.entry(group.id()).or_insert((group, [const { Vec::new() }; N])).1[at] = rows;
                }
            }
            let (lake, columns) = (&self.lake, columns.iter().map(ToString::to_string).collect::<Arc<[_]>>());
            let reads =
                groups.into_values().map(|(group, rows)| read_picks(lake.clone(), group, rows, columns.clone()));
            let mut batches = in_parallel(lake, stream::iter(reads.collect_vec()));
            while let Some(batches) = batches.try_next().await? {
                samples.iter_mut().zip(batches).for_each(|(sample, batch)| sample.batches.push(batch));
            }
            Ok(samples)
        })
        .await
    }

    async fn pick(&self, census: &mut Census, population: usize, size: usize) -> Result<Picks> {
        let (groups, opened_share) = self.groups_to_search(census.spans(population)).await?;
        let (mut searched, mut matches, mut bytes) = (Vec::new(), 0, 0);
        for round in spread(groups.len()).take(MOST_GROUPS).collect_vec().chunks(GROUPS_AT_ONCE) {
            bytes += round.iter().map(|at| groups[*at].group().bytes).sum::<u64>();
            self.check_scan(bytes)?;
            census.search(&self.lake, &round.iter().map(|at| &groups[*at]).collect_vec()).await?;
            let found = round.iter().map(|at| census.rows(&groups[*at], population)).collect_vec();
            matches += found.iter().map(BooleanBuffer::count_set_bits).sum::<usize>();
            searched.extend(round.iter().copied().zip(found));
            if matches >= size {
                break;
            }
        }
        searched.sort_unstable_by_key(|(at, _)| *at);
        let searched_share = opened_share * searched.len() as f64 / groups.len() as f64;

        let (mut picks, mut passed) = (picks(matches, size).into_iter().peekable(), 0..);
        let mut picked = Vec::new();
        for (at, rows) in &searched {
            let own = rows.set_indices().zip(&mut passed).filter(|(_, nth)| picks.next_if_eq(nth).is_some());
            let rows = own.map(|(row, _)| row).collect_vec();
            picked.extend((!rows.is_empty()).then(|| (groups[*at].clone(), rows)));
        }
        Ok((picked, (matches as f64 / searched_share).round() as u64))
    }

    /// The row groups that may hold a match, by service and time, and the share of the files that they are from.
    async fn groups_to_search(&self, spans: &Spans) -> Result<(Vec<Candidate>, f64)> {
        let manifests = self.manifests(spans.range).await?;
        let files: Vec<&Arc<_>> = (manifests.iter().flat_map(|manifest| &manifest.files))
            .filter(|file| file.starts().overlaps(spans.range) && may_match(file, &spans.filter))
            .sorted_by_key(|file| (file.starts(), file.id))
            .collect();
        let ranges = [spans.range];
        let opened = spread(files.len()).take(MOST_FILES).map(|at| self.candidates(files[at], &ranges, &spans.filter));
        let mut groups = concurrently(opened).await?.concat();
        groups.sort_by(|a, b| (&a.group().services, a.group().starts).cmp(&(&b.group().services, b.group().starts)));
        Ok((groups, (MOST_FILES as f64 / files.len() as f64).min(1.0)))
    }
}

/// A batch for each sample, with its `picks` of one row group.
async fn read_picks<const N: usize>(
    lake: Lake,
    group: Candidate,
    picks: [Vec<usize>; N],
    columns: Arc<[String]>,
) -> Result<[RecordBatch; N]> {
    let all = picks.iter().kmerge().dedup().map(|row| *row..row + 1).collect_vec();
    let columns = columns.iter().map(String::as_str).collect_vec();
    let batch = group.file.parquet.read(&lake, group.number, &columns, Some(&all)).await?;
    Ok(picks.map(|rows| {
        let places = rows.iter().map(|row| all.partition_point(|read| read.start < *row) as u32);
        take_record_batch(&batch, &UInt32Array::from_iter_values(places)).expect("those rows were read")
    }))
}

/// Every number below `count`, in an order of which any beginning is spread evenly: 0, 4, 2, 6, 1, 5, 3, 7.
fn spread(count: usize) -> impl Iterator<Item = usize> {
    let bits = count.next_power_of_two().trailing_zeros().max(1);
    (0..1usize << bits).map(move |at| at.reverse_bits() >> (usize::BITS - bits)).filter(move |at| *at < count)
}

/// Up to `size` numbers below `count`, in order.
fn picks(count: usize, size: usize) -> Vec<usize> {
    if count <= size {
        return (0..count).collect();
    }
    let (run, stride) = (size.div_ceil(PLACES), (count / size).min(WIDEST_STRIDE));
    // Regular steps could fall in with a rhythm of the traffic, so each is shifted, the same way every time.
    let jitter = |seed: usize, below: usize| FixedState::default().hash_one(seed) as usize % below;
    let pick = |nth: usize| {
        let first = nth - nth % run;
        let (from, to) = (first * count / size, (first + run).min(size) * count / size);
        let slack = to - from - run.min(size - first) * stride;
        from + jitter(!first, slack + 1) + (nth - first) * stride + jitter(nth, stride)
    };
    (0..size).map(pick).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn picks_are_distinct_and_evenly_spread(count in 0..200_000usize, size in 1..1_500usize) {
            let picks = picks(count, size);
            prop_assert_eq!(picks.len(), size.min(count));
            prop_assert!(picks.is_sorted_by(|a, b| a < b) && picks.iter().all(|pick| *pick < count));
            let early = picks.iter().filter(|pick| **pick < count / 2).count();
            prop_assert!(early.abs_diff(picks.len() / 2) <= size.div_ceil(PLACES) + 1);
        }

        #[test]
        fn spreading_loses_no_number(count in 0..3_000usize) {
            prop_assert!(spread(count).sorted().eq(0..count));
        }
    }
}
