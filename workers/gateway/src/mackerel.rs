//! The trace and APM part of Mackerel's API.

mod list;
mod stats;
mod trace;

use axum::routing::{get, post};
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::json;
use spanlake_model::time::SECOND;
use spanlake_model::{Dimension, Nanos, TimeRange};
use spanlake_query::Predicate;

use crate::Gateway;
use crate::error::{ApiError, Result, with_error_body};

const MAX_PER_PAGE: usize = 100;
/// How far pages reach into a list.
const MAX_RESULTS: usize = 100_000;

pub(crate) fn router() -> Router<Gateway> {
    let routes = Router::new()
        .route("/traces", post(list::list))
        .route("/traces/{id}", get(trace::trace))
        .route("/apm/http-server-stats", get(stats::http))
        .route("/apm/db-query-stats", get(stats::database));
    with_error_body(routes, |error| Json(json!({"error": {"message": error.message}})))
}

/// What every list is asked for, in a body or in the query string.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listing {
    service_name: String,
    service_namespace: Option<String>,
    environment: Option<String>,
    version: Option<String>,
    /// In Unix seconds.
    from: Nanos,
    to: Nanos,
    page: Option<usize>,
    per_page: Option<usize>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Page<T> {
    results: Vec<T>,
    has_next_page: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
enum Direction {
    Asc,
    #[default]
    Desc,
}

impl Listing {
    fn spans(&self) -> Result<(TimeRange, Vec<Predicate>)> {
        if self.from > self.to {
            return Err(ApiError::parameter("from", "is later than `to`"));
        }
        let [from, to] = [self.from, self.to].map(|seconds| seconds.max(0).saturating_mul(SECOND));
        let mut filters = vec![Predicate::equals(Dimension::Service, &self.service_name)];
        for (dimension, text) in [
            (Dimension::Namespace, &self.service_namespace),
            (Dimension::Environment, &self.environment),
            (Dimension::Version, &self.version),
        ] {
            let given = text.as_ref().filter(|text| !text.is_empty());
            filters.extend(given.map(|text| Predicate::equals(dimension, text)));
        }
        Ok((TimeRange::new(from, to), filters))
    }

    /// How many results come before the page, and how many it holds.
    fn window(&self) -> Result<(usize, usize)> {
        let (page, per_page) = (self.page.unwrap_or(1), self.per_page.unwrap_or(20));
        if !(1..=MAX_PER_PAGE).contains(&per_page) {
            return Err(ApiError::parameter("perPage", format!("must be from 1 to {MAX_PER_PAGE}")));
        } else if !(1..=MAX_RESULTS / per_page).contains(&page) {
            return Err(ApiError::parameter("page", format!("must be from 1 to {}", MAX_RESULTS / per_page)));
        }
        Ok(((page - 1) * per_page, per_page))
    }
}
