"""Calling the application's probe function, with each call journalled as spent beforehand."""

import asyncio
import contextvars
import inspect
import logging
import math
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from lightbin.bridges.own_thread import on_its_own_thread
from lightbin.errors import InputError
from lightbin.node.driver.clock import PacedClock
from lightbin.node.store.journal import Journal
from lightbin.protocol.charter.details import Details
from lightbin.protocol.scale import NO_OPINION, Scale, grade_of

Answer = bool | float | None
_Outcome = Answer | Awaitable[Answer]
ProbeFunction = Callable[[str], _Outcome] | Callable[[str, Details], _Outcome]

log = logging.getLogger("lightbin")

# So many failures in a row are more likely a bug than bad luck, and would burn the whole budget.
MAX_FAILURES_IN_A_ROW = 8


@dataclass(eq=False)
class Probing:
    """One call of `score` or `follow`: how it wants its objects examined, and how that has gone."""

    probe: Callable[..., _Outcome]
    details_of: Callable[[str], Details] | None
    """If the probe takes them."""
    concurrency: int
    timeout_s: float | None
    repeat_interrupted: bool
    failures: dict[str, BaseException] = field(default_factory=dict)
    failures_in_a_row: int = 0
    error: BaseException | None = None
    """What the call is to raise."""
    context: contextvars.Context = field(default_factory=contextvars.copy_context)


Pay = Callable[[list[str]], Awaitable[list[str]]]
"""Journals as many of the probes as are needed and can be afforded, and returns those."""


def checked_grade(name: str, answer: object, scale: Scale | None) -> int:
    if (grade := grade_of(answer, scale)) is None:
        expected = f"a rating from {scale.low:g} to {scale.high:g}" if scale else "True, False"
        raise InputError(f"the opinion on {name!r} is {answer!r:.40}, not {expected} or None")
    return grade


class Prober:
    """It works through a list in the background. A probe may outlast the call that began it."""

    def __init__(
        self, journal: Journal, scale: Scale | None, clock: PacedClock, tell: Callable[[], None]
    ) -> None:
        """`tell` is called whenever a probe has ended."""
        self.under_way: dict[str, float] = {}
        """With the time at which each began."""
        self.answered: set[str] = set()
        """The journal has news of these. Whoever reads it there takes them out."""
        self._journal = journal
        self._scale = scale
        self._clock = clock
        self._tell = tell
        self._wanted: deque[str] = deque()
        self._order: tuple[Probing, Pay] | None = None
        self._tasks: dict[asyncio.Task[None], Probing] = {}
        self._last_took_s = 0.0

    @property
    def is_idle(self) -> bool:
        return not (self.under_way or self._wanted)

    def slow_at(self, limit_s: float) -> float:
        """From when on its probes count as slow."""
        if self._last_took_s > limit_s:
            return -math.inf
        return next(iter(self.under_way.values()), math.inf) + limit_s

    def want(self, names: Iterable[str], probing: Probing, pay: Pay) -> None:
        """In place of those that have not begun."""
        self._wanted, self._order = deque(names), (probing, pay)
        self._begin_some()

    def rest(self) -> None:
        self._wanted, self._order = deque(), None

    async def abandon(self, probing: Probing | None = None) -> None:
        """The probes of that call, or all."""
        if not probing or (self._order and self._order[0] is probing):
            self.rest()
        tasks = [task for task, each in self._tasks.items() if probing in (None, each)]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _begin_some(self) -> None:
        if not self._order or (probing := self._order[0]).error:
            return
        names: list[str] = []
        while self._wanted and len(self.under_way) < probing.concurrency:
            if (name := self._wanted.popleft()) not in self.under_way and name not in self.answered:
                names.append(name)
                self.under_way[name] = self._clock.now()
        if names:
            paying = asyncio.ensure_future(self._order[1](names))
            for name in names:
                task = asyncio.create_task(
                    self._examine(name, probing, paying), context=probing.context.copy()
                )
                self._tasks[task] = probing
                task.add_done_callback(partial(self._finish, name))

    def _finish(self, name: str, task: asyncio.Task[None]) -> None:
        probing = self._tasks.pop(task)
        del self.under_way[name]
        self.answered.add(name)
        if not task.cancelled():
            probing.error = probing.error or task.exception()
        self._begin_some()
        self._tell()

    async def _examine(self, name: str, probing: Probing, paying: Awaitable[list[str]]) -> None:
        if name not in await asyncio.shield(paying):
            return
        began_at = self._clock.now()
        try:
            async with asyncio.timeout(probing.timeout_s):
                answer = await _call(probing, name)
        except Exception as error:
            log.warning("the probe of %r failed: %r", name, error)
            self._journal.answer(name, NO_OPINION)
            probing.failures[name] = error
            probing.failures_in_a_row += 1
            if probing.failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
                error.add_note(
                    f"{MAX_FAILURES_IN_A_ROW} probes in a row failed, so scoring stopped"
                )
                raise
            return
        finally:
            self._last_took_s = self._clock.now() - began_at
        self._journal.answer(name, checked_grade(name, answer, self._scale))
        probing.failures_in_a_row = 0


async def _call(probing: Probing, name: str) -> object:
    probe, details_of = probing.probe, probing.details_of
    arguments = (name, details_of(name)) if details_of else (name,)
    is_async: bool = inspect.iscoroutinefunction(probe)
    result = probe(*arguments) if is_async else await on_its_own_thread(probe, *arguments)
    return await result if inspect.isawaitable(result) else result
