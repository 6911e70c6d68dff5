//! Chooses the coarsest stored digests that fit inside a range.

use std::sync::Arc;

use foldhash::HashSet;
use futures::{StreamExt, stream};
use itertools::Itertools;
use spanlake_lake::lookup::unless_lost;
use spanlake_lake::manifest::{Manifest, RollupEntry};
use spanlake_lake::rollup::{self, Grain};
use spanlake_lake::{Area, ObjectId};
use spanlake_model::time::HOUR;
use spanlake_model::{Hour, TimeRange};

use super::{Aggregate, Groups};
use crate::parallel::in_parallel;
use crate::{Querier, Result};

/// The periods of one rollup file that lie in `range`.
#[derive(Clone)]
pub(super) struct Piece {
    area: Area,
    hour: Hour,
    entry: RollupEntry,
    grain: Grain,
    /// In it, the piece counts the spans of all rolled-up files.
    pub(super) range: TimeRange,
}

impl Piece {
    /// `wanted` lies within the file's own period.
    fn new(area: Area, hour: Hour, entry: &RollupEntry, wanted: TimeRange, aggregate: &Aggregate) -> Option<Self> {
        [Grain::Total, Grain::Detail].into_iter().find_map(|grain| {
            let period = grain.period(area);
            let is_usable =
                (grain == Grain::Total || entry.has_detail) && aggregate.step.is_none_or(|step| step % period == 0);
            let range = wanted.shrink_to(period);
            (is_usable && !range.is_empty()).then(|| Self { area, hour, entry: entry.clone(), grain, range })
        })
    }
}

/// The part of `period` that lies in `range`, grown to the period's ends where that takes in no further span.
/// So a range that ends now still counts as holding the whole current hour.
pub(crate) fn occupied_part(manifest: &Manifest, period: TimeRange, range: TimeRange) -> TimeRange {
    let starts = manifest.files.iter().map(|file| file.starts()).filter(|starts| starts.overlaps(period));
    let Some(occupied) = starts.reduce(TimeRange::hull) else { return period.intersect(range) };
    let from = if range.from <= occupied.from { period.from } else { range.from };
    TimeRange::new(from, if range.to >= occupied.to { period.to } else { range.to })
}

/// The pieces for `aggregate` in order of time, from the files that are not known to be `unusable`.
pub(super) fn pieces(aggregate: &Aggregate, manifests: &[Arc<Manifest>], unusable: &HashSet<ObjectId>) -> Vec<Piece> {
    let tested = aggregate.filter.tests().into_iter().map(|(field, _)| field);
    if !tested.chain(&aggregate.group_by).all(|field| field.dimension().is_some()) {
        return Vec::new();
    }
    let (mut pieces, is_usable) = (Vec::new(), |piece: &Piece| !unusable.contains(&piece.entry.id));
    for manifest in manifests {
        let of_day = day_piece(manifest, aggregate).filter(is_usable);
        let is_left = |hour: Hour| of_day.as_ref().is_none_or(|day| !day.range.covers(hour.range()));
        let hours =
            manifest.rollup_files().filter(|(hour, _)| hour.range().overlaps(aggregate.range) && is_left(*hour));
        let of_hour = |(hour, entry): (Hour, _)| {
            Piece::new(Area::Rollups, hour, entry, occupied_part(manifest, hour.range(), aggregate.range), aggregate)
        };
        pieces.extend(hours.filter_map(of_hour).filter(is_usable));
        pieces.extend(of_day);
    }
    pieces.sort_by_key(|piece| piece.range);
    pieces
}

impl Querier {
    /// Adds `pieces` to `groups`, and returns the files of those that it could not use.
    pub(super) async fn add_pieces(
        &self,
        aggregate: &Aggregate,
        pieces: &[Piece],
        groups: &mut Groups<'_>,
    ) -> Result<Vec<ObjectId>> {
        let read = |Piece { area, hour, entry, grain, .. }| {
            let (lake, tenant) = (self.lake.clone(), self.tenant.name.clone());
            async move { rollup::read_rows(&lake, &tenant, area, hour, &entry, grain).await }
        };
        // Whole days are the likeliest to be cached, so the hours at the range's end must not wait behind them.
        let pieces = pieces.iter().sorted_by_key(|piece| piece.area != Area::Rollups);
        let mut rollups = in_parallel(&self.lake, stream::iter(pieces.clone().cloned().map(read).collect_vec()));
        let tested: Vec<_> = aggregate.filter.tests().into_iter().filter_map(|(field, _)| field.dimension()).collect();
        let mut unusable = Vec::new();
        for piece in pieces {
            match unless_lost(rollups.next().await.expect("there is a read for each"))? {
                // A value that was folded into "other" cannot be tested.
                Some(rows) if !tested.iter().any(|tested| rows.has_overflowed(*tested)) => {
                    groups.add_stored(&rows, piece.range)?
                }
                _ => unusable.push(piece.entry.id),
            }
        }
        Ok(unusable)
    }
}

fn day_piece(manifest: &Manifest, aggregate: &Aggregate) -> Option<Piece> {
    let day = manifest.partition.day;
    let wanted = occupied_part(manifest, day.range(), aggregate.range);
    let piece = Piece::new(Area::DayRollups, Hour::of(day.start()), manifest.day_rollup.as_ref()?, wanted, aggregate)?;
    // For an hour or two, their own files are less to read.
    (piece.range.to - piece.range.from > 2 * HOUR).then_some(piece)
}
