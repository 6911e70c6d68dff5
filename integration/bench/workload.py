"""The spans that every system gets. They are slow to prepare, so they are kept on disk for the day."""

import gc
import json
import math
import shutil
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import duckdb

from bench.repeat import scale
from bench.rows import write_rows
from harness import otlp
from harness.clock import DAY, HOUR, MINUTE
from harness.paths import BINARY

JSON_REQUESTS = 400
LATER_SPANS = 1_000_000


@dataclass(frozen=True)
class Load:
    """A file of length-framed request bodies."""

    path: Path
    spans: int

    def __iter__(self) -> Iterator[bytes]:
        return otlp.read_frames(self.path)


@dataclass(frozen=True)
class Recipe:
    source: Path | str
    """A recording, or a shape of the generator."""
    spans: int
    minutes: int
    seed: int

    def __str__(self) -> str:
        return f"{Path(self.source).name}-{self.spans}-spans-{self.minutes}-minutes-seed-{self.seed}"


class Workload:
    def __init__(self, recipe: Recipe, cache: Path) -> None:
        self.recipe = recipe
        self._folder = cache / str(recipe)
        # Peers drop old spans.
        if self._folder.exists() and time.time_ns() - self._folder.stat().st_mtime_ns > DAY:
            shutil.rmtree(self._folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        requests = self.kept("requests", self._write_requests)
        self.rows = self.kept("rows", lambda path: write_rows(otlp.read_frames(requests), path))
        self.database = duckdb.connect()
        self.database.read_parquet(str(self.rows / "*.parquet")).create_view("spans")
        [(spans, first, last)] = self.database.sql("SELECT count(*), min(Start), max(Start) FROM spans").fetchall()
        self.protobuf = Load(requests, spans)
        self.window = range(first // MINUTE * MINUTE, (last // MINUTE + 1) * MINUTE)

    @cached_property
    def json(self) -> Load:
        """The first requests only, since Python writes OTLP/JSON slowly."""
        requests = self._first(JSON_REQUESTS)
        bodies = (otlp.frame(json.dumps(otlp.to_json(r), separators=(",", ":")).encode()) for r in requests)
        path = self.kept("json", lambda path: _write(path, bodies))
        return Load(path, sum(1 for request in requests for _ in otlp.spans_of(request)))

    @cached_property
    def later(self) -> Load:
        """More spans of the same kind, in a later hour."""
        sample = [span for request in self._first(100) for span in otlp.spans_of(request)]
        start = (self.window.stop // HOUR + 2) * HOUR
        spans = math.ceil(min(LATER_SPANS, self.protobuf.spans) / len(sample)) * len(sample)
        repeats = scale(sample, spans, range(start, start + 10 * MINUTE), self.recipe.seed + 1)
        return Load(self.kept("later", lambda path: _write(path, repeats)), spans)

    def kept(self, name: str, write: Callable[[Path], object]) -> Path:
        """A path in the cache, written first if it is missing. An interrupted write is not kept."""
        path = self._folder / name
        if not path.exists():
            print(f"preparing {path}", flush=True)
            draft = self._folder / "draft"
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            # The collector would walk millions of live rows again and again, and find nothing.
            gc.disable()
            write(draft / name)
            gc.enable()
            (draft / name).rename(path)
        return path

    def _first(self, requests: int) -> list[otlp.Request]:
        return [otlp.Request.FromString(body) for body in islice(self.protobuf, requests)]

    def _write_requests(self, path: Path) -> None:
        source, spans, minutes, seed = self.recipe.source, self.recipe.spans, self.recipe.minutes, self.recipe.seed
        if isinstance(source, Path):
            # Ending on the hour lays the spans out in the same way at every run.
            end = time.time_ns() // HOUR * HOUR
            _write(path, scale(otlp.read_spans(source), spans, range(end - minutes * MINUTE, end), seed))
        else:
            options = [f"--shape={source}", f"--spans={spans}", f"--minutes={minutes}", f"--seed={seed}"]
            subprocess.run([BINARY, "generate", *options, path], check=True)


def _write(path: Path, chunks: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(chunks)
