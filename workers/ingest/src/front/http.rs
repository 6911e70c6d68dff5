//! OTLP/HTTP: `POST /v1/traces`, answered in the encoding of the request.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::header::{self, CONTENT_ENCODING, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, Method};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use prost::Message;
use serde_json::json;
use spanlake_model::compression::Compression;
use spanlake_model::otlp::ExportTraceServiceResponse;
use spanlake_model::request::MAX_REQUEST_BYTES;
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use super::failure::{Failure, RETRY_AFTER};
use super::{Encoding, Front, Upload, body};

const PROTOBUF: &str = "application/x-protobuf";
const JSON: &str = "application/json";

impl Front {
    pub fn http_router(self: &Arc<Self>) -> Router {
        let allowed = self.gate.cors_origins().to_vec();
        let cors = CorsLayer::new()
            .allow_origin(AllowOrigin::predicate(move |origin, _| allowed.iter().any(|allowed| origin == allowed)))
            // `navigator.sendBeacon` always sends as if it had credentials, and is blocked without this.
            .allow_credentials(true)
            .allow_methods([Method::POST])
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers([header::RETRY_AFTER])
            .max_age(Duration::from_hours(2));
        Router::new().route("/v1/traces", post(handle).layer(cors)).with_state(self.clone())
    }
}

async fn handle(State(front): State<Arc<Front>>, request: Request) -> Response {
    let (request, mut body) = request.into_parts();
    // Whoever sends another type is more likely a person than an SDK, and can read JSON.
    let encoding = encoding_of(&request.headers).unwrap_or(Encoding::Json);
    match export(&front, &request, &mut body).await {
        Ok(response) => success(encoding, response),
        Err(failure) => {
            front.record(&failure);
            body::discard(body).await;
            refusal(encoding, &failure)
        }
    }
}

async fn export(front: &Front, request: &Parts, body: &mut Body) -> Result<ExportTraceServiceResponse, Failure> {
    let tenant = front.admit(request).await?;
    let encoding = encoding_of(&request.headers)?;
    let compression = compression_of(&request.headers, CONTENT_ENCODING)?;
    let declared = body.size_hint().exact().map(|len| len as usize);
    let mut memory = front.memory.reservation(&tenant.name);
    let chunks = body::read(body, MAX_REQUEST_BYTES, &mut memory, |_| declared).await?;
    front.export(&tenant, Upload { chunks, compression, encoding, memory }).await
}

fn encoding_of(headers: &HeaderMap) -> Result<Encoding, Failure> {
    let content_type = text_of(headers, CONTENT_TYPE);
    match content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase().as_str() {
        PROTOBUF | "application/protobuf" => Ok(Encoding::Protobuf),
        JSON => Ok(Encoding::Json),
        _ => Err(Failure::ContentType(content_type)),
    }
}

pub(super) fn compression_of(headers: &HeaderMap, header: HeaderName) -> Result<Compression, Failure> {
    let name = text_of(headers, header);
    Compression::named(&name).ok_or(Failure::Compression(name))
}

/// Short enough to quote in an error.
fn text_of(headers: &HeaderMap, header: HeaderName) -> String {
    headers
        .get(header)
        .map(|value| String::from_utf8_lossy(value.as_bytes()).chars().take(100).collect())
        .unwrap_or_default()
}

fn success(encoding: Encoding, response: ExportTraceServiceResponse) -> Response {
    reply(encoding, &response, || match &response.partial_success {
        Some(partial) => json!({"partialSuccess": {
            "rejectedSpans": partial.rejected_spans.to_string(),
            "errorMessage": partial.error_message,
        }}),
        None => json!({}),
    })
}

fn refusal(encoding: Encoding, failure: &Failure) -> Response {
    let status = tonic_types::Status { code: failure.code().into(), message: failure.to_string(), details: vec![] };
    let retry_after = failure.is_retryable().then(|| [(header::RETRY_AFTER, RETRY_AFTER.as_secs())]);
    let body = reply(encoding, &status, || json!({"code": status.code, "message": status.message}));
    (failure.status(), retry_after, body).into_response()
}

fn reply(encoding: Encoding, message: &impl Message, as_json: impl FnOnce() -> serde_json::Value) -> Response {
    match encoding {
        Encoding::Protobuf => ([(CONTENT_TYPE, PROTOBUF)], message.encode_to_vec()).into_response(),
        Encoding::Json => ([(CONTENT_TYPE, JSON)], as_json().to_string()).into_response(),
    }
}
