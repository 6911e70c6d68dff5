"""A figure beside its target."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench.table import markdown


@dataclass(frozen=True)
class Result:
    measure: str
    figure: str
    target: str = ""
    met: bool = True


def under(measure: str, value: float, bound: float, unit: str = "") -> Result:
    return Result(
        measure,
        f"{value:,.{0 if isinstance(value, int) or value >= 20 else 2}f}{unit}",
        f"under {bound:,g}{unit}",
        value < bound,
    )


def render(results: Sequence[Result]) -> str:
    rows = [[r.measure, r.figure, r.target and f"{'met' if r.met else 'MISSED'}: {r.target}"] for r in results]
    return markdown(["Measure", "Result", "Target"], rows)
