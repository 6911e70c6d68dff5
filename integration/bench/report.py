"""The table: each system's figures, and spanlake's against its targets."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bench import questions as q
from bench import spanlake
from bench.measure import BYTES, MEMORY, RATE, Figures

LARGE = 20_000_000

CLICKHOUSE = "ClickHouse"
BEST_PEER = "best peer"
OWN_RATE = "protobuf"


@dataclass(frozen=True)
class Target:
    """`bound` is a multiple of the reference's figure, or without a reference a figure of its own."""

    bound: float
    reference: str = ""
    or_under: float = 0


@dataclass(frozen=True)
class Measure:
    title: str
    floor: Target | None = None
    goal: Target | None = None
    unit: str = ""
    more_is_better: bool = False


def _measures(spans: int) -> list[Measure]:
    level, twice = Target(1, CLICKHOUSE), Target(0.5, CLICKHOUSE)
    lookup = Target(0.5, BEST_PEER, or_under=5) if spans >= LARGE else Target(1, BEST_PEER)
    return [
        Measure(RATE, level, Target(2, CLICKHOUSE), more_is_better=True),
        Measure(spanlake.GRPC_RATE, goal=Target(0.6, OWN_RATE), more_is_better=True),
        Measure(spanlake.JSON_RATE, goal=Target(0.25, OWN_RATE), more_is_better=True),
        Measure(BYTES, Target(0.85, CLICKHOUSE), Target(0.8, BEST_PEER)),
        Measure(MEMORY, Target(1024), Target(512)),
        Measure(spanlake.ACKNOWLEDGEMENT, Target(20), unit="ms"),
        Measure(spanlake.ACKNOWLEDGEMENT_P99, unit="ms"),
        *(Measure(kind.title, level, lookup, "ms") for kind in (q.TraceById, q.RareValue, q.SlowTraces)),
        Measure(q.P95Table.title, level, Target(0.1, BEST_PEER) if spans >= LARGE else None, "ms"),
        *(
            Measure(kind.title, goal=twice, unit="ms")
            for kind in (q.HeatMap, q.Errors, q.ServiceMap, q.Differences, q.PatternScan)
        ),
        Measure(spanlake.SLOWDOWN, goal=Target(3)),
    ]


def render(results: Mapping[str, Figures], spans: int) -> str:
    """A Markdown table. A target that needs a system which did not run is left out."""
    rows = [["Measure", *results, "Floor", "Goal"]]
    for measure in _measures(spans):
        figures = [_figure(measure, of_one) for of_one in results.values()]
        if any(figures):
            verdicts = (_verdict(measure, target, results) for target in (measure.floor, measure.goal))
            rows.append([measure.title, *figures, *verdicts])
    return "\n".join(_lines(rows))


def _figure(measure: Measure, figures: Figures) -> str:
    flaw = "(wrong answer)" if measure.title in figures.wrong else ""
    if (value := figures.values.get(measure.title)) is None:
        return flaw
    return f"{value:,.{0 if value >= 100 else 1}f} {measure.unit} {flaw}".strip()


def _verdict(measure: Measure, target: Target | None, results: Mapping[str, Figures]) -> str:
    own = results.get("spanlake", Figures()).values
    if target is None or (value := own.get(measure.title)) is None:
        return ""
    if measure.title in results["spanlake"].wrong:
        return "MISSED: wrong answer"
    peers = {name: f.values[measure.title] for name, f in results.items() if measure.title in f.values}
    del peers["spanlake"]
    references = {"": 1.0, OWN_RATE: own[RATE], **peers}
    name = min(peers, key=peers.__getitem__) if target.reference == BEST_PEER and peers else target.reference
    if name not in references:
        return ""
    ratio = value / references[name]
    met = ratio >= target.bound if measure.more_is_better else ratio <= target.bound or value < target.or_under
    bound = f"{'≥' if measure.more_is_better else '≤'} {target.bound:g}"
    if target.or_under:
        bound += f" or {target.or_under:g} {measure.unit}"
    return f"{'met' if met else 'MISSED'}: " + (f"{ratio:.3g}× {name}, needs {bound}" if name else bound)


def _lines(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in (rows[0], ["-" * width for width in widths], *rows[1:]):
        yield "| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |"
