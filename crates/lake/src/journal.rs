//! The journal: where acknowledged requests wait until their spans are in Parquet.
//!
//! A writer numbers its objects. Each manifest keeps a watermark per writer, and [`publish`] moves it
//! in the same swap that adds the files. So any number of workers can publish the same objects, beside
//! a writer that is still alive, and each span lands once.

mod format;
mod publish;
mod replay;
mod writer;

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use spanlake_model::request::Packed;
use spanlake_model::{Day, Hour};

pub use self::publish::upload_unpublished;
pub use self::replay::{finish_journals, parse_key};
pub use self::writer::{Backlog, Entry, Wanted, Writer};
use crate::error::unless_missing;
use crate::layout::JOURNAL;
use crate::{Lake, ObjectId, Partition, Result};

fn object_key(writer: ObjectId, sequence: u64) -> String {
    format!("{JOURNAL}{writer}/{sequence:016}")
}

/// The days that a journal object holds spans for. It fails where a replay would.
pub(crate) async fn partitions_in(lake: &Lake, key: &str) -> Result<BTreeSet<Partition>> {
    let Some(object) = unless_missing(lake.store.get(key).await)? else { return Ok(BTreeSet::new()) };
    let mut partitions = BTreeSet::new();
    for (tenant, spans) in format::decode(key, &object.bytes)? {
        partitions.extend(days_of(&spans).into_iter().map(|day| Partition::new(&tenant, day)));
    }
    Ok(partitions)
}

/// The keys of all journal objects.
pub(crate) async fn list(lake: &Lake) -> Result<Vec<String>> {
    let listed = lake.store.list(JOURNAL).await?.into_iter();
    Ok(listed.map(|object| object.key).filter(|key| parse_key(key).is_some()).collect())
}

/// A request, and the number of the journal object that holds it.
#[derive(Clone)]
struct Journaled {
    sequence: u64,
    spans: Arc<Packed>,
}

/// The hours that `spans` start in.
pub fn hours_of(spans: &Packed) -> Vec<Hour> {
    spans.starts.iter().map(|start| Hour::of(*start)).dedup().sorted_unstable().dedup().collect()
}

pub fn days_of(spans: &Packed) -> Vec<Day> {
    hours_of(spans).into_iter().map(Hour::day).dedup().collect()
}
