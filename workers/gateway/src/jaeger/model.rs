//! A trace in the model of Jaeger's legacy API.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;
use spanlake_model::otlp::{Event, KINDS, KeyValue, Link, STATUSES, StatusCode, Value, plain_json};
use spanlake_model::{Origin, SpanId, SpanRecord, TraceId};
use spanlake_query::lineage::{Claim, Flaw, lineage};

use super::MICROSECOND;

/// JavaScript rounds larger integers.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

#[derive(Serialize)]
pub(super) struct Trace<'a> {
    #[serde(rename = "traceID")]
    trace_id: TraceId,
    spans: Vec<Span<'a>>,
    processes: BTreeMap<String, Process<'a>>,
    warnings: Option<&'a [String]>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Span<'a> {
    #[serde(rename = "traceID")]
    trace_id: TraceId,
    #[serde(rename = "spanID")]
    span_id: SpanId,
    operation_name: &'a str,
    references: Vec<Reference>,
    start_time: i64,
    duration: i64,
    tags: Vec<Tag<'a>>,
    logs: Vec<Log<'a>>,
    #[serde(rename = "processID")]
    process_id: String,
    warnings: Option<Vec<String>>,
}

#[derive(Serialize)]
struct Reference {
    #[serde(rename = "refType")]
    kind: &'static str,
    #[serde(rename = "traceID")]
    trace_id: TraceId,
    #[serde(rename = "spanID")]
    span_id: SpanId,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Process<'a> {
    service_name: &'a str,
    tags: Vec<Tag<'a>>,
}

#[derive(Serialize)]
struct Log<'a> {
    timestamp: u64,
    fields: Vec<Tag<'a>>,
}

#[derive(Serialize)]
struct Tag<'a> {
    key: &'a str,
    r#type: &'static str,
    value: TagValue<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum TagValue<'a> {
    Text(Cow<'a, str>),
    Json(serde_json::Value),
}

impl<'a> Trace<'a> {
    /// `records` are those of one trace, by start.
    pub(super) fn new(records: &'a [SpanRecord], warnings: &'a [String]) -> Self {
        let claim = |record: &'a SpanRecord| Claim {
            id: record.span_id(),
            parent_id: record.parent_id(),
            kind: KINDS.0.get(record.span.kind as usize).unwrap_or(&""),
            service: record.service(),
        };
        let (parents, flaws) = lineage(&records.iter().map(claim).collect_vec());
        let ids = distinct_ids(records);
        let (process_ids, processes) = processes(records);
        let span = |(at, record): (usize, &'a SpanRecord)| {
            let (trace_id, is_cut_loose) = (record.trace_id(), flaws[at] == Some(Flaw::Cycle));
            let parent = parents[at].map(|parent| ids[parent]).or(record.parent_id().filter(|_| !is_cut_loose));
            let child_of = parent.map(|span_id| Reference { kind: "CHILD_OF", trace_id, span_id });
            let mut warnings = Vec::new();
            if ids[at] != record.span_id() {
                warnings.push(format!("it shares the id {} with another span", record.span_id()));
            }
            if is_cut_loose {
                warnings.push("it is its own ancestor".to_owned());
            }
            Span {
                trace_id,
                span_id: ids[at],
                operation_name: &record.span.name,
                references: child_of.into_iter().chain(record.span.links.iter().filter_map(follows_from)).collect(),
                start_time: record.start() / MICROSECOND,
                duration: record.duration() / MICROSECOND,
                tags: tags(record),
                logs: record.span.events.iter().map(log).collect(),
                process_id: process_ids[&Arc::as_ptr(&record.origin)].clone(),
                warnings: Some(warnings).filter(|warnings| !warnings.is_empty()),
            }
        };
        let spans = records.iter().enumerate().map(span).collect();
        let warnings = Some(warnings).filter(|warnings| !warnings.is_empty());
        Self { trace_id: records[0].trace_id(), spans, processes, warnings }
    }
}

/// Jaeger's clients know spans by id alone, so all but the first that share one get an unused id.
fn distinct_ids(records: &[SpanRecord]) -> Vec<SpanId> {
    let named: HashSet<_> =
        records.iter().flat_map(|record| record.parent_id().into_iter().chain([record.span_id()])).collect();
    let (mut unused, mut given) = ((1..).map(SpanId).filter(|id| !named.contains(id)), HashSet::new());
    let id = |own: SpanId| if given.insert(own) { Some(own) } else { unused.next() };
    records.iter().map(SpanRecord::span_id).filter_map(id).collect()
}

