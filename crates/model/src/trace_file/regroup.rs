//! Repacks spans into requests that ingest accepts: of a moderate size, and over few hours.

use std::collections::BTreeMap;

use crate::request::{Packed, Request};
use crate::time::Hour;
use crate::wire_writer::{close, open};

/// A request is complete once it passes this size.
const REQUEST_BYTES: usize = 4 << 20;
/// How much may wait for more spans of its hour.
const WAITING_BYTES: usize = 32 << 20;

/// Takes spans in any order and gives encoded export requests, each span still under its resource and scope.
pub struct Regrouper {
    max_hours: usize,
    waiting: BTreeMap<Hour, Vec<u8>>,
    waiting_bytes: usize,
}

impl Regrouper {
    pub fn new(max_hours: usize) -> Self {
        Self { max_hours, waiting: BTreeMap::new(), waiting_bytes: 0 }
    }

    /// Adds the accepted spans of `request`, and returns the requests that are complete.
    pub fn push(&mut self, request: &Request) -> Vec<Vec<u8>> {
        let (mut complete, packed) = (Vec::new(), &request.spans);
        let group = |span: &usize| (Hour::of(packed.starts[*span]), packed.resources[*span], packed.scopes[*span]);
        let mut spans: Vec<_> = (0..packed.len()).collect();
        spans.sort_by_key(group);
        for mut spans in spans.chunk_by(|a, b| group(a) == group(b)) {
            while let Some(first) = spans.first() {
                let hour = Hour::of(packed.starts[*first]);
                let body = self.waiting.entry(hour).or_default();
                let before = body.len();
                spans = fill(body, packed, spans);
                self.waiting_bytes += body.len() - before;
                if body.len() >= REQUEST_BYTES {
                    self.waiting_bytes -= body.len();
                    complete.extend(self.waiting.remove(&hour));
                }
            }
        }
        if self.waiting_bytes >= WAITING_BYTES {
            complete.extend(self.drain());
        }
        complete
    }

    /// Returns all that still waits.
    pub fn drain(&mut self) -> Vec<Vec<u8>> {
        self.waiting_bytes = 0;
        let mut requests: Vec<Vec<u8>> = Vec::new();
        let mut hours = 0;
        for body in std::mem::take(&mut self.waiting).into_values() {
            match requests.last_mut() {
                // Two protobuf messages back to back are one message with the elements of both.
                Some(last) if hours < self.max_hours && last.len() < REQUEST_BYTES => last.extend(body),
                _ => {
                    requests.push(body);
                    hours = 0;
                }
            }
            hours += 1;
        }
        requests
    }
}

/// Appends one `ResourceSpans` with spans of a single origin until `body` is complete, and returns the others.
fn fill<'a>(body: &mut Vec<u8>, packed: &Packed, mut spans: &'a [usize]) -> &'a [usize] {
    let resource_spans = open(1, body);
    body.extend_from_slice(packed.resource_parts.get(packed.resources[spans[0]]));
    let scope_spans = open(2, body);
    body.extend_from_slice(packed.scope_parts.get(packed.scopes[spans[0]]));
    while let Some(span) = spans.split_off_first() {
        let start = open(2, body);
        packed.unpack(*span, body);
        close(start, body);
        if body.len() >= REQUEST_BYTES {
            break;
        }
    }
    close(scope_spans, body);
    close(resource_spans, body);
    spans
}
