"""The latest events, which all readers share. A reader holds only its place among them."""

import asyncio
import secrets
from collections import deque
from collections.abc import AsyncGenerator
from typing import NamedTuple

import msgspec

from lightbin.node.http.event_types import NAMES, Reset
from lightbin.protocol.limits import MIB

MAX_HELD_EVENTS = 4096
MAX_HELD_BYTES = 16 * MIB


class LoggedEvent(NamedTuple):
    id: str
    name: str
    data: bytes


class EventLog:
    def __init__(self) -> None:
        # So that an id from before a restart is never taken for one of this log's.
        self._prefix = f"{secrets.token_hex(8)}-"
        self._held: deque[LoggedEvent] = deque()
        self._held_bytes = 0
        self._count = 0
        self._changed = asyncio.Event()
        self._is_closed = False

    def append(self, event: object) -> None:
        self._count += 1
        self._held.append(entry := self._entry(event))
        self._held_bytes += len(entry.data)
        while len(self._held) > MAX_HELD_EVENTS or self._held_bytes > MAX_HELD_BYTES:
            self._held_bytes -= len(self._held.popleft().data)
        self._changed.set()

    def close(self) -> None:
        self._is_closed = True
        self._changed.set()

    async def read(self, last_id: str | None) -> AsyncGenerator[LoggedEvent]:
        """All after that id, until the log closes. A `Reset` stands for whatever is not held."""
        read = self._number_in(last_id or "")
        while not self._is_closed:
            if read is None or not 0 <= self._count - read <= len(self._held):
                read = self._count
                yield self._entry(Reset())
            elif read < self._count:
                read += 1
                yield self._held[read - self._count - 1]
            else:
                self._changed.clear()
                await self._changed.wait()

    def _entry(self, event: object) -> LoggedEvent:
        return LoggedEvent(
            f"{self._prefix}{self._count}", NAMES[type(event)], msgspec.json.encode(event)
        )

    def _number_in(self, event_id: str) -> int | None:
        try:
            return int(event_id[len(self._prefix) :]) if event_id.startswith(self._prefix) else None
        except ValueError:
            return None
