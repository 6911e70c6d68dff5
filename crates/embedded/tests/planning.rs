//! The planner's short cuts against brute force: search windows, paging, rollup tiers and incremental edges.
//!
//! Spans arrive out of order and twice, around midnight, between random steps of background work.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use prost::Message;
use rand::prelude::*;
use spanlake_embedded::Embedded;
use spanlake_lake::journal::{Entry, Wanted, Writer};
use spanlake_lake::maintenance::{self, Role, Urgency};
use spanlake_lake::store::FolderStore;
use spanlake_lake::{Lake, Options, Partition, Tenant};
use spanlake_model::otlp::{self, Value, key_value};
use spanlake_model::request::Request;
use spanlake_model::time::{DAY, HOUR, MINUTE, SECOND};
use spanlake_model::{Day, Dimension, Nanos, TimeRange, TraceId};
use spanlake_query::engine::{Rows, Scan};
use spanlake_query::sql::Select;
use spanlake_query::{Aggregate, Engine, Predicate, Querier, Queries, Scope, Search, Sort};

const MIDNIGHT: Nanos = 20_000 * DAY;
const SERVICES: [&str; 3] = ["cart", "search", "web"];

#[derive(Clone, Copy)]
struct Span {
    trace: u8,
    id: u64,
    parent: Option<u64>,
    service: &'static str,
    start: Nanos,
    duration: Nanos,
    tier: i64,
}

/// Starts with the smallest windows and runs each file apart, as Athena does with a plan that is too long.
struct Splitting(Embedded);

#[async_trait]
impl Engine for Splitting {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn worthwhile_rows(&self) -> u64 {
        1
    }

    async fn run(&self, scan: &Scan, select: &Select<'_>) -> spanlake_query::Result<Rows> {
        let mut batches = Vec::new();
        for files in scan.files.chunks(scan.files.len().div_ceil(2)) {
            batches.extend(self.0.run(&Scan { files: files.to_vec(), ..scan.clone() }, select).await?.batches);
        }
        Ok(Rows { engine: self.name(), batches })
    }
}

fn generate(random: &mut SmallRng) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::new();
    for trace in 1..=60 {
        let (first, mut start) = (spans.len(), MIDNIGHT + random.random_range(-180..180) * MINUTE);
        for _ in 0..random.random_range(1..7) {
            let parent = spans[first..].choose(random).map(|parent| parent.id);
            let (service, duration) = (SERVICES.choose(random).unwrap(), random.random_range(0..12) * SECOND);
            spans.push(Span {
                trace,
                id: spans.len() as u64 + 1,
                parent,
                service,
                start,
                duration,
                tier: random.random_range(0..4),
            });
            start += [0, SECOND, 9 * MINUTE].choose(random).unwrap();
        }
    }
    spans
}

async fn send(writer: &Writer, spans: &[Span]) {
    let resource_spans = |span: &Span| otlp::ResourceSpans {
        resource: Some(otlp::Resource {
            attributes: vec![key_value("service.name", Value::StringValue(span.service.into()))],
            ..Default::default()
        }),
        scope_spans: vec![otlp::ScopeSpans {
            spans: vec![otlp::Span {
                trace_id: vec![span.trace; 16],
                span_id: span.id.to_be_bytes().into(),
                parent_span_id: span.parent.map(|id| id.to_be_bytes().into()).unwrap_or_default(),
                start_time_unix_nano: span.start as u64,
                end_time_unix_nano: (span.start + span.duration) as u64,
                attributes: vec![key_value("tier", Value::IntValue(span.tier))],
                ..Default::default()
            }],
            ..Default::default()
        }],
        ..Default::default()
    };
    let protobuf = otlp::TracesData { resource_spans: spans.iter().map(resource_spans).collect() }.encode_to_vec();
    let (tenant, window) = (Tenant::default(), TimeRange::ALL);
    let request = Request::scan(protobuf.into(), window).unwrap();
    writer.commit(vec![Entry::new(tenant.clone(), request.spans)]).await.unwrap();
    writer.flush_for(&tenant.name, Wanted::Starting(window)).await.unwrap();
}

fn any_range(random: &mut SmallRng) -> TimeRange {
    let grain = *[SECOND, MINUTE, HOUR].choose(random).unwrap();
    let mut end = |sign: i64| MIDNIGHT + sign * random.random_range(-HOUR / grain / 2..5 * HOUR / grain) * grain;
    TimeRange::new(end(-1), end(1))
}

