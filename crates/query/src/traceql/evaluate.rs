//! Runs a query on whole traces.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use itertools::Itertools;
use spanlake_model::otlp::{KeyValue, Value, key_value, plain_json};
use spanlake_model::{Scalar, TimeRange};

use super::condition::Condition;
use super::operation::{Figure, Join, Operation};
use super::trace::{Trace, text};
use super::{Attribute, TraceQl};

/// Spans of one trace, by their places in it, in order. Never empty.
#[derive(Clone)]
pub(super) struct Selection {
    pub(super) spans: Vec<usize>,
    /// What grouping and aggregates have said of them.
    pub(super) attributes: Vec<KeyValue>,
}

type Filter<'a> = Box<dyn Fn(&Trace, usize) -> bool + 'a>;

/// A query, ready for the traces in some batches.
pub(super) struct Evaluator<'a> {
    operation: &'a Operation,
    filters: Vec<Filter<'a>>,
    range: TimeRange,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(query: &'a TraceQl, range: TimeRange, batches: &[RecordBatch]) -> Self {
        Self {
            operation: &query.operation,
            filters: query.filters.iter().map(|filter| compile(filter, batches)).collect(),
            range,
        }
    }

    /// The query sees the spans that start in the range. The others still connect those, and count for the trace.
    pub(super) fn run(&self, trace: &Trace) -> Vec<Selection> {
        let spans = trace.spans.iter().positions(|span| self.range.contains(span.start)).collect_vec();
        self.apply(self.operation, trace, &Selection { spans, attributes: Vec::new() })
    }

    fn apply(&self, operation: &Operation, trace: &Trace, input: &Selection) -> Vec<Selection> {
        let select = |spans: Vec<usize>, attribute: Option<KeyValue>| {
            let attributes = input.attributes.iter().cloned().chain(attribute).collect();
            (!spans.is_empty()).then_some(Selection { spans, attributes })
        };
        let selected = match operation {
            Operation::Pipeline(stages) => {
                let stage =
                    |sets: Vec<Selection>, stage| sets.iter().flat_map(|set| self.apply(stage, trace, set)).collect();
                return stages.iter().fold(select(input.spans.clone(), None).into_iter().collect(), stage);
            }
            Operation::By(attribute) => {
                let groups = groups(attribute, trace, &input.spans);
                return groups.into_iter().filter_map(|(label, spans)| select(spans, Some(label))).collect();
            }
            Operation::Filter(number) => {
                select(input.spans.iter().copied().filter(|at| self.filters[*number](trace, *at)).collect(), None)
            }
            Operation::Join(left, how, right) => {
                let [left, right] = [left, right].map(|side| union(&self.apply(side, trace, input)));
                select(join(trace, left, *how, right), None)
            }
            Operation::Count(threshold) => {
                let count = input.spans.len() as i64;
                let label = key_value("count()", Value::IntValue(count));
                select(input.spans.clone(), Some(label)).filter(|_| threshold.accepts([count.into()].into_iter()))
            }
            Operation::Figure(figure, attribute, threshold) => compute(*figure, attribute, trace, &input.spans)
                .filter(|value| threshold.accepts([Scalar::Double(*value)].into_iter()))
                .map(|value| key_value(format!("{figure}({})", attribute.name), Value::DoubleValue(value)))
                .and_then(|label| select(input.spans.clone(), Some(label))),
        };
        selected.into_iter().collect()
    }
}

/// The spans that are in any of `sets`, in order.
pub(super) fn union(sets: &[Selection]) -> Vec<usize> {
    sets.iter().flat_map(|set| &set.spans).copied().sorted_unstable().dedup().collect()
}

/// What is stored is tested a column at a time, for all traces at once.
fn compile<'a>(condition: &'a Condition, batches: &[RecordBatch]) -> Filter<'a> {
    let compile_each = |parts: &'a [Condition]| parts.iter().map(|part| compile(part, batches)).collect_vec();
    match condition {
        Condition::Stored(predicate) => {
            let passing = batches.iter().map(|batch| predicate.evaluate(batch)).collect_vec();
            Box::new(move |trace, at| passing[trace.spans[at].batch].value(trace.spans[at].row))
        }
        Condition::Computed(source, comparison) => {
            Box::new(move |trace, at| comparison.accepts_values(&trace.values(source, at)))
        }
        Condition::Between(left, sign, right) => {
            Box::new(move |trace, at| sign.holds_between(&trace.values(left, at), &trace.values(right, at)))
        }
        Condition::All(parts) => {
            let parts = compile_each(parts);
            Box::new(move |trace, at| parts.iter().all(|part| part(trace, at)))
        }
        Condition::Any(parts) => {
            let parts = compile_each(parts);
            Box::new(move |trace, at| parts.iter().any(|part| part(trace, at)))
        }
        Condition::Not(inner) => {
            let inner = compile(inner, batches);
            Box::new(move |trace, at| !inner(trace, at))
        }
    }
}

fn join(trace: &Trace, left: Vec<usize>, how: Join, right: Vec<usize>) -> Vec<usize> {
    let related = |spans, relation, others| trace.tree().related(spans, relation, others);
    let (left, right) = match how {
        Join::Or => (left, right),
        _ if left.is_empty() || right.is_empty() => return Vec::new(),
        Join::And => (left, right),
        Join::Right(relation) => return related(&right, relation, &left),
        Join::Both(relation) => (related(&left, relation.inverse(), &right), related(&right, relation, &left)),
    };
    left.into_iter().merge(right).dedup().collect()
}

/// The spans that share a value, with their label.
fn groups(attribute: &Attribute, trace: &Trace, spans: &[usize]) -> Vec<(KeyValue, Vec<usize>)> {
    let mut groups = BTreeMap::new();
    for at in spans {
        let value = trace.value(&attribute.source, *at);
        let label = |value: Option<_>| KeyValue {
            key: format!("by({})", attribute.name),
            value: Some(value.unwrap_or_else(|| text("nil"))),
            ..KeyValue::default()
        };
        let group = groups.entry(plain_json(value.as_ref()).to_string()).or_insert_with(|| (label(value), Vec::new()));
        group.1.push(*at);
    }
    groups.into_values().collect()
}

/// Of the spans whose value is a number.
fn compute(figure: Figure, attribute: &Attribute, trace: &Trace, spans: &[usize]) -> Option<f64> {
    let number = |at: &usize| match trace.value(&attribute.source, *at)?.value? {
        Value::IntValue(int) => Some(int as f64),
        Value::DoubleValue(double) => double.is_finite().then_some(double),
        _ => None,
    };
    let numbers = spans.iter().filter_map(number).collect_vec();
    let combine: fn(f64, f64) -> f64 = match figure {
        Figure::Min => f64::min,
        Figure::Max => f64::max,
        Figure::Sum | Figure::Avg => |a, b| a + b,
    };
    let combined = numbers.iter().copied().reduce(combine)?;
    Some(if figure == Figure::Avg { combined / numbers.len() as f64 } else { combined })
}
