"""How the daemon scores: who probes, and whether it follows a stream or takes part in batches."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import aclosing
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from lightbin.cli.layouts import TableLayout
from lightbin.cli.parameters import Count, File, Seconds, option, option_group
from lightbin.cli.peer.answers import opinions_in_table
from lightbin.cli.peer.opinions import Player
from lightbin.cli.peer.probes import CommandProbe, ProbeError, TableProbe
from lightbin.errors import InputError
from lightbin.node.http.messages import Opinion
from lightbin.node.http.questions import Questions
from lightbin.protocol.limits import MAX_OBJECTS
from lightbin.wording import counted

if TYPE_CHECKING:
    from lightbin import Home, Node
    from lightbin.node.scoring.prober import ProbeFunction

Duty = Callable[["Node"], Awaitable[None]]

log = logging.getLogger("lightbin.daemon")

_PATIENT_BUDGET = 100
_MOST_QUESTIONS = 4096
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 1, 300
_POLL_S = 1
_LOG_EVERY_S = 10


@Parameter(group="Who probes, and how much; with nobody, the node only gossips and seals")
@option_group
class ProbeOptions:
    command: Annotated[str | None, option("given each name on standard input", "CMD")] = None
    table: Annotated[File | None, option("a row of a table of opinions")] = None
    ask: Annotated[bool, option("a person, on the page or with `lightbin answer`")] = False
    share: Annotated[float | None, option("probes for each object (default: 0.25)", "S")] = None
    per_hour: Annotated[float | None, option("probes an hour, in place of a share", "N")] = None
    budget: Annotated[int | None, option("probes for each batch, in place of a share", "N")] = None
    exit_status: Annotated[bool, option("CMD answers by 0 for yes and 1 for no")] = False
    probe_timeout: Annotated[Seconds, option("for each CMD")] = 60
    jobs: Annotated[Count, option("CMDs at once")] = 1
    player: Player = None


def way_to_score(
    options: ProbeOptions, layout: TableLayout, home: Home, questions: Questions | None
) -> Duty | None:
    _check(options)
    group, how = home.group(), dict[str, Any](repeat_interrupted=True)
    ends = (group.scale.low, group.scale.high) if group.scale else None
    probe: ProbeFunction
    if questions:
        probe, how["concurrency"] = partial(_ask, questions), _MOST_QUESTIONS
    elif options.command is not None:
        timeout_s, by_status = options.probe_timeout, options.exit_status
        probe = CommandProbe(options.command, ends, timeout_s, by_status=by_status).probe
        how = {"concurrency": options.jobs}
    elif options.table:
        where = options.table, layout, options.player, home.network().name, ends
        probe = TableProbe(options.table, partial(opinions_in_table, *where)).probe
    else:
        return None
    budget = options.budget
    # Only a batch waits for members who are offline.
    if budget is options.share is options.per_hour is None and group.timing.patient:
        budget = _PATIENT_BUDGET
    if budget is None:
        once = partial(_follow, probe=probe, share=options.share, per_hour=options.per_hour, **how)
    else:
        once = partial(_score, probe=probe, budget=budget, is_a_person=bool(questions), **how)
    return partial(_again_and_again, once)


async def first_of[T](*rivals: Coroutine[Any, Any, T]) -> T:
    """The outcome of whichever ends first, once the others have cleaned up."""
    tasks = [asyncio.create_task(rival) for rival in rivals]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def _check(options: ProbeOptions) -> None:
    from lightbin.node.scoring.arguments import check_count, rate_of

    if (options.command is not None) + bool(options.table) + options.ask > 1:
        raise InputError("give only one of --command, --table and --ask")
    if sum(each is not None for each in (options.share, options.per_hour, options.budget)) > 1:
        raise InputError("give only one of --share, --per-hour and --budget")
    rate_of(options.share, options.per_hour, None, 0)
    check_count("--budget", options.budget or 0, MAX_OBJECTS, least=0)
    if options.jobs > MAX_OBJECTS or not options.probe_timeout:
        raise InputError("--jobs or --probe-timeout is out of range")
    if (options.exit_status and not options.command) or (options.player and not options.table):
        raise InputError("--exit-status goes with --command, and --player with --table")


async def _ask(questions: Questions, name: str) -> Opinion:
    if not any(questions):
        log.info("questions are waiting: see `lightbin answer`, or the page")
    return await questions.ask(name)


async def _again_and_again(once: Duty, node: Node) -> None:
    pause_s = _FIRST_PAUSE_S
    while True:
        began_at = time.monotonic()
        try:
            await once(node)
            pause_s = _FIRST_PAUSE_S
        except ProbeError:
            # Each failure is spent, so a broken probe must not race through the budget.
            pause_s = _FIRST_PAUSE_S if time.monotonic() > began_at + _LONGEST_PAUSE_S else pause_s
            log.warning("probes keep failing; trying again in %d s", pause_s)
            await asyncio.sleep(pause_s)
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)


async def _follow(node: Node, **how: Any) -> None:
    ready: set[str] = set()

    async def collect() -> None:
        async with aclosing(node.follow(**how)) as verdicts:
            async for name, _ in verdicts:
                ready.add(name)

    async def tell() -> None:
        while True:
            await asyncio.sleep(_POLL_S)
            if ready:
                log.info("scores are ready for %s", counted(len(ready), "object"))
                ready.clear()
                await asyncio.sleep(_LOG_EVERY_S)

    await first_of(collect(), tell())


async def _score(node: Node, *, is_a_person: bool, **how: Any) -> None:
    async def score() -> None:
        scores = await node.score(**how)
        log.info("scores are ready for %s", counted(len(scores) - len(scores.unscored), "object"))

    await node.wait_for_objects()
    await first_of(score(), *[_until_overtaken(node)] if is_a_person else [])


async def _until_overtaken(node: Node) -> None:
    """A person's questions outlast their batch, but must not hold up the next.

    They give way when it begins, or when its objects have waited for a round's time.
    """
    round_s = node.home.group().timing.work_round_ms / 1000
    first_epoch, waits_since = None, math.inf
    while time.monotonic() < waits_since + round_s:
        if (status := node.status()).phase == "idle":
            waits_since = min(waits_since, time.monotonic()) if status.unscored else math.inf
        elif first_epoch is None:
            first_epoch = status.epoch
        elif status.epoch != first_epoch:
            return
        # The first event of a run comes too late to join it.
        await asyncio.sleep(_POLL_S)
