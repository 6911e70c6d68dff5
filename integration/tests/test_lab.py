"""The lab's own parts. The other lab tests prove something only if these behave as AWS does."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest
from botocore.exceptions import ClientError, ConnectionClosedError

from lab.athena import MAX_ACTIVE_QUERIES, MAX_SQL_BYTES
from lab.aws import finished
from lab.calls import Need, arn
from lab.deployment import Deployment
from lab.faults import DISCONNECT, QUERY, Fault
from lab.policy import Policy


def as_worker(deployment: Deployment, worker: str, service: str) -> Any:
    return deployment.lab.client(service, deployment.role(worker))


@pytest.fixture
def athena(deployment: Deployment) -> Any:
    return as_worker(deployment, "gateway", "athena")


def start(deployment: Deployment, sql: str, **options: Any) -> str:
    options = {"WorkGroup": f"{deployment.name}-gateway", **options}
    reply = as_worker(deployment, "gateway", "athena").start_query_execution(QueryString=sql, **options)
    return str(reply["QueryExecutionId"])


def test_results_come_in_pages_after_one_header_row(deployment: Deployment, athena: Any) -> None:
    query = start(deployment, "SELECT n FROM UNNEST(sequence(1, 2000)) AS t(n) ORDER BY n")
    assert finished(athena, query)["Status"]["State"] == "SUCCEEDED"
    pages = [p["ResultSet"]["Rows"] for p in athena.get_paginator("get_query_results").paginate(QueryExecutionId=query)]
    assert [len(page) for page in pages] == [1000, 1000, 1]
    assert [row["Data"][0]["VarCharValue"] for page in pages for row in page] == ["n", *map(str, range(1, 2001))]


def test_cells_are_text_as_athena_writes_it(deployment: Deployment) -> None:
    rows = deployment.select(
        "SELECT 1e10 a, X'00ff' b, true c, NULL d, '' e, ARRAY[1, NULL] f, MAP(ARRAY['k'], ARRAY['v']) g,"
        " CAST(ROW(1, 'x') AS ROW(n bigint, s varchar)) h, 9223372036854775807 i, ? j",
        "'it''s'",
    )
    assert rows == [
        {"a": "1.0E10", "b": "00 ff", "c": "true", "e": "", "f": "[1, null]", "g": "{k=v}"}
        | {"h": "{n=1, s=x}", "i": "9223372036854775807", "j": "it's"}
    ]


def test_a_token_stands_for_one_query(deployment: Deployment) -> None:
    token = str(uuid.uuid4())
    first, again = (start(deployment, "SELECT 1", ClientRequestToken=token) for _ in range(2))
    assert first == again
    with pytest.raises(ClientError, match="Idempotent parameters do not match"):
        start(deployment, "SELECT 2", ClientRequestToken=token)


@pytest.mark.parametrize(
    ("sql", "options", "cause"),
    [
        ("SELEC 1", {}, "mismatched input"),
        (f"SELECT '{'é' * (MAX_SQL_BYTES // 2)}'", {}, "queryString"),
        ("SELECT 1", {"WorkGroup": "absent"}, "WorkGroup absent is not found"),
    ],
    ids=["syntax", "length", "workgroup"],
)
def test_a_bad_query_is_refused_at_once(deployment: Deployment, sql: str, options: dict[str, str], cause: str) -> None:
    with pytest.raises(ClientError, match=f"InvalidRequestException.*{cause}"):
        start(deployment, sql, **options)


def test_a_failure_says_whether_to_try_again(deployment: Deployment, athena: Any) -> None:
    status = finished(athena, start(deployment, f"SELECT * FROM {deployment.database}.absent"))["Status"]
    assert (status["State"], status["AthenaError"]["Retryable"]) == ("FAILED", False)
    assert status["StateChangeReason"].startswith("TABLE_NOT_FOUND")

    with deployment.fault(Fault(QUERY, error="InternalError", times=1)):
        first, second = (finished(athena, start(deployment, "SELECT 1"))["Status"] for _ in range(2))
    assert (first["State"], first["AthenaError"]["Retryable"], second["State"]) == ("FAILED", True, "SUCCEEDED")


def test_queued_queries_count_against_the_quota_until_they_are_stopped(deployment: Deployment, athena: Any) -> None:
    queued = []
    with deployment.fault(Fault(QUERY, delay=60)), pytest.raises(ClientError, match="TooManyRequestsException"):
        for _ in range(MAX_ACTIVE_QUERIES + 1):
            queued.append(start(deployment, "SELECT 1"))
    for query in queued:
        with pytest.raises(ClientError, match="Current state: QUEUED"):
            athena.get_query_results(QueryExecutionId=query)
        athena.stop_query_execution(QueryExecutionId=query)
    assert {finished(athena, query)["Status"]["State"] for query in queued} == {"CANCELLED"}
    assert finished(athena, start(deployment, "SELECT 1"))["Status"]["State"] == "SUCCEEDED"


def test_a_fault_hits_only_what_it_names_and_only_while_it_lasts(deployment: Deployment) -> None:
    ingest, compact = (as_worker(deployment, worker, "s3") for worker in ("ingest", "compact"))
    with deployment.fault(Fault("s3:PutObject", "*/journal/*", delay=0.2, error="SlowDown"), "ingest"):
        began = time.monotonic()
        with pytest.raises(ClientError, match="SlowDown"):
            ingest.put_object(Bucket=deployment.bucket, Key="journal/a", Body=b"1")
        assert time.monotonic() - began >= 0.2
        ingest.put_object(Bucket=deployment.bucket, Key="raw/b", Body=b"1")
        compact.put_object(Bucket=deployment.bucket, Key="journal/c", Body=b"1")
    ingest.put_object(Bucket=deployment.bucket, Key="journal/d", Body=b"1")
    with deployment.fault(Fault(error=DISCONNECT, lands=True)), pytest.raises(ConnectionClosedError):
        ingest.put_object(Bucket=deployment.bucket, Key="journal/e", Body=b"1")
    assert deployment.keys("journal/") == ["journal/c", "journal/d", "journal/e"]


def test_of_racing_conditional_writes_one_wins(deployment: Deployment) -> None:
    s3 = deployment.lab.client("s3")
    tag = s3.put_object(Bucket=deployment.bucket, Key="race", Body=b"")["ETag"]

    def swap(number: int) -> int:
        try:
            s3.put_object(Bucket=deployment.bucket, Key="race", Body=bytes([number]) * 200_000, IfMatch=tag)
        except ClientError as refusal:
            return int(refusal.response["ResponseMetadata"]["HTTPStatusCode"])
        return 200

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(swap, range(8))) == [200] + [412] * 7


def test_calls_beyond_a_role_are_found(deployment: Deployment) -> None:
    deployment.empty()
    s3, sqs, bucket = as_worker(deployment, "ingest", "s3"), as_worker(deployment, "ingest", "sqs"), deployment.bucket
    queues = deployment.outputs["queues"]
    s3.put_object(Bucket=bucket, Key="journal/w/1", Body=b"1")
    s3.put_object(Bucket=bucket, Key="raw/tenant=a/x", Body=b"1")
    sqs.send_message(QueueUrl=queues["compact"]["url"], MessageBody="{}")
    assert deployment.denied() == {}

    s3.copy_object(Bucket=bucket, Key="compacted/x", CopySource=f"{bucket}/journal/w/1")
    s3.delete_objects(Bucket=bucket, Delete={"Objects": [{"Key": "journal/w/1"}, {"Key": "raw/tenant=a/x"}]})
    s3.get_bucket_policy(Bucket=bucket)
    sqs.send_message(QueueUrl=queues["rollup"]["url"], MessageBody="{}")
    assert [(need.action, need.resource) for need in deployment.denied()["ingest"]] == [
        ("s3:PutObject", arn("s3", f"{bucket}/compacted/x")),
        *((f"s3:GetObject{part}", arn("s3", f"{bucket}/journal/w/1")) for part in ("Tagging", "Annotation")),
        *((f"s3:PutObject{part}", arn("s3", f"{bucket}/compacted/x")) for part in ("Tagging", "Annotation")),
        ("s3:DeleteObject", arn("s3", f"{bucket}/raw/tenant=a/x")),
        ("unknown:s3:GET", f"/{bucket}?policy"),
        ("sqs:SendMessage", queues["rollup"]["arn"]),
    ]


def test_a_policy_is_read_by_iam_rules() -> None:
    policy = Policy(
        {"Statement": {"Effect": "Allow", "Action": "S3:Get*", "Resource": ["b/[a]/*", "b/?"]}},
        {"Statement": [{"Effect": "Deny", "Action": "*", "Resource": "b/[a]/secret"}]},
        {
            "Statement": {
                "Effect": "Allow",
                "Action": "list",
                "Resource": "b",
                "Condition": {"StringLike": {"k": "a/*"}},
            }
        },
    )
    allowed = [Need("s3:GetObject", "b/[a]/x/y"), Need("s3:GetObject", "b/x"), Need("list", "b", {"k": "a/"})]
    refused = [Need("s3:GetObject", resource) for resource in ("b/a/x", "b/xy", "B/x", "b/[a]/secret")]
    refused += [Need("s3:PutObject", "b/x"), Need("list", "b"), Need("list", "b", {"k": "ab/"})]
    assert [need for need in allowed + refused if policy.allows(need)] == allowed
    with pytest.raises(NotImplementedError, match="NotAction"):
        Policy({"Statement": {"Effect": "Allow", "NotAction": "*", "Resource": "*"}})
