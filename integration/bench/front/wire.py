"""What the parts of the front hand each other."""

from dataclasses import dataclass, field
from typing import NamedTuple

BUCKET = "lake"
LOG = "/_log"


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    body: bytes


@dataclass(frozen=True)
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


class Call(NamedTuple):
    at: float
    """When it arrived, in Unix seconds."""
    caller: str
    kind: str
    """GET, PUT, COPY, LIST or DELETE, or the name of an SQS action."""
    key: str
    """The object, the listed prefix or the queue."""
    status: int
    size: int
    """The bytes of both bodies."""

    @property
    def area(self) -> str:
        return self.key.partition("/")[0]
