//! Reads columns and rows of a checked Parquet file, fetching only the pages that hold them.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, RecordBatch, RecordBatchOptions, make_array};
use arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use bytes::Bytes;
use itertools::Itertools;
use parquet::DecodeResult;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, RowSelection};
use parquet::arrow::push_decoder::ParquetPushDecoderBuilder;
use serde::de::{DeserializeOwned, IgnoredAny};
use spanlake_model::schema::Table;

use super::{CHECKED_BYTES, Extent, Footer, Note};
use crate::{Error, Lake, Result};

/// On S3 a file this small is fetched whole, in the one request that its footer would cost.
const SMALL_FILE_BYTES: u64 = 256 << 10;

#[derive(serde::Deserialize)]
struct Versioned {
    version: u32,
}

#[derive(Clone)]
pub struct ParquetFile {
    pub key: String,
    /// The table as it is now. The file lacks the columns that were added after it was written.
    table: SchemaRef,
    pub(crate) footer: Arc<Footer>,
    checksums: Arc<[u32]>,
    blank_columns: Arc<[u64]>,
    tail_at: u64,
    /// Parts of the file that are in memory, each with its offset, in order.
    held: Vec<(u64, Bytes)>,
}

impl ParquetFile {
    pub async fn open(lake: &Lake, key: String, extent: Extent, table: &Table) -> Result<Self> {
        if lake.store.is_remote() && extent.bytes <= SMALL_FILE_BYTES {
            return Self::download(lake, key, extent, table).await;
        }
        let tail = lake.store.get_range(&key, extent.tail_at..extent.bytes).await?;
        Self::from_tail(key, extent, table, tail, None)
    }

    /// Opens a file without its manifest, and so trusts its footer.
    pub(crate) async fn recover(lake: &Lake, key: String, table: &Table) -> Result<(Self, Extent)> {
        let whole = lake.store.get(&key).await?.bytes;
        let extent = Extent::of(&key, &whole)?;
        Ok((Self::from_tail(key, extent, table, whole.slice(extent.tail_at as usize..), Some(whole))?, extent))
    }

    /// Checks every byte before the tail.
    pub(crate) async fn check_bytes(&self, lake: &Lake) -> Result<()> {
        self.fetch(lake, std::slice::from_ref(&(0..self.tail_at))).await.map(drop)
    }

    /// Opens a file that will be read from end to end.
    pub async fn download(lake: &Lake, key: String, extent: Extent, table: &Table) -> Result<Self> {
        let whole = lake.store.get_range(&key, 0..extent.bytes).await?;
        Self::from_tail(key, extent, table, whole.slice(extent.tail_at as usize..), Some(whole))
    }

    fn from_tail(key: String, extent: Extent, table: &Table, tail: Bytes, whole: Option<Bytes>) -> Result<Self> {
        if crc32fast::hash(&tail) != extent.tail_crc32 {
            return Err(Error::damaged(key, "its footer does not match the manifest's checksum"));
        }
        let blocks = extent.tail_at.div_ceil(CHECKED_BYTES) as usize;
        let checksums = tail.as_chunks().0.iter().take(blocks).copied().map(u32::from_le_bytes).collect();
        let footer = Footer::parse(extent.bytes, tail).map_err(|error| Error::damaged(&key, error))?;
        // The version is read by itself, since a newer note may differ in all else.
        Error::check_version(&key, note::<Versioned>(&key, &footer)?.version, table.version)?;
        let Note::<IgnoredAny> { blank_columns, .. } = note(&key, &footer)?;
        if let Some(unknown) = footer.columns().find(|column| table.arrow.fields().find(column).is_none()) {
            return Err(Error::damaged(&key, format!("it has a column {unknown:?} that its table lacks")));
        }
        Ok(Self {
            key,
            table: table.arrow.clone(),
            footer: footer.into(),
            checksums,
            blank_columns: blank_columns.into(),
            tail_at: extent.tail_at,
            held: whole.into_iter().map(|whole| (0, whole)).collect(),
        })
    }

    /// What the writer noted in the footer.
    pub(crate) fn contents<T: DeserializeOwned>(&self) -> Result<T> {
        note(&self.key, &self.footer).map(|note: Note<T>| note.contents)
    }

    pub(crate) fn memory(&self) -> usize {
        self.footer.memory() + 4 * self.checksums.len() + self.held.iter().map(|(_, bytes)| bytes.len()).sum::<usize>()
    }

