//! Finds the spans of raw files that the compacted table holds already.

use std::sync::Arc;

use arrow::array::RecordBatch;
use foldhash::HashSet;
use spanlake_model::batch::{Columns, Texts, TraceIds};
use spanlake_model::{Nanos, TraceId};

use crate::manifest::FileEntry;
use crate::span_file::{RowGroup, SpanFile};
use crate::{Lake, Result, TenantName, concurrently};

pub(crate) const IDENTITY_COLUMNS: &[&str] = &["service", "start_ns", "trace_id", "span_id", "kind"];

/// What makes two spans the same, in the order that the table sorts by.
pub(crate) type Identity<Text> = (Text, Nanos, TraceId, i64, Text);

pub(crate) struct Identities<'a> {
    service: Texts<'a>,
    start: &'a [Nanos],
    trace_id: TraceIds<'a>,
    span_id: &'a [i64],
    kind: Texts<'a>,
}

impl<'a> Identities<'a> {
    pub(crate) fn new(batch: &'a RecordBatch) -> Self {
        Self {
            service: batch.texts("service"),
            start: batch.ints("start_ns").values(),
            trace_id: batch.trace_ids(),
            span_id: batch.ints("span_id").values(),
            kind: batch.texts("kind"),
        }
    }

    pub(crate) fn at(&self, row: usize) -> Identity<&'a str> {
        (self.service.at(row), self.start[row], self.trace_id.at(row), self.span_id[row], self.kind.at(row))
    }
}

/// Spans of the compacted table, among which are all that the inputs repeat.
#[derive(Default)]
pub(crate) struct Duplicates(Vec<RecordBatch>);

impl Duplicates {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn identities(&self) -> HashSet<Identity<&str>> {
        let of_batch = |batch| {
            let identities = Identities::new(batch);
            (0..batch.num_rows()).map(move |row| identities.at(row))
        };
        self.0.iter().flat_map(of_batch).collect()
    }
}

/// Span ids alone are compared first. They are random and stored plain, so that is quick and rules out nearly everything.
pub(crate) async fn find(
    lake: &Lake,
    tenant: &TenantName,
    inputs: &[SpanFile],
    rivals: &[Arc<FileEntry>],
) -> Result<Duplicates> {
    if rivals.is_empty() {
        return Ok(Duplicates::default());
    }
    let own = concurrently(inputs.iter().map(|input| input.read_all(lake, &["span_id"]))).await?.concat();
    let own_groups: Vec<_> = inputs.iter().flat_map(|input| &input.groups).zip(own).collect();
    let mut own_spans = vec![None; own_groups.len()];

    let mut suspects = Vec::new();
    for rival in rivals {
        let file = SpanFile::open(lake, tenant, rival).await?;
        let pairs: Vec<(usize, usize)> = (0..file.groups.len())
            .flat_map(|group| (0..own_groups.len()).map(move |own| (group, own)))
            .filter(|(group, own)| may_share_spans(&file.groups[*group], own_groups[*own].0))
            .collect();
        let by_group: Vec<_> = pairs.chunk_by(|a, b| a.0 == b.0).collect();
        let (groups, mut batches) = (by_group.iter().map(|pairs| pairs[0].0).collect::<Vec<_>>(), Vec::new());
        file.visit(lake, &groups, &["span_id"], |batch| batches.push(batch)).await?;
        for (pairs, batch) in by_group.into_iter().zip(batches) {
            let mut rows = Vec::new();
            for (_, own) in pairs {
                let ids: &HashSet<i64> = own_spans[*own]
                    .get_or_insert_with(|| own_groups[*own].1.ints("span_id").values().iter().copied().collect());
                rows.extend(
                    batch
                        .ints("span_id")
                        .values()
                        .iter()
                        .enumerate()
                        .filter(|(_, id)| ids.contains(id))
                        .map(|(row, _)| row),
                );
            }
            rows.sort_unstable();
            rows.dedup();
            let rows: Vec<_> = rows.into_iter().map(|row| row..row + 1).collect();
            if !rows.is_empty() {
                suspects.push(file.parquet.read(lake, pairs[0].0, IDENTITY_COLUMNS, Some(&rows)).await?);
            }
        }
    }
    Ok(Duplicates(suspects))
}

fn may_share_spans(one: &RowGroup, other: &RowGroup) -> bool {
    one.starts.overlaps(other.starts) && one.services.overlaps(&other.services)
}
