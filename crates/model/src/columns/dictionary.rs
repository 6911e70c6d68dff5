//! Builders of dictionary-coded text columns, which work out each distinct text once.

use std::borrow::Cow;
use std::hash::Hash;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, DictionaryArray, Int32Array, NullBufferBuilder, StringArray, UInt32Array, new_null_array,
};
use arrow::buffer::OffsetBuffer;
use foldhash::HashMap;

/// Texts, numbered in the order that they were added.
pub(super) struct Dictionary {
    text: String,
    offsets: Vec<i32>,
}

impl Default for Dictionary {
    fn default() -> Self {
        Self { text: String::new(), offsets: vec![0] }
    }
}

impl Dictionary {
    pub(super) fn add(&mut self, write: impl FnOnce(&mut String)) -> u32 {
        write(&mut self.text);
        self.offsets.push(self.text.len() as i32);
        self.offsets.len() as u32 - 2
    }

    /// A column with a row for each text.
    pub(super) fn finish(self) -> ArrayRef {
        let codes = Int32Array::from_iter_values(0..self.offsets.len() as i32 - 1);
        self.coded_by(codes)
    }

    fn coded_by(self, codes: Int32Array) -> ArrayRef {
        let values = StringArray::new(OffsetBuffer::new(self.offsets.into()), self.text.into_bytes().into(), None);
        Arc::new(DictionaryArray::new(codes, Arc::new(values)))
    }
}

/// A text column whose values are made from sources of type `S`, usually bytes of a request.
/// Validating, escaping and normalising happen only for a source that has not been seen.
pub(super) struct TextColumn<S> {
    known: HashMap<S, i32>,
    dictionary: Dictionary,
    codes: Vec<i32>,
    /// Covers `codes` up to its last null.
    nulls: NullBufferBuilder,
    /// Rows at the end that are null and not yet in `codes`: most columns are null in most rows.
    pending_nulls: usize,
}

impl<S> Default for TextColumn<S> {
    fn default() -> Self {
        let (known, dictionary, codes) = Default::default();
        Self { known, dictionary, codes, nulls: NullBufferBuilder::new(0), pending_nulls: 0 }
    }
}

impl<S: Hash + Eq + Copy> TextColumn<S> {
    /// Appends the text that `write` makes from `source`, or a null.
    #[inline(always)]
    pub(super) fn push_with(&mut self, source: Option<S>, write: impl FnOnce(S, &mut String)) {
        let Some(source) = source else {
            self.pending_nulls += 1;
            return;
        };
        let code = *self.known.entry(source).or_insert_with(|| self.dictionary.add(|out| write(source, out)) as i32);
        if self.pending_nulls > 0 {
            self.write_nulls();
        }
        self.codes.push(code);
    }

    fn write_nulls(&mut self) {
        self.nulls.append_n_non_nulls(self.codes.len() - self.nulls.len());
        self.codes.resize(self.codes.len() + self.pending_nulls, 0);
        self.nulls.append_n_nulls(std::mem::take(&mut self.pending_nulls));
    }

    pub(super) fn finish(mut self) -> ArrayRef {
        if self.pending_nulls > 0 {
            self.write_nulls();
        }
        self.nulls.append_n_non_nulls(self.codes.len() - self.nulls.len());
        self.dictionary.coded_by(Int32Array::new(self.codes.into(), self.nulls.finish()))
    }
}

impl<'a> TextColumn<&'a [u8]> {
    #[inline(always)]
    pub(super) fn push(&mut self, text: Option<&'a [u8]>) {
        self.push_with(text, copy_text);
    }
}

pub(super) fn text_column<S: Hash + Eq + Copy>(
    sources: impl Iterator<Item = Option<S>>,
    write: impl Fn(S, &mut String),
) -> ArrayRef {
    let mut column = TextColumn::default();
    sources.for_each(|source| column.push_with(source, &write));
    column.finish()
}

/// A column that has, for each of `places`, that row of `distinct`.
pub(super) fn spread(distinct: &ArrayRef, places: &UInt32Array) -> ArrayRef {
    if distinct.null_count() == distinct.len() {
        return new_null_array(distinct.data_type(), places.len());
    }
    arrow::compute::take(distinct, places, None).expect("each place is that of a distinct row")
}

pub(super) fn copy_text(text: &[u8], out: &mut String) {
    out.push_str(&repaired(text));
}

/// Checking is several times quicker than repairing, even where there is nothing to repair.
pub(super) fn repaired(text: &[u8]) -> Cow<'_, str> {
    str::from_utf8(text).map_or_else(|_| String::from_utf8_lossy(text), Cow::from)
}
