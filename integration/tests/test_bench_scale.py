"""The scale benchmark still runs, and the cost page follows from what was measured."""

from pathlib import Path

from bench import front
from bench.cost import measured, page
from bench.scale import lake, queries
from bench.source import Source, sample


def test_a_small_lake_gives_the_right_answers_through_the_front(tmp_path: Path) -> None:
    small = lake.kept(tmp_path, lambda: Source(sample(None, 1000)), spans=3000, days=2)
    with front.serving(tmp_path / "store", delay_ms=0) as cloud:
        assert [*queries.trace_by_id(small, cloud), *queries.p95_table(small, cloud)]


def test_the_cost_page_follows_from_the_runs_and_the_module() -> None:
    assert page.PAGE.read_text() == page.filled(page.blocks(measured.load())), "run `just cost --runs`"
