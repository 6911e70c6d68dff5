//! Borrowed views of OTLP's protobuf messages.
//!
//! [`Fields`] reports malformed input. Everything else here is for bytes that [`crate::request`] has
//! already checked, and simply stops where they end.

/// How deep arrays and maps may nest inside an attribute value.
pub const MAX_VALUE_DEPTH: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WireError {
    #[error("the protobuf message is cut off")]
    Truncated,
    #[error("the bytes are not protobuf: a field has an impossible tag")]
    BadTag,
    #[error("a protobuf field has another type than OTLP gives it")]
    WrongType,
}

/// The payload of one protobuf field.
#[derive(Clone, Copy, Debug)]
pub enum Wire<'a> {
    Varint(u64),
    Fixed64(u64),
    Fixed32(u32),
    Bytes(&'a [u8]),
}

/// A field's number and its payload.
pub type Field<'a> = (u32, Wire<'a>);

/// The fields of one message.
#[derive(Clone)]
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    /// The next field, or `None` at the end.
    #[inline(always)]
    pub fn try_next(&mut self) -> Result<Option<Field<'a>>, WireError> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let tag = u32::try_from(self.varint()?).ok().filter(|tag| *tag >= 8).ok_or(WireError::BadTag)?;
        let payload = match tag & 7 {
            2 => {
                let length = self.varint()? as usize;
                Wire::Bytes(self.0.split_off(..length).ok_or(WireError::Truncated)?)
            }
            0 => Wire::Varint(self.varint()?),
            1 => Wire::Fixed64(u64::from_le_bytes(self.fixed()?)),
            5 => Wire::Fixed32(u32::from_le_bytes(self.fixed()?)),
            _ => return Err(WireError::BadTag),
        };
        Ok(Some((tag >> 3, payload)))
    }

    /// The next field, and its bytes from the tag on.
    #[inline(always)]
    pub(crate) fn try_next_encoded(&mut self) -> Result<Option<(Field<'a>, &'a [u8])>, WireError> {
        let before = self.0;
        Ok(self.try_next()?.map(|field| (field, &before[..before.len() - self.0.len()])))
    }

    /// The next field if it is the string or message numbered `field`, which is below 16, and is under 128 bytes long.
    /// For a field that is expected, this is several times quicker than [`Self::try_next`].
    #[inline(always)]
    pub(crate) fn next_if_short(&mut self, field: u8) -> Option<&'a [u8]> {
        let [tag, length @ ..0x80, rest @ ..] = self.0 else { return None };
        let (payload, rest) = rest.split_at_checked(usize::from(*length)).filter(|_| *tag == field << 3 | 2)?;
        self.0 = rest;
        Some(payload)
    }

    /// Likewise for a field of 64 fixed bits.
    #[inline(always)]
    pub(crate) fn next_if_fixed(&mut self, field: u8) -> Option<u64> {
        let ([_, bits @ ..], rest) = self.0.split_first_chunk::<9>().filter(|([tag, ..], _)| *tag == field << 3 | 1)?;
        self.0 = rest;
        Some(u64::from_le_bytes(*bits))
    }

    #[inline(always)]
    fn fixed<const N: usize>(&mut self) -> Result<[u8; N], WireError> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(WireError::Truncated)?;
        self.0 = rest;
        Ok(*bytes)
    }

    #[inline(always)]
    fn varint(&mut self) -> Result<u64, WireError> {
        let (value, rest) = match self.0 {
            [only @ ..0x80, rest @ ..] => (u64::from(*only), rest),
            [low, high @ ..0x80, rest @ ..] => (u64::from(low & 0x7f) | u64::from(*high) << 7, rest),
            _ => return self.long_varint(),
        };
        self.0 = rest;
        Ok(value)
    }

    #[inline]
    fn long_varint(&mut self) -> Result<u64, WireError> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.0.split_off_first().ok_or(WireError::Truncated)?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(WireError::BadTag)
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = Field<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.try_next().ok().flatten()
    }
}

