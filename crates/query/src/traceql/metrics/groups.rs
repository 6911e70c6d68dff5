//! The digests of a query's spans per group and step: from one aggregate if it can say them, else trace by trace.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use itertools::Itertools;
use spanlake_lake::compute;
use spanlake_lake::rollup::Digest;
use spanlake_model::otlp::{AnyValue, Value, plain_json};
use spanlake_model::time::floor_to;
use spanlake_model::{Dimension, Nanos, TimeRange};

use super::Measurements;
use crate::predicate::ValueType;
use crate::search::{MAX_LIMIT, WholeTraces};
use crate::traceql::candidates::{Candidates, MAX_CANDIDATES};
use crate::traceql::condition::{all, takes_only_roots};
use crate::traceql::evaluate::{Evaluator, union};
use crate::traceql::trace::Trace;
use crate::traceql::{Attribute, TraceQl};
use crate::{Aggregate, Error, Field, Group, Predicate, Querier, Result, Scope, Search, Sort, Test};

/// How many groups a metric may keep while it goes through whole traces. Each takes about a kilobyte.
const MAX_GROUPS: usize = 200_000;

/// By the start of each step that has spans.
pub(super) type Digests = BTreeMap<Nanos, Digest>;
pub(super) type Groups = BTreeMap<Vec<Label>, Digests>;

/// An attribute's value in a group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Label {
    Missing,
    Text(String),
    /// Any other value, as JSON.
    Other(String),
}

impl Querier {
    pub(super) async fn metric_groups(
        &self,
        query: &TraceQl,
        by: &[Attribute],
        range: TimeRange,
        step: Option<Nanos>,
        notes: &mut Measurements,
    ) -> Result<Groups> {
        let filter = query.bound();
        let fields: Option<Vec<_>> = by.iter().map(|by| groupable_fields(by, takes_only_roots(&filter))).collect();
        match fields.filter(|_| query.operation.is_plain(&query.filters)) {
            Some(fields) => {
                let aggregate = Aggregate { step, ..Aggregate::new(range, filter, fields.concat()) };
                self.aggregated_groups(aggregate, &fields, notes).await
            }
            None => {
                let search = Search { range, filter, sort: Sort::Newest, limit: MAX_LIMIT, cursor: None };
                let (groups, warnings) = self.replanning(|| self.evaluated_groups(query, by, &search, step)).await?;
                notes.live_spans = groups.values().flat_map(BTreeMap::values).map(Digest::count).sum();
                notes.warnings = warnings;
                Ok(groups)
            }
        }
    }

    /// An aggregate gives 500 and "500" one key. Where such a key comes up, strings and the rest are asked for apart.
    async fn aggregated_groups(
        &self,
        whole: Aggregate,
        fields: &[Vec<Field>],
        notes: &mut Measurements,
    ) -> Result<Groups> {
        let is_known_text = |field: &Field| (!matches!(field, Field::Attribute(..))).then_some(true);
        let mut parts = vec![(whole.filter.clone(), whole.group_by.iter().map(is_known_text).collect_vec())];
        let mut groups = Groups::new();
        while let Some((filter, are_texts)) = parts.pop() {
            let part = self.aggregate(&Aggregate { filter: filter.clone(), ..whole.clone() }).await?;
            let is_unclear = |at: &usize| {
                are_texts[*at].is_none() && part.groups.iter().any(|group| number_or_flag(group.text(*at)).is_some())
            };
            if let Some(at) = (0..are_texts.len()).find(is_unclear) {
                let is_text = Predicate::Test(whole.group_by[at].clone(), Test::IsOfType(ValueType::Text));
                for (test, outcome) in [(is_text.clone(), true), (!is_text, false)] {
                    let mut are_texts = are_texts.clone();
                    are_texts[at] = Some(outcome);
                    parts.push((all([filter.clone(), test]), are_texts));
                }
                continue;
            }
            notes.live_spans += part.live_spans;
            if notes.warnings.is_empty() && part.groups.iter().any(|group| group.may_be_short) {
                notes.warnings.push(format!("some spans with rare names are counted under {}", Dimension::OTHER));
            }
            for group in &part.groups {
                let digests = groups.entry(labels(group, fields, &are_texts)).or_default();
                let total = whole.step.is_none().then_some((&whole.range.from, &group.total));
                for (start, summary) in group.series.iter().chain(total) {
                    digests.entry(*start).or_default().merge(&summary.digest);
                }
            }
        }
        Ok(groups)
    }

