"""SQS's calls on queues in memory. A message is delivered once, since no worker dies in a benchmark."""

import asyncio
import contextlib
import json
from collections import defaultdict

from bench.front.wire import Reply, Request


class Queues:
    def __init__(self) -> None:
        self._queues: dict[str, asyncio.Queue[str]] = defaultdict(asyncio.Queue)

    async def serve(self, request: Request) -> tuple[str, str, Reply]:
        """The action, the queue's name and the reply."""
        action, arguments = request.headers["x-amz-target"].rpartition(".")[2], json.loads(request.body)
        name = arguments["QueueUrl"].rpartition("/")[2]
        queue, messages = self._queues[name], []
        if action == "SendMessage":
            asyncio.get_running_loop().call_later(
                arguments.get("DelaySeconds", 0), queue.put_nowait, arguments["MessageBody"]
            )
        elif action == "ReceiveMessage":
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(arguments["WaitTimeSeconds"]):
                    messages.append({"Body": await queue.get(), "ReceiptHandle": "receipt"})
        elif action not in ("DeleteMessage", "ChangeMessageVisibility"):
            return action, name, Reply(501)
        return action, name, Reply(body=json.dumps({"Messages": messages} if messages else {}).encode())
