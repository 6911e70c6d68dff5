//! `GET /api/v1/service-map`

mod layout;

use std::collections::BTreeMap;

use axum::Json;
use serde::Serialize;
use spanlake_lake::compute;
use spanlake_model::Dimension;
use spanlake_query::{Aggregate, Group, Summary};
use utoipa::ToSchema;

use self::layout::{Frame, Layout, Point, lay_out};
use super::documented::documented;
use super::filters::ScopeParams;
use crate::conditions::{EDGE_ENDS, touching};
use crate::error::{ApiError, Result};
use crate::figures::Figures;
use crate::params::Params;
use crate::reader::Reader;

documented!(MapParams { service: "Only the edges that begin or end at this node" });

#[derive(Serialize, ToSchema)]
pub(super) struct ServiceMap {
    edges: Vec<Edge>,
    nodes: Vec<Node>,
    /// Null where there are too many edges to draw.
    layout: Option<Layout>,
    /// False where the range was too busy to join on demand. Edges then count whole minutes, and lag by up to 5.
    exact: bool,
}

/// Its figures are of the called side's spans, or of the caller's where that side is a database or a queue.
#[derive(Serialize, ToSchema)]
struct Edge {
    client: String,
    server: String,
    /// `call`, `database`, `publish` or `consume`.
    kind: String,
    #[serde(flatten)]
    figures: Figures,
    /// The points that its line passes through.
    path: Vec<Point>,
}

#[derive(Serialize, ToSchema)]
struct Node {
    name: String,
    kind: NodeKind,
    /// Of the edges that end here; null if none does.
    incoming: Option<Figures>,
    frame: Option<Frame>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum NodeKind {
    Service,
    Database,
    Queue,
}

/// Who calls whom, databases and queues included, with a place to draw each.
#[utoipa::path(
    get,
    path = "/api/v1/service-map",
    params(ScopeParams, MapParams),
    responses((status = OK, body = ServiceMap), (status = "default", body = ApiError))
)]
pub(super) async fn service_map(Reader(querier): Reader, mut params: Params) -> Result<Json<ServiceMap>> {
    let (range, scope) = params.scope(querier.lake.now())?;
    let filter = scope.and(touching(params.text("service")?));
    params.finish()?;

    let answer = querier.edges(&Aggregate::new(range, filter, EDGE_ENDS.into_iter().chain([Dimension::Kind]))).await?;
    let mut nodes = nodes(&answer.groups);
    let mut edges: Vec<_> = answer.groups.iter().map(Edge::from).collect();
    let layout = compute(|| lay_out(&mut nodes, &mut edges));
    Ok(Json(ServiceMap { edges, nodes, layout, exact: answer.is_exact }))
}

impl From<&Group> for Edge {
    fn from(group: &Group) -> Self {
        let [client, server, kind] = [0, 1, 2].map(|at| group.text(at).to_owned());
        Self { client, server, kind, figures: Figures::from(&group.total), path: Vec::new() }
    }
}

/// In order of their names. A database or queue that also sends spans under its name is one node, a service.
fn nodes(edges: &[Group]) -> Vec<Node> {
    let mut nodes = BTreeMap::<&str, (NodeKind, Summary)>::new();
    for edge in edges {
        let kinds = match edge.text(2) {
            "database" => [NodeKind::Service, NodeKind::Database],
            "publish" => [NodeKind::Service, NodeKind::Queue],
            "consume" => [NodeKind::Queue, NodeKind::Service],
            _ => [NodeKind::Service; 2],
        };
        for (end, kind) in kinds.into_iter().enumerate() {
            let (known, incoming) = nodes.entry(edge.text(end)).or_insert((kind, Summary::default()));
            *known = kind.min(*known);
            if end == 1 {
                incoming.merge(&edge.total);
            }
        }
    }
    let node = |(name, (kind, incoming)): (&str, (NodeKind, Summary))| Node {
        name: name.to_owned(),
        kind,
        incoming: (incoming.count() > 0).then(|| Figures::from(&incoming)),
        frame: None,
    };
    nodes.into_iter().map(node).collect()
}
