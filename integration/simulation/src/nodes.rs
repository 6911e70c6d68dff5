//! What each kind of node does in one life. The workers are the product's own.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;
use spanlake_compact::Compactor;
use spanlake_ingest::Ingester;
use spanlake_lake::compaction::{self, Merge};
use spanlake_lake::journal::{Writer, finish_journals};
use spanlake_lake::manifest::Tier;
use spanlake_lake::verify::check_day;
use spanlake_lake::{Clock, Lake, Result, Tenant, concurrently, maintenance};
use spanlake_model::time::{MINUTE, SECOND};
use spanlake_model::{Nanos, TimeRange};
use spanlake_query::Queries;

use crate::audit::queries::{admit, any_range, by_operation};
use crate::engine::PlainEngine;
use crate::ledger::{BLUE, RED, RED2, TENANTS};
use crate::process::Process;
use crate::queue::Messages;
use crate::workload::{self, Span};
use crate::world::{World, pass};
use crate::{Verdict, require};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Ingest,
    Compact,
    Rollup,
    Gateway,
    /// Runs `compact` and `verify` by hand, beside the workers.
    Operator,
    /// Compacts raw files one by one and all at once, as workers do with files far larger than any here.
    LargeFiles,
}

/// What outlives the processes.
#[derive(Default)]
pub(crate) struct Shared {
    compact_queue: Messages,
    rollup_queue: Messages,
    /// Batches that a client will send, or send again, to whichever node is up.
    outbox: Mutex<Vec<(&'static str, Vec<Span>)>>,
}

pub(crate) async fn live(role: Role, process: &Arc<Process>, shared: &Shared) {
    let (lake, world, stop) = (process.lake(), &*process.world, process.dead.clone());
    let (compact_queue, rollup_queue) = (shared.compact_queue.connect(process), shared.rollup_queue.connect(process));
    match role {
        Role::Ingest => {
            let flush_interval = Duration::from_secs(world.chance.pick(&[1, 10, 60]));
            let background = tokio::runtime::Handle::current();
            let options = spanlake_ingest::Options { buffer_bytes: 1 << 20, flush_interval, background };
            let (ingester, flusher) = Ingester::start(lake.clone(), compact_queue, options, stop);
            let _flusher = tokio_util::task::AbortOnDropHandle::new(flusher);
            let node = IngestNode { world, lake: &lake, ingester, shared, acknowledged: Mutex::default() };
            join_all([node.serve(), node.serve()]).await;
        }
        Role::Compact => Arc::new(Compactor::new(lake, compact_queue, rollup_queue)).run(1, stop).await,
        Role::Rollup => spanlake_rollup::run(lake, rollup_queue, 1, stop).await,
        Role::Gateway => loop {
            pass(world.chance.within(SECOND..4 * MINUTE)).await;
            world.judge(query(world, &lake, None, world.chance.pick(&TENANTS), BTreeSet::new()).await);
        },
        Role::Operator => loop {
            pass(world.chance.within(SECOND..25 * MINUTE)).await;
            _ = operate(world, &lake).await;
        },
        Role::LargeFiles => loop {
            pass(world.chance.within(SECOND..10 * MINUTE)).await;
            _ = compact_each_alone(&lake).await;
        },
    }
}

struct IngestNode<'a> {
    world: &'a World,
    lake: &'a Lake,
    ingester: Arc<Ingester>,
    shared: &'a Shared,
    acknowledged: Mutex<BTreeSet<(&'static str, i64)>>,
}

impl IngestNode<'_> {
    /// One client's connection.
    async fn serve(&self) {
        let (world, chance) = (self.world, &self.world.chance);
        loop {
            pass(chance.within(0..chance.pick(&[SECOND, 10 * SECOND, 30 * MINUTE]))).await;
            let waiting = self.shared.outbox.lock().pop().filter(|_| chance.happens(0.9));
            let (tenant, spans) = waiting.unwrap_or_else(|| self.new_batch());
            // Until it has its answer a client must assume the worst, and the node may die first.
            self.shared.outbox.lock().push((tenant, spans.clone()));
            let is_answered = self.send(tenant, &spans).await;
            if is_answered && chance.happens(0.85) {
                self.shared.outbox.lock().retain(|batch| (batch.0, &batch.1) != (tenant, &spans));
            }
            if is_answered && chance.happens(0.2) {
                let own = self.acknowledged.lock().iter().filter(|span| span.0 == tenant).map(|span| span.1).collect();
                world.judge(query(world, self.lake, Some(self.ingester.writer()), tenant, own).await);
            }
        }
    }

