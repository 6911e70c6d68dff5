//! Writes protobuf front to back, without knowing a message's length ahead.

use prost::encoding::{WireType, encode_varint, encoded_len_varint};

#[inline(always)]
pub(crate) fn put_varint(field: u32, value: u64, out: &mut Vec<u8>) {
    tag(field, WireType::Varint, out);
    varint(value, out);
}

#[inline(always)]
pub(crate) fn put_fixed32(field: u32, value: u32, out: &mut Vec<u8>) {
    tag(field, WireType::ThirtyTwoBit, out);
    out.extend_from_slice(&value.to_le_bytes());
}

#[inline(always)]
pub(crate) fn put_fixed64(field: u32, value: u64, out: &mut Vec<u8>) {
    tag(field, WireType::SixtyFourBit, out);
    out.extend_from_slice(&value.to_le_bytes());
}

#[inline(always)]
pub(crate) fn put_bytes(field: u32, value: &[u8], out: &mut Vec<u8>) {
    tag(field, WireType::LengthDelimited, out);
    varint(value.len() as u64, out);
    out.extend_from_slice(value);
}

/// A packed field of numbers that have a fixed size. It compiles to one copy, where prost makes a call for each.
pub(crate) fn put_packed<T: Copy, const SIZE: usize>(
    field: u32,
    values: &[T],
    to_bytes: impl Fn(T) -> [u8; SIZE],
    out: &mut Vec<u8>,
) {
    tag(field, WireType::LengthDelimited, out);
    varint(size_of_val(values) as u64, out);
    out.extend(values.iter().copied().flat_map(to_bytes));
}

/// Starts a field of unknown length, betting that the length fits one byte. Returns where its content starts.
#[inline(always)]
pub(crate) fn open(field: u32, out: &mut Vec<u8>) -> usize {
    put_bytes(field, &[], out);
    out.len()
}

/// Fills in the length of the field whose content runs from `start` to the end.
#[inline(always)]
pub(crate) fn close(start: usize, out: &mut Vec<u8>) {
    match out.len() - start {
        len @ ..0x80 => out[start - 1] = len as u8,
        len => widen(start, len, out),
    }
}

fn widen(start: usize, len: usize, out: &mut Vec<u8>) {
    let extra = encoded_len_varint(len as u64) - 1;
    out.resize(out.len() + extra, 0);
    out.copy_within(start..start + len, start + extra);
    encode_varint(len as u64, &mut &mut out[start - 1..]);
}

#[inline(always)]
fn tag(field: u32, wire_type: WireType, out: &mut Vec<u8>) {
    varint((field << 3 | wire_type as u32).into(), out);
}

#[inline(always)]
fn varint(value: u64, out: &mut Vec<u8>) {
    if value < 0x80 { out.push(value as u8) } else { encode_varint(value, out) }
}
