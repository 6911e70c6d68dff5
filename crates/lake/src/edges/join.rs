//! Gathers whole traces, a bounded number of spans at a time, and finds their edges.

use std::sync::Arc;

use foldhash::HashSet;
use spanlake_model::TimeRange;
use spanlake_model::batch::Columns;
use spanlake_model::time::MINUTE;

use super::links::{COLUMNS, Traces};
use crate::lookup::{Limit, Lookup};
use crate::maintenance::take_rows;
use crate::manifest::FileEntry;
use crate::rollup::Rollup;
use crate::span_file::SpanFile;
use crate::{Lake, Result, TenantName, compute};

/// How many spans have their parents looked for at once.
const CHILDREN_PER_PASS: u64 = 500_000;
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

        let (mut traces, mut ids) = (Traces::default(), HashSet::default());
        let (mut read_groups, mut unread) = (HashSet::default(), files.to_vec());
        let is_everything = pass.len() == files.len() && pass.iter().all(|file| range.covers(file.starts()));
        for entry in &pass {
            let file = SpanFile::open(lake, tenant, entry).await?;
            let groups = file.groups_in(range);
            let mut add = |batch| {
                traces.add(&batch, range);
                let (starts, trace_ids) = (batch.ints("start_ns").values(), batch.trace_ids());
                let children = (0..batch.num_rows()).filter(|row| !is_everything && range.contains(starts[*row]));
                ids.extend(children.map(|row| trace_ids.at(row)));
            };
            file.visit(lake, &groups, COLUMNS, |batch| compute(|| add(batch))).await?;
            read_groups.extend(groups.iter().map(|group| (entry.id, *group)));
            unread.retain(|other| other.id != entry.id || groups.len() < file.groups.len());
        }

        let lookup = Lookup::new(lake, tenant, ids, COLUMNS).skipping(read_groups).at_most(RELATIVES_PER_PASS);
        let relatives = lookup.run(&unread).await?.complete()?;
        compute(|| {
            relatives.iter().for_each(|batch| traces.add(batch, TimeRange::new(0, 0)));
            edges.merge(&traces.edges());
        });
    }
    Ok(edges)
}
