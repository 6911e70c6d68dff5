//! Version 3 of the API, which the current UI searches through. Traces are OTLP/JSON.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::Serialize;
use serde_json::json;
use spanlake_model::otlp::{AnyValue, ArrayValue, Value, key_value};
use spanlake_model::otlp_json::{Style, serializable};
use spanlake_model::{Nanos, TimeRange, TraceId, records_to_otlp};
use spanlake_query::search::MAX_LIMIT;
use spanlake_query::{Search, TraceSummary, Traces};

use super::names;
use super::search::{Spelling, search, trace_ids};
use crate::Gateway;
use crate::error::{ApiError, Result, with_error_body};
use crate::params::Params;
use crate::reader::Reader;
use crate::trace::{IdInPath, existing_trace};

const SPELLING: Spelling = Spelling {
    service: "query.serviceName",
    operation: "query.operationName",
    tags: "query.attributes",
    min_duration: "query.durationMin",
    max_duration: "query.durationMax",
    limit: "query.searchDepth",
};

#[derive(Serialize)]
struct Summaries {
    summaries: Vec<Summary>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    trace_id: TraceId,
    root_service_name: String,
    root_operation_name: String,
    min_start_time_unix_nano: String,
    max_end_time_unix_nano: String,
    span_count: u64,
    error_span_count: u64,
    orphan_span_count: u64,
    services: Vec<Service>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Service {
    name: String,
    span_count: u64,
    error_span_count: u64,
}

#[derive(Serialize)]
struct Reply<T> {
    result: Otlp<T>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Otlp<T> {
    resource_spans: T,
}

pub(super) fn router() -> Router<Gateway> {
    let routes = Router::new()
        .route("/services", get(services))
        .route("/operations", get(operations))
        .route("/trace-summaries", get(summaries))
        .route("/traces", get(traces))
        .route("/traces/{id}", get(trace));
    with_error_body(routes, |error| {
        Json(json!({"error": {"httpCode": error.status.as_u16(), "message": error.message}}))
    })
}

async fn services(Reader(querier): Reader) -> Result<Json<serde_json::Value>> {
    Ok(Json(json!({"services": names::services(&querier).await?})))
}

async fn operations(Reader(querier): Reader, params: Params) -> Result<Json<serde_json::Value>> {
    Ok(Json(json!({"operations": names::requested_operations(&querier, in_camel_case(params)).await?})))
}

async fn summaries(Reader(querier): Reader, params: Params) -> Result<Json<Summaries>> {
    let mut search = requested_search(params, querier.lake.now())?;
    let (wanted, mut summaries) = (search.limit, Vec::new());
    while summaries.len() < wanted {
        search.limit = MAX_LIMIT.min(wanted - summaries.len());
        let page = querier.search(&search).await?;
        summaries.extend(page.traces.into_iter().map(Summary::from));
        let Some(next) = page.next else { break };
        search.cursor = Some(next);
    }
    Ok(Json(Summaries { summaries }))
}

async fn traces(Reader(querier): Reader, params: Params) -> Result<Response> {
    let ids = trace_ids(&querier, &requested_search(params, querier.lake.now())?).await?;
    if ids.is_empty() {
        return Err(ApiError::new(StatusCode::NOT_FOUND, "No traces found"));
    }
    Ok(reply(querier.traces(&ids).await?))
}

async fn trace(Reader(querier): Reader, IdInPath(id): IdInPath) -> Result<Response> {
    existing_trace(&querier, id).await.map(reply)
}

/// Jaeger's own way to attach warnings to OTLP is an attribute of a span.
fn reply(Traces { mut spans, warnings }: Traces) -> Response {
    if let Some(first) = spans.first_mut().filter(|_| !warnings.is_empty()) {
        let values =
            warnings.into_iter().map(|warning| AnyValue { value: Some(Value::StringValue(warning)) }).collect();
        first.span.attributes.push(key_value("@jaeger@warnings", Value::ArrayValue(ArrayValue { values })));
    }
    Json(Reply { result: Otlp { resource_spans: serializable(&records_to_otlp(spans), Style::Otlp) } }).into_response()
}

fn requested_search(params: Params, now: Nanos) -> Result<Search> {
    let mut params = in_camel_case(params);
    let mut bound = |name| params.instant(name, now)?.ok_or_else(|| ApiError::missing(name));
    let (from, last) = (bound("query.startTimeMin")?, bound("query.startTimeMax")?);
    if from > last {
        return Err(ApiError::parameter("query.startTimeMin", "is later than `query.startTimeMax`"));
    }
    search(&mut params, &SPELLING, TimeRange::new(from, last.saturating_add(1)))
}

/// Clients also write names in snake case, and older ones call the limit `num_traces`.
fn in_camel_case(params: Params) -> Params {
    params.without_blanks().renamed(|name| {
        let capitalised = |word: &str| word.split_at_checked(1).map(|(first, rest)| first.to_uppercase() + rest);
        let mut words = name.split('_');
        let name = words.next().map(str::to_owned).into_iter().chain(words.filter_map(capitalised)).collect();
        if name == "query.numTraces" { SPELLING.limit.to_owned() } else { name }
    })
}

impl From<TraceSummary> for Summary {
    fn from(trace: TraceSummary) -> Self {
        let services = trace.services.into_iter();
        Self {
            trace_id: trace.trace_id,
            root_service_name: trace.root_service,
            root_operation_name: trace.root_name,
            min_start_time_unix_nano: trace.start.to_string(),
            max_end_time_unix_nano: (trace.start + trace.duration).to_string(),
            span_count: trace.span_count,
            error_span_count: trace.error_count,
            orphan_span_count: trace.orphan_count,
            services: services
                .map(|(name, own)| Service { name, span_count: own.spans, error_span_count: own.errors })
                .collect(),
        }
    }
}
