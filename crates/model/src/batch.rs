//! Typed access to the columns of a record batch that follows one of the tables.
//!
//! A file is checked against its table when it is opened, so a wrong name or type here is a bug, and panics.

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, BinaryArray, DictionaryArray, Float64Array, Int32Array, Int64Array,
    RecordBatch, StringArray, make_array,
};
use arrow::datatypes::{DataType, Int32Type};
use arrow_select::dictionary::garbage_collect_dictionary;

use crate::TraceId;

/// A dictionary-coded text column.
#[derive(Clone, Copy)]
pub struct Texts<'a> {
    pub codes: &'a Int32Array,
    /// May hold values that no row uses, and the same value twice.
    pub values: &'a StringArray,
}

impl<'a> Texts<'a> {
    pub fn new(array: &'a dyn Array) -> Self {
        let dictionary = array.as_dictionary::<Int32Type>();
        Self { codes: dictionary.keys(), values: dictionary.values().as_string() }
    }

    #[inline]
    pub fn code(&self, row: usize) -> Option<usize> {
        self.codes.is_valid(row).then(|| self.codes.value(row) as usize)
    }

    #[inline]
    pub fn get(&self, row: usize) -> Option<&'a str> {
        self.code(row).map(|code| self.values.value(code))
    }

    /// The text of `row`, empty for a null.
    #[inline]
    pub fn at(&self, row: usize) -> &'a str {
        self.get(row).unwrap_or_default()
    }
}

/// A map or a list of structs: which entries belong to each row, and the entries' members.
#[derive(Clone, Copy)]
pub struct Entries<'a> {
    offsets: &'a [i32],
    pub members: &'a [ArrayRef],
}

impl<'a> Entries<'a> {
    pub fn new(array: &'a dyn Array) -> Self {
        match array.as_map_opt() {
            Some(map) => Self { offsets: map.value_offsets(), members: map.entries().columns() },
            None => {
                let list = array.as_list();
                Self { offsets: list.value_offsets(), members: list.values().as_struct().columns() }
            }
        }
    }

    #[inline]
    pub fn of_row(&self, row: usize) -> std::ops::Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// The entries of all rows. In a slice of an array, that is not all there are.
    pub fn all(&self) -> std::ops::Range<usize> {
        self.offsets[0] as usize..self.offsets[self.offsets.len() - 1] as usize
    }

    pub fn texts(&self, member: usize) -> Texts<'a> {
        Texts::new(&self.members[member])
    }

    pub fn ints(&self, member: usize) -> &'a Int64Array {
        self.members[member].as_primitive()
    }
}

/// The `trace_id` column.
#[derive(Clone, Copy)]
pub struct TraceIds<'a>(pub &'a BinaryArray);

impl TraceIds<'_> {
    #[inline]
    pub fn at(&self, row: usize) -> TraceId {
        TraceId(self.0.value(row).try_into().expect("stored trace ids have 16 bytes"))
    }
}

pub trait Columns {
    fn array(&self, name: &str) -> &ArrayRef;

    fn texts(&self, name: &str) -> Texts<'_> {
        Texts::new(self.array(name))
    }

    fn ints(&self, name: &str) -> &Int64Array {
        self.array(name).as_primitive()
    }

    fn doubles(&self, name: &str) -> &Float64Array {
        self.array(name).as_primitive()
    }

    fn entries(&self, name: &str) -> Entries<'_> {
        Entries::new(self.array(name))
    }

    fn trace_ids(&self) -> TraceIds<'_> {
        TraceIds(self.array("trace_id").as_binary())
    }
}

impl Columns for RecordBatch {
    fn array(&self, name: &str) -> &ArrayRef {
        &self[name]
    }
}

/// The same rows, with only the texts that they use in their dictionaries.
pub fn without_unused_texts(batch: &RecordBatch) -> RecordBatch {
    const SAME_ROWS: &str = "only dictionaries have changed";
    fn trim(data: ArrayData) -> ArrayData {
        if let DataType::Dictionary(..) = data.data_type() {
            return garbage_collect_dictionary(&DictionaryArray::<Int32Type>::from(data)).expect(SAME_ROWS).into();
        }
        let children = data.child_data().iter().cloned().map(trim).collect();
        data.into_builder().child_data(children).build().expect(SAME_ROWS)
    }
    let columns = batch.columns().iter().map(|column| make_array(trim(column.to_data())));
    RecordBatch::try_new(batch.schema(), columns.collect()).expect(SAME_ROWS)
}

/// A row of a column of coded text or of booleans, as the text that filters and groups see.
pub fn text_at(column: &dyn Array, row: usize) -> Option<&str> {
    match column.as_boolean_opt() {
        Some(flags) => Some(if flags.value(row) { "true" } else { "false" }),
        None => Texts::new(column).get(row),
    }
}

/// The value of `row`, unless it is null.
#[inline]
pub fn optional<A: arrow::array::ArrayAccessor>(array: A, row: usize) -> Option<A::Item> {
    array.is_valid(row).then(|| array.value(row))
}
