//! How replies write times, durations and the figures of a digest.

use serde::Serialize;
use spanlake_model::Nanos;
use spanlake_model::time::{MILLISECOND, timestamp};
use spanlake_query::{Aggregation, Group, Summary};
use utoipa::ToSchema;

pub(crate) fn rfc3339(instant: Nanos) -> String {
    timestamp(instant).to_string()
}

pub(crate) fn millis(nanos: f64) -> f64 {
    nanos / MILLISECOND as f64
}

/// Declares the figures once, for the reply, the OpenAPI file and sorting by name.
macro_rules! figures {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {
        #[derive(Serialize, ToSchema)]
        pub(crate) struct Figures {
            $($(#[$doc])* pub(crate) $name: $type,)*
        }

        impl Figures {
            pub(crate) const NAMES: &[&str] = &[$(stringify!($name)),*];

            /// The figure that has one of [`Self::NAMES`].
            #[allow(clippy::unnecessary_cast)]
            pub(crate) fn get(&self, name: &str) -> f64 {
                match name {
                    $(stringify!($name) => self.$name as f64,)*
                    _ => f64::NAN,
                }
            }
        }
    };
}

figures! {
    /// Stored spans.
    count: u64,
    /// Of those, the ones whose status is error.
    errors: u64,
    /// From 0 to 1.
    error_rate: f64,
    total_ms: f64,
    mean_ms: f64,
    max_ms: f64,
    /// Percentiles are nearest rank, within 1%.
    p50_ms: f64,
    p95_ms: f64,
    p99_ms: f64,
    /// The share of the stored spans that carry a sampling weight. The figures below count each span by its weight.
    weighted_share: f64,
    estimated_count: f64,
    estimated_errors: f64,
    weighted_p50_ms: f64,
    weighted_p95_ms: f64,
    weighted_p99_ms: f64,
}

impl From<&Summary> for Figures {
    fn from(summary: &Summary) -> Self {
        const PERCENTS: [f64; 3] = [50.0, 95.0, 99.0];
        let stored = summary.digest.percentiles(PERCENTS);
        let weighted = if summary.weighted_spans == 0 { stored } else { summary.weighted_percentiles(PERCENTS) };
        let ([p50_ms, p95_ms, p99_ms], [weighted_p50_ms, weighted_p95_ms, weighted_p99_ms]) =
            (stored.map(millis), weighted.map(millis));
        let per_span = |amount: f64| amount / summary.count().max(1) as f64;
        Self {
            count: summary.count(),
            errors: summary.errors,
            error_rate: per_span(summary.errors as f64),
            total_ms: millis(summary.digest.total()),
            mean_ms: millis(per_span(summary.digest.total())),
            max_ms: millis(summary.digest.max() as f64),
            p50_ms,
            p95_ms,
            p99_ms,
            weighted_share: per_span(summary.weighted_spans as f64),
            estimated_count: summary.estimated_count(),
            estimated_errors: summary.estimated_errors(),
            weighted_p50_ms,
            weighted_p95_ms,
            weighted_p99_ms,
        }
    }
}

/// One step of a series. Steps are counted from 1970, and those without spans are left out.
#[derive(Serialize, ToSchema)]
pub(crate) struct Point {
    start: String,
    #[serde(flatten)]
    figures: Figures,
}

pub(crate) fn series(group: &Group) -> Vec<Point> {
    group.series.iter().map(|(start, summary)| Point { start: rfc3339(*start), figures: summary.into() }).collect()
}

/// Where an answer came from.
#[derive(Serialize, ToSchema)]
pub(crate) struct Source {
    /// `embedded` or `athena`.
    engine: &'static str,
    /// Spans counted by stored digests.
    rolled_up_spans: u64,
    /// Spans counted by a scan.
    live_spans: u64,
}

impl From<&Aggregation> for Source {
    fn from(answer: &Aggregation) -> Self {
        Self { engine: answer.engine, rolled_up_spans: answer.rolled_up_spans, live_spans: answer.live_spans }
    }
}
