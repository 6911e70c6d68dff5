//! Turns the durations of a query's spans into series.

mod groups;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use spanlake_lake::rollup::{Bucket, Digest};
use spanlake_model::otlp::{KeyValue, Value, key_value};
use spanlake_model::time::{DAY, HOUR, MINUTE, SECOND, ceil_to};
use spanlake_model::{Nanos, TimeRange};

use self::groups::Digests;
use super::{Attribute, TraceQl};
use crate::aggregate::{MAX_STEPS, percent};
use crate::{Error, Querier, Result};

const MAX_SERIES: usize = 1_000;
const MAX_SAMPLES: usize = 500_000;
const USUAL_STEPS: Nanos = 240;

#[derive(Clone, Debug)]
pub(super) struct Metric {
    pub(super) function: Function,
    pub(super) by: Vec<Attribute>,
}

#[derive(Clone, Debug)]
pub(super) enum Function {
    Rate,
    Count,
    Quantiles(Vec<f64>),
    Histogram,
}

/// How a range is cut into samples. Steps are counted from 1970, and the range grows to whole ones.
#[derive(Clone, Copy, Debug)]
pub enum Steps {
    One,
    Automatic,
    Every(Nanos),
}

#[derive(Debug)]
pub struct Series {
    pub labels: Vec<KeyValue>,
    /// By the end of the step. Rates are per second, and durations in seconds.
    pub samples: Vec<(Nanos, f64)>,
}

#[derive(Debug, Default)]
pub struct Measurements {
    /// Those of the most spans first.
    pub series: Vec<Series>,
    /// Why the series may be short.
    pub warnings: Vec<String>,
    /// How many spans no rollup answered for.
    pub live_spans: u64,
}

impl Querier {
    pub async fn measure(&self, query: &TraceQl, range: TimeRange, steps: Steps) -> Result<Measurements> {
        let needs_function = || Error::Invalid("q: expected a metrics function at the end, like | rate()".to_owned());
        let metric = query.metric.as_ref().ok_or_else(needs_function)?;
        let step = steps.length(range, query.allows_approximation)?;
        let range = step.map_or(range, |step| range.grow_to(step));

        let mut measurements = Measurements::default();
        let mut groups = self.metric_groups(query, &metric.by, range, step, &mut measurements).await?;
        if metric.by.is_empty() {
            groups.entry(Vec::new()).or_default();
        }
        let length = step.unwrap_or(range.to - range.from).max(1);
        let starts = (range.from..range.to).step_by(length as usize).collect_vec();
        let spans = |digests: &Digests| digests.values().map(Digest::count).sum::<u64>();
        let groups = groups.into_iter().sorted_by_cached_key(|(_, digests)| std::cmp::Reverse(spans(digests)));
        let mut series = groups.flat_map(|(values, digests)| {
            let labels =
                metric.by.iter().zip(values).map(|(by, value)| key_value(&by.name, value.into())).collect_vec();
            metric.function.series(labels, &digests, &starts, length)
        });
        let most = MAX_SERIES.min(MAX_SAMPLES / starts.len().max(1));
        measurements.series = series.by_ref().take(most).collect();
        if series.next().is_some() {
            measurements.warnings.push(format!("only the {most} series of the most spans are given"));
        }
        Ok(measurements)
    }
}

impl Steps {
    /// Rollups hold minutes and hours, so where there is a choice a step is made of those.
    fn length(self, range: TimeRange, allows_approximation: bool) -> Result<Option<Nanos>> {
        let span = range.to.saturating_sub(range.from);
        let step = match self {
            Self::One => return Ok(None),
            Self::Automatic => round_step(span / USUAL_STEPS, 5 * SECOND, 10 * MINUTE),
            Self::Every(step) if allows_approximation && step > 0 => round_step(step, 30 * SECOND, 30 * MINUTE),
            Self::Every(step) => step,
        };
        if step <= 0 || step > 366 * DAY || span / step >= MAX_STEPS - 2 {
            let rule = format!("be above zero and at most a year, and cut the range into fewer than {MAX_STEPS} steps");
            return Err(Error::Invalid(format!("step: must {rule}")));
        }
        Ok(Some(step))
    }
}

fn round_step(step: Nanos, minutes_from: Nanos, hours_from: Nanos) -> Nanos {
    let unit = [(hours_from, HOUR), (minutes_from, MINUTE)].into_iter().find(|(from, _)| step >= *from);
    ceil_to(step.max(1), unit.map_or(SECOND, |(_, unit)| unit))
}

impl Function {
    /// The series of one group. Counts are zero in a step without spans, and quantiles are left out.
    fn series(&self, labels: Vec<KeyValue>, digests: &Digests, starts: &[Nanos], step: Nanos) -> Vec<Series> {
        let series = |label: Option<KeyValue>, value: &dyn Fn(Nanos) -> Option<f64>| Series {
            labels: labels.iter().cloned().chain(label).collect(),
            samples: starts.iter().filter_map(|start| Some((start.saturating_add(step), value(*start)?))).collect(),
        };
        let name = |name: &str| labels.is_empty().then(|| key_value("__name__", Value::StringValue(name.to_owned())));
        let count = |start| digests.get(&start).map_or(0, Digest::count) as f64;
        let seconds = |nanos: f64| nanos / SECOND as f64;
        match self {
            Self::Rate => vec![series(name("rate"), &|start| Some(count(start) / seconds(step as f64)))],
            Self::Count => vec![series(name("count_over_time"), &|start| Some(count(start)))],
            Self::Quantiles(quantiles) => {
                let of_quantile = |quantile: &f64| {
                    let value = |start| Some(seconds(digests.get(&start)?.percentiles([percent(*quantile)])[0]));
                    series(Some(key_value("p", Value::DoubleValue(*quantile))), &value)
                };
                quantiles.iter().filter(|_| !digests.is_empty()).map(of_quantile).collect()
            }
            Self::Histogram => {
                let counts: BTreeMap<_, _> =
                    digests.iter().map(|(start, digest)| (*start, by_power_of_two(digest))).collect();
                let bounds: BTreeSet<_> = counts.values().flat_map(BTreeMap::keys).collect();
                let of_bound = |bound: &u64| {
                    let value =
                        |start| Some(*counts.get(&start).and_then(|counts| counts.get(bound)).unwrap_or(&0) as f64);
                    series(Some(key_value("__bucket", Value::DoubleValue(seconds(*bound as f64)))), &value)
                };
                bounds.into_iter().map(of_bound).collect()
            }
        }
    }
}

/// Counts by upper bound in nanoseconds. A span within half a percent of a bound may be on its other side.
fn by_power_of_two(digest: &Digest) -> BTreeMap<u64, u64> {
    let mut counts = BTreeMap::new();
    for bucket in digest.buckets().iter() {
        let duration = (Bucket::middle_of(bucket.number()).round() as Nanos).clamp(digest.min(), digest.max());
        *counts.entry(duration.cast_unsigned().next_power_of_two()).or_default() += bucket.count();
    }
    counts
}
