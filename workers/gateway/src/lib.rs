//! The read APIs and pages of spanlake. Each handler translates a request to a typed query, and its answer back.
//!
//! `api`, `jaeger`, `mackerel` and `tempo` are one API each, and none uses another. The rest is what they share.

mod api;
mod conditions;
mod error;
mod figures;
mod jaeger;
mod mackerel;
mod pages;
mod params;
mod reader;
mod tempo;
mod trace;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use spanlake_lake::tenant::Gate;
use spanlake_query::Queries;
use tower_http::CompressionLevel;
use tower_http::compression::CompressionLayer;
use tower_http::set_header::SetResponseHeaderLayer;

pub use self::api::openapi;
pub use self::api::overview::SpanLink;
use self::error::{ApiError, wrong_method};

/// Shorter than the default grace, so that no file is deleted under a query.
const LONGEST_QUERY: Duration = Duration::from_secs(5 * 60);
const MAX_BODY_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub struct Gateway {
    pub gate: Arc<Gate>,
    pub queries: Arc<Queries>,
    pub span_links: Arc<[SpanLink]>,
}

pub fn router(gateway: Gateway) -> Router {
    Router::new()
        .merge(api::router())
        .merge(pages::router())
        .nest("/jaeger", jaeger::router())
        .nest("/tempo", tempo::router())
        .nest("/api/v0", mackerel::router())
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "there is nothing at this path"))
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn(read_body_first))
        .layer(middleware::from_fn(limit_time))
        .layer(CompressionLayer::new().quality(CompressionLevel::Precise(2)))
        .layer(SetResponseHeaderLayer::if_not_present(CACHE_CONTROL, HeaderValue::from_static("no-store")))
        .layer(SetResponseHeaderLayer::overriding(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")))
        .with_state(gateway)
}

/// A reply that leaves its request's body unread closes the connection, and the client's next request with it.
async fn read_body_first(request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    match axum::body::to_bytes(body, MAX_BODY_BYTES).await {
        Ok(body) => next.run(Request::from_parts(head, body.into())).await,
        Err(cause) => {
            let message = format!("cannot read the body, which may have up to {} KiB: {cause}", MAX_BODY_BYTES >> 10);
            ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message).into_response()
        }
    }
}

async fn limit_time(request: Request, next: Next) -> Response {
    tokio::time::timeout(LONGEST_QUERY, next.run(request)).await.unwrap_or_else(|_| {
        let message = format!("the query ran past the limit of {}", humantime::format_duration(LONGEST_QUERY));
        ApiError::new(StatusCode::GATEWAY_TIMEOUT, message).into_response()
    })
}
