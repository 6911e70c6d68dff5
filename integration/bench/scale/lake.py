"""Builds the large lake through the binary, and keeps it with its right answers."""

import pickle
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.measure import post_all, stored_bytes
from bench.scale.answers import Ledger, P95Table
from bench.source import Source
from harness.clock import DAY, HOUR
from harness.process import Server, run

COLD_TRACES = 7
COLD_TABLES = 3
WARM_TABLES = 9


@dataclass(frozen=True)
class Lake:
    spans: int
    traces: dict[str, int]
    tables: list[P95Table]


def kept(folder: Path, source: Callable[[], Source], spans: int, days: int) -> Lake:
    """The lake in `folder / "store"`, built first unless an earlier build came to its end."""
    answers = folder / "answers.pickle"
    if not answers.exists():
        print(f"building {folder}", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        answers.write_bytes(pickle.dumps(_build(folder / "store", source(), spans, days)))
    lake: Lake = pickle.loads(answers.read_bytes())
    return lake


def _build(store: Path, source: Source, spans: int, days: int) -> Lake:
    end, ledger, began = time.time_ns() // HOUR * HOUR, Ledger(), time.monotonic()
    window = range(end - days * DAY, end)
    with Server("--store", store, "--roles", "ingest") as server:
        post_all(ledger.requests(source.spread(spans, window)), server.client.url)
        server.stop()
    print(f"  {ledger.spans:,} spans sent after {time.monotonic() - began:.0f} s", flush=True)
    run("compact", "--store", store, "--grace", "0s")
    size = stored_bytes(store) / ledger.spans
    print(f"  compacted after {time.monotonic() - began:.0f} s, to {size:.1f} bytes a span", flush=True)
    return Lake(ledger.spans, ledger.traces(COLD_TRACES), ledger.tables(window, COLD_TABLES + WARM_TABLES))
