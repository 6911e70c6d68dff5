//! `GET /api/v1/traces/{id}`

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use spanlake_model::otlp_json::{Style, serializable};
use spanlake_model::records_to_otlp;
use spanlake_query::Traces;

use crate::error::{ApiError, Result};
use crate::params::Params;
use crate::reader::Reader;
use crate::trace::{IdInPath, existing_trace};

#[derive(Serialize)]
struct Trace<T> {
    #[serde(rename = "resourceSpans")]
    resource_spans: T,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

/// A whole trace as OTLP/JSON, from any day.
#[utoipa::path(
    get,
    path = "/api/v1/traces/{id}",
    params(("id" = String, Path, description = "The trace id in hex; leading zeros may be left out")),
    responses(
        (status = OK, body = Object, description = "`resourceSpans`. If spans may be absent, also `truncated` and `warnings`."),
        (status = "default", body = ApiError)
    )
)]
pub(super) async fn trace(Reader(querier): Reader, IdInPath(id): IdInPath, params: Params) -> Result<Response> {
    params.finish()?;
    let Traces { spans, warnings } = existing_trace(&querier, id).await?;
    let otlp = records_to_otlp(spans);
    let reply = Trace { resource_spans: serializable(&otlp, Style::Otlp), truncated: !warnings.is_empty(), warnings };
    Ok(Json(reply).into_response())
}
