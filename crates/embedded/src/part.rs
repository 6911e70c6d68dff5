//! One row group of a [`Scan`], narrowed step by step to the rows that count.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use spanlake_lake::parquet_file::ParquetFile;
use spanlake_lake::span_file::SpanFile;
use spanlake_lake::{CONCURRENT_REQUESTS, Lake, Result};
use spanlake_model::TimeRange;
use spanlake_model::batch::Columns;
use spanlake_query::engine::{Scan, ScannedFile};
use spanlake_query::parallel::in_parallel;
use spanlake_query::predicate::columnar::starting_in;
use spanlake_query::{Field, Predicate, Scope, Test};

pub(crate) struct Part {
    lake: Lake,
    file: Arc<SpanFile>,
    /// The file with the bytes that the steps need, where a request for each step would take too long.
    fetched: Option<ParquetFile>,
    group: usize,
    ranges: Arc<[TimeRange]>,
    /// The rows that are still of interest.
    rows: Vec<Range<usize>>,
}

/// Runs `work` on each row group of `scan`, on all cores.
pub(crate) fn for_each_part<T, F, W>(lake: &Lake, scan: &Scan, work: W) -> BoxStream<'static, Result<T>>
where
    T: Send + 'static,
    F: Future<Output = Result<T>> + Send + 'static,
    W: Fn(Part) -> F + Send + 'static,
{
    let (own_lake, tenant) = (lake.clone(), scan.tenant.clone());
    let open = move |scanned: ScannedFile| {
        let (lake, tenant) = (own_lake.clone(), tenant.clone());
        async move {
            let file = SpanFile::open(&lake, &tenant, &scanned.entry).await?;
            Ok(stream::iter(Part::all(&lake, &file, scanned)).map(Ok))
        }
    };
    let parts = stream::iter(scan.files.clone()).map(open).buffered(CONCURRENT_REQUESTS).try_flatten();
    in_parallel(lake, parts.map_ok(work).map(|work: Result<F>| async { work?.await }))
}

impl Part {
    fn all(lake: &Lake, file: &Arc<SpanFile>, scanned: ScannedFile) -> Vec<Self> {
        let ranges: Arc<[_]> = scanned.ranges.into();
        let mut groups = scanned.groups.unwrap_or_else(|| (0..file.groups.len()).collect());
        groups.retain(|group| ranges.iter().any(|range| range.overlaps(file.groups[*group].starts)));
        let part = |group: usize| {
            let rows = std::iter::once(0..file.groups[group].rows).collect();
            Self { lake: lake.clone(), file: file.clone(), fetched: None, group, ranges: ranges.clone(), rows }
        };
        groups.into_iter().map(part).collect()
    }

    /// Keeps the rows that start in the scan's ranges and meet `filter`, and says whether there are any.
    /// `later` names the columns that will be read of those.
    pub(crate) async fn narrow(&mut self, filter: &Predicate, later: &[&str]) -> Result<bool> {
        if !self.may_match(filter).await? {
            return Ok(false);
        }
        let is_ragged = !self.ranges.iter().any(|range| range.covers(self.file.groups[self.group].starts));
        let (starts, tested) = (is_ragged.then_some("start_ns"), filter.columns());
        self.fetched = self
            .file
            .parquet
            .prefetch(&self.lake, &[self.group], &[starts.as_slice(), &tested, later].concat())
            .await?;
        if is_ragged {
            let batch = self.read(starts.as_slice()).await?;
            let in_each = self.ranges.iter().map(|range| starting_in(*range, batch.ints("start_ns").values()));
            if !in_each.reduce(|any, one| &any | &one).is_some_and(|in_any| self.keep(&in_any)) {
                return Ok(false);
            }
        }
        let batch = self.read(&tested).await?;
        Ok(self.keep(&filter.evaluate(&batch)))
    }

    /// Keeps those of its rows that are `wanted`, and says whether there are any.
    pub(crate) fn keep(&mut self, wanted: &BooleanBuffer) -> bool {
        let (mut kept, mut passed) = (Vec::new(), 0);
        for rows in &self.rows {
            let own = wanted.slice(passed, rows.len());
            kept.extend(own.set_slices().map(|(first, end)| rows.start + first..rows.start + end));
            passed += rows.len();
        }
        self.rows = kept;
        !self.rows.is_empty()
    }

    pub(crate) async fn read(&self, columns: &[&str]) -> Result<RecordBatch> {
        self.fetched
            .as_ref()
            .unwrap_or(&self.file.parquet)
            .read(&self.lake, self.group, columns, Some(&self.rows))
            .await
    }

    /// No index knows patterns. But one that no distinct value matches spares decoding the maps, which takes far longer.
    async fn may_match(&self, filter: &Predicate) -> Result<bool> {
        const LEAVES: [&str; 3] =
            ["json_attributes.key_value.key", "string_attributes.key_value.key", "string_attributes.key_value.value"];
        let is_pattern =
            |tested: (&Field, &Test)| matches!(tested, (Field::Attribute(Scope::Span, _), Test::Matches(_)));
        if !filter.tests().into_iter().any(is_pattern) {
            return Ok(true);
        }
        let [of_others, of_strings, strings] = &self.file.parquet.dictionaries(&self.lake, self.group, LEAVES).await?;
        // Threads that share a pattern would take turns for its scratch memory, once for each value.
        Ok(filter.clone().may_hold(&|field, test| match field {
            Field::Attribute(_, key) if is_pattern((field, test)) => {
                let [is_in_others, is_in_strings] =
                    [of_others, of_strings].map(|keys| keys.texts().any(|own| own == key));
                is_in_others || (is_in_strings && strings.texts().any(|text| test.accepts(&text.into())))
            }
            _ => true,
        }))
    }
}
