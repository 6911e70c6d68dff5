//! A Jaeger search as a typed one. One span must meet every condition.

use serde_json::{Map, Value};
use spanlake_model::{Dimension, TimeRange, TraceId};
use spanlake_query::{Field, Predicate, Querier, Scope, Search, Sort};

use crate::conditions::{MAX_CONDITIONS, failed, lasting};
use crate::error::{ApiError, Result};
use crate::params::Params;

/// Above the 1,500 that Jaeger's own form allows.
const MAX_TRACES: usize = 2_000;
const ALL_SCOPES: [Scope; 5] = [Scope::Span, Scope::Resource, Scope::Instrumentation, Scope::Event, Scope::Link];

/// What one generation of the API calls the parameters of a search.
pub(super) struct Spelling {
    pub(super) service: &'static str,
    pub(super) operation: &'static str,
    pub(super) tags: &'static str,
    pub(super) min_duration: &'static str,
    pub(super) max_duration: &'static str,
    pub(super) limit: &'static str,
}

pub(super) fn search(params: &mut Params, names: &Spelling, range: TimeRange) -> Result<Search> {
    let mut filters = Vec::new();
    for (name, dimension) in [(names.service, Dimension::Service), (names.operation, Dimension::Name)] {
        filters.extend(params.text(name)?.map(|text| Predicate::equals(dimension, text)));
    }
    // Zero stands for no bound.
    let mut bound = |name| params.duration(name).map(|bound| bound.filter(|bound| *bound > 0));
    filters.extend(lasting(bound(names.min_duration)?, bound(names.max_duration)?));
    filters.extend(tags(params, names.tags)?.iter().map(|(key, value)| has_tag(key, value)));
    let limit = params.count(names.limit, 100, MAX_TRACES)?;
    Ok(Search { range, filter: Predicate::All(filters), sort: Sort::Newest, limit, cursor: None })
}

/// The ids of the traces that `search` finds, in its order.
pub(super) async fn trace_ids(querier: &Querier, search: &Search) -> Result<Vec<TraceId>> {
    Ok(querier.places(search).await?.iter().map(|place| place.trace).collect())
}

/// From JSON objects in the parameter `name`, and from any number of `tag=KEY:VALUE`.
fn tags(params: &mut Params, name: &str) -> Result<Vec<(String, String)>> {
    let mut tags = Vec::new();
    for json in params.all(name) {
        let object: Map<String, Value> = serde_json::from_str(&json)
            .map_err(|cause| ApiError::parameter(name, format!("is not a JSON object: {cause}")))?;
        let text = |value: Value| if let Value::String(text) = value { text } else { value.to_string() };
        tags.extend(object.into_iter().map(|(key, value)| (key, text(value))));
    }
    for pair in params.all("tag") {
        let (key, value) =
            pair.split_once(':').ok_or_else(|| ApiError::parameter("tag", format!("{pair:?} is not KEY:VALUE")))?;
        tags.push((key.to_owned(), value.to_owned()));
    }
    if tags.len() > MAX_CONDITIONS {
        return Err(ApiError::parameter(name, format!("may hold {MAX_CONDITIONS} tags at most")));
    }
    Ok(tags)
}

/// Also finds the tags that [`super::model`] makes of a span's fields.
fn has_tag(key: &str, value: &str) -> Predicate {
    let of_field = match (key, value) {
        ("error", "true") => return failed(),
        ("error", "false") => return !failed(),
        ("span.kind", _) => return Predicate::equals(Dimension::Kind, value.to_lowercase()),
        ("otel.status_code", _) => return Predicate::equals(Dimension::Status, value.to_lowercase()),
        ("otel.status_description", _) => Some(Field::StatusMessage),
        ("otel.scope.name", _) => Some(Field::InstrumentationName),
        ("otel.scope.version", _) => Some(Field::InstrumentationVersion),
        ("event", _) => Some(Field::EventName),
        _ => None,
    };
    let as_attribute = Predicate::attribute_reads(&ALL_SCOPES, key, value);
    Predicate::Any(of_field.map(|field| Predicate::equals(field, value)).into_iter().chain([as_attribute]).collect())
}
