"""What the Athena engine does beyond giving right answers, which the shared query cases hold it to."""

import json
import re
import secrets
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from harness import oracle
from harness.client import Client, Json
from harness.clock import HOUR, SECOND, eventually, rfc3339
from harness.oracle import Oracle
from harness.spans import NOON, span
from lab.athena import MAX_SQL_BYTES
from lab.backend import LabBackend, running
from lab.calls import Call
from lab.deployment import Deployment
from lab.faults import QUERY, Fault

ITS_HOUR = range(NOON, NOON + HOUR)
SPANS = [span(name=f"operation {n}", start=NOON + n * SECOND, ms=n) for n in range(2_100)]
STATS = "/api/v1/stats/services"


@pytest.fixture(scope="module")
def backend(deployment: Deployment) -> Iterator[LabBackend]:
    """Its spans lie in two raw files."""
    with running(deployment, "acme", "--engine", "athena", "--athena-concurrency", "4") as backend:
        for half in (SPANS[::2], SPANS[1::2]):
            backend.writer.send(half)
            backend.settle()
        yield backend


@contextmanager
def new_queries(deployment: Deployment) -> Iterator[list[Json]]:
    """The queries that began inside the block, once it has ended."""
    queries: list[Json] = []
    before = len(deployment.queries())
    yield queries
    queries += deployment.queries()[before:]


@contextmanager
def other_gateway(backend: LabBackend, *arguments: str) -> Iterator[Client]:
    with backend.deployment.start("gateway", *arguments) as gateway:
        yield gateway.client.with_key(backend.tenant.read_key)


def engine_that_counts(reader: Client) -> str:
    answer = reader.get(STATS, within=ITS_HOUR)
    assert [row["count"] for row in answer["rows"]] == [len(SPANS)]
    return str(answer["source"]["engine"])


def states(queries: list[Json]) -> list[str]:
    return [query["Status"]["State"] for query in queries]


def metric(client: Client, series: str) -> float:
    found = re.search(rf"^{re.escape(series)} (\S+)$", client.ask("/metrics").text, re.MULTILINE)
    return float(found[1]) if found else 0


def test_an_answer_of_several_pages_is_whole_and_its_scan_is_accounted_for(backend: LabBackend) -> None:
    scanned = 'spanlake_athena_scanned_bytes_total{tenant="acme"}'
    before = metric(backend.reader, scanned)
    with new_queries(backend.deployment) as queries:
        rows = backend.reader.stats("operations", within=ITS_HOUR, limit=10_000)
    oracle.assert_stats("operations", rows, Oracle(SPANS).stats("operations"))

    [query] = queries
    [line] = [json.loads(line) for line in backend.gateway.log.splitlines() if query["QueryExecutionId"] in line]
    assert (
        0
        < query["Statistics"]["DataScannedInBytes"]
        == line["scanned_bytes"]
        == metric(backend.reader, scanned) - before
    )


def test_throttling_and_passing_failures_are_retried(backend: LabBackend) -> None:
    deployment = backend.deployment
    with (
        new_queries(deployment) as queries,
        deployment.fault(Fault("athena:StartQueryExecution", error="TooManyRequestsException", times=2)),
        deployment.fault(Fault("athena:StartQueryExecution", error="InternalServerException", lands=True, times=1)),
        deployment.fault(Fault("athena:GetQueryExecution", error="ThrottlingException", times=1)),
        deployment.fault(Fault("athena:GetQueryResults", error="ThrottlingException", times=1)),
        deployment.fault(Fault(QUERY, error="InternalError", times=1)),
    ):
        assert engine_that_counts(backend.reader) == "athena"
    assert states(queries) == ["FAILED", "SUCCEEDED"]


def test_a_lasting_failure_is_named(backend: LabBackend) -> None:
    with backend.deployment.fault(Fault("athena:StartQueryExecution", error="AccessDeniedException")):
        reply = backend.reader.ask(STATS, within=ITS_HOUR)
    assert reply.status_code == 503
    assert "needs the permission athena:StartQueryExecution on the workgroup" in reply.json()["error"]

    with new_queries(backend.deployment) as queries, backend.deployment.fault(Fault(QUERY, error="HIVE_BAD_DATA")):
        assert "HIVE_BAD_DATA" in backend.reader.ask(STATS, within=ITS_HOUR).json()["error"]
    assert states(queries) == ["FAILED"]


