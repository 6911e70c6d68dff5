//! The figures of the UI's Monitor tab. Each point covers the `ratePer` before it, and counts spans by their weights.

use std::cmp::Reverse;
use std::sync::Arc;

use axum::Json;
use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;
use spanlake_lake::compute;
use spanlake_model::otlp::KINDS;
use spanlake_model::time::{DAY, HOUR, MILLISECOND, MINUTE, SECOND, ceil_to, floor_to, timestamp};
use spanlake_model::{Dimension, Nanos, TimeRange};
use spanlake_query::{Aggregate, Group, Predicate, Summary};

use super::{lookback, time};
use crate::conditions::MAX_CONDITIONS;
use crate::error::{ApiError, Result};
use crate::figures::millis;
use crate::params::{InPath, Params, variant};
use crate::reader::Reader;

const MAX_SERIES: usize = 200;
const MAX_STEPS_PER_POINT: Nanos = 60;

#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
enum Figure {
    Latencies,
    Calls,
    Errors,
}

#[derive(Serialize)]
pub(super) struct Family {
    name: String,
    r#type: &'static str,
    help: &'static str,
    metrics: Vec<Metric>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Metric {
    labels: Vec<Label>,
    metric_points: Vec<Point>,
}

#[derive(Serialize)]
struct Label {
    name: &'static str,
    value: Option<Arc<str>>,
}

/// A reply can hold millions, so it stays small until it is written.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Point {
    timestamp: Timestamp,
    gauge_value: Gauge,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Gauge {
    double_value: f64,
}

pub(super) async fn metrics(Reader(querier): Reader, InPath(figure): InPath, params: Params) -> Result<Json<Family>> {
    let figure: Figure = variant(&figure).map_err(|problem| ApiError::parameter("metric", problem))?;
    let mut params = params.without_blanks();
    let (filter, range) = (filter(&mut params)?, lookback(&mut params, querier.lake.now(), HOUR)?);
    let by_operation = params.parsed("groupByOperation")?.unwrap_or(false);
    let percent = if figure == Figure::Latencies { percent(&mut params)? } else { 0.0 };
    // Whole minutes, so that the rollups answer.
    let step = ceil_to(time(&mut params, "step", MILLISECOND)?.unwrap_or(0).clamp(MINUTE, DAY), MINUTE);
    let window = ceil_to(time(&mut params, "ratePer", MILLISECOND)?.unwrap_or(10 * MINUTE).max(1), step);
    if window > MAX_STEPS_PER_POINT * step {
        return Err(ApiError::parameter("ratePer", format!("is longer than {MAX_STEPS_PER_POINT} steps")));
    }

    let (first, last) = (ceil_to(range.from, step), floor_to(range.to, step));
    let keys = [Dimension::Service].into_iter().chain(by_operation.then_some(Dimension::Name));
    let aggregate = Aggregate::new(TimeRange::new((first - window).max(0), last), filter, keys);
    let groups = querier.aggregate(&Aggregate { step: Some(step), ..aggregate }).await?.groups;
    let metric = |group: &Group| {
        let point = |end: Nanos| {
            let mut spans = Summary::default();
            group.series.range(end - window..end).for_each(|(_, summary)| spans.merge(summary));
            let double_value = figure.of(&spans, window, percent)?;
            Some(Point { timestamp: timestamp(end), gauge_value: Gauge { double_value } })
        };
        let labels = ["service_name", "operation"].into_iter().zip(group.key.iter().cloned());
        Metric {
            labels: labels.map(|(name, value)| Label { name, value }).collect(),
            metric_points: (first..=last).step_by(step as usize).filter_map(point).collect(),
        }
    };
    let busiest = groups.iter().sorted_by_key(|group| Reverse(group.total.count())).take(MAX_SERIES);
    let name = format!("service_{}{}", if by_operation { "operation_" } else { "" }, figure.name());
    Ok(Json(Family { name, r#type: "GAUGE", help: "", metrics: compute(|| busiest.map(metric).collect()) }))
}

impl Figure {
    fn name(self) -> &'static str {
        match self {
            Self::Latencies => "latencies",
            Self::Calls => "call_rate",
            Self::Errors => "error_rate",
        }
    }

    fn of(self, spans: &Summary, window: Nanos, percent: f64) -> Option<f64> {
        match self {
            Self::Calls => Some(spans.estimated_count() / (window / SECOND) as f64),
            _ if spans.count() == 0 => None,
            Self::Latencies => Some(millis(spans.weighted_percentiles([percent])[0])),
            Self::Errors => Some(spans.error_rate()),
        }
    }
}

fn filter(params: &mut Params) -> Result<Predicate> {
    let (services, mut kinds) = (params.all("service"), params.all("spanKind"));
    if !(1..=MAX_CONDITIONS).contains(&services.len()) {
        return Err(ApiError::parameter("service", format!("must be given 1 to {MAX_CONDITIONS} times")));
    } else if kinds.is_empty() {
        kinds.push("server".to_owned());
    }
    let kind = |text: &String| {
        let kind = text.trim_start_matches("SPAN_KIND_").to_lowercase();
        let unknown = || ApiError::parameter("spanKind", format!("{text:?} is not one of {}", KINDS.0.join(", ")));
        KINDS.0.contains(&kind.as_str()).then(|| Predicate::equals(Dimension::Kind, kind)).ok_or_else(unknown)
    };
    let services = services.into_iter().map(|service| Predicate::equals(Dimension::Service, service)).collect();
    Ok(Predicate::Any(services).and(Predicate::Any(kinds.iter().unique().map(kind).try_collect()?)))
}

fn percent(params: &mut Params) -> Result<f64> {
    match params.required("quantile")? {
        quantile @ 0.0..=1.0 => Ok(spanlake_query::aggregate::percent(quantile)),
        _ => Err(ApiError::parameter("quantile", "must lie between 0 and 1")),
    }
}
