"""Generated TraceQL gives the same spans through SQL as through a plain evaluator, in searches and in metrics."""

from collections import Counter
from random import Random

import pytest

from harness import otlp, traceql
from harness.backend import Backend, FolderBackend, Stage
from harness.client import Json
from harness.clock import HOUR, MILLISECOND, MINUTE, SECOND
from harness.process import Server
from harness.spans import NOON, Span, span
from harness.traceql import Query, Trace

# It cuts through traces at both ends.
WITHIN = range(NOON + 20 * MINUTE, NOON + 3 * HOUR)
SECONDS: Json = {"start": WITHIN.start // SECOND, "end": WITHIN.stop // SECOND}


@pytest.fixture(scope="module")
def traces(backend: Backend) -> list[Trace]:
    random = Random(5)
    traces = [traceql.random_trace(random) for _ in range(300)]
    spans = [s for trace in traces for s in trace.spans]
    random.shuffle(spans)
    for part in (spans[:700], spans[700:]):
        backend.writer.send(part)
        backend.settle()
    return traces


def queries(backend: Backend, seed: str, count: int) -> list[Query]:
    """A remote engine takes seconds for each."""
    random = Random(seed)
    return [traceql.pipeline(random) for _ in range(count if isinstance(backend, FolderBackend) else count // 8 + 1)]


def results(traces: list[Trace], query: Query) -> dict[str, list[list[Span]]]:
    """The sets of each matching trace."""
    found = {t.root.trace_id: query[1](t, [s for s in t.spans if s.start in WITHIN]) for t in traces}
    return {trace_id: sets for trace_id, sets in found.items() if sets}


def test_tempo_finds_the_same_sets_of_spans(backend: Backend, traces: list[Trace], stage: Stage) -> None:
    matches = []
    for number, query in enumerate(queries(backend, f"search {stage}", 60)):
        # After a first round of 200 traces, a search tries to narrow the rest down.
        limit = (1000, 200, 7)[number % 3]
        expected = results(traces, query)
        newest = sorted(expected, key=lambda key: -max(s.start for spans in expected[key] for s in spans))[:limit]

        found = backend.reader.get("/tempo/api/search", q=query[0], limit=limit, spss=10, **SECONDS)["traces"]
        assert [trace["traceID"] for trace in found] == newest, query[0]
        for trace in found:
            sets = sorted([s["spanID"] for s in spans["spans"]] for spans in trace["spanSets"])
            assert sets == sorted([s.span_id for s in spans] for spans in expected[trace["traceID"]]), query[0]
        matches.append(len(expected))
    assert sum(0 < count < 250 for count in matches) > len(matches) / 3, "the queries must tell traces apart"


@pytest.mark.parametrize("sort", ["newest", "slowest", "oldest", "fastest"])
def test_native_pages_follow_the_spans_of_the_result(
    backend: Backend, traces: list[Trace], stage: Stage, sort: str
) -> None:
    def key(span: Span) -> int:
        return {"newest": -span.start, "slowest": -span.duration, "oldest": span.start, "fastest": span.duration}[sort]

    for query in queries(backend, f"{sort} {stage}", 4):
        keys = {
            trace_id: [key(s) for spans in sets for s in spans if s.service == "web"]
            for trace_id, sets in results(traces, query).items()
        }
        expected = [trace_id for _, trace_id in sorted((min(own), trace_id) for trace_id, own in keys.items() if own)]
        pages = backend.reader.search_pages(q=query[0], service="web", sort=sort, limit=40, within=WITHIN)
        assert [row["trace_id"] for page in pages for row in page] == expected, query[0]


def test_metrics_count_the_same_spans(backend: Backend, traces: list[Trace], stage: Stage) -> None:
    step = 10 * MINUTE
    for query in queries(backend, f"metrics {stage}", 12):
        spans = {s for sets in results(traces, query).values() for spans in sets for s in spans}
        expected = Counter((s.service, (s.start // step + 1) * step // MILLISECOND) for s in spans)

        text = f"{query[0]} | count_over_time() by (resource.service.name)"
        series = backend.reader.get("/tempo/api/metrics/query_range", q=text, step="10m", **SECONDS)["series"]
        counts = {
            (one["labels"][0]["value"]["stringValue"], int(sample["timestampMs"])): sample["value"]
            for one in series
            for sample in one["samples"]
            if sample["value"]
        }
        assert counts == expected, text


@pytest.mark.parametrize(
    "rare", ['{ span:id = "SPAN" } && {}', '{ trace:id = "TRACE" }', '{ span:id = "SPAN" } &>> {}']
)
def test_a_rare_condition_finds_its_trace_among_many_candidates(
    backend: Backend, traces: list[Trace], rare: str
) -> None:
    root = min(
        (t.root for t in traces if t.root in t.parents.values() and t.root.start in WITHIN), key=lambda s: s.start
    )
    text = rare.replace("SPAN", root.span_id.upper()).replace("TRACE", root.trace_id.lstrip("0"))
    assert [row["trace_id"] for row in backend.reader.search(q=text, limit=200, within=WITHIN)] == [root.trace_id]


def test_the_deepest_and_the_widest_query_run(backend: Backend, traces: list[Trace]) -> None:
    deep = "name = `get`"
    for level in range(15):
        terms = [f".absent != {level}{n}" if level % 2 else ".absent = nil" for n in range(14)]
        deep = (" || " if level % 2 else " && ").join([*terms, f"({deep})"])
    wide = " || ".join(["name = `get`"] + [f".absent = {number}" for number in range(250)])
    expected = {s.trace_id for trace in traces for s in trace.spans if s.name == "get" and s.start in WITHIN}
    for text in (deep, wide):
        assert {
            row["trace_id"] for row in backend.reader.search(q=f"{{{text}}}", limit=1000, within=WITHIN)
        } == expected


def test_a_search_that_reads_too_many_traces_says_so_and_can_go_on(server: Server) -> None:
    slow, request = span(start=WITHIN.start, ms=5000), otlp.to_request([span(start=WITHIN.start + 1)])
    many = request.resource_spans[0].scope_spans[0].spans
    for number in range(1, 120_000):
        many.add(trace_id=number.to_bytes(16), span_id=b"s" * 8, start_time_unix_nano=WITHIN.start + number)
    server.client.send([slow])
    assert server.client.post_otlp(request.SerializeToString()).ok

    asked: Json = {"q": "{ traceDuration > 1s }", "within": WITHIN}
    first = server.client.get("/api/v1/search", **asked)
    assert (first["traces"], "stopped after 100000 traces" in first["warnings"][0]) == ([], True)
    rest = server.client.get("/api/v1/search", cursor=first["next_cursor"], **asked)
    assert ([row["trace_id"] for row in rest["traces"]], rest["next_cursor"]) == ([slow.trace_id], None)


def test_two_long_arrays_are_not_compared_in_pairs(server: Server) -> None:
    evens, odds = list(range(0, 600_000, 2)), list(range(1, 600_000, 2))
    apart = span(start=WITHIN.start, attributes={"a": evens, "b": odds})
    meeting = span(start=WITHIN.start, attributes={"a": evens, "b": [*odds, 300_000.0]})
    server.client.send([apart, meeting])
    # 90 billion pairs would outlast the client's timeout.
    assert [row["trace_id"] for row in server.client.search(q="{ .a = .b }", within=WITHIN)] == [meeting.trace_id]


def test_a_group_for_each_span_takes_bounded_time_and_memory(server: Server) -> None:
    root = span(start=WITHIN.start)
    request, (trace_id, parent) = otlp.to_request([root]), (root.proto.trace_id, root.proto.span_id)
    many = request.resource_spans[0].scope_spans[0].spans
    for number in range(1, 200_001):
        many.add(trace_id=trace_id, span_id=number.to_bytes(8), parent_span_id=parent, start_time_unix_nano=root.start)
    assert server.client.post_otlp(request.SerializeToString()).ok

    # A walk of the whole trace for each group would outlast the client's timeout.
    assert server.client.search(q="{} | by(span:id) | {} >> {}", within=WITHIN) == []
    reply = server.client.ask("/tempo/api/metrics/query", q="{} | rate() by (span:id)", **SECONDS)
    assert (reply.status_code, "more than 200000 groups" in reply.text) == (400, True)