def test_a_failure_that_athena_calls_passing_is_tried_three_times_and_then_by_the_client(backend: LabBackend) -> None:
    with new_queries(backend.deployment) as queries, backend.deployment.fault(Fault(QUERY, error="InternalError")):
        reply = backend.reader.ask(STATS, within=ITS_HOUR)
    assert (reply.status_code, states(queries)) == (503, ["FAILED"] * 3)


def test_queries_at_once_are_capped_and_one_tenant_cannot_take_them_all(backend: LabBackend) -> None:
    deployment, other = backend.deployment, backend.deployment.add_tenant("globex")
    backend.writer.with_key(other.write_key).send(SPANS)
    backend.settle()
    before = len(deployment.queries())

    def await_started(count: int) -> None:
        def check() -> None:
            assert len(deployment.queries()) - before >= count

        eventually(check)

    def fail(key: str) -> int:
        return backend.reader.with_key(key).ask(STATS, within=ITS_HOUR).status_code

    # Queries that only wait and fail keep Trino out of the timing.
    with deployment.fault(Fault(QUERY, delay=5, error="HIVE_BAD_DATA")), ThreadPoolExecutor(6) as pool:
        greedy = pool.map(fail, [backend.tenant.read_key] * 4)
        await_started(3)
        assert [*pool.map(fail, [other.read_key] * 2), *greedy] == [500] * 6

    def most_at_once(queries: list[Json]) -> int:
        lives = [(query["Status"]["SubmissionDateTime"], query["Status"]["CompletionDateTime"]) for query in queries]
        return max(sum(start <= moment < end for start, end in lives) for moment, _ in lives)

    queries = deployment.queries()[before:]
    assert (most_at_once(queries), most_at_once([query for query in queries if "'acme'" in query["Query"]])) == (4, 3)


@pytest.mark.parametrize("start_takes", [0, 2], ids=["while it runs", "while it is being started"])
def test_a_query_is_stopped_when_its_caller_leaves(backend: LabBackend, start_takes: int) -> None:
    deployment, reader = backend.deployment, backend.reader
    starts_before, queries_before = len(start_calls(deployment)), len(deployment.queries())

    def has_been_asked_for() -> None:
        assert len(start_calls(deployment)) > starts_before

    def is_cancelled() -> None:
        assert states(deployment.queries()[queries_before:]) == ["CANCELLED"]

    with (
        deployment.fault(Fault("athena:StartQueryExecution", delay=start_takes)),
        deployment.fault(Fault(QUERY, delay=120)),
    ):
        with socket.create_connection(("127.0.0.1", urlsplit(reader.url).port or 0)) as caller:
            headers = f"host: localhost\r\nauthorization: {reader.headers['authorization']}\r\n"
            caller.sendall(f"GET {STATS}?from={rfc3339(NOON)} HTTP/1.1\r\n{headers}\r\n".encode())
            eventually(has_been_asked_for)
        eventually(is_cancelled)


def start_calls(deployment: Deployment) -> list[Call]:
    return [call for call in deployment.calls("gateway") if call.operation == "athena:StartQueryExecution"]


@contextmanager
def replaced(deployment: Deployment, key: str, content: bytes | None) -> Iterator[None]:
    s3, place = deployment.lab.client("s3"), {"Bucket": deployment.bucket, "Key": key}
    original = s3.get_object(**place)["Body"].read()
    s3.delete_object(**place) if content is None else s3.put_object(**place, Body=content)
    try:
        yield
    finally:
        s3.put_object(**place, Body=original)


