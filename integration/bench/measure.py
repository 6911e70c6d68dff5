"""What every system's driver shares: the figures, the load, and the timing of checked queries."""

import http.client
import statistics
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlencode, urlsplit

from bench.questions import WARM_UPS, Question
from harness.client import PROTOBUF

CONNECTIONS = 64

RATE = "Spans per CPU-second"
BYTES = "Stored bytes per span"
MEMORY = "Peak memory, MiB"


@dataclass
class Figures:
    """One system's results, by measure."""

    values: dict[str, float] = field(default_factory=dict)
    wrong: set[str] = field(default_factory=set)
    """The measures for which an answer was wrong. That fails spanlake, and a peer's time still counts against it."""


class Stopwatch:
    """Adds up the time spent waiting for a system, and leaves out the time spent reading its answers."""

    seconds = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - began


class Reader(Protocol):
    exact: bool
    """Whether searches promise the newest matches, and percentiles are better than powers of two."""

    @property
    def stopwatch(self) -> Stopwatch: ...

    def answer(self, question: Question) -> Any:
        """None where the system has no such query."""


def milliseconds_for(reader: Reader, question: Question, figures: Figures) -> float | None:
    """A wrong answer is noted in `figures`."""
    reader.stopwatch.seconds = 0
    answer = reader.answer(question)
    if answer is not None and not question.is_right(answer, reader.exact):
        if question.title not in figures.wrong:
            print(f"  {question!s:.1000}\nwas answered by {answer!s:.1000}")
        figures.wrong.add(question.title)
    return None if answer is None else reader.stopwatch.seconds * 1000


def time_queries(reader: Reader, questions: Mapping[str, Sequence[Question]], figures: Figures) -> None:
    """The median of each kind, after the warm-ups."""
    for title, of_one_kind in questions.items():
        try:
            times = [ms for question in of_one_kind if (ms := milliseconds_for(reader, question, figures)) is not None]
        except HttpError as error:
            print(f"  {title}: {error}")
            figures.wrong.add(title)
        else:
            if times[WARM_UPS:]:
                figures.values[title] = statistics.median(times[WARM_UPS:])


class HttpError(Exception):
    pass


class Http:
    """One kept-alive connection. `requests` would add a millisecond to each call."""

    def __init__(self, url: str) -> None:
        self._connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=600)
        self.stopwatch = Stopwatch()

    def get(self, path: str, **parameters: object) -> bytes:
        return self._exchange("GET", f"{path}?{urlencode(parameters)}", None, {"accept": "application/json"})

    def post(self, path: str, body: bytes, content_type: str = PROTOBUF) -> bytes:
        return self._exchange("POST", path, body, {"content-type": content_type})

    def _exchange(self, method: str, target: str, body: bytes | None, headers: dict[str, str]) -> bytes:
        while True:
            with self.stopwatch.running():
                self._connection.request(method, target, body, headers)
                reply = self._connection.getresponse()
                content = reply.read()
            if reply.status == 200:
                return content
            if method != "POST" or reply.status not in (429, 503):
                raise HttpError(f"{method} {target}: {reply.status} {content[:500]!r}")
            time.sleep(float(reply.getheader("retry-after", "1")))


def send_all(bodies: Iterable[bytes], connect: Callable[[], Callable[[bytes], object]]) -> None:
    """Sends each body once, in order, over many connections."""
    remaining, lock = iter(bodies), threading.Lock()

    def take() -> bytes | None:
        with lock:
            return next(remaining, None)

    def drain(_: int) -> None:
        send = connect()
        for body in iter(take, None):
            send(body)

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(drain, range(CONNECTIONS)))


def post_all(bodies: Iterable[bytes], url: str, path: str = "/v1/traces", content_type: str = PROTOBUF) -> None:
    def connect() -> Callable[[bytes], object]:
        connection = Http(url)
        return lambda body: connection.post(path, body, content_type)

    send_all(bodies, connect)


def stored_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
