//! A rollup as the columns of its table. Queries use it as it is, which takes a fraction of the memory and time.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray, DictionaryArray, Float64Array, Int64Array, RecordBatch};
use arrow::datatypes::Int32Type;
use spanlake_model::batch::{Columns, optional};
use spanlake_model::schema::ROLLUPS;
use spanlake_model::time::SECOND;
use spanlake_model::{Dimension, Nanos, TraceId};

use super::{Cell, Key, Rollup, Series, Sightings};
use crate::cache::Cached;
use crate::combinations::Combinations;

/// The cells of one period length, by key and then by start.
pub struct Rows {
    pub batch: RecordBatch,
    pub(super) period: Nanos,
}

impl Cached for Rows {
    fn memory(&self) -> usize {
        self.batch.get_array_memory_size()
    }
}

impl Rows {
    pub fn of(rollup: &Rollup) -> Self {
        let cells = || rollup.cells().map(|(_, _, cell)| cell);
        let ints = |values: Vec<Option<i64>>| Arc::new(Int64Array::from(values)) as ArrayRef;
        let of_cells = |value: fn(&Cell) -> Option<i64>| ints(cells().map(value).collect());
        let column = |name: &str| -> ArrayRef {
            match name {
                "period_s" => ints(cells().map(|_| Some(rollup.period / SECOND)).collect()),
                "start_ns" => ints(rollup.cells().map(|(_, start, _)| Some(start)).collect()),
                "sample_weight" => Arc::new(Float64Array::from_iter(rollup.cells().map(|(key, ..)| key.weight()))),
                "spans" => of_cells(|cell| Some(cell.digest.count() as i64)),
                "total_ns" => Arc::new(Float64Array::from_iter_values(cells().map(|cell| cell.digest.total()))),
                "min_ns" => of_cells(|cell| Some(cell.digest.min())),
                "max_ns" => of_cells(|cell| Some(cell.digest.max())),
                "histogram" => Arc::new(BinaryArray::from_iter(
                    cells().map(|cell| Some(cell.digest.encode_buckets())).collect::<Vec<_>>(),
                )),
                "first_ns" => of_cells(|cell| Some(cell.sightings?.first)),
                "last_ns" => of_cells(|cell| Some(cell.sightings?.last)),
                "last_trace_id" => Arc::new(BinaryArray::from_iter(
                    cells().map(|cell| Some(cell.sightings?.last_trace.0)).collect::<Vec<_>>(),
                )),
                dimension => {
                    let dimension = dimension.parse().expect("every other column is a dimension");
                    Arc::new(rollup.cells().map(|(key, ..)| key.get(dimension)).collect::<DictionaryArray<Int32Type>>())
                }
            }
        };
        let columns = ROLLUPS.columns.iter().map(|definition| column(&definition.name));
        let batch = RecordBatch::try_new(ROLLUPS.arrow.clone(), columns.collect());
        Self { batch: batch.expect("the columns follow the definition"), period: rollup.period }
    }

    /// Gives a function that overwrites a cell with that of a row, and so needs no new memory for each.
    pub fn cell_reader(&self) -> impl Fn(usize, &mut Cell) {
        let [min, max, first, last] = ["min_ns", "max_ns", "first_ns", "last_ns"].map(|name| self.batch.ints(name));
        let [histogram, last_trace] =
            ["histogram", "last_trace_id"].map(|name| self.batch.array(name).as_binary::<i32>());
        let total = self.batch.doubles("total_ns");
        move |row, cell| {
            cell.digest.decode(total.value(row), min.value(row), max.value(row), histogram.value(row));
            let last_trace = optional(last_trace, row).and_then(TraceId::from_bytes);
            cell.sightings =
                last_trace.map(|last_trace| Sightings { first: first.value(row), last: last.value(row), last_trace });
        }
    }

    /// Whether values of `dimension` have been folded into [`Dimension::OTHER`].
    pub fn has_overflowed(&self, dimension: Dimension) -> bool {
        let mut values = self.batch.texts(dimension.column()).values.iter();
        values.any(|value| value == Some(Dimension::OTHER))
    }

    pub fn to_rollup(&self) -> Rollup {
        let (batch, read_cell, mut rollup) = (&self.batch, self.cell_reader(), Rollup::new(self.period));
        let (starts, weight) = (batch.ints("start_ns"), batch.doubles("sample_weight"));
        let cell = |row| {
            let mut cell = Cell::default();
            read_cell(row, &mut cell);
            (starts.value(row), cell)
        };
        let names = || Dimension::ALL.iter().map(|dimension| dimension.column());
        let texts: Vec<_> = names().map(|name| batch.texts(name)).collect();
        let shared: Vec<Vec<Option<Arc<str>>>> =
            texts.iter().map(|texts| texts.values.iter().map(|text| text.map(Arc::from)).collect()).collect();
        let keys = Combinations::new(batch.num_rows(), names().chain(["sample_weight"]).map(|name| batch.array(name)));
        let mut rows = 0..0;
        for run in keys.of_row.chunk_by(PartialEq::eq) {
            rows = rows.end..rows.end + run.len();
            let values = std::array::from_fn(|at| texts[at].code(rows.start).and_then(|code| shared[at][code].clone()));
            let key = Key { values, weight_bits: optional(weight, rows.start).map(f64::to_bits) };
            rollup.series.insert(key, Series(rows.clone().map(cell).collect()));
        }
        rollup
    }
}
