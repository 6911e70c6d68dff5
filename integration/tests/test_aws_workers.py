"""The workers on S3 and SQS when those fail, and what the workers ask of them."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from harness import otlp
from harness.clock import DAY, HOUR, SECOND, eventually
from harness.process import Server, run
from harness.spans import NOON, assert_same_spans, span
from lab import OPERATOR, credentials
from lab.backend import QUICK_FLUSH, LabBackend, running
from lab.deployment import Deployment
from lab.faults import DISCONNECT, Fault

ITS_HOUR = range(NOON, NOON + HOUR)
JOURNAL = "*/journal/*"


@pytest.fixture
def backend(empty_deployment: Deployment) -> Iterator[LabBackend]:
    with running(empty_deployment, "acme", "--engine", "embedded") as backend:
        yield backend


def assert_logged(server: Server, text: str) -> None:
    def check() -> None:
        assert text in server.log

    eventually(check)


@pytest.mark.parametrize(
    "fault",
    [
        Fault(error=DISCONNECT),
        Fault(error="InternalError"),
        Fault(error="SlowDown"),
        Fault("s3:PutObject", delay=9),
        Fault("s3:PutObject", error="ConditionalRequestConflict"),
    ],
    ids=["down", "failing", "throttling", "slow", "contended"],
)
def test_a_client_is_told_to_retry_and_its_retry_counts_once(backend: LabBackend, fault: Fault) -> None:
    body, writer = otlp.serialise([span()]), backend.writer
    writer.send([span()])
    with backend.deployment.fault(fault, "ingest"), ThreadPoolExecutor() as pool:
        over_grpc = pool.submit(writer.export, body).exception
        reply, refusal = writer.post_otlp(body), over_grpc()
    assert (reply.status_code, reply.headers["retry-after"].isdigit()) == (503, True)
    assert isinstance(refusal, grpc.RpcError)
    assert refusal.code() == grpc.StatusCode.UNAVAILABLE

    def is_accepted() -> None:
        assert writer.post_otlp(body).status_code == 200

    eventually(is_accepted)
    backend.settle()
    assert backend.reader.count(within=ITS_HOUR) == 2


def test_a_write_whose_reply_is_lost_counts_once(backend: LabBackend) -> None:
    def lost_once(resource: str) -> Fault:
        return Fault("s3:PutObject", resource, error="InternalError", lands=True, times=1)

    for sent, resource in enumerate([JOURNAL, "*/manifests/*", "*/raw/*"], start=1):
        with backend.deployment.fault(lost_once(resource)):
            backend.writer.send([span()])
            backend.settle()
        assert backend.reader.count(within=ITS_HOUR) == sent
    assert [call.status for call in backend.deployment.calls("ingest")].count(500) == 3


def test_one_write_that_hangs_is_sent_again_before_any_client_is_refused(backend: LabBackend) -> None:
    with backend.deployment.fault(Fault("s3:PutObject", JOURNAL, delay=30, error=DISCONNECT, times=1)):
        assert backend.writer.post_otlp(otlp.serialise([span()])).status_code == 200
    backend.settle()
    assert backend.reader.count(within=ITS_HOUR) == 1


def test_a_query_is_told_to_retry(backend: LabBackend) -> None:
    backend.writer.send([span()])
    backend.settle()
    for error in (DISCONNECT, "SlowDown"):
        with backend.deployment.fault(Fault(error=error), "gateway"):
            reply = backend.reader.ask("/api/v1/stats/services", within=ITS_HOUR)
        assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
    with backend.deployment.fault(Fault("s3:GetObject", "*/raw/*", error="SlowDown", times=1)):
        assert backend.reader.count(within=ITS_HOUR) == 1


def test_a_missing_permission_is_named(backend: LabBackend) -> None:
    deployment, lake = backend.deployment, f"s3://{backend.deployment.bucket}"
    with deployment.fault(Fault("s3:PutObject", JOURNAL, error="AccessDenied")):
        reply = backend.writer.post_otlp(otlp.serialise([span()]))
    assert reply.status_code == 503
    assert f"needs the permission s3:PutObject on {lake}/journal/" in reply.content.decode(errors="replace")

    with deployment.fault(Fault("s3:ListObjectsV2", error="AccessDenied")):
        reply = backend.reader.ask("/api/v1/search")
    assert f"needs the permission s3:ListBucket on {lake}/manifests/" in reply.json()["error"]

    with deployment.fault(Fault("sqs:ReceiveMessage", error="AccessDenied")), deployment.start("rollup") as rollup:
        assert_logged(
            rollup, f"needs the permission sqs:ReceiveMessage on {deployment.outputs['queues']['rollup']['url']}"
        )


def test_a_mistyped_bucket_or_a_missing_region_is_named(deployment: Deployment) -> None:
    env = credentials(deployment.lab.url, OPERATOR)
    assert "NoSuchBucket" in run("tenant", "list", "--store", "s3://no-such-lake", env=env, check=False).stderr
    del env["AWS_REGION"]
    assert "set AWS_REGION" in run("tenant", "list", "--store", "s3://no-such-lake", env=env, check=False).stderr


def test_a_node_writes_at_most_five_journal_objects_a_second(empty_deployment: Deployment) -> None:
    tenants = [empty_deployment.add_tenant(f"tenant-{number}") for number in range(4)]
    with empty_deployment.start("ingest") as node, ThreadPoolExecutor(32) as pool:
        writers = [node.client.with_key(tenant.write_key) for tenant in tenants * 8]
        began = time.monotonic()
        list(pool.map(lambda writer: writer.send([span() for _ in range(15)], batch=1), writers))
        seconds = time.monotonic() - began
    puts = [c for c in empty_deployment.calls("ingest") if c.operation == "s3:PutObject" and "/journal/" in c.resource]
    assert 15 <= len(puts) <= 1 + 5 * seconds


def test_the_sweep_does_all_work_without_a_message_from_ingest(backend: LabBackend) -> None:
    """It also leads each worker through every kind of call that it has, for the check against its role."""
    deployment, old = backend.deployment, NOON - 2 * DAY
    root = span("web", start=old, kind="server")
    small = [root, span("cart", parent=root, kind="server")]
    large = [span(start=old + HOUR + n * SECOND, attributes={"body": str(n) * 1_000_000}) for n in range(10, 28)]
    with deployment.fault(Fault("sqs:SendMessage", error="AccessDenied"), "ingest"):
        backend.writer.send(small)
        backend.writer.send(large)
        assert_logged(backend.ingest, "cannot queue a compaction")
    compact_queue = deployment.outputs["queues"]["compact"]["url"]
    sqs = deployment.lab.client("sqs")
    junk = sqs.send_message(QueueUrl=compact_queue, MessageBody=json.dumps({"job": "of a later version"}))

    def is_compacted_and_rolled_up() -> None:
        source = backend.reader.get("/api/v1/stats/services", within=range(old + HOUR, old + 2 * HOUR))["source"]
        assert (source["rolled_up_spans"], source["live_spans"]) == (len(large), 0)
        assert not deployment.keys(f"raw/tenant=acme/hour={deployment.keys('compacted/')[-1].split('=')[2][:13]}")

    with deployment.start("compact", "--grace", "0s") as compact, deployment.start("rollup"):
        eventually(is_compacted_and_rolled_up, 120)
        assert_logged(compact, junk["MessageId"])
    assert_same_spans(backend.reader.trace(root.trace_id), small)

    names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
    waiting = sqs.get_queue_attributes(QueueUrl=compact_queue, AttributeNames=names)["Attributes"]
    assert sum(map(int, waiting.values())) >= 1, "a message that is not a job is left for the dead-letter queue"
    assert {"s3:CopyObject", "s3:DeleteObjects", "sqs:DeleteMessage"} <= {
        c.operation for c in deployment.calls("compact")
    }
    assert deployment.denied() == {}


def test_keys_change_while_the_workers_run(backend: LabBackend) -> None:
    deployment = backend.deployment
    other = deployment.add_tenant("globex")
    backend.writer.with_key(other.write_key).send([span(), span()])
    backend.writer.send([span()])
    backend.settle()
    assert backend.reader.count(within=ITS_HOUR) == 1
    assert backend.reader.with_key(other.read_key).count(within=ITS_HOUR) == 2

    def is_refused() -> None:
        assert backend.reader.ask("/api/v1/search").status_code == 401

    deployment.run("tenant", "key", "revoke", "acme-read")
    eventually(is_refused)


def test_one_process_needs_only_a_bucket(empty_deployment: Deployment) -> None:
    env = credentials(empty_deployment.lab.url, OPERATOR)
    with Server("--store", f"s3://{empty_deployment.bucket}/a lake/", *QUICK_FLUSH, env=env) as server:
        server.client.send(spans := [span()])
        assert_same_spans(server.client.trace(spans[0].trace_id), spans)
        assert server.client.get("/api/v1/stats/services", within=ITS_HOUR)["source"]["engine"] == "embedded"
        assert 'spanlake_aws_requests_total{operation="s3:PutObject"' in server.client.ask("/metrics").text
    assert empty_deployment.keys("a lake/") == empty_deployment.keys() != []
