"""The front's process: HTTP, the delay and the log. It prints its address once it listens."""

import asyncio
import contextlib
import json
import sys
import time
from http import HTTPStatus
from pathlib import Path
from urllib.parse import parse_qsl, unquote

from bench.front.bucket import Bucket
from bench.front.queues import Queues
from bench.front.wire import LOG, Call, Reply, Request


class Server:
    def __init__(self, folder: Path, delay: float) -> None:
        self._bucket, self._queues, self._delay = Bucket(folder), Queues(), delay
        self._calls: list[Call] = []

    async def run(self) -> None:
        server = await asyncio.start_server(self._converse, "127.0.0.1", 0, backlog=1024, limit=1 << 22)
        print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
        await server.serve_forever()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                reply = await self._answer(await _read(reader))
                headers = {"content-length": len(reply.body), **reply.headers}
                head = f"HTTP/1.1 {reply.status} {HTTPStatus(reply.status).phrase}\r\n"
                head += "".join(f"{name}: {value}\r\n" for name, value in headers.items())
                writer.write(f"{head}\r\n".encode() + reply.body)
                await writer.drain()

    async def _answer(self, request: Request) -> Reply:
        if request.path == LOG:
            calls, self._calls = self._calls, []
            return Reply(body=json.dumps(calls).encode())
        arrived = time.time()
        if "x-amz-target" in request.headers:
            kind, key, reply = await self._queues.serve(request)
        else:
            await asyncio.sleep(self._delay)
            kind, key, reply = self._bucket.serve(request)
        caller = request.headers.get("authorization", "").partition("Credential=")[2].partition("/")[0]
        self._calls.append(Call(arrived, caller, kind, key, reply.status, len(request.body) + len(reply.body)))
        return reply


async def _read(reader: asyncio.StreamReader) -> Request:
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().splitlines()[:-1]
    method, target, _ = first.split()
    headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    assert "chunked" not in headers.get("transfer-encoding", "") + headers.get("content-encoding", ""), headers
    path, _, query = target.partition("?")
    body = await reader.readexactly(int(headers.get("content-length", 0)))
    return Request(method, unquote(path), dict(parse_qsl(query, keep_blank_values=True)), headers, body)


if __name__ == "__main__":
    asyncio.run(Server(Path(sys.argv[1]).resolve(), float(sys.argv[2])).run())
