//! Sorts the rows of several files into one, each identity once.
//!
//! Only the identities of all rows are in memory at once. The other columns are read in waves, each for a few row
//! groups of the output.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use itertools::Itertools;
use spanlake_model::Nanos;
use spanlake_model::batch::Columns;
use spanlake_model::schema::SPANS;

use super::duplicates::{Duplicates, IDENTITY_COLUMNS, Identities};
use crate::span_file::{EncodedFile, Encoder, SpanFile, row_groups};
use crate::{Lake, Result, TenantSettings, compute, concurrently};

/// How much OTLP one wave stands for.
const WAVE_BYTES: usize = 32 << 20;
const WITHIN_LIMITS: &str = "a wave is far smaller than Arrow's limits";

/// A row group of an input.
struct Source<'a> {
    file: &'a SpanFile,
    group: usize,
    /// The mean size of its file's spans as OTLP.
    span_bytes: usize,
}

struct Row {
    /// The rank of the service's name.
    service: u32,
    start: Nanos,
    source: u32,
    row: u32,
}

/// `None` if every row is among the `duplicates`.
pub(super) async fn merge(
    lake: &Lake,
    files: &[SpanFile],
    duplicates: &Duplicates,
    settings: &TenantSettings,
) -> Result<Option<EncodedFile>> {
    let sources = files.iter().flat_map(sources_of).collect_vec();
    let keys =
        concurrently(sources.iter().map(|source| source.file.read(lake, source.group, IDENTITY_COLUMNS))).await?;
    let rows = compute(move || sorted_without(duplicates, &keys));
    let groups = row_groups(rows.iter().map(|row| (row.service, sources[row.source as usize].span_bytes)));

    let (mut encoder, mut groups) = (Encoder::new(settings), groups.as_slice());
    while !groups.is_empty() {
        let mut bytes = 0;
        let length = groups.iter().take_while_inclusive(|group| {
            bytes += group.otlp_bytes;
            bytes < WAVE_BYTES
        });
        let wave = groups.split_off(..length.count()).expect("it was counted");
        let read = Wave::read(lake, &sources, &rows[wave[0].rows.start..wave[wave.len() - 1].rows.end]).await?;
        compute(|| wave.iter().for_each(|group| encoder.push(&read.take(&rows[group.rows.clone()]), group)));
    }
    Ok((!rows.is_empty()).then(|| compute(|| encoder.finish())))
}

fn sources_of(file: &SpanFile) -> impl Iterator<Item = Source<'_>> {
    let span_bytes = file.summary().otlp_bytes.div_ceil(file.summary().rows) as usize;
    (0..file.groups.len()).map(move |group| Source { file, group, span_bytes })
}

/// `keys` holds the identities of each source.
fn sorted_without(duplicates: &Duplicates, keys: &[RecordBatch]) -> Vec<Row> {
    let (identities, known) = (keys.iter().map(Identities::new).collect_vec(), duplicates.identities());
    let services = keys.iter().flat_map(|batch| batch.texts("service").values).sorted_unstable().dedup().collect_vec();
    let mut rows = Vec::with_capacity(keys.iter().map(RecordBatch::num_rows).sum());
    for (source, batch) in (0..).zip(keys) {
        let (service, starts) = (batch.texts("service"), batch.ints("start_ns").values());
        let ranks = service.values.iter().map(|name| services.partition_point(|other| *other < name)).collect_vec();
        let is_new = |row: &usize| known.is_empty() || !known.contains(&identities[source as usize].at(*row));
        rows.extend((0..batch.num_rows()).filter(is_new).map(|row| Row {
            service: ranks[service.codes.value(row) as usize] as u32,
            start: starts[row],
            source,
            row: row as u32,
        }));
    }
    let identity = |row: &Row| identities[row.source as usize].at(row.row as usize);
    // The inputs are sorted runs, which a stable sort only has to merge.
    rows.sort_by(|a, b| (a.service, a.start).cmp(&(b.service, b.start)).then_with(|| identity(a).cmp(&identity(b))));
    rows.dedup_by(|a, b| a.start == b.start && identity(a) == identity(b));
    rows
}

/// All columns of some consecutive rows of the output.
struct Wave {
    batch: RecordBatch,
    /// For each source, what to add to the number of one of its rows to find it in `batch`.
    shifts: Vec<isize>,
}

impl Wave {
    async fn read(lake: &Lake, sources: &[Source<'_>], rows: &[Row]) -> Result<Self> {
        // A source's rows keep their order, so those of one wave lie together.
        let mut wanted = BTreeMap::<usize, Range<usize>>::new();
        for (source, row) in rows.iter().map(|row| (row.source as usize, row.row as usize)) {
            wanted.entry(source).or_insert(row..row).end = row + 1;
        }
        let (mut shifts, mut read_rows, columns) = (vec![0; sources.len()], 0, SPANS.names());
        let read = wanted.iter().map(|(source, rows)| {
            shifts[*source] = read_rows as isize - rows.start as isize;
            read_rows += rows.len();
            let Source { file, group, .. } = sources[*source];
            file.parquet.read(lake, group, &columns, Some(std::slice::from_ref(rows)))
        });
        let batches = concurrently(read).await?;
        Ok(Self { batch: compute(|| concat_batches(&SPANS.arrow, &batches)).expect(WITHIN_LIMITS), shifts })
    }

    fn take(&self, rows: &[Row]) -> RecordBatch {
        let places = rows.iter().map(|row| (row.row as isize + self.shifts[row.source as usize]) as u32);
        take_record_batch(&self.batch, &UInt32Array::from_iter_values(places)).expect(WITHIN_LIMITS)
    }
}
