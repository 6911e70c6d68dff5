//! Builds the three attribute maps, and notes the attributes that have a meaning on the way.

use std::borrow::Cow;
use std::mem::replace;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, MapArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use foldhash::HashMap;
use itertools::Itertools;

use super::derived::{Convention, Facts};
use super::dictionary::{Dictionary, copy_text, repaired, spread};
use super::distinct::{Distinct, Numbering};
use crate::request::Packed;
use crate::schema::SPANS;
use crate::typed_json::write;
use crate::wire::{RawValue, key_and_value};

/// A key with a value.
struct Attribute<'a> {
    key: u32,
    convention: Option<Convention>,
    value: RawValue<'a>,
    /// Which map it goes to, and the place of its value among that map's distinct ones.
    map: u8,
    code: u32,
}

/// The distinct keys and values.
#[derive(Default)]
struct Vocabulary<'a> {
    sample_rate_attribute: Option<&'a str>,
    /// By the key as repaired. Different bad bytes can give the same text, and a map must not hold a key twice.
    known_keys: HashMap<Cow<'a, str>, (u32, Option<Convention>)>,
    keys: Dictionary,
    /// For each key, the last call of [`AttributeColumns::append`] that had it.
    last_appends: Vec<u32>,
    strings: Dictionary,
    ints: Vec<i64>,
    others: Dictionary,
}

struct Entries {
    ends: Vec<i32>,
    keys: Vec<u32>,
    values: Vec<u32>,
}

pub(super) struct AttributeColumns<'a> {
    distinct: Distinct<'a, Attribute<'a>>,
    vocabulary: Vocabulary<'a>,
    /// Of strings, of integers, and of all else.
    maps: [Entries; 3],
    appends: u32,
}

impl<'a> Vocabulary<'a> {
    fn learn(&mut self, attribute: &'a [u8]) -> Attribute<'a> {
        let (key, encoded) = key_and_value(attribute);
        let (key, convention) = *self.known_keys.entry(repaired(key)).or_insert_with_key(|name| {
            self.last_appends.push(0);
            (self.keys.add(|out| out.push_str(name)), Convention::of(name, self.sample_rate_attribute))
        });
        let value = RawValue::parse(encoded);
        let (map, code) = match value {
            RawValue::Text(text) => (0, self.strings.add(|out| copy_text(text, out))),
            RawValue::Int(int) => {
                self.ints.push(int);
                (1, self.ints.len() as u32 - 1)
            }
            _ => (2, self.others.add(|out| write::value(encoded, out))),
        };
        Attribute { key, convention, value, map, code }
    }
}

impl<'a> AttributeColumns<'a> {
    pub(super) fn new(numbering: &'a mut Numbering, sample_rate_attribute: Option<&'a str>, rows: usize) -> Self {
        let vocabulary = Vocabulary { sample_rate_attribute, ..Vocabulary::default() };
        // About how many of each kind a span has.
        let maps = [10, 2, 0].map(|usual| Entries {
            ends: Vec::with_capacity(rows),
            keys: Vec::with_capacity(usual * rows),
            values: Vec::with_capacity(usual * rows),
        });
        Self { distinct: Distinct::new(numbering, rows), vocabulary, maps, appends: 0 }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, request: u32, spans: &'a Packed, span: usize, facts: &mut Facts<'a>) {
        if !self.append(request, spans, spans.attributes_of(span), facts) {
            self.append_last_of_each_key(request, spans, span, facts);
        }
        self.maps.iter_mut().for_each(|map| map.ends.push(map.keys.len() as i32));
    }

    /// False if a key came twice.
    #[inline(always)]
    fn append(&mut self, request: u32, spans: &'a Packed, parts: &[u32], facts: &mut Facts<'a>) -> bool {
        self.appends += 1;
        let mut are_distinct = true;
        for part in parts {
            let place = self.distinct.place(request, &spans.attribute_parts, *part, |part| self.vocabulary.learn(part));
            let attribute = &self.distinct.values[place as usize];
            are_distinct &=
                replace(&mut self.vocabulary.last_appends[attribute.key as usize], self.appends) != self.appends;
            let map = &mut self.maps[usize::from(attribute.map)];
            map.keys.push(attribute.key);
            map.values.push(attribute.code);
            if let Some(convention) = attribute.convention {
                facts.note(convention, attribute.value);
            }
        }
        are_distinct
    }

    /// Takes the row back, and writes it again as OTLP means it.
    #[cold]
    fn append_last_of_each_key(&mut self, request: u32, spans: &'a Packed, span: usize, facts: &mut Facts<'a>) {
        for map in &mut self.maps {
            let start = map.ends.last().map_or(0, |end| *end as usize);
            map.keys.truncate(start);
            map.values.truncate(start);
        }
        facts.clear();
        let key = |part: &u32| repaired(key_and_value(spans.attribute_parts.get(*part)).0);
        let mut parts: Vec<_> = spans.attributes_of(span).iter().copied().rev().unique_by(key).collect();
        parts.reverse();
        self.append(request, spans, &parts, facts);
    }

    pub(super) fn finish(self) -> [(&'static str, ArrayRef); 3] {
        let Vocabulary { keys, strings, ints, others, .. } = self.vocabulary;
        let (keys, ints): (_, ArrayRef) = (keys.finish(), Arc::new(Int64Array::from(ints)));
        let [of_strings, of_ints, of_others] = self.maps;
        [
            of_strings.finish("string_attributes", &keys, &strings.finish()),
            of_ints.finish("int_attributes", &keys, &ints),
            of_others.finish("json_attributes", &keys, &others.finish()),
        ]
    }
}

impl Entries {
    /// `keys` and `values` have a row for each distinct one.
    fn finish(self, name: &'static str, keys: &ArrayRef, values: &ArrayRef) -> (&'static str, ArrayRef) {
        let DataType::Map(entry, _) = SPANS.data_type(name) else { unreachable!("{name} is a map") };
        let members = vec![spread(keys, &self.keys.into()), spread(values, &self.values.into())];
        let entries = struct_of(entry.data_type(), members);
        (name, Arc::new(MapArray::new(entry.clone(), offsets(self.ends), entries, None, false)))
    }
}

pub(super) fn offsets(ends: Vec<i32>) -> OffsetBuffer<i32> {
    OffsetBuffer::new([0].into_iter().chain(ends).collect())
}

pub(super) fn struct_of(data_type: &DataType, members: Vec<ArrayRef>) -> StructArray {
    let DataType::Struct(fields) = data_type else { unreachable!("{data_type} is a struct") };
    StructArray::new(fields.clone(), members, None)
}
