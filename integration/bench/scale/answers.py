"""The right answers, from the values that were written into the requests."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bench.repeat import Repeat, Template
from harness.clock import MILLISECOND

PROMISED_ERROR = 0.01

Operation = tuple[str, str]


@dataclass(frozen=True)
class P95Table:
    within: range
    rows: Mapping[Operation, tuple[int, int]]
    """For each service and name, the count and the exact nearest-rank P95 in nanoseconds."""

    def check(self, answer: Mapping[Operation, tuple[int, float]]) -> None:
        assert answer.keys() == self.rows.keys(), f"rows differ: {answer.keys() ^ self.rows.keys()}"
        for operation, (count, p95) in self.rows.items():
            found, p95_ms = answer[operation]
            is_close = abs(p95_ms * MILLISECOND - p95) <= PROMISED_ERROR * p95
            assert found == count and is_close, f"{operation}: {found} and {p95_ms} ms, not {count} and {p95} ns"


class Ledger:
    """Keeps 16 bytes of each span that passes, and one trace of each repeat."""

    def __init__(self) -> None:
        self.spans = 0
        self._repeats: dict[Template, list[NDArray[np.int64]]] = defaultdict(list)
        self._traces: list[tuple[str, int]] = []
        self._random = random.Random(1)

    def requests(self, repeats: Iterable[tuple[Template, Repeat]]) -> Iterator[bytes]:
        for piece, repeat in repeats:
            self.spans += len(repeat.starts)
            self._repeats[piece].append(np.stack([repeat.starts, repeat.durations]))
            trace_id = repeat.trace_ids[self._random.randrange(len(repeat.starts))]
            self._traces.append((trace_id.tobytes().hex(), int((repeat.trace_ids == trace_id).all(axis=1).sum())))
            yield from repeat

    def traces(self, count: int) -> dict[str, int]:
        """The numbers of spans of traces from the oldest to the newest."""
        return dict(self._traces[round(at)] for at in np.linspace(0, len(self._traces) - 1, count))

    def tables(self, window: range, count: int) -> list[P95Table]:
        """Each over another range, which leaves out up to a hundredth of `window` at each end."""
        cuts = ([self._random.randrange(len(window) // 100) for _ in range(2)] for _ in range(count))
        ranges = [range(window.start + first, window.stop - last) for first, last in cuts]
        rows: dict[range, dict[Operation, tuple[int, int]]] = {within: {} for within in ranges}
        for operation, (starts, durations) in self._by_operation():
            for within in ranges:
                if len(inside := durations[(starts >= within.start) & (starts < within.stop)]):
                    rank = -(-len(inside) * 95 // 100) - 1
                    rows[within][operation] = len(inside), int(np.partition(inside, rank)[rank])
        return [P95Table(*table) for table in rows.items()]

    def _by_operation(self) -> Iterator[tuple[Operation, NDArray[np.int64]]]:
        places: dict[Operation, dict[Template, list[int]]] = defaultdict(lambda: defaultdict(list))
        for piece in self._repeats:
            for at, span in enumerate(piece.recording):
                places[span.service, span.name][piece].append(at)
        stacked = {piece: np.stack(self._repeats.pop(piece), axis=2) for piece in list(self._repeats)}
        for operation, by_piece in places.items():
            yield operation, np.hstack([stacked[piece][:, at].reshape(2, -1) for piece, at in by_piece.items()])
