//! Counts spans into cells.

use arrow::array::RecordBatch;
use spanlake_model::batch::{Columns, optional, text_at};
use spanlake_model::time::{MINUTE, floor_to};
use spanlake_model::{Dimension, Nanos, TimeRange};

use super::{Key, Rollup, Series, Sightings};
use crate::combinations::Combinations;

/// How spans are counted.
pub struct SpanCells {
    /// With none, all spans of a combination share the cell that starts at 0.
    pub step: Option<Nanos>,
    pub with_sightings: bool,
}

impl SpanCells {
    /// For each combination, the cells of the spans that have it.
    ///
    /// The combinations must tell failed spans from others. `batch` needs starts only for steps and sightings.
    pub fn count(&self, batch: &RecordBatch, combinations: &Combinations) -> Vec<Series> {
        let (durations, statuses) = (batch.ints("duration_ns").values(), batch.texts("status"));
        let starts = (self.step.is_some() || self.with_sightings).then(|| batch.ints("start_ns").values());
        let traces = self.with_sightings.then(|| batch.trace_ids());
        let are_errors: Vec<_> = combinations.examples.iter().map(|row| statuses.at(*row) == "error").collect();

        let mut cells = vec![Series::default(); combinations.examples.len()];
        let mut period = if self.step.is_some() { TimeRange::new(0, 0) } else { TimeRange::ALL };
        for row in 0..batch.num_rows() {
            let (combination, start) = (combinations.of_row[row] as usize, starts.map_or(0, |starts| starts[row]));
            if let Some(step) = self.step.filter(|_| !period.contains(start)) {
                period = TimeRange::new(floor_to(start, step), floor_to(start, step).saturating_add(step));
            }
            let cell = cells[combination].at(period.from);
            cell.digest.push(durations[row]);
            if let Some(traces) = traces.filter(|_| are_errors[combination]) {
                let seen = Sightings { first: start, last: start, last_trace: traces.at(row) };
                Sightings::merge(&mut cell.sightings, Some(seen));
            }
        }
        cells
    }
}

fn key_columns() -> impl Iterator<Item = &'static str> {
    Dimension::OF_SPANS.iter().map(|dimension| dimension.column()).chain(["sample_weight"])
}

/// The columns that [`of_spans`] needs.
pub fn span_columns() -> Vec<&'static str> {
    key_columns().chain(["start_ns", "duration_ns", "trace_id"]).collect()
}

/// Rolls spans up by the minute.
pub fn of_spans(batch: &RecordBatch) -> Rollup {
    let mut rollup = Rollup::new(MINUTE);
    keyed_minutes(batch).for_each(|(key, cells)| rollup.add(&key, &cells));
    rollup
}

/// The same, before it is sorted into a rollup. A key may come twice.
pub(super) fn keyed_minutes(batch: &RecordBatch) -> impl Iterator<Item = (Key, Series)> {
    let combinations = Combinations::new(batch.num_rows(), key_columns().map(|name| batch.array(name)));
    let cells = SpanCells { step: Some(MINUTE), with_sightings: true }.count(batch, &combinations);
    let (columns, weights) =
        (key_columns().map(|name| batch.array(name)).collect::<Vec<_>>(), batch.doubles("sample_weight"));
    let mut key = Key::default();
    let key_of = move |row| {
        // Neighbours differ in few dimensions, and share the texts of the others.
        for (&dimension, column) in Dimension::OF_SPANS.iter().zip(&columns) {
            let text = text_at(column, row);
            if key.get(dimension) != text {
                key[dimension] = text.map(Into::into);
            }
        }
        key.set_weight(optional(weights, row));
        key.clone()
    };
    combinations.examples.into_iter().map(key_of).zip(cells)
}
