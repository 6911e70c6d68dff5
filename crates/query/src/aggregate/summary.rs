//! The figures of some spans: as stored, and as estimated from their sampling weights.

use std::collections::BTreeMap;

use spanlake_lake::rollup::{Cell, Digest, Sightings};

#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// Of the stored spans, each counted once.
    pub digest: Digest,
    pub errors: u64,
    /// Of the failed spans; complete only if the aggregate asked for them.
    pub sightings: Option<Sightings>,
    /// How many spans carry a weight.
    pub weighted_spans: u64,
    /// The spans that sampling dropped, per bucket.
    dropped: BTreeMap<u16, f64>,
    dropped_errors: f64,
}

impl Summary {
    pub(super) fn add(&mut self, cell: &Cell, is_error: bool, weight: Option<f64>) {
        let count = cell.digest.count();
        self.digest.merge(&cell.digest);
        self.errors += if is_error { count } else { 0 };
        Sightings::merge(&mut self.sightings, cell.sightings);
        self.weighted_spans += weight.map_or(0, |_| count);
        if let Some(dropped_each) = weight.map(|weight| weight - 1.0).filter(|dropped| *dropped > 0.0) {
            self.dropped_errors += if is_error { dropped_each * count as f64 } else { 0.0 };
            for bucket in cell.digest.buckets().iter() {
                *self.dropped.entry(bucket.number()).or_default() += dropped_each * bucket.count() as f64;
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.digest.merge(&other.digest);
        self.errors += other.errors;
        Sightings::merge(&mut self.sightings, other.sightings);
        self.weighted_spans += other.weighted_spans;
        self.dropped_errors += other.dropped_errors;
        other.dropped.iter().for_each(|(bucket, spans)| *self.dropped.entry(*bucket).or_default() += spans);
    }

    pub fn count(&self) -> u64 {
        self.digest.count()
    }

    /// How many spans there were before sampling.
    pub fn estimated_count(&self) -> f64 {
        self.count() as f64 + self.dropped.values().sum::<f64>()
    }

    pub fn estimated_errors(&self) -> f64 {
        self.errors as f64 + self.dropped_errors
    }

    /// The share of the spans that failed, before sampling.
    pub fn error_rate(&self) -> f64 {
        self.estimated_errors() / self.estimated_count()
    }

    /// The estimated number of spans in each bucket that has any, in order.
    pub fn weighted_buckets(&self) -> Vec<(u16, f64)> {
        let weight = |number, count| (number, count as f64 + self.dropped.get(&number).unwrap_or(&0.0));
        self.digest.buckets().iter().map(|bucket| weight(bucket.number(), bucket.count())).collect()
    }

    /// The percentiles of the spans before sampling, in nanoseconds.
    pub fn weighted_percentiles<const N: usize>(&self, percents: [f64; N]) -> [f64; N] {
        let weights = self.weighted_buckets();
        percents.map(|percent| self.digest.percentile_of(&weights, percent))
    }
}

/// A quantile in percent. Plainly multiplied, 0.07 gives a little more than 7, which is the next rank.
pub fn percent(quantile: f64) -> f64 {
    (quantile * 1e11).round() / 1e9
}
