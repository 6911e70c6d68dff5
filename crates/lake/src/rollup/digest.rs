//! A mergeable summary of durations: exact count, total and extremes, and counts per logarithmic bucket.

use std::borrow::Cow;

use itertools::Itertools;
use prost::encoding::{decode_varint, encode_varint};
use spanlake_model::Nanos;

/// So few are quicker to sort than to count in an array as wide as their range.
const FEW_BUCKETS: usize = 32;
/// Tidying passes over the whole range of buckets, so it waits for about as many entries.
const UNTIDY_BUCKETS: usize = 256;

/// A bucket's number and its count, packed so that SQL can return many in one array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bucket(pub u64);

impl Bucket {
    /// Each bucket ends at this multiple of its start.
    pub const RATIO: f64 = 1.01;
    /// The packed form is `number * COUNT_LIMIT + count`.
    pub const COUNT_LIMIT: u64 = 1 << 48;
    /// The number of the bucket that holds the longest duration there is.
    const LAST: u64 = 4389;

    #[inline]
    pub fn new(number: u16, count: u64) -> Self {
        Self(u64::from(number) * Self::COUNT_LIMIT + count)
    }

    /// Bucket 0 holds zero, and bucket `n` the durations from `RATIO^(n-1)` ns up to `RATIO^n` ns.
    #[inline]
    pub fn number_of(duration: Nanos) -> u16 {
        if duration > 0 { ((duration as f64).ln() / Self::RATIO.ln()) as u16 + 1 } else { 0 }
    }

    /// The duration that stands for bucket `number`: within half a percent of any in it.
    pub fn middle_of(number: u16) -> f64 {
        if number > 0 { Self::RATIO.powf(f64::from(number) - 0.5) } else { 0.0 }
    }

    pub fn number(self) -> u16 {
        (self.0 / Self::COUNT_LIMIT) as u16
    }

    pub fn count(self) -> u64 {
        self.0 % Self::COUNT_LIMIT
    }
}

#[derive(Clone, Debug, Default)]
pub struct Digest {
    count: u64,
    /// Exact up to 104 days, and then to 16 digits.
    total: f64,
    min: Nanos,
    max: Nanos,
    /// Sorted and distinct up to `tidy`. Appending and tidying now and then is quicker than inserting.
    buckets: Vec<Bucket>,
    tidy: usize,
}

impl Digest {
    pub fn from_parts(total: f64, min: Nanos, max: Nanos, buckets: Vec<Bucket>) -> Self {
        let tidy = if buckets.is_sorted_by(|a, b| a.number() < b.number()) { buckets.len() } else { 0 };
        Self { count: buckets.iter().map(|bucket| bucket.count()).sum(), total, min, max, buckets, tidy }
    }

    #[inline]
    pub fn push(&mut self, duration: Nanos) {
        self.buckets.push(Bucket::new(Bucket::number_of(duration), 1));
        self.note(1, duration as f64, duration, duration);
    }

    pub fn merge(&mut self, other: &Self) {
        match self.count {
            0 => self.clone_from(other),
            _ if other.count == 0 => {}
            _ => {
                self.buckets.extend_from_slice(&other.buckets);
                self.note(other.count, other.total, other.min, other.max);
            }
        }
    }

    /// Adds the figures of the buckets that have just been appended.
    #[inline]
    fn note(&mut self, count: u64, total: f64, min: Nanos, max: Nanos) {
        self.min = if self.count == 0 { min } else { self.min.min(min) };
        self.max = self.max.max(max);
        self.count += count;
        self.total += total;
        if self.buckets.len() > 4 * self.tidy + UNTIDY_BUCKETS {
            self.tidy_up();
        }
    }

