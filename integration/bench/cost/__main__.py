"""Measures the separate workers under steady traffic, prints the AWS bill that follows, and puts it in docs/cost.md."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.cost import measured, page
from bench.cost.bill import GOAL, LOADS
from bench.cost.fleet import Traffic, measure
from bench.source import sample

RUNS = [load.run for load in LOADS]


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("just cost", description=__doc__)
    parser.add_argument("--recording", type=Path, help="repeat this file instead of a generated shop's spans")
    parser.add_argument(
        "--runs", nargs="*", choices=RUNS, default=RUNS, help="to make again (default: all; empty: none)"
    )
    parser.add_argument("--tenants", type=int, default=GOAL.tenants, help="in the medium run (default: %(default)s)")
    parser.add_argument("--large-rate", type=int, help="fewer spans a second in the large run, for a slow machine")
    parser.add_argument("--warm-up", type=int, default=200, help="seconds before counting (default: %(default)s)")
    parser.add_argument("--seconds", type=int, default=360, help="how long to count (default: %(default)s)")
    return parser.parse_args()


def _measure(options: argparse.Namespace) -> None:
    traffic = {load.run: Traffic(load.tenants, load.spans // load.tenants) for load in LOADS}
    traffic["medium"] = Traffic(options.tenants, traffic["medium"].spans_per_tenant)
    # One tenant of the forty, with so little memory that its files are about as large as among them.
    traffic["large"] = Traffic(
        1, options.large_rate or traffic["large"].spans_per_tenant, gzip=False, ingest_memory=256
    )
    spans = sample(options.recording)
    source = options.recording.name if options.recording else "generate"
    # Two cores cannot take the medium and the large run at once.
    for together in (["idle", "small", "medium"], ["large"]):
        with ThreadPoolExecutor(len(together)) as pool:
            running = {
                name: pool.submit(measure, traffic[name], source, spans, options.warm_up, options.seconds)
                for name in together
                if name in options.runs
            }
            for name, run in running.items():
                measured.save(name, run.result())
                print(f"measured the {name} run", flush=True)


def main() -> None:
    options = _options()
    if options.runs:
        _measure(options)
    blocks = page.blocks(measured.load())
    print("\n\n".join(blocks.values()))
    page.PAGE.write_text(page.filled(blocks))


if __name__ == "__main__":
    main()
