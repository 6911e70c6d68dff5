//! Takes a request's body as it came over the wire to spans that are ready for the journal.

use std::sync::Arc;

use bytes::Bytes;
use spanlake_lake::journal::Entry;
use spanlake_lake::{Tenant, compute};
use spanlake_model::compression::{Compression, DecompressError};
use spanlake_model::otlp_json::{self, Transcoded};
use spanlake_model::request::{MAX_REQUEST_BYTES, Receipt};

use super::body::Chunks;
use super::failure::Failure;
use super::memory::Reservation;
use crate::Ingester;

/// Decoding less than this is too brief to hold up the thread's other tasks.
const INLINE_BYTES: usize = 2 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    Protobuf,
    Json,
}

pub(super) struct Upload {
    pub(super) chunks: Chunks,
    pub(super) compression: Compression,
    pub(super) encoding: Encoding,
    pub(super) memory: Reservation,
}

impl Upload {
    /// The reservation goes on to stand for the entry, until that is in the journal.
    pub(super) async fn pack(
        self,
        ingester: Arc<Ingester>,
        tenant: Tenant,
    ) -> Result<(Entry, Receipt, Reservation), Failure> {
        let Self { chunks, compression, encoding, mut memory } = self;
        let bytes = Bytes::from(chunks.concat());
        drop(chunks);
        let plain = decompress(bytes, compression, &mut memory).await?;
        let (protobuf, mut receipt) = match encoding {
            Encoding::Protobuf => (plain, Receipt::default()),
            Encoding::Json => {
                memory.grow(plain.len()).await?;
                let Transcoded { protobuf, receipt } = decode(plain.len(), move || otlp_json::decode(&plain))?;
                (protobuf.into(), receipt)
            }
        };
        if protobuf.len() > MAX_REQUEST_BYTES {
            return Err(Failure::TooLarge);
        }
        let (entry, of_packing) = decode(protobuf.len(), || ingester.pack(&tenant, protobuf))?;
        receipt.merge(&of_packing);
        memory.shrink_to(entry.memory());
        Ok((entry, receipt, memory))
    }
}

/// Reserves memory for the size that the body claims, and for the largest allowed only if that proves too little.
async fn decompress(bytes: Bytes, compression: Compression, memory: &mut Reservation) -> Result<Bytes, Failure> {
    if compression == Compression::None {
        return Ok(bytes);
    }
    let within = |limit: usize| decode(limit.max(bytes.len()), || compression.decompress(bytes.clone(), limit));
    let expected = compression.claimed_size(&bytes).unwrap_or(32 * bytes.len()).min(MAX_REQUEST_BYTES);
    memory.grow(expected).await?;
    match within(expected) {
        Err(DecompressError::TooLarge { .. }) if expected < MAX_REQUEST_BYTES => {
            memory.grow(MAX_REQUEST_BYTES - expected).await?;
            Ok(within(MAX_REQUEST_BYTES)?)
        }
        plain => Ok(plain?),
    }
}

fn decode<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes < INLINE_BYTES { work() } else { compute(work) }
}
