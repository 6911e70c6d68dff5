//! Which rows belong to each of the populations that samples are drawn from. A row group is read once for all of them.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use foldhash::HashMap;
use futures::{TryStreamExt, stream};
use itertools::Itertools;
use spanlake_lake::{Lake, ObjectId, Result};
use spanlake_model::batch::Columns;

use super::sample::{Population, Spans};
use crate::parallel::in_parallel;
use crate::plan::Candidate;
use crate::predicate::columnar::starting_in;

type Populations = Arc<[(Spans, Option<Spans>)]>;

pub(super) struct Census {
    populations: Populations,
    /// For each row group that has been searched, the rows of each population.
    known: HashMap<(ObjectId, usize), Vec<BooleanBuffer>>,
}

impl Census {
    pub(super) fn new(populations: &[Population]) -> Self {
        let populations = populations.iter().map(|&(spans, except)| (spans.clone(), except.cloned())).collect();
        Self { populations, known: HashMap::default() }
    }

    pub(super) fn spans(&self, population: usize) -> &Spans {
        &self.populations[population].0
    }

    pub(super) async fn search(&mut self, lake: &Lake, groups: &[&Candidate]) -> Result<()> {
        let unknown = groups.iter().filter(|group| !self.known.contains_key(&group.id())).collect_vec();
        let reads = unknown.iter().map(|&&group| rows_of(lake.clone(), group.clone(), self.populations.clone()));
        let found: Vec<_> = in_parallel(lake, stream::iter(reads.collect_vec())).try_collect().await?;
        self.known.extend(unknown.iter().map(|group| group.id()).zip(found));
        Ok(())
    }

    /// `group` has been searched.
    pub(super) fn rows(&self, group: &Candidate, population: usize) -> BooleanBuffer {
        self.known[&group.id()][population].clone()
    }
}

async fn rows_of(lake: Lake, group: Candidate, populations: Populations) -> Result<Vec<BooleanBuffer>> {
    let all = populations.iter().flat_map(|(spans, except)| except.iter().chain([spans]));
    let columns = all.flat_map(|spans| spans.filter.columns()).chain(["start_ns"]).collect_vec();
    let batch = group.file.read(&lake, group.number, &columns).await?;
    let rows = |(spans, except): &(Spans, Option<Spans>)| match except {
        Some(except) => &rows_in(&batch, spans) & &!&rows_in(&batch, except),
        None => rows_in(&batch, spans),
    };
    Ok(populations.iter().map(rows).collect())
}

fn rows_in(batch: &RecordBatch, spans: &Spans) -> BooleanBuffer {
    &spans.filter.evaluate(batch) & &starting_in(spans.range, batch.ints("start_ns").values())
}
