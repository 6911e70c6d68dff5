"""Measures spanlake on a large lake, a large hour and many tenants, with 30 ms added to each S3 request."""

import argparse
import os
import shutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from bench.front import serving
from bench.scale import compaction, lake, queries, tenants, trino
from bench.scale.result import Result, render
from bench.source import GENERATED_SAMPLE, Source, sample
from harness.paths import TOOLS

PARTS = ("trace", "table", "compaction", "tenants", "trino")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("just bench-scale", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run (default: all)")
    parser.add_argument("--recording", type=Path, help="repeat this file instead of a generated shop's spans")
    counts = {
        "--spans": (100_000_000, "in the lake of `trace` and `table`"),
        "--days": (30, "that those are spread over"),
        "--hour-spans": (
            1_000_000,
            f"in the hour of `trino`; `compaction` takes that and {compaction.LARGER} times it",
        ),
        "--tenants": (1000, "that are active in `tenants`"),
        "--tenant-spans": (5_000_000, "that they send together"),
    }
    for flag, (default, meaning) in counts.items():
        parser.add_argument(flag, type=int, default=default, help=f"{meaning} (default: {default})")
    parser.add_argument("--rebuild", action="store_true", help="build the lake again, as after a change of format")
    parser.add_argument("--cache", type=Path, default=TOOLS / "bench", help="holds the lake and the tenants")
    return parser.parse_args()


def _results(options: argparse.Namespace) -> Iterator[Result]:
    @cache
    def source() -> Source:
        return Source(sample(options.recording, min(options.spans, GENERATED_SAMPLE)))

    if {"trace", "table"} & set(options.only):
        name = options.recording.name if options.recording else "shop"
        folder = options.cache / f"{name}-{options.spans}-spans-{options.days}-days"
        if options.rebuild:
            shutil.rmtree(folder, ignore_errors=True)
        large = lake.kept(folder, source, options.spans, options.days)
        yield Result(f"Spans in the lake, over {options.days} days", f"{large.spans:,}")
        with serving(folder / "store") as front:
            if "trace" in options.only:
                yield from queries.trace_by_id(large, front)
            if "table" in options.only:
                yield from queries.p95_table(large, front)
    if "compaction" in options.only:
        yield from compaction.memory(source(), options.hour_spans)
    if "tenants" in options.only:
        yield from tenants.ingest_rate(source(), options.tenant_spans, options.tenants, options.cache)
    if "trino" in options.only:
        yield from trino.share_read(source(), options.hour_spans)


def main() -> None:
    results: list[Result] = []
    try:
        for result in _results(_options()):
            results.append(result)
    finally:
        # A part that fails must not cost the figures of those before it.
        if results:
            print(f"\n{os.cpu_count()} cores\n\n{render(results)}")


if __name__ == "__main__":
    main()
