//! What counts as an edge, within whole traces held in memory.

use std::sync::Arc;

use arrow::array::RecordBatch;
use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use spanlake_model::batch::{Columns, optional};
use spanlake_model::time::{MINUTE, floor_to};
use spanlake_model::{Dimension, Nanos, TimeRange, TraceId};

use crate::combinations::Combinations;
use crate::rollup::{Digest, Key, Rollup};

pub(super) const COLUMNS: &[&str] = &[
    "trace_id",
    "span_id",
    "parent_span_id",
    "start_ns",
    "duration_ns",
    "service",
    "kind",
    "status",
    "namespace",
    "environment",
    "sample_weight",
    "db_system",
    "db_namespace",
    "messaging_system",
    "messaging_destination",
];
const ROLE_COLUMNS: &[&str] = COLUMNS.split_at(5).1;
/// A parent that starts this close to its child is final, so that nobody has to look further for one with the same id.
pub(super) const NEAR: Nanos = MINUTE;

/// What an edge's [`Dimension::Kind`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum EdgeKind {
    /// A span whose parent is in another service.
    Call,
    /// A span with a database system. The server is `system` or `system/namespace`.
    Database,
    /// A producer span. The server is `system` or `system/destination`.
    Publish,
    /// A consumer span. The client is the queue, named likewise.
    Consume,
}

/// All that the join needs of a span beyond its ids and times. Many spans share one.
#[derive(PartialEq, Eq, Hash)]
struct Role {
    /// Its service, status, namespace, environment and weight.
    key: Key,
    kind: String,
    /// The database or queue that it talks to.
    peer: Option<(EdgeKind, Arc<str>)>,
}

#[derive(Clone, Copy)]
struct Span {
    trace: TraceId,
    id: i64,
    /// Zero for a root.
    parent: i64,
    start: Nanos,
    duration: Nanos,
    role: u32,
    service: u32,
    /// Whether its edges are wanted, and not only it as a parent.
    is_child: bool,
    is_server: bool,
    is_client: bool,
}

impl Span {
    fn is_near(&self, other: &Self) -> bool {
        (self.start - other.start).abs() <= NEAR
    }
}

#[derive(Default)]
pub(super) struct Traces {
    spans: Vec<Span>,
    roles: IndexSet<Role, foldhash::fast::RandomState>,
    services: IndexSet<Option<Arc<str>>, foldhash::fast::RandomState>,
}

impl Traces {
    /// Adds spans. The edges of those that start in `children` are wanted.
    pub(super) fn add(&mut self, batch: &RecordBatch, children: TimeRange) {
        let combinations = Combinations::new(batch.num_rows(), ROLE_COLUMNS.iter().map(|name| batch.array(name)));
        let template = |row: &usize| {
            let role = role_of(batch, *row);
            let service = self.services.insert_full(role.key[Dimension::Service].clone()).0 as u32;
            let (is_server, is_client) = (role.kind == "server", role.kind == "client");
            let role = self.roles.insert_full(role).0 as u32;
            Span {
                trace: TraceId([0; 16]),
                id: 0,
                parent: 0,
                start: 0,
                duration: 0,
                role,
                service,
                is_child: false,
                is_server,
                is_client,
            }
        };
        let templates: Vec<_> = combinations.examples.iter().map(template).collect();
        let [ids, parents, starts, durations] =
            ["span_id", "parent_span_id", "start_ns", "duration_ns"].map(|name| batch.ints(name));
        let traces = batch.trace_ids();
        self.spans.extend(combinations.of_row.iter().enumerate().map(|(row, combination)| Span {
            trace: traces.at(row),
            id: ids.value(row),
            parent: optional(parents, row).unwrap_or(0),
            start: starts.value(row),
            duration: durations.value(row),
            is_child: children.contains(starts.value(row)),
            ..templates[*combination as usize]
        }));
    }

    pub(super) fn with_children(&mut self) -> HashSet<TraceId> {
        self.having(|_, span| span.is_child)
    }

    pub(super) fn lacking_near_parents(&mut self) -> HashSet<TraceId> {
        self.having(|trace, span| {
            span.is_child && span.parent != 0 && !with_id(trace, span.parent).any(|parent| parent.is_near(span))
        })
    }

    fn having(&mut self, is_wanted: impl Fn(&[Span], &Span) -> bool) -> HashSet<TraceId> {
        self.sort();
        let traces = self.spans.chunk_by(|a, b| a.trace == b.trace);
        traces.filter(|trace| trace.iter().any(|span| is_wanted(trace, span))).map(|trace| trace[0].trace).collect()
    }

