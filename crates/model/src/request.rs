//! Checks an OTLP export request, and packs its valid spans.
//!
//! This is all that happens before the acknowledgement. Whatever passes here can be turned into
//! columns later without an error, so an acknowledged span can never block a flush.

mod check;
mod pack;
mod packed;
mod parts;

use self::pack::Packer;
pub use self::packed::Packed;
pub(crate) use self::parts::Parts;
use crate::otlp_json::{Fault, Place};
use crate::time::timestamp;
use crate::wire::{MAX_VALUE_DEPTH, WireError};
use crate::{Nanos, TimeRange};

/// After decompression. OTLP recommends this limit.
pub const MAX_REQUEST_BYTES: usize = 64 << 20;
/// Only a request of spans, attributes or events that hold next to nothing grows this large when it is packed.
pub const MAX_PACKED_BYTES: usize = 80 << 20;
/// Athena reads rows of up to 32 MB, and typed JSON is larger than protobuf.
pub const MAX_SPAN_BYTES: usize = 8 << 20;
/// A resource or scope is repeated in every row group that holds one of its spans.
pub const MAX_ORIGIN_BYTES: usize = 256 << 10;

/// Why one span was left out of a request that is otherwise fine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("its trace id is not 16 bytes long, or is all zeros")]
    TraceId,
    #[error("its span id is not 8 bytes long, or is all zeros")]
    SpanId,
    #[error("its parent span id is neither empty nor 8 bytes long")]
    ParentId,
    #[error("its start is before {}, the earliest that this tenant's retention keeps", timestamp(*.0))]
    TooOld(Nanos),
    #[error("its start is more than a day in the future")]
    TooNew,
    #[error("it is larger than the limit of {} MiB", MAX_SPAN_BYTES >> 20)]
    TooLarge,
    #[error("the spans before it in the request take the limit of {} MiB of memory", MAX_PACKED_BYTES >> 20)]
    RequestFull,
    #[error("its resource or scope is larger than the limit of {} KiB", MAX_ORIGIN_BYTES >> 10)]
    OriginTooLarge,
    #[error("an attribute value is nested deeper than the limit of {MAX_VALUE_DEPTH} levels")]
    TooDeep,
    #[error("its JSON is wrong at {0}: {1}")]
    Json(Place, Fault),
    #[error(transparent)]
    Malformed(#[from] WireError),
}

/// What a request's sender is told.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Receipt {
    pub accepted: u64,
    pub rejected: u64,
    /// The cause of the first rejection.
    pub rejection: Option<Rejection>,
    /// Whether some text was not UTF-8, and is stored with U+FFFD in place of the bad bytes.
    pub repaired_text: bool,
}

impl Receipt {
    /// Adds what a later step, or a later request, reports.
    pub fn merge(&mut self, later: &Self) {
        self.accepted += later.accepted;
        self.rejected += later.rejected;
        self.rejection = self.rejection.or(later.rejection);
        self.repaired_text |= later.repaired_text;
    }

    /// The text of an OTLP partial success, or `None` for a plain success.
    pub fn message(&self) -> Option<String> {
        let rejected = self.rejection.map(|cause| match self.rejected {
            1 => format!("1 span was rejected: {cause}"),
            count => format!("{count} spans were rejected; the first because {cause}"),
        });
        let repaired = self.repaired_text.then(|| "text that is not valid UTF-8 was stored with U+FFFD".to_owned());
        rejected.into_iter().chain(repaired).reduce(|first, second| format!("{first}; {second}"))
    }
}

/// The accepted spans of an export request.
#[derive(Debug, Default)]
pub struct Request {
    pub spans: Packed,
    pub receipt: Receipt,
}

impl Request {
    /// Accepts the valid spans of an `ExportTraceServiceRequest` that start within `window`.
    pub fn scan(body: bytes::Bytes, window: TimeRange) -> Result<Self, WireError> {
        Packer::new(window, body.len()).pack(&body)
    }
}
