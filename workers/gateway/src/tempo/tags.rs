//! The attribute names and values that Grafana's query editor offers.

use std::collections::BTreeSet;

use axum::Json;
use axum::http::StatusCode;
use itertools::Itertools;
use serde_json::{Value, json};
use spanlake_model::time::DAY;
use spanlake_model::{Scalar, TimeRange};
use spanlake_query::insight::Spans;
use spanlake_query::traceql::{Attribute, SCOPES};
use spanlake_query::{Querier, TraceQl};

use super::requested_range;
use crate::error::{ApiError, Result};
use crate::params::{InPath, Params};
use crate::reader::Reader;

const INTRINSIC: &str = "intrinsic";

pub(super) async fn names_v1(Reader(querier): Reader, params: Params) -> Result<Json<Value>> {
    let scopes = names(&querier, params, false).await?;
    Ok(Json(json!({"tagNames": scopes.into_iter().flat_map(|(_, tags)| tags).collect::<BTreeSet<_>>()})))
}

pub(super) async fn names_v2(Reader(querier): Reader, params: Params) -> Result<Json<Value>> {
    let scopes = names(&querier, params, true).await?.into_iter().filter(|(_, tags)| !tags.is_empty());
    Ok(Json(json!({"scopes": scopes.map(|(name, tags)| json!({"name": name, "tags": tags})).collect_vec()})))
}

/// Here a name has no scope, and no dot before it.
pub(super) async fn values_v1(Reader(querier): Reader, InPath(path): InPath, params: Params) -> Result<Json<Value>> {
    let name = name_in(&path)?;
    let attribute = Attribute::intrinsic(name).unwrap_or_else(|| Attribute::keyed(None, name.to_owned()));
    let values = values(&querier, &attribute, params).await?.into_iter().map(|(_, text)| text).unique();
    Ok(Json(json!({"tagValues": values.collect_vec()})))
}

pub(super) async fn values_v2(Reader(querier): Reader, InPath(path): InPath, params: Params) -> Result<Json<Value>> {
    let attribute = name_in(&path)?.parse().map_err(|problem| ApiError::parameter("tag", problem))?;
    let values = values(&querier, &attribute, params).await?.into_iter();
    Ok(Json(json!({"tagValues": values.map(|(kind, text)| json!({"type": kind, "value": text})).collect_vec()})))
}

/// A name may hold slashes.
fn name_in(path: &str) -> Result<&str> {
    path.strip_suffix("/values").ok_or_else(|| ApiError::new(StatusCode::NOT_FOUND, "the path must end in /values"))
}

async fn names(querier: &Querier, params: Params, with_intrinsics: bool) -> Result<Vec<(&'static str, Vec<String>)>> {
    let mut params = params.without_blanks();
    let choices = SCOPES.map(|(name, _)| name).into_iter().chain([INTRINSIC, "none", "all"]).collect_vec();
    let wanted = params.one_of("scope", &choices)?.filter(|scope| !matches!(*scope, "none" | "all"));
    let (spans, limit) = (spans(querier, &mut params).await?, limit(&mut params)?);

    let (names, scopes): (Vec<_>, Vec<_>) =
        SCOPES.into_iter().filter(|(name, _)| wanted.is_none_or(|wanted| wanted == *name)).unzip();
    let keys =
        querier.attribute_keys(&spans, &scopes).await?.into_iter().map(|keys| keys.into_iter().take(limit).collect());
    let intrinsics = wanted.map_or(with_intrinsics, |wanted| wanted == INTRINSIC);
    let intrinsics = intrinsics.then(|| (INTRINSIC, Attribute::intrinsics().map(str::to_owned).collect()));
    Ok(names.into_iter().zip(keys).chain(intrinsics).collect())
}

/// Each with its type. Grafana puts quotes around those of type `string`.
async fn values(querier: &Querier, attribute: &Attribute, params: Params) -> Result<Vec<(&'static str, String)>> {
    if let Some(keywords) = attribute.keywords() {
        return Ok(keywords.iter().map(|keyword| ("keyword", (*keyword).to_owned())).collect());
    }
    let mut params = params.without_blanks();
    let (spans, limit) = (spans(querier, &mut params).await?, limit(&mut params)?);
    let typed = |value| match value {
        Scalar::Text(text) => ("string", text.into_owned()),
        Scalar::Int(int) => ("int", int.to_string()),
        Scalar::Double(double) => ("float", format!("{double:?}")),
        Scalar::Bool(flag) => ("bool", flag.to_string()),
    };
    Ok(querier.attribute_values(&spans, attribute).await?.into_iter().take(limit).map(typed).collect())
}

/// Without a range, the last day that has spans.
async fn spans(querier: &Querier, params: &mut Params) -> Result<Spans> {
    let (filter, now) = (TraceQl::leniently(&params.text("q")?.unwrap_or_default()), querier.lake.now());
    let range = match requested_range(params, now)? {
        Some(range) => range,
        None => {
            let last = querier.extent().await?.map_or(now, |extent| extent.to);
            TimeRange::new(last.min(now) - DAY, last)
        }
    };
    Ok(Spans { range, filter })
}

fn limit(params: &mut Params) -> Result<usize> {
    Ok(params.parsed("limit")?.filter(|limit| *limit > 0).unwrap_or(5_000))
}