    /// On S3, a copy that holds `columns` of some row groups, and so reads them piecemeal at no further request.
    pub async fn prefetch(&self, lake: &Lake, groups: &[usize], columns: &[&str]) -> Result<Option<Self>> {
        if !lake.store.is_remote() || !self.held.is_empty() {
            return Ok(None);
        }
        let places = columns.iter().filter_map(|column| self.footer.place_of(column));
        let chunks = places.cartesian_product(groups).flat_map(|(place, group)| self.footer.chunks(*group, place));
        let blocks = chunks.map(|(_, chunk)| self.whole_blocks(&chunk.bytes));
        let blocks = blocks.sorted_by_key(|range| (range.start, range.end)).collect_vec();
        let held = blocks.iter().map(|range| range.start).zip(lake.get_ranges(&self.key, &blocks).await?).collect();
        Ok(Some(Self { held, ..self.clone() }))
    }

    /// Reads `columns` of a row group, in the table's order: all its rows, or those in the sorted `rows`.
    pub async fn read(
        &self,
        lake: &Lake,
        group: usize,
        columns: &[&str],
        rows: Option<&[Range<usize>]>,
    ) -> Result<RecordBatch> {
        let schema = &self.table;
        let row_count = rows.map_or(self.footer.groups[group].rows, |rows| rows.iter().map(Range::len).sum());
        let mut wanted: Vec<_> = columns.iter().map(|name| schema.index_of(name).expect("the table has it")).collect();
        wanted.sort_unstable();
        wanted.dedup();
        let place_in_file = |column: &usize| {
            let place = self.footer.place_of(schema.field(*column).name())?;
            (self.blank_columns[group] >> place & 1 == 0).then_some(place)
        };
        let places: Vec<_> = wanted.iter().map(place_in_file).collect();
        let stored =
            wanted.iter().zip(&places).filter_map(|(column, place)| Some((&schema.fields()[*column], (*place)?)));
        let stored: Vec<_> = stored.collect();
        let mut decoded = match stored.is_empty() {
            true => Vec::new().into_iter(),
            false => self.decode(lake, group, stored, rows, row_count).await?.into_parts().1.into_iter(),
        };
        let array = |(column, place): (&usize, Option<usize>)| match place {
            Some(_) => decoded.next(),
            None => Some(blank(schema.field(*column), row_count)),
        };
        let arrays = wanted.iter().zip(places).filter_map(array).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(row_count));
        let batch = schema
            .project(&wanted)
            .and_then(|schema| RecordBatch::try_new_with_options(schema.into(), arrays, &options));
        batch.map_err(|error| Error::damaged(&self.key, error))
    }

    /// `columns` has each one's definition, and its place in the file.
    async fn decode(
        &self,
        lake: &Lake,
        group: usize,
        columns: Vec<(&FieldRef, usize)>,
        rows: Option<&[Range<usize>]>,
        row_count: usize,
    ) -> Result<RecordBatch> {
        let (damaged, all_rows) = (|error| Error::damaged(&self.key, error), self.footer.groups[group].rows);
        let (fields, places): (Vec<_>, Vec<_>) =
            columns.into_iter().map(|(field, place)| (field.clone(), place)).unzip();
        let options = ArrowReaderOptions::new().with_schema(Schema::new(fields).into());
        let narrowed = self.footer.narrowed(group, &places).map_err(damaged)?;
        let metadata = ArrowReaderMetadata::try_new(narrowed.into(), options).map_err(damaged)?;
        let mut builder = ParquetPushDecoderBuilder::new_with_metadata(metadata).with_batch_size(row_count);
        if let Some(rows) = rows.filter(|_| row_count < all_rows) {
            builder = builder.with_row_selection(RowSelection::from_consecutive_ranges(rows.iter().cloned(), all_rows));
        }
        let mut decoder = builder.build().map_err(damaged)?;
        loop {
            match decoder.try_decode().map_err(damaged)? {
                DecodeResult::NeedsData(ranges) => {
                    let fetched = self.fetch(lake, &ranges).await?;
                    decoder.push_ranges(ranges, fetched).map_err(damaged)?;
                }
                DecodeResult::Data(batch) if batch.num_rows() == row_count => return Ok(batch),
                _ => return Err(Error::damaged(&self.key, "a row group has fewer rows than its footer says")),
            }
        }
    }

    /// `range` grown to the ends of the blocks that have a checksum.
    fn whole_blocks(&self, range: &Range<u64>) -> Range<u64> {
        range.start / CHECKED_BYTES * CHECKED_BYTES..range.end.next_multiple_of(CHECKED_BYTES).min(self.tail_at)
    }

    /// Fetches bytes that lie before the tail, and checks them.
    pub async fn fetch(&self, lake: &Lake, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        if ranges.iter().any(|range| range.start > range.end || range.end > self.tail_at) {
            return Err(Error::damaged(&self.key, "its footer points outside its rows"));
        }
        let blocks: Vec<_> = ranges.iter().map(|range| self.whole_blocks(range)).collect();
        let from_memory = |range: &Range<u64>| {
            let before = &self.held[..self.held.partition_point(|(at, _)| *at <= range.start)];
            let (at, bytes) = before.last().filter(|(at, bytes)| range.end <= at + bytes.len() as u64)?;
            Some(bytes.slice((range.start - at) as usize..(range.end - at) as usize))
        };
        let fetched = match blocks.iter().map(from_memory).collect() {
            Some(held) => held,
            None => lake.get_ranges(&self.key, &blocks).await?,
        };
        let check = |(range, bytes): (&Range<u64>, Bytes)| {
            let expected = self.checksums[(range.start / CHECKED_BYTES) as usize..].iter();
            let mut blocks = bytes.chunks(CHECKED_BYTES as usize).zip(expected);
            if let Some(bad) = blocks.position(|(block, crc)| crc32fast::hash(block) != *crc) {
                let at = (range.start / CHECKED_BYTES + bad as u64) * CHECKED_BYTES;
                return Err(Error::damaged(&self.key, format!("the block at byte {at} fails its checksum")));
            }
            let start = (range.start % CHECKED_BYTES) as usize;
            Ok(bytes.slice(start..start + (range.end - range.start) as usize))
        };
        ranges.iter().zip(fetched).map(check).collect()
    }
}

