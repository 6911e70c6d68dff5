//! Cuts sorted spans into row groups.

use std::ops::Range;

use super::BLOCK_ROWS;

/// Reading one span decodes its row group's dictionaries, which keeps row groups this small.
pub(super) const MAX_GROUP_ROWS: usize = 16 * BLOCK_ROWS;
const MAX_GROUP_OTLP_BYTES: usize = 24 << 20;
/// Services with fewer rows than this share a row group, whose overhead would outweigh them.
const TINY_SERVICE_ROWS: usize = 512;

pub(crate) struct PlannedGroup {
    pub(crate) rows: Range<usize>,
    pub(crate) otlp_bytes: usize,
}

/// Gives each service row groups of its own, of equal size, except that tiny neighbours share one.
/// `spans` gives a number for each span's service, and its size as OTLP.
pub(crate) fn row_groups(spans: impl Iterator<Item = (u32, usize)>) -> Vec<PlannedGroup> {
    let spans: Vec<_> = spans.map(|(service, size)| (service, size as u32)).collect();
    let bytes_of = |spans: &[(u32, u32)]| spans.iter().map(|(_, size)| *size as usize).sum::<usize>();
    let (mut groups, mut is_last_shared) = (Vec::<PlannedGroup>::new(), false);
    for service in spans.chunk_by(|a, b| a.0 == b.0) {
        let (bytes, is_tiny) = (bytes_of(service), service.len() < TINY_SERVICE_ROWS);
        let has_room = |last: &&mut PlannedGroup| {
            last.rows.len() < 2 * BLOCK_ROWS && last.otlp_bytes + bytes <= MAX_GROUP_OTLP_BYTES
        };
        if let Some(last) = groups.last_mut().filter(|_| is_tiny && is_last_shared).filter(has_room) {
            last.rows.end += service.len();
            last.otlp_bytes += bytes;
            continue;
        }
        let parts = service.len().div_ceil(MAX_GROUP_ROWS).max(bytes.div_ceil(MAX_GROUP_OTLP_BYTES));
        for part in service.chunks(service.len().div_ceil(parts)) {
            let start = groups.last().map_or(0, |last| last.rows.end);
            groups.push(PlannedGroup { rows: start..start + part.len(), otlp_bytes: bytes_of(part) });
        }
        is_last_shared = is_tiny;
    }
    groups
}
