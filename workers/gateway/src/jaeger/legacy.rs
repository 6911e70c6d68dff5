//! The JSON API that Grafana and Jaeger's UI use. Every reply but a metric comes in one envelope.

use std::collections::HashMap;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};
use spanlake_model::time::{DAY, MILLISECOND, MINUTE};
use spanlake_model::{Dimension, TimeRange, TraceId};
use spanlake_query::search::MAX_LIMIT;
use spanlake_query::{Aggregate, Group, Predicate, Traces};

use super::model::Trace;
use super::search::{Spelling, search, trace_ids};
use super::{MICROSECOND, lookback, monitor, names, time};
use crate::Gateway;
use crate::conditions::{EDGE_ENDS, touching};
use crate::error::{ApiError, Result, with_error_body};
use crate::params::{InPath, Params};
use crate::reader::Reader;
use crate::trace::{IdInPath, existing_trace};

const SPELLING: Spelling = Spelling {
    service: "service",
    operation: "operation",
    tags: "tags",
    min_duration: "minDuration",
    max_duration: "maxDuration",
    limit: "limit",
};

#[derive(Serialize)]
struct Envelope<T> {
    data: T,
    total: usize,
    limit: usize,
    offset: usize,
    errors: Option<Vec<Value>>,
}

pub(super) fn router() -> Router<Gateway> {
    let routes = Router::new()
        .route("/services", get(services))
        .route("/services/{service}/operations", get(operation_names))
        .route("/operations", get(operations))
        .route("/traces", get(traces))
        .route("/traces/{id}", get(trace))
        .route("/dependencies", get(dependencies))
        .route("/metrics/minstep", get(async |_: Reader| Json(envelope(MINUTE / MILLISECOND, 0, Vec::new()))))
        .route("/metrics/{figure}", get(monitor::metrics));
    with_error_body(routes, |error| {
        Json(envelope((), 0, vec![json!({"code": error.status.as_u16(), "msg": error.message})]))
    })
}

fn envelope<T>(data: T, total: usize, errors: Vec<Value>) -> Envelope<T> {
    Envelope { data, total, limit: 0, offset: 0, errors: Some(errors).filter(|errors| !errors.is_empty()) }
}

fn list(items: Vec<impl Serialize>) -> Response {
    Json(envelope(&items, items.len(), Vec::new())).into_response()
}

async fn services(Reader(querier): Reader) -> Result<Response> {
    names::services(&querier).await.map(list)
}

async fn operation_names(Reader(querier): Reader, InPath(service): InPath) -> Result<Response> {
    let operations = names::operations(&querier, &service, None).await?;
    Ok(list(operations.into_iter().map(|operation| operation.name).dedup().collect()))
}

async fn operations(Reader(querier): Reader, params: Params) -> Result<Response> {
    names::requested_operations(&querier, params.without_blanks()).await.map(list)
}

/// `start` and `end` are hints, which the trace index has no need of.
async fn trace(Reader(querier): Reader, IdInPath(id): IdInPath) -> Result<Response> {
    let Traces { spans, warnings } = existing_trace(&querier, id).await?;
    Ok(list(vec![Trace::new(&spans, &warnings)]))
}

async fn traces(Reader(querier): Reader, params: Params) -> Result<Response> {
    let mut params = params.without_blanks();
    let named = params.all("traceID").iter().map(|id| id.parse()).try_collect();
    let mut ids: Vec<TraceId> = named.map_err(|problem| ApiError::parameter("traceID", problem))?;
    if ids.len() > MAX_LIMIT {
        return Err(ApiError::parameter("traceID", format!("may be given {MAX_LIMIT} times at most")));
    } else if ids.is_empty() {
        // Both bounds are included.
        let to = time(&mut params, "end", MICROSECOND)?.unwrap_or(querier.lake.now()).saturating_add(MICROSECOND);
        let from = time(&mut params, "start", MICROSECOND)?.unwrap_or((to - 2 * DAY).max(0));
        if from >= to {
            return Err(ApiError::parameter("start", "is later than `end`"));
        }
        ids = trace_ids(&querier, &search(&mut params, &SPELLING, TimeRange::new(from, to))?).await?;
    }

    let found = querier.traces(&ids).await?;
    let mut by_id: HashMap<_, _> = found.each().map(|spans| (spans[0].trace_id(), spans)).collect();
    let absent = |id: &TraceId| match found.warnings.first() {
        Some(warning) => json!({"code": StatusCode::PARTIAL_CONTENT.as_u16(), "msg": warning, "traceID": id}),
        None => json!({"code": StatusCode::NOT_FOUND.as_u16(), "msg": "trace not found", "traceID": id}),
    };
    let convert = |id| by_id.remove(id).map(|spans| Trace::new(spans, &found.warnings)).ok_or_else(|| absent(id));
    let (traces, errors): (Vec<_>, Vec<_>) = ids.iter().unique().map(convert).partition_result();
    Ok(Json(envelope(&traces, traces.len(), errors)).into_response())
}

async fn dependencies(Reader(querier): Reader, params: Params) -> Result<Response> {
    let mut params = params.without_blanks();
    let range = lookback(&mut params, querier.lake.now(), DAY)?;
    let filter = Predicate::equals(Dimension::Kind, "call").and(touching(params.text("service")?));
    let edges = querier.edges(&Aggregate::new(range, filter, EDGE_ENDS)).await?.groups;
    let link = |edge: &Group| json!({"parent": edge.text(0), "child": edge.text(1), "callCount": edge.total.count()});
    Ok(list(edges.iter().map(link).collect()))
}
