//! Numbers the distinct parts that the spans of one row group refer to, across all their requests.

use foldhash::{HashMap, HashMapExt};

use crate::request::Parts;

/// What lasts from one row group to the next, for one kind of part.
pub(super) struct Numbering {
    /// Where each request's slots begin.
    first_slots: Vec<usize>,
    /// For each part of each request, the number that it was last given. Numbers only rise, so those of earlier row
    /// groups are known to be stale, and nothing has to be cleared.
    slots: Vec<u32>,
    next_number: u32,
}

impl Numbering {
    pub(super) fn new<'a>(of_requests: impl Iterator<Item = &'a Parts>) -> Self {
        let mut slots = 0;
        let claim = |parts: &Parts| {
            slots += parts.len();
            slots - parts.len()
        };
        let first_slots = of_requests.map(claim).collect();
        Self { first_slots, slots: vec![0; slots], next_number: 1 }
    }
}

/// One row group's parts of one kind, and what has been worked out from each.
pub(super) struct Distinct<'a, T> {
    numbering: &'a mut Numbering,
    first_number: u32,
    known: HashMap<&'a [u8], u32>,
    pub(super) values: Vec<T>,
}

impl<'a, T> Distinct<'a, T> {
    pub(super) fn new(numbering: &'a mut Numbering, expected: usize) -> Self {
        let (known, values) = (HashMap::with_capacity(expected), Vec::with_capacity(expected));
        Self { first_number: numbering.next_number, numbering, known, values }
    }

    /// The place in `values` of a request's `part`. Its bytes are hashed only the first time that request refers to it.
    #[inline(always)]
    pub(super) fn place(
        &mut self,
        request: u32,
        parts: &'a Parts,
        part: u32,
        work_out: impl FnOnce(&'a [u8]) -> T,
    ) -> u32 {
        let slot = self.numbering.first_slots[request as usize] + part as usize;
        if self.numbering.slots[slot] < self.first_number {
            self.numbering.slots[slot] = self.number_of(parts.get(part), work_out);
        }
        self.numbering.slots[slot] - self.first_number
    }

    #[inline(never)]
    fn number_of(&mut self, part: &'a [u8], work_out: impl FnOnce(&'a [u8]) -> T) -> u32 {
        *self.known.entry(part).or_insert_with(|| {
            self.values.push(work_out(part));
            self.numbering.next_number += 1;
            self.numbering.next_number - 1
        })
    }
}
