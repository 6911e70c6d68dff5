//! OTLP/gRPC, and the health check that load balancers call.
//!
//! A unary call is one length-prefixed message each way. It is unframed here and not by tonic's server, which reads
//! and inflates a message before a handler could reserve memory for it.

use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use bytes::Bytes;
use futures::stream;
use http_body_util::BodyExt;
use prost::Message;
use spanlake_model::compression::Compression;
use spanlake_model::otlp::ExportTraceServiceResponse;
use spanlake_model::request::MAX_REQUEST_BYTES;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic_types::{ErrorDetails, StatusExt};

use super::failure::{Failure, RETRY_AFTER};
use super::http::compression_of;
use super::{Encoding, Front, Upload, body};

/// A flag that says whether the message is compressed, and its length in four bytes.
const PREFIX_BYTES: usize = 5;
const GRPC_ENCODING: HeaderName = HeaderName::from_static("grpc-encoding");

impl Front {
    /// The health check fails from `stopping` on.
    pub fn grpc_router(self: &Arc<Self>, stopping: CancellationToken) -> Router {
        let check = async move |request: Body| {
            body::discard(request).await;
            health(&stopping)
        };
        let unknown = async |request: Body| {
            body::discard(request).await;
            Status::unimplemented("spanlake stores traces only").into_http::<Body>()
        };
        Router::new()
            .route("/opentelemetry.proto.collector.trace.v1.TraceService/Export", post(handle))
            .route("/grpc.health.v1.Health/Check", post(check))
            .fallback(unknown)
            .layer(map_response(async |response: Response| ([("grpc-accept-encoding", "gzip,zstd")], response)))
            .with_state(self.clone())
    }
}

async fn handle(State(front): State<Arc<Front>>, request: Request) -> Response {
    let (request, mut body) = request.into_parts();
    match export(&front, &request, &mut body).await {
        Ok(response) => success(&response.encode_to_vec()),
        Err(failure) => {
            front.record(&failure);
            body::discard(body).await;
            refusal(&failure).into_http()
        }
    }
}

async fn export(front: &Front, request: &Parts, body: &mut Body) -> Result<ExportTraceServiceResponse, Failure> {
    let tenant = front.admit(request).await?;
    let named = compression_of(&request.headers, GRPC_ENCODING)?;
    let mut memory = front.memory.reservation(&tenant.name);
    let mut chunks = body::read(body, PREFIX_BYTES + MAX_REQUEST_BYTES, &mut memory, frame_len).await?;
    let (len, prefix) = (chunks.iter().map(Bytes::len).sum(), take_prefix(&mut chunks));
    let compression = match prefix.first().filter(|_| frame_len(&prefix) == Some(len)) {
        Some(0) => Compression::None,
        Some(1) => named,
        _ => return Err(Failure::Framing),
    };
    front.export(&tenant, Upload { chunks, compression, encoding: Encoding::Protobuf, memory }).await
}

fn take_prefix(chunks: &mut [Bytes]) -> Vec<u8> {
    let mut prefix = Vec::new();
    for chunk in chunks {
        prefix.extend(chunk.split_to(chunk.len().min(PREFIX_BYTES - prefix.len())));
    }
    prefix
}

fn frame_len(frame: &[u8]) -> Option<usize> {
    let [_, len @ ..] = frame.first_chunk::<PREFIX_BYTES>()?;
    Some(PREFIX_BYTES + u32::from_be_bytes(*len) as usize)
}

fn health(stopping: &CancellationToken) -> Response {
    const STATUS_FIELD: u8 = 1 << 3;
    const SERVING: u8 = 1;
    const NOT_SERVING: u8 = 2;
    success(&[STATUS_FIELD, if stopping.is_cancelled() { NOT_SERVING } else { SERVING }])
}

fn success(message: &[u8]) -> Response {
    let frame = Bytes::from([&[0][..], &(message.len() as u32).to_be_bytes(), message].concat());
    let trailers = HeaderMap::from_iter([(Status::GRPC_STATUS, HeaderValue::from_static("0"))]);
    // A stream gets no Content-Length, at which a proxy could stop before the trailers.
    let data = Body::from_stream(stream::iter([Ok::<_, Infallible>(frame)]));
    let body = Body::new(data.with_trailers(ready(Some(Ok(trailers)))));
    ([(CONTENT_TYPE, "application/grpc")], body).into_response()
}

fn refusal(failure: &Failure) -> Status {
    let (code, message) = (failure.code(), failure.to_string());
    match failure.is_retryable() {
        true => Status::with_error_details(code, message, ErrorDetails::with_retry_info(Some(RETRY_AFTER))),
        false => Status::new(code, message),
    }
}
