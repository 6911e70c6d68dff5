//! Gathers whole traces, a bounded number of spans at a time, and finds their edges.

use std::sync::Arc;

use foldhash::HashSet;
use spanlake_model::TimeRange;
use spanlake_model::time::MINUTE;

use super::links::{COLUMNS, NEAR, Traces};
use crate::lookup::{Limit, Lookup};
use crate::maintenance::take_rows;
use crate::manifest::FileEntry;
use crate::rollup::Rollup;
use crate::span_file::SpanFile;
use crate::{Lake, Result, TenantName, compute};

/// How many spans have their parents looked for at once.
const CHILDREN_PER_PASS: u64 = 300_000;
/// Of the spans that share a trace with those, how many are read. Only a trace of millions gets near.
const RELATIVES_PER_PASS: Limit = Limit { rows: 2_000_000, bytes: usize::MAX };

/// The edges, by minute, whose child starts in `range`. Parents are looked for in `files`.
pub async fn join(lake: &Lake, tenant: &TenantName, files: &[Arc<FileEntry>], range: TimeRange) -> Result<Rollup> {
    let mut pending: Vec<_> = files.iter().filter(|file| file.starts().overlaps(range)).cloned().collect();
    pending.sort_by_key(|file| (file.summary.first_ns, file.id));
    let mut edges = Rollup::new(MINUTE);
    while !pending.is_empty() {
        let pass = take_rows(pending.iter(), CHILDREN_PER_PASS);
        pending.drain(..pass.len());
        let traces = gather(lake, tenant, files, &pass, range).await?;
        compute(|| edges.merge(&traces.edges()));
    }
    Ok(edges)
}

/// The spans of `pass` that start in `range`, and those of their relatives in `files` that may be their parents.
async fn gather(
    lake: &Lake,
    tenant: &TenantName,
    files: &[Arc<FileEntry>],
    pass: &[Arc<FileEntry>],
    range: TimeRange,
) -> Result<Traces> {
    let (mut traces, mut read_groups, mut unread) = (Traces::default(), HashSet::default(), files.to_vec());
    for entry in pass {
        let file = SpanFile::open(lake, tenant, entry).await?;
        let groups = file.groups_in(range);
        file.visit(lake, &groups, COLUMNS, |batch| compute(|| traces.add(&batch, range))).await?;
        read_groups.extend(groups.iter().map(|group| (entry.id, *group)));
        unread.retain(|other| other.id != entry.id || groups.len() < file.groups.len());
    }

    let children = pass.iter().map(|file| file.starts()).fold(pass[0].starts(), TimeRange::hull).intersect(range);
    let nearby = TimeRange::new(children.from - NEAR, children.to.saturating_add(NEAR));
    let (near, far): (Vec<_>, Vec<_>) = unread.into_iter().partition(|file| file.starts().overlaps(nearby));
    if !near.is_empty() {
        let lookup = Lookup::new(lake, tenant, compute(|| traces.with_children()), COLUMNS);
        add_relatives(&mut traces, lookup.skipping(read_groups), &near).await?;
    }
    if !far.is_empty() {
        // An index leads one trace in a thousand astray. Asked for all of them, it would have every file read.
        let lookup = Lookup::new(lake, tenant, compute(|| traces.lacking_near_parents()), COLUMNS);
        add_relatives(&mut traces, lookup, &far).await?;
    }
    Ok(traces)
}

async fn add_relatives(traces: &mut Traces, lookup: Lookup<'_>, files: &[Arc<FileEntry>]) -> Result<()> {
    let relatives = lookup.at_most(RELATIVES_PER_PASS).run(files).await?.complete()?;
    compute(|| relatives.iter().for_each(|batch| traces.add(batch, TimeRange::new(0, 0))));
    Ok(())
}
