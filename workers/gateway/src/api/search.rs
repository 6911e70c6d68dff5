//! `GET /api/v1/search`

use axum::Json;
use serde::Serialize;
use spanlake_query::search::MAX_LIMIT;
use spanlake_query::{Search, TraceSummary};
use utoipa::ToSchema;

use super::documented::documented;
use super::filters::{ScopeParams, SpanParams};
use crate::error::{ApiError, Result};
use crate::figures::{millis, rfc3339};
use crate::params::Params;
use crate::reader::Reader;

documented!(PageParams {
    sort: "`newest` (default), `oldest`, `slowest` or `fastest`, by the matching spans. Ties are ordered by trace id.",
    limit: "How many traces. Default: 20.",
    cursor: "The `next_cursor` of the page before",
});

#[derive(Serialize, ToSchema)]
pub(super) struct SearchPage {
    traces: Vec<TraceRow>,
    /// Null on the last page.
    next_cursor: Option<String>,
    /// Why some rows may count too few spans, or why the page is short.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

/// A whole trace, also its spans outside the range.
#[derive(Serialize, ToSchema)]
struct TraceRow {
    trace_id: String,
    start: String,
    duration_ms: f64,
    /// Until the root arrives, the earliest span whose parent is absent stands in.
    root_service: String,
    root_name: String,
    span_count: u64,
    error_count: u64,
    services: Vec<String>,
    matched: MatchedSpan,
}

/// The span that gave a trace its place.
#[derive(Serialize, ToSchema)]
struct MatchedSpan {
    span_id: String,
    service: String,
    name: String,
    start: String,
    duration_ms: f64,
}

/// Traces in which one span meets all the filters.
#[utoipa::path(
    get,
    path = "/api/v1/search",
    params(ScopeParams, SpanParams, PageParams),
    responses((status = OK, body = SearchPage), (status = "default", body = ApiError))
)]
pub(super) async fn search(Reader(querier): Reader, mut params: Params) -> Result<Json<SearchPage>> {
    let query = params.traceql()?;
    let (range, filter) = params.spans(querier.lake.now())?;
    let (sort, cursor) = (params.choice("sort")?.unwrap_or_default(), params.parsed("cursor")?);
    let limit = params.count("limit", 20, MAX_LIMIT)?;
    params.finish()?;

    let search = Search { range, filter, sort, limit, cursor };
    let page = match query {
        Some(query) => querier.search_traceql(&query, &search, 0).await?.into(),
        None => querier.search(&search).await?,
    };
    let traces = page.traces.into_iter().map(TraceRow::from).collect();
    Ok(Json(SearchPage { traces, next_cursor: page.next.map(|cursor| cursor.to_string()), warnings: page.warnings }))
}

impl From<TraceSummary> for TraceRow {
    fn from(trace: TraceSummary) -> Self {
        Self {
            trace_id: trace.trace_id.to_string(),
            start: rfc3339(trace.start),
            duration_ms: millis(trace.duration as f64),
            root_service: trace.root_service,
            root_name: trace.root_name,
            span_count: trace.span_count,
            error_count: trace.error_count,
            services: trace.services.into_keys().collect(),
            matched: MatchedSpan {
                span_id: trace.matched.span_id.to_string(),
                service: trace.matched.service,
                name: trace.matched.name,
                start: rfc3339(trace.matched.start),
                duration_ms: millis(trace.matched.duration as f64),
            },
        }
    }
}