@pytest.mark.parametrize(("content", "fault"), [(None, "does not exist"), (b"", "is damaged")], ids=["gone", "emptied"])
def test_a_lost_file_is_an_error_and_not_a_smaller_count(
    backend: LabBackend, content: bytes | None, fault: str
) -> None:
    # After this the gateway knows the footers, so only the engine can notice.
    assert engine_that_counts(backend.reader) == "athena"
    key = backend.deployment.keys("raw/tenant=acme/")[0]
    with replaced(backend.deployment, key, content):
        reply = backend.reader.ask(STATS, within=ITS_HOUR)
    assert reply.status_code == 500
    assert f"{key} {fault}" in reply.json()["error"]


def test_auto_chooses_by_planned_bytes_and_falls_back(backend: LabBackend) -> None:
    deployment = backend.deployment
    with other_gateway(backend, "--engine", "auto") as reader, new_queries(deployment) as queries:
        assert engine_that_counts(reader) == "embedded"
    assert not queries

    with other_gateway(backend, "--engine", "auto", "--athena-threshold", "1KiB") as reader:
        assert engine_that_counts(reader) == "athena"
        for fault in (Fault(QUERY, error="HIVE_BAD_DATA"), Fault("athena:*", error="AccessDeniedException")):
            with deployment.fault(fault):
                assert engine_that_counts(reader) == "embedded"
        assert metric(reader, "spanlake_athena_fallbacks_total") == 2


@pytest.mark.parametrize(
    ("queued", "can_scan", "engine", "end"),
    [(600, True, "embedded", "CANCELLED"), (15, False, "athena", "SUCCEEDED")],
    ids=["the gateway answers", "the gateway's scan fails"],
)
def test_auto_races_a_query_that_stays_queued(
    backend: LabBackend, queued: int, can_scan: bool, engine: str, end: str
) -> None:
    deployment, before = backend.deployment, len(backend.deployment.queries())
    # The planner would fetch a small file whole, and leave the scan nothing to read.
    tenant = deployment.add_tenant(f"raced-{engine}")
    bulky = span(start=NOON, attributes={"body": secrets.token_hex(1 << 20)})
    backend.writer.with_key(tenant.write_key).send([bulky, *SPANS[1:]], batch=len(SPANS))
    backend.settle()

    def assert_state(state: str) -> None:
        assert states(deployment.queries()[before:]) == [state]

    with (
        other_gateway(backend, "--engine", "auto", "--athena-threshold", "1KiB") as reader,
        deployment.fault(Fault(QUERY, delay=queued)),
        ThreadPoolExecutor() as pool,
    ):
        answer = pool.submit(engine_that_counts, reader.with_key(tenant.read_key))
        eventually(lambda: assert_state("QUEUED"))
        with deployment.fault(Fault("s3:GetObject", "*/raw/*", error=None if can_scan else "AccessDenied"), "gateway"):
            assert answer.result() == engine
        eventually(lambda: assert_state(end))
        assert metric(reader, "spanlake_athena_fallbacks_total") == 1


def test_a_filter_that_athena_cannot_take_is_refused(backend: LabBackend) -> None:
    words = "".join(rf"\w{n}" for n in range(20)).replace("\\", "\\\\")
    reply = backend.reader.ask("/api/v1/search", within=ITS_HOUR, q=f'{{ .a =~ "{words}" || .b =~ "{words}" }}')
    assert reply.status_code == 400
    assert f"Athena takes {MAX_SQL_BYTES}" in reply.json()["error"]


def test_files_that_compaction_deletes_under_a_query_give_a_new_plan(backend: LabBackend) -> None:
    """It comes last, since it leaves no raw file."""
    deployment, reader, before = backend.deployment, backend.reader, len(backend.deployment.queries())

    def is_queued() -> None:
        assert states(deployment.queries()[before:]) == ["QUEUED"]

    with deployment.fault(Fault(QUERY, delay=8, times=1)), ThreadPoolExecutor() as pool:
        answer = pool.submit(reader.get, STATS, within=ITS_HOUR)
        eventually(is_queued)
        backend.compact()
        assert not deployment.keys("raw/")
        assert [row["count"] for row in answer.result()["rows"]] == [len(SPANS)]
    assert answer.result()["source"]["rolled_up_spans"] == len(SPANS)
