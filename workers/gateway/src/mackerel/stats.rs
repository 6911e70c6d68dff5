//! Statistics per route and per statement, over any range.

use axum::Json;
use itertools::Itertools;
use serde::Serialize;
use spanlake_model::Dimension;
use spanlake_query::aggregate::Statistic;
use spanlake_query::predicate::Pattern;
use spanlake_query::{Aggregate, Group, Predicate, Summary, Test};

use super::{Direction, Listing, Page};
use crate::error::Result;
use crate::figures::Figures;
use crate::params::Params;
use crate::reader::Reader;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Latency {
    total_millis: f64,
    average_millis: f64,
    approx_p95_millis: f64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Route {
    method: String,
    route: String,
    #[serde(flatten)]
    latency: Latency,
    /// Of the requests answered with status 500 or above.
    error_rate_percentage: f64,
    request_count: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Statement {
    query: String,
    execution_count: u64,
    #[serde(flatten)]
    latency: Latency,
}

pub(super) async fn http(Reader(querier): Reader, params: Params) -> Result<Json<Page<Route>>> {
    const KEYS: [Dimension; 3] = [Dimension::HttpMethod, Dimension::HttpRoute, Dimension::HttpStatus];
    let mut params = params.without_blanks();
    let listing = listing(&mut params)?;
    let (range, mut filters) = listing.spans()?;
    filters.extend([Statistic::Http.spans(), Predicate::exists(Dimension::HttpStatus)]);
    filters.extend(params.text("method")?.map(|method| Predicate::equals(Dimension::HttpMethod, method)));
    filters.extend(containing(&mut params, "route", Dimension::HttpRoute)?);
    let column = params.one_of("orderColumn", &["P95", "SUM", "AVERAGE", "ERROR_RATE", "REQUEST_COUNT"])?;
    let (direction, window) = (params.choice("orderDirection")?, listing.window()?);

    let groups = querier.aggregate(&Aggregate::new(range, Predicate::All(filters), KEYS)).await?.groups;
    let route = |by_status: &[Group]| {
        let mut all = Summary::default();
        by_status.iter().for_each(|group| all.merge(&group.total));
        let is_failure = |group: &&Group| group.text(2).parse().is_ok_and(|status: i64| status >= 500);
        let failed: u64 = by_status.iter().filter(is_failure).map(|group| group.total.count()).sum();
        Some(Route {
            method: by_status[0].text(0).to_owned(),
            route: by_status[0].key[1].as_deref()?.to_owned(),
            latency: Latency::from(&all),
            error_rate_percentage: 100.0 * failed as f64 / all.count() as f64,
            request_count: all.count(),
        })
    };
    let routes = groups.chunk_by(|a, b| a.key[..2] == b.key[..2]).filter_map(route);
    Ok(page(routes, direction, window, |route| match column {
        Some("ERROR_RATE") => route.error_rate_percentage,
        Some("REQUEST_COUNT") => route.request_count as f64,
        _ => route.latency.get(column),
    }))
}

pub(super) async fn database(Reader(querier): Reader, params: Params) -> Result<Json<Page<Statement>>> {
    let mut params = params.without_blanks();
    let listing = listing(&mut params)?;
    let (range, mut filters) = listing.spans()?;
    filters.extend([Statistic::Db.spans(), Predicate::equals(Dimension::Kind, "client")]);
    filters.extend(containing(&mut params, "query", Dimension::DbStatement)?);
    let column = params.one_of("orderColumn", &["P95", "SUM", "AVERAGE", "EXECUTION_COUNT"])?;
    let (direction, window) = (params.choice("orderDirection")?, listing.window()?);

    let groups =
        querier.aggregate(&Aggregate::new(range, Predicate::All(filters), [Dimension::DbStatement])).await?.groups;
    let statement = |group: &Group| Statement {
        query: group.text(0).to_owned(),
        execution_count: group.total.count(),
        latency: Latency::from(&group.total),
    };
    Ok(page(groups.iter().map(statement), direction, window, |statement| match column {
        Some("EXECUTION_COUNT") => statement.execution_count as f64,
        _ => statement.latency.get(column),
    }))
}

fn listing(params: &mut Params) -> Result<Listing> {
    Ok(Listing {
        service_name: params.required("serviceName")?,
        service_namespace: params.text("serviceNamespace")?,
        environment: params.text("environment")?,
        version: params.text("version")?,
        from: params.required("from")?,
        to: params.required("to")?,
        page: params.parsed("page")?,
        per_page: params.parsed("perPage")?,
    })
}

fn containing(params: &mut Params, name: &str, dimension: Dimension) -> Result<Option<Predicate>> {
    Ok(params.with(name, Pattern::containing)?.map(|pattern| Predicate::Test(dimension.into(), Test::Matches(pattern))))
}

fn page<T>(
    rows: impl Iterator<Item = T>,
    direction: Option<Direction>,
    (skipped, size): (usize, usize),
    figure: impl Fn(&T) -> f64,
) -> Json<Page<T>> {
    let sign = if direction == Some(Direction::Asc) { 1.0 } else { -1.0 };
    let mut rest = rows.sorted_by(|a, b| (sign * figure(a)).total_cmp(&(sign * figure(b)))).skip(skipped);
    Json(Page { results: rest.by_ref().take(size).collect(), has_next_page: rest.next().is_some() })
}

impl Latency {
    fn get(&self, column: Option<&str>) -> f64 {
        match column {
            Some("SUM") => self.total_millis,
            Some("AVERAGE") => self.average_millis,
            _ => self.approx_p95_millis,
        }
    }
}

impl From<&Summary> for Latency {
    fn from(summary: &Summary) -> Self {
        let Figures { total_ms, mean_ms, p95_ms, .. } = summary.into();
        Self { total_millis: total_ms, average_millis: mean_ms, approx_p95_millis: p95_ms }
    }
}
