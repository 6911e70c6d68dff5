"""Each request gets the reply that makes an OTLP client do the right thing, and each error names its cause."""

import gzip
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import grpc
import pytest
import requests
import zstandard
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from harness import otlp
from harness.backend import FolderBackend
from harness.client import JSON, PROTOBUF, Client, Outcome, Parameter
from harness.clock import DAY, HOUR, MINUTE, SECOND, eventually, rfc3339
from harness.process import Server, peak_memory
from harness.spans import NOON, Span, Value, assert_same_spans, span

MIB = 2**20
BODY = otlp.serialise([span(attributes={"padding": "x" * 500})])


@pytest.fixture(scope="module")
def client(folder_backend: FolderBackend) -> Client:
    return folder_backend.server.client


def reason(reply: requests.Response, status: int) -> str:
    """The message of a refusal, which is a `google.rpc.Status` in the request's encoding."""
    assert reply.status_code == status
    assert reply.headers["content-type"] == reply.request.headers["content-type"]
    is_json = reply.headers["content-type"] == JSON
    message: str = reply.json()["message"] if is_json else Status.FromString(reply.content).message
    assert message
    return message


def grpc_refusal(client: Client, body: bytes, compression: grpc.Compression | None = None) -> grpc.RpcError:
    with pytest.raises(grpc.RpcError) as refusal:
        client.export(body, compression)
    assert refusal.value.details()
    return refusal.value


def retry_info(refusal: grpc.RpcError) -> list[RetryInfo]:
    status = Status.FromString(dict(cast(Any, refusal.trailing_metadata())).get("grpc-status-details-bin", b""))
    return [RetryInfo.FromString(detail.value) for detail in status.details if detail.Is(RetryInfo.DESCRIPTOR)]


def test_success_leaves_partial_success_unset(client: Client) -> None:
    for body in (BODY, b""):
        reply = client.post_otlp(body)
        assert (reply.status_code, reply.headers["content-type"], reply.content) == (200, PROTOBUF, b"")
        assert client.export(body) == Outcome()
    for body in (b"{}", b'{"resourceSpans":[]}', b'{"resourceSpans":[{"scopeSpans":[{}]}]}'):
        reply = client.post_otlp(body, JSON)
        assert (reply.status_code, reply.json()) == (200, {})


def test_a_request_of_only_bad_spans_is_a_partial_success_and_writes_nothing(server: Server, store: Path) -> None:
    too_early, too_late = span(start=1), span(start=time.time_ns() + 2 * DAY)
    assert server.client.offer([too_early, too_late]).rejected_spans == 2
    server.stop()
    assert not list(store.glob("*/tenant=*"))


@pytest.mark.parametrize(
    ("body", "content_type", "encoding"),
    [
        pytest.param(b"\xff\xff\xff", PROTOBUF, "", id="not protobuf"),
        pytest.param(BODY[:-100], PROTOBUF, "", id="cut-off protobuf"),
        pytest.param(b"{", JSON, "", id="cut-off JSON"),
        pytest.param(b"[]", JSON, "", id="JSON of another shape"),
        pytest.param(b'{"x":' + b"[" * 100_000, JSON, "", id="endless nesting"),
        pytest.param(gzip.compress(BODY)[:-12], PROTOBUF, "gzip", id="cut-off gzip"),
        pytest.param(gzip.compress(BODY)[:-4], PROTOBUF, "gzip", id="gzip without its length"),
        pytest.param(zstandard.compress(BODY)[:-4], PROTOBUF, "zstd", id="cut-off zstd"),
        pytest.param(BODY, PROTOBUF, "gzip", id="not gzip"),
    ],
)
def test_an_undecodable_body_gets_400(client: Client, body: bytes, content_type: str, encoding: str) -> None:
    assert encoding in reason(client.post_otlp(body, content_type, encoding), 400)


def test_an_undecodable_message_gets_invalid_argument(client: Client) -> None:
    assert grpc_refusal(client, BODY[:-100]).code() == grpc.StatusCode.INVALID_ARGUMENT