    /// Makes [`Self::buckets`] free, until more is added.
    pub fn tidy_up(&mut self) {
        if let Cow::Owned(buckets) = self.buckets() {
            (self.tidy, self.buckets) = (buckets.len(), buckets);
        }
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn total(&self) -> f64 {
        self.total
    }

    pub fn min(&self) -> Nanos {
        self.min
    }

    pub fn max(&self) -> Nanos {
        self.max
    }

    /// The buckets that hold anything, in order.
    pub fn buckets(&self) -> Cow<'_, [Bucket]> {
        if self.tidy == self.buckets.len() {
            return Cow::Borrowed(&self.buckets);
        }
        if self.buckets.len() <= FEW_BUCKETS {
            let add =
                |a: Bucket, b: Bucket| if a.number() == b.number() { Ok(Bucket(a.0 + b.count())) } else { Err((a, b)) };
            return self.buckets.iter().copied().sorted_unstable().coalesce(add).collect();
        }
        let numbers = || self.buckets.iter().map(|bucket| bucket.number());
        let (first, last) = (numbers().min().unwrap_or(0), numbers().max().unwrap_or(0));
        let mut counts = vec![0; usize::from(last - first) + 1];
        self.buckets.iter().for_each(|bucket| counts[usize::from(bucket.number() - first)] += bucket.count());
        // Empty buckets lie at random among the others, so they are overwritten, which takes no branch.
        let mut kept = 0;
        for (at, number) in (first..=last).enumerate() {
            let count = counts[at];
            counts[kept] = Bucket::new(number, count).0;
            kept += usize::from(count > 0);
        }
        counts[..kept].iter().copied().map(Bucket).collect()
    }

    /// The nearest-rank percentiles, each within 1%.
    pub fn percentiles<const N: usize>(&self, percents: [f64; N]) -> [f64; N] {
        let weights: Vec<_> = self.buckets().iter().map(|bucket| (bucket.number(), bucket.count() as f64)).collect();
        percents.map(|percent| self.percentile_of(&weights, percent))
    }

    /// A percentile where each of this digest's buckets, in order, has a weight of its own.
    pub fn percentile_of(&self, weights: &[(u16, f64)], percent: f64) -> f64 {
        // In this order the product is exact for whole counts and percents, so that rank 95 of 100 is not read as 96.
        let rank = weights.iter().map(|(_, weight)| weight).sum::<f64>() * percent / 100.0;
        let mut below = 0.0;
        let reaches_rank = |(_, weight): &(u16, f64)| {
            below += weight;
            below >= rank
        };
        // The outer buckets answer with the extremes, which are exact where all their spans are alike.
        match weights.iter().position(reaches_rank) {
            Some(0) if weights.len() > 1 || percent <= 50.0 => self.min as f64,
            Some(at) if at + 1 < weights.len() => Bucket::middle_of(weights[at].0),
            _ => self.max as f64,
        }
    }

    pub(super) fn entries(&self) -> usize {
        self.buckets.len()
    }

    pub(super) fn encode_buckets(&self) -> Vec<u8> {
        let (mut bytes, mut previous) = (Vec::new(), 0);
        for bucket in self.buckets().iter() {
            encode_varint((bucket.number() - previous).into(), &mut bytes);
            encode_varint(bucket.count(), &mut bytes);
            previous = bucket.number();
        }
        bytes
    }

    /// Becomes the digest with these figures and the buckets that [`Self::encode_buckets`] wrote. They are under a
    /// checksum, so what is malformed is only cut off.
    pub(super) fn decode(&mut self, total: f64, min: Nanos, max: Nanos, mut bytes: &[u8]) {
        let mut next = || match *bytes {
            [gap @ ..0x80, spans @ ..0x80, ..] => {
                bytes = &bytes[2..];
                Some((u64::from(gap), u64::from(spans)))
            }
            [] => None,
            _ => decode_varint(&mut bytes).ok().zip(decode_varint(&mut bytes).ok()),
        };
        let (mut number, mut count) = (0u64, 0);
        self.buckets.clear();
        while let Some((gap @ ..=Bucket::LAST, spans @ ..Bucket::COUNT_LIMIT)) = next() {
            (number, count) = ((number + gap).min(Bucket::LAST), count + spans);
            self.buckets.push(Bucket::new(number as u16, spans));
        }
        (self.count, self.total, self.min, self.max, self.tidy) = (count, total, min, max, self.buckets.len());
    }
}

impl PartialEq for Digest {
    fn eq(&self, other: &Self) -> bool {
        let is_close = (self.total - other.total).abs() <= self.total * 1e-12;
        is_close && (self.min, self.max) == (other.min, other.max) && self.buckets() == other.buckets()
    }
}
