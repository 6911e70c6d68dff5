//! A compact map from hashes to small numbers, which answers a lookup with one ranged read.
//!
//! It serves three ways: trace id to block of rows, attribute value to row group, trace id to file.
//! A lookup gives every number that was stored for the hash, and a wrong one about once in a thousand.
//!
//! Hashes are scaled down to 1,024 slots per entry, and the slots are cut into chunks of equal length
//! in bytes, so that a chunk's place follows from the hash. A chunk holds its entry count, the sorted
//! `slot * targets + target` values as Rice-coded gaps, padding and a CRC-32.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Chunks are padded to the longest, which wastes 5% at this size, and more below it.
const ENTRIES_PER_CHUNK: u64 = 2048;
const SLOTS_PER_ENTRY: u64 = 1024;
const SLOTS_PER_CHUNK: u64 = ENTRIES_PER_CHUNK * SLOTS_PER_ENTRY;
/// An entry in the making keeps its target in the low bits of its hash.
const TARGET_BITS: u32 = u16::BITS;

/// Where an index lies in its object, and how it is cut.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndexShape {
    at: u64,
    chunks: u64,
    chunk_bytes: u64,
    targets: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("a chunk of its index does not match its checksum")]
pub struct BadChunk;

#[derive(Default)]
pub struct IndexBuilder {
    entries: Vec<u64>,
    targets: u64,
}

impl IndexBuilder {
    /// Adds hashes that lead to `target`. A repeated hash does no harm, but makes the index larger.
    pub fn add(&mut self, target: u16, hashes: impl IntoIterator<Item = u64>) {
        self.targets = self.targets.max(u64::from(target) + 1);
        self.entries.extend(hashes.into_iter().map(|hash| hash >> TARGET_BITS << TARGET_BITS | u64::from(target)));
    }

    /// Encodes the index, to be stored `at` some offset of an object.
    pub fn finish(self, at: u64) -> (IndexShape, Vec<u8>) {
        let chunks = (self.entries.len() as u64).div_ceil(ENTRIES_PER_CHUNK).max(1);
        let mut shape = IndexShape { at, chunks, chunk_bytes: 0, targets: self.targets.max(1) };
        let mut values = self.entries;
        values.iter_mut().for_each(|entry| *entry = shape.slot(*entry) * shape.targets + u64::from(*entry as u16));
        values.sort_unstable();
        values.dedup();

        let mut rest = values.as_slice();
        let encode = |chunk| {
            let own = rest.split_off(..rest.partition_point(|value| *value < shape.first_value(chunk + 1)));
            shape.encode(chunk, own.unwrap_or_default())
        };
        let bodies: Vec<_> = (0..chunks).map(encode).collect();
        let body_bytes = bodies.iter().map(Vec::len).max().unwrap_or(0);
        let mut bytes = Vec::with_capacity(bodies.len() * (body_bytes + 4));
        for (chunk, mut body) in (0..).zip(bodies) {
            body.resize(body_bytes, 0);
            bytes.extend_from_slice(&body);
            bytes.extend(checksum(chunk, &body));
        }
        shape.chunk_bytes = body_bytes as u64 + 4;
        (shape, bytes)
    }
}

impl IndexShape {
    pub fn range(&self) -> Range<u64> {
        self.at..self.at + self.chunks * self.chunk_bytes
    }

    /// About how many chunks a lookup of so many hashes reads.
    pub(crate) fn chunks_for(&self, hashes: usize) -> u64 {
        self.chunks.min(hashes as u64)
    }

    /// The chunk that holds `hash`. It never falls as `hash` rises.
    pub fn chunk_of(&self, hash: u64) -> u64 {
        self.slot(hash) / SLOTS_PER_CHUNK
    }

    pub fn chunk_range(&self, chunk: u64) -> Range<u64> {
        self.at + chunk * self.chunk_bytes..self.at + (chunk + 1) * self.chunk_bytes
    }

