//! Stored rows, turned back into OTLP.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use arrow::array::RecordBatch;
use foldhash::HashMap;

use crate::batch::{Columns, Entries, optional};
use crate::otlp::{
    Event, InstrumentationScope, KINDS, KeyValue, Resource, ResourceSpans, STATUSES, ScopeSpans, Span, Status,
    StatusCode, Value, key_value,
};
use crate::schema::SPANS;
use crate::typed_json::read::{Document, Result};
use crate::{Nanos, SpanId, TraceId};

/// The resource and scope that many spans share.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    pub service: String,
    pub resource: Resource,
    pub resource_schema_url: String,
    pub scope: InstrumentationScope,
    pub scope_schema_url: String,
}

/// A span as it was sent. Its ids and its start are valid.
#[derive(Clone, Debug, PartialEq)]
pub struct SpanRecord {
    pub origin: Arc<Origin>,
    pub span: Span,
}

impl SpanRecord {
    pub fn service(&self) -> &str {
        &self.origin.service
    }

    pub fn trace_id(&self) -> TraceId {
        TraceId::from_bytes(&self.span.trace_id).expect("stored ids are valid")
    }

    pub fn span_id(&self) -> SpanId {
        SpanId::from_bytes(&self.span.span_id).expect("stored ids are valid")
    }

    pub fn parent_id(&self) -> Option<SpanId> {
        SpanId::from_bytes(&self.span.parent_span_id)
    }

    pub fn start(&self) -> Nanos {
        self.span.start_time_unix_nano as Nanos
    }

    /// Zero where the end is not valid, as in the table.
    pub fn duration(&self) -> Nanos {
        (self.span.end_time_unix_nano as Nanos).saturating_sub(self.start()).max(0)
    }

    pub fn status_code(&self) -> i32 {
        self.span.status.as_ref().map_or(0, |status| status.code)
    }

    pub fn is_error(&self) -> bool {
        self.status_code() == StatusCode::Error as i32
    }

    /// What makes two spans the same, in the order that a trace is given back in.
    pub fn identity(&self) -> impl Ord + use<'_> {
        (&self.span.trace_id, self.start(), &self.span.span_id, self.span.kind, self.service())
    }
}

/// Reads rows as [`SpanRecord`]s, parsing each distinct resource and scope once.
#[derive(Default)]
pub struct RecordReader {
    origins: HashMap<(String, String), Arc<Origin>>,
}

