//! `GET /api/v0/traces/{id}`: a flat list of spans, each with its resource and scope.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use axum::Json;
use axum::response::{IntoResponse, Response};
use itertools::Itertools;
use jiff::Timestamp;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use spanlake_model::otlp::{self, AnyValue, KINDS, KeyValue, STATUSES, Value, plain_json};
use spanlake_model::time::timestamp;
use spanlake_model::{Nanos, Origin, SpanId, SpanRecord, TraceId};
use spanlake_query::Traces;

use crate::error::Result;
use crate::reader::Reader;
use crate::trace::{IdInPath, existing_trace};

#[derive(Serialize)]
struct Trace<'a> {
    spans: Vec<Span<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Span<'a> {
    trace_id: TraceId,
    span_id: SpanId,
    trace_state: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent_span_id: Option<SpanId>,
    name: &'a str,
    kind: Cow<'a, str>,
    start_time: Timestamp,
    end_time: Timestamp,
    #[serde(flatten)]
    attributes: Attributes<'a>,
    events: Vec<Event<'a>>,
    dropped_events_count: u32,
    links: Vec<Link<'a>>,
    dropped_links_count: u32,
    status: Status<'a>,
    resource: &'a RawValue,
    scope: &'a RawValue,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Attributes<'a> {
    attributes: Vec<Attribute<'a>>,
    dropped_attributes_count: u32,
}

#[derive(Serialize)]
struct Attribute<'a> {
    key: &'a str,
    value: Typed<'a>,
}

struct Typed<'a>(Option<&'a AnyValue>);

#[derive(Serialize)]
struct Event<'a> {
    time: Timestamp,
    name: &'a str,
    #[serde(flatten)]
    attributes: Attributes<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Link<'a> {
    trace_id: String,
    span_id: String,
    trace_state: &'a str,
    #[serde(flatten)]
    attributes: Attributes<'a>,
}

#[derive(Serialize)]
struct Status<'a> {
    message: &'a str,
    code: Cow<'a, str>,
}

#[derive(Serialize)]
struct Scope<'a> {
    name: &'a str,
    version: &'a str,
    #[serde(flatten)]
    attributes: Attributes<'a>,
}

pub(super) async fn trace(Reader(querier): Reader, IdInPath(id): IdInPath) -> Result<Response> {
    let Traces { spans, warnings } = existing_trace(&querier, id).await?;
    let distinct = spans.iter().map(|record| &record.origin).unique_by(|origin| Arc::as_ptr(origin));
    let origins: HashMap<_, _> = distinct.map(|origin| (Arc::as_ptr(origin), encode(origin))).collect();
    let spans = spans.iter().map(|record| span(record, &origins[&Arc::as_ptr(&record.origin)])).collect();
    Ok(Json(Trace { spans, warnings }).into_response())
}

/// The resource and the scope, written once for all the spans that repeat them.
fn encode(Origin { resource, scope, .. }: &Origin) -> [Box<RawValue>; 2] {
    let (name, version) = (&scope.name, &scope.version);
    let scope = Scope { name, version, attributes: attributes(&scope.attributes, scope.dropped_attributes_count) };
    [to_raw_value(&attributes(&resource.attributes, resource.dropped_attributes_count)), to_raw_value(&scope)]
        .map(|json| json.expect("every key is a string"))
}

fn span<'a>(record: &'a SpanRecord, [resource, scope]: &'a [Box<RawValue>; 2]) -> Span<'a> {
    let (span, time) = (&record.span, |nanos: u64| timestamp(nanos.try_into().unwrap_or(Nanos::MAX)));
    let event = |event: &'a otlp::Event| Event {
        time: time(event.time_unix_nano),
        name: &event.name,
        attributes: attributes(&event.attributes, event.dropped_attributes_count),
    };
    let link = |link: &'a otlp::Link| Link {
        trace_id: hex::encode(&link.trace_id),
        span_id: hex::encode(&link.span_id),
        trace_state: &link.trace_state,
        attributes: attributes(&link.attributes, link.dropped_attributes_count),
    };
    let message = span.status.as_ref().map_or("", |status| &status.message);
    Span {
        trace_id: record.trace_id(),
        span_id: record.span_id(),
        trace_state: &span.trace_state,
        parent_span_id: record.parent_id(),
        name: &span.name,
        kind: KINDS.name(span.kind),
        start_time: time(span.start_time_unix_nano),
        end_time: time(span.end_time_unix_nano),
        attributes: attributes(&span.attributes, span.dropped_attributes_count),
        events: span.events.iter().map(event).collect(),
        dropped_events_count: span.dropped_events_count,
        links: span.links.iter().map(link).collect(),
        dropped_links_count: span.dropped_links_count,
        status: Status { message, code: STATUSES.name(record.status_code()) },
        resource,
        scope,
    }
}

fn attributes(list: &[KeyValue], dropped_attributes_count: u32) -> Attributes<'_> {
    let attributes = list.iter().map(|pair| Attribute { key: &pair.key, value: Typed(pair.value.as_ref()) }).collect();
    Attributes { attributes, dropped_attributes_count }
}

impl Serialize for Typed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        fn typed<S: Serializer>(
            serializer: S,
            kind: &str,
            key: &str,
            value: impl Serialize,
        ) -> Result<S::Ok, S::Error> {
            let mut object = serializer.serialize_map(Some(2))?;
            object.serialize_entry("valueType", kind)?;
            object.serialize_entry(key, &value)?;
            object.end()
        }
        match self.0.and_then(|value| value.value.as_ref()) {
            Some(Value::StringValue(text)) => typed(serializer, "string", "stringValue", text),
            Some(Value::BoolValue(flag)) => typed(serializer, "bool", "boolValue", flag),
            Some(Value::IntValue(int)) => typed(serializer, "int", "intValue", int),
            Some(Value::DoubleValue(double)) if double.is_finite() => {
                typed(serializer, "double", "doubleValue", double)
            }
            // JSON has no number for it, and the client takes nothing else as a double.
            Some(Value::DoubleValue(_)) => typed(serializer, "string", "stringValue", plain_json(self.0)),
            Some(Value::BytesValue(_)) => typed(serializer, "bytes", "bytesValue", plain_json(self.0)),
            Some(Value::ArrayValue(array)) => {
                typed(serializer, "array", "arrayValue", array.values.iter().map(Some).map(Typed).collect_vec())
            }
            Some(Value::KvlistValue(map)) => {
                let entries = map.values.iter().map(|entry| (&entry.key, Typed(entry.value.as_ref())));
                typed(serializer, "kvlist", "kvlistValue", entries.collect::<BTreeMap<_, _>>())
            }
            Some(Value::StringValueStrindex(_)) | None => serializer.collect_map([("valueType", "empty")]),
        }
    }
}