def test_an_unknown_type_or_coding_gets_415(client: Client) -> None:
    assert client.post_otlp(BODY, "text/plain").status_code == 415
    assert "br" in reason(client.post_otlp(BODY, PROTOBUF, "br"), 415)


def test_values_nested_too_deeply_cost_one_span(client: Client) -> None:
    deep: Value = 1
    for _ in range(40):
        deep = [deep]
    good = span()
    reply = client.offer([span(attributes={"deep": deep}), good])
    assert reply.rejected_spans == 1
    assert_same_spans(client.trace(good.trace_id), [good])


def test_grpc_takes_a_batch_of_20_mib(client: Client) -> None:
    root = span("bulky")
    spans = [root, *(span("bulky", parent=root, attributes={"n": f"{n:10240}"}) for n in range(2048))]
    assert len(otlp.serialise(spans)) > 20 * MIB
    assert client.offer(spans, "grpc") == Outcome()
    assert_same_spans(client.trace(root.trace_id), spans)


def test_a_value_of_5_mib_is_kept_whole(folder_backend: FolderBackend, client: Client) -> None:
    text = "at frame\n" * (5 * MIB // 9)
    root = span(attributes={"dump": text})
    keys = ("exception.message", "exception.stacktrace")
    spans = [root, *(span(parent=root, status="error", events=[("exception", {key: text})]) for key in keys)]
    client.send(spans)
    assert_same_spans(client.trace(root.trace_id), spans)
    folder_backend.compact()
    assert_same_spans(client.trace(root.trace_id), spans)


def test_a_span_past_8_mib_is_rejected_and_not_cut(client: Client) -> None:
    good = span()
    reply = client.offer([good, span(parent=good, attributes={"dump": "x" * 8 * MIB})])
    assert reply.rejected_spans == 1
    assert "8 MiB" in reply.error_message
    assert_same_spans(client.trace(good.trace_id), [good])


def test_a_body_past_64_mib_is_refused_for_good(client: Client) -> None:
    body = otlp.serialise([span(attributes={"dump": "x" * 64 * MIB})])
    assert "64 MiB" in reason(client.post_otlp(body), 413)
    for compression in (None, grpc.Compression.Gzip):
        refusal = grpc_refusal(client, body, compression)
        assert refusal.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        assert any(limit in str(refusal.details()) for limit in ("64 MiB", str(64 * MIB)))
        assert not retry_info(refusal)


@pytest.mark.parametrize(("coding", "compress"), [("gzip", gzip.compress), ("zstd", zstandard.compress)])
def test_a_bomb_is_refused_in_bounded_memory(server: Server, coding: str, compress: Callable[[bytes], bytes]) -> None:
    four_gib = compress(bytes(16 * MIB)) * 256
    before = peak_memory(server.process.pid)
    assert "64 MiB" in reason(server.client.post_otlp(four_gib, PROTOBUF, coding), 413)
    assert peak_memory(server.process.pid) - before < 256 * MIB


def test_a_failing_store_gets_replies_that_clients_retry(server: Server, store: Path) -> None:
    client, journal = server.client, store / "journal"
    stored, refused = span(), span()
    client.send([stored])
    assert_same_spans(client.trace(stored.trace_id), [stored])
    journal.rename(store.parent / "journal")
    journal.write_text("a file where the folder should be")

    reply = client.post_otlp(otlp.serialise([refused]))
    assert reason(reply, 503)
    assert reply.headers["retry-after"].isdigit()
    refusal = grpc_refusal(client, otlp.serialise([refused]))
    assert refusal.code() == grpc.StatusCode.UNAVAILABLE
    assert retry_info(refusal)

    journal.unlink()
    (store.parent / "journal").rename(journal)
    eventually(lambda: client.send([refused]))
    assert client.count(within=range(NOON, NOON + 1)) == 2


def test_a_browser_of_an_allowed_origin_may_export(store: Path) -> None:
    origin = {"origin": "https://shop.example"}
    asking = {"access-control-request-method": "POST", "access-control-request-headers": "authorization,content-type"}
    with Server("--store", store, "--cors-origins", origin["origin"]) as server:
        preflight = server.client.request("OPTIONS", "/v1/traces", origin | asking)
        refusal = server.client.request("POST", "/v1/traces", origin | {"content-type": JSON}, data="{")
        stranger = server.client.request("OPTIONS", "/v1/traces", {"origin": "https://other.example"} | asking)
    assert preflight.ok
    assert preflight.headers["access-control-allow-credentials"] == "true", "sendBeacon needs it"
    assert all(name in preflight.headers["access-control-allow-headers"] for name in ("authorization", "content-type"))
    assert refusal.headers["access-control-allow-origin"] == origin["origin"]
    assert "retry-after" in refusal.headers["access-control-expose-headers"].lower()
    assert "access-control-allow-origin" not in stranger.headers


@pytest.mark.parametrize(
    ("path", "parameters", "status", "cause"),
    [
        ("traces/" + "ab" * 16, {}, 404, "ab" * 16),
        ("traces/not-hex", {}, 400, "trace id"),
        ("traces/" + "ab" * 17, {}, 400, "trace id"),
        ("search", {"sevice": "web"}, 400, "sevice"),
        ("search", {"from": "yesterday"}, 400, "from"),
        ("search", {"to": "9" * 30}, 400, "to"),
        ("search", {"from": "now", "to": "now-1h"}, 400, "from"),
        ("search", {"min_duration": "fast"}, 400, "min_duration"),
        ("search", {"status": "broken"}, 400, "status"),
        ("search", {"attr": "no-value"}, 400, "attr"),
        ("search", {"sort": "colour"}, 400, "sort"),
        ("search", {"limit": -1}, 400, "limit"),
        ("search", {"cursor": "nonsense"}, 400, "cursor"),
        ("search", {"q": "{ name ="}, 400, "q"),
        ("stats/operations", {"sort": "colour"}, 400, "sort"),
        ("stats/operations", {"step": "0s"}, 400, "step"),
        ("stats/operations", {"step": "1ms", "from": "now-720h"}, 400, "step"),
        ("stats/weather", {}, 400, "weather"),
        ("errors", {"colour": "red"}, 400, "colour"),
        ("service-map", {"colour": "red"}, 400, "colour"),
    ],
)
def test_a_bad_query_names_its_cause(
    client: Client, path: str, parameters: dict[str, Parameter], status: int, cause: str
) -> None:
    reply = client.ask(f"/api/v1/{path}", **parameters)
    assert reply.status_code == status, reply.text
    assert cause in reply.json()["error"]


def test_times_take_three_forms_and_default_to_the_last_hour(client: Client) -> None:
    now = time.time_ns()
    client.send(span("clock", start=now - age) for age in (MINUTE, 30 * MINUTE, 2 * HOUR))
    assert client.count(service="clock") == 2
    for since in ("now-15m", (now - 15 * MINUTE) // SECOND, rfc3339(now - 15 * MINUTE)):
        assert client.count(service="clock", **{"from": since}) == 1
    with_offset = rfc3339(now - 15 * MINUTE + 9 * HOUR).replace("Z", "+09:00")
    assert client.count(service="clock", **{"from": "now-3h", "to": with_offset}) == 2


@pytest.mark.parametrize(
    "read",
    [
        pytest.param(lambda client, s: client.trace(s.trace_id), id="trace"),
        pytest.param(lambda client, s: client.search(service=s.service), id="search"),
        pytest.param(lambda client, s: client.stats("services", service=s.service), id="statistics"),
        pytest.param(lambda client, s: [e for e in client.errors() if e["service"] == s.service], id="errors"),
    ],
)
def test_a_span_is_visible_at_its_acknowledgement(
    client: Client, read: Callable[[Client, Span], list[object]], request: pytest.FixtureRequest
) -> None:
    sent = span(request.node.name, start=time.time_ns() - SECOND, status="error")
    client.send([sent])
    assert len(read(client, sent)) == 1


def test_probes_answer(client: Client) -> None:
    assert [client.ask(path).status_code for path in ("/healthz", "/readyz", "/metrics")] == [200] * 3
