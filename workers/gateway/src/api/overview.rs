//! `GET /api/v1/overview`

use std::str::FromStr;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;

use crate::Gateway;
use crate::error::{ApiError, Result};
use crate::figures::rfc3339;
use crate::params::Params;
use crate::reader::Reader;

/// A link from each span to another tool, written `LABEL=URL`.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SpanLink {
    label: String,
    /// The pages replace each `${name}` in it with a fact or an attribute of the span.
    url: String,
}

impl FromStr for SpanLink {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // With the scheme fixed, no span can turn the link into a script.
        let is_web = |url: &str| url.starts_with("https://") || url.starts_with("http://");
        match text.trim().split_once('=') {
            Some((label, url)) if !label.is_empty() && is_web(url) => Ok(Self { label: label.into(), url: url.into() }),
            _ => Err(format!("{text:?} is not LABEL=URL with an http or https URL")),
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Overview {
    tenant: String,
    /// The earliest start of a stored span; null while there is none.
    first_span: Option<String>,
    last_span: Option<String>,
    span_links: Vec<SpanLink>,
}

/// Whose data the key reads, how far that data reaches, and the links that are configured for spans.
#[utoipa::path(get, path = "/api/v1/overview", responses((status = OK, body = Overview), (status = "default", body = ApiError)))]
pub(super) async fn overview(
    State(gateway): State<Gateway>,
    Reader(querier): Reader,
    params: Params,
) -> Result<Json<Overview>> {
    params.finish()?;
    let (first_span, last_span) =
        querier.extent().await?.map(|starts| (rfc3339(starts.from), rfc3339(starts.to - 1))).unzip();
    let tenant = querier.tenant.name.to_string();
    Ok(Json(Overview { tenant, first_span, last_span, span_links: gateway.span_links.to_vec() }))
}
