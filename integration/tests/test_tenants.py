"""Tenants, keys, limits, retention and deletion, all changed while a server runs."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import otlp
from harness.client import Client, Json
from harness.clock import DAY, HOUR, MINUTE
from harness.paths import BINARY
from harness.process import Server, environment, run
from harness.spans import NOON, assert_same_spans, span
from harness.tenants import Tenant, contents

EVER = range(NOON - 30 * DAY, NOON + 3 * DAY)


def tenant(store: Path, *arguments: str) -> Json:
    return json.loads(run("tenant", *arguments, "--store", store).stdout or "null")


def answering(answer: str, store: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    command: list[str | Path] = [BINARY, "tenant", *arguments, "--store", store]
    return subprocess.run(command, input=answer, env=environment({}), capture_output=True, text=True)


def status(client: Client, **headers: str) -> int:
    return client.request("GET", "/api/v1/search", headers).status_code


def test_the_first_tenant_closes_the_store_for_good(server: Server, store: Path) -> None:
    server.client.send([early := span()])
    red = Tenant.add(store, "red")
    assert status(server.client) == server.client.post_otlp(b"").status_code == 401
    assert status(red.reader(server)) == 200
    assert not any(key.encode() in data for key in (red.read_key, red.write_key) for data in contents(store).values())
    assert "exists already" in run("tenant", "add", "red", "--store", store, check=False).stderr

    assert_same_spans(Tenant.add(store, "default").reader(server).trace(early.trace_id), [early])
    for key in tenant(store, "key", "list", "--format", "json"):
        tenant(store, "key", "revoke", key["name"])
    assert status(server.client) == status(red.reader(server)) == 401


@pytest.mark.parametrize("settings", [[], ["spans-per-second=9"]])
def test_the_keyless_tenant_gets_keys_later_and_loses_no_span_unasked(
    server: Server, store: Path, settings: list[str]
) -> None:
    server.client.send([early := span()])
    server.client.flush()
    if settings:
        tenant(store, "set", "default", *settings)
    Tenant.add(store, "red")
    declined = answering("n", store, "add", "default", "retention=1h")
    assert (declined.returncode, "removes 1 span " in declined.stderr) == (1, True)

    assert_same_spans(Tenant.add(store, "default").reader(server).trace(early.trace_id), [early])
    assert tenant(store, "list", "--format", "json")[0]["spans_per_second"] == (9 if settings else None)
    assert "exists already" in run("tenant", "add", "default", "--store", store, check=False).stderr


def test_tenants_added_at_once_are_all_kept(store: Path) -> None:
    with ThreadPoolExecutor(8) as pool:
        added = list(pool.map(lambda number: Tenant.add(store, f"t{number}").name, range(8)))
    assert [row["tenant"] for row in tenant(store, "list", "--format", "json")] == added


def test_keys_are_added_rotated_and_revoked(server: Server, store: Path) -> None:
    red, blue, _ = (Tenant.add(store, name) for name in ("red", "blue", "green"))
    blue.writer(server).send([sent := span()])
    first = server.client.with_key(tenant(store, "key", "add", "grafana", "read", "red", "blue")["key"])
    assert status(first) == 400
    assert status(first, **{"x-scope-orgid": "green"}) == 403
    for name, expected in (("blue", 200), ("red", 404)):
        assert first.request("GET", f"/api/v1/traces/{sent.trace_id}", {"x-scope-orgid": name}).status_code == expected

    def statuses(*clients: Client) -> list[int]:
        return [status(client, **{"x-scope-orgid": "red"}) for client in clients]

    second = server.client.with_key(tenant(store, "key", "rotate", "grafana")["key"])
    assert statuses(first, second) == [200, 200]
    listed = tenant(store, "key", "list", "red", "--format", "json")
    assert [(key["name"], bool(key["expires"])) for key in listed] == [
        ("grafana", True),
        ("grafana", False),
        ("red-read", False),
        ("red-write", False),
    ]
    third = server.client.with_key(tenant(store, "key", "rotate", "grafana", "--overlap", "0s")["key"])
    assert statuses(first, second, third) == [401, 401, 200]
    tenant(store, "key", "revoke", "grafana")
    assert statuses(third, red.reader(server)) == [401, 200]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["set", "blue", "retention=1d"], "no tenant"),
        (["set", "red", "retention=1m"], "1h or more"),
        (["set", "red", "retention=soon"], "retention=soon"),
        (["set", "red", "concurrent-queries=0"], "zero"),
        (["set", "red", "colour=red"], "no such setting"),
        (["delete", "blue", "--yes"], "no tenant"),
        (["key", "add", "red-read", "read", "red"], "exists already"),
        (["key", "add", "a b", "read", "red"], "not a key name"),
        (["key", "add", "other", "read", "red", "blue"], "no tenant"),
        (["key", "rotate", "other"], "no key named"),
        (["key", "revoke", "other"], "no key named"),
    ],
)
def test_a_bad_change_is_refused_with_its_cause(store: Path, arguments: list[str], cause: str) -> None:
    Tenant.add(store, "red")
    before = contents(store)
    refused = run("tenant", *arguments, "--store", store, check=False)
    assert refused.returncode != 0
    assert cause in refused.stderr
    assert contents(store) == before


def test_every_setting_is_set_shown_and_taken_back(store: Path) -> None:
    typed = {
        "retention": ("36h", "36h"),
        "spans_per_second": ("10", 10),
        "concurrent_queries": ("2", 2),
        "scanned_bytes_per_query": ("1KiB", 1024),
        "indexed_attributes": ("a,b", ["a", "b"]),
        "sample_rate_attribute": ("rate", "rate"),
    }
    row = {"tenant": "red", "state": "active"}
    Tenant.add(store, "red", *(f"{name}={text}" for name, (text, _) in typed.items()))
    assert tenant(store, "list", "--format", "json") == [row | {name: shown for name, (_, shown) in typed.items()}]
    tenant(store, "set", "red", *(f"{name}=default" for name in typed))
    assert tenant(store, "list", "--format", "json") == [row | dict.fromkeys(typed)]


def test_a_tenant_over_its_rate_is_told_to_retry_and_slows_no_other(server: Server, store: Path) -> None:
    red, blue = Tenant.add(store, "red", "spans-per-second=1"), Tenant.add(store, "blue")
    red.writer(server).send(span() for _ in range(1000))
    refused = red.writer(server).post_otlp(otlp.serialise([span()]))
    assert (refused.status_code, refused.headers["retry-after"].isdigit()) == (429, True)
    assert b"1 spans a second" in refused.content
    assert blue.writer(server).post_otlp(otlp.serialise([span()])).ok
    tenant(store, "set", "red", "spans-per-second=default")
    assert red.writer(server).post_otlp(otlp.serialise([span()])).ok
    assert red.reader(server).count(within=EVER) == 1001


def test_a_scan_past_the_tenants_limit_is_refused(server: Server, store: Path) -> None:
    red = Tenant.add(store, "red", "scanned-bytes-per-query=1KiB")
    red.writer(server).send(span() for _ in range(500))
    for path in ("/api/v1/stats/operations", "/api/v1/search", "/api/v1/service-map", "/api/v1/attributes"):
        refused = red.reader(server).ask(path, within=EVER)
        assert (path, refused.status_code) == (path, 400)
        assert "limit is 1024" in refused.json()["error"]


def test_attributes_that_are_not_indexed_are_still_found(server: Server, store: Path) -> None:
    spans = [span(attributes={"user": n, **{f"noise.{k}": f"{n}" for k in range(10)}}) for n in range(2000)]
    for name, settings in (("all", []), ("few", ["indexed-attributes=user"])):
        own = Tenant.add(store, name, *settings)
        own.writer(server).send(spans)
        for attribute in ("user=77", "noise.3=77"):
            assert [row["trace_id"] for row in own.reader(server).search(within=EVER, attr=attribute)] == [
                spans[77].trace_id
            ]
    sizes = [max(map(len, contents(store, f"raw/tenant={name}/*/*").values())) for name in ("all", "few")]
    assert sizes[1] < sizes[0] - 20_000


def test_a_shorter_retention_asks_first_and_removes_only_what_it_showed(store: Path) -> None:
    now = time.time_ns()
    young, old, ancient = (span(start=now - age) for age in (71 * HOUR, 73 * HOUR + MINUTE, 9 * DAY))
    red, red2 = Tenant.add(store, "red"), Tenant.add(store, "red2")
    foreign = {"notes.txt": b"mine", "raw/tenant=red/hour=2020-01-01-00/theirs.parquet": b"not spanlake's"}
    for key, data in foreign.items():
        (store / key).parent.mkdir(parents=True, exist_ok=True)
        (store / key).write_bytes(data)

    with Server("--store", store, "--roles", "ingest,gateway") as server:
        for own in (red, red2):
            own.writer(server).send([young, old, ancient])
        run("compact", "--store", store, "--grace", "0s")
        before = contents(store)
        for answer in ("", "n\n"):
            declined = answering(answer, store, "set", "red", "retention=3d")
            assert (declined.returncode, "removes 2 spans" in declined.stderr) == (1, True)
        assert contents(store) == before

        assert answering("y\n", store, "set", "red", "retention=3d").returncode == 0
        run("compact", "--store", store, "--grace", "0s")
        assert [row["trace_id"] for row in red.reader(server).search(within=EVER)] == [young.trace_id]
        assert red.reader(server).count(within=EVER) == 1
        assert red.reader(server).ask(f"/api/v1/traces/{old.trace_id}").status_code == 404
        refused = red.writer(server).offer([old])
        assert (refused.rejected_spans, "retention" in refused.error_message) == (1, True)

    after = contents(store)
    assert {
        key: data for key, data in before.items() if "tenant=red2/" in key or key in foreign
    }.items() <= after.items()
    assert len(contents(store, "compacted/tenant=red/*/*")) == len(contents(store, "rollups/tenant=red/*/*")) == 1
    run("verify", "--store", store)
    assert answering("", store, "set", "red", "retention=4d").returncode == 0


def test_deleting_a_tenant_removes_all_its_data_and_frees_its_name(store: Path) -> None:
    red, red2 = Tenant.add(store, "red"), Tenant.add(store, "red2")
    spans = [span(start=NOON + hours * HOUR) for hours in range(-30, 3, 4)]
    with Server("--store", store, "--roles", "ingest,gateway", "--flush-interval", "1h") as server:
        for own in (red, red2):
            own.writer(server).send(spans)
        run("compact", "--store", store, "--grace", "0s")
        others = contents(store, "*/tenant=red2/**/*")
        red.writer(server).send([span(name="still in the journal")])

        declined = answering("", store, "delete", "red")
        assert (declined.returncode, f"removes {len(spans)} spans" in declined.stderr) == (1, True)
        tenant(store, "delete", "red", "--yes")
        assert status(red.reader(server)) == red.writer(server).post_otlp(b"").status_code == 401
        assert "deleted" in run("sql", "SELECT 1", "--tenant", "red", "--store", store, check=False).stderr
        assert "still has spans" in run("tenant", "add", "red", "--store", store, check=False).stderr

        run("compact", "--store", store, "--grace", "0s")
        assert {key.split("/")[0] for key in contents(store, "*/tenant=red/**/*")} == {"manifests"}
        assert contents(store, "*/tenant=red2/**/*") == others
        assert Tenant.add(store, "red").reader(server).count(within=EVER) == 0
        assert status(red.reader(server)) == 401
    run("verify", "--store", store)