    fn new_batch(&self) -> (&'static str, Vec<Span>) {
        let (chance, tenant) = (&self.world.chance, self.world.chance.pick(&[RED, RED2, RED2, RED2, BLUE]));
        let traces = (0..chance.within(1..3)).flat_map(|_| workload::trace(chance, self.world.watch.now()));
        let spans: Vec<_> = traces.collect();
        // Parts of a trace come in another request, some spans in both, and the same ids come for another tenant.
        let (now, later) = (spans.iter().filter(|_| chance.happens(0.8)), spans.iter().filter(|_| chance.happens(0.5)));
        let (now, later): (Vec<_>, Vec<_>) = (now.cloned().collect(), later.cloned().collect());
        if chance.happens(0.5) {
            self.shared.outbox.lock().insert(0, (chance.pick(&[tenant, tenant, RED2]), later));
        }
        (tenant, now)
    }

    /// Returns false if the client should try again.
    async fn send(&self, name: &'static str, spans: &[Span]) -> bool {
        let Ok(registry) = self.lake.registry().await else { return false };
        let Ok(tenant) = registry.tenant(&name.parse().expect("the name is valid")) else { return true };
        self.world.ledger.lock().send(name, spans);
        let payload = workload::request(spans);
        let Ok(receipt) = self.ingester.accept(&tenant, payload).await else { return false };
        let mut ledger = self.world.ledger.lock();
        for id in ledger.acknowledge(name, spans, receipt.rejected) {
            self.acknowledged.lock().insert((name, id));
            self.world.count("spans acknowledged");
        }
        self.world.judge(self.world.audit.check_stored(&ledger, name));
        true
    }
}

/// A query that meets faults, while files come and go under it, may fail. It may not count too few or too many.
/// Besides what is live when it starts, it must see the spans `due` by their ids.
async fn query(
    world: &World,
    lake: &Lake,
    writer: Option<Arc<Writer>>,
    tenant: &str,
    mut due: BTreeSet<i64>,
) -> Verdict {
    due.extend(world.audit.live_spans(tenant)?.iter().map(|span| span.id));
    let engine = PlainEngine { store: lake.store.clone(), reader: world.audit.reader.clone() };
    let (queries, range) = (Queries::new(lake.clone(), Arc::new(engine), writer), any_range(world));
    let Ok(answer) = async { admit(&queries, tenant).await?.aggregate(&by_operation(range)).await }.await else {
        return Ok(());
    };
    world.count("queries answered under faults");
    let ledger = world.ledger.lock();
    let sent = || ledger.sent[tenant].values().filter(|sent| range.contains(sent.span.start));
    let least =
        sent().filter(|sent| due.contains(&sent.span.id) && !ledger.may_be_gone(tenant, sent.span.start)).count();
    let (found, most) = ((answer.rolled_up_spans + answer.live_spans) as usize, sent().map(|sent| sent.times).sum());
    require!((least..=most).contains(&found), "a query of {tenant} counts {found} spans, not {least} to {most}");
    Ok(())
}

async fn operate(world: &World, lake: &Lake) -> Result<()> {
    let tenant =
        lake.registry().await?.settings_of(&world.chance.pick(&[RED, RED2, RED2]).parse().expect("it is valid"));
    let listed = lake.list_manifests(Some(&tenant.name)).await?;
    let partitions: Vec<_> = listed.into_iter().map(|listed| listed.partition).collect();
    if partitions.is_empty() || world.chance.happens(0.8) {
        finish_journals(lake, Nanos::MAX).await?;
        return maintenance::finish(lake, &tenant, &partitions, || ()).await.map(drop);
    }
    let faults = check_day(lake, &world.chance.pick(&partitions)).await?.faults;
    world.count("reached: verify beside the workers");
    world.judge(if faults.is_empty() { Ok(()) } else { Err(format!("verify raises a false alarm: {faults:?}")) });
    Ok(())
}

async fn compact_each_alone(lake: &Lake) -> Result<()> {
    let tenant = Tenant { name: RED2.parse().expect("the name is valid"), ..Tenant::default() };
    for base in lake.manifests(&tenant.name, TimeRange::ALL).await? {
        let raw = base.files.iter().filter(|file| file.tier == Tier::Raw);
        let merges: Vec<_> = raw.map(|file| Merge { inputs: vec![file.clone()], settles: true }).collect();
        concurrently(merges.iter().map(|merge| compaction::run(lake, &tenant, &base, merge))).await?;
    }
    Ok(())
}
