//! Damages valid inputs at random. Nothing may panic, and whatever is accepted must survive every later step.

use prost::Message;
use rand::prelude::*;
use spanlake_model::columns::SortedSpans;
use spanlake_model::compression::Compression;
use spanlake_model::otlp::*;
use spanlake_model::request::{Packed, Request};
use spanlake_model::trace_file::{Record, Regrouper, TraceFile};
use spanlake_model::{RecordReader, TimeRange, normalise, otlp_json, records_to_otlp};

use crate::samples::{framed, gzip, request, span, spans_of, text, zstd};

/// Pieces that mean something to one decoder or another.
const FRAGMENTS: [&[u8]; 24] = [
    b"\"",
    b"'",
    b"\\",
    b"{",
    b"}",
    b"[",
    b"]",
    b"(",
    b")",
    b",",
    b":",
    b"null",
    b"-1",
    b"1e999",
    br"\ud83d",
    b"/*",
    b"$a$",
    b"q'",
    b"\0",
    b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
    b"\x0a\x00",
    b"\x2a\x02",
    b"\xe2\x82\xac",
    b"\n",
];

/// Set `SPANLAKE_FUZZ_ROUNDS` for a longer run.
fn for_each_mutant(original: &[u8], check: impl Fn(Vec<u8>)) {
    let rounds = std::env::var("SPANLAKE_FUZZ_ROUNDS").map_or(1000, |rounds| rounds.parse().unwrap());
    let mut random = SmallRng::seed_from_u64(original.len() as u64);
    for _ in 0..rounds {
        let mut bytes = original.to_vec();
        for _ in 0..random.random_range(1..=3) {
            let at = random.random_range(0..bytes.len().max(1));
            let end = bytes.len().min(at + random.random_range(1..20));
            let fragment = FRAGMENTS.choose(&mut random).unwrap().iter().copied();
            match random.random_range(0..10) {
                _ if bytes.is_empty() => {}
                0..3 => bytes[at] ^= 1 << random.random_range(0..8),
                3 | 4 => bytes[at] = random.random(),
                5 => bytes[at..].iter_mut().zip(fragment).for_each(|(byte, new)| *byte = new),
                6 => drop(bytes.splice(at..at, fragment)),
                7 => drop(bytes.drain(at..end)),
                8 => drop(bytes.splice(at..at, original[at.min(original.len())..end.min(original.len())].to_vec())),
                _ => bytes.truncate(at),
            }
        }
        check(bytes);
    }
}

fn sample() -> TracesData {
    let list = Value::ArrayValue(ArrayValue { values: vec![AnyValue { value: Some(Value::DoubleValue(0.5)) }] });
    let attributes = vec![
        key_value("db.system", text("mysql")),
        key_value("db.statement", text("SELECT 'é' IN (1, 2)")),
        key_value("http.method", text("GET")),
        key_value("url.path", text("/orders/41")),
        key_value("http.status_code", Value::IntValue(503)),
        key_value("map", Value::KvlistValue(KeyValueList { values: vec![key_value("list", list)] })),
        key_value("raw", Value::BytesValue(vec![0, 0xff])),
    ];
    let exception = vec![key_value("exception.message", text("job 17 failed"))];
    let rich = Span {
        kind: 2,
        trace_state: "ot=th:c".into(),
        attributes,
        events: vec![Event { name: "exception".into(), attributes: exception, ..Event::default() }],
        links: vec![Link { trace_id: vec![1; 16], span_id: vec![2; 8], ..Link::default() }],
        status: Some(Status { code: 2, message: "failed".into() }),
        ..span(1)
    };
    request(vec![rich, Span { parent_span_id: vec![1; 8], ..span(2) }])
}

/// Takes accepted spans to columns, back to OTLP, to JSON and to protobuf again, and counts them on the way.
fn store_and_read(request: &Request) {
    let accepted = request.spans.len();
    let batch = SortedSpans::new([&request.spans], TimeRange::ALL).decode(0..accepted, None);
    let json = otlp_json::encode(&records_to_otlp(RecordReader::default().read(&batch).unwrap()));
    let protobuf = otlp_json::decode(&json).unwrap().protobuf;
    assert_eq!(spans_of(TracesData::decode(&*protobuf).unwrap()).len(), accepted);
}

