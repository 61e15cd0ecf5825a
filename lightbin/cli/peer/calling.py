"""Calling an operation: over HTTP if a daemon holds the home, or else on a node opened for it."""

import asyncio
import threading
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from lightbin.cli.terminal import complain
from lightbin.errors import HomeInUseError
from lightbin.node.home.files import home_path
from lightbin.node.http.client import Client, connect
from lightbin.node.http.endpoints import Endpoint, Q, R, Service
from lightbin.node.http.messages import Change

if TYPE_CHECKING:
    from lightbin.node.node import Node

T = TypeVar("T")

_LONGEST_SILENCE_S = 3
_CATCH_UP_S = 3
_TURN_TAKING_S = 15
_RETRY_S = 0.1


def call(options: Namespace, endpoint: Endpoint[Q, R], request: Q) -> R:
    request, home = endpoint.checked(request), home_path(options.home)

    def attempt(daemon: Client | None) -> R:
        if daemon:
            return daemon.call(endpoint, request)
        return visit(home, endpoint, request, offline=options.offline)

    with saying_if_slow("waiting for the group" if isinstance(request, Change) else "working"):
        return in_turn(home, attempt)


def in_turn(home: Path, attempt: Callable[[Client | None], T]) -> T:
    """Another command may hold the home for a moment, or a daemon that is not yet serving."""
    deadline, has_said = time.monotonic() + _TURN_TAKING_S, False
    while True:
        try:
            with connect(home) as daemon:
                return attempt(daemon)
        except HomeInUseError as error:
            if time.monotonic() > deadline:
                raise HomeInUseError(f"{error}, and it serves no API") from None
            if not has_said:
                _remark(f"{error}; waiting for it...")
            has_said = True
        time.sleep(_RETRY_S)


def visit(home: Path, endpoint: Endpoint[Q, R], request: Q, *, offline: bool) -> R:
    from lightbin.node.net.transports.offline import Offline
    from lightbin.node.node import Node

    async def operate() -> R:
        async with Node(home, stands_in=False, host=Offline() if offline else None) as node:
            if not offline:
                await _catch_up(node)
            return await endpoint.operation(Service(node), request)

    return asyncio.run(operate())


@contextmanager
def saying_if_slow(doing: str) -> Iterator[None]:
    timer = threading.Timer(_LONGEST_SILENCE_S, _remark, [f"{doing}..."])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


async def _catch_up(node: "Node") -> None:
    sealers = [member.name for member in node.group.members() if member.role == "sealer"]
    status = node.status()
    # A sole sealer's board is the group's. Before it seals more, it makes sure of that by itself.
    if sealers != [node.name] or status.unsealed or status.lacks_its_vote:
        with suppress(TimeoutError):
            await asyncio.wait_for(node.sync(), _CATCH_UP_S)
    if refusal := node.status().refusal:
        _remark(f"another peer turned this one away: {refusal}")
    elif not node.traffic().bytes_received and sealers != [node.name]:
        _remark("no member answered, so this home may be behind its group")


def _remark(text: str) -> None:
    """The command goes on even if nobody can hear this."""
    with suppress(OSError):
        complain(text)