    /// A stable sort only has to merge what was added since the last one.
    fn sort(&mut self) {
        self.spans.sort_by_key(|span| u128::from_le_bytes(span.trace.0));
        let traces = self.spans.chunk_by_mut(|a, b| a.trace == b.trace);
        traces.for_each(|trace| trace.sort_unstable_by_key(|span| (span.id, span.start)));
    }

    pub(super) fn edges(mut self) -> Rollup {
        self.sort();
        // Raw files may hold a span twice.
        self.spans.dedup_by(|span, kept| {
            let is_same = (span.trace, span.id, span.start, span.role) == (kept.trace, kept.id, kept.start, kept.role);
            kept.is_child |= is_same && span.is_child;
            is_same
        });

        // By the child's role, the calling service or none for the role's own peer, and the minute.
        let mut digests = HashMap::<(u32, Option<u32>, Nanos), Digest>::default();
        let has_peer: Vec<_> = self.roles.iter().map(|role| role.peer.is_some()).collect();
        for trace in self.spans.chunk_by(|a, b| a.trace == b.trace) {
            for child in trace.iter().filter(|span| span.is_child) {
                let mut count = |caller| {
                    digests.entry((child.role, caller, floor_to(child.start, MINUTE))).or_default().push(child.duration)
                };
                if let Some(caller) = self.calling_service(trace, child) {
                    count(Some(caller));
                }
                if has_peer[child.role as usize] {
                    count(None);
                }
            }
        }

        let mut edges = Rollup::new(MINUTE);
        for ((role, caller, minute), digest) in digests {
            let series = edges.series.entry(self.key_of(&self.roles[role as usize], caller)).or_default();
            series.at(minute).digest.merge(&digest);
        }
        edges
    }

    /// The service of the span's parent, if that is another one.
    ///
    /// Some tracers give both sides of a call one id. Then the server span is the child of the client span,
    /// and a span that names the shared id belongs to the side in its own service, or else to the server.
    fn calling_service(&self, trace: &[Span], child: &Span) -> Option<u32> {
        let is_other_side = |span: &&Span| span.is_client && span.is_near(child);
        let other_side = child.is_server.then(|| with_id(trace, child.id).find(is_other_side)).flatten();
        let rank = |span: &&Span| (!span.is_near(child), span.service != child.service, !span.is_server);
        let parent = other_side.or_else(|| with_id(trace, child.parent).min_by_key(rank));
        parent.map(|parent| parent.service).filter(|service| *service != child.service)
    }

    fn key_of(&self, role: &Role, caller: Option<u32>) -> Key {
        let (mut key, own) = (role.key.clone(), role.key[Dimension::Service].clone());
        let (kind, client, server) = match (caller, role.peer.clone()) {
            (None, Some((EdgeKind::Consume, queue))) => (EdgeKind::Consume, Some(queue), own),
            (None, Some((kind, peer))) => (kind, own, Some(peer)),
            (caller, _) => (EdgeKind::Call, caller.and_then(|service| self.services[service as usize].clone()), own),
        };
        key[Dimension::Kind] = Some(<&str>::from(kind).into());
        (key[Dimension::Client], key[Dimension::Service]) = (client, server);
        key
    }
}

/// `trace` is sorted by span id.
fn with_id(trace: &[Span], id: i64) -> impl Iterator<Item = &Span> {
    // No real trace has more spans under one id; looking at all would make a hostile one quadratic.
    const MAX_SHARERS: usize = 8;
    trace[trace.partition_point(|span| span.id < id)..].iter().take_while(move |span| span.id == id).take(MAX_SHARERS)
}

fn role_of(batch: &RecordBatch, row: usize) -> Role {
    let text = |column| batch.texts(column).get(row);
    let mut key = Key::default();
    for dimension in [Dimension::Service, Dimension::Status, Dimension::Namespace, Dimension::Environment] {
        key[dimension] = text(dimension.column()).map(Into::into);
    }
    key.set_weight(optional(batch.doubles("sample_weight"), row));
    let peer = |kind, system, part| {
        let (system, part) = (text(system)?, text(part));
        Some((kind, part.map_or_else(|| system.into(), |part| format!("{system}/{part}").into())))
    };
    let kind = batch.texts("kind").at(row);
    let peer = peer(EdgeKind::Database, "db_system", "db_namespace").or_else(|| match kind {
        "producer" => peer(EdgeKind::Publish, "messaging_system", "messaging_destination"),
        "consumer" => peer(EdgeKind::Consume, "messaging_system", "messaging_destination"),
        _ => None,
    });
    Role { key, kind: kind.to_owned(), peer }
}
