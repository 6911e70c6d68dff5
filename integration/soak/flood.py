"""Sends large requests of fresh spans, at a set rate whatever the replies, and notes what was acknowledged."""

import asyncio
import random
import re
import struct
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import numpy as np

from harness import otlp
from harness.clock import HOUR, SECOND
from harness.spans import NOON
from harness.tenants import Tenant
from harness.traffic import traffic

MAX_CONNECTIONS = 900
Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Requests:
    """One request, in which the ids and times are overwritten for each send. Python could not encode fast enough."""

    def __init__(self) -> None:
        spans = list(otlp.spans_of(otlp.to_request(traffic(1, 900, range(NOON, NOON + HOUR)))))
        for number, span in enumerate(spans):
            span.proto.attributes.add(key="url.full").value.string_value = f"https://shop.example/{number % 97:0300}"
        body = otlp.serialise(spans)
        self.spans, self._body = len(spans), np.frombuffer(body, np.uint8)
        ids, times, at = [], [], 0
        for span in spans:
            at = body.index(span.proto.SerializeToString(), at)
            own = (span.proto.trace_id, span.proto.span_id, span.proto.parent_span_id)
            ids += [body.index(value, at) for value in own if value]
            times += [body.index(struct.pack("<q", t), at) for t in (span.start, span.start + span.duration)]
        self._ids, self._times = (np.array(offsets)[:, None] + np.arange(8) for offsets in (ids, times))
        self._elapsed = np.array([(0, span.duration) for span in spans]).ravel()
        self._random = np.random.default_rng()

    def fresh(self) -> bytes:
        body = self._body.copy()
        # One mask for all ids keeps traces whole.
        body[self._ids] ^= self._random.integers(0, 256, 8, np.uint8)
        starts = time.time_ns() - self._random.integers(0, SECOND, self.spans).repeat(2)
        body[self._times] = (starts + self._elapsed).astype("<i8").view(np.uint8).reshape(-1, 8)
        return body.tobytes()


@dataclass
class Tally:
    """Spans by the status of their reply."""

    seconds: float = 0
    spans: Counter[int] = field(default_factory=Counter)

    @property
    def offered(self) -> float:
        return self.spans.total() / self.seconds

    @property
    def accepted(self) -> float:
        return self.spans[200] / self.seconds


class Flood:
    def __init__(self, url: str) -> None:
        self.acknowledged: Counter[str] = Counter()
        self._address, self._requests = urlsplit(url), Requests()
        self._idle: list[Connection] = []

    def run(self, tenants: Sequence[Tenant], seconds: float, rate: float, connections: int = MAX_CONNECTIONS) -> Tally:
        """Offers `rate` spans a second, or less while all `connections` are waiting for replies."""
        return asyncio.run(self._run(tenants, seconds, rate, asyncio.Semaphore(connections)))

    async def _run(self, tenants: Sequence[Tenant], seconds: float, rate: float, free: asyncio.Semaphore) -> Tally:
        tally, began = Tally(seconds), time.monotonic()
        due = began
        async with asyncio.TaskGroup() as sends:
            while time.monotonic() < began + seconds:
                await free.acquire()
                sends.create_task(self._send(random.choice(tenants), tally)).add_done_callback(lambda _: free.release())
                due += self._requests.spans / rate
                await asyncio.sleep(due - time.monotonic())
        while self._idle:
            self._idle.pop()[1].close()
        return tally

    async def _send(self, tenant: Tenant, tally: Tally) -> None:
        address, body = self._address, self._requests.fresh()
        reader, writer = (
            self._idle.pop() if self._idle else await asyncio.open_connection(address.hostname, address.port)
        )
        headers = f"host: {address.netloc}\r\nauthorization: Bearer {tenant.write_key}\r\ncontent-length: {len(body)}"
        writer.write(f"POST /v1/traces HTTP/1.1\r\n{headers}\r\ncontent-type: application/x-protobuf\r\n\r\n".encode())
        writer.write(body)
        head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
        reply = await reader.readexactly(int(re.findall(r"content-length: (\d+)", head)[0]))
        status = int(head.split()[1])
        assert (status, reply) == (200, b"") or (status in (429, 503) and "retry-after:" in head), (head, reply)
        tally.spans[status] += self._requests.spans
        self.acknowledged[tenant.name] += self._requests.spans * (status == 200)
        await writer.drain()
        self._idle.append((reader, writer))
