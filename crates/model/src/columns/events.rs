//! Builds the column of events.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, ListArray};
use arrow::datatypes::DataType;

use super::attributes::{offsets, struct_of};
use super::derived::Facts;
use super::dictionary::{copy_text, spread, text_column};
use super::distinct::{Distinct, Numbering};
use crate::Nanos;
use crate::request::Packed;
use crate::schema::SPANS;
use crate::typed_json::write;
use crate::wire::bytes_field;

struct Event<'a> {
    name: &'a [u8],
    part: &'a [u8],
}

pub(super) struct EventColumn<'a> {
    distinct: Distinct<'a, Event<'a>>,
    ends: Vec<i32>,
    offsets: Vec<Nanos>,
    places: Vec<u32>,
}

impl<'a> EventColumn<'a> {
    pub(super) fn new(numbering: &'a mut Numbering, rows: usize) -> Self {
        Self { distinct: Distinct::new(numbering, 0), ends: Vec::with_capacity(rows), offsets: vec![], places: vec![] }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, request: u32, spans: &'a Packed, span: usize, facts: &mut Facts<'a>) {
        for (time, part) in spans.events_of(span) {
            let parse = |part| Event { name: bytes_field(part, 2), part };
            let place = self.distinct.place(request, &spans.event_parts, part, parse);
            if let Event { name: b"exception", part } = self.distinct.values[place as usize] {
                facts.exception = part;
            }
            self.offsets.push((time as Nanos).wrapping_sub(spans.starts[span]));
            self.places.push(place);
        }
        self.ends.push(self.places.len() as i32);
    }

    pub(super) fn finish(self) -> ArrayRef {
        let DataType::List(element) = SPANS.data_type("events") else { unreachable!("events are a list") };
        let (distinct, places) = (&self.distinct.values, self.places.into());
        let members = vec![
            Arc::new(Int64Array::from(self.offsets)),
            spread(&text_column(distinct.iter().map(|event| Some(event.name)), copy_text), &places),
            spread(&text_column(distinct.iter().map(|event| Some(event.part)), write::event_details), &places),
        ];
        let events = struct_of(element.data_type(), members);
        Arc::new(ListArray::new(element.clone(), offsets(self.ends), Arc::new(events), None))
    }
}
