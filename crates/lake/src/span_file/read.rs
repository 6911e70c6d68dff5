//! An open span file: what each row group holds, and its rows.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use parquet::file::statistics::Statistics;
use spanlake_model::schema::SPANS;
use spanlake_model::{Nanos, TimeRange};

use super::{BLOCK_ROWS, Contents};
use crate::cache::Cached;
use crate::manifest::{FileEntry, FileSummary};
use crate::parquet_file::{Footer, ParquetFile};
use crate::{Lake, Result, TenantName};

pub struct SpanFile {
    pub parquet: ParquetFile,
    pub groups: Vec<RowGroup>,
    pub(super) contents: Contents,
}

/// What the footer says of a row group.
#[derive(Clone, Debug)]
pub struct RowGroup {
    pub rows: usize,
    pub bytes: u64,
    pub starts: TimeRange,
    pub max_duration: Nanos,
    pub services: Bounds,
    pub statuses: Bounds,
    pub(super) first_block: usize,
}

/// The least and the greatest text in a column, or bounds a little wider.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bounds(Option<(Vec<u8>, Vec<u8>)>);

impl Bounds {
    pub fn may_hold(&self, text: &str) -> bool {
        self.0
            .as_ref()
            .is_none_or(|(least, greatest)| (least.as_slice()..=greatest.as_slice()).contains(&text.as_bytes()))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.as_ref().zip(other.0.as_ref()).is_none_or(|(own, other)| own.0 <= other.1 && other.0 <= own.1)
    }
}

impl RowGroup {
    fn new(footer: &Footer, number: usize, first_block: usize) -> Self {
        let statistics = |name| footer.statistics(number, name);
        let numbers = |name| match statistics(name) {
            Some(Statistics::Int64(known)) => known.min_opt().copied().zip(known.max_opt().copied()),
            _ => None,
        };
        let texts = |name| {
            Bounds(
                statistics(name)
                    .and_then(|known| Some((known.min_bytes_opt()?.to_vec(), known.max_bytes_opt()?.to_vec()))),
            )
        };
        Self {
            rows: footer.groups[number].rows,
            bytes: footer.groups[number].bytes(),
            starts: numbers("start_ns").map_or(TimeRange::ALL, |(first, last)| TimeRange::new(first, last + 1)),
            max_duration: numbers("duration_ns").map_or(Nanos::MAX, |(_, longest)| longest),
            services: texts("service"),
            statuses: texts("status"),
            first_block,
        }
    }
}

impl Cached for SpanFile {
    fn memory(&self) -> usize {
        self.parquet.memory() + 2 * size_of_val(&*self.groups)
    }
}

impl SpanFile {
    /// Opens a file by its footer, which stays in the cache.
    pub async fn open(lake: &Lake, tenant: &TenantName, entry: &FileEntry) -> Result<Arc<Self>> {
        let key = entry.place().key(tenant);
        let open = async { Self::new(ParquetFile::open(lake, key.clone(), entry.extent, &SPANS).await?) };
        lake.cache.get_or_load(&key, 0, open).await
    }

    /// Opens a file that will be read from end to end.
    pub async fn download(lake: &Lake, tenant: &TenantName, entry: &FileEntry) -> Result<Self> {
        Self::new(ParquetFile::download(lake, entry.place().key(tenant), entry.extent, &SPANS).await?)
    }

    pub fn new(parquet: ParquetFile) -> Result<Self> {
        let group = |blocks: &mut usize, number| {
            let group = RowGroup::new(&parquet.footer, number, *blocks);
            *blocks += group.rows.div_ceil(BLOCK_ROWS);
            Some(group)
        };
        let groups = (0..parquet.footer.groups.len()).scan(0, group).collect();
        Ok(Self { contents: parquet.contents()?, groups, parquet })
    }

    pub fn summary(&self) -> &FileSummary {
        &self.contents.summary
    }

    /// Reads `columns` of a whole row group.
    pub async fn read(&self, lake: &Lake, group: usize, columns: &[&str]) -> Result<RecordBatch> {
        self.parquet.read(lake, group, columns, None).await
    }

    /// Visits `columns` of `groups` one by one, for work that needs no more at a time.
    pub async fn visit(
        &self,
        lake: &Lake,
        groups: &[usize],
        columns: &[&str],
        mut visit: impl FnMut(RecordBatch),
    ) -> Result<()> {
        let fetched = self.parquet.prefetch(lake, groups, columns).await?;
        for group in groups {
            visit(fetched.as_ref().unwrap_or(&self.parquet).read(lake, *group, columns, None).await?);
        }
        Ok(())
    }

    /// The row groups that may hold a span that starts in `range`.
    pub fn groups_in(&self, range: TimeRange) -> Vec<usize> {
        (0..self.groups.len()).filter(|group| self.groups[*group].starts.overlaps(range)).collect()
    }

    /// Reads `columns` of every row group.
    pub async fn read_all(&self, lake: &Lake, columns: &[&str]) -> Result<Vec<RecordBatch>> {
        let mut batches = Vec::new();
        self.visit(lake, &self.groups_in(TimeRange::ALL), columns, |batch| batches.push(batch)).await.map(|()| batches)
    }

    pub fn indexes_attribute(&self, key: &str) -> bool {
        self.contents.indexed_attributes.as_ref().is_none_or(|keys| keys.iter().any(|known| known == key))
    }

    /// Each of the sorted [`super::attribute_hash`]es with each row group that may hold it.
    pub async fn find_attributes(&self, lake: &Lake, hashes: &[u64]) -> Result<Vec<(u64, u16)>> {
        lake.look_up(&self.parquet.key, &self.contents.attribute_index, hashes).await
    }

    /// The rows of `group` that lie in any of the trace index's sorted `blocks`.
    pub(crate) fn rows_in_blocks(&self, group: usize, blocks: &[u16]) -> Vec<Range<usize>> {
        let RowGroup { rows, first_block, .. } = self.groups[group];
        let starts = blocks
            .iter()
            .filter_map(|block| usize::from(*block).checked_sub(first_block))
            .map(|block| block * BLOCK_ROWS);
        starts.take_while(|start| *start < rows).map(|start| start..rows.min(start + BLOCK_ROWS)).collect()
    }
}
