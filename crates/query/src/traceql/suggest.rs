//! What a query editor can offer: the keys of each scope, and the values of an attribute.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use itertools::Itertools;
use spanlake_model::otlp::KeyValue;
use spanlake_model::{Dimension, Scalar, SpanRecord};

use super::condition::all;
use super::trace::stored_values;
use super::{Attribute, MAX_TERMS, TraceQl};
use crate::insight::Spans;
use crate::{Aggregate, Field, Predicate, Querier, Result, Scope};

const SPANS_FOR_KEYS: usize = 1_000;
const SPANS_FOR_VALUES: usize = 5_000;

impl TraceQl {
    /// A predicate from a query that may be half typed: the conditions of its first filter that are complete.
    pub fn leniently(text: &str) -> Predicate {
        let bound = |text: &str| text.parse().ok().map(|query: Self| query.bound());
        let complete_parts = || {
            let filter = text.split(['{', '}']).nth(1).filter(|filter| !filter.contains("||"))?;
            let parts = filter.split("&&").take(MAX_TERMS).map(|part| format!("{{{part}}}"));
            bound(&parts.filter(|part| bound(part).is_some()).join("|"))
        };
        bound(text).or_else(complete_parts).unwrap_or(Predicate::ALWAYS)
    }
}

impl Querier {
    /// The attribute keys of each of `scopes`, in a sample of `spans`.
    pub async fn attribute_keys(&self, spans: &Spans, scopes: &[Scope]) -> Result<Vec<BTreeSet<String>>> {
        // Few spans have events or links, so those are sampled on their own.
        let holder = |scope: &Scope| match scope {
            Scope::Event => Some(Field::EventName),
            Scope::Link => Some(Field::LinkTraceId),
            Scope::Span | Scope::Resource | Scope::Instrumentation => None,
        };
        let sample = |holder: Option<Field>| async move {
            let filter = all(holder.map(Predicate::exists).into_iter().chain([spans.filter.clone()]));
            self.sample_records(&Spans { range: spans.range, filter }, None, SPANS_FOR_KEYS).await
        };
        let samples = try_join_all(scopes.iter().map(holder).unique().map(sample).collect_vec()).await?;
        let keys = |scope: &Scope| {
            let records = samples.iter().flat_map(|(records, _)| records);
            let keys: BTreeSet<_> =
                records.flat_map(|record| attributes(record, *scope)).map(|pair| &pair.key).collect();
            keys.into_iter().cloned().collect()
        };
        Ok(scopes.iter().map(keys).collect())
    }

    /// The values of `attribute` among `spans`, the commonest first: all that rollups hold, or those of a sample.
    pub async fn attribute_values(&self, spans: &Spans, attribute: &Attribute) -> Result<Vec<Scalar<'static>>> {
        let (fields, only) = match attribute.source.of_root() {
            Some(field) => (vec![field], Predicate::equals(Dimension::IsRoot, "true")),
            None => (attribute.source.fields(), Predicate::ALWAYS),
        };
        // A double has no order, so values are told apart, and ties broken, by how they print.
        let mut counts = BTreeMap::new();
        for field in fields {
            let filter = all([spans.filter.clone(), only.clone(), Predicate::exists(field.clone())]);
            for (value, count) in self.counted_values(Spans { range: spans.range, filter }, field).await? {
                counts.entry(format!("{value:?}")).or_insert((0, value)).0 += count;
            }
        }
        Ok(counts.into_values().sorted_by_key(|(count, _)| Reverse(*count)).map(|(_, value)| value).collect())
    }

    async fn counted_values(&self, spans: Spans, field: Field) -> Result<Vec<(Scalar<'static>, u64)>> {
        if field.dimension().is_some() && spans.filter.tests().iter().all(|(tested, _)| tested.dimension().is_some()) {
            let groups = self.aggregate(&Aggregate::new(spans.range, spans.filter, [field])).await?.groups;
            let named = groups.iter().filter(|group| group.text(0) != Dimension::OTHER);
            return Ok(named.map(|group| (group.text(0).to_owned().into(), group.total.count())).collect());
        }
        let batches = self.sample(&spans, None, SPANS_FOR_VALUES, &field.columns()).await?.batches;
        let rows = batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| (batch, row)));
        let values = rows.flat_map(|(batch, row)| stored_values(&field, batch, row)).collect_vec();
        Ok(values.iter().flat_map(Scalar::elements).map(|value| (value.into_owned(), 1)).collect())
    }
}

fn attributes(SpanRecord { origin, span }: &SpanRecord, scope: Scope) -> Vec<&KeyValue> {
    match scope {
        Scope::Span => span.attributes.iter().collect(),
        Scope::Resource => origin.resource.attributes.iter().collect(),
        Scope::Instrumentation => origin.scope.attributes.iter().collect(),
        Scope::Event => span.events.iter().flat_map(|event| &event.attributes).collect(),
        Scope::Link => span.links.iter().flat_map(|link| &link.attributes).collect(),
    }
}
