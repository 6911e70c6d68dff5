"""Offers one server twice the load that it can take, from many tenants, and then floods it from one.

It must not crash or pass its memory, must hold every acknowledged span once, and must keep a quiet tenant's P99 within
three times its idle value during the flood. The exit status says whether all that held.

The server gets half of the machine's cores, and its clients the others, as if they were on machines of their own.
"""

import argparse
import math
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from harness.clock import HOUR
from harness.process import Server, peak_memory, run, run_measured
from harness.tenants import Tenant
from soak import quiet
from soak.flood import Flood, Tally

MIB = 2**20
SLOWDOWN_ALLOWED = 3
CORES = sorted(os.sched_getaffinity(0))
SERVER_CORES, CLIENT_CORES = CORES[::2], CORES[1::2]


class Soak:
    def __init__(self, server: Server, quiet_tenant: Tenant) -> None:
        self.server, self.quiet_tenant, self.flood = server, quiet_tenant, Flood(server.client.url)
        print(f"{'':22}{'offered/s':>11}{'accepted/s':>11}{'quiet P99: write':>18}{'query':>11}  refused  peak MiB")

    def phase(
        self, name: str, seconds: float, tenants: Sequence[Tenant] = (), rate: float = math.inf, connections: int = 900
    ) -> tuple[Tally, list[float]]:
        """Returns the flood's replies, and the quiet tenant's P99 of writes and of queries."""
        with on_cores(CLIENT_CORES), ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other_process:
            probing = other_process.submit(quiet.probe, self.server.client.url, self.quiet_tenant, seconds)
            tally = self._in_background(tenants, seconds, rate, connections) if tenants else Tally(seconds)
            timings = probing.result()
        self.flood.acknowledged[self.quiet_tenant.name] += timings.acknowledged
        p99 = [float(np.percentile(seconds, 99)) * 1000 for seconds in (timings.writes, timings.queries)]
        load = f"{name:22}{tally.offered:11,.0f}{tally.accepted:11,.0f}"
        print(f"{load}{p99[0]:15.1f} ms{p99[1]:8.1f} ms{timings.refused:9}{self.peak // MIB:10}", flush=True)
        return tally, p99

    def _in_background(self, tenants: Sequence[Tenant], seconds: float, rate: float, connections: int) -> Tally:
        """The flood must not keep the quiet tenant's own client from a core."""
        with ThreadPoolExecutor(1, initializer=os.nice, initargs=(10,)) as thread:
            return thread.submit(self.flood.run, tenants, seconds, rate, connections).result()

    @property
    def peak(self) -> int:
        return peak_memory(self.server.process.pid)

    def holds_each_span_once(self, tenants: Sequence[Tenant], within: range) -> bool:
        counts = {tenant.name: tenant.reader(self.server).count(within=within) for tenant in tenants}
        return counts == {tenant.name: self.flood.acknowledged[tenant.name] for tenant in tenants}


@contextmanager
def on_cores(cores: Sequence[int]) -> Iterator[None]:
    """For this thread, and for the threads and processes that it starts."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def soak(store: Path, minutes: float, tenant_count: int, memory_mib: int) -> dict[str, bool]:
    everyone = [Tenant.add(store, f"t{number}") for number in range(tenant_count)]
    quiet_tenant, *busy = everyone
    options, brief = ("--store", store, "--memory", f"{memory_mib}MiB"), min(60, 20 * minutes)
    within = range(time.time_ns() - HOUR, time.time_ns() + 24 * HOUR)
    with ExitStack() as running:
        with on_cores(SERVER_CORES):
            server = running.enter_context(Server(*options))
        quiet_tenant.writer(server).send(quiet.history())
        run("compact", *options)
        test = Soak(server, quiet_tenant)
        _, idle = test.phase("idle", brief)
        capacity = test.phase("all it takes", brief, busy, connections=16)[0].accepted
        overload, _ = test.phase("twice that", 60 * minutes, busy, 2 * capacity)
        is_whole = test.holds_each_span_once(everyone, within)
        peak = run_measured("compact", *options, "--grace", "0s")

        _, flooded = test.phase("one floods", brief, busy[:1], 2 * capacity)
        run("tenant", "set", busy[0].name, f"spans-per-second={capacity / 10:.0f}", *options)
        peak = max(peak, run_measured("compact", *options, "--grace", "0s"))
        _, limited = test.phase("one floods, limited", brief, busy[:1], 2 * capacity)
        peak = max(peak, run_measured("compact", *options, "--grace", "0s"))
        is_whole &= test.holds_each_span_once(everyone, within)
        peak = max(peak, test.peak)
        server.stop()

    def fairness(name: str, p99: Sequence[float]) -> dict[str, bool]:
        write, query = (busy / idle for busy, idle in zip(p99, idle, strict=True))
        return {f"quiet P99 beside {name}: {write:.1f}× and {query:.1f}× idle": max(write, query) <= SLOWDOWN_ALLOWED}

    return {
        f"offered {overload.offered / capacity:.1f}× what it can take": overload.offered >= 1.9 * capacity,
        f"peak memory {peak // MIB} MiB of {memory_mib}": peak <= memory_mib * MIB,
        f"{test.flood.acknowledged.total():,} acknowledged spans, each once": is_whole,
        "verify finds no fault": run("verify", *options, check=False).returncode == 0,
        **fairness("a flood", flooded),
        **fairness("a flood that has a rate limit", limited),
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="just soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=10, help="how long the overload lasts")
    parser.add_argument("--tenants", type=int, default=200)
    parser.add_argument("--memory", type=int, default=1024, metavar="MIB")
    parser.add_argument("--folder", type=Path, help="where the store is made; it takes up to 100 bytes a span")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="spanlake-soak-", dir=options.folder) as store:
        findings = soak(Path(store), options.minutes, options.tenants, options.memory)
    for finding, holds in findings.items():
        print("held  " if holds else "MISSED", finding)
    return 0 if all(findings.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
