//! Appends spans to every column of the table.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryBuilder, Int64Array, Int64Builder, RecordBatch};
use arrow::compute::is_null;
use foldhash::HashMap;

use super::attributes::AttributeColumns;
use super::derived::{DerivedColumns, Facts};
use super::dictionary::spread;
use super::distinct::{Distinct, Numbering};
use super::events::EventColumn;
use super::origin::{OriginColumns, Origins};
use super::outline::{self, Outline};
use crate::Nanos;
use crate::request::Packed;
use crate::schema::SPANS;

pub(super) struct Numberings {
    outlines: Numbering,
    attributes: Numbering,
    events: Numbering,
}

impl Numberings {
    pub(super) fn new(requests: &[&Packed]) -> Self {
        Self {
            outlines: Numbering::new(requests.iter().map(|spans| &spans.outline_parts)),
            attributes: Numbering::new(requests.iter().map(|spans| &spans.attribute_parts)),
            events: Numbering::new(requests.iter().map(|spans| &spans.event_parts)),
        }
    }
}

/// The columns of one row group. What follows from an origin or an outline is made once for each, and spread at the end.
pub(super) struct SpanColumns<'a, 'o> {
    trace_id: BinaryBuilder,
    span_id: Vec<i64>,
    parent_span_id: Int64Builder,
    start: Vec<Nanos>,
    duration: Vec<Nanos>,
    invalid_end: Int64Builder,
    origins: OriginColumns<'a, 'o>,
    outlines: Distinct<'a, Outline<'a>>,
    outline_places: Vec<u32>,
    attributes: AttributeColumns<'a>,
    events: EventColumn<'a>,
    derived: DerivedColumns<'a>,
    facts: Facts<'a>,
}

impl<'a, 'o> SpanColumns<'a, 'o> {
    pub(super) fn new(
        origins: &'a Origins<'o>,
        numberings: &'a mut Numberings,
        sample_rate_attribute: Option<&'a str>,
        rows: usize,
    ) -> Self {
        Self {
            trace_id: BinaryBuilder::with_capacity(rows, rows * 16),
            span_id: Vec::with_capacity(rows),
            parent_span_id: Int64Builder::with_capacity(rows),
            start: Vec::with_capacity(rows),
            duration: Vec::with_capacity(rows),
            invalid_end: Int64Builder::with_capacity(rows),
            origins: OriginColumns::new(origins),
            outlines: Distinct::new(&mut numberings.outlines, 0),
            outline_places: Vec::with_capacity(rows),
            attributes: AttributeColumns::new(&mut numberings.attributes, sample_rate_attribute, rows),
            events: EventColumn::new(&mut numberings.events, rows),
            derived: DerivedColumns::default(),
            facts: Facts::default(),
        }
    }

    /// `spans` are those of the flush's `request`th request.
    pub(super) fn push(&mut self, request: u32, spans: &'a Packed, span: usize) {
        let (start, end) = (spans.starts[span], spans.ends[span]);
        let duration = Nanos::try_from(end).ok().map(|end| end - start).filter(|duration| *duration >= 0);
        self.trace_id.append_value(spans.trace_id(span));
        self.span_id.push(spans.span_ids[span]);
        self.parent_span_id.append_option(Some(spans.parent_ids[span]).filter(|id| *id != 0));
        self.start.push(start);
        self.duration.push(duration.unwrap_or(0));
        self.invalid_end.append_option(duration.is_none().then_some(end as i64));
        self.origins.push(request, spans, span);

        let outline = self.outlines.place(request, &spans.outline_parts, spans.outlines[span], Outline::parse);
        self.outline_places.push(outline);
        self.facts.clear();
        self.attributes.push(request, spans, span, &mut self.facts);
        self.events.push(request, spans, span, &mut self.facts);
        self.derived.push(&self.outlines.values[outline as usize], &self.facts);
    }

    pub(super) fn finish(mut self) -> RecordBatch {
        let numbers = |values: Vec<i64>| Arc::new(Int64Array::from(values)) as ArrayRef;
        let parent_span_id = self.parent_span_id.finish();
        let own: [(_, ArrayRef); _] = [
            ("trace_id", Arc::new(self.trace_id.finish())),
            ("span_id", numbers(self.span_id)),
            ("is_root", Arc::new(is_null(&parent_span_id).expect("any array can be tested for nulls"))),
            ("parent_span_id", Arc::new(parent_span_id)),
            ("start_ns", numbers(self.start)),
            ("duration_ns", numbers(self.duration)),
            ("invalid_end_ns", Arc::new(self.invalid_end.finish())),
            ("events", self.events.finish()),
        ];
        let outline_places = self.outline_places.into();
        let columns: HashMap<_, _> = (own.into_iter())
            .chain(self.origins.finish())
            .chain(
                outline::columns(&self.outlines.values).map(|(name, column)| (name, spread(&column, &outline_places))),
            )
            .chain(self.attributes.finish())
            .chain(self.derived.finish())
            .collect();
        let in_order = SPANS.columns.iter().map(|column| columns[column.name.as_str()].clone());
        RecordBatch::try_new(SPANS.arrow.clone(), in_order.collect()).expect("the builders follow the definition")
    }
}
