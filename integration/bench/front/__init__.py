"""A folder as an S3 bucket, and queues as SQS, on loopback. It delays each S3 request, and logs all.

The lab's moto holds its objects in memory and serves one request at a time, so it can take neither a large lake nor
concurrent reads. This knows only the calls that spanlake makes, and checks no signature.
"""

import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.front.wire import BUCKET, LOG, Call
from bench.measure import Http
from harness.paths import REPOSITORY
from harness.process import environment
from lab import ACCOUNT, credentials

__all__ = ["DELAY_MS", "Call", "Front", "serving", "summary"]

DELAY_MS = 30


class Front:
    def __init__(self, url: str) -> None:
        self._url = url

    def environment(self, caller: str) -> dict[str, str]:
        """What points a spanlake process at the bucket, with its calls logged under `caller`."""
        return {**credentials(self._url, caller), "SPANLAKE_STORE": f"s3://{BUCKET}"}

    def queue(self, name: str) -> str:
        return f"{self._url}/{ACCOUNT}/{name}"

    def take_calls(self) -> list[Call]:
        """Those answered since this was last asked."""
        return [Call(*fields) for fields in json.loads(Http(self._url).get(LOG))]


@contextmanager
def serving(folder: Path, delay_ms: float = DELAY_MS) -> Iterator[Front]:
    """In a process of its own, so that the caller's threads add nothing to the delay."""
    command = [sys.executable, "-m", "bench.front.server", str(folder), str(delay_ms / 1000)]
    env = environment({"PYTHONPATH": str(REPOSITORY / "integration")})
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield Front(process.stdout.readline().strip())
        finally:
            process.kill()


def summary(calls: Iterable[Call]) -> str:
    """Requests and bytes by kind and area."""
    counts: Counter[str] = Counter()
    sizes: Counter[str] = Counter()
    for call in calls:
        counts[f"{call.kind} {call.area}"] += 1
        sizes[f"{call.kind} {call.area}"] += call.size
    return ", ".join(f"{count} {name} ({sizes[name] / 1000:,.0f} kB)" for name, count in counts.items())
