"""Inputs far larger than usual lose nothing, and a reply that is cut says so."""

import struct
from pathlib import Path

from harness import otlp
from harness.backend import FolderBackend
from harness.client import Outcome
from harness.clock import DAY, HOUR, YESTERDAY
from harness.process import Server, peak_memory, run_measured
from harness.spans import NOON, span

MIB = 2**20


def test_100_000_span_names_in_one_service(folder_backend: FolderBackend) -> None:
    client, hour = folder_backend.server.client, range(NOON, NOON + HOUR)
    spans = [span("noisy", f"job {n}", start=NOON + n * 30_000_000, ms=2) for n in range(100_000)]
    client.send(spans, batch=10_000)
    for _ in ("raw", "compacted"):
        names = client.get("/api/v1/stats/operations", within=hour)
        assert names["truncated"]
        assert len(names["rows"]) == 1000
        [totals] = client.stats("services", within=hour)
        assert (totals["count"], totals["total_ms"]) == (100_000, 200_000)
        [one] = client.stats("operations", within=hour, name="job 77777")
        assert one["count"] == 1
        assert [row["trace_id"] for row in client.search(within=hour, name="job 77777")] == [spans[77777].trace_id]
        folder_backend.compact()


def test_one_trace_gains_a_million_spans_over_two_days(store: Path) -> None:
    days, memory = range(YESTERDAY - DAY, YESTERDAY + DAY), ("--memory", "256MiB")
    root = span("batch", start=days.start)
    # Each request is this one at another start, which is part of a span's identity.
    template = otlp.serialise(span("batch", parent=root, start=NOON) for _ in range(10_000))

    def request(start: int) -> bytes:
        starting = template.replace(struct.pack("<Q", NOON), struct.pack("<Q", start))
        return starting.replace(struct.pack("<Q", NOON + 10**7), struct.pack("<Q", start + 10**7))

    with Server("--store", store, "--roles", "ingest,gateway", *memory) as server:
        server.client.send([root])
        for start in range(days.start + 7, days.stop, len(days) // 100):
            assert server.client.deliver(request(start)) == Outcome()
        assert server.client.count(within=days) == 1_000_001
        assert peak_memory(server.process.pid) < 512 * MIB

        assert run_measured("compact", "--store", store, *memory) < 512 * MIB
        assert server.client.count(within=days) == 1_000_001
        [row] = server.client.search(within=days)
        assert row["trace_id"] == root.trace_id
        trace = server.client.get(f"/api/v1/traces/{root.trace_id}")
        shown = sum(len(scope["spans"]) for part in trace["resourceSpans"] for scope in part["scopeSpans"])
        assert shown == 1_000_001 or trace["truncated"]


def test_a_trace_of_a_gigabyte_is_cut_and_says_so(server: Server) -> None:
    """Its spans share one value, so it is small in the journal and in Parquet, and large only when read."""
    root = span(start=NOON)
    template = otlp.serialise(span(parent=root, start=NOON, attributes={"dump": "x" * MIB}) for _ in range(32))
    for number in range(32):
        request = template.replace(struct.pack("<Q", NOON), struct.pack("<Q", NOON + number))
        assert server.client.deliver(request) == Outcome()
    assert server.client.count(within=range(NOON, NOON + HOUR)) == 1024
    trace = server.client.get(f"/api/v1/traces/{root.trace_id}")
    assert trace["truncated"]
    assert 128 <= sum(len(scope["spans"]) for part in trace["resourceSpans"] for scope in part["scopeSpans"]) < 200
    assert peak_memory(server.process.pid) < 1024 * MIB


def test_a_search_behind_a_backlog_reads_the_nearest_files_and_says_so(store: Path) -> None:
    root = span(start=NOON)
    near, far = (span(parent=root, start=NOON - hours * HOUR) for hours in (1, 400))
    others = [span(start=NOON - hours * HOUR) for hours in range(2, 400)]
    with Server("--store", store, "--roles", "ingest,gateway") as server:
        server.client.send([root, near, *others, far], batch=100)
        server.restart()
        behind = server.client.get("/api/v1/search", within=range(NOON, NOON + HOUR))
        assert [row["span_count"] for row in behind["traces"]] == [2]
        assert "compaction is behind" in behind["warnings"][0]
        assert len(server.client.trace(root.trace_id)) == 3
        whole = server.client.get("/api/v1/search", within=range(far.start, NOON + HOUR), limit=1)
        assert (whole["traces"][0]["span_count"], whole.get("warnings")) == (3, None)
