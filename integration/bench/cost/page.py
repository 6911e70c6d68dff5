"""The figures of docs/cost.md."""

import re
from collections.abc import Mapping, Sequence

from bench.cost import module, prices, units
from bench.cost.bill import GOAL, GOAL_PER_BILLION, LOADS, Bill
from bench.cost.fleet import Run
from bench.table import markdown
from harness.paths import REPOSITORY

PAGE = REPOSITORY / "docs/cost.md"


def blocks(runs: Mapping[str, Run]) -> dict[str, str]:
    bills = [Bill(load, runs) for load in LOADS]
    busy = {name: run for name, run in runs.items() if run.spans}
    return {
        "bill": _bill(bills),
        "tasks": _tasks(bills),
        "runs": _runs(busy, runs["idle"]),
        "requests": _requests(busy, runs["idle"]),
    }


def filled(by_name: Mapping[str, str]) -> str:
    pattern = r"(<!-- cost: (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(pattern, lambda found: f"{found[1]}{by_name[found[2]]}\n{found[3]}", PAGE.read_text(), flags=re.S)


def _bill(bills: Sequence[Bill]) -> str:
    rows = [["Tenants", *(str(bill.load.tenants) for bill in bills)]]
    rows += ([item, *(_dollars(bill.items[item]) for bill in bills)] for item in bills[0].items)
    rows += [
        ["**A month**", *(f"**{_dollars(bill.total)}**" for bill in bills)],
        ["**A billion spans**", *(f"**${bill.per_billion:,.2f}**" if bill.load.spans else "" for bill in bills)],
        ["Extra: cross-zone traffic, for clients in a peered VPC", *(_dollars(bill.cross_zone) for bill in bills)],
        ["Extra: the example's NAT gateway", *(_dollars(prices.NAT_MONTH + prices.ADDRESS_MONTH) for _ in bills)],
    ]
    is_met = bills[LOADS.index(GOAL)].per_billion < GOAL_PER_BILLION
    verdict = f"The goal of under ${GOAL_PER_BILLION} a billion at {GOAL.title} is {'met' if is_met else 'missed'}."
    return f"{markdown(_header(bills), rows)}\n\n{verdict}"


def _tasks(bills: Sequence[Bill]) -> str:
    def cell(bill: Bill, role: str) -> str:
        tasks = bill.tasks[role]
        return f"{tasks.count} × {tasks.size.cpu / 1024:g} vCPU, {tasks.size.memory / 1024:g} GiB"

    return markdown(_header(bills), ([role, *(cell(bill, role) for bill in bills)] for role in module.ROLES))


def _header(bills: Sequence[Bill]) -> list[str]:
    return ["Spans a second", *(bill.load.title for bill in bills)]


def _runs(runs: Mapping[str, Run], idle: Run) -> str:
    def column(run: Run) -> dict[str, str]:
        cpu = {role: (run.cpu[role] - idle.cpu[role]) / run.spans * 1e6 for role in ("ingest", "compact", "rollup")}
        return {
            "Spans from": f"`{run.source}`",
            "Seconds counted": str(run.counted_seconds),
            "Tenants": str(run.tenants),
            "Spans a second": f"{round(run.spans, -1):,.0f}",
            **{f"CPU of {role}, µs a span": f"{microseconds:.1f}" for role, microseconds in cpu.items()},
            "Bytes a span on the wire": f"{run.wire_bytes / run.spans:.0f}",
            "Bytes a span stored": f"{run.stored_bytes_per_span:.1f}",
        }

    columns = [column(run) for run in runs.values()]
    return markdown(["Run", *runs], ([name, *(each[name] for each in columns)] for name in columns[0]))


def _requests(runs: Mapping[str, Run], idle: Run) -> str:
    hourly = {"An idle lake": units.idle(idle)}
    hourly |= {f"A node, {name}": units.per_node(run) for name, run in runs.items()}
    hourly |= {f"A tenant on a node, {name}": units.per_tenant_and_node(run) for name, run in runs.items()}
    hourly |= {f"A tenant, {name}": units.per_tenant(run, idle) for name, run in runs.items()}
    rows = [[name, *_counts(requests * 3600), f"${requests.monthly:.2f}"] for name, requests in hourly.items()]
    large = runs["large"]
    of_tenants = (units.per_tenant_and_node(large) * large.nodes + units.per_tenant(large, idle)) * large.tenants
    per_gib = of_tenants * (prices.GIB / large.stored_bytes_per_span / large.spans)
    rows.append(["A stored GiB, large", *_counts(per_gib), ""])
    return markdown(["Requests of", *prices.KINDS, "A month"], rows)


def _counts(requests: units.Requests) -> list[str]:
    return [f"{requests[kind]:,.0f}" if requests[kind] >= 0.5 else "" for kind in prices.KINDS]


def _dollars(amount: float) -> str:
    return f"${amount:,.0f}"
