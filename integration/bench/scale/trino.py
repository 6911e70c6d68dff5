"""The share of an hour's bytes that the lab's Trino reads to search one small service."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from bench.repeat import Repeat, Template
from bench.scale import hour
from bench.scale.result import Result, under
from bench.source import Source
from harness.process import run
from lab.client import attached
from lab.deployment import Deployment, deployed

# The service whose share of the spans is nearest to this is the small one.
SMALL_SHARE = 0.01
# Fewer than a page, so that the search cannot stop before it has been through the hour.
MATCHES = 10
# Trino's `parquet.small-file-threshold`.
READ_WHOLE_BYTES = 3 * 2**20


def share_read(source: Source, spans: int) -> Iterator[Result]:
    sizes = Counter(span.service for piece in source.pieces for span in piece.recording)
    service = min(sizes, key=lambda name: abs(np.log(sizes[name] / sizes.total() / SMALL_SHARE)))
    own: list[tuple[int, str]] = []
    with tempfile.TemporaryDirectory() as folder, attached() as lab, deployed(lab, "spanlake") as deployment:
        store = Path(folder)
        sent = hour.write_raw(store, _noting(source.spread(spans, hour.WINDOW), service, own))
        run("compact", "--store", store, "--grace", "0s")
        s3, files = lab.client("s3"), [path.stat().st_size for path in store.glob("compacted/*/*/*.parquet")]
        for path in filter(Path.is_file, store.glob("[a-z]*/**/*")):
            s3.put_object(Bucket=deployment.bucket, Key=str(path.relative_to(store)), Body=path.read_bytes())
        scanned = _search(deployment, service, own)
        deployment.empty()
    print(f"Trino read {scanned:,} bytes for {service}, from {sent:,} spans in files of {files} bytes", flush=True)
    title = f"Share of the hour that Trino reads for a service with {len(own) / sent:.1%} of the spans"
    yield under(title, 100 * scanned / sum(files), 5, "%")
    small = sum(size for size in files if size < READ_WHOLE_BYTES)
    yield Result("Share of the hour in files so small that Trino reads them whole", f"{small / sum(files):.1%}")


def _noting(
    repeats: Iterable[tuple[Template, Repeat]], service: str, own: list[tuple[int, str]]
) -> Iterator[tuple[Template, Repeat]]:
    """Adds the duration and trace id of each span of `service` to `own`."""
    places: dict[Template, list[int]] = {}
    for piece, repeat in repeats:
        if piece not in places:
            places[piece] = [at for at, span in enumerate(piece.recording) if span.service == service]
        own += ((int(repeat.durations[at]), repeat.trace_ids[at].tobytes().hex()) for at in places[piece])
        yield piece, repeat


def _search(deployment: Deployment, service: str, own: list[tuple[int, str]]) -> int:
    """The bytes that Trino reads to find the service's slowest spans."""
    microseconds = sorted(own)[-MATCHES][0] // 1000
    with deployment.start("gateway", "--engine", "athena") as gateway:
        pages = gateway.client.search_pages(within=hour.WINDOW, service=service, min_duration=f"{microseconds}us")
        found = {row["trace_id"] for page in pages for row in page}
    assert found == {trace_id for duration, trace_id in own if duration >= microseconds * 1000}, found
    queries = deployment.queries()
    assert queries, "the search did not reach Trino"
    return sum(query["Statistics"]["DataScannedInBytes"] for query in queries)
