//! Checked spans, with all that repeats among them stored once.
//!
//! They wait for their flush in this form, in memory and in the journal. It is a few times smaller than OTLP, and
//! whatever is worked out from a part is worked out once for all the spans that share it.

use prost::Message;

use super::parts::{Parts, cuts, range_of};
use crate::wire_writer::{close, open, put_bytes, put_fixed64, put_packed};
use crate::{Nanos, SpanId, TraceId};

const TRACE_ID_BYTES: usize = size_of::<TraceId>();

/// The fields up to `event_ends` have an element for each span. Each part is a piece of the OTLP that was sent.
#[derive(Clone, PartialEq, Message)]
pub struct Packed {
    #[prost(bytes = "vec", tag = "1")]
    pub(super) trace_ids: Vec<u8>,
    #[prost(sfixed64, repeated, tag = "2")]
    pub(crate) span_ids: Vec<i64>,
    /// Zero for a root.
    #[prost(sfixed64, repeated, tag = "3")]
    pub(crate) parent_ids: Vec<i64>,
    #[prost(sfixed64, repeated, tag = "4")]
    pub starts: Vec<Nanos>,
    #[prost(fixed64, repeated, tag = "5")]
    pub(crate) ends: Vec<u64>,
    /// As OTLP. The first span of a resource or a scope has that too.
    #[prost(fixed32, repeated, tag = "6")]
    pub(crate) sizes: Vec<u32>,
    #[prost(fixed32, repeated, tag = "7")]
    pub(crate) resources: Vec<u32>,
    #[prost(fixed32, repeated, tag = "8")]
    pub(crate) scopes: Vec<u32>,
    #[prost(fixed32, repeated, tag = "9")]
    pub(crate) outlines: Vec<u32>,
    /// Where the span's run of `attributes` ends.
    #[prost(fixed32, repeated, tag = "10")]
    pub(super) attribute_ends: Vec<u32>,
    /// Where its run of `events` and `event_times` ends.
    #[prost(fixed32, repeated, tag = "11")]
    pub(super) event_ends: Vec<u32>,
    #[prost(fixed32, repeated, tag = "12")]
    pub(super) attributes: Vec<u32>,
    #[prost(fixed32, repeated, tag = "13")]
    pub(super) events: Vec<u32>,
    #[prost(fixed64, repeated, tag = "14")]
    pub(super) event_times: Vec<u64>,
    /// Each a `ResourceSpans` without its scopes.
    #[prost(message, required, tag = "15")]
    pub(crate) resource_parts: Parts,
    /// Each a `ScopeSpans` without its spans.
    #[prost(message, required, tag = "16")]
    pub(crate) scope_parts: Parts,
    /// Each a `Span` without its ids, times, attributes and events.
    #[prost(message, required, tag = "17")]
    pub(crate) outline_parts: Parts,
    /// Each a `KeyValue`.
    #[prost(message, required, tag = "18")]
    pub(crate) attribute_parts: Parts,
    /// Each an `Event` without its time.
    #[prost(message, required, tag = "19")]
    pub(crate) event_parts: Parts,
}

impl Packed {
    /// Appends the fields before the parts as protobuf. They are ids, times and numbers, which hardly compress.
    pub fn write_numbers(&self, out: &mut Vec<u8>) {
        put_bytes(1, &self.trace_ids, out);
        for (field, values) in (2..).zip([&self.span_ids, &self.parent_ids, &self.starts]) {
            put_packed(field, values, i64::to_le_bytes, out);
        }
        put_packed(5, &self.ends, u64::to_le_bytes, out);
        for (field, values) in (6..).zip(self.numbers_of_spans().into_iter().chain([&self.attributes, &self.events])) {
            put_packed(field, values, u32::to_le_bytes, out);
        }
        put_packed(14, &self.event_times, u64::to_le_bytes, out);
    }

    /// Appends the other fields.
    pub fn write_parts(&self, out: &mut Vec<u8>) {
        (15..).zip(self.parts()).for_each(|(field, (parts, _))| parts.write(field, out));
    }

