"""Times checked queries on the large lake. A cold one is the first request of a new gateway."""

import json
import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from bench.front import DELAY_MS, Call, Front, summary
from bench.measure import Http
from bench.scale.answers import P95Table
from bench.scale.lake import COLD_TABLES, Lake
from bench.scale.result import Result, under
from harness.clock import rfc3339
from harness.process import Server


@dataclass(frozen=True)
class Timed:
    milliseconds: float
    calls: list[Call]


def trace_by_id(lake: Lake, front: Front) -> Iterator[Result]:
    cold = []
    for trace_id, spans in lake.traces.items():
        with _new_gateway(front) as gateway:
            trace = json.loads(gateway.get(f"/api/v1/traces/{trace_id}"))
            cold.append(_timed(gateway, front))
        found = sum(len(scope["spans"]) for part in trace["resourceSpans"] for scope in part["scopeSpans"])
        assert found == spans, f"the trace {trace_id} has {spans} spans, not {found}"
    yield from _times("Cold trace by id", cold, 500)
    yield under("Cold trace by id, most requests", max(len(timed.calls) for timed in cold), 100)


def p95_table(lake: Lake, front: Front) -> Iterator[Result]:
    cold, warm = [], []
    for number, table in enumerate(lake.tables[:COLD_TABLES], 1):
        with _new_gateway(front) as gateway:
            cold.append(_ask(gateway, front, table))
            if number == COLD_TABLES:
                warm = [_ask(gateway, front, other) for other in lake.tables[COLD_TABLES:]]
    yield from _times("Cold P95 table", cold, 1000)
    yield Result("Cold P95 table, most requests", str(max(len(timed.calls) for timed in cold)))
    yield from _times("Warm P95 table with another range", warm, 100)


@contextmanager
def _new_gateway(front: Front) -> Iterator[Http]:
    # What it reads as it starts counts with its first query.
    front.take_calls()
    with Server("--roles", "gateway", env=front.environment("gateway")) as server:
        yield Http(server.client.url)


def _ask(gateway: Http, front: Front, table: P95Table) -> Timed:
    times = {"from": rfc3339(table.within.start), "to": rfc3339(table.within.stop)}
    rows = json.loads(gateway.get("/api/v1/stats/operations", limit=1_000_000, **times))["rows"]
    table.check({(row["service"], row["name"]): (row["count"], row["p95_ms"]) for row in rows})
    return _timed(gateway, front)


def _timed(gateway: Http, front: Front) -> Timed:
    seconds, gateway.stopwatch.seconds = gateway.stopwatch.seconds, 0
    return Timed(seconds * 1000, sorted(front.take_calls()))


def _times(title: str, runs: Sequence[Timed], bound: float) -> Iterator[Result]:
    slowest = max(runs, key=lambda timed: timed.milliseconds)
    print(f"{title}: {' '.join(f'{timed.milliseconds:.0f}' for timed in runs)} ms. The slowest asked for:")
    for wave in _waves(slowest.calls):
        print(f"  from {(wave[0].at - slowest.calls[0].at) * 1000:4.0f} ms: {summary(wave)}", flush=True)
    yield under(f"{title}, median of {len(runs)}", statistics.median(t.milliseconds for t in runs), bound, " ms")
    yield Result(f"{title}, slowest", f"{slowest.milliseconds:,.0f} ms")


def _waves(calls: Sequence[Call]) -> list[list[Call]]:
    """Calls that began within one round trip of each other."""
    waves: list[list[Call]] = []
    for call in calls:
        if not waves or call.at - waves[-1][0].at > DELAY_MS / 1000:
            waves.append([])
        waves[-1].append(call)
    return waves
