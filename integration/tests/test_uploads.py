"""Uploads that are slow, chunked or many at once neither block other senders nor outgrow the memory."""

import gzip
import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import grpc
import pytest
import zstandard

from harness import otlp
from harness.client import PROTOBUF, Client, Outcome, outcome
from harness.paths import REPOSITORY, TOOLS
from harness.process import Server, environment, peak_memory, run
from harness.spans import assert_same_spans, span

MIB = 2**20


def begin_upload(client: Client, length: int, first_bytes: bytes = b"") -> socket.socket:
    address = urlsplit(client.url)
    connection = socket.create_connection(("127.0.0.1", address.port), timeout=60)
    head = f"POST /v1/traces HTTP/1.1\r\nhost: {address.netloc}\r\ncontent-type: {PROTOBUF}\r\n"
    connection.sendall(f"{head}content-length: {length}\r\n\r\n".encode() + first_bytes)
    return connection


def call(client: Client, method: str) -> bytes:
    with grpc.insecure_channel(client.grpc_address, [("grpc.enable_http_proxy", 0)]) as channel:
        stub: Any = channel.unary_unary(method)
        return bytes(stub(b"", 60))


def test_stalled_uploads_hold_up_nobody(server: Server) -> None:
    with ExitStack() as stalled:
        for _ in range(50):
            stalled.enter_context(begin_upload(server.client, 60 * MIB, b"\x0a"))
        server.client.send([span(attributes={"dump": "x" * 4 * MIB})])


def test_idle_connections_make_way_for_a_sender(store: Path) -> None:
    with Server("--store", store, "--memory", "512MiB") as server, ExitStack() as stack:
        address = ("127.0.0.1", urlsplit(server.client.url).port)
        idle = [stack.enter_context(socket.create_connection(address, timeout=60)) for _ in range(800)]
        server.client.send([span()])
        assert [connection.recv(1) for connection in idle[:288]] == [b""] * 288
        idle[-1].sendall(b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n")
        assert idle[-1].recv(100).startswith(b"HTTP/1.1 200")


def test_a_declared_length_past_the_limit_is_refused_before_the_body(server: Server) -> None:
    with begin_upload(server.client, 2**40) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_bodies_of_unknown_length_survive_a_crash(server: Server) -> None:
    sent = [span(attributes={"dump": "x" * MIB}) for _ in range(3)]
    streaming = zstandard.ZstdCompressor(write_content_size=False)
    for coding, chunks in [
        ("zstd", [streaming.compress(otlp.serialise(sent[:1]))]),
        ("gzip", [gzip.compress(otlp.serialise(sent[1:])), gzip.compress(b"")]),
    ]:
        headers = {"content-type": PROTOBUF, "content-encoding": coding}
        assert outcome(server.client.request("POST", "/v1/traces", headers, data=iter(chunks))) == Outcome()
    server.kill()
    server.start()
    assert_same_spans([found for one in sent for found in server.client.trace(one.trace_id)], sent)


def test_many_large_uploads_at_once_stay_within_memory(store: Path) -> None:
    # Spans from 1970 are rejected, so only reading and inflating take memory.
    plain = otlp.serialise(span(start=1, attributes={"dump": "x" * MIB}) for _ in range(40))
    uploads = [(plain, ""), (gzip.compress(plain), "gzip")] * 16
    with Server("--store", store, "--memory", "256MiB") as server, ThreadPoolExecutor(len(uploads)) as senders:
        before = peak_memory(server.process.pid)

        def status(upload: tuple[bytes, str]) -> int:
            return Client(server.client.url).post_otlp(upload[0], PROTOBUF, upload[1]).status_code

        statuses = set(senders.map(status, uploads))
        assert statuses in ({200}, {200, 503})
        assert peak_memory(server.process.pid) - before < 256 * MIB
        assert [status(upload) for upload in uploads[:2]] == [200, 200]


def test_grpc_has_a_health_check_and_turns_other_signals_away(server: Server) -> None:
    serving = b"\x08\x01"
    assert call(server.client, "/grpc.health.v1.Health/Check") == serving
    with pytest.raises(grpc.RpcError) as refusal:
        call(server.client, "/opentelemetry.proto.collector.logs.v1.LogsService/Export")
    assert (refusal.value.code(), refusal.value.details()) == (
        grpc.StatusCode.UNIMPLEMENTED,
        "spanlake stores traces only",
    )


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_the_documented_sdk_settings_send_compressed_and_with_a_key(store: Path, protocol: str) -> None:
    keys = json.loads(run("tenant", "add", "shop", "--store", store).stdout)
    with Server("--store", store) as server:
        client = server.client.with_key(keys["read_key"])
        settings = {
            "ENDPOINT": f"http://{client.grpc_address}" if protocol == "grpc" else f"{client.url}/v1/traces",
            "PROTOCOL": protocol,
            "HEADERS": f"authorization=Bearer%20{keys['write_key']}",
            "COMPRESSION": "gzip",
        }
        variables = {f"OTEL_EXPORTER_OTLP_TRACES_{name}": value for name, value in settings.items()}
        env = environment({"NODE_PATH": str(TOOLS / "node/node_modules"), **variables})
        for command in ([sys.executable, "checkout.py", protocol], ["node", "checkout.cjs"]):
            trace_id = subprocess.check_output(command, cwd=REPOSITORY / "integration/sdk", env=env, text=True)
            assert len(client.trace(trace_id.strip())) == 2
