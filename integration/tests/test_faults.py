"""Real processes under real trouble: a full disk, signals, rivals on one folder, and more load than they can take."""

import os
import random
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

import grpc
import pytest
import requests

from harness import otlp
from harness.client import Client
from harness.clock import DAY, HOUR, YESTERDAY, eventually
from harness.paths import BINARY
from harness.process import Server, environment, peak_memory, run
from harness.spans import assert_same_spans, span
from harness.tenants import contents

MIB = 2**20
DAYS = range(YESTERDAY - DAY, YESTERDAY + DAY)
HOURS = range(YESTERDAY - 2 * HOUR, YESTERDAY + 2 * HOUR)
BATCH = 20


class Load:
    """Each request has a span name of its own, so the statistics tell how often each is stored."""

    def __init__(self) -> None:
        self.acknowledged: list[str] = []

    def send(self, client: Client, padding: int = 0) -> requests.Response:
        name = random.randbytes(8).hex()
        # A value that the spans shared would take memory only once.
        pads = ({"padding": random.randbytes(padding // BATCH // 2).hex()} for _ in range(BATCH))
        spans = (span(name[:1], name, start=random.choice(HOURS), attributes=pad) for pad in pads)
        reply = client.post_otlp(otlp.serialise(spans))
        if reply.ok:
            self.acknowledged.append(name)
        else:
            assert reply.status_code in (429, 503)
            assert reply.headers["retry-after"].isdigit()
        return reply

    def send_if_up(self, server: Server) -> None:
        with suppress(requests.ConnectionError):
            self.send(server.client.with_key(None))

    def assert_stored_once(self, client: Client) -> None:
        expected = dict.fromkeys(self.acknowledged.copy(), BATCH)
        counts = Counter({row["name"]: row["count"] for row in client.stats("operations", within=DAYS, limit=100_000)})
        assert {name: counts[name] for name in expected} == expected
        assert max(counts.values(), default=0) <= BATCH


@contextmanager
def repeating(*actions: Callable[[], object]) -> Iterator[None]:
    """Each action runs again and again in a thread of its own, and must not fail."""
    stop = Event()

    def repeat(action: Callable[[], object]) -> None:
        while not stop.wait(0.05):
            action()

    with ThreadPoolExecutor(len(actions)) as pool:
        running = [pool.submit(repeat, action) for action in actions]
        try:
            yield
        finally:
            stop.set()
        for action in running:
            action.result()


def test_a_full_disk_refuses_writes_serves_reads_and_recovers(tmp_path: Path) -> None:
    # The server gets a small disk in a mount namespace of its own.
    script = 'mount -t tmpfs -o size=16m none "$0" && exec "$@"'
    launcher = ("unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path)
    with Server("--store", tmp_path / "store", "--flush-interval", "1h", launcher=launcher) as server:
        client, load, disk = server.client, Load(), Path(f"/proc/{server.process.pid}/root{tmp_path}")
        client.send([early := span(start=DAYS.start)])
        assert_same_spans(client.trace(early.trace_id), [early])
        assert load.send(client).ok
        with pytest.raises(OSError, match="No space left"), (disk / "ballast").open("wb", buffering=0) as ballast:
            while True:
                ballast.write(bytes(4096))

        assert b"No space left" in load.send(client, padding=MIB).content
        with pytest.raises(grpc.RpcError) as refusal:
            client.offer([span(attributes={"padding": random.randbytes(MIB)})], "grpc")
        assert refusal.value.code() == grpc.StatusCode.UNAVAILABLE
        assert_same_spans(client.trace(early.trace_id), [early])
        assert client.count(within=range(DAYS.start, DAYS.start + HOUR)) == 1
        # What is acknowledged and cannot be flushed is not left out of an answer.
        assert client.ask("/api/v1/stats/operations", within=DAYS).status_code == 503

        (disk / "ballast").unlink()
        assert load.send(client, padding=MIB).ok
        load.assert_stored_once(client)
        run("verify", "--store", disk / "store")


def test_sigterm_under_load_leaves_everything_in_parquet(store: Path) -> None:
    load = Load()
    with (
        Server("--store", store, "--flush-interval", "1h") as server,
        repeating(*[lambda: load.send_if_up(server)] * 4),
    ):
        time.sleep(2)
        server.process.terminate()
        # Fargate sends SIGKILL after 30 seconds.
        assert server.process.wait(timeout=30) == 0
    assert load.acknowledged
    assert not contents(store, "journal/**/*")
    with Server("--store", store, "--roles", "gateway") as reader:
        load.assert_stored_once(reader.client)


def test_a_torn_file_of_a_killed_process_is_harmless(server: Server, store: Path) -> None:
    load = Load()
    load.send(server.client)
    server.kill()
    [journal] = contents(store, "journal/*/*").values()
    for name, data in ((".tmpTorn", journal[:-9]), (".tmpEmpty", b"")):
        (store / ".scratch" / name).write_bytes(data)
        os.utime(store / ".scratch" / name, (0, 0))
    server.start()
    load.assert_stored_once(server.client)
    assert not list(store.glob(".scratch/.tmp[TE][om]*"))
    run("verify", "--store", store)


def test_two_servers_and_compactions_share_a_folder_while_one_is_killed(store: Path) -> None:
    """With no grace, files are deleted under queries and uploads are swept before their commits."""
    options = ("--store", store, "--flush-interval", "100ms", "--grace", "0s")
    own, other = Load(), Load()
    with Server(*options) as steady, Server(*options) as victim:
        with repeating(
            lambda: own.send(steady.client.with_key(None)),
            lambda: other.send_if_up(victim),
            lambda: own.assert_stored_once(steady.client.with_key(None)),
            lambda: run("compact", "--store", store, "--grace", "0s"),
        ):
            for _ in range(4):
                time.sleep(random.uniform(0.5, 2))
                victim.kill()
                victim.start()
        run("compact", "--store", store)
        for load, server in ((own, victim), (other, steady)):
            assert load.acknowledged
            load.assert_stored_once(server.client)
    run("verify", "--store", store)


def test_compaction_killed_at_any_moment_changes_no_count(store: Path) -> None:
    load = Load()
    with Server("--store", store, "--roles", "ingest,gateway") as server:
        for number in range(6):
            for _ in range(3):
                load.send(server.client)
                server.client.count(within=DAYS)
            written = len(contents(store, "compacted/**/*"))
            command: list[str | Path] = [BINARY, "compact", "--store", store]
            with subprocess.Popen(command, env=environment({})) as compaction:
                # An output appears just before the commit that retires its inputs.
                while len(list(store.glob("compacted/*/*/*"))) <= written + number % 3 and compaction.poll() is None:
                    time.sleep(0.0005)
                compaction.kill()
            load.assert_stored_once(server.client)
        run("compact", "--store", store, "--grace", "0s")
        load.assert_stored_once(server.client)
    run("verify", "--store", store)


def test_overload_is_refused_for_a_retry_in_bounded_memory(store: Path) -> None:
    load = Load()
    with Server("--store", store, "--roles", "ingest,gateway", "--memory", "1GiB") as server:
        # Journal commits go on while no flush can, so more comes in than goes out, on a machine of any speed.
        (store / "raw").write_text("a file where the folder should be")
        with ThreadPoolExecutor(32) as pool:
            replies = list(pool.map(lambda _: load.send(server.client.with_key(None), 4 * MIB), range(96)))
        assert Counter(reply.status_code for reply in replies).keys() == {200, 503}
        assert peak_memory(server.process.pid) < 1024 * MIB
        assert "refused request" in server.log

        (store / "raw").unlink()

        def is_accepted_again() -> None:
            assert load.send(server.client, 4 * MIB).ok

        eventually(is_accepted_again)
        load.assert_stored_once(server.client)