    /// Reads the numbers and the parts, one after the other; `None` for anything else.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        Self::decode(bytes).ok().filter(Self::is_consistent)
    }

    pub fn len(&self) -> usize {
        self.starts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    pub fn trace_ids(&self) -> impl Iterator<Item = TraceId> {
        self.trace_ids.as_chunks().0.iter().copied().map(TraceId)
    }

    /// How many bytes its contents take.
    pub fn memory(&self) -> usize {
        let per_span = TRACE_ID_BYTES + 4 * size_of::<u64>() + 6 * size_of::<u32>();
        let runs = size_of_val(&*self.attributes) + size_of_val(&*self.events) + size_of_val(&*self.event_times);
        size_of::<Self>()
            + per_span * self.len()
            + runs
            + self.parts().map(|(parts, _)| parts.memory()).iter().sum::<usize>()
    }

    #[inline(always)]
    pub(crate) fn trace_id(&self, span: usize) -> &[u8; TRACE_ID_BYTES] {
        &self.trace_ids.as_chunks().0[span]
    }

    #[inline(always)]
    pub(crate) fn attributes_of(&self, span: usize) -> &[u32] {
        &self.attributes[range_of(&self.attribute_ends, span)]
    }

    /// The time and the part of each.
    #[inline(always)]
    pub(crate) fn events_of(&self, span: usize) -> impl Iterator<Item = (u64, u32)> {
        range_of(&self.event_ends, span).map(|event| (self.event_times[event], self.events[event]))
    }

    /// Touches the memory of a span. Sorted spans lie all over, and loads that wait for nothing else can overlap.
    #[inline(always)]
    pub(crate) fn warm_up(&self, span: usize) -> u64 {
        let ids = self.span_ids[span] ^ self.parent_ids[span] ^ i64::from(self.trace_id(span)[0]);
        let parts = self.resources[span] ^ self.scopes[span] ^ self.outlines[span];
        let attributes = self.attributes_of(span).last().copied().unwrap_or(0);
        let events = self.events_of(span).next().map_or(0, |(time, part)| time ^ u64::from(part));
        (ids ^ self.starts[span]) as u64 ^ self.ends[span] ^ u64::from(parts ^ attributes) ^ events
    }

    /// Appends the fields of an OTLP `Span`.
    pub(crate) fn unpack(&self, span: usize, out: &mut Vec<u8>) {
        put_bytes(1, self.trace_id(span), out);
        put_bytes(2, &SpanId(self.span_ids[span]).to_bytes(), out);
        if self.parent_ids[span] != 0 {
            put_bytes(4, &SpanId(self.parent_ids[span]).to_bytes(), out);
        }
        put_fixed64(7, self.starts[span] as u64, out);
        put_fixed64(8, self.ends[span], out);
        out.extend_from_slice(self.outline_parts.get(self.outlines[span]));
        self.attributes_of(span).iter().for_each(|part| put_bytes(9, self.attribute_parts.get(*part), out));
        for (time, part) in self.events_of(span) {
            let event = open(11, out);
            put_fixed64(1, time, out);
            out.extend_from_slice(self.event_parts.get(part));
            close(event, out);
        }
    }

    fn numbers_of_spans(&self) -> [&Vec<u32>; 6] {
        [&self.sizes, &self.resources, &self.scopes, &self.outlines, &self.attribute_ends, &self.event_ends]
    }

    /// Each kind of part, with the numbers that refer to it.
    fn parts(&self) -> [(&Parts, &[u32]); 5] {
        [
            (&self.resource_parts, &self.resources),
            (&self.scope_parts, &self.scopes),
            (&self.outline_parts, &self.outlines),
            (&self.attribute_parts, &self.attributes),
            (&self.event_parts, &self.events),
        ]
    }

    fn is_consistent(&self) -> bool {
        let ids_and_times = [self.span_ids.len(), self.parent_ids.len(), self.ends.len()];
        ids_and_times.into_iter().chain(self.numbers_of_spans().map(Vec::len)).all(|length| length == self.len())
            && self.trace_ids.len() == TRACE_ID_BYTES * self.len()
            && self.starts.iter().all(|start| *start >= 0)
            && self.events.len() == self.event_times.len()
            && cuts(&self.attribute_ends, self.attributes.len())
            && cuts(&self.event_ends, self.events.len())
            && self.parts().iter().all(|(parts, numbers)| parts.holds(numbers))
    }
}
