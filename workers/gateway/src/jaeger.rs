//! Jaeger's query API, in both its generations. Like Jaeger, it ignores parameters that it does not know.

mod legacy;
mod model;
mod monitor;
mod names;
mod search;
mod v3;

use axum::Router;
use spanlake_model::time::MILLISECOND;
use spanlake_model::{Nanos, TimeRange};

use crate::Gateway;
use crate::error::Result;
use crate::params::Params;

const MICROSECOND: Nanos = 1_000;

pub(crate) fn router() -> Router<Gateway> {
    Router::new().nest("/api", legacy::router()).nest("/api/v3", v3::router())
}

/// The range that `endTs` and `lookback` give.
fn lookback(params: &mut Params, now: Nanos, default: Nanos) -> Result<TimeRange> {
    let to = time(params, "endTs", MILLISECOND)?.unwrap_or(now);
    Ok(TimeRange::new((to - time(params, "lookback", MILLISECOND)?.unwrap_or(default)).max(0), to))
}

/// An instant or a length, as a whole number of `unit`s.
fn time(params: &mut Params, name: &str, unit: Nanos) -> Result<Option<Nanos>> {
    let count = params.parsed::<u64>(name)?;
    Ok(count.map(|count| Nanos::try_from(count).unwrap_or(Nanos::MAX).saturating_mul(unit)))
}
