"""Markdown tables."""

from collections.abc import Iterable, Sequence


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The first column names each row, and the others are aligned as figures."""
    lines = (header, ["---", *["--:"] * (len(header) - 1)], *rows)
    return "\n".join("|" + "".join(f" {cell} |" if cell else " |" for cell in line) for line in lines)
