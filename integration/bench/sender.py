"""Posts OTLP for many tenants over more connections than threads could drive."""

import asyncio
import re
from urllib.parse import urlsplit

from harness.client import PROTOBUF


class Sender:
    """Opens a connection whenever all that it has are waiting for a reply."""

    def __init__(self, url: str) -> None:
        self._address = urlsplit(url)
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def post(self, key: str, body: bytes, encoding: str = "identity") -> int:
        """Retries as a client does until the request is acknowledged. Returns the bytes that went both ways."""
        head = (
            f"POST /v1/traces HTTP/1.1\r\nhost: {self._address.netloc}\r\nauthorization: Bearer {key}\r\n"
            f"content-type: {PROTOBUF}\r\ncontent-encoding: {encoding}\r\ncontent-length: {len(body)}\r\n\r\n"
        ).encode()
        moved = 0
        while True:
            reader, writer = self._idle.pop() if self._idle else await self._connect()
            writer.write(head)
            writer.write(body)
            reply = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
            content = await reader.readexactly(int(re.findall(r"content-length: (\d+)", reply)[0]))
            moved += len(head) + len(body) + len(reply) + len(content)
            if (status := int(reply.split()[1])) == 200:
                assert not content, f"spans were rejected: {content!r}"
                self._idle.append((reader, writer))
                return moved
            assert status in (429, 503), (reply, content)
            writer.close()
            await asyncio.sleep(int(re.findall(r"retry-after: (\d+)", reply)[0]))

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()

    async def _connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        return await asyncio.open_connection(self._address.hostname, self._address.port)
