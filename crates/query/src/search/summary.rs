//! Describes the traces that a search has found, each as a whole.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use spanlake_model::batch::{Columns, optional};
use spanlake_model::schema::SPANS;
use spanlake_model::{Nanos, SpanId, TraceId};

use super::{Cursor, Page, Search};
use crate::{Predicate, Querier, Result};

const COLUMNS: [&str; 9] =
    ["trace_id", "span_id", "parent_span_id", "start_ns", "duration_ns", "service", "name", "kind", "status"];
const MAX_ROWS: usize = 1_200_000;

#[derive(Clone, Debug)]
pub struct TraceSummary {
    pub trace_id: TraceId,
    pub start: Nanos,
    /// From the earliest start to the latest end.
    pub duration: Nanos,
    /// Of the root or, until that arrives, of the earliest span whose parent is absent.
    pub root_service: String,
    pub root_name: String,
    pub span_count: u64,
    pub error_count: u64,
    /// Spans that name a parent that is absent.
    pub orphan_count: u64,
    pub services: BTreeMap<String, ServiceSpans>,
    /// The span that gave the trace its place.
    pub matched: MatchedSpan,
    pub cursor: Cursor,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ServiceSpans {
    pub spans: u64,
    pub errors: u64,
    /// The earliest start and the latest end.
    pub start: Nanos,
    pub end: Nanos,
}

#[derive(Clone, Debug)]
pub struct MatchedSpan {
    pub span_id: SpanId,
    pub service: String,
    pub name: String,
    pub start: Nanos,
    pub duration: Nanos,
}

/// A span of a trace that was read whole.
pub(crate) struct Span<'a> {
    /// Where its other columns are.
    pub(crate) batch: usize,
    pub(crate) row: usize,
    pub(crate) start: Nanos,
    pub(crate) id: i64,
    pub(crate) kind: &'a str,
    pub(crate) service: &'a str,
    pub(crate) parent: Option<i64>,
    pub(crate) duration: Nanos,
    pub(crate) name: &'a str,
    is_error: bool,
    /// Whether it starts in the search's range and meets its filter.
    pub(crate) is_match: bool,
}

/// Traces, each with its spans by start and id. Each span is here once.
pub(crate) type WholeTraces<'a> = Vec<(TraceId, Vec<Span<'a>>)>;

impl Querier {
    /// Adds the traces at `places` to `page`, in order, except those that belong on an earlier page.
    pub(super) async fn summarise(&self, search: &Search, places: &[Cursor], page: &mut Page) -> Result<()> {
        let (by_id, mut summaries) =
            (places.iter().map(|place| (place.trace, *place)).collect::<HashMap<_, _>>(), HashMap::default());
        let mut ids = places.iter().map(|place| place.trace).collect_vec();
        // Attributes take longer to read than all the rest, and a trace's place usually tells which span matched.
        if search.filter.columns().iter().any(|column| SPANS.data_type(column).is_nested()) {
            let unfiltered = Search { filter: Predicate::ALWAYS, ..search.clone() };
            let add = |_: &[RecordBatch], traces: WholeTraces| {
                for (id, mut spans) in traces {
                    if narrow_to_place(&mut spans, by_id[&id], search) {
                        summaries.insert(id, describe(id, &spans, search));
                    }
                }
            };
            self.read_whole(&unfiltered, &ids, &[], &mut page.warnings, add).await?;
            ids.retain(|id| !summaries.contains_key(id));
        }
        let add = |_: &[RecordBatch], traces: WholeTraces| {
            summaries.extend(traces.iter().map(|(id, spans)| (*id, describe(*id, spans, search))));
        };
        self.read_whole(search, &ids, &[], &mut page.warnings, add).await?;
        let placed = |place: &Cursor| Some(TraceSummary { cursor: *place, ..summaries.remove(&place.trace)?? });
        page.traces.extend(places.iter().filter_map(placed));
        Ok(())
    }

