//! `POST /api/v0/traces`. One span of the service must meet every condition, and traces are ordered by such spans.

use axum::Json;
use axum::body::Bytes;
use serde::{Deserialize, Serialize};
use spanlake_model::otlp::text_attribute;
use spanlake_model::time::{MILLISECOND, SECOND};
use spanlake_model::{Dimension, Nanos, Scalar, TraceId};
use spanlake_query::predicate::Pattern;
use spanlake_query::traceql::{Attribute, Comparison, FoundTrace, Sign};
use spanlake_query::{Field, Operator, Predicate, Scope, Search, Sort, Test, TraceQl};

use super::{Direction, Listing, Page};
use crate::conditions::{MAX_CONDITIONS, failed, lasting};
use crate::error::{ApiError, Result};
use crate::reader::Reader;

const SHOWN: [Dimension; 2] = [Dimension::Namespace, Dimension::Environment];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    #[serde(flatten)]
    listing: Listing,
    trace_id: Option<String>,
    span_name: Option<String>,
    /// `TYPE: MESSAGE` of an error group.
    issue_fingerprint: Option<String>,
    status_code: Option<Status>,
    min_latency_millis: Option<f64>,
    max_latency_millis: Option<f64>,
    attributes: Option<Vec<AttributeFilter>>,
    resource_attributes: Option<Vec<AttributeFilter>>,
    order: Option<Order>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Status {
    Ok,
    Error,
}

