//! The columns that follow from a span's outline: all of it but its ids, times, attributes and events.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};

use super::dictionary::{copy_text, text_column};
use crate::otlp::{KINDS, STATUSES};
use crate::sampling;
use crate::typed_json::write;
use crate::wire::{Fields, Wire};

#[derive(Default)]
pub(super) struct Outline<'a> {
    pub(super) name: &'a [u8],
    pub(super) kind: i32,
    pub(super) status: i32,
    pub(super) status_message: Option<&'a [u8]>,
    trace_state: Option<&'a [u8]>,
    /// The sampling weight that the trace state gives.
    pub(super) weight: Option<f64>,
    flags: u32,
    /// How many attributes, events and links the sender dropped.
    dropped: [u32; 3],
    /// The whole outline, if it has any.
    links: Option<&'a [u8]>,
}

impl<'a> Outline<'a> {
    pub(super) fn parse(part: &'a [u8]) -> Self {
        let (mut outline, unless_empty) = (Self::default(), |text: &'a [u8]| Some(text).filter(|_| !text.is_empty()));
        for field in Fields(part) {
            match field {
                (3, Wire::Bytes(state)) => outline.trace_state = unless_empty(state),
                (5, Wire::Bytes(name)) => outline.name = name,
                (6, Wire::Varint(kind)) => outline.kind = kind as i32,
                (10, Wire::Varint(count)) => outline.dropped[0] = count as u32,
                (12, Wire::Varint(count)) => outline.dropped[1] = count as u32,
                (13, _) => outline.links = Some(part),
                (14, Wire::Varint(count)) => outline.dropped[2] = count as u32,
                (15, Wire::Bytes(status)) => Fields(status).for_each(|field| match field {
                    (2, Wire::Bytes(message)) => outline.status_message = unless_empty(message),
                    (3, Wire::Varint(code)) => outline.status = code as i32,
                    _ => {}
                }),
                (16, Wire::Fixed32(flags)) => outline.flags = flags,
                _ => {}
            }
        }
        Self { weight: outline.trace_state.and_then(sampling::weight), ..outline }
    }
}

/// A row for each of `outlines`.
pub(super) fn columns(outlines: &[Outline]) -> [(&'static str, ArrayRef); 8] {
    let each = || outlines.iter();
    let dropped = each().map(|outline| Some(outline.dropped).filter(|counts| *counts != [0; 3]));
    [
        ("name", text_column(each().map(|outline| Some(outline.name)), copy_text)),
        ("kind", text_column(each().map(|outline| Some(outline.kind)), |kind, out| out.push_str(&KINDS.name(kind)))),
        (
            "status",
            text_column(each().map(|outline| Some(outline.status)), |code, out| out.push_str(&STATUSES.name(code))),
        ),
        ("status_message", text_column(each().map(|outline| outline.status_message), copy_text)),
        ("trace_state", text_column(each().map(|outline| outline.trace_state), copy_text)),
        ("flags", Arc::new(Int64Array::from_iter_values(each().map(|outline| outline.flags.into())))),
        ("links", text_column(each().map(|outline| outline.links), write::links)),
        ("dropped", text_column(dropped, write::dropped)),
    ]
}
