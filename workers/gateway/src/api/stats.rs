//! `GET /api/v1/stats/{kind}`

use std::collections::BTreeMap;

use axum::Json;
use serde::Serialize;
use spanlake_query::aggregate::Statistic;
use spanlake_query::{Aggregate, Group};
use utoipa::ToSchema;

use super::documented::documented;
use super::filters::{ScopeParams, SpanParams};
use crate::error::{ApiError, Result};
use crate::figures::{Figures, Point, Source, series};
use crate::params::{InPath, Params, variant};
use crate::reader::Reader;

pub(super) const MAX_ROWS: usize = 1_000_000;

documented!(StatsParams {
    sort: "Any figure, largest first. Default: `total_ms`.",
    limit: "How many rows. Default: 1,000.",
    step: "Adds a series with steps of this length to each row. Whole minutes are quickest.",
});

#[derive(Serialize, ToSchema)]
pub(super) struct Stats {
    rows: Vec<StatsRow>,
    /// Whether `limit` cut rows off.
    truncated: bool,
    source: Source,
}

#[derive(Serialize, ToSchema)]
struct StatsRow {
    /// `service` and, by kind, `name`; `method` and `route`; or `system` and `statement`.
    #[serde(flatten)]
    #[schema(value_type = BTreeMap<String, String>)]
    keys: BTreeMap<&'static str, String>,
    #[serde(flatten)]
    figures: Figures,
    /// Whether the service has so many keys that some of this row's spans may be in the row `(other)`.
    may_be_short: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    series: Option<Vec<Point>>,
}

/// Counts, errors and percentiles per service, operation, route or statement.
#[utoipa::path(
    get,
    path = "/api/v1/stats/{kind}",
    params(("kind" = String, Path, description = "`operations`, `services`, `http` or `db`"), ScopeParams, SpanParams, StatsParams),
    responses((status = OK, body = Stats), (status = "default", body = ApiError))
)]
pub(super) async fn stats(Reader(querier): Reader, InPath(kind): InPath, mut params: Params) -> Result<Json<Stats>> {
    let statistic: Statistic = variant(&kind).map_err(|problem| ApiError::parameter("kind", problem))?;
    let (range, filter) = params.spans(querier.lake.now())?;
    let sort = params.one_of("sort", Figures::NAMES)?.unwrap_or("total_ms");
    let (limit, step) = (params.count("limit", 1_000, MAX_ROWS)?, params.duration("step")?);
    params.finish()?;

    let answer = querier.aggregate(&Aggregate { step, ..statistic.aggregate(range, filter) }).await?;
    let mut ranked: Vec<_> = answer.groups.iter().map(|group| (Figures::from(&group.total), group)).collect();
    ranked.sort_by(|(a, _), (b, _)| b.get(sort).total_cmp(&a.get(sort)));
    let row = |(figures, group): (Figures, &Group)| StatsRow {
        keys: statistic.keys().iter().enumerate().map(|(at, (name, _))| (*name, group.text(at).to_owned())).collect(),
        figures,
        may_be_short: group.may_be_short,
        series: step.map(|_| series(group)),
    };
    let rows = ranked.into_iter().take(limit).map(row).collect();
    Ok(Json(Stats { rows, truncated: answer.groups.len() > limit, source: Source::from(&answer) }))
}
