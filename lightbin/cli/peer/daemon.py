"""`lightbin node run`: a node that scores whatever comes, and serves its API, until a signal."""

import asyncio
import logging
import math
import signal
import sys
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import lightbin
from lightbin.cli.layouts import TableLayout
from lightbin.cli.output import echo
from lightbin.cli.parameters import Count, File, Seconds, option, option_group
from lightbin.cli.peer.answers import opinions_in_table
from lightbin.cli.peer.client import HomePath, retry_while_in_use
from lightbin.cli.peer.opinions import Player
from lightbin.cli.peer.probes import CommandProbe, ProbeError, TableProbe
from lightbin.errors import InputError, LightbinError
from lightbin.node.http.client import Client
from lightbin.node.http.messages import Opinion
from lightbin.node.http.questions import Questions
from lightbin.protocol.limits import MAX_OBJECTS
from lightbin.wording import counted, listing

if TYPE_CHECKING:
    from lightbin import Home, Node, Scores

log = logging.getLogger("lightbin.daemon")

_FIRST_PAUSE_S = 1
_LONGEST_PAUSE_S = 300
_POLL_S = 1

_ScoreOnce = Callable[["Node"], Awaitable["Scores | None"]]


@Parameter(group="Who probes; with nobody, the node only gossips and seals")
@option_group
class ProbeOptions:
    command: Annotated[str | None, option("given each name on standard input", "CMD")] = None
    table: Annotated[File | None, option("a row of a table of opinions")] = None
    ask: Annotated[bool, option("a person, on the page or with `lightbin answer`")] = False
    budget: Annotated[Count, option("probes in each run")] = 100
    exit_status: Annotated[bool, option("CMD answers by 0 for yes and 1 for no")] = False
    probe_timeout: Annotated[Seconds, option("for each CMD")] = 60
    jobs: Annotated[Count, option("CMDs at once")] = 1
    player: Player = None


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

    if (probes.command is not None) + bool(probes.table) + probes.ask > 1:
        raise InputError("give only one of --command, --table and --ask")
    own = lightbin.Home(home)
    questions = Questions() if probes.ask else None
    score_once = _way_to_score(probes, layout, own, questions)

    async def live() -> None:
        async with (
            lightbin.Node(own, scores=score_once is not None) as node,
            serve(node, questions, listen=http, needs_token=not no_token) as url,
        ):
            where = f"at {node.address}" if node.address else "and only dials out"
            log.info("%s is online %s", node.name, where)
            log.info("the API is at %s; `lightbin page` gives a link to the page", url)
            duties = [partial(_keep_scoring, node, score_once)] if score_once else []
            scoring = [node.keep_trying("scoring", duty) for duty in duties]
            await _first_of(_follow(node, questions), *scoring)

    def attempt(daemon: Client | None) -> None:
        if daemon:
            raise LightbinError(f"a daemon is running on {own.path} already")
        asyncio.run(_first_of(_until_signalled(), live()))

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


def _way_to_score(
    options: ProbeOptions, layout: TableLayout, home: "Home", questions: Questions | None
) -> _ScoreOnce | None:
    scale = home.group().scale
    ends, budget = (scale.low, scale.high) if scale else None, options.budget
    if max(budget, options.jobs) > MAX_OBJECTS or not options.probe_timeout:
        raise InputError("--budget, --jobs or --probe-timeout is out of range")
    if (options.exit_status and not options.command) or (options.player and not options.table):
        raise InputError("--exit-status goes with --command, and --player with --table")
    if questions:
        return partial(_ask, questions, budget)
    if options.command is not None:
        timeout_s, by_status = options.probe_timeout, options.exit_status
        command = CommandProbe(options.command, ends, timeout_s, by_status=by_status)
        return lambda node: node.score(command.probe, budget, concurrency=options.jobs)
    if options.table:
        read = partial(
            opinions_in_table, options.table, layout, options.player, home.network().name, ends
        )
        table = TableProbe(options.table, read)
        return lambda node: node.score(table.probe, budget, repeat_interrupted=True)
    return None


async def _keep_scoring(node: "Node", score_once: _ScoreOnce) -> None:
    pause_s = _FIRST_PAUSE_S
    while True:
        await node.wait_for_objects()
        try:
            scores = await score_once(node)
        except ProbeError:
            # Each failure is spent, so a broken probe must not race through the budget.
            log.warning("probes keep failing; trying again in %d s", pause_s)
            await asyncio.sleep(pause_s)
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
            continue
        pause_s = _FIRST_PAUSE_S
        if scores:
            log.info(
                "scores are ready for %s", counted(len(scores) - len(scores.unscored), "object")
            )


async def _ask(questions: Questions, budget: int, node: "Node") -> "Scores | None":
    """Questions outlast their run, but must not hold up the next.

    They give way when it begins, or when its objects are waiting and they have had a round's time.
    """
    asked_in: list[int | None] = []
    round_s, stale_at = node.home.group().timing.work_round_ms / 1000, math.inf

    def running_epoch() -> int | None:
        status = node.status()
        return None if status.phase == "idle" else status.epoch

    async def probe(name: str) -> Opinion:
        nonlocal stale_at
        asked_in[:], stale_at = asked_in or [running_epoch()], time.monotonic() + round_s
        if not any(questions):
            log.info("questions are waiting: see `lightbin answer`, or the page")
        return await questions.ask(name)

    def is_overtaken() -> bool:
        if (epoch := running_epoch()) is None:
            return bool(node.status().unscored) and time.monotonic() > stale_at
        return bool(asked_in) and epoch not in asked_in

    async def until_overtaken() -> None:
        # The first event of a run comes too late to join it.
        while not is_overtaken():  # noqa: ASYNC110
            await asyncio.sleep(_POLL_S)

    scoring = node.score(probe, budget, concurrency=budget, repeat_interrupted=True)
    return await _first_of(scoring, until_overtaken())


async def _follow(node: "Node", questions: Questions | None) -> None:
    """It raises if the node fails."""
    from lightbin.node.driver import events

    has_told_of_motions_at = -math.inf
    async for event in node.events():
        match event:
            case events.RoundSealed(epoch, number, "join" | "sample" | "work" as phase):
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
            case events.MotionBacked(by) if time.monotonic() > has_told_of_motions_at + _POLL_S:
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


async def _first_of(*rivals: Coroutine[Any, Any, "Scores | None"]) -> "Scores | None":
    """The outcome of whichever ends first, once the others have cleaned up."""
    tasks = [asyncio.create_task(rival) for rival in rivals]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
