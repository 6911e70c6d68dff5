"""Compaction on Lambda: real messages of the queue, handed over through the runtime API."""

import json
import time
from collections.abc import Iterator

import pytest

from harness import oracle
from harness.client import Json
from harness.clock import HOUR, SECOND, eventually, rfc3339
from harness.process import run
from harness.spans import NOON, span
from lab import lambda_runtime
from lab.backend import running
from lab.client import Lab
from lab.deployment import Deployment, deployed
from lab.faults import Fault
from lab.lambda_runtime import Function

SWEEP = json.dumps({"job": "sweep"})


@pytest.fixture(scope="module")
def deployment(lab: Lab) -> Iterator[Deployment]:
    with deployed(lab, "lambda", compaction="lambda") as deployment:
        yield deployment


@pytest.fixture
def function(empty_deployment: Deployment) -> Iterator[Function]:
    with lambda_runtime.started(empty_deployment) as function:
        yield function
    assert empty_deployment.denied(["compact"]) == {}


def compact_job(tenant: str) -> str:
    return json.dumps({"job": "compact", "tenant": tenant, "day": rfc3339(NOON)[:10]})


def delivered(deployment: Deployment, function: Function, *bodies: str) -> list[Json]:
    for body in bodies:
        deployment.lab.client("sqs").send_message(
            QueueUrl=deployment.outputs["queues"]["compact"]["url"], MessageBody=body
        )
    records: list[Json] = []
    while len(records) < len(bodies):
        records += function.receive()
    return records


def test_it_compacts_what_ingest_asks_for_and_hands_on_the_rollup(deployment: Deployment, function: Function) -> None:
    # So large a file is due at once, where small ones would wait minutes for company.
    spans = [span(start=NOON + n * SECOND, ms=n, attributes={"body": str(n) * 1_000_000}) for n in range(10, 28)]
    hour = range(NOON, NOON + HOUR)

    def records() -> list[Json]:
        received = function.receive()
        assert received
        return received

    with running(deployment, "acme", "--engine", "embedded") as backend:
        backend.writer.send(spans)
        event = eventually(records)
        assert [json.loads(record["body"]) for record in event] == [json.loads(compact_job("acme"))]
        assert function.invoke(event) == []
        assert len(deployment.keys("compacted/")) == 1

        def is_rolled_up() -> None:
            answer = backend.reader.get("/api/v1/stats/operations", within=hour)
            oracle.assert_stats("operations", answer["rows"], oracle.Oracle(spans).stats("operations"))
            assert answer["source"]["live_spans"] == 0

        with deployment.start("rollup"):
            eventually(is_rolled_up)


def test_it_reports_failed_messages_one_by_one(deployment: Deployment, function: Function) -> None:
    failing = [compact_job("locked"), compact_job("locked"), "not JSON", json.dumps({"job": "of a later version"})]
    records = delivered(deployment, function, SWEEP, *failing, compact_job("acme"))
    with deployment.fault(Fault("s3:GetObject", "*/tenant=locked/*", error="AccessDenied")):
        assert sorted(function.invoke(records)) == sorted(failing)
    leases = [call.status for call in deployment.calls("compact") if call.operation == "sqs:ChangeMessageVisibility"]
    assert leases == [200, 200], "the failed jobs come back after a lease, and not after the queue's hour"


def test_it_replies_before_its_deadline_with_what_is_left(deployment: Deployment, function: Function) -> None:
    jobs = [compact_job("stuck"), compact_job("behind")]
    records = delivered(deployment, function, *jobs)
    assert [record["body"] for record in records] == jobs
    began = time.time()
    with deployment.fault(Fault("s3:GetObject", "*/tenant=stuck/*", delay=30)):
        assert function.invoke(records, seconds=7) == jobs
    reads = [call for call in deployment.calls("compact") if call.at > began and "/manifests/" in call.resource]
    assert len(reads) <= 1, "the stuck read was dropped, not retried, and the next job never began"


def test_outside_lambda_it_says_what_to_run_instead() -> None:
    done = run("lambda", check=False)
    assert done.returncode == 1
    assert "serve --roles compact" in done.stderr
