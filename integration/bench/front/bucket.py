"""S3's calls on a folder. Nothing here yields, so a condition and its write are one step."""

import os
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from bench.front.wire import BUCKET, Reply, Request

KEYS_PER_PAGE = 1000


class Bucket:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def serve(self, request: Request) -> tuple[str, str, Reply]:
        """The call's kind, its key and the reply."""
        key = _key_of(request.path)
        match request.method:
            case "GET" if "list-type" in request.query:
                prefix = request.query.get("prefix", "")
                return "LIST", prefix, self._list(prefix, request.query.get("continuation-token", ""))
            case "GET":
                return "GET", key, self._get(key, request.headers.get("range"))
            case "PUT" if source := request.headers.get("x-amz-copy-source"):
                return "COPY", key, self._copy(_key_of(unquote(source)), key)
            case "PUT":
                return "PUT", key, self._put(key, request)
            case "POST" if "delete" in request.query:
                keys = [node.text or "" for node in ElementTree.fromstring(request.body).iterfind("{*}Object/{*}Key")]
                for each in keys:
                    self._path(each).unlink(missing_ok=True)
                return "DELETE", keys[0], Reply(body=b"<DeleteResult/>")
        return request.method, key, _error(501, "NotImplemented")

    def _get(self, key: str, wanted: str | None) -> Reply:
        if not (path := self._path(key)).is_file():
            return _error(404, "NoSuchKey")
        stat = path.stat()
        if not wanted:
            return Reply(200, path.read_bytes(), {"etag": _etag(stat)})
        first, last = map(int, wanted.removeprefix("bytes=").split("-"))
        if first >= stat.st_size:
            return _error(416, "InvalidRange")
        with path.open("rb", buffering=0) as file:
            body = os.pread(file.fileno(), last + 1 - first, first)
        given = f"bytes {first}-{first + len(body) - 1}/{stat.st_size}"
        return Reply(206, body, {"etag": _etag(stat), "content-range": given})

    def _put(self, key: str, request: Request) -> Reply:
        path, expected = self._path(key), request.headers.get("if-match")
        current = _etag(path.stat()) if path.exists() else None
        if expected and not current:
            return _error(404, "NoSuchKey")
        if (expected and expected != current) or (current and "if-none-match" in request.headers):
            return _error(412, "PreconditionFailed")
        return Reply(headers={"etag": _write(path, request.body)})

    def _copy(self, source: str, key: str) -> Reply:
        if not self._path(source).is_file():
            return _error(404, "NoSuchKey")
        etag = _write(self._path(key), self._path(source).read_bytes())
        return Reply(body=f"<CopyObjectResult><ETag>{etag}</ETag></CopyObjectResult>".encode())

    def _list(self, prefix: str, after: str) -> Reply:
        keys = sorted(key for key in self._keys(prefix.rpartition("/")[0]) if key.startswith(prefix) and key > after)
        page, is_cut = keys[:KEYS_PER_PAGE], len(keys) > KEYS_PER_PAGE
        parts = [f"<IsTruncated>{str(is_cut).lower()}</IsTruncated>"]
        if is_cut:
            parts.append(f"<NextContinuationToken>{escape(page[-1])}</NextContinuationToken>")
        for key in page:
            stat = self._path(key).stat()
            modified = f"{datetime.fromtimestamp(stat.st_mtime, UTC):%Y-%m-%dT%H:%M:%S}.000Z"
            parts.append(
                f"<Contents><Key>{escape(key)}</Key><Size>{stat.st_size}</Size><ETag>{_etag(stat)}</ETag>"
                f"<LastModified>{modified}</LastModified></Contents>"
            )
        return Reply(body=f"<ListBucketResult>{''.join(parts)}</ListBucketResult>".encode())

    def _keys(self, under: str) -> Iterator[str]:
        for folder, _, names in os.walk(self._path(under)):
            keys = (f"{folder}/{name}".removeprefix(f"{self._folder}/") for name in names)
            # The folder store keeps its locks and drafts in a hidden folder.
            yield from (key for key in keys if not key.startswith("."))

    def _path(self, key: str) -> Path:
        assert not key.startswith("/") and ".." not in key.split("/"), f"{key} is outside the folder"
        return self._folder / key


def _key_of(path: str) -> str:
    return path.removeprefix("/").removeprefix(BUCKET).removeprefix("/")


def _write(path: Path, body: bytes) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Truncating a file instead would make ext4 flush it.
    path.unlink(missing_ok=True)
    path.write_bytes(body)
    # The kernel's own stamps are too coarse to tell two writes apart.
    os.utime(path, ns=(now := time.time_ns(), now))
    return _etag(path.stat())


def _etag(stat: os.stat_result) -> str:
    return f'"{stat.st_mtime_ns:x}-{stat.st_size:x}"'


def _error(status: int, code: str) -> Reply:
    return Reply(status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode())
