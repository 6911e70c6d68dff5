//! Finds the traces for which a query gives any span. A trace is ranked by the best of those spans.

use arrow::array::RecordBatch;
use itertools::Itertools;
use spanlake_lake::compute;
use spanlake_model::otlp::KeyValue;
use spanlake_model::{Dimension, Nanos, SpanId};

use super::candidates::{Candidates, MAX_CANDIDATES};
use super::evaluate::{Evaluator, Selection, union};
use super::trace::Trace;
use super::{Attribute, Source, TraceQl};
use crate::search::{WholeTraces, describe};
use crate::{Cursor, Error, Field, Page, Querier, Result, Search, TraceSummary};

/// A result shows no more sets of one trace than this.
const MAX_SPANSETS: usize = 100;

#[derive(Debug, Default)]
pub struct Matches {
    pub traces: Vec<FoundTrace>,
    pub next: Option<Cursor>,
    /// Whether the search stopped at its limit of candidates with room left on the page. `next` goes on from there.
    pub is_unfinished: bool,
    pub warnings: Vec<String>,
}

#[derive(Debug)]
pub struct FoundTrace {
    pub summary: TraceSummary,
    pub spansets: Vec<Spanset>,
}

#[derive(Debug)]
pub struct Spanset {
    /// The earliest of its spans.
    pub spans: Vec<FoundSpan>,
    /// How many it has.
    pub matched: usize,
    /// What grouping and aggregates have said of them.
    pub attributes: Vec<KeyValue>,
}

#[derive(Debug)]
pub struct FoundSpan {
    pub span_id: SpanId,
    pub name: String,
    pub start: Nanos,
    pub duration: Nanos,
    /// Those that the query names, by their keys without a scope.
    pub attributes: Vec<KeyValue>,
}

impl From<Matches> for Page {
    fn from(Matches { traces, next, warnings, .. }: Matches) -> Self {
        Self { traces: traces.into_iter().map(|found| found.summary).collect(), next, warnings }
    }
}

impl Querier {
    /// Like [`Self::search`], for the spans that `query` gives and that meet the search's own filter too.
    pub async fn search_traceql(&self, query: &TraceQl, search: &Search, spans_per_set: usize) -> Result<Matches> {
        search.check()?;
        if query.metric.is_some() {
            return Err(Error::Invalid(
                "q: a metrics function gives series, and cannot be used in a search".to_owned(),
            ));
        }
        let query = query.and(&search.filter);
        let search = Search { filter: query.bound(), ..search.clone() };
        self.replanning(|| self.matches(&query, &search, spans_per_set)).await
    }

    async fn matches(&self, query: &TraceQl, search: &Search, spans_per_set: usize) -> Result<Matches> {
        let (mut candidates, columns) = (Candidates::new(self, query, search).await?, query.columns());
        let (mut traces, mut warnings) = (Vec::new(), Vec::new());
        loop {
            let round = candidates.next_round().await?;
            let add = |batches: &[RecordBatch], whole: WholeTraces| {
                compute(|| add_matches(query, search, spans_per_set, batches, whole, &mut traces));
            };
            self.read_whole(search, &round, &columns, &mut warnings, add).await?;

            // A trace that is yet to be examined may come before those past the horizon.
            let horizon = candidates.horizon;
            let certain = traces.partition_point(|found| horizon.is_none_or(|horizon| found.summary.cursor <= horizon));
            let next = if certain >= search.limit {
                (traces.len() > search.limit || horizon.is_some()).then(|| traces[search.limit - 1].summary.cursor)
            } else if horizon.is_none() || candidates.is_over_budget() {
                horizon
            } else {
                continue;
            };
            traces.truncate(certain.min(search.limit));
            let is_unfinished = next.is_some() && traces.len() < search.limit;
            if is_unfinished {
                let advice = "shorten the range, or add a condition on spans";
                warnings.push(format!("the search stopped after {MAX_CANDIDATES} traces: {advice}"));
            }
            return Ok(Matches { traces, next, is_unfinished, warnings });
        }
    }
}

/// Keeps `found` in order, and one trace longer than a page at most.
fn add_matches(
    query: &TraceQl,
    search: &Search,
    spans_per_set: usize,
    batches: &[RecordBatch],
    traces: WholeTraces,
    found: &mut Vec<FoundTrace>,
) {
    let evaluator = Evaluator::new(query, search.range, batches);
    for (id, mut spans) in traces {
        let sets = evaluator.run(&Trace::new(&spans, batches));
        if sets.is_empty() {
            continue;
        }
        spans.iter_mut().for_each(|span| span.is_match = false);
        union(&sets).into_iter().for_each(|at| spans[at].is_match = true);
        let Some(summary) = describe(id, &spans, search) else { continue };
        let place = found.partition_point(|other| other.summary.cursor < summary.cursor);
        if place <= search.limit {
            let trace = Trace::new(&spans, batches);
            let spansets = sets.into_iter().take(MAX_SPANSETS).map(|set| show(query, &trace, set, spans_per_set));
            found.insert(place, FoundTrace { summary, spansets: spansets.collect() });
            found.truncate(search.limit + 1);
        }
    }
}

fn show(query: &TraceQl, trace: &Trace, set: Selection, spans_per_set: usize) -> Spanset {
    let show_span = |at: &usize| {
        let attribute = |Attribute { source, key, .. }: &Attribute| {
            Some(KeyValue { key: key.clone(), value: Some(trace.value(source, *at)?), ..KeyValue::default() })
        };
        let named = query.named.iter().filter(|attribute| !is_shown_anyway(&attribute.source));
        let attributes = named.filter_map(attribute).unique_by(|attribute| attribute.key.clone()).collect();
        let span = &trace.spans[*at];
        FoundSpan {
            span_id: SpanId(span.id),
            name: span.name.to_owned(),
            start: span.start,
            duration: span.duration,
            attributes,
        }
    };
    let spans = set.spans.iter().take(spans_per_set).map(show_span).collect();
    Spanset { spans, matched: set.spans.len(), attributes: set.attributes }
}

/// Whether a found span or its trace has a field of its own for it.
fn is_shown_anyway(source: &Source) -> bool {
    matches!(
        source,
        Source::Stored(Field::Dimension(Dimension::Name) | Field::Duration | Field::SpanId | Field::TraceId)
            | Source::TraceDuration
            | Source::RootName
            | Source::RootService
    )
}
