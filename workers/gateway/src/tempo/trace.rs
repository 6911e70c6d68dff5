//! A trace by id, as JSON or protobuf. `start` and `end` are hints, which the trace index has no need of.

use axum::Json;
use axum::http::HeaderMap;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use spanlake_model::columns::UNKNOWN_SERVICE;
use spanlake_model::otlp::{ResourceSpans, TracesData, Value, key_value};
use spanlake_model::otlp_json::{Style, serializable};
use spanlake_model::{SpanRecord, records_to_otlp};
use spanlake_query::Traces;

use super::Partial;
use crate::error::Result;
use crate::reader::Reader;
use crate::trace::{IdInPath, existing_trace};

const PROTOBUF: &str = "application/protobuf";

#[derive(Serialize)]
struct Batches<T> {
    batches: T,
}

#[derive(Serialize)]
struct JsonReply<T> {
    trace: Otlp<T>,
    #[serde(flatten)]
    partial: Option<Partial>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Otlp<T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_spans: Option<T>,
}

#[derive(prost::Message)]
struct ProtobufReply {
    #[prost(message, optional, tag = "1")]
    trace: Option<TracesData>,
    /// On the wire, an enum whose value 1 is `PARTIAL`.
    #[prost(bool, tag = "3")]
    is_partial: bool,
    #[prost(string, tag = "4")]
    message: String,
}

pub(super) async fn v1(Reader(querier): Reader, IdInPath(id): IdInPath, headers: HeaderMap) -> Result<Response> {
    let resource_spans = otlp(existing_trace(&querier, id).await?.spans);
    Ok(match wants_protobuf(&headers) {
        true => protobuf(TracesData { resource_spans }),
        false => Json(Batches { batches: serializable(&resource_spans, Style::Protobuf) }).into_response(),
    })
}

/// A trace that is not there is an empty one: Grafana takes 404 to mean that the route is missing.
pub(super) async fn v2(Reader(querier): Reader, IdInPath(id): IdInPath, headers: HeaderMap) -> Result<Response> {
    let Traces { spans, warnings } = querier.trace(id).await?;
    let (resource_spans, partial) = (otlp(spans), Partial::of(&warnings));
    if wants_protobuf(&headers) {
        let (is_partial, message) = (partial.is_some(), partial.map(|partial| partial.message).unwrap_or_default());
        return Ok(protobuf(ProtobufReply { trace: Some(TracesData { resource_spans }), is_partial, message }));
    }
    let resource_spans = (!resource_spans.is_empty()).then(|| serializable(&resource_spans, Style::Protobuf));
    Ok(Json(JsonReply { trace: Otlp { resource_spans }, partial }).into_response())
}

/// Grafana drops the spans of a resource that has no attributes.
fn otlp(spans: Vec<SpanRecord>) -> Vec<ResourceSpans> {
    let mut groups = records_to_otlp(spans);
    for resource in groups.iter_mut().flat_map(|group| &mut group.resource).filter(|own| own.attributes.is_empty()) {
        resource.attributes.push(key_value("service.name", Value::StringValue(UNKNOWN_SERVICE.to_owned())));
    }
    groups
}

fn wants_protobuf(headers: &HeaderMap) -> bool {
    headers.get_all(ACCEPT).iter().any(|accepted| accepted.to_str().is_ok_and(|accepted| accepted.contains(PROTOBUF)))
}

fn protobuf(message: impl prost::Message) -> Response {
    ([(CONTENT_TYPE, PROTOBUF)], message.encode_to_vec()).into_response()
}
