"""Replies of S3, or of an imitation, that moto never gives."""

import threading
from collections.abc import Iterator
from hashlib import md5
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from harness.process import run
from lab import OPERATOR, credentials

REFUSED_KEY = b"""<DeleteResult><Error>
    <Key>journal/_doctor</Key><Code>AccessDenied</Code><Message>Access Denied</Message>
</Error></DeleteResult>"""


class FlawedStore(ThreadingHTTPServer):
    """It ignores conditions, deletes nothing, ends lists with an empty token, and breaks off the first bodies."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.objects = {"/lake/manifests/_doctor": b"some bytes"}
        self.bodies_to_break = 0


class Handler(BaseHTTPRequestHandler):
    server: FlawedStore

    def do_GET(self) -> None:
        if self.path.startswith("/elsewhere"):
            self.reply(301, b"<Error><Code>PermanentRedirect</Code></Error>")
        elif "list-type" in self.path:
            self.reply(200, b"<ListBucketResult><NextContinuationToken></NextContinuationToken></ListBucketResult>")
        elif (content := self.server.objects.get(urlsplit(self.path).path)) is None:
            self.reply(404, b"<Error><Code>NoSuchKey</Code></Error>")
        else:
            self.server.bodies_to_break -= 1
            self.reply(200, content, breaks_off=self.server.bodies_to_break >= 0)

    def do_PUT(self) -> None:
        self.server.objects[urlsplit(self.path).path] = self.rfile.read(int(self.headers["content-length"] or 0))
        self.reply(200, b"")

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.reply(200, REFUSED_KEY)

    def reply(self, status: int, body: bytes, breaks_off: bool = False) -> None:
        self.send_response_only(status)
        self.send_header("content-length", str(len(body)))
        self.send_header("etag", f'"{md5(body).hexdigest()}"')
        self.send_header("x-amz-bucket-region", "eu-west-1")
        self.end_headers()
        self.wfile.write(body[:1] if breaks_off else body)


@pytest.fixture
def flawed() -> Iterator[FlawedStore]:
    with FlawedStore() as store:
        threading.Thread(target=store.serve_forever, daemon=True).start()
        yield store
        store.shutdown()


def doctor(store: FlawedStore, role: str, bucket: str = "lake") -> str:
    env = credentials(f"http://127.0.0.1:{store.server_port}", OPERATOR)
    return run("doctor", "--store", f"s3://{bucket}", "--roles", role, env=env, check=False).stdout


def test_an_empty_token_ends_a_list(flawed: FlawedStore) -> None:
    assert "ok       list\n" in doctor(flawed, "gateway")


def test_the_region_of_a_bucket_in_another_is_named(flawed: FlawedStore) -> None:
    assert "the bucket is in eu-west-1: set AWS_REGION" in doctor(flawed, "gateway", "elsewhere")


def test_an_endpoint_for_s3_alone_is_addressed_by_path_too(flawed: FlawedStore) -> None:
    # The SDK addresses an IP address by path in any case, so this needs a host name.
    env = credentials(f"http://localhost:{flawed.server_port}", OPERATOR)
    env["AWS_ENDPOINT_URL_S3"] = env.pop("AWS_ENDPOINT_URL")
    run("doctor", "--store", "s3://lake", "--roles", "ingest", env=env, check=False)
    assert "/lake/journal/_doctor" in flawed.objects


def test_ignored_conditions_are_found(flawed: FlawedStore) -> None:
    assert "FAILED   conditional writes: the store ignores If-None-Match" in doctor(flawed, "ingest")


def test_a_key_that_a_batch_did_not_delete_is_an_error(flawed: FlawedStore) -> None:
    assert "needs the permission s3:DeleteObject on s3://lake/journal/_doctor" in doctor(flawed, "ingest")


@pytest.mark.parametrize(("broken", "verdict"), [(2, "ok       read\n"), (3, "FAILED   read: in manifests/")])
def test_a_body_that_breaks_off_is_fetched_again_twice(flawed: FlawedStore, broken: int, verdict: str) -> None:
    flawed.bodies_to_break = broken
    assert verdict in doctor(flawed, "gateway")
