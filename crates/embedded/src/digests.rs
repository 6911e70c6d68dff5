//! [`spanlake_query::sql::Select::Digests`]: a digest for each group, step, error flag and weight.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, BooleanArray, Float64Array, Int64Array, ListArray, StringArray};
use arrow::datatypes::Int64Type;
use datafusion::execution::memory_pool::MemoryReservation;
use foldhash::HashMap;
use futures::TryStreamExt;
use spanlake_lake::Lake;
use spanlake_lake::combinations::Combinations;
use spanlake_lake::rollup::{Cell, Series, SpanCells};
use spanlake_model::Nanos;
use spanlake_model::batch::{Columns, optional, text_at};
use spanlake_query::engine::Scan;
use spanlake_query::{Aggregate, Result};

use crate::explain;
use crate::part::{Part, for_each_part};

/// A digest is held here, then in the result, and then in its group of the answer.
const COPIES: usize = 3;

/// What the spans of one digest have in common, besides their step.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    values: Vec<Option<String>>,
    is_error: bool,
    weight_bits: Option<u64>,
}

/// `memory` grows with the result.
pub(crate) async fn run(
    lake: &Lake,
    scan: &Scan,
    aggregate: &Aggregate,
    memory: &MemoryReservation,
) -> Result<Vec<ArrayRef>> {
    let shared = Arc::new(aggregate.clone());
    let mut of_parts = for_each_part(lake, scan, move |part| digests_of(part, shared.clone()));
    let mut digests = HashMap::<Key, Series>::default();
    while let Some(of_part) = of_parts.try_next().await? {
        let (mut before, mut after) = (0, 0);
        for (key, cells) in of_part {
            let series = digests.entry(key).or_insert_with_key(|key| {
                after += key.memory();
                Series::default()
            });
            for (step, cell) in cells.iter() {
                let own = series.at(step);
                before += if own.digest.count() > 0 { own.memory() } else { 0 };
                own.merge(cell);
                after += own.memory();
            }
        }
        memory.try_resize(memory.size() + COPIES * after - COPIES * before).map_err(explain)?;
    }
    let rows = digests.iter().flat_map(|(key, series)| series.iter().map(move |(step, cell)| (key, step, cell)));
    Ok(to_columns(&rows.collect::<Vec<_>>(), aggregate))
}

async fn digests_of(mut part: Part, aggregate: Arc<Aggregate>) -> spanlake_lake::Result<Vec<(Key, Series)>> {
    let columns = aggregate.columns();
    if !part.narrow(&aggregate.filter, &columns).await? {
        return Ok(Vec::new());
    }
    let batch = part.read(&columns).await?;
    let grouped: Vec<_> = aggregate.group_by.iter().map(|field| field.as_key(&batch)).collect();
    let own = [batch.array("status"), batch.array("sample_weight")];
    let combinations = Combinations::new(batch.num_rows(), grouped.iter().chain(own));
    let cells = SpanCells { step: aggregate.step, with_sightings: aggregate.with_sightings };
    let cells = cells.count(&batch, &combinations);

    let (statuses, weights) = (batch.texts("status"), batch.doubles("sample_weight"));
    let key = |row| Key {
        values: grouped.iter().map(|column| text_at(column, row).map(str::to_owned)).collect(),
        is_error: statuses.at(row) == "error",
        weight_bits: optional(weights, row).map(f64::to_bits),
    };
    Ok(combinations.examples.into_iter().map(key).zip(cells).collect())
}

impl Key {
    fn memory(&self) -> usize {
        let values = self.values.iter().map(|value| size_of_val(value) + value.as_ref().map_or(0, String::len));
        2 * size_of::<(Self, Series)>() + values.sum::<usize>()
    }
}

/// In the order of [`spanlake_query::sql::Select::schema`].
fn to_columns(rows: &[(&Key, Nanos, &Cell)], aggregate: &Aggregate) -> Vec<ArrayRef> {
    let (keys, cells) = (|| rows.iter().map(|(key, ..)| key), || rows.iter().map(|(.., cell)| cell));
    let ints =
        |figure: fn(&Cell) -> Option<i64>| Arc::new(Int64Array::from_iter(cells().map(|cell| figure(cell)))) as _;
    let buckets =
        |cell: &&Cell| Some(cell.digest.buckets().iter().map(|bucket| Some(bucket.0 as i64)).collect::<Vec<_>>());

    let value = |at: usize| Arc::new(StringArray::from_iter(keys().map(|key| key.values[at].as_deref()))) as ArrayRef;
    let mut columns: Vec<_> = (0..aggregate.group_by.len()).map(value).collect();
    if aggregate.step.is_some() {
        columns.push(Arc::new(Int64Array::from_iter_values(rows.iter().map(|(_, step, _)| *step))));
    }
    columns.extend([
        Arc::new(BooleanArray::from_iter(keys().map(|key| Some(key.is_error)))) as ArrayRef,
        Arc::new(Float64Array::from_iter(keys().map(|key| key.weight_bits.map(f64::from_bits)))),
        Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(cells().map(buckets))),
        Arc::new(Float64Array::from_iter_values(cells().map(|cell| cell.digest.total()))),
        ints(|cell| Some(cell.digest.min())),
        ints(|cell| Some(cell.digest.max())),
    ]);
    if aggregate.with_sightings {
        columns.extend([
            ints(|cell| Some(cell.sightings?.first)),
            ints(|cell| Some(cell.sightings?.last)),
            Arc::new(BinaryArray::from_iter(cells().map(|cell| Some(cell.sightings?.last_trace.0)))),
        ]);
    }
    columns
}
