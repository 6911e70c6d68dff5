//! `GET /api/v1/prometheus`: a tenant's recent figures as gauges, for Prometheus to scrape and alert on.

use std::cmp::Reverse;
use std::fmt::Write;

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use itertools::Itertools;
use spanlake_model::time::{DAY, MINUTE, SECOND, floor_to};
use spanlake_model::{Dimension, Nanos, TimeRange};
use spanlake_query::aggregate::Statistic;
use spanlake_query::{Aggregate, Group, Summary};

use super::documented::documented;
use crate::error::{ApiError, Result};
use crate::params::Params;
use crate::reader::Reader;

const EDGE_KEYS: &[(&str, Dimension)] =
    &[("client", Dimension::Client), ("server", Dimension::Service), ("kind", Dimension::Kind)];

/// A gauge's name, its help, and its value for the spans of so many seconds.
type Gauge = (&'static str, &'static str, fn(&Summary, f64) -> f64);

const GAUGES: [Gauge; 3] = [
    ("requests_per_second", "Requests per second", |spans, seconds| spans.estimated_count() / seconds),
    ("error_ratio", "The share of the requests that failed", |spans, _| spans.error_rate()),
    ("p95_seconds", "The 95th percentile of the duration", |spans, _| {
        spans.weighted_percentiles([95.0])[0] / SECOND as f64
    }),
];

documented!(ScrapeParams {
    window: "How many whole minutes the figures cover. Default: `5m`.",
    to: "The window ends at the last whole minute before this. Default: `now-1m`, since spans arrive late.",
    limit: "How many services, routes and edges, the busiest of each first. Default: 1,000.",
    namespace: "`service.namespace`",
    environment: "`deployment.environment.name`",
});

/// Rate, error ratio and P95 per service, route and edge, in Prometheus's text format. Spans count by their weights.
#[utoipa::path(
    get,
    path = "/api/v1/prometheus",
    params(ScrapeParams),
    responses((status = OK, body = String, content_type = "text/plain"), (status = "default", body = ApiError))
)]
pub(super) async fn prometheus(Reader(querier): Reader, mut params: Params) -> Result<impl IntoResponse> {
    let range = window(&mut params, querier.lake.now())?;
    let (scope, limit) = (params.scope_filters()?, params.count("limit", 1_000, 20_000)?);
    params.finish()?;

    let [services, routes] = [Statistic::Services, Statistic::Http].map(|kind| kind.aggregate(range, scope.clone()));
    let edges = Aggregate::new(range, scope, EDGE_KEYS.iter().map(|(_, dimension)| *dimension));
    let (services, routes, edges) =
        futures::try_join!(querier.aggregate(&services), querier.aggregate(&routes), querier.edges(&edges))?;
    let levels = [
        ("service", Statistic::Services.keys(), services.groups),
        ("route", Statistic::Http.keys(), routes.groups),
        ("edge", EDGE_KEYS, edges.groups),
    ];

    let (mut text, seconds) = (String::new(), ((range.to - range.from) / SECOND) as f64);
    for (level, keys, groups) in &levels {
        let busiest = groups.iter().sorted_by_key(|group| Reverse(group.total.count())).take(limit).collect_vec();
        for (name, help, value) in GAUGES {
            let samples = busiest.iter().map(|group| (labels(keys, group), value(&group.total, seconds)));
            write_gauge(&mut text, &format!("{level}_{name}"), &format!("{help}, by {level}"), samples);
        }
    }
    let omitted = levels.iter().map(|(level, _, groups)| {
        let cut_off = groups.len().saturating_sub(limit);
        (format!("{{level=\"{level}\"}}"), cut_off as f64)
    });
    write_gauge(&mut text, "omitted_series", "Services, routes and edges that the limit has cut off", omitted);
    write_gauge(&mut text, "window_end_seconds", "When the window ends", [(String::new(), (range.to / SECOND) as f64)]);
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}

fn window(params: &mut Params, now: Nanos) -> Result<TimeRange> {
    let to = floor_to(params.instant("to", now)?.unwrap_or(now - MINUTE), MINUTE);
    match params.duration("window")?.unwrap_or(5 * MINUTE) {
        length @ MINUTE..=DAY if length % MINUTE == 0 => Ok(TimeRange::new(to - length, to)),
        _ => Err(ApiError::parameter("window", "must be whole minutes, and at most a day")),
    }
}

fn labels(keys: &[(&str, Dimension)], group: &Group) -> String {
    let escaped = |at| group.text(at).replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    format!("{{{}}}", keys.iter().enumerate().map(|(at, (name, _))| format!("{name}=\"{}\"", escaped(at))).join(","))
}

fn write_gauge(text: &mut String, name: &str, help: &str, samples: impl IntoIterator<Item = (String, f64)>) {
    // Writing to a `String` cannot fail.
    _ = writeln!(text, "# HELP spanlake_{name} {help}.\n# TYPE spanlake_{name} gauge");
    samples.into_iter().for_each(|(labels, value)| _ = writeln!(text, "spanlake_{name}{labels} {value}"));
}
