"""Traces that are spread out, incomplete or not trees."""

from cases.scene import Flushes, Scene, case
from harness.client import Client
from harness.clock import HOUR, MINUTE, SECOND, YESTERDAY
from harness.spans import NOON


@case
def a_trace_crosses_midnight(s: Scene) -> Flushes:
    root = s.span("root", start=YESTERDAY - 2 * SECOND)
    s.send(root)
    yield
    s.send(s.span(parent=root, start=YESTERDAY + SECOND, service=f"{s.service}-next"))
    yield
    s.send(s.span(parent=root, start=YESTERDAY + 5 * HOUR))
    s.finds([root])
    s.finds([root], within=range(YESTERDAY + 4 * HOUR, YESTERDAY + 6 * HOUR))
    s.calls({"server": f"{s.service}-next", "count": 1})


@case
def a_late_root_takes_over(s: Scene) -> Flushes:
    root = s.span("root", ms=3_600_000)
    top = s.span("earliest top", parent=root)
    # Clock skew puts the grandchild first.
    s.send(s.span("later top", parent=root, start=top.start + 1), top, s.span(parent=top, start=NOON - 1))
    yield
    s.assert_finds(s.backend.reader, [root.trace_id])
    s.send(root)
    s.finds([root])


@case
def the_root_never_comes(s: Scene) -> None:
    top = s.span("top", parent_id="01" * 8)
    s.send(top, s.span(parent=top))
    s.finds([top])
    s.counts("services")


@case
def a_span_is_its_own_parent(s: Scene) -> None:
    sent = s.span(span_id="0a" * 8, parent_id="0a" * 8)
    s.send(sent)
    s.finds([sent])
    s.calls()


@case
def two_spans_are_each_others_parent(s: Scene) -> None:
    a = s.span("a", parent_id="0b" * 8)
    s.send(a, s.span("b", service=f"{s.service}-b", parent=a, span_id="0b" * 8))
    s.finds([a])
    s.calls({"server": f"{s.service}-b", "count": 1})


@case
def client_and_server_share_a_span_id(s: Scene) -> None:
    """As Zipkin's instrumentation sends them."""
    root, stock = s.span("root"), f"{s.service}-stock"
    client = s.span(parent=root, kind="client")
    server = s.span(service=stock, parent=root, kind="server", span_id=client.span_id)
    s.send(root, client, server, s.span(service=stock, parent=server))
    s.finds([root])
    s.calls({"server": stock, "count": 1})

    def check(reader: Client) -> None:
        rows = reader.get(f"/api/v1/traces/{root.trace_id}/waterfall")["spans"]
        assert [(row["depth"], row["kind"]) for row in rows] == list(
            enumerate(["internal", "client", "server", "internal"])
        )

    s.expect(check)


@case
def a_shared_span_id_with_no_parent(s: Scene) -> None:
    client, stock = s.span(kind="client"), f"{s.service}-stock"
    s.send(client, s.span(service=stock, kind="server", trace_id=client.trace_id, span_id=client.span_id))
    s.calls({"server": stock, "count": 1})


@case
def the_sides_of_a_call_share_an_id_across_an_hour(s: Scene) -> Flushes:
    client, stock = s.span(kind="client", start=NOON + 20 * SECOND), f"{s.service}-stock"
    s.send(client)
    yield
    s.send(s.span(service=stock, kind="server", trace_id=client.trace_id, span_id=client.span_id, start=NOON - 1))
    s.calls({"server": stock, "count": 1})


@case
def a_shared_id_has_a_child_minutes_later(s: Scene) -> Flushes:
    client, stock = s.span(kind="client", start=NOON - 5 * MINUTE), f"{s.service}-stock"
    server = s.span(service=stock, kind="server", trace_id=client.trace_id, span_id=client.span_id, start=client.start)
    s.send(server)
    yield
    s.send(client, s.span(parent=client, start=NOON - 1))
    yield
    s.send(s.span(service=stock, parent=server, start=NOON))
    s.calls({"server": stock, "count": 1})


@case
def a_parent_is_far_earlier_than_its_child(s: Scene) -> Flushes:
    parent = s.span(start=NOON - 5 * HOUR - HOUR // 2)
    s.send(parent)
    yield
    s.send(s.span(service=f"{s.service}-later", parent=parent, start=parent.start + HOUR))
    s.calls({"server": f"{s.service}-later", "count": 1})


@case
def a_span_id_is_unique_only_within_its_trace(s: Scene) -> None:
    parent = s.span()
    s.send(parent, s.span(service=f"{s.service}-stranger", parent_id=parent.span_id))
    s.calls()


@case
def an_edge_carries_its_childs_figures(s: Scene) -> Flushes:
    callers = [s.span(kind="client", start=NOON - 1, ms=500) for _ in range(3)]
    stock = f"{s.service}-stock"
    s.send(*(s.span(service=stock, parent=c, kind="server", status="error", ms=40) for c in callers[:2]))
    yield
    s.send(*callers)
    s.calls({"server": stock, "kind": "call", "count": 2, "errors": 2})


@case
def a_database_is_on_the_map(s: Scene) -> None:
    s.send(s.span(kind="client", attributes={"db.system.name": "postgresql"}))
    s.calls({"kind": "database", "count": 1})


@case
def a_queue_is_on_the_map(s: Scene) -> None:
    s.send(s.span(kind="producer", attributes={"messaging.system": "kafka", "messaging.destination.name": "orders"}))
    s.calls({"kind": "publish", "count": 1})