    /// Visits the traces `ids` in order, as many at a time as fit in memory, with `more_columns` in the batches.
    pub(crate) async fn read_whole(
        &self,
        search: &Search,
        ids: &[TraceId],
        more_columns: &[&'static str],
        all_warnings: &mut Vec<String>,
        mut visit: impl FnMut(&[RecordBatch], WholeTraces),
    ) -> Result<()> {
        let columns = [&COLUMNS[..], &search.filter.columns(), more_columns].concat();
        let mut parts = vec![ids];
        while let Some(ids) = parts.pop().filter(|ids| !ids.is_empty()) {
            let read = self.find_around(search.range, ids, &columns, MAX_ROWS).await?;
            let found = &read.found;
            if found.is_cut && ids.len() > 1 {
                let (earlier, later) = ids.split_at(ids.len() / 2);
                parts.extend([later, earlier]);
                continue;
            }
            let mut traces = HashMap::default();
            found.batches.iter().enumerate().for_each(|(number, batch)| gather(number, batch, search, &mut traces));
            visit(&found.batches, ids.iter().filter_map(|id| Some((*id, tidy(traces.remove(id)?)))).collect());
            *all_warnings = all_warnings.drain(..).chain(read.warnings()).unique().collect();
        }
        Ok(())
    }
}

fn gather<'a>(number: usize, batch: &'a RecordBatch, search: &Search, traces: &mut HashMap<TraceId, Vec<Span<'a>>>) {
    let [ids, parents, starts, durations] =
        ["span_id", "parent_span_id", "start_ns", "duration_ns"].map(|name| batch.ints(name));
    let [services, names, kinds, statuses] = ["service", "name", "kind", "status"].map(|name| batch.texts(name));
    let (trace_ids, matches) = (batch.trace_ids(), search.filter.evaluate(batch));
    for row in 0..batch.num_rows() {
        traces.entry(trace_ids.at(row)).or_default().push(Span {
            batch: number,
            row,
            start: starts.value(row),
            id: ids.value(row),
            kind: kinds.at(row),
            service: services.at(row),
            parent: optional(parents, row),
            duration: durations.value(row),
            name: names.at(row),
            is_error: statuses.at(row) == "error",
            is_match: matches.value(row) && search.range.contains(starts.value(row)),
        });
    }
}

/// Leaves only the span that gave a trace its `place` marked as a match. False if that takes the search's filter: where
/// two spans have the key, or one that has a better key might have put the trace on an earlier page.
fn narrow_to_place(spans: &mut [Span], place: Cursor, search: &Search) -> bool {
    let place_of = |span: &Span| Cursor { key: search.sort.key(span.start, span.duration), ..place };
    let is_earlier = |span: &Span| span.is_match && search.cursor.is_some_and(|cursor| place_of(span) <= cursor);
    let may_be_earlier = spans.iter().any(is_earlier);
    spans.iter_mut().for_each(|span| span.is_match &= place_of(span) == place);
    !may_be_earlier && spans.iter().filter(|span| span.is_match).count() == 1
}

fn tidy(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_by_key(|span| (span.start, span.id, span.kind, span.service));
    spans.dedup_by_key(|span| (span.start, span.id, span.kind, span.service));
    spans
}

fn orphan_test(spans: &[Span]) -> impl Fn(&Span) -> bool + use<> {
    let ids: HashSet<_> = spans.iter().map(|span| span.id).collect();
    move |span| span.parent.is_some_and(|parent| !ids.contains(&parent))
}

/// The root or, until that arrives, the earliest span whose parent is absent.
pub(crate) fn root_of<'s, 'a>(spans: &'s [Span<'a>]) -> &'s Span<'a> {
    let earliest_orphan = || {
        let is_orphan = orphan_test(spans);
        spans.iter().find(|span| is_orphan(span))
    };
    spans.iter().find(|span| span.parent.is_none()).or_else(earliest_orphan).unwrap_or(&spans[0])
}

/// The trace at the place of its best match, unless that is on an earlier page.
pub(crate) fn describe(trace_id: TraceId, spans: &[Span], search: &Search) -> Option<TraceSummary> {
    let key = |span: &Span| search.sort.key(span.start, span.duration);
    // Where the read was cut, the match may be among the spans that were not read.
    let matched = spans.iter().rev().max_by_key(|span| (span.is_match, key(span)))?;
    let place = Cursor { key: key(matched), trace: trace_id };
    if matched.is_match && search.cursor.is_some_and(|cursor| place <= cursor) {
        return None;
    }

    let (root, is_orphan) = (root_of(spans), orphan_test(spans));
    let mut services = BTreeMap::<&str, ServiceSpans>::new();
    for span in spans {
        let counts = services.entry(span.service).or_insert(ServiceSpans { start: span.start, ..Default::default() });
        counts.end = counts.end.max(span.start + span.duration);
        (counts.spans, counts.errors) = (counts.spans + 1, counts.errors + u64::from(span.is_error));
    }
    Some(TraceSummary {
        trace_id,
        start: spans[0].start,
        duration: spans.iter().map(|span| span.start + span.duration).max()? - spans[0].start,
        root_service: root.service.to_owned(),
        root_name: root.name.to_owned(),
        span_count: spans.len() as u64,
        error_count: services.values().map(|counts| counts.errors).sum(),
        orphan_count: spans.iter().filter(|span| is_orphan(span)).count() as u64,
        services: services.into_iter().map(|(service, counts)| (service.to_owned(), counts)).collect(),
        matched: MatchedSpan {
            span_id: SpanId(matched.id),
            service: matched.service.to_owned(),
            name: matched.name.to_owned(),
            start: matched.start,
            duration: matched.duration,
        },
        cursor: place,
    })
}
