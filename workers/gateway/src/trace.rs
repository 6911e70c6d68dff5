//! The trace that a path names.

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use spanlake_model::TraceId;
use spanlake_query::{Querier, Traces};

use crate::error::{ApiError, Result};
use crate::params::InPath;

/// The `{id}` of a route.
pub(crate) struct IdInPath(pub(crate) TraceId);

impl<S: Send + Sync> FromRequestParts<S> for IdInPath {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let InPath(text) = InPath::from_request_parts(parts, state).await?;
        text.parse().map(Self).map_err(|problem| ApiError::parameter("id", problem))
    }
}

pub(crate) async fn existing_trace(querier: &Querier, id: TraceId) -> Result<Traces> {
    let trace = querier.trace(id).await?;
    if trace.spans.is_empty() { Err(no_such_trace(id)) } else { Ok(trace) }
}

pub(crate) fn no_such_trace(id: TraceId) -> ApiError {
    ApiError::new(StatusCode::NOT_FOUND, format!("there is no trace {id}"))
}
