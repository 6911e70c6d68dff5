//! Writes typed JSON straight from checked protobuf.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::HashMap;

use crate::wire::{RawValue, bytes_field, key_and_value, number_field, repeated};

pub(crate) fn value(encoded: &[u8], out: &mut String) {
    // Writing to a `String` cannot fail.
    let _ = match RawValue::parse(encoded) {
        RawValue::Empty => write!(out, "null"),
        RawValue::Text(bytes) => return text(bytes, out),
        RawValue::Bool(flag) => write!(out, "{flag}"),
        RawValue::Int(int) => write!(out, "{int}"),
        RawValue::Double(double) if double.is_finite() => write!(out, "{double:?}"),
        RawValue::Double(double) => write!(out, r#"{{"double":"{double}"}}"#),
        RawValue::Bytes(bytes) => write!(out, r#"{{"bytes":"{}"}}"#, BASE64_STANDARD.encode(bytes)),
        RawValue::Array(values) => return array(repeated(values, 1), out, value),
        RawValue::Map(entries) => return Object::open(out).member("map", |out| map(entries, 1, out)).close(),
    };
}

pub(crate) fn resource(resource: &[u8], schema_url: &[u8], out: &mut String) {
    let entity = |entity: &[u8], out: &mut String| {
        Object::open(out)
            .text("schema_url", bytes_field(entity, 1))
            .text("type", bytes_field(entity, 2))
            .list("id_keys", repeated(entity, 3), text)
            .list("description_keys", repeated(entity, 4), text)
            .close();
    };
    Object::open(out)
        .attributes(resource, 1)
        .list("entity_refs", repeated(resource, 3), entity)
        .text("schema_url", schema_url)
        .close();
}

pub(crate) fn scope(scope: &[u8], schema_url: &[u8], out: &mut String) {
    Object::open(out)
        .text("name", bytes_field(scope, 1))
        .text("version", bytes_field(scope, 2))
        .attributes(scope, 3)
        .text("schema_url", schema_url)
        .close();
}

pub(crate) fn event_details(event: &[u8], out: &mut String) {
    Object::open(out).attributes(event, 3).close();
}

pub(crate) fn links(span: &[u8], out: &mut String) {
    array(repeated(span, 13), out, |link, out| {
        Object::open(out)
            .text("trace_id", hex::encode(bytes_field(link, 1)).as_bytes())
            .text("span_id", hex::encode(bytes_field(link, 2)).as_bytes())
            .text("trace_state", bytes_field(link, 3))
            .attributes(link, 4)
            .number("flags", number_field(link, 6))
            .close();
    });
}

pub(crate) fn dropped([attributes, events, links]: [u32; 3], out: &mut String) {
    Object::open(out).number("attributes", attributes).number("events", events).number("links", links).close();
}

fn text(bytes: &[u8], out: &mut String) {
    out.push_str(&serde_json::to_string(&String::from_utf8_lossy(bytes)).expect("any text is JSON"));
}

fn array<'a>(elements: impl Iterator<Item = &'a [u8]>, out: &mut String, write: impl Fn(&[u8], &mut String)) {
    out.push('[');
    for (index, element) in elements.enumerate() {
        if index > 0 {
            out.push(',');
        }
        write(element, out);
    }
    out.push(']');
}

/// Of a repeated key, the last value wins.
fn map(message: &[u8], field: u32, out: &mut String) {
    let entries =
        || repeated(message, field).map(key_and_value).map(|(key, value)| (String::from_utf8_lossy(key), value));
    let mut unwritten: HashMap<_, _> = entries().collect();
    let mut object = Object::open(out);
    for (key, _) in entries() {
        if let Some(encoded) = unwritten.remove(&key) {
            object = object.member(&key, |out| value(encoded, out));
        }
    }
    object.close();
}

struct Object<'a> {
    out: &'a mut String,
    is_empty: bool,
}

impl<'a> Object<'a> {
    fn open(out: &'a mut String) -> Self {
        out.push('{');
        Self { out, is_empty: true }
    }

    fn member(self, name: &str, write: impl FnOnce(&mut String)) -> Self {
        if !self.is_empty {
            self.out.push(',');
        }
        text(name.as_bytes(), self.out);
        self.out.push(':');
        write(self.out);
        Self { is_empty: false, ..self }
    }

    fn member_if(self, is_present: bool, name: &str, write: impl FnOnce(&mut String)) -> Self {
        if is_present { self.member(name, write) } else { self }
    }

    fn text(self, name: &str, bytes: &[u8]) -> Self {
        self.member_if(!bytes.is_empty(), name, |out| text(bytes, out))
    }

    fn number(self, name: &str, number: u32) -> Self {
        self.member_if(number != 0, name, |out| out.push_str(&number.to_string()))
    }

    fn list<'b>(
        self,
        name: &str,
        elements: impl Iterator<Item = &'b [u8]>,
        write: impl Fn(&[u8], &mut String),
    ) -> Self {
        let mut elements = elements.peekable();
        self.member_if(elements.peek().is_some(), name, |out| array(elements, out, write))
    }

    /// Every OTLP message counts its dropped attributes in the field after them.
    fn attributes(self, message: &[u8], field: u32) -> Self {
        self.member_if(repeated(message, field).next().is_some(), "attributes", |out| map(message, field, out))
            .number("dropped_attributes", number_field(message, field + 1))
    }

    fn close(self) {
        self.out.push('}');
    }
}
