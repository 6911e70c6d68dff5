//! A file of the rollup table: one row group of totals, and usually one in more detail.

use std::sync::Arc;

use arrow::array::RecordBatch;
use parquet::basic::Encoding;
use parquet::file::properties::EnabledStatistics;
use spanlake_model::schema::ROLLUPS;
use spanlake_model::time::{DAY, HOUR, MINUTE};
use spanlake_model::{Hour, Nanos};

use super::{Rollup, Rows};
use crate::manifest::{Manifest, RollupEntry};
use crate::parquet_file::{ParquetFile, ParquetWriter, common_properties};
use crate::store::Condition;
use crate::{Area, Lake, Place, Result, TenantName};

/// Which rows of a file. The number is their row group's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grain {
    /// One period for the file's whole hour or day.
    Total = 0,
    /// The minutes of an hour, or the hours of a day.
    Detail = 1,
}

impl Grain {
    pub fn period(self, area: Area) -> Nanos {
        match (area.is_hourly(), self) {
            (true, Self::Detail) => MINUTE,
            (true, Self::Total) | (false, Self::Detail) => HOUR,
            (false, Self::Total) => DAY,
        }
    }
}

/// Stores a rollup under a name that `manifest` will accept. It is not live until a commit says so.
pub(crate) async fn write(
    lake: &Lake,
    manifest: &Manifest,
    area: Area,
    hour: Hour,
    total: &Rollup,
    detail: Option<&Rollup>,
) -> Result<RollupEntry> {
    let (bytes, extent) = crate::compute(|| {
        let mut properties =
            common_properties().set_column_statistics_enabled("period_s".into(), EnabledStatistics::Chunk);
        for column in ["total_ns", "min_ns", "max_ns", "first_ns", "last_ns", "last_trace_id", "histogram"] {
            properties = properties.set_column_dictionary_enabled(column.into(), false);
        }
        let properties = properties.set_column_encoding("histogram".into(), Encoding::DELTA_LENGTH_BYTE_ARRAY);
        let mut writer = ParquetWriter::new(&ROLLUPS, properties.build());
        [Some(total), detail].into_iter().flatten().for_each(|rollup| writer.write_row_group(&Rows::of(rollup).batch));
        writer.finish(&())
    });
    let id = lake.new_id(manifest.refuses_before_ns);
    lake.store.put(&manifest.key(Place { area, hour, id }), bytes, Condition::Always).await?;
    Ok(RollupEntry { id, extent, has_detail: detail.is_some() })
}

/// Reads one grain of the file that `entry` describes. It stays in the cache.
pub async fn read_rows(
    lake: &Lake,
    tenant: &TenantName,
    area: Area,
    hour: Hour,
    entry: &RollupEntry,
    grain: Grain,
) -> Result<Arc<Rows>> {
    let key = Place { area, hour, id: entry.id }.key(tenant);
    let load = async {
        rows_of(lake, &ParquetFile::open(lake, key.clone(), entry.extent, &ROLLUPS).await?, area, grain).await
    };
    lake.cache.get_or_load(&key, grain as u64, load).await
}

/// The same for work that adds to it, and so will replace the file.
pub async fn read(
    lake: &Lake,
    tenant: &TenantName,
    area: Area,
    hour: Hour,
    entry: &RollupEntry,
    grain: Grain,
) -> Result<Rollup> {
    let key = Place { area, hour, id: entry.id }.key(tenant);
    read_file(lake, &ParquetFile::open(lake, key, entry.extent, &ROLLUPS).await?, area, grain).await
}

pub async fn read_file(lake: &Lake, file: &ParquetFile, area: Area, grain: Grain) -> Result<Rollup> {
    Ok(rows_of(lake, file, area, grain).await?.to_rollup())
}

async fn rows_of(lake: &Lake, file: &ParquetFile, area: Area, grain: Grain) -> Result<Rows> {
    let batch = match (grain as usize) < file.footer.groups.len() {
        true => file.read(lake, grain as usize, &ROLLUPS.names(), None).await?,
        false => RecordBatch::new_empty(ROLLUPS.arrow.clone()),
    };
    Ok(Rows { batch, period: grain.period(area) })
}
