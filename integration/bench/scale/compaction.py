"""The peak memory of `compact` on a small hour and on a larger one."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.front import serving
from bench.scale import hour
from bench.scale.result import Result, under
from bench.source import Source
from harness.paths import BINARY
from harness.process import Server, environment, wait_measured

LARGER = 5
# The allowance for an allocator that returns memory late.
SLACK = 1.1


def memory(source: Source, spans: int) -> Iterator[Result]:
    peaks = []
    for size in (spans, LARGER * spans):
        with tempfile.TemporaryDirectory() as folder:
            store = Path(folder)
            sent = hour.write_raw(store, source.spread(size, hour.WINDOW))
            files = len(list(store.glob("raw/*/*/*.parquet")))
            peaks.append(_compact(store))
            assert not list(store.glob("raw/*/*/*.parquet")), "raw files are left"
            with Server("--store", store, "--roles", "gateway") as gateway:
                assert gateway.client.count(within=hour.WINDOW) == sent
        yield Result(f"Compaction's peak memory, {sent:,} spans in {files:,} files", f"{peaks[-1] / 2**20:,.0f} MiB")
    yield under("The larger hour's peak over the smaller's", peaks[1] / peaks[0], SLACK, "×")


def _compact(store: Path) -> int:
    with serving(store) as front:
        env = environment(front.environment("compact"))
        with subprocess.Popen([BINARY, "compact", "--grace", "0s"], env=env, text=True) as process:
            return wait_measured(process)
