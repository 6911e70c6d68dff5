//! The requests that point to a cause. Their replies are the reports of [`spanlake_query::insight`].

use axum::Json;
use serde::Serialize;
use spanlake_model::TimeRange;
use spanlake_model::time::{MINUTE, ceil_to};
use spanlake_query::insight::{Deploy, Differences, Distribution, Heatmap, Neighbours, Spans, Waterfall};
use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa::{IntoParams, ToSchema};

use super::documented::{documented, query_parameter};
use super::filters::{ScopeParams, SpanParams};
use crate::error::{ApiError, Result};
use crate::params::Params;
use crate::reader::Reader;
use crate::trace::{IdInPath, no_such_trace};

const HEATMAP_COLUMNS: i64 = 120;

documented!(HeatmapParams { step: "The width of a column. Default: the whole minutes that give at most 120 columns." });

documented!(SelectedRangeParams {
    selected_from: "Selects the spans that start at or after this",
    selected_to: "Selects the spans that start before this",
});

/// [`SpanParams`] again, for the selection.
struct SelectedSpanParams;

impl IntoParams for SelectedSpanParams {
    fn into_params(place: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let selected = |name| query_parameter(&format!("selected_{name}"), &format!("Selects spans as `{name}` does"));
        SpanParams::into_params(place).into_iter().map(|filter| selected(filter.name)).collect()
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Deploys {
    /// The newest first.
    deploys: Vec<Deploy>,
}

/// When a service began to run another `service.version`, and the operations that got worse with it.
#[utoipa::path(
    get,
    path = "/api/v1/deploys",
    params(ScopeParams, SpanParams),
    responses((status = OK, body = Deploys), (status = "default", body = ApiError))
)]
pub(super) async fn deploys(Reader(querier): Reader, mut params: Params) -> Result<Json<Deploys>> {
    let spans = params.spans(querier.lake.now())?.into();
    params.finish()?;
    Ok(Json(Deploys { deploys: querier.deploys(spans).await? }))
}

/// How many of the matching spans took how long.
#[utoipa::path(
    get,
    path = "/api/v1/distribution",
    params(ScopeParams, SpanParams),
    responses((status = OK, body = Distribution), (status = "default", body = ApiError))
)]
pub(super) async fn distribution(Reader(querier): Reader, mut params: Params) -> Result<Json<Distribution>> {
    let spans = params.spans(querier.lake.now())?.into();
    params.finish()?;
    Ok(Json(querier.distribution(spans).await?))
}

/// The matching spans, counted by time and duration.
#[utoipa::path(
    get,
    path = "/api/v1/heatmap",
    params(ScopeParams, SpanParams, HeatmapParams),
    responses((status = OK, body = Heatmap), (status = "default", body = ApiError))
)]
pub(super) async fn heatmap(Reader(querier): Reader, mut params: Params) -> Result<Json<Heatmap>> {
    let spans: Spans = params.spans(querier.lake.now())?.into();
    let whole_minutes = ceil_to((spans.range.to - spans.range.from) / HEATMAP_COLUMNS, MINUTE).max(MINUTE);
    let step = params.duration("step")?.unwrap_or(whole_minutes);
    params.finish()?;
    Ok(Json(querier.heatmap(spans, step).await?))
}

/// The attribute values that set the selected spans apart from the other matching spans, from a sample of each.
#[utoipa::path(
    get,
    path = "/api/v1/differences",
    params(ScopeParams, SpanParams, SelectedRangeParams, SelectedSpanParams),
    responses((status = OK, body = Differences), (status = "default", body = ApiError))
)]
pub(super) async fn differences(Reader(querier): Reader, mut params: Params) -> Result<Json<Differences>> {
    let now = querier.lake.now();
    let spans: Spans = params.spans(now)?.into();
    let from = params.instant("selected_from", now)?.unwrap_or(spans.range.from);
    let to = params.instant("selected_to", now)?.unwrap_or(spans.range.to);
    let filter = params.prefixed("selected_", Params::span_filters)?;
    params.finish()?;
    Ok(Json(querier.differences(&spans, &Spans { range: TimeRange::new(from, to), filter }).await?))
}

/// Who calls the matching spans, where their time goes and what fails with them, from a sample of their traces.
#[utoipa::path(
    get,
    path = "/api/v1/neighbours",
    params(ScopeParams, SpanParams),
    responses((status = OK, body = Neighbours), (status = "default", body = ApiError))
)]
pub(super) async fn neighbours(Reader(querier): Reader, mut params: Params) -> Result<Json<Neighbours>> {
    let spans = params.spans(querier.lake.now())?.into();
    params.finish()?;
    Ok(Json(querier.neighbours(&spans).await?))
}

/// A trace as a tree without attributes, with its critical path, missing parents and repeated statements.
#[utoipa::path(
    get,
    path = "/api/v1/traces/{id}/waterfall",
    params(("id" = String, Path, description = "The trace id in hex; leading zeros may be left out")),
    responses((status = OK, body = Waterfall), (status = "default", body = ApiError))
)]
pub(super) async fn waterfall(
    Reader(querier): Reader,
    IdInPath(id): IdInPath,
    params: Params,
) -> Result<Json<Waterfall>> {
    params.finish()?;
    querier.waterfall(id).await?.map(Json).ok_or_else(|| no_such_trace(id))
}
