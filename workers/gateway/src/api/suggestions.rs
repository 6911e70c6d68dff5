//! What there is to filter by: `GET /api/v1/values` and `GET /api/v1/attributes`.

use std::cmp::Reverse;

use axum::Json;
use serde::Serialize;
use spanlake_query::insight::Attributes;
use spanlake_query::{Aggregate, Group};
use utoipa::ToSchema;

use super::documented::documented;
use super::filters::{ScopeParams, SpanParams};
use crate::error::{ApiError, Result};
use crate::params::Params;
use crate::reader::Reader;

documented!(ValueParams {
    field: "Required: `namespace`, `environment`, or a filter that takes a name, such as `service` or `route`",
    contains: "Only values that hold this text, in either case",
    limit: "How many values, the commonest first. Default: 100.",
});

documented!(AttributeParams { values: "How many values of each attribute, the commonest first. Default: 10." });

#[derive(Serialize, ToSchema)]
pub(super) struct Values {
    values: Vec<CountedValue>,
    /// Whether `limit` cut values off.
    truncated: bool,
}

#[derive(Serialize, ToSchema)]
struct CountedValue {
    value: String,
    /// Stored spans.
    count: u64,
}

/// The values that a field has among the matching spans.
#[utoipa::path(
    get,
    path = "/api/v1/values",
    params(ScopeParams, SpanParams, ValueParams),
    responses((status = OK, body = Values), (status = "default", body = ApiError))
)]
pub(super) async fn values(Reader(querier): Reader, mut params: Params) -> Result<Json<Values>> {
    let (range, filter) = params.spans(querier.lake.now())?;
    let field = params.dimension("field")?.ok_or_else(|| ApiError::missing("field"))?;
    let wanted = params.text("contains")?.unwrap_or_default().to_lowercase();
    let limit = params.count("limit", 100, 10_000)?;
    params.finish()?;

    let mut groups = querier.aggregate(&Aggregate::new(range, filter, [field])).await?.groups;
    groups.retain(|group| group.key[0].is_some() && group.text(0).to_lowercase().contains(&wanted));
    groups.sort_by_key(|group| Reverse(group.total.count()));
    let value = |group: &Group| CountedValue { value: group.text(0).to_owned(), count: group.total.count() };
    Ok(Json(Values { values: groups.iter().take(limit).map(value).collect(), truncated: groups.len() > limit }))
}

/// The attributes of the matching spans and their resources, with the share of each value, from a sample.
#[utoipa::path(
    get,
    path = "/api/v1/attributes",
    params(ScopeParams, SpanParams, AttributeParams),
    responses((status = OK, body = Attributes), (status = "default", body = ApiError))
)]
pub(super) async fn attributes(Reader(querier): Reader, mut params: Params) -> Result<Json<Attributes>> {
    let spans = params.spans(querier.lake.now())?.into();
    let most_values = params.count("values", 10, 1_000)?;
    params.finish()?;
    Ok(Json(querier.attributes(&spans, most_values).await?))
}
