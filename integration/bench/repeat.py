"""Repeats a recording with fresh ids, UUIDs and times, so that the whole compresses no better than the original.

The recording is serialised once. Each repeat overwrites the bytes of those fields, which all have a fixed width.
"""

import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from harness import otlp
from harness.clock import SECOND
from harness.spans import Span

SPANS_PER_REQUEST = 512

_UUID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_UUID_SHAPE = np.frombuffer(b"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx", np.uint8)
_HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)


def scale(recording: Sequence[Span], spans: int, window: range, seed: int) -> Iterator[bytes]:
    """Whole repeats of the recording, as length-framed requests, until there are `spans` spread over `window`."""
    template = Template(recording)
    random = np.random.default_rng(seed)
    length = min(int(template.starts.max()) + SECOND, len(window))
    for first in np.linspace(0, len(window) - length, -(-spans // len(recording))):
        start = window.start + int(first)
        yield bytes(template.repeat(range(start, start + length), random).framed)


@dataclass(frozen=True)
class Repeat:
    """Requests, and what was written into them. The arrays follow `Template.recording`."""

    framed: bytearray
    starts: NDArray[np.int64]
    durations: NDArray[np.int64]
    trace_ids: NDArray[np.uint8]

    def __iter__(self) -> Iterator[bytes]:
        view = memoryview(self.framed)
        while view:
            end = 4 + int.from_bytes(view[:4])
            yield bytes(view[4:end])
            view = view[end:]


class _Tokens:
    """The places where ids of one width stand. Equal ids get equal replacements."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.numbers: dict[bytes, int] = {}
        self.places: list[tuple[int, int]] = []

    def note(self, offset: int, token: bytes) -> int:
        self.places.append((offset, self.numbers.setdefault(token, len(self.numbers))))
        return self.places[-1][1]

    def random_bytes(self, random: np.random.Generator) -> NDArray[np.uint8]:
        return random.integers(0, 256, (len(self.numbers), self.width), np.uint8)

    def replace(self, data: bytearray, fresh: NDArray[np.uint8]) -> None:
        offsets, numbers = self._columns
        _overwrite(data, offsets, fresh[numbers])

    @cached_property
    def _columns(self) -> NDArray[np.int64]:
        return np.array(self.places, np.int64).reshape(-1, 2).T


class Template:
    def __init__(self, recording: Sequence[Span], spans_per_request: int = SPANS_PER_REQUEST) -> None:
        self.data = bytearray()
        self.trace_ids, self.span_ids, self.uuids = _Tokens(16), _Tokens(8), _Tokens(36)
        self._times: list[tuple[int, int, int, int, int]] = []
        self.recording: list[Span] = []
        """In the order of the requests."""
        # A collector forwards spans in the order in which they end.
        ordered = sorted(recording, key=lambda span: span.start + span.duration)
        for first in range(0, len(ordered), spans_per_request):
            self._append(otlp.to_request(ordered[first : first + spans_per_request]))
        self.offsets, self.times, starts, self.spans, self.traces = np.array(self._times, np.int64).T
        self.elapsed = self.times - starts
        self.starts = starts - starts.min()
        # A span's first time is its start, and the next its end.
        self._start_rows = np.unique(self.spans, return_index=True)[1]
        self._end_rows = self._start_rows + np.array([bool(span.proto.end_time_unix_nano) for span in self.recording])

    def _append(self, request: otlp.Request) -> None:
        end = len(self.data)
        self.data += otlp.frame(request.SerializeToString())
        for span in otlp.spans_of(request):
            body = span.proto.SerializeToString()
            begin = self.data.index(body, end)
            end = begin + len(body)
            self._locate(span, body, begin)
            self.recording.append(span)

    def _locate(self, span: Span, body: bytes, begin: int) -> None:
        cursor = 0

        def find(field: bytes) -> int:
            """Fields are serialised in the order of their numbers, which is the order of the calls below."""
            nonlocal cursor
            cursor = body.index(field, cursor) + len(field)
            return begin + cursor - len(field)

        proto = span.proto
        trace = self.trace_ids.note(find(proto.trace_id), proto.trace_id)
        for span_id in filter(None, (proto.span_id, proto.parent_span_id)):
            self.span_ids.note(find(span_id), proto.trace_id + span_id)
        for time in filter(None, (span.start, proto.end_time_unix_nano, *(e.time_unix_nano for e in proto.events))):
            self._times.append((find(struct.pack("<Q", time)), time, span.start, len(self.recording), trace))
        for link in proto.links:
            if link.trace_id and link.span_id:
                self.trace_ids.note(find(link.trace_id), link.trace_id)
                self.span_ids.note(find(link.span_id), link.trace_id + link.span_id)
        for uuid in _UUID.finditer(body):
            self.uuids.note(begin + uuid.start(), uuid[0])

    def repeat(self, window: range, random: np.random.Generator, spread: int = SECOND) -> Repeat:
        """Each trace moves by up to `spread`, and all spans start within `window`."""
        data, trace_ids = self.data.copy(), self.trace_ids.random_bytes(random)
        self.trace_ids.replace(data, trace_ids)
        self.span_ids.replace(data, self.span_ids.random_bytes(random))
        digits = _HEX_DIGITS[self.uuids.random_bytes(random) % 16]
        self.uuids.replace(data, np.where(ord("x") == _UUID_SHAPE, digits, _UUID_SHAPE))
        times = self._fresh_times(window, random, spread)
        _overwrite(data, self.offsets, times.astype("<i8").view(np.uint8).reshape(-1, 8))
        starts, ends = times[self._start_rows], times[self._end_rows]
        return Repeat(data, starts, np.maximum(ends - starts, 0), trace_ids[self.traces[self._start_rows]])

    def _fresh_times(self, window: range, random: np.random.Generator, spread: int) -> NDArray[np.int64]:
        """Each span changes its length. A time keeps its precision."""
        squeeze = min(1.0, (len(window) - spread) / max(int(self.starts.max()), 1))
        jitter = random.integers(0, spread, len(self.trace_ids.numbers))[self.traces]
        stretch = random.uniform(0.7, 1.0, len(self.recording))[self.spans]
        times = window.start + jitter + (self.starts * squeeze + self.elapsed * stretch).astype(np.int64)
        precision = np.select([self.times % 10**6 == 0, self.times % 10**3 == 0], [10**6, 10**3], 1)
        return np.asarray(times // precision * precision)


def _overwrite(data: bytearray, offsets: NDArray[np.int64], rows: NDArray[np.uint8]) -> None:
    windows = np.lib.stride_tricks.sliding_window_view(np.frombuffer(data, np.uint8), rows.shape[1], writeable=True)
    windows[offsets] = rows
