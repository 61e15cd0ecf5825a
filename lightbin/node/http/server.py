"""Serving the API, the page and the metrics for a node that is open."""

import logging
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache, partial
from ipaddress import ip_address
from typing import TYPE_CHECKING

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from lightbin.errors import InputError
from lightbin.node.home.files import write_private
from lightbin.node.http import group, openapi
from lightbin.node.http.access import PID_FILE, URL_FILE, proof_of, token_of
from lightbin.node.http.endpoints import Endpoint, Service
from lightbin.node.http.event_stream import EventStream
from lightbin.node.http.event_types import EVENTS_PATH
from lightbin.node.http.guard import add_safety_headers, guard, json_response
from lightbin.node.http.messages import Request
from lightbin.node.http.metrics import NodeMetrics
from lightbin.node.http.page_files import page_routes
from lightbin.node.http.questions import Questions
from lightbin.node.http.strangers import Strangers
from lightbin.node.net.transports import Address, bind
from lightbin.protocol.limits import MIB

if TYPE_CHECKING:
    from lightbin.node.node import Node

MAX_BODY_BYTES = 32 * MIB

_SHUTDOWN_GRACE_S = 0.5
_PUBLIC_PATHS = {"/openapi.json", "/proof"}
_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}

# aiohttp would quote a malformed request, token and all. The guard logs what matters.
_SILENCE = logging.Logger("lightbin.http", logging.CRITICAL + 1)


@asynccontextmanager
async def serve(
    node: Node,
    questions: Questions | None = None,
    *,
    listen: str = "127.0.0.1:0",
    needs_token: bool = True,
) -> AsyncIterator[str]:
    """Yields the URL. Meanwhile, commands that are given the node's home act through it."""
    home, wanted = node.home.path, Address.parse(listen)
    async with AsyncExitStack() as stack:
        socket = stack.enter_context(bind(wanted, listening=True))
        host, port = socket.getsockname()[:2]
        if not (needs_token or ip_address(host).is_loopback):
            raise InputError("only on loopback can the API do without a token")
        token = token_of(home)
        strangers = Strangers()
        page = list(page_routes())
        public = _PUBLIC_PATHS | {route.path for route in page}
        checks = guard(wanted.host, token if needs_token else None, public, strangers.note_let_in)
        app = web.Application(middlewares=[checks], client_max_size=MAX_BODY_BYTES)
        app.on_response_prepare.append(add_safety_headers)
        events = EventStream(service := Service(node, questions))
        app.add_routes([*page, *_routes(service, token, port)])
        app.router.add_get(EVENTS_PATH, events.respond, allow_head=False)
        runner = web.AppRunner(
            app,
            access_log=None,
            logger=_SILENCE,
            shutdown_timeout=_SHUTDOWN_GRACE_S,
            # aiohttp would inflate a stranger's body a thousandfold before asking for the token.
            auto_decompress=False,
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await stack.enter_async_context(events.running())
        assert runner.server is not None
        await stack.enter_async_context(strangers.accepting(socket, runner.server))
        url = f"http://{Address(_LOOPBACK_FOR.get(host, host), port)}"
        for name, text in ((PID_FILE, os.getpid()), (URL_FILE, url)):
            write_private(home / name, f"{text}\n".encode())
            stack.callback((home / name).unlink, missing_ok=True)
        yield url


def _routes(service: Service, token: str, port: int) -> list[web.RouteDef]:
    async def metrics(_: web.Request) -> web.Response:
        health = await group.status.operation(service, Request())
        text = generate_latest(NodeMetrics(health, service.node.traffic()))
        return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def proof(request: web.Request) -> web.Response:
        return web.Response(text=proof_of(token, request.query.get("nonce", ""), port))

    # Anybody may ask for it, and it is dear to make.
    describe = cache(openapi.document)

    async def document(_: web.Request) -> web.Response:
        return json_response(describe())

    return [
        web.get("/metrics", metrics),
        web.get("/proof", proof),
        web.get("/openapi.json", document),
        *(web.route(e.method, e.path, partial(_operate, service, e)) for e in openapi.ENDPOINTS),
    ]


async def _operate[Q: Request, R](
    service: Service, endpoint: Endpoint[Q, R], http: web.Request
) -> web.Response:
    if endpoint.method == "POST":
        request = endpoint.decode(await _body_of(http))
    else:
        try:
            request = msgspec.convert(dict(http.query), endpoint.request, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(str(error)) from None
    return json_response(await endpoint.operation(service, request))


async def _body_of(http: web.Request) -> bytes:
    if http.headers.get("Content-Encoding", "identity").lower() != "identity":
        raise InputError("send the body as it is, with no Content-Encoding")
    if (size := http.content_length or 0) > MAX_BODY_BYTES:
        why = f"a request has at most {MAX_BODY_BYTES // MIB} MiB: send less at once"
        raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, size, text=why)
    try:
        return await http.read()
    except web.RequestPayloadError, HttpProcessingError, ConnectionError:
        raise InputError("the body is malformed or cut short") from None
