"""One busy hour, as ingest leaves it."""

from collections.abc import Iterable
from pathlib import Path

from bench.measure import Http
from bench.repeat import Repeat, Template
from harness.clock import HOUR
from harness.process import Server
from harness.spans import NOON

WINDOW = range(NOON, NOON + HOUR)


def write_raw(store: Path, repeats: Iterable[tuple[Template, Repeat]]) -> int:
    """Sends one request at a time to a node that flushes at once, so the files are small. Returns how many spans."""
    spans = 0
    with Server("--store", store, "--roles", "ingest", "--flush-interval", "1ms") as server:
        connection = Http(server.client.url)
        for _, repeat in repeats:
            spans += len(repeat.starts)
            for body in repeat:
                connection.post("/v1/traces", body)
        server.stop()
    return spans