#[derive(Deserialize)]
struct AttributeFilter {
    key: String,
    value: String,
    operator: Relation,
    #[serde(default)]
    r#type: Type,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Relation {
    Eq,
    Neq,
    Gt,
    Gte,
    Lt,
    Lte,
    StartsWith,
    Contains,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Type {
    #[default]
    String,
    Int,
    Double,
    Bool,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct Order {
    column: Option<Column>,
    direction: Option<Direction>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Column {
    #[default]
    StartAt,
    Latency,
}

/// Mackerel's client reads times and latencies as integers.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Row {
    trace_id: TraceId,
    service_name: String,
    service_namespace: String,
    environment: String,
    title: String,
    trace_start_at: i64,
    trace_latency_millis: i64,
    service_start_at: i64,
    service_latency_millis: i64,
}

pub(super) async fn list(Reader(querier): Reader, body: Bytes) -> Result<Json<Page<Row>>> {
    let request: Request = serde_json::from_slice(&body).map_err(|cause| ApiError::parameter("body", cause))?;
    let (range, mut filters) = request.listing.spans()?;
    let (skipped, limit) = request.listing.window()?;
    filters.extend(request.filters()?);
    let mut search = Search { range, filter: Predicate::All(filters), sort: request.sort(), limit, cursor: None };
    if skipped > 0 {
        search.cursor = querier.places(&Search { limit: skipped, ..search.clone() }).await?.pop();
    }

    let shown = TraceQl::of(Predicate::ALWAYS, SHOWN.map(Attribute::of_dimension).into());
    let found = querier.search_traceql(&shown, &search, 1).await?;
    Ok(Json(Page { results: found.traces.into_iter().map(Row::from).collect(), has_next_page: found.next.is_some() }))
}

impl Request {
    fn filters(&self) -> Result<Vec<Predicate>> {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        let mut filters = Vec::new();
        if let Some(id) = given(&self.trace_id) {
            let id: TraceId = id.parse().map_err(|problem| ApiError::parameter("traceId", problem))?;
            filters.push(Predicate::equals(Field::TraceId, id.to_string()));
        }
        filters.extend(given(&self.span_name).map(|name| Predicate::equals(Dimension::Name, name)));
        filters.extend(given(&self.issue_fingerprint).map(|fingerprint| in_error_group(&fingerprint)).transpose()?);
        filters.extend(self.status_code.map(|status| match status {
            Status::Error => failed(),
            Status::Ok => !failed(),
        }));
        let nanos = |millis: f64| (millis * MILLISECOND as f64).round() as Nanos;
        filters.extend(lasting(self.min_latency_millis.map(nanos), self.max_latency_millis.map(nanos)));
        for (name, list, scope) in [
            ("attributes", &self.attributes, Scope::Span),
            ("resourceAttributes", &self.resource_attributes, Scope::Resource),
        ] {
            let list = list.as_deref().unwrap_or_default();
            if list.len() > MAX_CONDITIONS {
                return Err(ApiError::parameter(name, format!("may hold {MAX_CONDITIONS} filters at most")));
            }
            for filter in list {
                let comparison = filter.comparison().map_err(|problem| ApiError::parameter(name, problem))?;
                filters.push(comparison.on(&Field::Attribute(scope, filter.key.clone())));
            }
        }
        Ok(filters)
    }

    fn sort(&self) -> Sort {
        let Order { column, direction } = self.order.unwrap_or_default();
        match (column.unwrap_or_default(), direction.unwrap_or_default()) {
            (Column::StartAt, Direction::Desc) => Sort::Newest,
            (Column::StartAt, Direction::Asc) => Sort::Oldest,
            (Column::Latency, Direction::Desc) => Sort::Slowest,
            (Column::Latency, Direction::Asc) => Sort::Fastest,
        }
    }
}

fn in_error_group(fingerprint: &str) -> Result<Predicate> {
    let malformed = || ApiError::parameter("issueFingerprint", "is not `TYPE: MESSAGE` of a group in /api/v1/errors");
    let (kind, message) = fingerprint.split_once(": ").ok_or_else(malformed)?;
    Ok(Predicate::equals(Dimension::ErrorType, kind).and(Predicate::equals(Dimension::ErrorMessage, message)))
}

impl AttributeFilter {
    fn comparison(&self) -> Result<Comparison, String> {
        let matching = |pattern: spanlake_query::Result<Pattern>| match self.r#type {
            Type::String => pattern.map(Test::Matches).map(Comparison::Passes).map_err(|cause| cause.to_string()),
            _ => Err("STARTS_WITH and CONTAINS take the type string".to_owned()),
        };
        let sign = match self.operator {
            Relation::Eq => Sign::Is(Operator::Equal),
            Relation::Neq => Sign::NotEqual,
            Relation::Gt => Sign::Is(Operator::Greater),
            Relation::Gte => Sign::Is(Operator::GreaterOrEqual),
            Relation::Lt => Sign::Is(Operator::Less),
            Relation::Lte => Sign::Is(Operator::LessOrEqual),
            Relation::StartsWith => return matching(Pattern::starting_with(&self.value)),
            Relation::Contains => return matching(Pattern::containing(&self.value)),
        };
        let has_type = |reading: &Scalar| {
            matches!(
                (self.r#type, reading),
                (Type::String, Scalar::Text(_))
                    | (Type::Int | Type::Double, Scalar::Int(_))
                    | (Type::Double, Scalar::Double(_))
                    | (Type::Bool, Scalar::Bool(_))
            )
        };
        let value = Scalar::readings(&self.value).find(has_type);
        value
            .map(|value| sign.with(value))
            .ok_or_else(|| format!("{:?} is not of the type given for {:?}", self.value, self.key))
    }
}

impl From<FoundTrace> for Row {
    fn from(FoundTrace { summary, spansets }: FoundTrace) -> Self {
        let shown = &spansets[0].spans[0].attributes;
        let [service_namespace, environment] =
            SHOWN.map(|own| text_attribute(shown, own.column()).unwrap_or_default().to_owned());
        let service = summary.services[&summary.matched.service];
        Self {
            trace_id: summary.trace_id,
            service_name: summary.matched.service,
            service_namespace,
            environment,
            title: summary.root_name,
            trace_start_at: summary.start / SECOND,
            trace_latency_millis: summary.duration / MILLISECOND,
            service_start_at: service.start / SECOND,
            service_latency_millis: (service.end - service.start) / MILLISECOND,
        }
    }
}
