//! Reads the distinct values of a text column without its rows, which is enough to rule a row group out.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use parquet::column::page::{Page, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::ParquetFile;
use crate::{Error, Lake, Result};

/// Texts in Parquet's plain encoding: each behind four length bytes.
#[derive(Default)]
pub struct Dictionary(Bytes);

impl Dictionary {
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let length = rest.try_get_u32_le().ok()? as usize;
            simdutf8::basic::from_utf8(rest.split_off(..length)?).ok()
        })
    }
}

impl ParquetFile {
    /// The dictionaries of some `leaves` of a row group, each named by its dotted path.
    pub async fn dictionaries<const N: usize>(
        &self,
        lake: &Lake,
        group: usize,
        leaves: [&str; N],
    ) -> Result<[Dictionary; N]> {
        let chunk = |leaf: &str| {
            let mut chunks = self.footer.chunks(group, self.footer.place_of(leaf.split('.').next()?)?);
            chunks.find(|(own, _)| leaf.split('.').eq(own.path().parts()))
        };
        let chunks = leaves.map(|leaf| chunk(leaf).expect("the table has it"));
        let pages = self.fetch(lake, &chunks.map(|(_, chunk)| chunk.bytes.start..chunk.data_at)).await?;
        let mut dictionaries = leaves.map(|_| Dictionary::default());
        for (dictionary, (leaf, chunk), page) in itertools::izip!(&mut dictionaries, chunks, pages) {
            let decoded = chunk.describe(leaf.clone()).and_then(|chunk| decode(chunk, page));
            *dictionary = decoded.map_err(|error| Error::damaged(&self.key, error))?;
        }
        Ok(dictionaries)
    }
}

fn decode(chunk: ColumnChunkMetaData, page: Bytes) -> Result<Dictionary, ParquetError> {
    let alone = chunk.into_builder().set_dictionary_page_offset(Some(0));
    let alone = alone.set_total_compressed_size(page.len() as i64).build()?;
    match SerializedPageReader::new(Arc::new(page), &alone, 0, None)?.get_next_page()? {
        Some(Page::DictionaryPage { buf, .. }) => Ok(Dictionary(buf)),
        _ => Err(ParquetError::General(format!("{} has no dictionary", alone.column_path()))),
    }
}
