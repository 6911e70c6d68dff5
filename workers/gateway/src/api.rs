//! spanlake's own JSON API, and the OpenAPI file that is generated from it.

mod documented;
mod errors;
mod filters;
mod insights;
pub(crate) mod overview;
mod prometheus;
mod search;
mod service_map;
mod stats;
mod suggestions;
mod trace;

use axum::routing::get;
use axum::{Json, Router};
use utoipa::openapi::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::Gateway;

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "spanlake", description = "Traces, searches and statistics. Times are RFC 3339, and durations fractional milliseconds."),
    security(("read_key" = []), ())
)]
struct Header;

fn routes() -> OpenApiRouter<Gateway> {
    OpenApiRouter::with_openapi(<Header as utoipa::OpenApi>::openapi())
        .routes(routes!(trace::trace))
        .routes(routes!(search::search))
        .routes(routes!(stats::stats))
        .routes(routes!(errors::errors))
        .routes(routes!(service_map::service_map))
        .routes(routes!(overview::overview))
        .routes(routes!(suggestions::values))
        .routes(routes!(suggestions::attributes))
        .routes(routes!(insights::deploys))
        .routes(routes!(insights::distribution))
        .routes(routes!(insights::heatmap))
        .routes(routes!(insights::differences))
        .routes(routes!(insights::neighbours))
        .routes(routes!(insights::waterfall))
        .routes(routes!(prometheus::prometheus))
}

pub fn openapi() -> OpenApi {
    let mut openapi = routes().into_openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    openapi.components.get_or_insert_default().add_security_scheme("read_key", bearer);
    openapi
}

pub(crate) fn router() -> Router<Gateway> {
    Router::from(routes()).route("/api/v1/openapi.json", get(async || Json(openapi())))
}