/// Every occurrence of a string or message field.
pub(crate) fn repeated(message: &[u8], field: u32) -> impl Iterator<Item = &[u8]> {
    Fields(message).filter_map(move |found| match found {
        (number, Wire::Bytes(bytes)) if number == field => Some(bytes),
        _ => None,
    })
}

/// A string or message field, empty where absent.
pub(crate) fn bytes_field(message: &[u8], field: u32) -> &[u8] {
    repeated(message, field).last().unwrap_or_default()
}

/// A 32-bit number field, zero where absent.
pub(crate) fn number_field(message: &[u8], field: u32) -> u32 {
    Fields(message).fold(0, |last, found| match found {
        (number, Wire::Varint(value)) if number == field => value as u32,
        (number, Wire::Fixed32(value)) if number == field => value,
        _ => last,
    })
}

/// An `AnyValue`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum RawValue<'a> {
    #[default]
    Empty,
    Text(&'a [u8]),
    Bool(bool),
    Int(i64),
    Double(f64),
    Array(&'a [u8]),
    Map(&'a [u8]),
    Bytes(&'a [u8]),
}

impl<'a> RawValue<'a> {
    #[inline(always)]
    pub(crate) fn parse(message: &'a [u8]) -> Self {
        short_text(message).map_or_else(|| Self::parse_fields(message), Self::Text)
    }

    fn parse_fields(message: &'a [u8]) -> Self {
        Fields(message).fold(Self::Empty, |last, field| match field {
            (1, Wire::Bytes(text)) => Self::Text(text),
            (2, Wire::Varint(flag)) => Self::Bool(flag != 0),
            (3, Wire::Varint(int)) => Self::Int(int as i64),
            (4, Wire::Fixed64(bits)) => Self::Double(f64::from_bits(bits)),
            (5, Wire::Bytes(array)) => Self::Array(array),
            (6, Wire::Bytes(map)) => Self::Map(map),
            (7, Wire::Bytes(bytes)) => Self::Bytes(bytes),
            _ => last,
        })
    }

    /// The value, if it is a string with something in it.
    pub(crate) fn text(self) -> Option<&'a [u8]> {
        match self {
            Self::Text(text) if !text.is_empty() => Some(text),
            _ => None,
        }
    }
}

/// A `KeyValue`, as its key and its still encoded value.
#[inline(always)]
pub(crate) fn key_and_value(message: &[u8]) -> (&[u8], &[u8]) {
    short_pair(message).unwrap_or_else(|| (bytes_field(message, 1), bytes_field(message, 2)))
}

/// The key and value of a `KeyValue` in the form that nearly all have: both, in order, each under 128 bytes.
#[inline(always)]
pub(crate) fn short_pair(message: &[u8]) -> Option<(&[u8], &[u8])> {
    let [0x0a, key_length @ ..0x80, rest @ ..] = message else { return None };
    match rest.split_at_checked(usize::from(*key_length))? {
        (key, [0x12, length @ ..0x80, value @ ..]) if value.len() == usize::from(*length) => Some((key, value)),
        _ => None,
    }
}

/// The text of an `AnyValue` that is a string of under 128 bytes.
#[inline(always)]
pub(crate) fn short_text(value: &[u8]) -> Option<&[u8]> {
    match value {
        [0x0a, length @ ..0x80, text @ ..] if text.len() == usize::from(*length) => Some(text),
        _ => None,
    }
}

/// The string value of `key` among the attributes that `message` holds in `field`.
pub(crate) fn text_attribute<'a>(message: &'a [u8], field: u32, key: &str) -> Option<&'a [u8]> {
    let (_, value) =
        repeated(message, field).map(key_and_value).filter(|(found, _)| *found == key.as_bytes()).last()?;
    RawValue::parse(value).text()
}
