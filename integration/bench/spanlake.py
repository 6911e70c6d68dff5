"""Measures spanlake: one process on a folder, with default settings."""

import json
import resource
import shutil
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import grpc

from bench import questions as q
from bench.measure import (
    BYTES,
    MEMORY,
    RATE,
    Figures,
    Http,
    milliseconds_for,
    post_all,
    send_all,
    stored_bytes,
    time_queries,
)
from bench.workload import Load, Workload
from harness.client import EXPORT, JSON, Client
from harness.clock import ALL_TIME, rfc3339
from harness.process import Server, run_measured, wait_measured

GRPC_RATE = "The same over gRPC with gzip"
JSON_RATE = "The same over JSON"
ACKNOWLEDGEMENT = "Lone client's acknowledgement, median"
ACKNOWLEDGEMENT_P99 = "Lone client's acknowledgement, P99"
SLOWDOWN = "Queries during ingest, worst × idle"

EXTRAS = ("grpc", "json", "lone", "busy")


def measure(
    workload: Workload, questions: Mapping[str, Sequence[q.Question]], folder: Path, extras: Sequence[str]
) -> Figures:
    figures, store, scratch = Figures(), folder / "store", folder / "scratch"
    values = figures.values
    values[RATE], values[MEMORY] = _ingest(store, workload.protobuf, lambda load, to: post_all(load, to.url))
    values[BYTES] = stored_bytes(store) / workload.protobuf.spans
    print("  bytes per span:", *(f"{p.name} {stored_bytes(p) / workload.protobuf.spans:.2f}" for p in store.glob("*/")))
    with Server("--store", store) as server:
        time_queries(_Reader(server.client.url), questions, figures)
    if "busy" in extras:
        with Server("--store", shutil.copytree(store, scratch)) as server:
            values[SLOWDOWN] = _slowdown(server.client.url, workload.later, questions, figures)
    if "lone" in extras:
        with Server("--store", _emptied(scratch)) as server:
            times = _acknowledgements(server.client.url, workload.protobuf)
        values[ACKNOWLEDGEMENT], values[ACKNOWLEDGEMENT_P99] = statistics.median(times), times[len(times) * 99 // 100]
    if "grpc" in extras:
        values[GRPC_RATE], _ = _ingest(_emptied(scratch), workload.protobuf, _export_all)
    if "json" in extras:
        values[JSON_RATE], _ = _ingest(
            _emptied(scratch), workload.json, lambda load, to: post_all(load, to.url, content_type=JSON)
        )
    return figures


def _ingest(store: Path, load: Load, send: Callable[[Load, Client], None]) -> tuple[float, float]:
    """Spans per CPU-second and peak MiB, over the whole lives of the server and of `compact`."""
    before, began = _cpu_of_children(), time.perf_counter()
    with Server("--store", store) as server:
        send(load, server.client)
        seconds = time.perf_counter() - began
        server.client.flush()
        server.process.terminate()
        server_peak = wait_measured(server.process) / 2**20
    served = _cpu_of_children()
    compact_peak = run_measured("compact", "--store", store, "--grace", "0s") / 2**20
    compacted = _cpu_of_children()
    print(
        f"  {load.spans:,} spans sent in {seconds:.1f} s; serve: {served - before:.2f} CPU-s, {server_peak:.0f} MiB; "
        f"compact: {compacted - served:.2f} CPU-s, {compact_peak:.0f} MiB"
    )
    with Server("--store", store, "--roles", "gateway") as server:
        stored = server.client.count(within=ALL_TIME)
    assert stored == load.spans, f"{stored} of {load.spans} spans are stored"
    return load.spans / (compacted - before), max(server_peak, compact_peak)


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _export_all(load: Load, client: Client) -> None:
    def export(call: Any, body: bytes) -> None:
        while (sent := call.future(body, compression=grpc.Compression.Gzip)).code() == grpc.StatusCode.UNAVAILABLE:
            assert client.ask("/healthz").ok
            time.sleep(1)
        sent.result()

    with grpc.insecure_channel(client.grpc_address, [("grpc.enable_http_proxy", 0)]) as channel:
        send_all(load, lambda: lambda body: export(channel.unary_unary(EXPORT), body))


def _acknowledgements(url: str, load: Load) -> list[float]:
    """Sorted milliseconds, with one request in flight as from a default SDK."""
    connection, times = Http(url), []
    for body in islice(load, 300):
        connection.stopwatch.seconds = 0
        connection.post("/v1/traces", body)
        times.append(connection.stopwatch.seconds * 1000)
    return sorted(times)


def _slowdown(url: str, load: Load, questions: Mapping[str, Sequence[q.Question]], figures: Figures) -> float:
    """How many times longer the worst of the four everyday queries takes while later spans arrive at full rate."""
    titles = (q.TraceById.title, q.RareValue.title, q.SlowTraces.title, q.P95Table.title)
    rounds = list(zip(*(questions[title] for title in titles), strict=False))
    reader = _Reader(url)
    idle: dict[str, list[float]] = defaultdict(list)
    busy: dict[str, list[float]] = defaultdict(list)

    def ask(round_: Sequence[q.Question], times: dict[str, list[float]]) -> None:
        for question in round_:
            times[question.title].append(milliseconds_for(reader, question, figures) or 0)

    for round_ in rounds * 3:
        ask(round_, idle)
    # In this process, the senders would keep the interpreter from the thread that holds the stopwatch.
    with ProcessPoolExecutor(1) as pool:
        sending = pool.submit(post_all, load, url)
        for round_ in cycle(rounds):
            ask(round_, busy)
            if sending.done():
                break
        sending.result()
    medians = {title: (statistics.median(idle[title]), statistics.median(busy[title])) for title in idle}
    print("  idle and busy ms:", "; ".join(f"{title} {a:.1f} {b:.1f}" for title, (a, b) in medians.items()))
    return max(b / a for a, b in medians.values())


def _emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    return folder


class _Reader(Http):
    exact = True

    def answer(self, question: q.Question) -> Any:
        match question:
            case q.TraceById():
                trace = json.loads(self.get(f"/api/v1/traces/{question.trace_id}"))
                return sum(len(scope["spans"]) for part in trace["resourceSpans"] for scope in part["scopeSpans"])
            case q.RareValue():
                return self._search(question, service=question.service, attr=f"{question.key}={question.value}")
            case q.SlowTraces():
                return self._search(question, service=question.service, min_duration=f"{question.min_microseconds}us")
            case q.PatternScan():
                return self._search(question, q=question.traceql)
            case q.P95Table():
                rows = self._api("stats/operations", question.within, limit=1_000_000)["rows"]
                return {(row["service"], row["name"]): (row["count"], row["p95_ms"]) for row in rows}
            case q.ServiceMap():
                edges = self._api("service-map", question.within)["edges"]
                return {(e["client"], e["server"]): (e["count"], e["p95_ms"]) for e in edges if e["kind"] == "call"}
            case q.Errors():
                counts: Counter[str] = Counter()
                for row in self._api("errors", question.within, limit=1_000_000)["rows"]:
                    counts[row["service"]] += row["count"]
                return counts
            case q.HeatMap():
                columns = self._api("heatmap", question.within, service=question.service, step="1m")["columns"]
                return sum(sum(column["counts"]) for column in columns)
            case q.Differences():
                slow = f"{question.min_microseconds}us"
                reply = self._api("differences", question.within, service=question.service, selected_min_duration=slow)
                return reply["selected"]["spans"]

    def _search(self, question: q.Search, /, **parameters: object) -> list[str]:
        return [row["trace_id"] for row in self._api("search", question.within, **parameters)["traces"]]

    def _api(self, name: str, within: range, **parameters: object) -> Any:
        times = {"from": rfc3339(within.start), "to": rfc3339(within.stop)}
        return json.loads(self.get(f"/api/v1/{name}", **times, **parameters))
