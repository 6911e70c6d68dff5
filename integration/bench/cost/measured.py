"""Keeps the latest run of each name in the repository."""

import json
from dataclasses import asdict
from pathlib import Path

from bench.cost.fleet import Run

FILE = Path(__file__).with_name("measured.json")


def load() -> dict[str, Run]:
    return {name: Run(**fields) for name, fields in json.loads(FILE.read_text()).items()}


def save(name: str, run: Run) -> None:
    runs = {name: asdict(run) for name, run in (load() | {name: run}).items()}
    rounded = json.loads(json.dumps(runs), parse_float=lambda text: float(f"{float(text):.4g}"))
    FILE.write_text(json.dumps(rounded, indent=2) + "\n")