#[test]
fn protobuf() {
    for_each_mutant(&sample().encode_to_vec(), |bytes| {
        let reference = TracesData::decode(&*bytes).map(spans_of);
        let Ok(request) = Request::scan(bytes.into(), TimeRange::ALL) else { return };
        if let Ok(spans) = reference {
            assert_eq!(request.receipt.accepted + request.receipt.rejected, spans.len() as u64);
        }
        store_and_read(&request);
    });
}

#[test]
fn packed_spans() {
    let packed = Request::scan(sample().encode_to_vec().into(), TimeRange::ALL).unwrap().spans;
    let mut written = Vec::new();
    packed.write_numbers(&mut written);
    packed.write_parts(&mut written);
    assert_eq!(Packed::read(&written).as_ref(), Some(&packed));
    for_each_mutant(&written, |bytes| {
        let Some(packed) = Packed::read(&bytes) else { return };
        let mut spans = SortedSpans::new([&packed], TimeRange::ALL);
        let rows = spans.services_and_sizes().count();
        assert_eq!(spans.decode(0..rows, None).num_rows(), rows);
    });
}

#[test]
fn json() {
    for_each_mutant(&otlp_json::encode(&sample().resource_spans), |bytes| {
        let Ok(transcoded) = otlp_json::decode(&bytes) else { return };
        TracesData::decode(&*transcoded.protobuf).expect("the result is always valid protobuf");
        store_and_read(&Request::scan(transcoded.protobuf.into(), TimeRange::ALL).unwrap());
    });
}

#[test]
fn compressed_bodies() {
    let plain = sample().encode_to_vec();
    for_each_mutant(&gzip(&plain), |bytes| {
        // gzip has a checksum, so damage never gives other content.
        assert!(
            Compression::Gzip.decompress(bytes.into(), 1000).ok().is_none_or(|body| body.is_empty() || body == plain)
        );
    });
    for_each_mutant(&zstd(&plain), |bytes| {
        assert!(Compression::Zstd.decompress(bytes.into(), 1000).ok().is_none_or(|body| body.len() <= 1000));
    });
}

#[test]
fn trace_files() {
    let (protobuf, json) = (sample().encode_to_vec(), otlp_json::encode(&sample().resource_spans));
    let frames = [framed(&protobuf), framed(&zstd(&json))].concat();
    for file in [protobuf.repeat(2), [&json[..], &json].join(&b'\n'), frames, crate::trace_file::JAEGER.into()] {
        for_each_mutant(&file, |bytes| {
            for record in TraceFile::open(&*bytes).into_iter().flatten() {
                let Ok(Record::Traces { protobuf, .. }) = record else { continue };
                let request = Request::scan(protobuf, TimeRange::ALL).expect("a record is always a readable request");
                let mut regrouper = Regrouper::new(1);
                let bodies = regrouper.push(&request).into_iter().chain(regrouper.drain());
                let spans = bodies.map(|body| Request::scan(body.into(), TimeRange::ALL).unwrap().spans.len());
                assert_eq!(spans.sum::<usize>(), request.spans.len());
            }
        });
    }
}

#[test]
fn normalisers() {
    for original in [
        r#"INSERT INTO "t" VALUES (-1.5e-3, E'a\'', q'[x]', $m$é$m$), (%(a)s, :b) /* c */ WHERE [d] IN ((1), (2))"#,
        r#"db.users.find({"a": [{b: /c/}, {b: 'é'}], "find": "x"}).limit(5)"#,
        "https://shop.example/v1/ann@shop.example/0b9c1c1e-7a3f-4c58-9d0e-5b6f7a8c9d0e.json;é?x -1.5s\nGET é",
    ] {
        for_each_mutant(original.as_bytes(), |bytes| {
            let (text, mut out) = (String::from_utf8_lossy(&bytes), String::new());
            normalise::route(&text, &mut out);
            normalise::error_message(&text, &mut out);
            assert!(out.len() <= normalise::MAX_ROUTE_BYTES + normalise::MAX_ERROR_MESSAGE_BYTES);
            for system in crate::normalise::SYSTEMS {
                out.clear();
                normalise::statement(system, &text, &mut out);
                assert!(out.len() <= normalise::MAX_STATEMENT_BYTES);
            }
        });
    }
}
