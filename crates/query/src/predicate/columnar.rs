//! Evaluates predicates on Arrow columns, looking at each distinct text once.

use std::cmp::Ordering::{Equal, Greater, Less};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;
use arrow::datatypes::Int32Type;
use itertools::Itertools;
use spanlake_model::batch::{Columns, Entries, Texts, optional};
use spanlake_model::otlp::{self, AnyValue, Link, Value};
use spanlake_model::typed_json::read::Document;
use spanlake_model::{Nanos, Scalar, SpanId, TimeRange};

use super::{Field, Predicate, Scope, Test};

impl Field {
    /// The columns that hold it.
    pub fn columns(&self) -> Vec<&'static str> {
        let only = match self {
            Self::Attribute(Scope::Span, _) => return vec!["string_attributes", "int_attributes", "json_attributes"],
            Self::Dimension(dimension) => dimension.column(),
            Self::Duration => "duration_ns",
            Self::TraceId => "trace_id",
            Self::SpanId => "span_id",
            Self::ParentId => "parent_span_id",
            Self::StatusMessage => "status_message",
            Self::Attribute(Scope::Resource, _) => "resource",
            Self::Attribute(Scope::Instrumentation, _) | Self::InstrumentationName | Self::InstrumentationVersion => {
                "scope"
            }
            Self::Attribute(Scope::Event, _) | Self::EventName => "events",
            Self::Attribute(Scope::Link, _) | Self::LinkTraceId | Self::LinkSpanId => "links",
        };
        vec![only]
    }

    /// The column to group `batch` by, which [`spanlake_model::batch::text_at`] reads. An attribute that is a
    /// string is its own text, and any other is typed JSON.
    pub fn as_key(&self, batch: &RecordBatch) -> ArrayRef {
        match self {
            Self::Attribute(Scope::Resource, key) => resource_texts(batch, key),
            Self::Attribute(_, key) => span_texts(batch, key),
            plain => batch.array(plain.columns()[0]).clone(),
        }
    }
}

impl Predicate {
    /// The columns that [`Self::evaluate`] needs.
    pub fn columns(&self) -> Vec<&'static str> {
        self.tests().into_iter().flat_map(|(field, _)| field.columns()).unique().collect()
    }

    /// Which rows of `batch` meet the predicate.
    pub fn evaluate(&self, batch: &RecordBatch) -> BooleanBuffer {
        let rows = batch.num_rows();
        match self {
            Self::All(parts) => {
                parts.iter().fold(BooleanBuffer::new_set(rows), |all, part| &all & &part.evaluate(batch))
            }
            Self::Any(parts) => {
                parts.iter().fold(BooleanBuffer::new_unset(rows), |any, part| &any | &part.evaluate(batch))
            }
            Self::Not(inner) => !&inner.evaluate(batch),
            Self::Test(field, test) => passes(batch, field, test),
        }
    }
}

/// Which rows of `batch`, which has the field's columns, pass `test`.
fn passes(batch: &RecordBatch, field: &Field, test: &Test) -> BooleanBuffer {
    let text = |text: &str| test.accepts(&text.into());
    let value = |value: &AnyValue| {
        matches!(test, Test::Exists) || Scalar::elements(value).any(|element| test.accepts(&element))
    };
    let column = field.columns()[0];
    let by_text = |judge: &dyn Fn(&str) -> bool| {
        let mut verdicts = Verdicts::new(batch.texts(column), judge);
        match verdicts.texts.values.len() {
            // As most row groups have one service.
            1 if verdicts.texts.codes.null_count() == 0 && batch.num_rows() > 0 => {
                let verdict = verdicts.at(0);
                each(batch, |_| verdict)
            }
            _ => each(batch, |row| verdicts.at(row)),
        }
    };
    let by_json = |judge: &dyn Fn(Document) -> bool| by_text(&|json| Document::parse(json).is_ok_and(judge));
    let by_link = |judge: &dyn Fn(&Link) -> bool| by_json(&|links| links.links().iter().any(judge));
    let by_event = |member, judge: &dyn Fn(&str) -> bool| {
        let events = batch.entries(column);
        let mut verdicts = Verdicts::new(events.texts(member), judge);
        each(batch, |row| events.of_row(row).any(|at| verdicts.at(at)))
    };
    let has = |document: Document, key| document.attribute(key).as_ref().is_some_and(value);

    match field {
        Field::Dimension(_) if let Some(flags) = batch.array(column).as_boolean_opt() => {
            let verdicts = [text("false"), text("true")];
            each(batch, |row| verdicts[usize::from(flags.value(row))])
        }
        Field::Dimension(_) => by_text(&text),
        Field::Duration => {
            let durations = batch.ints(column).values();
            match test {
                Test::Compare(operator, Scalar::Int(bound)) => {
                    let verdicts = [Less, Equal, Greater].map(|order| operator.accepts(order));
                    each(batch, |row| verdicts[(durations[row].cmp(bound) as i8 + 1) as usize])
                }
                _ => each(batch, |row| test.accepts(&durations[row].into())),
            }
        }
        Field::TraceId => each(batch, |row| text(&batch.trace_ids().at(row).to_string())),
        Field::SpanId | Field::ParentId => {
            let ids = batch.ints(column);
            each(batch, |row| optional(ids, row).is_some_and(|id| text(&SpanId(id).to_string())))
        }
        Field::StatusMessage => {
            let (messages, when_absent) = (batch.texts(column), text(""));
            &by_text(&text) | &each(batch, |row| when_absent && messages.codes.is_null(row))
        }
        Field::InstrumentationName => by_json(&|scope| text(&scope.scope().name)),
        Field::InstrumentationVersion => by_json(&|scope| text(&scope.scope().version)),
        Field::EventName => by_event(1, &text),
        Field::LinkTraceId => by_link(&|link| text(&hex::encode(&link.trace_id))),
        Field::LinkSpanId => by_link(&|link| text(&hex::encode(&link.span_id))),
        Field::Attribute(Scope::Resource | Scope::Instrumentation, key) => by_json(&|document| has(document, key)),
        Field::Attribute(Scope::Event, key) => {
            by_event(2, &|json| Document::parse(json).is_ok_and(|details| has(details, key)))
        }
        Field::Attribute(Scope::Link, key) => {
            by_link(&|link| otlp::attribute(&link.attributes, key).is_some_and(value))
        }
        Field::Attribute(Scope::Span, key) => {
            let [strings, ints, others] = span_attributes(batch);
            let json = |json: &str| Document::parse(json).is_ok_and(|document| value(&document.value()));
            let (mut of_strings, mut of_others) =
                (Verdicts::new(strings.texts(1), &text), Verdicts::new(others.texts(1), &json));
            let mut passing = vec![false; batch.num_rows()];
            for_key(strings, key, |row, at| passing[row] = of_strings.at(at));
            for_key(ints, key, |row, at| passing[row] = test.accepts(&ints.ints(1).value(at).into()));
            for_key(others, key, |row, at| passing[row] = of_others.at(at));
            passing.into()
        }
    }
}

