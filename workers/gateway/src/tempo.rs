//! Tempo's query API. Replies follow protobuf's JSON rules, and hold no field that Tempo lacks: Grafana refuses those.

mod metrics;
mod search;
mod tags;
mod trace;

use axum::routing::get;
use axum::{Json, Router};
use serde::{Serialize, Serializer};
use serde_json::json;
use spanlake_model::otlp::KeyValue;
use spanlake_model::otlp_json::serializable_attributes;
use spanlake_model::time::HOUR;
use spanlake_model::{Nanos, TimeRange};

use crate::Gateway;
use crate::error::{ApiError, Result, with_error_body};
use crate::params::{Params, instant};
use crate::reader::Reader;

/// The Tempo release whose API this follows. Older Grafana chooses its features by it.
const TEMPO_VERSION: &str = "2.8.0";

pub(crate) fn router() -> Router<Gateway> {
    let build = json!({
        "version": TEMPO_VERSION,
        "revision": concat!("spanlake ", env!("CARGO_PKG_VERSION")),
        "branch": "", "buildDate": "", "buildUser": "", "goVersion": "",
    });
    let routes = Router::new()
        .route("/api/echo", get(async |_: Reader| "echo"))
        .route("/api/status/buildinfo", get(async move |_: Reader| Json(build)))
        .route("/api/traces/{id}", get(trace::v1))
        .route("/api/v2/traces/{id}", get(trace::v2))
        .route("/api/search", get(search::search))
        .route("/api/search/tags", get(tags::names_v1))
        .route("/api/v2/search/tags", get(tags::names_v2))
        .route("/api/search/tag/{*path}", get(tags::values_v1))
        .route("/api/v2/search/tag/{*path}", get(tags::values_v2))
        .route("/api/metrics/query_range", get(metrics::query_range))
        .route("/api/metrics/query", get(metrics::query));
    with_error_body(routes, |error| error.message.clone())
}

/// The range that `start`, `end` and `since` give, if any of them is there.
fn requested_range(params: &mut Params, now: Nanos) -> Result<Option<TimeRange>> {
    // A number of more than ten digits counts nanoseconds.
    let parse = |text: &str| match text.parse() {
        Ok(nanos @ 10_000_000_000..) => Ok(nanos),
        _ => instant(text, now),
    };
    // Zero stands for no bound.
    let mut bound = |name| params.with(name, parse).map(|time| time.filter(|time| *time > 0));
    let (start, end) = (bound("start")?, bound("end")?);
    let since = params.duration("since")?;
    let to = end.unwrap_or(now);
    let from = start.unwrap_or((to - since.unwrap_or(HOUR)).max(0));
    if from > to {
        return Err(ApiError::parameter("start", "is later than `end`"));
    }
    Ok(start.or(end).or(since).map(|_| TimeRange::new(from, to)))
}

/// [`requested_range`], or the last hour.
fn range(params: &mut Params, now: Nanos) -> Result<TimeRange> {
    Ok(requested_range(params, now)?.unwrap_or(TimeRange::new(now - HOUR, now)))
}

/// Whether a reply is whole. It is left out when it is.
#[derive(Serialize)]
struct Partial {
    status: &'static str,
    message: String,
}

impl Partial {
    fn of(warnings: &[String]) -> Option<Self> {
        (!warnings.is_empty()).then(|| Self { status: "PARTIAL", message: warnings.join("; ") })
    }
}

fn as_otlp<S: Serializer>(attributes: &[KeyValue], serializer: S) -> Result<S::Ok, S::Error> {
    serializable_attributes(attributes).serialize(serializer)
}

/// 64-bit integers are strings.
fn as_text<S: Serializer>(number: &impl std::fmt::Display, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(number)
}
