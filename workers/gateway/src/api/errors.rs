//! `GET /api/v1/errors`

use std::cmp::Reverse;

use axum::Json;
use serde::Serialize;
use spanlake_model::{Dimension, Nanos};
use spanlake_query::{Aggregate, Group, Summary};
use utoipa::ToSchema;

use super::documented::documented;
use super::filters::{ScopeParams, SpanParams};
use super::stats::MAX_ROWS;
use crate::conditions::failed;
use crate::error::{ApiError, Result};
use crate::figures::{Source, rfc3339};
use crate::params::Params;
use crate::reader::Reader;

documented!(ErrorParams {
    limit: "How many groups, the largest first. Default: 1,000.",
    step: "Adds a trend with steps of this length to each group. Whole minutes are quickest.",
});

#[derive(Serialize, ToSchema)]
pub(super) struct Errors {
    rows: Vec<ErrorGroup>,
    /// Whether `limit` cut rows off.
    truncated: bool,
    source: Source,
}

#[derive(Serialize, ToSchema)]
struct ErrorGroup {
    service: String,
    r#type: String,
    /// With its numbers and ids masked.
    message: String,
    count: u64,
    /// Counts each span by its sampling weight.
    estimated_count: f64,
    /// Within the range.
    first_seen: String,
    last_seen: String,
    /// The trace in which it was last seen.
    example_trace_id: String,
    /// Whether the service has so many groups that some of this one's spans may be in the group `(other)`.
    may_be_short: bool,
    /// Steps without errors are left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    trend: Option<Vec<TrendStep>>,
}

#[derive(Serialize, ToSchema)]
struct TrendStep {
    start: String,
    count: u64,
}

/// Failed spans, grouped by service, type and normalised message.
#[utoipa::path(
    get,
    path = "/api/v1/errors",
    params(ScopeParams, SpanParams, ErrorParams),
    responses((status = OK, body = Errors), (status = "default", body = ApiError))
)]
pub(super) async fn errors(Reader(querier): Reader, mut params: Params) -> Result<Json<Errors>> {
    let (range, filter) = params.spans(querier.lake.now())?;
    let (limit, step) = (params.count("limit", 1_000, MAX_ROWS)?, params.duration("step")?);
    params.finish()?;

    let keys = [Dimension::Service, Dimension::ErrorType, Dimension::ErrorMessage];
    let groups = Aggregate::new(range, filter.and(failed()), keys);
    let mut answer = querier.aggregate(&Aggregate { step, with_sightings: true, ..groups }).await?;
    answer.groups.sort_by_key(|group| Reverse(group.total.count()));
    let rows = answer.groups.iter().take(limit).filter_map(|group| ErrorGroup::of(group, step.is_some())).collect();
    Ok(Json(Errors { rows, truncated: answer.groups.len() > limit, source: Source::from(&answer) }))
}

impl ErrorGroup {
    fn of(group: &Group, with_trend: bool) -> Option<Self> {
        let sightings = group.total.sightings?;
        let step = |(start, summary): (&Nanos, &Summary)| TrendStep { start: rfc3339(*start), count: summary.count() };
        Some(Self {
            service: group.text(0).to_owned(),
            r#type: group.text(1).to_owned(),
            message: group.text(2).to_owned(),
            count: group.total.count(),
            estimated_count: group.total.estimated_count(),
            first_seen: rfc3339(sightings.first),
            last_seen: rfc3339(sightings.last),
            example_trace_id: sightings.last_trace.to_string(),
            may_be_short: group.may_be_short,
            trend: with_trend.then(|| group.series.iter().map(step).collect()),
        })
    }
}