    async fn evaluated_groups(
        &self,
        query: &TraceQl,
        by: &[Attribute],
        search: &Search,
        step: Option<Nanos>,
    ) -> Result<(Groups, Vec<String>)> {
        let (mut candidates, columns) = (Candidates::new(self, query, search).await?, query.columns());
        let (mut groups, mut warnings) = (Groups::new(), Vec::new());
        while !candidates.is_over_budget() {
            let round = candidates.next_round().await?;
            let add = |batches: &[RecordBatch], traces: WholeTraces| {
                compute(|| add_spans(query, by, search.range, step, batches, &traces, &mut groups));
            };
            self.read_whole(search, &round, &columns, &mut warnings, add).await?;
            if groups.len() > MAX_GROUPS {
                return Err(Error::TooLarge(format!(
                    "q: by() gives more than {MAX_GROUPS} groups: shorten the range, or group by less"
                )));
            }
            if candidates.horizon.is_none() {
                return Ok((groups, warnings));
            }
        }
        Err(Error::TooLarge(format!(
            "q: this metric needs whole traces, and more than {MAX_CANDIDATES} are candidates: \
             shorten the range, or add a condition on spans"
        )))
    }
}

/// Stops once there are too many `groups`.
fn add_spans(
    query: &TraceQl,
    by: &[Attribute],
    range: TimeRange,
    step: Option<Nanos>,
    batches: &[RecordBatch],
    traces: &WholeTraces,
    groups: &mut Groups,
) {
    let evaluator = Evaluator::new(query, range, batches);
    for trace in traces.iter().map(|(_, spans)| Trace::new(spans, batches)) {
        for at in union(&evaluator.run(&trace)) {
            if groups.len() > MAX_GROUPS {
                return;
            }
            let labels = by.iter().map(|by| trace.value(&by.source, at).into()).collect();
            let start = step.map_or(range.from, |step| floor_to(trace.spans[at].start, step));
            groups.entry(labels).or_default().entry(start).or_default().push(trace.spans[at].duration);
        }
    }
}

/// The fields that an aggregate must group by for `attribute`, if it can.
fn groupable_fields(attribute: &Attribute, has_only_roots: bool) -> Option<Vec<Field>> {
    let of_root = attribute.source.of_root().filter(|_| has_only_roots);
    let fields = of_root.map_or_else(|| attribute.source.fields(), |field| vec![field]);
    let can_group =
        |field: &Field| matches!(field, Field::Dimension(_) | Field::Attribute(Scope::Span | Scope::Resource, _));
    (!fields.is_empty() && fields.iter().all(can_group)).then_some(fields)
}

/// The group's key has a value for each field of each attribute. The first that is there counts.
fn labels(group: &Group, fields: &[Vec<Field>], are_texts: &[Option<bool>]) -> Vec<Label> {
    let mut keys = group.key.iter().zip(are_texts).map(|(key, is_text)| match (key, is_text) {
        (None, _) => Label::Missing,
        (Some(json), Some(false)) => Label::Other(json.to_string()),
        (Some(text), _) => Label::Text(text.to_string()),
    });
    let first_present = |first, next| if first == Label::Missing { next } else { first };
    fields.iter().map(|own| keys.by_ref().take(own.len()).fold(Label::Missing, first_present)).collect()
}

fn number_or_flag(json: &str) -> Option<Value> {
    match serde_json::from_str(json).ok()? {
        serde_json::Value::Bool(flag) => Some(Value::BoolValue(flag)),
        serde_json::Value::Number(number) => {
            number.as_i64().map(Value::IntValue).or(number.as_f64().map(Value::DoubleValue))
        }
        _ => None,
    }
}

impl From<Option<AnyValue>> for Label {
    fn from(value: Option<AnyValue>) -> Self {
        match value {
            None => Self::Missing,
            Some(AnyValue { value: Some(Value::StringValue(text)) }) => Self::Text(text),
            other => Self::Other(plain_json(other.as_ref()).to_string()),
        }
    }
}

impl From<Label> for Value {
    fn from(label: Label) -> Self {
        match label {
            Label::Missing => Self::StringValue("nil".to_owned()),
            Label::Text(text) => Self::StringValue(text),
            Label::Other(json) => number_or_flag(&json).unwrap_or(Self::StringValue(json)),
        }
    }
}
