//! Answers that point to a cause: deploys, the shape of a trace, what surrounds some spans and what sets them apart.
//!
//! Each answer is a report that serialises as the JSON API gives it.

mod census;
mod critical_path;
mod deploys;
mod extent;
mod latency;
mod neighbours;
mod outline;
mod ranking;
mod sample;
mod traits;
mod tree;
mod waterfall;

use itertools::Itertools;
use serde::{Serialize, Serializer};
use spanlake_lake::compute;
use spanlake_model::time::{MILLISECOND, timestamp};
use spanlake_model::{Nanos, RecordReader, TraceId};
use utoipa::ToSchema;

pub use self::deploys::Deploy;
pub use self::latency::{Distribution, Heatmap};
pub use self::neighbours::Neighbours;
use self::outline::Outline;
use self::ranking::Difference;
pub use self::sample::{Sample, Spans};
use self::traits::{AttributeShares, Traits};
pub use self::waterfall::Waterfall;
use crate::{Querier, Result};

/// Enough to know a share to a few points.
const SAMPLED_SPANS: usize = 1_000;
const SAMPLED_TRACES: usize = 128;

/// Fractional milliseconds.
#[derive(Clone, Copy, Debug, Default, ToSchema)]
#[schema(value_type = f64)]
pub struct Millis(Nanos);

impl Serialize for Millis {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.0 as f64 / MILLISECOND as f64)
    }
}

/// RFC 3339.
#[derive(Clone, Copy, Debug, ToSchema)]
#[schema(value_type = String)]
pub struct Instant(Nanos);

impl Serialize for Instant {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&timestamp(self.0))
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Attributes {
    pub sampled_spans: usize,
    pub attributes: Vec<AttributeShares>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Differences {
    selected: Side,
    baseline: Side,
    /// At most one for each key, the surest first. Empty if nothing differs by more than chance would have it.
    differences: Vec<Difference>,
}

#[derive(Debug, Serialize, ToSchema)]
struct Side {
    /// How many spans it has; an estimate where the range is too large to read.
    spans: u64,
    sampled: usize,
}

impl Querier {
    /// `None` if there is no such trace.
    pub async fn waterfall(&self, id: TraceId) -> Result<Option<Waterfall>> {
        let read = self.find(&[id], Outline::COLUMNS).await?.unless_all_lost()?;
        Ok(compute(|| Waterfall::of(&Outline::read(&read.found.batches), read.warnings())))
    }

    pub async fn neighbours(&self, spans: &Spans) -> Result<Neighbours> {
        let sample = self.sample(spans, None, SAMPLED_TRACES, Outline::COLUMNS).await?;
        let sampled = Outline::read(&sample.batches);
        let traces = sampled.iter().map(|span| span.trace_id).dedup().collect_vec();
        let read = self.find(&traces, Outline::COLUMNS).await?;
        let sampled = sampled.iter().map(Outline::identity).collect();
        Ok(compute(|| Neighbours::of(&sampled, &Outline::read(&read.found.batches), read.warnings())))
    }

    /// The span and resource attributes of a sample, each with at most `most_values` of its values.
    pub async fn attributes(&self, spans: &Spans, most_values: usize) -> Result<Attributes> {
        let (records, _) = self.sample_records(spans, None, SAMPLED_SPANS).await?;
        Ok(Attributes { sampled_spans: records.len(), attributes: Traits::of(&records).shares(most_values) })
    }

    /// What sets those of `spans` that are also in `selection` apart from the rest of them.
    pub async fn differences(&self, spans: &Spans, selection: &Spans) -> Result<Differences> {
        let filter = spans.filter.clone().and(selection.filter.clone());
        let both = Spans { range: spans.range.intersect(selection.range), filter };
        let columns = RecordReader::columns().into_iter().filter(|column| *column != "events").collect_vec();
        let [selected, baseline] =
            self.samples([(&both, None), (spans, Some(selection))], SAMPLED_SPANS, &columns).await?;
        let (selected, baseline) = (self.records_of(selected).await?, self.records_of(baseline).await?);
        let differences = compute(|| ranking::rank(&Traits::of(&selected.0), &Traits::of(&baseline.0)));
        let [selected, baseline] = [selected, baseline].map(|(records, spans)| Side { spans, sampled: records.len() });
        Ok(Differences { selected, baseline, differences })
    }
}