async fn check_search(querier: &Querier, spans: &[Span], random: &mut SmallRng) {
    let (range, sort, tier) =
        (any_range(random), *[Sort::Newest, Sort::Slowest].choose(random).unwrap(), random.random_range(0..6));
    let filter = if tier < 4 {
        Predicate::attribute_reads(&[Scope::Span], "tier", &tier.to_string())
    } else {
        Predicate::ALWAYS
    };
    let mut best = BTreeMap::new();
    for span in spans.iter().filter(|span| range.contains(span.start) && (tier >= 4 || span.tier == tier)) {
        let key = if sort == Sort::Newest { span.start } else { span.duration };
        best.entry(span.trace).and_modify(|best| *best = key.max(*best)).or_insert(key);
    }
    let mut expected: Vec<_> = best.into_iter().collect();
    expected.sort_by_key(|(trace, key)| (-key, *trace));
    let size = |trace| spans.iter().filter(|span| span.trace == trace).count() as u64;
    let expected: Vec<_> = expected.into_iter().map(|(trace, _)| (TraceId([trace; 16]), size(trace))).collect();

    let (mut search, mut found) =
        (Search { range, filter, sort, limit: random.random_range(5..20), cursor: None }, Vec::new());
    loop {
        let page = querier.search(&search).await.unwrap();
        assert!(page.next.is_none() || page.traces.len() == search.limit);
        found.extend(page.traces.iter().map(|trace| (trace.trace_id, trace.span_count)));
        search.cursor = page.next;
        if search.cursor.is_none() {
            return assert_eq!(found, expected, "{search:?}");
        }
    }
}

async fn check_statistics(querier: &Querier, spans: &[Span], random: &mut SmallRng) {
    let (range, step) =
        (any_range(random), *[None, Some(90 * SECOND), Some(5 * MINUTE), Some(HOUR)].choose(random).unwrap());
    let mut expected = BTreeMap::<_, (u64, f64)>::new();
    for span in spans.iter().filter(|span| range.contains(span.start)) {
        let (count, total) = expected.entry((span.service, step.map(|step| span.start / step * step))).or_default();
        (*count, *total) = (*count + 1, *total + span.duration as f64);
    }
    let answer = querier
        .aggregate(&Aggregate { step, ..Aggregate::new(range, Predicate::ALWAYS, [Dimension::Service]) })
        .await
        .unwrap();
    let mut found = BTreeMap::new();
    for group in &answer.groups {
        let steps = group.series.iter().map(|(start, summary)| (Some(*start), summary));
        for (start, summary) in steps.chain(step.is_none().then_some((None, &group.total))) {
            found.insert((group.text(0), start), (summary.count(), summary.digest.total()));
        }
    }
    assert_eq!(found, expected, "{range:?} by {step:?}");
}

async fn check_edges(querier: &Querier, spans: &[Span], random: &mut SmallRng) {
    let (range, mut expected) = (any_range(random), BTreeMap::new());
    for child in spans.iter().filter(|span| range.contains(span.start)) {
        if let Some(parent) =
            spans.iter().find(|parent| Some(parent.id) == child.parent && parent.service != child.service)
        {
            *expected.entry((parent.service, child.service)).or_insert(0) += 1;
        }
    }
    let answer = querier
        .edges(&Aggregate::new(range, Predicate::ALWAYS, [Dimension::Client, Dimension::Service]))
        .await
        .unwrap();
    let found: BTreeMap<_, _> =
        answer.groups.iter().map(|group| ((group.text(0), group.text(1)), group.total.count())).collect();
    assert_eq!(found, expected, "{range:?}");
}

#[tokio::test]
async fn answers_equal_brute_force_at_every_stage() {
    for seed in 0..3 {
        let (mut random, folder, tenant) =
            (SmallRng::seed_from_u64(seed), tempfile::tempdir().unwrap(), Tenant::default());
        let lake = Lake::new(Arc::new(FolderStore::new(folder.path())), Options::default());
        let engine = Arc::new(Splitting(Embedded::new(lake.clone(), 1 << 28)));
        let (writer, querier) =
            (Writer::new(lake.clone()), Queries::new(lake.clone(), engine, None).admit(tenant.clone()).await.unwrap());
        let days = [MIDNIGHT - 1, MIDNIGHT].map(|instant| Partition::new(&tenant.name, Day::of(instant)));

        let mut spans = generate(&mut random);
        spans.shuffle(&mut random);
        for sent in (0..spans.len()).step_by(40).map(|first| &spans[..spans.len().min(first + 40)]) {
            send(&writer, &sent[(sent.len() - 1) / 40 * 40..]).await;
            for _ in 0..random.random_range(0..30) {
                let (day, role) =
                    (days.choose(&mut random).unwrap(), *[Role::Compact, Role::Rollup].choose(&mut random).unwrap());
                maintenance::step(&lake, &tenant, day, role, Urgency::Now).await.unwrap();
            }
            check_statistics(&querier, sent, &mut random).await;
            check_edges(&querier, sent, &mut random).await;
            check_search(&querier, sent, &mut random).await;
        }

        send(&writer, &spans[..50]).await;
        check_search(&querier, &spans, &mut random).await;
        assert!(maintenance::finish(&lake, &tenant, &days, || ()).await.unwrap().is_empty());
        for _ in 0..10 {
            check_statistics(&querier, &spans, &mut random).await;
            check_edges(&querier, &spans, &mut random).await;
        }
    }
}
