//! One trace as rows to draw, with its critical path, its flaws and its repeated statements.

use std::collections::BTreeMap;

use serde::Serialize;
use spanlake_model::{Nanos, SpanId, TimeRange};
use utoipa::ToSchema;

use super::critical_path::critical_path;
use super::outline::Outline;
use super::tree::{Node, Tree};
use super::{Instant, Millis};
use crate::lineage::Flaw;

#[derive(Debug, Serialize, ToSchema)]
pub struct Waterfall {
    /// The earliest start. Times within the trace count from here.
    start: Instant,
    duration_ms: Millis,
    /// Why some spans may be absent.
    warnings: Vec<String>,
    /// The one that was waited for longest comes first.
    services: Vec<ServiceShare>,
    /// Statements that one request ran 5 times or more: N+1 problems.
    repeats: Vec<Repeat>,
    /// Each span is followed by its descendants.
    spans: Vec<WaterfallSpan>,
}

#[derive(Debug, Default, Serialize, ToSchema)]
struct ServiceShare {
    name: String,
    spans: usize,
    errors: usize,
    self_ms: Millis,
    /// Its part of the critical path.
    critical_ms: Millis,
}

#[derive(Debug, Serialize, ToSchema)]
struct Repeat {
    service: String,
    system: String,
    statement: String,
    count: usize,
    total_ms: Millis,
}

#[derive(Debug, Serialize, ToSchema)]
struct WaterfallSpan {
    #[schema(value_type = String)]
    span_id: SpanId,
    depth: usize,
    service: String,
    name: String,
    kind: String,
    start_ms: Millis,
    duration_ms: Millis,
    /// How long it ran with none of its children running.
    self_ms: Millis,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    error: bool,
    /// If it is on the critical path: the stretches, each a start and an end, in which no child of its was.
    #[serde(skip_serializing_if = "Option::is_none")]
    critical: Option<Vec<[Millis; 2]>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    events_ms: Vec<Millis>,
    /// Which of `repeats` it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    repeat: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    flaw: Option<Flaw>,
}

impl Waterfall {
    /// `None` without spans.
    pub(super) fn of(spans: &[Outline], warnings: Vec<String>) -> Option<Self> {
        let (start, end) = (spans.first()?.start, spans.iter().map(|span| span.end).max()?);
        let tree = Tree::new(spans);
        let paths = critical_path(&tree).into_iter().enumerate();
        let mut spans: Vec<_> = paths.map(|(at, critical)| WaterfallSpan::of(&tree, at, critical, start)).collect();
        let mut repeats = Vec::new();
        for run in tree.repeats() {
            run.iter().for_each(|at| spans[*at].repeat = Some(repeats.len()));
            repeats.push(Repeat::of(&tree, &run));
        }
        let services = service_shares(&spans);
        Some(Self { start: Instant(start), duration_ms: Millis(end - start), warnings, services, repeats, spans })
    }
}

impl WaterfallSpan {
    fn of(tree: &Tree, at: usize, critical: Option<Vec<TimeRange>>, trace_start: Nanos) -> Self {
        let Node { span, depth, flaw, .. } = tree.nodes[at];
        let offset = |time: Nanos| Millis(time.saturating_sub(trace_start));
        Self {
            span_id: span.id,
            depth,
            service: span.service.to_owned(),
            name: span.name.to_owned(),
            kind: span.kind.to_owned(),
            start_ms: offset(span.start),
            duration_ms: Millis(span.duration()),
            self_ms: Millis(tree.own_time(at)),
            error: span.error.is_some(),
            critical: critical.map(|parts| parts.iter().rev().map(|part| [part.from, part.to].map(offset)).collect()),
            events_ms: span.events.iter().map(|after| offset(span.start.saturating_add(*after))).collect(),
            repeat: None,
            flaw,
        }
    }
}

impl Repeat {
    fn of(tree: &Tree, run: &[usize]) -> Self {
        let first = tree.nodes[run[0]].span;
        let (system, statement) = first.statement.unwrap_or_default();
        Self {
            service: first.service.to_owned(),
            system: system.to_owned(),
            statement: statement.to_owned(),
            count: run.len(),
            total_ms: Millis(run.iter().map(|at| tree.nodes[*at].span.duration()).fold(0, Nanos::saturating_add)),
        }
    }
}

fn service_shares(spans: &[WaterfallSpan]) -> Vec<ServiceShare> {
    let mut shares = BTreeMap::new();
    for span in spans {
        let named = || ServiceShare { name: span.service.clone(), ..ServiceShare::default() };
        let share = shares.entry(&span.service).or_insert_with(named);
        share.spans += 1;
        share.errors += usize::from(span.error);
        share.self_ms.0 = share.self_ms.0.saturating_add(span.self_ms.0);
        share.critical_ms.0 += span.critical.iter().flatten().map(|[from, to]| to.0 - from.0).sum::<Nanos>();
    }
    let mut shares: Vec<_> = shares.into_values().collect();
    shares.sort_by_key(|share| std::cmp::Reverse(share.critical_ms.0));
    shares
}
