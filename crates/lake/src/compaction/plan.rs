//! Decides what to merge, from a manifest alone.
//!
//! A span is encoded at most three times: when flushed, when its raw file is merged with others, and
//! when those results are merged into a settled file.

use std::sync::Arc;

use itertools::Itertools;
use spanlake_model::time::MINUTE;
use spanlake_model::{Hour, Nanos};

use crate::maintenance::Horizon;
use crate::manifest::{FileEntry, Manifest, Tier};

/// A file that holds this much OTLP is not worth encoding again.
pub(crate) const LARGE_BYTES: u64 = 32 << 20;
/// One merge holds its inputs in memory, as they are stored. It stops taking more here.
const MERGE_BYTES: u64 = 192 << 20;
const MERGE_FILES: usize = 128;
/// How long raw files wait for company. This bounds how long a client's duplicate is counted.
const RAW_WAIT: Nanos = 2 * MINUTE;
/// Every query reads the raw files, so this many do not wait.
const RAW_FILES: usize = 32;
/// How long an hour must have been quiet before its small files are merged for good.
const QUIET_WAIT: Nanos = 10 * MINUTE;

/// Files of one hour and one tier that become one compacted file.
#[derive(Clone, Debug, PartialEq)]
pub struct Merge {
    pub inputs: Vec<Arc<FileEntry>>,
    /// Whether the output is final.
    pub settles: bool,
}

impl Merge {
    /// The compacted files that may hold a span of the inputs too.
    pub(super) fn rivals<'a>(&self, manifest: &'a Manifest) -> impl Iterator<Item = &'a Arc<FileEntry>> {
        let shares_time = |file: &FileEntry| {
            self.inputs.iter().any(|input| input.tier == Tier::Raw && input.starts().overlaps(file.starts()))
        };
        manifest.files.iter().filter(move |file| file.tier == Tier::Compacted && shares_time(file))
    }
}

/// The most pressing merge, if any is due: raw files before compacted ones, and the newest hour first.
pub fn plan(manifest: &Manifest, horizon: Horizon) -> Option<Merge> {
    let mut hours = manifest.files_by_hour();
    for files in hours.values_mut() {
        files.retain(|file| !file.state.damaged);
        files.sort_by_key(|file| file.id);
    }
    let of_raw = hours.values().rev().find_map(|files| plan_raw(files, horizon));
    of_raw.or_else(|| hours.iter().rev().find_map(|(hour, files)| plan_compacted(*hour, files, horizon)))
}

fn plan_raw(files: &[Arc<FileEntry>], horizon: Horizon) -> Option<Merge> {
    let raw = || files.iter().filter(|file| file.tier == Tier::Raw);
    if let Some(large) = raw().find(|file| file.summary.otlp_bytes >= LARGE_BYTES) {
        return Some(Merge { inputs: vec![large.clone()], settles: true });
    }
    let (inputs, bytes) = fill(raw().collect());
    let is_due = horizon.has_passed(inputs.first()?.id.created() + RAW_WAIT)
        || inputs.len() >= RAW_FILES
        || bytes >= MERGE_BYTES;
    let settles = inputs.iter().map(|input| input.summary.otlp_bytes).sum::<u64>() >= LARGE_BYTES;
    is_due.then_some(Merge { inputs, settles })
}

fn plan_compacted(hour: Hour, files: &[Arc<FileEntry>], horizon: Horizon) -> Option<Merge> {
    let (inputs, bytes) = fill(files.iter().filter(|file| file.state.rolled_up && !file.state.settled).collect());
    let quiet_since = files.last()?.id.created().max(hour.end());
    let is_finished = horizon.has_passed(quiet_since + QUIET_WAIT) && files.iter().all(|file| file.state.rolled_up);
    let is_due = inputs.len() > 1 && (is_finished || bytes >= MERGE_BYTES || inputs.len() >= MERGE_FILES);
    is_due.then_some(Merge { inputs, settles: true })
}

/// As many of `files` as one merge takes, and the size of them all. The merges are equal, so that none leaves a small file.
fn fill(files: Vec<&Arc<FileEntry>>) -> (Vec<Arc<FileEntry>>, u64) {
    let all_bytes: u64 = files.iter().map(|file| file.summary.otlp_bytes).sum();
    let (share, mut bytes) = (all_bytes / all_bytes.div_ceil(MERGE_BYTES).max(1), 0);
    let leaves_room = |file: &&Arc<FileEntry>| {
        bytes += file.summary.otlp_bytes;
        bytes < share
    };
    (files.into_iter().take(MERGE_FILES).take_while_inclusive(leaves_room).cloned().collect(), all_bytes)
}
