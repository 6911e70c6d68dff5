//! Rollups: digests of durations per combination of [`Dimension`]s and period.

pub mod day;
mod digest;
mod file;
pub mod hour;
mod overflow;
mod rows;
mod spans;

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use spanlake_model::time::floor_to;
use spanlake_model::{Dimension, Nanos, TimeRange, TraceId};

pub use self::digest::{Bucket, Digest};
pub(crate) use self::file::write;
pub use self::file::{Grain, read, read_file, read_rows};
pub use self::rows::Rows;
pub use self::spans::{SpanCells, of_spans, span_columns};

/// What the spans of one rollup row have in common.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    values: [Option<Arc<str>>; Dimension::COUNT],
    weight_bits: Option<u64>,
}

impl Key {
    pub fn get(&self, dimension: Dimension) -> Option<&str> {
        self[dimension].as_deref()
    }

    /// How many spans each of these stands for, if their sender said so.
    pub fn weight(&self) -> Option<f64> {
        self.weight_bits.map(f64::from_bits)
    }

    pub fn set_weight(&mut self, weight: Option<f64>) {
        self.weight_bits = weight.map(f64::to_bits);
    }

    pub fn is_error(&self) -> bool {
        self.get(Dimension::Status) == Some("error")
    }
}

impl Index<Dimension> for Key {
    type Output = Option<Arc<str>>;

    fn index(&self, dimension: Dimension) -> &Self::Output {
        &self.values[dimension as usize]
    }
}

impl IndexMut<Dimension> for Key {
    fn index_mut(&mut self, dimension: Dimension) -> &mut Self::Output {
        &mut self.values[dimension as usize]
    }
}

/// When some failed spans were seen, and an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sightings {
    pub first: Nanos,
    pub last: Nanos,
    pub last_trace: TraceId,
}

impl Sightings {
    #[inline]
    pub fn merge(own: &mut Option<Self>, other: Option<Self>) {
        let Some(other) = other else { return };
        let own = own.get_or_insert(other);
        own.first = own.first.min(other.first);
        (own.last, own.last_trace) = (own.last, own.last_trace).max((other.last, other.last_trace));
    }
}

/// The spans of one key and period.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cell {
    pub digest: Digest,
    pub sightings: Option<Sightings>,
}

impl Cell {
    pub fn merge(&mut self, other: &Self) {
        self.digest.merge(&other.digest);
        Sightings::merge(&mut self.sightings, other.sightings);
    }

    /// With its share of a vector's spare room.
    pub fn memory(&self) -> usize {
        size_of::<Self>() * 3 / 2 + size_of::<Bucket>() * self.digest.entries()
    }
}

/// Cells by the start of their period, in order. Most series have one or a few, for which a tree would be wasteful.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Series(Vec<(Nanos, Cell)>);

impl Series {
    /// The cell that starts at `start`, which is added if need be.
    #[inline]
    pub fn at(&mut self, start: Nanos) -> &mut Cell {
        // Spans come in order of time.
        let place = match self.0.last() {
            Some((latest, _)) if *latest == start => Ok(self.0.len() - 1),
            _ => self.0.binary_search_by_key(&start, |(own, _)| *own),
        };
        let place = place.unwrap_or_else(|place| {
            self.0.reserve_exact(usize::from(self.0.is_empty()));
            self.0.insert(place, (start, Cell::default()));
            place
        });
        &mut self.0[place].1
    }

    pub fn get(&self, start: Nanos) -> Option<&Cell> {
        self.0.binary_search_by_key(&start, |(own, _)| *own).ok().map(|place| &self.0[place].1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Nanos, &Cell)> + Clone {
        self.0.iter().map(|(start, cell)| (*start, cell))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Cells of one period length. Merging is exact, so the order that spans arrive in makes no difference.
#[derive(Clone, Debug, PartialEq)]
pub struct Rollup {
    pub period: Nanos,
    pub series: BTreeMap<Key, Series>,
}

impl Rollup {
    pub fn new(period: Nanos) -> Self {
        Self { period, series: BTreeMap::new() }
    }

    /// Adds the cells of `other`, whose period must divide this one's.
    pub fn merge(&mut self, other: &Self) {
        other.series.iter().for_each(|(key, series)| self.add(key, series));
    }

    pub(crate) fn add(&mut self, key: &Key, series: &Series) {
        let own = self.series.entry(key.clone()).or_default();
        series.iter().for_each(|(start, cell)| own.at(floor_to(start, self.period)).merge(cell));
    }

    /// The same spans in longer periods.
    pub fn coarsened(&self, period: Nanos) -> Self {
        let mut coarse = Self::new(period);
        coarse.merge(self);
        coarse
    }

    /// Drops the periods that start in `range`.
    pub fn forget(&mut self, range: TimeRange) {
        self.series.retain(|_, series| {
            series.0.retain(|(start, _)| !range.contains(*start));
            !series.is_empty()
        });
    }

    pub fn cells(&self) -> impl Iterator<Item = (&Key, Nanos, &Cell)> + Clone {
        self.series.iter().flat_map(|(key, series)| series.iter().map(move |(start, cell)| (key, start, cell)))
    }

    pub fn spans(&self) -> u64 {
        self.cells().map(|(_, _, cell)| cell.digest.count()).sum()
    }

    fn memory(&self) -> usize {
        let cells = self.cells().map(|(_, _, cell)| cell.memory());
        self.series.len() * 2 * size_of::<Key>() + cells.sum::<usize>()
    }
}
