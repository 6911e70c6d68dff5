//! A file of the span table: sorted rows in row groups per service, a trace index and an attribute index.

mod attribute_index;
mod check;
mod groups;
mod read;
mod write;

use serde::{Deserialize, Serialize};

pub use self::attribute_index::attribute_hash;
pub(crate) use self::groups::row_groups;
pub use self::read::{RowGroup, SpanFile};
pub(crate) use self::write::{EncodedFile, Encoder};
use crate::hash_index::IndexShape;
use crate::manifest::FileSummary;

/// The trace index points to blocks of this many rows, which are the pages of the id and time columns.
const BLOCK_ROWS: usize = 2048;

/// The footer's note.
#[derive(Serialize, Deserialize)]
struct Contents {
    summary: FileSummary,
    /// From a span's or resource's attribute value to row groups.
    attribute_index: IndexShape,
    /// The keys that it covers; all if `None`.
    indexed_attributes: Option<Vec<String>>,
}
