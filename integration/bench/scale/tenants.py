"""The ingest rate with many active tenants, against that with one."""

import asyncio
import pickle
import resource
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path

from bench.front import serving, summary
from bench.repeat import SPANS_PER_REQUEST
from bench.scale import hour
from bench.scale.result import Result
from bench.sender import Sender
from bench.source import Source
from harness.process import Server
from harness.tenants import Tenant

# A node on S3 commits a few times a second, so fewer requests in flight would set the rate by themselves.
IN_FLIGHT = 256
LEAST_SHARE = 0.5


def ingest_rate(source: Source, spans: int, count: int, cache: Path) -> Iterator[Result]:
    registry = cache / f"{count}-tenants"
    tenants = _registered(registry, count)
    one, many = (_rates(source, spans, active, registry / "store") for active in (tenants[:1], tenants))
    for measure, alone, together in zip(("Spans a second", "Spans per CPU-second"), one, many, strict=True):
        yield Result(f"{measure}, one tenant", f"{alone:,.0f}")
        figure, share = f"{together:,.0f}, or {together / alone:.2f}×", together / alone
        yield Result(f"{measure}, {count:,} tenants", figure, f"at least {LEAST_SHARE}×", share >= LEAST_SHARE)


def _registered(folder: Path, count: int) -> list[Tenant]:
    """Tenants of the empty store in `folder`. Each takes a command to add, so they are kept."""
    keys = folder / "keys.pickle"
    if not keys.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        keys.write_bytes(pickle.dumps([Tenant.add(folder / "store", f"t{number}") for number in range(count)]))
    return list(pickle.loads(keys.read_bytes()))


def _rates(source: Source, spans: int, tenants: Sequence[Tenant], empty_store: Path) -> tuple[float, float]:
    """Spans a second and per CPU-second, from the first request until the node has flushed all and left."""
    with tempfile.TemporaryDirectory() as folder:
        store = Path(shutil.copytree(empty_store, Path(folder, "store")))
        with serving(store) as front, Server("--roles", "ingest", env=front.environment("ingest")) as node:
            began, cpu = time.monotonic(), -_cpu_of_children()
            sent = asyncio.run(_send(node.client.url, _requests(source, spans), tenants))
            node.stop()
            seconds, cpu = time.monotonic() - began, cpu + _cpu_of_children()
            print(f"{len(tenants):,} active, {seconds:.1f} s: {summary(front.take_calls())}", flush=True)
        with Server("--store", store, "--roles", "gateway") as gateway:
            for tenant in tenants:
                assert tenant.reader(gateway).count(within=hour.WINDOW) == sent[tenant], f"{tenant.name} lacks spans"
    return sent.total() / seconds, sent.total() / cpu


def _requests(source: Source, spans: int) -> Iterator[tuple[bytes, int]]:
    for _, repeat in source.spread(spans, hour.WINDOW):
        for body, left in zip(repeat, range(len(repeat.starts), 0, -SPANS_PER_REQUEST), strict=True):
            yield body, min(left, SPANS_PER_REQUEST)


async def _send(url: str, requests: Iterator[tuple[bytes, int]], tenants: Sequence[Tenant]) -> Counter[Tenant]:
    sender, turns, sent = Sender(url), zip(requests, cycle(tenants)), Counter[Tenant]()

    async def drain() -> None:
        for (body, spans), tenant in turns:
            await sender.post(tenant.write_key, body)
            sent[tenant] += spans

    await asyncio.gather(*(drain() for _ in range(IN_FLIGHT)))
    sender.close()
    return sent


def _cpu_of_children() -> float:
    """Of those that have ended, so the front is not among them."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
