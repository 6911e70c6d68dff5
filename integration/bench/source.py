"""Any number of spans, made as they are sent, from a recording or from a sample of the generator."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np

from bench.repeat import SPANS_PER_REQUEST, Repeat, Template
from harness import otlp
from harness.clock import HOUR
from harness.process import run
from harness.spans import Span

GENERATED_SAMPLE = 65_536
# Small enough that a few million spans put some in every hour of a month.
SPANS_PER_PIECE = 2048


def sample(recording: Path | None, generated: int = GENERATED_SAMPLE) -> list[Span]:
    if recording:
        return otlp.read_spans(recording)
    with tempfile.TemporaryDirectory() as folder:
        run("generate", f"--spans={generated}", "--minutes=4", path := Path(folder, "shop.otlp"))
        return otlp.read_spans(path)


class Source:
    """The sample in pieces of whole traces, which are repeated in turn."""

    def __init__(self, spans: Sequence[Span], spans_per_request: int = SPANS_PER_REQUEST) -> None:
        self.pieces = [Template(piece, spans_per_request) for piece in _pieces(spans)]
        self._random = np.random.default_rng(1)

    def spread(self, spans: int, window: range) -> Iterator[tuple[Template, Repeat]]:
        """At least `spans`, evenly over `window`, oldest first."""
        pieces, turns = [], cycle(self.pieces)
        while spans > 0:
            pieces.append(next(turns))
            spans -= len(pieces[-1].recording)
        slot = len(window) // (len(pieces) + 1)
        # A request may hold only so many hours.
        spread = min(slot, HOUR)
        for first, piece in zip(window[::slot], pieces, strict=False):
            yield piece, piece.repeat(range(first, first + 2 * spread), self._random, spread)


def _pieces(spans: Sequence[Span]) -> Iterator[list[Span]]:
    # By id, since a span that the recording has twice is stored once.
    traces: dict[str, dict[str, Span]] = defaultdict(dict)
    for span in sorted(spans, key=lambda span: span.start):
        traces[span.trace_id][span.span_id] = span
    piece: list[Span] = []
    for trace in traces.values():
        if piece and len(piece) + len(trace) > SPANS_PER_PIECE:
            yield piece
            piece = []
        piece += trace.values()
    yield piece
