//! Cuts sorted spans into row groups.

use std::ops::Range;

use super::BLOCK_ROWS;

/// Reading one span decodes its row group's dictionaries, which keeps row groups this small.
pub(super) const MAX_GROUP_ROWS: usize = 16 * BLOCK_ROWS;
const MAX_GROUP_OTLP_BYTES: usize = 12 << 20;
/// Services with under a hundredth of a file's rows, within these bounds, share a row group. Its overhead would outweigh them.
const TINY_SERVICE_ROWS: [usize; 2] = [512, BLOCK_ROWS];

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
    let tiny_rows = (spans.len() / 100).clamp(TINY_SERVICE_ROWS[0], TINY_SERVICE_ROWS[1]);
    for service in spans.chunk_by(|a, b| a.0 == b.0) {
        let (bytes, is_tiny) = (bytes_of(service), service.len() < tiny_rows);
        let has_room = |last: &&mut PlannedGroup| {
            last.rows.len() < 2 * BLOCK_ROWS && last.otlp_bytes + bytes <= MAX_GROUP_OTLP_BYTES
        };
        if let Some(last) = groups.last_mut().filter(|_| is_tiny && is_last_shared).filter(has_room) {
            last.rows.end += service.len();
            last.otlp_bytes += bytes;
            continue;
        }
        let parts = service.len().div_ceil(MAX_GROUP_ROWS).max(bytes.div_ceil(MAX_GROUP_OTLP_BYTES));
        // The last in the list is the next in order.
        let mut parts: Vec<_> = service.chunks(service.len().div_ceil(parts)).rev().collect();
        while let Some(part) = parts.pop() {
            let (start, otlp_bytes) = (groups.last().map_or(0, |last| last.rows.end), bytes_of(part));
            match part.split_at(part.len() / 2) {
                // The service's large spans lie together.
                (earlier @ [_, ..], later) if otlp_bytes > 2 * MAX_GROUP_OTLP_BYTES => parts.extend([later, earlier]),
                _ => groups.push(PlannedGroup { rows: start..start + part.len(), otlp_bytes }),
            }
        }
        is_last_shared = is_tiny;
    }
    groups
}
