"""Whatever a parameter holds, a route answers or refuses: it never fails, and never drops the connection."""

from collections.abc import Iterator
from dataclasses import replace

import pytest

from harness.backend import FolderBackend
from harness.client import Client
from harness.clock import HOUR, MILLISECOND
from harness.routes import TRACE_ID, Route, routes
from harness.spans import NOON, Attributes, span

ROUTES = routes(range(NOON, NOON + HOUR))
NUMBERS = [0, -1, 1, 9_223_372_036, 2**63 - 1, 2**64 - 1]
EXTREMES: list[str | int] = [*NUMBERS, "", "é", "1ns", "292y", "now+292y", "now-292y", "9999-01-01T00:00:00Z"]
# What a route takes besides the parameters that `routes` gives it.
OPTIONAL = {
    "/api/v1/search": ["limit", "min_duration"],
    "/api/v1/stats/{kind}": ["step"],
    "/api/v1/heatmap": ["step"],
    "/api/v1/differences": ["selected_from", "selected_to"],
    "/jaeger/api/metrics/{figure}": ["step", "ratePer"],
    "/tempo/api/metrics/query_range": ["step"],
    "/api/v0/apm/http-server-stats": ["page", "perPage"],
}


@pytest.fixture(scope="module")
def client(folder_backend: FolderBackend) -> Client:
    """Some spans are rolled up and some are not. One ends at the last instant there is."""
    served: Attributes = {"http.request.method": "GET", "http.route": "/", "http.response.status_code": 200}
    root = span("web", kind="server", trace_id=TRACE_ID, attributes=served)
    root.proto.end_time_unix_nano = 2**63 - 1
    folder_backend.writer.send([root, span("stock", parent=root, kind="server", status="error")])
    folder_backend.compact()
    folder_backend.writer.send([span("web", parent=root, attributes={"db.system": "redis"})])
    return folder_backend.reader


def variants(route: Route) -> Iterator[Route]:
    yield route
    for name in [*route.parameters, *OPTIONAL.get(route.template, [])]:
        yield from (replace(route, parameters={**route.parameters, name: value}) for value in EXTREMES)
    for name in route.body or []:
        yield from (replace(route, body={**route.body, name: value}) for value in NUMBERS)


@pytest.mark.parametrize("route", ROUTES, ids=str)
def test_an_extreme_value_is_answered_or_refused(client: Client, route: Route) -> None:
    for variant in variants(route):
        reply = variant.ask(client)
        assert reply.status_code in (200, 400, 404), f"{reply.url}: {reply.text}"


def test_unix_milliseconds_are_not_taken_for_seconds(client: Client) -> None:
    assert client.search(**{"from": 0, "to": 9_999_999_999})
    assert "Unix seconds" in client.ask("/api/v1/search", to=NOON // MILLISECOND).json()["error"]


@pytest.mark.parametrize(
    ("method", "path", "status", "key"),
    [
        ("GET", "/api/v1/traces/%FF", 400, "error"),
        ("GET", "/api/v1/stats/%FF", 400, "error"),
        ("POST", "/api/v1/search", 405, "error"),
        ("GET", "/jaeger/api/services/%FF/operations", 400, "errors"),
        ("GET", "/api/v0/traces", 405, "error"),
    ],
)
def test_a_bad_path_or_method_gets_the_error_of_its_api(
    client: Client, method: str, path: str, status: int, key: str
) -> None:
    reply = client.request(method, path)
    assert (reply.status_code, bool(reply.json()[key])) == (status, True)