impl RecordReader {
    /// The columns that [`Self::read`] needs. Without `events` it gives spans that have none.
    pub fn columns() -> Vec<&'static str> {
        SPANS.columns.iter().filter(|column| !column.derived).map(|column| column.name.as_str()).collect()
    }

    pub fn read(&mut self, batch: &RecordBatch) -> Result<Vec<SpanRecord>> {
        let [service, resource, scope] = ["service", "resource", "scope"].map(|name| batch.texts(name));
        let [kind, name, status, status_message, trace_state, links, dropped] =
            ["kind", "name", "status", "status_message", "trace_state", "links", "dropped"]
                .map(|name| batch.texts(name));
        let [start, duration, invalid_end, span_id, parent_id, flags] =
            ["start_ns", "duration_ns", "invalid_end_ns", "span_id", "parent_span_id", "flags"]
                .map(|name| batch.ints(name));
        let [strings, ints, others] =
            ["string_attributes", "int_attributes", "json_attributes"].map(|name| batch.entries(name));
        let events = batch.column_by_name("events").map(|events| Entries::new(events));
        let trace_id = batch.trace_ids();

        let attributes = |row| -> Result<Vec<KeyValue>> {
            let string =
                |at| key_value(strings.texts(0).at(at), Value::StringValue(strings.texts(1).at(at).to_owned()));
            let int = |at| key_value(ints.texts(0).at(at), Value::IntValue(ints.ints(1).value(at)));
            let other = |at| {
                let value = Document::parse(others.texts(1).at(at))?.value();
                Ok(KeyValue { key: others.texts(0).at(at).to_owned(), value: Some(value), ..KeyValue::default() })
            };
            let scalars = strings.of_row(row).map(string).chain(ints.of_row(row).map(int));
            scalars.map(Ok).chain(others.of_row(row).map(other)).collect()
        };
        let event = |events: Entries, at, start: Nanos| {
            let details = Document::parse(events.texts(2).at(at))?;
            Ok(Event {
                time_unix_nano: start.wrapping_add(events.ints(0).value(at)) as u64,
                name: events.texts(1).at(at).to_owned(),
                attributes: details.attributes(),
                dropped_attributes_count: details.dropped_attributes(),
            })
        };

        let mut origins = HashMap::default();
        let record = |row| {
            let origin = match origins.entry((resource.code(row), scope.code(row))) {
                Entry::Occupied(known) => Arc::clone(known.get()),
                Entry::Vacant(new) => {
                    new.insert(self.origin(service.at(row), resource.at(row), scope.at(row))?).clone()
                }
            };
            let start = start.value(row);
            let dropped = Document::parse(dropped.get(row).unwrap_or("null"))?;
            let span = Span {
                trace_id: trace_id.at(row).0.to_vec(),
                span_id: span_id.value(row).to_be_bytes().to_vec(),
                parent_span_id: optional(parent_id, row).map(|id| id.to_be_bytes().to_vec()).unwrap_or_default(),
                trace_state: trace_state.at(row).to_owned(),
                flags: flags.value(row) as u32,
                name: name.at(row).to_owned(),
                kind: KINDS.number(kind.at(row)).unwrap_or_default(),
                start_time_unix_nano: start as u64,
                end_time_unix_nano: optional(invalid_end, row).unwrap_or(start + duration.value(row)) as u64,
                attributes: attributes(row)?,
                dropped_attributes_count: dropped.count("attributes"),
                events: events
                    .map_or(Ok(Vec::new()), |events| events.of_row(row).map(|at| event(events, at, start)).collect())?,
                dropped_events_count: dropped.count("events"),
                links: Document::parse(links.get(row).unwrap_or("null"))?.links(),
                dropped_links_count: dropped.count("links"),
                status: Some(Status {
                    code: STATUSES.number(status.at(row)).unwrap_or_default(),
                    message: status_message.at(row).to_owned(),
                }),
            };
            Ok(SpanRecord { origin, span })
        };
        (0..batch.num_rows()).map(record).collect()
    }

    fn origin(&mut self, service: &str, resource: &str, scope: &str) -> Result<Arc<Origin>> {
        let new = match self.origins.entry((resource.to_owned(), scope.to_owned())) {
            Entry::Occupied(known) => return Ok(known.get().clone()),
            Entry::Vacant(new) => new,
        };
        let (resource, scope) = (Document::parse(resource)?, Document::parse(scope)?);
        let origin = Origin {
            service: service.to_owned(),
            resource: resource.resource(),
            resource_schema_url: resource.schema_url(),
            scope: scope.scope(),
            scope_schema_url: scope.schema_url(),
        };
        Ok(new.insert(Arc::new(origin)).clone())
    }
}

/// Groups spans under their resources and scopes, in the order that those first appear.
pub fn records_to_otlp(records: Vec<SpanRecord>) -> Vec<ResourceSpans> {
    let mut groups: Vec<ResourceSpans> = Vec::new();
    let mut resource_places = HashMap::default();
    // Holding each origin keeps its address from being reused.
    let mut places: HashMap<*const Origin, (usize, usize, Arc<Origin>)> = HashMap::default();
    for SpanRecord { origin, span } in records {
        let (resource, scope, _) = *places.entry(Arc::as_ptr(&origin)).or_insert_with(|| {
            let key = (prost::Message::encode_to_vec(&origin.resource), origin.resource_schema_url.clone());
            let resource = *resource_places.entry(key).or_insert_with(|| {
                let (resource, schema_url) = (Some(origin.resource.clone()), origin.resource_schema_url.clone());
                groups.push(ResourceSpans { resource, schema_url, scope_spans: Vec::new() });
                groups.len() - 1
            });
            let (scope, schema_url) = (Some(origin.scope.clone()), origin.scope_schema_url.clone());
            groups[resource].scope_spans.push(ScopeSpans { scope, schema_url, spans: Vec::new() });
            (resource, groups[resource].scope_spans.len() - 1, origin)
        });
        groups[resource].scope_spans[scope].spans.push(span);
    }
    groups
}
