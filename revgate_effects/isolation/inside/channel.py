"""Messages between the host and the supervisor: plain values, each preceded by its length."""

from __future__ import annotations

import marshal
import os
import select

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def send(descriptor: int, message: Any) -> None:
    data = marshal.dumps(message, 4)
    rest = memoryview(len(data).to_bytes(4, "big") + data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def receive(descriptor: int, seconds: float | None = None) -> Any:
    """Return the next message. Raise ``EOFError`` if the other side has gone or stays silent."""
    size = int.from_bytes(_read(descriptor, 4, seconds), "big")
    return marshal.loads(_read(descriptor, size, seconds))


def _read(descriptor: int, size: int, seconds: float | None) -> bytearray:
    waiting = select.poll()
    waiting.register(descriptor, select.POLLIN)
    data = bytearray()
    while len(data) < size:
        ready = waiting.poll(None if seconds is None else 1000 * seconds)
        if not ready or not (part := os.read(descriptor, min(size - len(data), 2**20))):
            raise EOFError
        data += part
    return data
