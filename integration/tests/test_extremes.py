"""Requests that are extreme in depth, variety or spread are handled, or refused with the limit."""

import json
import struct
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from harness import otlp
from harness.client import JSON, Outcome, outcome
from harness.clock import HOUR
from harness.process import Server, peak_memory, run, run_measured
from harness.spans import NOON, assert_same_spans, span

GIB = 2**30


def field(number: int, content: bytes) -> bytes:
    """A length-delimited protobuf field. The library refuses to nest as deeply as a sender can."""
    length, header = len(content), bytearray([number << 3 | 2])
    while length >= 0x80:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*header, length]) + content


@pytest.mark.parametrize("via", ["protobuf", "grpc", "json"])
def test_a_value_nested_10_000_deep_costs_one_span(server: Server, via: str) -> None:
    good, bad = span(), span(attributes={"deep": "HERE"})
    if via == "json":
        nested = '{"arrayValue":{"values":[' * 10_000 + "]}}" * 10_000
        body = json.dumps(otlp.to_json(otlp.to_request([bad, good]))).replace('{"stringValue": "HERE"}', nested)
        reply = outcome(server.client.post_otlp(body.encode(), JSON))
    else:
        value = b""
        for _ in range(10_000):
            value = field(5, field(1, value))
        deep = bad.proto.SerializeToString() + field(9, field(1, b"deep") + field(2, value))
        request = field(1, field(2, field(2, deep))) + otlp.serialise([good])
        reply = server.client.export(request) if via == "grpc" else outcome(server.client.post_otlp(request))
    assert (reply.rejected_spans, "32 levels" in reply.error_message) == (1, True)
    assert_same_spans(server.client.trace(good.trace_id), [good])


def test_spans_over_10_000_hours_are_refused_with_the_limit(server: Server, store: Path) -> None:
    spans = [span(start=NOON - hours * HOUR) for hours in range(10_000)]
    refused = server.client.post_otlp(otlp.serialise(spans))
    assert refused.status_code == 400
    assert b"10000 different hours, and the limit for one request is 200" in refused.content
    assert not list(store.glob("*/*/*"))
    server.client.send(spans[:200])
    assert server.client.count(within=range(spans[-1].start, NOON + 1)) == 200


def test_a_small_request_cannot_cost_gigabytes_or_minutes(server: Server) -> None:
    one, hour = span().proto.SerializeToString(), range(NOON, NOON + HOUR)
    empty_spans = field(1, field(2, field(2, b"") * 10_000_000))
    empty_events = field(1, field(2, field(2, one + field(11, b"") * 3_000_000) * 10))
    scopes = b"".join(
        field(2, field(1, field(1, b"%d" % n)) + field(2, span().proto.SerializeToString())) for n in range(20_000)
    )
    one_resource = field(1, field(1, field(1, b"") * 120_000) + scopes)
    assert server.client.deliver(empty_spans).rejected_spans == 10_000_000
    assert server.client.deliver(one_resource) == Outcome()
    assert server.client.count(within=hour) == 20_000
    refused = server.client.deliver(empty_events)
    assert (refused.rejected_spans, "80 MiB of memory" in refused.error_message) == (7, True)
    assert peak_memory(server.process.pid) < GIB


def test_endless_methods_and_weights_keep_their_totals(store: Path) -> None:
    spans = [span("api", kind="server", attributes={"http.request.method": f"M{n}"}) for n in range(30_000)]
    for number, one in enumerate(spans):
        one.proto.trace_state = f"ot=th:{number:04x}"
    hour = range(NOON, NOON + HOUR)
    with Server("--store", store, "--roles", "ingest,gateway") as server:
        server.client.send(spans, batch=10_000)
        run("compact", "--store", store)
        [rollup] = store.glob("rollups/*/*/*.parquet")
        assert 25_000 < pq.read_table(rollup, partitioning=None, filters=[("period_s", "=", 3600)]).num_rows < 25_010
        rolled_up = server.client.get("/api/v1/stats/operations", within=hour)
        assert rolled_up["source"]["rolled_up_spans"] == sum(row["count"] for row in rolled_up["rows"]) == 30_000
        assert all(row["may_be_short"] for row in rolled_up["rows"])
        assert len(server.client.stats("http", within=hour, limit=100_000)) == 30_000
        assert [row["count"] for row in server.client.stats("services", within=hour)] == [30_000]
    run("verify", "--store", store)


def test_a_million_distinct_routes_keep_their_totals(store: Path) -> None:
    routes = ({"http.request.method": "GET", "http.route": f"/batch-name/{n:05}"} for n in range(10_000))
    template = otlp.serialise(span("api", kind="server", attributes=route) for route in routes)
    hour = range(NOON, NOON + HOUR)

    def request(number: int) -> bytes:
        later = template.replace(struct.pack("<Q", NOON), struct.pack("<Q", NOON + number))
        return later.replace(b"batch-name", b"route-%04d" % number)

    with Server("--store", store, "--roles", "ingest,gateway") as server:
        for number in range(100):
            assert server.client.deliver(request(number)) == Outcome()
        assert server.client.stats("services", within=hour)[0]["count"] == 1_000_000
        live = server.client.ask("/api/v1/stats/http", within=hour)
        assert live.json()["truncated"] if live.ok else live.status_code == 400, live.text

        assert run_measured("compact", "--store", store) < GIB
        listed = server.client.stats("http", within=hour, limit=10_000)
        assert sum(row["count"] for row in listed) == 1_000_000
        assert len(listed) <= 2001
        assert all(row["may_be_short"] for row in listed)
        assert len(server.client.search(within=hour, route="/route-0077/07777")) == 1
        assert peak_memory(server.process.pid) < GIB
    run("verify", "--store", store)