    /// Calls `found` with each hash and each of its targets. `hashes` are sorted, and all in the chunk that `bytes` hold.
    pub fn look_up(&self, bytes: &[u8], hashes: &[u64], mut found: impl FnMut(u64, u16)) -> Result<(), BadChunk> {
        let Some(chunk) = hashes.first().map(|hash| self.chunk_of(*hash)) else { return Ok(()) };
        let (body, _) =
            bytes.split_last_chunk().filter(|(body, crc)| checksum(chunk, body) == **crc).ok_or(BadChunk)?;
        let (count, mut bits) =
            body.split_first_chunk().map(|(count, bits)| (count, BitReader::new(bits))).ok_or(BadChunk)?;
        let (mut value, mut wanted) = (self.first_value(chunk), hashes);
        let first_value = |hash: &u64| self.slot(*hash) * self.targets;
        let (mut next_wanted, rice_bits) = (first_value(&hashes[0]), self.rice_bits());
        for _ in 0..u32::from_le_bytes(*count) {
            value += bits.rice(rice_bits);
            if value < next_wanted {
                continue;
            }
            wanted = &wanted[wanted.iter().take_while(|hash| first_value(hash) + self.targets <= value).count()..];
            let Some(next) = wanted.first() else { break };
            next_wanted = first_value(next);
            for hash in wanted.iter().take_while(|hash| first_value(hash) <= value) {
                found(*hash, (value - first_value(hash)) as u16);
            }
        }
        Ok(())
    }

    /// Whether `object` ends with this index, and every chunk matches its checksum.
    pub(crate) fn is_sound(&self, object: &[u8]) -> bool {
        let is_sound = |(chunk, bytes): (u64, &[u8])| {
            bytes.split_last_chunk().is_some_and(|(body, crc)| checksum(chunk, body) == *crc)
        };
        object.len() as u64 == self.range().end
            && (0..).zip(object[self.at as usize..].chunks(self.chunk_bytes as usize)).all(is_sound)
    }

    fn slot(&self, hash: u64) -> u64 {
        let slots = u128::from(self.chunks * SLOTS_PER_CHUNK);
        ((u128::from(hash >> TARGET_BITS) * slots) >> (u64::BITS - TARGET_BITS)) as u64
    }

    fn first_value(&self, chunk: u64) -> u64 {
        chunk * SLOTS_PER_CHUNK * self.targets
    }

    fn rice_bits(&self) -> u32 {
        (SLOTS_PER_ENTRY * self.targets).ilog2()
    }

    fn encode(&self, chunk: u64, values: &[u64]) -> Vec<u8> {
        let mut bits = BitWriter { bytes: (values.len() as u32).to_le_bytes().to_vec(), pending: 0, pending_bits: 0 };
        let mut previous = self.first_value(chunk);
        for value in values {
            bits.rice(value - previous, self.rice_bits());
            previous = *value;
        }
        bits.push(0, 7);
        bits.bytes
    }
}

/// It starts from the chunk's number, so that a chunk in the wrong place fails too.
fn checksum(chunk: u64, body: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new_with_initial(chunk as u32 + 1);
    hasher.update(body);
    hasher.finalize().to_le_bytes()
}

struct BitWriter {
    bytes: Vec<u8>,
    pending: u64,
    pending_bits: u32,
}

impl BitWriter {
    /// The high part of `number` as that many zeros and a one, then its `low_bits` as they are.
    fn rice(&mut self, number: u64, low_bits: u32) {
        (0..number >> low_bits).for_each(|_| self.push(0, 1));
        self.push((number & ((1 << low_bits) - 1)) << 1 | 1, low_bits + 1);
    }

    fn push(&mut self, bits: u64, count: u32) {
        self.pending |= bits << self.pending_bits;
        self.pending_bits += count;
        while self.pending_bits >= 8 {
            self.bytes.push(self.pending as u8);
            self.pending >>= 8;
            self.pending_bits -= 8;
        }
    }
}

struct BitReader<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> BitReader<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    #[inline]
    fn rice(&mut self, low_bits: u32) -> u64 {
        const LONGEST_RUN: u32 = 24;
        let mut high = 0;
        loop {
            let word = self.peek();
            let zeros = word.trailing_zeros().min(LONGEST_RUN);
            high += u64::from(zeros);
            self.at += zeros as usize;
            if zeros < LONGEST_RUN || self.at / 8 >= self.bytes.len() {
                self.at += 1 + low_bits as usize;
                return high << low_bits | (word >> (zeros + 1)) & ((1 << low_bits) - 1);
            }
        }
    }

    /// The next 57 bits or more, with zeros past the end.
    #[inline]
    fn peek(&self) -> u64 {
        let rest = self.bytes.get(self.at / 8..).unwrap_or_default();
        let word =
            rest.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)));
        u64::from_le_bytes(word) >> (self.at % 8)
    }
}
