"""Connections that have yet to show the token. Unbounded, they could use up the node's files."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from socket import socket

from aiohttp import web

from lightbin.node.net.transports.sockets import accept_connections

log = logging.getLogger("lightbin")

MAX_STRANGERS = 128

_GLANCE_S = 1


class Strangers:
    def __init__(self) -> None:
        self._let_in: dict[web.RequestHandler, asyncio.Event] = {}

    def note_let_in(self, request: web.Request) -> None:
        if let_in := self._let_in.get(request.protocol):
            let_in.set()

    @asynccontextmanager
    async def accepting(self, listener: socket, server: web.Server) -> AsyncIterator[None]:
        async def accept() -> None:
            try:
                await accept_connections(listener, partial(self._greet, server), MAX_STRANGERS)
            except OSError as error:
                log.error("the API takes no more connections: %s", error)

        task = asyncio.create_task(accept())
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def _greet(self, server: web.Server, connection: socket) -> None:
        loop, handler = asyncio.get_running_loop(), server()
        self._let_in[handler] = let_in = asyncio.Event()
        try:
            await loop.connect_accepted_socket(lambda: handler, connection)
            # aiohttp does not tell when a connection ends, but the handler then has no transport.
            while handler.transport and not let_in.is_set():
                with suppress(TimeoutError):
                    async with asyncio.timeout(_GLANCE_S):
                        await let_in.wait()
        finally:
            del self._let_in[handler]
            if handler.transport and not let_in.is_set():
                handler.transport.abort()
