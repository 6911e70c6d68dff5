//! Turns packed spans into the span table's Arrow columns.
//!
//! Only references to the spans are sorted. Each row group is then built straight from them, in order.

mod attributes;
mod builder;
mod derived;
mod dictionary;
mod distinct;
mod events;
mod origin;
mod outline;

use std::ops::Range;

use arrow::array::RecordBatch;

use self::builder::{Numberings, SpanColumns};
use self::origin::Origins;
use self::outline::Outline;
use crate::otlp::KINDS;
use crate::request::Packed;
use crate::{Nanos, TimeRange};

pub const UNKNOWN_SERVICE: &str = "unknown_service";

/// Spans in the table's order, each identity once.
pub struct SortedSpans<'a> {
    requests: Vec<&'a Packed>,
    rows: Vec<Row>,
    origins: Origins<'a>,
    numberings: Numberings,
}

#[derive(Clone, Copy)]
struct Row {
    /// The rank of the service's name.
    service: u32,
    start: Nanos,
    request: u32,
    span: u32,
}

impl<'a> SortedSpans<'a> {
    /// Takes the spans of `requests` that start in `range`.
    pub fn new(requests: impl IntoIterator<Item = &'a Packed>, range: TimeRange) -> Self {
        let requests: Vec<_> = requests.into_iter().collect();
        let (origins, mut rows) = (Origins::new(&requests), Vec::new());
        for (request, spans) in (0..).zip(&requests) {
            let wanted = (0..).zip(&spans.starts).filter(|(_, start)| range.contains(**start));
            rows.extend(wanted.map(|(span, &start)| {
                let service = origins.service_rank(request, spans.resources[span as usize]);
                Row { service, start, request, span }
            }));
        }

        let ids = |row: &Row| {
            let (spans, span) = (requests[row.request as usize], row.span as usize);
            (spans.trace_id(span), spans.span_ids[span])
        };
        let kind = |row: &Row| {
            let spans = requests[row.request as usize];
            KINDS.name(Outline::parse(spans.outline_parts.get(spans.outlines[row.span as usize])).kind)
        };
        let break_tie = |a: &Row, b: &Row| ids(a).cmp(&ids(b)).then_with(|| kind(a).cmp(&kind(b)));
        let is_tie = |a: &Row, b: &Row| (a.service, a.start) == (b.service, b.start);
        rows.sort_unstable_by_key(|row| u128::from(row.service) << u64::BITS | row.start as u128);
        rows.chunk_by_mut(is_tie).filter(|tied| tied.len() > 1).for_each(|tied| tied.sort_unstable_by(break_tie));
        rows.dedup_by(|row, previous| is_tie(row, previous) && break_tie(row, previous).is_eq());
        Self { numberings: Numberings::new(&requests), requests, rows, origins }
    }

    /// For each span in order, a number that stands for its service and its size as OTLP.
    pub fn services_and_sizes(&self) -> impl Iterator<Item = (u32, usize)> {
        self.rows.iter().map(|row| (row.service, self.requests[row.request as usize].sizes[row.span as usize] as usize))
    }

    /// Decodes some of the spans. `sample_rate_attribute` names the span attribute that holds a sampling weight, if any.
    pub fn decode(&mut self, rows: Range<usize>, sample_rate_attribute: Option<&str>) -> RecordBatch {
        let mut columns = SpanColumns::new(&self.origins, &mut self.numberings, sample_rate_attribute, rows.len());
        let spans_of = |row: &Row| self.requests[row.request as usize];
        for rows in self.rows[rows].chunks(64) {
            std::hint::black_box(
                rows.iter().fold(0, |touched, row| touched ^ spans_of(row).warm_up(row.span as usize)),
            );
            rows.iter().for_each(|row| columns.push(row.request, spans_of(row), row.span as usize));
        }
        columns.finish()
    }
}
