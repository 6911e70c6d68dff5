//! Merges a finished day's hourly rollups or edges into one file, which makes a month as cheap as a day.

use spanlake_model::Hour;
use spanlake_model::time::{DAY, HOUR};

use super::{Grain, Rollup, read, write};
use crate::maintenance::Horizon;
use crate::manifest::{Manifest, RollupEntry, ensure};
use crate::{Area, Lake, Result, compute};

/// A day's hour rows are dropped when they take more memory than this; the hours' own files still have them.
const MAX_DETAIL_MEMORY: usize = 32 << 20;

/// One of the two things that are kept as rollups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    Spans,
    Edges,
}

impl Product {
    pub fn hour_area(self) -> Area {
        if self == Self::Spans { Area::Rollups } else { Area::Edges }
    }

    pub fn day_area(self) -> Area {
        if self == Self::Spans { Area::DayRollups } else { Area::DayEdges }
    }

    pub fn hours(self, manifest: &Manifest) -> Vec<(Hour, &RollupEntry)> {
        if self == Self::Spans { manifest.rollup_files().collect() } else { manifest.edge_files().collect() }
    }

    pub fn day(self, manifest: &Manifest) -> Option<&RollupEntry> {
        if self == Self::Spans { manifest.day_rollup.as_ref() } else { manifest.day_edges.as_ref() }
    }
}

pub fn plan(manifest: &Manifest, horizon: Horizon) -> Option<Product> {
    let is_due = |product: &Product| product.day(manifest).is_none() && product.hours(manifest).len() > 1;
    [Product::Spans, Product::Edges].into_iter().find(is_due).filter(|_| horizon.has_finished(manifest))
}

pub async fn run(lake: &Lake, base: &Manifest, product: Product) -> Result<()> {
    let (mut total, mut detail) = (Rollup::new(DAY), Some(Rollup::new(HOUR)));
    let hours = product.hours(base);
    for (hour, entry) in &hours {
        let rollup = read(lake, &base.partition.tenant, product.hour_area(), *hour, entry, Grain::Total).await?;
        compute(|| detail.iter_mut().chain([&mut total]).for_each(|merged| merged.merge(&rollup)));
        detail.take_if(|detail| detail.memory() > MAX_DETAIL_MEMORY);
    }
    let entry =
        write(lake, base, product.day_area(), Hour::of(base.partition.day.start()), &total, detail.as_ref()).await?;
    let merged = lake.commit(base, |next| {
        ensure(product.hours(next) == hours)?;
        let slot = if product == Product::Spans { &mut next.day_rollup } else { &mut next.day_edges };
        ensure(slot.replace(entry.clone()).is_none())
    });
    merged.await.map(drop)
}
