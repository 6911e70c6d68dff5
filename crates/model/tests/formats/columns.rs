//! The borrowing decoder against opentelemetry-proto's own: what goes into the columns comes out of them.

use proptest::prelude::*;
use prost::Message;
use spanlake_model::batch::{Columns, optional};
use spanlake_model::columns::SortedSpans;
use spanlake_model::otlp::*;
use spanlake_model::request::Request;
use spanlake_model::{RecordReader, TimeRange, records_to_otlp, sampling};

use crate::samples::{any_request, request, span, text};

fn columns_of(data: &TracesData, sample_rate_attribute: Option<&str>) -> arrow::array::RecordBatch {
    let request = Request::scan(data.encode_to_vec().into(), TimeRange::ALL).unwrap();
    assert_eq!(request.receipt.rejected, 0);
    let mut spans = SortedSpans::new([&request.spans], TimeRange::ALL);
    let rows = spans.services_and_sizes().count();
    spans.decode(0..rows, sample_rate_attribute)
}

/// Attributes are a map in which the last value wins, and an absent value equals an empty one.
fn canonical_attributes(attributes: &mut Vec<KeyValue>) {
    attributes.reverse();
    attributes.sort_by(|a, b| a.key.cmp(&b.key));
    attributes.dedup_by(|a, b| a.key == b.key);
    attributes.iter_mut().for_each(|attribute| canonical_value(attribute.value.get_or_insert_default()));
}

fn canonical_value(value: &mut AnyValue) {
    match &mut value.value {
        Some(Value::ArrayValue(array)) => array.values.iter_mut().for_each(canonical_value),
        Some(Value::KvlistValue(map)) => canonical_attributes(&mut map.values),
        _ => {}
    }
}

/// Each span with its resource and scope, as text, because NaN does not equal itself.
fn canonical(resources: Vec<ResourceSpans>) -> Vec<String> {
    let mut spans = Vec::new();
    for ResourceSpans { resource, scope_spans, schema_url } in resources {
        let mut resource = (resource.unwrap_or_default(), schema_url);
        canonical_attributes(&mut resource.0.attributes);
        for ScopeSpans { scope, spans: own, schema_url } in scope_spans {
            let mut scope = (scope.unwrap_or_default(), schema_url);
            canonical_attributes(&mut scope.0.attributes);
            for mut span in own {
                span.status.get_or_insert_default();
                canonical_attributes(&mut span.attributes);
                span.events.iter_mut().for_each(|event| canonical_attributes(&mut event.attributes));
                span.links.iter_mut().for_each(|link| canonical_attributes(&mut link.attributes));
                spans.push(format!("{span:?} {scope:?} {resource:?}"));
            }
        }
    }
    spans.sort();
    spans
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn every_field_reads_back_as_prost_decodes_it(data in any_request()) {
        let expected = TracesData::decode(data.encode_to_vec().as_slice()).unwrap();
        let records = RecordReader::default().read(&columns_of(&data, None)).unwrap();
        prop_assert_eq!(canonical(records_to_otlp(records)), canonical(expected.resource_spans));
    }
}

#[test]
fn spans_are_sorted_and_each_identity_is_kept_once() {
    let at = |id, start: u64, kind| Span { start_time_unix_nano: start, kind, ..span(id) };
    let batch = columns_of(&request(vec![at(2, 9, 2), at(1, 9, 2), at(3, 5, 2), at(1, 9, 3), at(2, 9, 2)]), None);
    let rows: Vec<_> = (0..batch.num_rows())
        .map(|row| (batch.ints("span_id").value(row) & 0xff, batch.texts("kind").at(row)))
        .collect();
    assert_eq!(rows, [(3, "server"), (1, "client"), (1, "server"), (2, "server")]);
}

#[test]
fn the_new_convention_wins_in_either_order() {
    let (old, new) = (key_value("http.method", text("GET")), key_value("http.request.method", text("PUT")));
    let with = |id, attributes| Span { attributes, ..span(id) };
    let batch = columns_of(
        &request(vec![with(1, vec![old.clone(), new.clone()]), with(2, vec![new, old.clone()]), with(3, vec![old])]),
        None,
    );
    assert_eq!([0, 1, 2].map(|row| batch.texts("http_method").at(row)), ["PUT", "PUT", "GET"]);
}

#[test]
fn a_weight_comes_from_the_named_attribute_or_else_the_trace_state() {
    let weights = [
        ("ot=th:0", Some(1.0)),
        ("a=b, ot=rv:1;th:8", Some(2.0)),
        ("ot=th:c", Some(4.0)),
        ("ot=th:", None),
        ("ot=th:xyz", None),
    ];
    for (state, weight) in weights {
        assert_eq!(sampling::weight(state.as_bytes()), weight, "{state}");
    }
    let sampled = |id, attributes| Span { trace_state: "ot=th:8".into(), attributes, ..span(id) };
    let spans = vec![sampled(1, vec![key_value("SampleRate", Value::IntValue(50))]), sampled(2, vec![]), span(3)];
    let batch = columns_of(&request(spans), Some("SampleRate"));
    assert_eq!([0, 1, 2].map(|row| optional(batch.doubles("sample_weight"), row)), [Some(50.0), Some(2.0), None]);
}
