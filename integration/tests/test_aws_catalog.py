"""The Glue tables as the gateway and `spanlake doctor` find them, and the rest of what the doctor checks."""

from pathlib import Path

import pytest

from harness import oracle, otlp
from harness.client import Json
from harness.clock import HOUR
from harness.oracle import Oracle
from harness.process import Server, run
from harness.spans import NOON, span
from lab import catalog
from lab.athena import MAX_SQL_BYTES
from lab.backend import QUICK_FLUSH
from lab.deployment import WORKERS, Deployment
from lab.faults import Fault


def columns(tables: dict[str, Json], name: str) -> list[Json]:
    found: list[Json] = tables[name]["StorageDescriptor"]["Columns"]
    return found


def failed_start(deployment: Deployment, *arguments: str) -> str:
    with pytest.raises(AssertionError, match="exited with 1") as failure:
        deployment.start("gateway", *arguments).kill()
    return str(failure.value)


def verdicts(printed: str) -> dict[str, str]:
    """By check: ok, skipped or FAILED."""
    return {line[9:].partition(":")[0]: line[:9].strip() for line in printed.splitlines()}


def test_the_gateway_names_each_table_and_column_that_does_not_fit(deployment: Deployment) -> None:
    def spoil(tables: dict[str, Json]) -> None:
        columns(tables, "spans_raw").remove(next(c for c in columns(tables, "spans_raw") if c["Name"] == "links"))
        columns(tables, "spans_compacted")[1]["Type"] = "timestamp"
        tables["spans_compacted"]["StorageDescriptor"]["Location"] = "s3://elsewhere/compacted/"
        del tables["rollups"]

    with catalog.copied(deployment, spoil) as database:
        message = failed_start(deployment, "--glue-database", database)
    assert f"{database}.spans_raw lacks the column links (string)" in message
    assert f"{database}.spans_compacted has the column start_ns as timestamp, not bigint" in message
    assert f"{database}.spans_compacted reads s3://elsewhere/compacted/" in message
    assert f"{database}.rollups does not exist" in message


def test_only_a_gateway_that_needs_athena_needs_glue_to_start(deployment: Deployment) -> None:
    with deployment.fault(Fault("glue:*", error="AccessDeniedException")):
        assert "needs the permission glue:GetTable" in failed_start(deployment, "--engine", "athena")
        with deployment.start("gateway", "--engine", "auto") as gateway:
            assert "needs the permission glue:GetTable" in gateway.log


def test_a_long_plan_is_split_and_further_columns_do_no_harm(empty_deployment: Deployment) -> None:
    def add_column(tables: dict[str, Json]) -> None:
        columns(tables, "spans_raw").insert(0, {"Name": "of_a_later_version", "Type": "string"})

    # With keys nearly as long as S3 allows, few files fill a statement.
    deployment, prefix = empty_deployment, f"{'p' * 220}/" * 4
    hours = range(NOON - 140 * HOUR, NOON)
    spans = [span(start=start, ms=n) for n, start in enumerate(hours[::HOUR])]
    with catalog.copied(deployment, add_column, prefix) as database:
        settings = ["--store", f"s3://{deployment.bucket}/{prefix}", "--glue-database", database, "--engine", "athena"]
        with Server(
            *settings, "--roles", "ingest,gateway", *QUICK_FLUSH, env=deployment.operator_environment
        ) as server:
            server.client.send(spans)
            rows = server.client.stats("services", within=hours)
    oracle.assert_stats("services", rows, Oracle(spans).stats("services"))
    lengths = [len(query["Query"]) for query in deployment.queries()]
    assert max(lengths) <= MAX_SQL_BYTES < sum(lengths)


def test_a_table_that_hides_files_gives_an_error_and_not_a_smaller_count(empty_deployment: Deployment) -> None:
    def forget_the_past(tables: dict[str, Json]) -> None:
        tables["spans_raw"]["Parameters"]["projection.hour.range"] = "NOW-3DAYS,NOW"

    with catalog.copied(empty_deployment, forget_the_past) as database:
        settings = ["--glue-database", database, "--engine", "athena", "--roles", "ingest,gateway"]
        with Server(*settings, env=empty_deployment.operator_environment) as server:
            server.client.send([span(start=NOON), span(start=NOON - 100 * HOUR)])
            reply = server.client.ask("/api/v1/stats/services", within=range(NOON - 100 * HOUR, NOON + HOUR))
    assert reply.status_code == 500
    assert "saw 1 rows in files that hold 2" in reply.json()["error"]


def test_the_doctor_passes_a_sound_deployment_and_leaves_nothing_in_it(empty_deployment: Deployment) -> None:
    found = verdicts(empty_deployment.run("doctor").stdout)
    assert set(found.values()) == {"ok"}
    assert {
        "write",
        "conditional writes",
        "copy",
        "compact queue",
        "rollup queue",
        "Glue tables",
        "Athena digest",
    } <= found.keys()
    assert (empty_deployment.keys(), len(empty_deployment.queries())) == ([], 1)


def test_the_doctor_asks_of_each_role_only_what_its_policy_allows(empty_deployment: Deployment, tmp_path: Path) -> None:
    (tmp_path / "spans").write_bytes(otlp.frame(otlp.serialise([span()])))
    empty_deployment.run("import", tmp_path / "spans")
    for worker in WORKERS:
        assert set(verdicts(run("doctor", env=empty_deployment.environment(worker)).stdout).values()) == {"ok"}
    denied = [need for needs in empty_deployment.denied().values() for need in needs]
    # It tries to tidy up, and does not mind if it may not.
    assert {(need.action, need.resource.rpartition("/")[2]) for need in denied} == {("s3:DeleteObject", "_doctor")}
    empty_deployment.run("verify")


def test_the_doctor_names_every_fault(empty_deployment: Deployment) -> None:
    def read_elsewhere(tables: dict[str, Json]) -> None:
        parameters = tables["spans_raw"]["Parameters"]
        parameters["storage.location.template"] = parameters["storage.location.template"].replace("/raw/", "/other/")

    deployment, lab = empty_deployment, empty_deployment.lab
    no_dead_letters = deployment.outputs["queues"]["compact"]["dead_letters_url"]
    denial = Fault("s3:PutObject", f"*{deployment.bucket}/index/*", error="AccessDenied")
    with catalog.copied(deployment, read_elsewhere) as database, lab.fault(denial):
        settings = ["--glue-database", database, "--compact-queue", no_dead_letters]
        done = deployment.run("doctor", *settings, "--rollup-queue", f"{no_dead_letters}-absent", check=False)
    failed = {check for check, verdict in verdicts(done.stdout).items() if verdict == "FAILED"}
    assert (done.returncode, failed) == (1, {"write", "compact queue", "rollup queue", "Athena digest"})
    for cause in ("in index/", "needs the permission s3:PutObject", "no dead-letter queue", "saw 0 rows"):
        assert cause in done.stdout
