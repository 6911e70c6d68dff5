//! Takes a request apart in one pass, while its bytes are still in the processor's cache.

use super::check::Checker;
use super::parts::PartsBuilder;
use super::{MAX_PACKED_BYTES, MAX_SPAN_BYTES, Packed, Receipt, Rejection, Request};
use crate::wire::{Fields, Wire, WireError, repeated};
use crate::{Nanos, SpanId, TimeRange, TraceId};

pub(super) struct Packer {
    window: TimeRange,
    spans: Packed,
    receipt: Receipt,
    checker: Checker,
    resources: PartsBuilder,
    scopes: PartsBuilder,
    outlines: PartsBuilder,
    attributes: PartsBuilder,
    events: PartsBuilder,
    /// The size of the current resource and scope, until it has been added to that of their first span.
    origin_bytes: usize,
    /// The parts of the current span and event, as they are gathered.
    outline: Vec<u8>,
    event: Vec<u8>,
}

impl Packer {
    pub(super) fn new(window: TimeRange, request_bytes: usize) -> Self {
        let (spans, receipt, checker, origin_bytes, outline, event) = Default::default();
        let [resources, scopes, outlines, events] = Default::default();
        // What is usual. It spares the largest vectors most of their growing.
        let attributes = PartsBuilder::with_capacity(request_bytes / 200, request_bytes / 4);
        Self {
            window,
            spans,
            receipt,
            checker,
            resources,
            scopes,
            outlines,
            attributes,
            events,
            origin_bytes,
            outline,
            event,
        }
    }

    pub(super) fn pack(mut self, request: &[u8]) -> Result<Request, WireError> {
        let mut fields = Fields(request);
        while let Some(field) = fields.try_next()? {
            match field {
                (1, Wire::Bytes(resource_spans)) => self.add_resource(resource_spans)?,
                (1, _) => return Err(WireError::WrongType),
                _ => {}
            }
        }
        let receipt =
            Receipt { accepted: self.spans.len() as u64, repaired_text: self.checker.saw_bad_text, ..self.receipt };
        let spans = Packed {
            resource_parts: self.resources.finish(),
            scope_parts: self.scopes.finish(),
            outline_parts: self.outlines.finish(),
            attribute_parts: self.attributes.finish(),
            event_parts: self.events.finish(),
            ..self.spans
        };
        // A copy has no spare capacity, and the next request grows into the memory that this one frees.
        Ok(Request { spans: spans.clone(), receipt })
    }

    fn add_resource(&mut self, resource_spans: &[u8]) -> Result<(), WireError> {
        let part = own_part(resource_spans)?;
        let resource = self.resources.number(&part, |part| self.checker.resource(part));
        self.origin_bytes = part.len();
        for scope_spans in repeated(resource_spans, 2) {
            let part = own_part(scope_spans)?;
            let scope = self.scopes.number(&part, |part| self.checker.scope(part));
            self.origin_bytes += part.len();
            for span in repeated(scope_spans, 2) {
                let runs = (self.spans.attributes.len(), self.spans.events.len());
                if let Err(cause) = resource.and_then(|resource| self.add_span(span, resource, scope?)) {
                    self.spans.attributes.truncate(runs.0);
                    self.spans.events.truncate(runs.1);
                    self.spans.event_times.truncate(runs.1);
                    self.receipt.rejected += 1;
                    self.receipt.rejection.get_or_insert(cause);
                }
            }
        }
        Ok(())
    }

    fn add_span(&mut self, span: &[u8], resource: u32, scope: u32) -> Result<(), Rejection> {
        if span.len() > MAX_SPAN_BYTES {
            return Err(Rejection::TooLarge);
        } else if self.spans.memory() + self.attributes.memory() > MAX_PACKED_BYTES {
            return Err(Rejection::RequestFull);
        }
        // Senders write the fields in the order of their numbers. Any other order only takes longer.
        let (mut fields, mut start, mut end) = (Fields(span), 0, 0);
        let [mut trace_id, mut span_id, mut parent_id] =
            [1, 2, 4].map(|id| fields.next_if_short(id).unwrap_or_default());
        self.outline.clear();
        while let Some((field, encoded)) = fields.try_next_encoded()? {
            match field {
                (9, Wire::Bytes(attribute)) => {
                    let mut next = Some(attribute);
                    while let Some(attribute) = next {
                        let number = self.attributes.number(attribute, |part| self.checker.attribute(part))?;
                        self.spans.attributes.push(number);
                        next = fields.next_if_short(9);
                    }
                }
                (1, Wire::Bytes(id)) => trace_id = id,
                (2, Wire::Bytes(id)) => span_id = id,
                (4, Wire::Bytes(id)) => parent_id = id,
                (7, Wire::Fixed64(instant)) => (start, end) = (instant, fields.next_if_fixed(8).unwrap_or(end)),
                (8, Wire::Fixed64(instant)) => end = instant,
                (11, Wire::Bytes(event)) => self.add_event(event)?,
                _ => self.outline.extend_from_slice(encoded),
            }
        }
        let outline = self.outlines.number(&self.outline, |part| self.checker.outline(part))?;
        let trace_id = TraceId::from_bytes(trace_id).ok_or(Rejection::TraceId)?;
        let span_id = SpanId::from_bytes(span_id).ok_or(Rejection::SpanId)?;
        let start = match Nanos::try_from(start) {
            _ if !matches!(parent_id.len(), 0 | 8) => return Err(Rejection::ParentId),
            Ok(start) if self.window.contains(start) => start,
            Ok(start) if start < self.window.from => return Err(Rejection::TooOld(self.window.from)),
            _ => return Err(Rejection::TooNew),
        };

        let spans = &mut self.spans;
        spans.trace_ids.extend_from_slice(&trace_id.0);
        spans.span_ids.push(span_id.0);
        spans.parent_ids.push(SpanId::from_bytes(parent_id).map_or(0, |id| id.0));
        spans.starts.push(start);
        spans.ends.push(end);
        spans.sizes.push((span.len() + std::mem::take(&mut self.origin_bytes)) as u32);
        spans.resources.push(resource);
        spans.scopes.push(scope);
        spans.outlines.push(outline);
        spans.attribute_ends.push(spans.attributes.len() as u32);
        spans.event_ends.push(spans.events.len() as u32);
        Ok(())
    }

    fn add_event(&mut self, event: &[u8]) -> Result<(), Rejection> {
        let mut fields = Fields(event);
        let mut time = fields.next_if_fixed(1).unwrap_or(0);
        self.event.clear();
        while let Some((field, encoded)) = fields.try_next_encoded()? {
            match field {
                (1, Wire::Fixed64(instant)) => time = instant,
                _ => self.event.extend_from_slice(encoded),
            }
        }
        self.spans.events.push(self.events.number(&self.event, |part| self.checker.event(part))?);
        self.spans.event_times.push(time);
        Ok(())
    }
}

/// A `ResourceSpans` or a `ScopeSpans`, which have one shape: what it says of itself, without its members.
fn own_part(group: &[u8]) -> Result<Vec<u8>, WireError> {
    let (mut own, mut fields) = (Vec::new(), Fields(group));
    while let Some((field, encoded)) = fields.try_next_encoded()? {
        match field {
            (1 | 3, Wire::Bytes(_)) => own.extend_from_slice(encoded),
            (2, Wire::Bytes(_)) => {}
            (1..=3, _) => return Err(WireError::WrongType),
            _ => {}
        }
    }
    Ok(own)
}