fn each(batch: &RecordBatch, passes: impl FnMut(usize) -> bool) -> BooleanBuffer {
    BooleanBuffer::collect_bool(batch.num_rows(), passes)
}

/// Which of `starts` lie in `range`.
pub fn starting_in(range: TimeRange, starts: &[Nanos]) -> BooleanBuffer {
    BooleanBuffer::collect_bool(starts.len(), |row| range.contains(starts[row]))
}

fn resource_texts(batch: &RecordBatch, key: &str) -> ArrayRef {
    let resources = batch.texts("resource");
    let text_of = |json| match Document::parse(json).ok()?.attribute(key)?.value {
        Some(Value::StringValue(text)) => Some(text),
        _ => Some(serde_json::from_str::<serde_json::Value>(json).ok()?["attributes"][key].to_string()),
    };
    let texts: Vec<_> = resources.values.iter().map(|json| json.and_then(text_of)).collect();
    let of_resources: DictionaryArray<Int32Type> = texts.iter().map(Option::as_deref).collect();
    take(&of_resources, resources.codes, None).expect("each code is that of a resource")
}

fn span_texts(batch: &RecordBatch, key: &str) -> ArrayRef {
    let [strings, ints, others] = span_attributes(batch);
    let mut texts = vec![None::<std::borrow::Cow<str>>; batch.num_rows()];
    for map in [strings, others] {
        let values = map.texts(1);
        for_key(map, key, |row, at| texts[row] = Some(values.at(at).into()));
    }
    for_key(ints, key, |row, at| texts[row] = Some(ints.ints(1).value(at).to_string().into()));
    Arc::new(texts.iter().map(Option::as_deref).collect::<DictionaryArray<Int32Type>>())
}

fn span_attributes(batch: &RecordBatch) -> [Entries<'_>; 3] {
    ["string_attributes", "int_attributes", "json_attributes"].map(|name| batch.entries(name))
}

/// Visits the row and the place of each entry of `map` that has `key`.
fn for_key(map: Entries, key: &str, mut visit: impl FnMut(usize, usize)) {
    let keys = map.texts(0);
    let is_key: Vec<_> = keys.values.iter().map(|name| name == Some(key)).collect();
    if !is_key.contains(&true) {
        return;
    }
    let (codes, mut row) = (keys.codes.values(), 0);
    for at in map.all().filter(|at| is_key[codes[*at] as usize]) {
        while map.of_row(row).end <= at {
            row += 1;
        }
        visit(row, at);
    }
}

/// What `judge` says of each text in a column, worked out when first needed. A null fails.
struct Verdicts<'a> {
    texts: Texts<'a>,
    judge: &'a dyn Fn(&str) -> bool,
    known: Vec<Option<bool>>,
}

impl<'a> Verdicts<'a> {
    fn new(texts: Texts<'a>, judge: &'a dyn Fn(&str) -> bool) -> Self {
        Self { texts, judge, known: vec![None; texts.values.len()] }
    }

    #[inline]
    fn at(&mut self, row: usize) -> bool {
        self.texts
            .code(row)
            .is_some_and(|code| *self.known[code].get_or_insert_with(|| (self.judge)(self.texts.values.value(code))))
    }
}
