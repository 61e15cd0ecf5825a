"""`lightbin node run`: a node that scores whatever comes, and serves its API, until a signal."""

import asyncio
import logging
import math
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated

import lightbin
from lightbin.cli.layouts import TableLayout
from lightbin.cli.output import echo
from lightbin.cli.parameters import option
from lightbin.cli.peer.client import HomePath, retry_while_in_use
from lightbin.cli.peer.scoring import ProbeOptions, first_of, way_to_score
from lightbin.errors import LightbinError
from lightbin.node.http.client import Client
from lightbin.node.http.questions import Questions
from lightbin.wording import counted, listing

if TYPE_CHECKING:
    from lightbin import Node

log = logging.getLogger("lightbin.daemon")

_QUIET_S = 1


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        for line in self.format(record).splitlines() if record.exc_info else [self.format(record)]:
            with suppress(OSError):
                echo(f"{time.strftime('%F %T')} {line}", sys.stderr)


def run(
    *,
    home: HomePath = None,
    http: Annotated[str, option("where the API listens", "HOST:PORT")] = "127.0.0.1:0",
    no_token: Annotated[bool, option("let any user of this machine call the API")] = False,
    probes: ProbeOptions = ProbeOptions(),
    layout: TableLayout = TableLayout(),
) -> None:
    from lightbin.node.http.server import serve

    own = lightbin.Home(home)
    questions = Questions() if probes.ask else None
    keep_scoring = way_to_score(probes, layout, own, questions)

    async def live() -> None:
        async with (
            lightbin.Node(own, scores=keep_scoring is not None) as node,
            serve(node, questions, listen=http, needs_token=not no_token) as url,
        ):
            where = f"at {node.address}" if node.address else "and only dials out"
            log.info("%s is online %s", node.name, where)
            log.info("the API is at %s; `lightbin page` gives a link to the page", url)
            duties = [partial(keep_scoring, node)] if keep_scoring else []
            scoring = [node.keep_trying("scoring", duty) for duty in duties]
            await first_of(
                _log_events(node, questions, in_batches=probes.budget is not None), *scoring
            )

    def attempt(daemon: Client | None) -> None:
        if daemon:
            raise LightbinError(f"a daemon is running on {own.path} already")
        asyncio.run(first_of(_until_signalled(), live()))

    with _logging_to_standard_error():
        retry_while_in_use(own.path, attempt)
        log.info("stopped")


@contextmanager
def _logging_to_standard_error() -> Iterator[None]:
    library, handler = logging.getLogger("lightbin"), _StderrHandler()
    log.setLevel(logging.INFO)
    library.addHandler(handler)
    try:
        yield
    finally:
        library.removeHandler(handler)


async def _log_events(node: Node, questions: Questions | None, *, in_batches: bool) -> None:
    """It raises if the node fails."""
    from lightbin.node.driver import events

    has_told_of_motions_at = -math.inf
    async for event in node.events():
        match event:
            case events.RoundSealed(epoch, number, "join" | "sample" | "work" as phase) if (
                in_batches
            ):
                log.info("epoch %d: round %d (%s) is sealed", epoch, number, phase)
            case events.EpochBegan(epoch, joined, left) if joined or left:
                log.info("epoch %d: %s joined and %s left", epoch, listing(joined), listing(left))
            case events.ObjectsAdded(by, objects):
                log.info("%s added %s", by, counted(len(objects), "object"))
            case events.ObjectsRetired(by, objects):
                log.info("%s retired %s", by, counted(len(objects), "object"))
                if questions:
                    await questions.answer(dict.fromkeys(objects))
            # One member can back hundreds at once.
            case events.MotionBacked(by) if time.monotonic() > has_told_of_motions_at + _QUIET_S:
                if node.group.has_motions():
                    has_told_of_motions_at = time.monotonic()
                    log.info("%s backed a motion: see `lightbin group motions`", by)


async def _until_signalled() -> None:
    signalled = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        # Under nohup, a hang-up is to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, signalled.set)
    await signalled.wait()
