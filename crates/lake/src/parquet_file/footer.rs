//! What reading needs of a footer. Parquet's own parsed form is ten times as large, and would crowd the cache.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use itertools::Itertools;
use parquet::DecodeResult;
use parquet::basic::CompressionCodec;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::page_index::PageIndexBuilder;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, PageIndexPolicy, ParquetMetaData, ParquetMetaDataBuilder,
    ParquetMetaDataPushDecoder, RowGroupMetaData,
};
use parquet::file::page_index::offset_index::{OffsetIndexMetaData, PageLocation};
use parquet::file::statistics::Statistics;
use parquet::schema::types::{ColumnDescPtr, SchemaDescPtr, SchemaDescriptor, Type};

use super::NOTE_KEY;

/// About what a column of the schema takes, with its names.
const COLUMN_BYTES: usize = 300;

pub(crate) struct Footer {
    schema: SchemaDescPtr,
    /// Empty if the file is not one of ours.
    pub(super) note: String,
    pub(crate) groups: Vec<Group>,
}

pub(crate) struct Group {
    pub(crate) rows: usize,
    /// One for each leaf of the schema.
    chunks: Vec<Chunk>,
    pages: Vec<PageLocation>,
}

pub(super) struct Chunk {
    pub(super) bytes: Range<u64>,
    /// What lies before is the dictionary.
    pub(super) data_at: u64,
    values: i64,
    codec: CompressionCodec,
    /// Its part of the group's.
    pages: Range<u32>,
    statistics: Option<Box<Statistics>>,
}

impl Footer {
    pub(super) fn parse(file_bytes: u64, tail: Bytes) -> Result<Self> {
        let mut decoder = ParquetMetaDataPushDecoder::try_new(file_bytes)?
            .with_column_index_policy(PageIndexPolicy::Skip)
            .with_offset_index_policy(PageIndexPolicy::Optional);
        decoder.push_range(file_bytes - tail.len() as u64..file_bytes, tail)?;
        let DecodeResult::Data(parsed) = decoder.try_decode()? else {
            return Err(ParquetError::General("the footer reaches beyond the tail".to_owned()));
        };
        let mut pairs = parsed.file_metadata().key_value_metadata().into_iter().flatten();
        Ok(Self {
            schema: parsed.file_metadata().schema_descr_ptr(),
            note: pairs.find(|pair| pair.key == NOTE_KEY).and_then(|pair| pair.value.clone()).unwrap_or_default(),
            groups: (0..parsed.num_row_groups()).map(|group| Group::new(&parsed, group)).try_collect()?,
        })
    }

    pub(super) fn memory(&self) -> usize {
        let of_group = |group: &Group| {
            let statistics = group.chunks.iter().filter(|chunk| chunk.statistics.is_some()).count();
            size_of_val(&*group.chunks) + size_of_val(&*group.pages) + 2 * size_of::<Statistics>() * statistics
        };
        COLUMN_BYTES * self.schema.num_columns() + self.note.len() + self.groups.iter().map(of_group).sum::<usize>()
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = &str> {
        self.schema.root_schema().get_fields().iter().map(|field| field.name())
    }

    /// Where a column is among those of the file.
    pub(super) fn place_of(&self, column: &str) -> Option<usize> {
        self.columns().position(|own| own == column)
    }

    /// A row group's chunks of the column at `place`: one for each of its leaves.
    pub(super) fn chunks(&self, group: usize, place: usize) -> impl Iterator<Item = (&ColumnDescPtr, &Chunk)> {
        let leaves = (0..self.schema.num_columns()).filter(move |leaf| self.schema.get_column_root_idx(*leaf) == place);
        leaves.map(move |leaf| (&self.schema.columns()[leaf], &self.groups[group].chunks[leaf]))
    }

    pub(crate) fn statistics(&self, group: usize, column: &str) -> Option<&Statistics> {
        self.chunks(group, self.place_of(column)?).next()?.1.statistics.as_deref()
    }

    /// The footer of a file that has nothing but the columns at `places` of one row group, where they are in this one.
    pub(super) fn narrowed(&self, group: usize, places: &[usize]) -> Result<ParquetMetaData> {
        let (root, Group { rows, pages, .. }) = (self.schema.root_schema(), &self.groups[group]);
        let fields = places.iter().map(|place| root.get_fields()[*place].clone()).collect();
        let root = Type::group_type_builder(root.name()).with_fields(fields).build()?;
        let schema = Arc::new(SchemaDescriptor::new(root.into()));

        let mut row_group = RowGroupMetaData::builder(schema.clone()).set_num_rows(*rows as i64);
        let mut index = PageIndexBuilder::new(1, schema.num_columns());
        for (leaf, (_, chunk)) in places.iter().flat_map(|place| self.chunks(group, *place)).enumerate() {
            row_group = row_group.add_column_metadata(chunk.describe(schema.column(leaf))?);
            let page_locations = pages[chunk.pages.start as usize..chunk.pages.end as usize].to_vec();
            let offsets = OffsetIndexMetaData { page_locations, unencoded_byte_array_data_bytes: None };
            index.try_put_offset_index(offsets, 0, leaf)?;
        }
        let file = ParquetMetaDataBuilder::new(FileMetaData::new(1, *rows as i64, None, None, schema, None));
        Ok(file.add_row_group(row_group.build()?).set_page_index(Some(Arc::new(index.build()))).build())
    }
}

impl Group {
    fn new(parsed: &ParquetMetaData, number: usize) -> Result<Self> {
        let (metadata, mut pages) = (parsed.row_group(number), Vec::new());
        let chunk = |(leaf, chunk): (usize, &ColumnChunkMetaData)| {
            let own = parsed.page_index().and_then(|index| index.page_locations(number, leaf));
            let (first_page, data_at) = (pages.len() as u32, u64::try_from(chunk.data_page_offset())?);
            pages.extend_from_slice(own.ok_or_else(|| ParquetError::General("it has no page index".to_owned()))?);
            let start = chunk.dictionary_page_offset().map_or(Ok(data_at), u64::try_from)?;
            Ok::<_, ParquetError>(Chunk {
                bytes: start..start + u64::try_from(chunk.compressed_size())?,
                data_at,
                values: chunk.num_values(),
                codec: chunk.compression_codec(),
                pages: first_page..pages.len() as u32,
                statistics: chunk.statistics().cloned().map(Box::new),
            })
        };
        let mut chunks: Vec<_> = metadata.columns().iter().enumerate().map(chunk).try_collect()?;
        chunks.shrink_to_fit();
        pages.shrink_to_fit();
        Ok(Self { rows: metadata.num_rows() as usize, chunks, pages })
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.chunks.iter().map(|chunk| chunk.bytes.end - chunk.bytes.start).sum()
    }
}

impl Chunk {
    pub(super) fn describe(&self, leaf: ColumnDescPtr) -> Result<ColumnChunkMetaData> {
        ColumnChunkMetaData::builder(leaf)
            .set_compression_codec(self.codec)
            .set_num_values(self.values)
            .set_dictionary_page_offset((self.bytes.start < self.data_at).then_some(self.bytes.start as i64))
            .set_data_page_offset(self.data_at as i64)
            .set_total_compressed_size((self.bytes.end - self.bytes.start) as i64)
            .build()
    }
}
