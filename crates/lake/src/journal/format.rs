//! The bytes of a journal object.
//!
//! `SLJ`, a version byte, records, and a CRC-32 of all that. A record is the tenant's name behind one length byte, and
//! a [`Packed`] as protobuf in two halves, each behind four length bytes: its numbers as they are, and its parts as an
//! LZ4 block that starts with its decompressed length. Lengths are little-endian.

use bytes::{Buf, BufMut, Bytes};
use spanlake_model::request::Packed;

use crate::{Error, Result, TenantName};

const MAGIC: &[u8] = b"SLJ";
const VERSION: u8 = 1;

/// One request as it is stored. Equal requests of one tenant give equal bytes.
pub(super) fn encode_record(tenant: &TenantName, spans: &Packed) -> Vec<u8> {
    let (name, mut half) = (tenant.as_str().as_bytes(), Vec::with_capacity(spans.memory()));
    spans.write_parts(&mut half);
    let parts = lz4_flex::block::compress_prepend_size(&half);
    half.clear();
    spans.write_numbers(&mut half);
    let length = |half: &[u8]| (half.len() as u32).to_le_bytes();
    [&[name.len() as u8], name, &length(&half), &half, &length(&parts), &parts].concat()
}

pub(super) fn encode(records: &[Vec<u8>]) -> Bytes {
    let mut bytes = Vec::with_capacity(records.iter().map(Vec::len).sum::<usize>() + 8);
    bytes.put_slice(MAGIC);
    bytes.put_u8(VERSION);
    records.iter().for_each(|record| bytes.put_slice(record));
    bytes.put_u32_le(crc32fast::hash(&bytes));
    bytes.into()
}

pub(super) fn decode(key: &str, object: &[u8]) -> Result<Vec<(TenantName, Packed)>> {
    let version =
        object.strip_prefix(MAGIC).and_then(<[u8]>::first).ok_or_else(|| Error::damaged(key, "it is not a journal"))?;
    Error::check_version(key, (*version).into(), VERSION.into())?;
    let checked = object.split_last_chunk().filter(|(body, crc)| crc32fast::hash(body) == u32::from_le_bytes(**crc));
    let body = checked.and_then(|(body, _)| body.get(MAGIC.len() + 1..));
    let mut rest = body.ok_or_else(|| Error::damaged(key, "its checksum does not match"))?;
    let mut records = Vec::new();
    while !rest.is_empty() {
        records.push(decode_record(&mut rest).ok_or_else(|| Error::damaged(key, "a record is malformed"))?);
    }
    Ok(records)
}

fn decode_record(rest: &mut &[u8]) -> Option<(TenantName, Packed)> {
    let name_length = usize::from(rest.try_get_u8().ok()?);
    let tenant = str::from_utf8(rest.split_off(..name_length)?).ok()?.parse().ok()?;
    let mut half = || rest.try_get_u32_le().ok().and_then(|length| rest.split_off(..length as usize));
    let (numbers, parts) = (half()?, lz4_flex::block::decompress_size_prepended(half()?).ok()?);
    Some((tenant, Packed::read(&[numbers, &parts].concat())?))
}
