//! Byte strings that spans share, each stored once and known by its number.

use std::hash::BuildHasher;

use hashbrown::HashTable;

use crate::wire_writer::{close, open, put_bytes, put_packed};

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Parts {
    #[prost(bytes = "vec", tag = "1")]
    bytes: Vec<u8>,
    #[prost(fixed32, repeated, tag = "2")]
    ends: Vec<u32>,
}

impl Parts {
    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline(always)]
    pub(crate) fn get(&self, number: u32) -> &[u8] {
        &self.bytes[range_of(&self.ends, number as usize)]
    }

    pub(super) fn write(&self, field: u32, out: &mut Vec<u8>) {
        let message = open(field, out);
        put_bytes(1, &self.bytes, out);
        put_packed(2, &self.ends, u32::to_le_bytes, out);
        close(message, out);
    }

    /// Whether it is in order, and has a part for each of `numbers`.
    pub(super) fn holds(&self, numbers: &[u32]) -> bool {
        cuts(&self.ends, self.bytes.len()) && numbers.iter().all(|number| (*number as usize) < self.len())
    }

    pub(super) fn memory(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.ends)
    }
}

/// The `nth` of the pieces that end at `ends`.
#[inline(always)]
pub(super) fn range_of(ends: &[u32], nth: usize) -> std::ops::Range<usize> {
    nth.checked_sub(1).map_or(0, |previous| ends[previous] as usize)..ends[nth] as usize
}

/// Whether `ends` cut exactly `length` items into pieces.
pub(super) fn cuts(ends: &[u32], length: usize) -> bool {
    ends.is_sorted() && ends.last().map_or(0, |end| *end as usize) == length
}

#[derive(Default)]
pub(super) struct PartsBuilder {
    parts: Parts,
    /// Each part's number, with enough of its hash for the table to grow by.
    numbers: HashTable<(u32, u32)>,
    hasher: foldhash::fast::RandomState,
    /// For each part, the one that came after it last time. Instrumentation writes in a fixed order, so that is tried first.
    followers: Vec<u32>,
    previous: usize,
}

impl PartsBuilder {
    pub(super) fn with_capacity(parts: usize, bytes: usize) -> Self {
        Self {
            parts: Parts { bytes: Vec::with_capacity(bytes), ends: Vec::with_capacity(parts) },
            numbers: HashTable::with_capacity(parts),
            followers: Vec::with_capacity(parts),
            ..Self::default()
        }
    }

    /// The number of `part`. One that is new must pass `check`, so what repeats is checked once.
    #[inline(always)]
    pub(super) fn number<E>(&mut self, part: &[u8], check: impl FnOnce(&[u8]) -> Result<(), E>) -> Result<u32, E> {
        let number = match self.followers.get(self.previous) {
            Some(expected) if self.parts.get(*expected) == part => *expected,
            _ => self.look_up(part, check)?,
        };
        self.previous = number as usize;
        Ok(number)
    }

    #[inline(always)]
    fn look_up<E>(&mut self, part: &[u8], check: impl FnOnce(&[u8]) -> Result<(), E>) -> Result<u32, E> {
        let hash = self.hasher.hash_one(part) as u32;
        let number = match self.numbers.find(spread(hash), |(number, _)| self.parts.get(*number) == part) {
            Some((number, _)) => *number,
            None => check(part).map(|()| self.add(part, hash))?,
        };
        self.followers[self.previous] = number;
        Ok(number)
    }

    fn add(&mut self, part: &[u8], hash: u32) -> u32 {
        let number = self.parts.len() as u32;
        self.parts.bytes.extend_from_slice(part);
        self.parts.ends.push(self.parts.bytes.len() as u32);
        self.numbers.insert_unique(spread(hash), (number, hash), |(_, hash)| spread(*hash));
        // It has probably taken the place of the one that was expected.
        let follower = self.followers.get(self.previous).map_or(0, |expected| self.followers[*expected as usize]);
        self.followers.push(follower);
        number
    }

    pub(super) fn memory(&self) -> usize {
        self.parts.memory() + size_of_val(&*self.followers) + self.numbers.allocation_size()
    }

    pub(super) fn finish(self) -> Parts {
        self.parts
    }
}

/// The table uses both ends of a hash.
#[inline(always)]
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
