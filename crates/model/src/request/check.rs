//! Walks each kind of part of a request to its leaves.

use super::{MAX_ORIGIN_BYTES, Rejection};
use crate::wire::{Fields, MAX_VALUE_DEPTH, Wire, WireError, short_pair, short_text};

#[derive(Default)]
pub(super) struct Checker {
    pub(super) saw_bad_text: bool,
}

pub(super) type Checked = Result<(), Rejection>;

/// Runs the arm that matches each field. A field that OTLP defines (numbers up to `$last`) and no arm matches has the wrong type.
macro_rules! check_fields {
    ($message:expr, $last:literal, { $($field:pat => $check:expr,)* }) => {{
        let mut fields = Fields($message);
        while let Some(field) = fields.try_next()? {
            match field {
                $($field => $check,)*
                (..=$last, _) => return Err(WireError::WrongType.into()),
                _ => {}
            }
        }
    }};
}

impl Checker {
    /// A `ResourceSpans` without its scopes.
    pub(super) fn resource(&mut self, part: &[u8]) -> Checked {
        self.origin(part, |this, resource| {
            check_fields!(resource, 3, {
                (1, Wire::Bytes(attribute)) => this.attribute(attribute)?,
                (2, Wire::Varint(_)) => {},
                (3, Wire::Bytes(entity)) => check_fields!(entity, 4, { (1..=4, Wire::Bytes(text)) => this.text(text), }),
            });
            Ok(())
        })
    }

    /// A `ScopeSpans` without its spans.
    pub(super) fn scope(&mut self, part: &[u8]) -> Checked {
        self.origin(part, |this, scope| {
            check_fields!(scope, 4, {
                (1 | 2, Wire::Bytes(text)) => this.text(text),
                (3, Wire::Bytes(attribute)) => this.attribute(attribute)?,
                (4, Wire::Varint(_)) => {},
            });
            Ok(())
        })
    }

    fn origin(&mut self, part: &[u8], check_header: fn(&mut Self, &[u8]) -> Checked) -> Checked {
        if part.len() > MAX_ORIGIN_BYTES {
            return Err(Rejection::OriginTooLarge);
        }
        check_fields!(part, 3, {
            (1, Wire::Bytes(header)) => check_header(self, header)?,
            (3, Wire::Bytes(schema_url)) => self.text(schema_url),
        });
        Ok(())
    }

    /// A `Span` without its ids, times, attributes and events.
    pub(super) fn outline(&mut self, part: &[u8]) -> Checked {
        check_fields!(part, 16, {
            (3 | 5, Wire::Bytes(text)) => self.text(text),
            (6 | 10 | 12 | 14, Wire::Varint(_)) | (16, Wire::Fixed32(_)) => {},
            (13, Wire::Bytes(link)) => self.link(link)?,
            (15, Wire::Bytes(status)) => check_fields!(status, 3, {
                (2, Wire::Bytes(message)) => self.text(message),
                (1 | 3, Wire::Varint(_)) => {},
            }),
        });
        Ok(())
    }

    /// An `Event` without its time.
    pub(super) fn event(&mut self, part: &[u8]) -> Checked {
        check_fields!(part, 4, {
            (2, Wire::Bytes(name)) => self.text(name),
            (3, Wire::Bytes(attribute)) => self.attribute(attribute)?,
            (4, Wire::Varint(_)) => {},
        });
        Ok(())
    }

    fn link(&mut self, link: &[u8]) -> Checked {
        check_fields!(link, 6, {
            (3, Wire::Bytes(trace_state)) => self.text(trace_state),
            (4, Wire::Bytes(attribute)) => self.attribute(attribute)?,
            (1 | 2, Wire::Bytes(_)) | (5, Wire::Varint(_)) | (6, Wire::Fixed32(_)) => {},
        });
        Ok(())
    }

    pub(super) fn attribute(&mut self, attribute: &[u8]) -> Checked {
        self.pair(attribute, 0)
    }

    #[inline(always)]
    fn pair(&mut self, attribute: &[u8], depth: usize) -> Checked {
        // In this form the tags and lengths are ASCII too, so one pass checks the key and the text.
        if short_pair(attribute).and_then(|(_, value)| short_text(value)).is_some() && is_ascii(attribute) {
            return Ok(());
        }
        check_fields!(attribute, 2, {
            (1, Wire::Bytes(key)) => self.text(key),
            (2, Wire::Bytes(value)) => self.value(value, depth)?,
        });
        Ok(())
    }

    #[inline(always)]
    fn value(&mut self, value: &[u8], depth: usize) -> Checked {
        check_fields!(value, 7, {
            (1, Wire::Bytes(text)) => self.text(text),
            (2 | 3, Wire::Varint(_)) | (4, Wire::Fixed64(_)) | (7, Wire::Bytes(_)) => {},
            (number @ (5 | 6), Wire::Bytes(members)) => self.nested(members, number == 6, depth + 1)?,
        });
        Ok(())
    }

    #[inline(never)]
    fn nested(&mut self, members: &[u8], is_map: bool, depth: usize) -> Checked {
        if depth > MAX_VALUE_DEPTH {
            return Err(Rejection::TooDeep);
        }
        check_fields!(members, 1, {
            (1, Wire::Bytes(member)) => if is_map { self.pair(member, depth)? } else { self.value(member, depth)? },
        });
        Ok(())
    }

    #[inline(always)]
    fn text(&mut self, text: &[u8]) {
        self.saw_bad_text |= !is_ascii(text) && str::from_utf8(text).is_err();
    }
}

/// The standard library's check is made for long text, and goes byte by byte through the end of a short one.
#[inline(always)]
fn is_ascii(text: &[u8]) -> bool {
    let Some(last) = text.last_chunk() else { return text.is_ascii() };
    let bits = text.as_chunks().0.iter().fold(u64::from_ne_bytes(*last), |bits, word| bits | u64::from_ne_bytes(*word));
    bits & u64::from_ne_bytes([0x80; 8]) == 0
}
