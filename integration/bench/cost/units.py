"""Splits a run's requests by what they grow with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from bench.cost import prices
from bench.cost.fleet import Run


@dataclass(frozen=True)
class Requests:
    """How many of each kind."""

    counts: Mapping[str, float]

    def __getitem__(self, kind: str) -> float:
        return self.counts.get(kind, 0)

    def __add__(self, other: "Requests") -> "Requests":
        return Requests({kind: self[kind] + other[kind] for kind in prices.KINDS})

    def __mul__(self, factor: float) -> "Requests":
        return Requests({kind: count * factor for kind, count in self.counts.items()})

    @property
    def monthly(self) -> float:
        """The price of making them each second."""
        return sum(prices.monthly(kind, count) for kind, count in self.counts.items())


def idle(run: Run) -> Requests:
    return _select(run, lambda role, area: True)


def per_node(run: Run) -> Requests:
    """A second of the journal, and of the checks for changed keys."""
    return _select(run, _is_of_node) * (1 / run.nodes)


def flushes(run: Run) -> float:
    """Each second, on all nodes."""
    return run.requests["ingest PUT raw"]


def per_tenant_and_node(run: Run) -> Requests:
    """A second of flushes."""
    flushing = _select(run, lambda role, area: role == "ingest" and not _is_of_node(role, area))
    return flushing * (1 / run.tenants / run.nodes)


def per_tenant(run: Run, at_rest: Run) -> Requests:
    """A second of merges, rollups, edges and indexes."""
    busy, quiet = (_select(each, lambda role, area: role != "ingest") for each in (run, at_rest))
    return Requests({kind: max(busy[kind] - quiet[kind], 0) / run.tenants for kind in prices.KINDS})


def _is_of_node(role: str, area: str) -> bool:
    return role == "ingest" and area in ("journal", "tenants.json")


def _select(run: Run, is_wanted: Callable[[str, str], bool]) -> Requests:
    counts = dict.fromkeys(prices.KINDS, 0.0)
    for name, rate in run.requests.items():
        role, kind, area = name.split()
        counts[kind if kind.isupper() else "SQS"] += rate * is_wanted(role, area)
    return Requests(counts)
