"""Runs the separate workers under steady traffic, and measures their requests, CPU, bytes and logs."""

import asyncio
import gzip
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil

from bench import front
from bench.cost import module
from bench.measure import stored_bytes
from bench.repeat import SPANS_PER_REQUEST
from bench.sender import Sender
from bench.source import Source
from harness.clock import ALL_TIME, SECOND
from harness.process import Server, run
from harness.spans import Span
from harness.tenants import Tenant

# How long before its request a span may have started: an SDK holds a batch this long.
LATENESS = 5 * SECOND


@dataclass(frozen=True)
class Traffic:
    tenants: int
    spans_per_tenant: int
    """Each second."""
    gzip: bool = True
    ingest_memory: int = module.default_size("ingest").memory_setting


@dataclass(frozen=True)
class Run:
    """Each figure is for one second, unless its name says otherwise."""

    source: str
    counted_seconds: int
    tenants: int
    nodes: int
    spans: float
    otlp_bytes: float
    wire_bytes: float
    log_bytes: float
    stored_bytes_per_span: float
    cpu: dict[str, float]
    """By role."""
    requests: dict[str, float]
    """By role, kind and area, like `ingest PUT journal`."""
    lost_swaps: float
    """The PUTs among those that lost a race."""


def measure(traffic: Traffic, name: str, sample: Sequence[Span], warm_up: int, seconds: int) -> Run:
    # A small tenant sends smaller requests, not rarer ones.
    source = Source(sample if traffic.spans_per_tenant else sample[:1], _spans_per_request(traffic))
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder)
        tenants = [Tenant.add(store, f"tenant-{number}") for number in range(traffic.tenants)]
        with front.serving(store) as cloud, ExitStack() as stack:
            workers = {role: [stack.enter_context(w) for w in _start(role, traffic, cloud)] for role in module.ROLES}
            clients = _Clients(traffic, source, tenants, workers)
            used, calls = asyncio.run(clients.observe(cloud, warm_up, seconds))
            for node in workers["ingest"]:
                node.stop()
        run("compact", "--store", store, "--grace", "0s")
        with Server("--store", store, "--roles", "gateway") as gateway:
            stored = sum(tenant.reader(gateway).count(within=ALL_TIME) for tenant in tenants)
        assert stored == clients.totals["spans"], f"{stored} of {clients.totals['spans']} spans are stored"
        size = stored_bytes(store)
    rates = {what: amount / used["seconds"] for what, amount in used.items()}
    offered = traffic.tenants * traffic.spans_per_tenant
    if rates["spans"] < 0.95 * offered:
        print(f"warning: the machine took only {rates['spans']:,.0f} of {offered:,} spans a second", flush=True)
    counts = Counter(f"{call.caller} {call.kind} {call.area}" for call in calls)
    return Run(
        source=name,
        counted_seconds=seconds,
        tenants=traffic.tenants,
        nodes=len(workers["ingest"]),
        spans=rates["spans"],
        otlp_bytes=rates["otlp_bytes"],
        wire_bytes=rates["wire_bytes"],
        log_bytes=rates["log_bytes"],
        stored_bytes_per_span=size / stored if stored else 0,
        cpu={role: rates[role] for role in module.ROLES},
        requests={call: count / used["seconds"] for call, count in sorted(counts.items())},
        lost_swaps=sum(call.status == 412 for call in calls) / used["seconds"],
    )


def _spans_per_request(traffic: Traffic) -> int:
    return min(SPANS_PER_REQUEST, traffic.spans_per_tenant // 2 or 1)


def _start(role: str, traffic: Traffic, cloud: front.Front) -> Iterator[Server]:
    size = module.default_size(role)
    memory = traffic.ingest_memory if role == "ingest" else size.memory_setting
    options = ("--roles", role, "--memory", f"{memory}MiB", "--retention", "30d", "--log-format", "json")
    queues = ("--compact-queue", cloud.queue("compact"), "--rollup-queue", cloud.queue("rollup"))
    return (Server(*options, *queues, env=cloud.environment(role)) for _ in range(size.min))


class _Clients:
    """The tenants' senders and the load balancer's health checks."""

    def __init__(
        self, traffic: Traffic, source: Source, tenants: Sequence[Tenant], workers: Mapping[str, Sequence[Server]]
    ) -> None:
        self._traffic, self._source, self._tenants, self._workers = traffic, source, tenants, workers
        self._nodes = [Sender(node.client.url) for node in workers["ingest"]]
        self._random = np.random.default_rng(1)
        self.totals = dict.fromkeys(("spans", "otlp_bytes", "wire_bytes"), 0)

    async def observe(
        self, cloud: front.Front, warm_up: float, seconds: float
    ) -> tuple[dict[str, float], list[front.Call]]:
        """What was used, and the calls that were made, in the `seconds` after the warm-up."""
        async with asyncio.TaskGroup() as tasks:
            senders = self._tenants if self._traffic.spans_per_tenant else []
            # Tenants start apart, or all their flushes and merges would fall on the same moments.
            delays = np.linspace(0, warm_up / 2, len(senders), endpoint=False)
            loops = [tasks.create_task(self._send(*pair, tasks)) for pair in zip(senders, delays, strict=True)]
            loops.append(tasks.create_task(self._check_health()))
            await asyncio.sleep(warm_up)
            cloud.take_calls()
            before = self._used()
            await asyncio.sleep(seconds)
            after, calls = self._used(), cloud.take_calls()
            for loop in loops:
                loop.cancel()
        for node in self._nodes:
            node.close()
        return {name: after[name] - before[name] for name in after}, calls

    def _used(self) -> dict[str, float]:
        used = {"seconds": time.monotonic(), "log_bytes": 0, **self.totals}
        for role, servers in self._workers.items():
            used[role] = sum(sum(psutil.Process(server.process.pid).cpu_times()[:2]) for server in servers)
            used["log_bytes"] += sum(len(server.log) for server in servers)
        return used

    async def _send(self, tenant: Tenant, delay: float, tasks: asyncio.TaskGroup) -> None:
        due, pieces, size = time.monotonic() + delay, self._source.pieces, _spans_per_request(self._traffic)
        first = self._random.integers(len(pieces))
        await asyncio.sleep(delay)
        for piece in cycle(pieces[first:] + pieces[:first]):
            now, left = time.time_ns(), len(piece.recording)
            for body in piece.repeat(range(now - LATENESS, now), self._random):
                spans = min(size, left)
                tasks.create_task(self._post(tenant, body, spans))
                left -= spans
                due += spans / self._traffic.spans_per_tenant
                await asyncio.sleep(due - time.monotonic())

    async def _post(self, tenant: Tenant, body: bytes, spans: int) -> None:
        node = self._nodes[self._random.integers(len(self._nodes))]
        # Level 6 is the default of the Collector and of the SDKs' libraries.
        sent = (gzip.compress(body, 6), "gzip") if self._traffic.gzip else (body, "identity")
        moved = await node.post(tenant.write_key, *sent)
        self.totals["wire_bytes"] += moved
        self.totals["otlp_bytes"] += len(body)
        self.totals["spans"] += spans

    async def _check_health(self) -> None:
        while True:
            for server in (*self._workers["ingest"], *self._workers["gateway"]):
                await asyncio.to_thread(server.client.ask, "/readyz")
            await asyncio.sleep(module.HEALTH_CHECK_SECONDS / module.ZONES)
