//! One whole trace, and the values that its spans have for any attribute.

use std::cell::OnceCell;

use arrow::array::RecordBatch;
use spanlake_model::batch::{Columns, optional};
use spanlake_model::otlp::{self, AnyValue, Value};
use spanlake_model::typed_json::read::Document;
use spanlake_model::{Nanos, SpanId};

use super::Source;
use super::tree::Tree;
use crate::search::{Span, root_of};
use crate::{Field, Scope};

pub(super) struct Trace<'a> {
    pub(super) spans: &'a [Span<'a>],
    batches: &'a [RecordBatch],
    tree: OnceCell<Tree>,
    root: OnceCell<&'a Span<'a>>,
    duration: OnceCell<Nanos>,
}

impl<'a> Trace<'a> {
    pub(super) fn new(spans: &'a [Span<'a>], batches: &'a [RecordBatch]) -> Self {
        Self { spans, batches, tree: OnceCell::new(), root: OnceCell::new(), duration: OnceCell::new() }
    }

    pub(super) fn tree(&self) -> &Tree {
        self.tree.get_or_init(|| Tree::new(self.spans))
    }

    /// One value or none, except in events and links, where each gives its own.
    pub(super) fn values(&self, source: &Source, at: usize) -> Vec<AnyValue> {
        let (span, node) = (&self.spans[at], || &self.tree().nodes[at]);
        let batch = &self.batches[span.batch];
        // In a trace with several roots, each speaks for itself.
        let root = || if span.parent.is_none() { span } else { *self.root.get_or_init(|| root_of(self.spans)) };
        let only = match source {
            Source::Stored(_) | Source::Unscoped(_) => {
                let values = source.fields().into_iter().map(|field| stored_values(&field, batch, span.row));
                return values.into_iter().find(|values| !values.is_empty()).unwrap_or_default();
            }
            Source::EventTimeSinceStart => {
                let events = batch.entries("events");
                return events.of_row(span.row).map(|event| int(events.ints(0).value(event))).collect();
            }
            Source::TraceDuration => int(*self.duration.get_or_init(|| {
                self.spans.iter().map(|span| span.start + span.duration - self.spans[0].start).max().unwrap_or(0)
            })),
            Source::RootName => text(root().name),
            Source::RootService => text(root().service),
            Source::NestedSetLeft => int(node().left),
            Source::NestedSetRight => int(node().right),
            Source::NestedSetParent if span.parent.is_none() => int(-1),
            Source::NestedSetParent => int(node().parent.map_or(0, |parent| self.tree().nodes[parent].left)),
            Source::ChildCount => int(node().children.len() as i64),
        };
        vec![only]
    }

    /// The value that a result shows, and that spans are grouped by.
    pub(super) fn value(&self, source: &Source, at: usize) -> Option<AnyValue> {
        self.values(source, at).into_iter().next()
    }
}

pub(super) fn stored_values(field: &Field, batch: &RecordBatch, row: usize) -> Vec<AnyValue> {
    let column = field.columns()[0];
    let document = || Document::parse(batch.texts(column).get(row)?).ok();
    let links = || document().into_iter().flat_map(|links| links.links());
    let only = match field {
        Field::Dimension(_) => batch.texts(column).get(row).map(text),
        Field::StatusMessage => Some(text(batch.texts(column).at(row))),
        Field::Duration => Some(int(batch.ints(column).value(row))),
        Field::TraceId => Some(text(batch.trace_ids().at(row))),
        Field::SpanId | Field::ParentId => optional(batch.ints(column), row).map(|id| text(SpanId(id))),
        Field::InstrumentationName => document().map(|scope| text(scope.scope().name)),
        Field::InstrumentationVersion => document().map(|scope| text(scope.scope().version)),
        Field::Attribute(Scope::Resource | Scope::Instrumentation, key) => {
            document().and_then(|json| json.attribute(key))
        }
        Field::Attribute(Scope::Span, key) => span_attribute(batch, row, key),
        Field::LinkTraceId => return links().map(|link| text(hex::encode(link.trace_id))).collect(),
        Field::LinkSpanId => return links().map(|link| text(hex::encode(link.span_id))).collect(),
        Field::Attribute(Scope::Link, key) => {
            return links().filter_map(|link| otlp::attribute(&link.attributes, key).cloned()).collect();
        }
        Field::EventName => {
            let events = batch.entries(column);
            return events.of_row(row).map(|event| text(events.texts(1).at(event))).collect();
        }
        Field::Attribute(Scope::Event, key) => {
            let events = batch.entries(column);
            let value = |event| Document::parse(events.texts(2).at(event)).ok()?.attribute(key);
            return events.of_row(row).filter_map(value).collect();
        }
    };
    only.into_iter().collect()
}

fn span_attribute(batch: &RecordBatch, row: usize, key: &str) -> Option<AnyValue> {
    let find = |column| {
        let map = batch.entries(column);
        map.of_row(row).find(|at| map.texts(0).at(*at) == key).map(|at| (map, at))
    };
    if let Some((map, at)) = find("string_attributes") {
        return Some(text(map.texts(1).at(at)));
    }
    if let Some((map, at)) = find("int_attributes") {
        return Some(int(map.ints(1).value(at)));
    }
    let (map, at) = find("json_attributes")?;
    Some(Document::parse(map.texts(1).at(at)).ok()?.value())
}

pub(super) fn text(text: impl ToString) -> AnyValue {
    AnyValue { value: Some(Value::StringValue(text.to_string())) }
}

fn int(int: i64) -> AnyValue {
    AnyValue { value: Some(Value::IntValue(int)) }
}
