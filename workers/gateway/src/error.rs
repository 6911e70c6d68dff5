//! The one place where a cause becomes an HTTP status.

use std::fmt::Display;

use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use serde::Serialize;
use spanlake_lake::Error as LakeError;
use spanlake_lake::tenant::Denied;
use spanlake_query::Error as QueryError;
use utoipa::ToSchema;

use crate::Gateway;

pub(crate) type Result<T, E = ApiError> = std::result::Result<T, E>;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct ApiError {
    #[serde(skip)]
    pub(crate) status: StatusCode,
    /// Names the parameter or the cause.
    #[serde(rename = "error")]
    pub(crate) message: String,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    pub(crate) fn parameter(name: &str, problem: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, format!("{name}: {problem}"))
    }

    pub(crate) fn missing(name: &str) -> Self {
        Self::parameter(name, "is required")
    }
}

pub(crate) async fn wrong_method(method: Method) -> ApiError {
    ApiError::new(StatusCode::METHOD_NOT_ALLOWED, format!("this path does not take {method}"))
}

/// Has `routes` write their errors in the shape that some API's clients expect.
pub(crate) fn with_error_body<B: IntoResponse + 'static>(
    routes: Router<Gateway>,
    body: fn(&ApiError) -> B,
) -> Router<Gateway> {
    routes.method_not_allowed_fallback(wrong_method).layer(map_response(move |mut response: Response| async move {
        let Some(error) = response.extensions_mut().remove::<ApiError>() else { return response };
        let (mut head, _) = response.into_parts();
        head.headers.remove(CONTENT_TYPE);
        head.headers.remove(CONTENT_LENGTH);
        (head, body(&error)).into_response()
    }))
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(&self)).into_response();
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, 1.into())),
            _ => None,
        };
        response.headers_mut().extend(advice);
        if self.status.is_server_error() {
            metrics::counter!("spanlake_failed_queries_total", "status" => self.status.as_str().to_owned())
                .increment(1);
            tracing::error!(error = self.message, "query failed");
        }
        response.extensions_mut().insert(self);
        response
    }
}

impl From<QueryError> for ApiError {
    fn from(error: QueryError) -> Self {
        let status = match &error {
            QueryError::Invalid(_) | QueryError::TooLarge(_) => StatusCode::BAD_REQUEST,
            QueryError::Busy => StatusCode::TOO_MANY_REQUESTS,
            QueryError::Lake(LakeError::Unavailable { .. }) => StatusCode::SERVICE_UNAVAILABLE,
            QueryError::Lake(_) | QueryError::Engine { .. } => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error)
    }
}

impl From<Denied> for ApiError {
    fn from(denied: Denied) -> Self {
        Self::new(denied.status(), denied)
    }
}
