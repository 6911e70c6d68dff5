//! [`spanlake_query::sql::Select::Traces`]: the best traces, each with the greatest sort key among its matching spans.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, Int64Array};
use arrow::buffer::BooleanBuffer;
use foldhash::HashSet;
use futures::TryStreamExt;
use spanlake_lake::{Lake, Result};
use spanlake_model::Nanos;
use spanlake_model::batch::Columns;
use spanlake_query::engine::Scan;
use spanlake_query::{Cursor, Predicate, Sort};

use crate::part::{Part, for_each_part};

pub(crate) struct Window {
    pub(crate) filter: Predicate,
    pub(crate) sort: Sort,
    pub(crate) at_least: Nanos,
    pub(crate) after: Cursor,
    pub(crate) limit: usize,
}

pub(crate) async fn run(lake: &Lake, scan: &Scan, window: Window) -> Result<Vec<ArrayRef>> {
    let (limit, window) = (window.limit, Arc::new(window));
    let mut of_parts = for_each_part(lake, scan, move |part| best_of(part, window.clone()));
    let mut places = Vec::new();
    while let Some(of_part) = of_parts.try_next().await? {
        places.extend(of_part);
        keep_best(&mut places, limit);
    }
    Ok(vec![
        Arc::new(BinaryArray::from_iter_values(places.iter().map(|place| place.trace.0))),
        Arc::new(Int64Array::from_iter_values(places.iter().map(|place| place.key))),
    ])
}

async fn best_of(mut part: Part, window: Arc<Window>) -> Result<Vec<Cursor>> {
    let Window { filter, sort, at_least, after, limit } = &*window;
    if !part.narrow(filter, &[sort.column(), "trace_id"]).await? {
        return Ok(Vec::new());
    }
    let batch = part.read(&[sort.column()]).await?;
    let values = batch.ints(sort.column()).values();
    let key = |row: usize| sort.key(values[row], values[row]);
    let wanted = BooleanBuffer::collect_bool(values.len(), |row| (*at_least..=after.key).contains(&key(row)));
    if !part.keep(&wanted) {
        return Ok(Vec::new());
    }
    let ids = part.read(&["trace_id"]).await?;
    let ids = ids.trace_ids();
    let places = wanted.set_indices().enumerate().map(|(nth, row)| Cursor { key: key(row), trace: ids.at(nth) });
    let mut places = places.filter(|place| place > after).collect();
    keep_best(&mut places, *limit);
    Ok(places)
}

/// Leaves the first `limit` traces, each at its best place.
fn keep_best(places: &mut Vec<Cursor>, limit: usize) {
    let mut seen = HashSet::default();
    places.sort_unstable();
    places.retain(|place| seen.len() < limit && seen.insert(place.trace));
}
