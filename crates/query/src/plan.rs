//! Rules out the files and row groups that cannot hold a match.

use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;
use spanlake_lake::ObjectId;
use spanlake_lake::lookup::unless_lost;
use spanlake_lake::manifest::FileEntry;
use spanlake_lake::span_file::{RowGroup, SpanFile, attribute_hash};
use spanlake_model::{Dimension, Nanos, Scalar, TimeRange};

use crate::engine::ScannedFile;
use crate::predicate::{Field, Operator, Predicate, Test};
use crate::{Querier, Result};

/// A row group that may hold a match.
#[derive(Clone)]
pub struct Candidate {
    pub entry: Arc<FileEntry>,
    pub file: Arc<SpanFile>,
    pub number: usize,
}

impl Candidate {
    pub(crate) fn id(&self) -> (ObjectId, usize) {
        (self.entry.id, self.number)
    }

    pub fn group(&self) -> &RowGroup {
        &self.file.groups[self.number]
    }
}

/// Whether the file may hold a match, by its manifest entry alone.
pub(crate) fn may_match(entry: &FileEntry, filter: &Predicate) -> bool {
    filter.may_hold(&|field, test| match (field, &entry.summary.services) {
        (Field::Dimension(Dimension::Service), Some(services)) => {
            services.iter().any(|service| test.accepts(&service.as_str().into()))
        }
        (Field::Duration, _) => may_last(entry.summary.max_duration_ns, test),
        _ => true,
    })
}

fn may_last(longest: Nanos, test: &Test) -> bool {
    match test {
        Test::Compare(Operator::Greater | Operator::GreaterOrEqual, _) => test.accepts(&longest.into()),
        _ => true,
    }
}

impl Querier {
    /// The row groups of a file that may hold a match that starts in one of `ranges`.
    pub async fn candidates(
        &self,
        entry: &Arc<FileEntry>,
        ranges: &[TimeRange],
        filter: &Predicate,
    ) -> Result<Vec<Candidate>> {
        let is_in_range = |starts: TimeRange| ranges.iter().any(|range| range.overlaps(starts));
        if !is_in_range(entry.starts()) || !may_match(entry, filter) {
            return Ok(Vec::new());
        }
        let file = SpanFile::open(&self.lake, &self.tenant.name, entry).await?;
        let indexed_hash = |field: &Field, test: &Test| match (field, test) {
            (Field::Attribute(_, key), Test::Compare(Operator::Equal, value)) => {
                file.indexes_attribute(key).then(|| attribute_hash(key, value))
            }
            _ => None,
        };
        let hashes: Vec<_> =
            filter.tests().into_iter().filter_map(|(field, test)| indexed_hash(field, test)).sorted().dedup().collect();
        let found: Option<HashSet<_>> = match hashes.is_empty() {
            true => None,
            false => unless_lost(file.find_attributes(&self.lake, &hashes).await)?.map(HashSet::from_iter),
        };

        let may_match = |number: &usize| {
            let group = &file.groups[*number];
            let may_pass = |field: &Field, test: &Test| match (field, test) {
                (Field::Dimension(Dimension::Service), Test::Compare(Operator::Equal, Scalar::Text(text))) => {
                    group.services.may_hold(text)
                }
                (Field::Dimension(Dimension::Status), Test::Compare(Operator::Equal, Scalar::Text(text))) => {
                    group.statuses.may_hold(text)
                }
                (Field::Duration, _) => may_last(group.max_duration, test),
                _ => indexed_hash(field, test)
                    .zip(found.as_ref())
                    .is_none_or(|(hash, found)| found.contains(&(hash, *number as u16))),
            };
            is_in_range(group.starts) && filter.may_hold(&may_pass)
        };
        let candidate = |number| Candidate { entry: entry.clone(), file: file.clone(), number };
        Ok((0..file.groups.len()).filter(may_match).map(candidate).collect())
    }
}

/// Gathers row groups into the files of a scan.
pub(crate) fn scanned_files<'a>(
    candidates: impl IntoIterator<Item = &'a Candidate>,
    ranges: &[TimeRange],
) -> Vec<ScannedFile> {
    let candidates: Vec<_> = candidates.into_iter().sorted_by_key(|candidate| candidate.id()).collect();
    let scanned = |own: &[&Candidate]| ScannedFile {
        entry: own[0].entry.clone(),
        ranges: ranges.to_vec(),
        groups: Some(own.iter().map(|candidate| candidate.number).collect()),
        bytes: own.iter().map(|candidate| candidate.group().bytes).sum(),
    };
    candidates.chunk_by(|a, b| a.entry.id == b.entry.id).map(scanned).collect()
}
