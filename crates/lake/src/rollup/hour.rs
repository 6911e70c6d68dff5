//! Adds newly compacted files to their hour's rollup.

use std::sync::Arc;

use spanlake_model::Nanos;
use spanlake_model::time::{HOUR, MINUTE, SECOND};

use super::overflow::Admitted;
use super::spans::keyed_minutes;
use super::{Grain, Rollup, Series, read, span_columns, write};
use crate::maintenance::{Horizon, take_rows};
use crate::manifest::{FileEntry, Manifest, ensure};
use crate::span_file::SpanFile;
use crate::{Area, Lake, Result, compute};

/// Each step writes the hour's rollup anew, so one stands this long unless many spans are waiting.
const WAIT: Nanos = 10 * SECOND;
const ROWS_WORTH_A_STEP: u64 = 1_000_000;
const ROWS_PER_STEP: u64 = 8_000_000;
/// Minute rows are dropped once they pass this share of the hour's span files, unless they are small anyway.
const DETAIL_SHARE: f64 = 0.05;
const SMALL_DETAIL_BYTES: f64 = 64e3;
/// In memory they take about ten times this.
const MAX_DETAIL_BYTES: f64 = 10e6;

/// Files of the newest hour that has any that its rollup does not count yet.
pub fn plan(manifest: &Manifest, horizon: Horizon) -> Option<Vec<Arc<FileEntry>>> {
    manifest.files_by_hour().iter().rev().find_map(|(hour, files)| {
        let uncounted = files.iter().filter(|file| file.is_sound_and_compacted() && !file.state.rolled_up);
        let rows: u64 = uncounted.clone().map(|file| file.summary.rows).sum();
        let has_stood = manifest.rollups.get(hour).is_none_or(|rollup| horizon.has_passed(rollup.id.created() + WAIT));
        (rows > 0 && (has_stood || rows >= ROWS_WORTH_A_STEP)).then(|| take_rows(uncounted, ROWS_PER_STEP))
    })
}

pub async fn run(lake: &Lake, base: &Manifest, files: &[Arc<FileEntry>]) -> Result<()> {
    let (tenant, hour) = (&base.partition.tenant, files[0].hour);
    let previous = base.rollups.get(&hour);
    let (mut total, mut detail) = (Rollup::new(HOUR), Some(Rollup::new(MINUTE)));
    if let Some(entry) = previous {
        total = read(lake, tenant, Area::Rollups, hour, entry, Grain::Total).await?;
        detail = match entry.has_detail {
            true => Some(read(lake, tenant, Area::Rollups, hour, entry, Grain::Detail).await?),
            false => None,
        };
    }

    let span_bytes: u64 = base.files_of(hour).map(|file| file.extent.bytes).sum();
    let most_detail_bytes = (DETAIL_SHARE * span_bytes as f64).clamp(SMALL_DETAIL_BYTES, MAX_DETAIL_BYTES);
    let (mut admitted, columns) = (Admitted::new(&total), span_columns());
    // Adding to a cell can take less room than the addition alone, so this is a bound, and is counted anew when passed.
    let mut detail_bytes = f64::INFINITY;
    let mut add = |batch| {
        for (key, series) in keyed_minutes(&batch) {
            let key = admitted.admit(key, &total);
            total.add(&key, &series);
            if let Some(detail) = &mut detail {
                detail.add(&key, &series);
                detail_bytes += stored_bytes(&series);
            }
        }
        if detail_bytes > most_detail_bytes {
            detail_bytes = detail.iter().flat_map(|detail| detail.series.values()).map(stored_bytes).sum();
            detail.take_if(|_| detail_bytes > most_detail_bytes);
        }
    };
    for file in files {
        let file = SpanFile::open(lake, tenant, file).await?;
        file.visit(lake, &file.groups_in(hour.range()), &columns, |batch| compute(|| add(batch))).await?;
    }
    let entry = write(lake, base, Area::Rollups, hour, &total, detail.as_ref()).await?;

    let counted = lake.commit(base, |next| {
        ensure(next.rollups.insert(hour, entry.clone()).as_ref() == previous)?;
        let is_input = |file: &FileEntry| !file.state.rolled_up && files.iter().any(|input| input.id == file.id);
        ensure(next.update_files(is_input, |file| file.state.rolled_up = true) == files.len())
    });
    counted.await.map(drop)
}

/// About what its rows and buckets take in Parquet.
fn stored_bytes(series: &Series) -> f64 {
    series.iter().map(|(_, cell)| 22.0 + 1.2 * cell.digest.buckets().len() as f64).sum()
}