/// One process for each distinct resource, and the id of each origin's.
fn processes(records: &[SpanRecord]) -> (HashMap<*const Origin, String>, BTreeMap<String, Process<'_>>) {
    let (mut ids, mut by_resource, mut processes) = (HashMap::new(), HashMap::new(), BTreeMap::new());
    for origin in records.iter().map(|record| &record.origin).unique_by(|origin| Arc::as_ptr(origin)) {
        let id = by_resource.entry(prost::Message::encode_to_vec(&origin.resource)).or_insert_with(|| {
            let tags = origin.resource.attributes.iter().filter(|attribute| attribute.key != "service.name").map(tag);
            let id = format!("p{}", processes.len() + 1);
            processes.insert(id.clone(), Process { service_name: &origin.service, tags: tags.collect() });
            id
        });
        ids.insert(Arc::as_ptr(origin), id.clone());
    }
    (ids, processes)
}

fn follows_from(link: &Link) -> Option<Reference> {
    let (trace_id, span_id) = (TraceId::from_bytes(&link.trace_id)?, SpanId::from_bytes(&link.span_id)?);
    Some(Reference { kind: "FOLLOWS_FROM", trace_id, span_id })
}

fn log(event: &Event) -> Log<'_> {
    let name = (!event.name.is_empty()).then(|| text_tag("event", event.name.as_str()));
    let fields = name.into_iter().chain(event.attributes.iter().map(tag)).collect();
    Log { timestamp: event.time_unix_nano / MICROSECOND as u64, fields }
}

/// The span's attributes, and the fields that Jaeger's model has no place for.
fn tags(record: &SpanRecord) -> Vec<Tag<'_>> {
    let (SpanRecord { origin, span }, code) = (record, record.status_code());
    let fields: [(_, Cow<str>); 6] = [
        ("span.kind", if span.kind == 0 { "".into() } else { KINDS.name(span.kind) }),
        (
            "otel.status_code",
            if code == StatusCode::Unset as i32 { "".into() } else { STATUSES.name(code).to_uppercase().into() },
        ),
        ("otel.status_description", span.status.as_ref().map_or("", |status| &status.message).into()),
        ("otel.scope.name", origin.scope.name.as_str().into()),
        ("otel.scope.version", origin.scope.version.as_str().into()),
        ("w3c.tracestate", span.trace_state.as_str().into()),
    ];
    let failed = record.is_error().then(|| Tag { key: "error", r#type: "bool", value: TagValue::Json(true.into()) });
    let fields = fields.into_iter().filter(|(_, text)| !text.is_empty()).map(|(key, text)| text_tag(key, text));
    let attributes = span.attributes.iter().chain(&origin.scope.attributes);
    let attributes = attributes.filter(|attribute| failed.is_none() || attribute.key != "error").map(tag).collect_vec();
    attributes.into_iter().chain(fields).chain(failed).collect()
}

fn text_tag<'a>(key: &'a str, text: impl Into<Cow<'a, str>>) -> Tag<'a> {
    Tag { key, r#type: "string", value: TagValue::Text(text.into()) }
}

fn tag(KeyValue { key, value, .. }: &KeyValue) -> Tag<'_> {
    let json = || plain_json(value.as_ref());
    let (r#type, value) = match value.as_ref().and_then(|value| value.value.as_ref()) {
        Some(Value::StringValue(text)) => return text_tag(key, text),
        Some(Value::IntValue(int)) if int.unsigned_abs() > MAX_SAFE_INTEGER => ("int64", int.to_string().into()),
        Some(Value::IntValue(_)) => ("int64", json()),
        Some(Value::BoolValue(_)) => ("bool", json()),
        Some(Value::DoubleValue(double)) => (if double.is_finite() { "float64" } else { "string" }, json()),
        Some(Value::BytesValue(_)) => ("binary", json()),
        Some(Value::ArrayValue(_) | Value::KvlistValue(_)) => return text_tag(key, json().to_string()),
        Some(Value::StringValueStrindex(_)) | None => return text_tag(key, ""),
    };
    Tag { key, r#type, value: TagValue::Json(value) }
}