impl Extent {
    /// Works out the extent of a whole file, for when its manifest is lost.
    pub fn of(key: &str, whole: &Bytes) -> Result<Self> {
        let bytes = whole.len() as u64;
        let footer = Footer::parse(bytes, whole.clone()).map_err(|error| Error::damaged(key, error))?;
        let tail_at = note::<Note<IgnoredAny>>(key, &footer)?.tail_at.min(bytes);
        Ok(Self { bytes, tail_at, tail_crc32: crc32fast::hash(&whole[tail_at as usize..]) })
    }
}

/// A column of nulls, or of empty maps or lists.
fn blank(field: &Field, rows: usize) -> ArrayRef {
    let nulls = ArrayData::new_null(field.data_type(), rows);
    make_array(if field.is_nullable() {
        nulls
    } else {
        nulls.into_builder().nulls(None).build().expect("its offsets are all zero")
    })
}

fn note<T: DeserializeOwned>(key: &str, footer: &Footer) -> Result<T> {
    serde_json::from_str(&footer.note).map_err(|error| Error::damaged(key, format!("its footer note: {error}")))
}

#[cfg(test)]
mod tests {
    use arrow::array::{Array, Int64Array};
    use spanlake_model::batch::Columns;

    use super::*;
    use crate::Options;
    use crate::parquet_file::{ParquetWriter, common_properties};
    use crate::store::FolderStore;

    #[tokio::test]
    async fn a_column_that_was_added_later_is_blank_in_older_files() {
        let table = |names: &[&str]| {
            let field = |name: &&str| Field::new(*name, arrow::datatypes::DataType::Int64, true);
            Table {
                version: 1,
                columns: vec![],
                arrow: Schema::new(names.iter().map(field).collect::<Vec<_>>()).into(),
            }
        };
        let (old, new) = (table(&["empty", "kept"]), table(&["added", "empty", "kept"]));
        let mut writer = ParquetWriter::new(&old, common_properties().build());
        let columns = vec![Arc::new(Int64Array::new_null(2)) as ArrayRef, Arc::new(Int64Array::from(vec![7, 8]))];
        writer.write_row_group(&RecordBatch::try_new(old.arrow.clone(), columns).unwrap());
        let (bytes, extent) = writer.finish(&());

        let file =
            ParquetFile::from_tail("old".into(), extent, &new, bytes.slice(extent.tail_at as usize..), Some(bytes));
        let lake = Lake::new(Arc::new(FolderStore::new("unused")), Options::default());
        let batch = file.unwrap().read(&lake, 0, &["added", "empty", "kept"], None).await.unwrap();
        assert_eq!((batch.array("added").null_count(), batch.array("empty").null_count()), (2, 2));
        assert_eq!(batch.ints("kept").values(), &[7, 8]);
    }
}
