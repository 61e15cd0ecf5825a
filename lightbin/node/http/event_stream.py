"""`/v1/events`: filling the log of events, and sending it to each reader as server-sent events."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, suppress

from aiohttp import web
from aiohttp_sse import sse_response

from lightbin.errors import LightbinError
from lightbin.node.driver.events import Events, EventsLostError, StartedOver
from lightbin.node.http.endpoints import Service
from lightbin.node.http.event_log import EventLog
from lightbin.node.http.event_types import MotionsChanged, QuestionsChanged, Reset, ScoresChanged

log = logging.getLogger("lightbin")

HEARTBEAT_S = 2

_SEND_TIMEOUT_S = 60
# Changes within this time make one event.
_LOOK_EVERY_S = 0.2


class EventStream:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._log = EventLog()
        self._seen: dict[type, object] = {}
        self._motions: tuple[object, int] = (None, 0)
        self._motions_at: tuple[int, int] | None = None
        self._readers = 0
        self._has_readers = asyncio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        duties = self._relay(self._service.node.events()), self._look_while_read()
        tasks = [asyncio.create_task(duty) for duty in duties]
        try:
            yield
        finally:
            self._log.close()
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def respond(self, request: web.Request) -> web.StreamResponse:
        self._look()
        try:
            return await self._send_events(request)
        except ConnectionError:
            return web.Response()

    async def _send_events(self, request: web.Request) -> web.StreamResponse:
        entries = self._log.read(request.headers.get("Last-Event-ID"))
        opening = sse_response(
            request, sep="\n", ping_interval=HEARTBEAT_S, send_timeout=_SEND_TIMEOUT_S
        )
        async with opening as response, aclosing(entries):

            async def send() -> None:
                with suppress(OSError):
                    async for entry in entries:
                        await response.send(entry.data.decode(), entry.id, entry.name)
                response.stop_streaming()

            sending = asyncio.create_task(send())
            self._readers += 1
            self._has_readers.set()
            try:
                # This also ends when a heartbeat finds that the reader has gone.
                await response.wait()
            finally:
                self._readers -= 1
                sending.cancel()
                await asyncio.wait([sending])
        return response

    async def _relay(self, events: Events) -> None:
        while True:
            try:
                async for event in events:
                    self._log.append(Reset() if isinstance(event, StartedOver) else event)
            except EventsLostError:
                events = self._service.node.events()
                self._log.append(Reset())
            except Exception as error:
                # The node has stopped, which `health` tells.
                log.debug("no more events: %s", error)
                return
            else:
                return

    async def _look_while_read(self) -> None:
        """With no reader it rests, and the next is told of what has changed meanwhile."""
        while await self._has_readers.wait():
            await asyncio.sleep(_LOOK_EVERY_S)
            with suppress(LightbinError):
                self._look()
            if not self._readers:
                self._has_readers.clear()

    def _look(self) -> None:
        for event, state in self._states():
            if self._seen.setdefault(type(event), state) != state:
                self._seen[type(event)] = state
                self._log.append(event)

    def _states(self) -> Iterator[tuple[object, object]]:
        """Each event, with the value whose change it tells of."""
        node, questions = self._service.node, list(self._service.questions)
        status = node.status()
        # Motions are dear to describe, and only a block changes them.
        if self._motions_at != (status.epoch, status.height):
            self._motions_at, motions = (status.epoch, status.height), node.group.motions()
            self._motions = (motions, node.group.invites()), len(motions)
        yield QuestionsChanged(len(questions)), questions
        yield ScoresChanged(), node.revision()
        yield MotionsChanged(self._motions[1]), self._motions[0]
        yield status, status
