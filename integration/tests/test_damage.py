"""A damaged object is named by `verify`, never gives a smaller answer in silence, and is repaired by `rebuild`."""

import json
import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from harness import otlp
from harness.client import Client, Json
from harness.clock import DAY, HOUR, YESTERDAY, rfc3339
from harness.oracle import Oracle, assert_all_stats, assert_calls
from harness.process import Server, run
from harness.spans import Span, assert_same_spans, span
from harness.tenants import contents
from harness.traffic import traffic

DATE = rfc3339(YESTERDAY)[:10]
HURT, OTHER = range(YESTERDAY, YESTERDAY + DAY), range(YESTERDAY - DAY, YESTERDAY)
BOTH = range(OTHER.start, HURT.stop)
SPANS = traffic(1, 900, range(YESTERDAY - HOUR, YESTERDAY + 3 * HOUR - HOUR // 10))
SPANS += [root := span("web", start=YESTERDAY - 1), span("stock", parent=root)]
TRUTH = Oracle(SPANS)
MANIFEST = f"manifests/tenant=default/day={DATE}.json"
DERIVED = ["rollups", "edges", "day-rollups", "day-edges", "index"]


def flip(at: Callable[[int], int]) -> Callable[[Path], object]:
    def damage(path: Path) -> None:
        data = bytearray(path.read_bytes())
        data[at(len(data))] ^= 0x10
        replace(path, bytes(data))

    return damage


def replace(path: Path, data: bytes) -> None:
    """A compacted file may be a hard link to a raw one, which is not to change."""
    path.unlink()
    path.write_bytes(data)


DAMAGE: dict[str, Callable[[Path], object]] = {
    "early bit": flip(lambda _: 30),
    "late bit": flip(lambda size: size - 30),
    "cut": lambda path: replace(path, path.read_bytes()[:-40]),
    "emptied": lambda path: replace(path, b""),
    "deleted": Path.unlink,
}


@pytest.fixture(scope="module")
def original(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Compacted twice within the grace, so that most spans are also in files that have been replaced."""
    store = tmp_path_factory.mktemp("original")
    with Server("--store", store, "--roles", "ingest,gateway") as server:
        for part in (SPANS[::2], SPANS[1::2] + SPANS[:50]):
            server.client.send(part)
            run("compact", "--store", store)
        server.stop()
    assert "No faults" in run("verify", "--store", store).stdout
    return store


@pytest.fixture
def lake(original: Path, store: Path) -> Path:
    return Path(shutil.copytree(original, store))


@pytest.fixture
def client(lake: Path) -> Iterator[Client]:
    with Server("--store", lake, "--roles", "ingest,gateway", "--memory", "256MiB") as server:
        yield server.client


def live_key(store: Path, area: str) -> str:
    """An object of the hurt day that its manifest names."""
    manifest = (store / MANIFEST).read_text()
    retired = json.loads(manifest)["retired"]
    keys = (key for key in sorted(contents(store, f"{area}/*/*={DATE}*/*")) if key not in retired)
    return next(key for key in keys if Path(key).stem in manifest)


def rewrite_manifest(store: Path, change: Callable[[Json], object]) -> None:
    """Changes the manifest and keeps its checksum right, as a bug would."""
    manifest = json.loads((store / MANIFEST).read_bytes())
    del manifest["crc32"]
    change(manifest)
    body = json.dumps(manifest).encode()[:-1]
    (store / MANIFEST).write_bytes(body + b',"crc32":"%08x"}\n' % zlib.crc32(body))


def faults(store: Path) -> list[str]:
    verified = run("verify", "--store", store, check=False)
    assert verified.returncode == 1, verified.stdout
    return [line.split()[0] for line in verified.stdout.splitlines()[:-1]]


def assert_exact(client: Client, within: range, truth: Oracle = TRUTH) -> None:
    assert_all_stats(client, truth, within)
    assert_calls(client.edges(within=within), truth.calls(within))


def assert_whole_or_says_so(client: Client, key: str) -> None:
    ragged = range(HURT.start + 7, HURT.start + HOUR // 2)
    for within in (HURT, ragged):
        reply = client.ask("/api/v1/stats/operations", within=within)
        if key not in reply.text:
            assert sum(row["count"] for row in reply.json()["rows"]) == len(TRUTH.within(within))
    for trace_id in {sent.trace_id for sent in TRUTH.within(ragged)[:40]}:
        reply = client.ask(f"/api/v1/traces/{trace_id}")
        if key not in reply.text:
            assert_same_spans(client.trace(trace_id), [sent for sent in SPANS if sent.trace_id == trace_id])


@pytest.mark.parametrize("how", ["early bit", "cut", "deleted"])
@pytest.mark.parametrize("area", DERIVED)
def test_what_is_derived_is_read_around_and_rebuilt(lake: Path, client: Client, area: str, how: str) -> None:
    DAMAGE[how](lake / (key := live_key(lake, area)))
    assert faults(lake) == [key]
    assert_exact(client, BOTH)
    assert_exact(client, range(HURT.start, HURT.start + HOUR))
    assert len(client.trace(root.trace_id)) == 2
    assert f"repaired {key}" in run("rebuild", "--store", lake).stdout
    run("verify", "--store", lake)
    assert client.get("/api/v1/stats/operations", within=BOTH)["source"]["rolled_up_spans"] == len(SPANS)


@pytest.mark.parametrize("how", DAMAGE)
def test_a_span_file_is_only_given_up_knowingly(lake: Path, client: Client, how: str) -> None:
    DAMAGE[how](lake / (key := live_key(lake, "compacted")))
    assert faults(lake) == [key]
    assert_whole_or_says_so(client, key)
    assert client.count(within=OTHER) == len(TRUTH.within(OTHER))

    refused = run("rebuild", "--store", lake, check=False)
    assert (refused.returncode, key in refused.stdout) == (1, True)
    assert faults(lake) == [key]
    lost = TRUTH.within(range(YESTERDAY, YESTERDAY + HOUR))
    assert f"loses {len(lost)} spans" in run("rebuild", "--store", lake, "--give-up", key, "--yes").stderr
    run("verify", "--store", lake)
    assert_all_stats(client, Oracle(set(SPANS) - set(lost)), BOTH)


def test_a_span_file_with_a_damaged_index_loses_nothing(lake: Path, client: Client) -> None:
    # The attribute index lies last before the checksums, and many values make it longer than a checked block.
    late = [span(start=YESTERDAY + 9 * HOUR, attributes={f"k{k}": n for k in range(20)}) for n in range(400)]
    client.send(late)
    run("compact", "--store", lake)
    [entry] = [file for file in json.loads((lake / MANIFEST).read_bytes())["files"] if file["hour"].endswith("-09")]
    key = f"compacted/tenant=default/hour={entry['hour']}/{entry['id']}.parquet"
    flip(lambda _: int(entry["tail_at"]) - 1)(lake / key)
    assert faults(lake) == [key]
    run("rebuild", "--store", lake)
    run("verify", "--store", lake)
    assert_same_spans(client.trace(late[7].trace_id), [late[7]])
    assert client.count(within=BOTH) == len(SPANS) + len(late)


@pytest.mark.parametrize("how", DAMAGE)
def test_a_manifest_is_rebuilt_with_each_span_once(lake: Path, client: Client, how: str) -> None:
    DAMAGE[how](lake / MANIFEST)
    assert faults(lake) == [MANIFEST]
    if how != "deleted":
        assert_whole_or_says_so(client, MANIFEST)
    client.send(sent := [span(start=OTHER.start)])
    assert client.count(within=OTHER) == len(TRUTH.within(OTHER)) + 1
    run("rebuild", "--store", lake)
    assert_exact(client, BOTH, Oracle(SPANS + sent))
    run("compact", "--store", lake, "--grace", "0s")
    run("verify", "--store", lake)
    assert len(contents(lake, f"compacted/*/*={DATE}*/*")) == 3
    assert not contents(lake, "raw/**/*")


def test_the_sweep_spares_the_files_of_a_manifest_that_was_lost_and_begun_again(lake: Path, client: Client) -> None:
    (lake / MANIFEST).unlink()
    client.send(sent := [span()])
    run("compact", "--store", lake, "--grace", "0s")
    assert MANIFEST in faults(lake)
    run("rebuild", "--store", lake)
    assert_exact(client, BOTH, Oracle(SPANS + sent))


def test_the_span_files_alone_are_enough(lake: Path, client: Client) -> None:
    for area in ("manifests", *DERIVED):
        shutil.rmtree(lake / area)
    run("rebuild", "--store", lake)
    run("verify", "--store", lake)
    assert_exact(client, BOTH)


@pytest.mark.parametrize("column", [b"resource", b"parent_span_id"])
def test_a_damaged_column_name_is_found_without_the_manifests_checksum(lake: Path, column: bytes) -> None:
    path = lake / (key := live_key(lake, "compacted"))
    data = path.read_bytes()
    in_schema = data.index(column, len(data) - 8 - int.from_bytes(data[-8:-4], "little"))
    flip(lambda _: in_schema + 1)(path)
    (lake / MANIFEST).unlink()
    refused = run("rebuild", "--store", lake, check=False)
    assert (refused.returncode, key in refused.stdout, "that its table lacks" in refused.stdout) == (1, True, True)


def test_a_rebuild_brings_back_no_span_past_its_retention(lake: Path, client: Client) -> None:
    run("tenant", "set", "default", "retention=1h", "--yes", "--store", lake)
    run("compact", "--store", lake)
    assert contents(lake, "compacted/**/*")
    shutil.rmtree(lake / "manifests")
    run("rebuild", "--store", lake)
    run("tenant", "set", "default", "retention=default", "--store", lake)
    assert client.count(within=BOTH) == 0
    run("compact", "--store", lake, "--grace", "0s")
    assert {key.split("/")[0] for key in contents(lake)} == {"manifests", "tenants.json"}


def test_a_day_that_cannot_be_flushed_is_refused_before_it_fills_the_memory(lake: Path) -> None:
    def bulky(start: int) -> bytes:
        return otlp.serialise(span(start=start, attributes={"text": "x" * 2**19}) for _ in range(2))

    DAMAGE["cut"](lake / MANIFEST)
    with Server("--store", lake, "--memory", "256MiB", "--flush-interval", "0s") as server:
        replies = [server.client.post_otlp(bulky(HURT.start)) for _ in range(80)]
        assert (replies[-1].status_code, MANIFEST.encode() in replies[-1].content) == (503, True)
        assert server.client.post_otlp(bulky(OTHER.start)).ok
        run("rebuild", "--store", lake)
        assert server.client.count(within=BOTH) == len(SPANS) + 2 * sum(reply.ok for reply in replies) + 2
        assert server.client.post_otlp(bulky(HURT.start)).ok


def test_an_unreadable_input_stays_listed_while_the_rest_is_compacted(lake: Path, client: Client) -> None:
    batches = [[span(f"late {n}", start=YESTERDAY + 9 * HOUR)] for n in range(3)]
    for batch in batches:
        client.send(batch)
        client.count(within=HURT)
    path = lake / (key := live_key(lake, "raw"))
    sound = path.read_bytes()
    DAMAGE["early bit"](path)
    compacted = run("compact", "--store", lake, "--grace", "0s", check=False)
    assert (compacted.returncode, key in compacted.stderr) == (1, True)
    assert list(contents(lake, "raw/**/*")) == [key] == faults(lake)

    path.write_bytes(sound)
    run("rebuild", "--store", lake)
    assert_exact(client, BOTH, Oracle(SPANS + [span for batch in batches for span in batch]))


@pytest.mark.parametrize("how", ["early bit", "late bit", "cut", "emptied"])
def test_a_damaged_journal_object_costs_only_its_own_spans(store: Path, how: str) -> None:
    sent: list[Span] = [span() for _ in range(3)]
    with Server("--store", store, "--flush-interval", "1h") as server:
        server.client.send(sent, batch=1)
        server.kill()
        DAMAGE[how](store / (key := sorted(contents(store, "journal/*/*"))[1]))
        assert faults(store) == [key]
        server.start()
        assert {row["trace_id"] for row in server.client.search(within=HURT)} == {sent[0].trace_id, sent[2].trace_id}
        assert key in server.log
    assert run("rebuild", "--store", store, check=False).returncode == 1
    run("rebuild", "--store", store, "--give-up", key, "--yes")
    run("verify", "--store", store)


def test_a_damaged_registry_opens_nothing(lake: Path, client: Client) -> None:
    run("tenant", "add", "red", "--store", lake)
    DAMAGE["late bit"](lake / "tenants.json")
    assert faults(lake) == ["tenants.json"]
    for reply in (client.ask("/api/v1/search"), client.post_otlp(b"")):
        assert (reply.status_code, b"tenants.json" in reply.content) == (503, True)


def list_a_replaced_file_again(manifest: Json) -> None:
    """The same spans under a second name."""
    manifest["files"].append(
        manifest["files"][0] | {"id": "9" * 13 + "-" + "0" * 16, "rolled_up": False, "indexed": None}
    )


def swap_index_targets(manifest: Json) -> None:
    first, second = (file["indexed"] for file in manifest["files"][:2])
    first["target"], second["target"] = second["target"], first["target"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (list_a_replaced_file_again, "shares a span"),
        (swap_index_targets, "does not lead to all"),
        (lambda manifest: manifest["files"][0].update(rolled_up=False), "does not match the spans"),
        (lambda manifest: manifest["files"][0].update(max_duration_ns=1), "describe it differently"),
        (lambda manifest: manifest["edges"].pop(f"{DATE}-01"), "not the sum of its hours"),
        (lambda manifest: manifest["rollups"].pop(f"{DATE}-01"), "rollup that it does not name"),
    ],
)
def test_sound_objects_that_disagree_are_found(
    lake: Path, client: Client, change: Callable[[Json], object], cause: str
) -> None:
    first = json.loads((lake / MANIFEST).read_bytes())["files"][0]
    folder = lake / f"compacted/tenant=default/hour={first['hour']}"
    shutil.copy(folder / f"{first['id']}.parquet", folder / f"{'9' * 13}-{'0' * 16}.parquet")
    rewrite_manifest(lake, change)
    assert re.search(cause, run("verify", "--store", lake, check=False).stdout)
    run("rebuild", "--store", lake)
    run("verify", "--store", lake)
    assert_exact(client, BOTH)
