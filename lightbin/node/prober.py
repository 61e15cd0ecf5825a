"""Calling the application's probe function, with each call journalled as spent beforehand."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable, Container, Mapping, Sequence
from dataclasses import dataclass

from lightbin.errors import InputError
from lightbin.node.journal import Journal, Opinion
from lightbin.protocol.scale import NO_OPINION, Scale, grade_of

Answer = bool | float | None
ProbeFunction = Callable[[str], Answer | Awaitable[Answer]]

log = logging.getLogger("lightbin")

# So many failures in a row are more likely a bug than bad luck, and would burn the whole budget.
MAX_FAILURES_IN_A_ROW = 8


@dataclass(frozen=True)
class Probing:
    """How the caller of `Node.score` wants its objects examined."""

    probe: ProbeFunction
    budget: int
    concurrency: int
    timeout_s: float | None
    repeat_interrupted: bool


def checked_grade(name: str, answer: object, scale: Scale | None) -> int:
    if (grade := grade_of(answer, scale)) is None:
        expected = f"a rating from {scale.low:g} to {scale.high:g}" if scale else "True, False"
        raise InputError(f"the opinion on {name!r} is {answer!r:.40}, not {expected} or None")
    return grade


class Prober:
    def __init__(
        self,
        probing: Probing,
        journal: Journal,
        epoch: int,
        left: int,
        paid: Mapping[str, Opinion],
        live: Container[str],
        scale: Scale | None,
    ) -> None:
        """`paid` are the probes that this epoch's budget has bought already."""
        self.failures: dict[str, BaseException] = {}
        self._probing = probing
        self._journal = journal
        self._epoch = epoch
        self._left = min(left, probing.budget)
        self._live = live
        self._scale = scale
        self._grades = {name: opinion.grade for name, opinion in paid.items()}
        self._interrupted = {
            n for n, o in paid.items() if probing.repeat_interrupted and not o.answered
        }
        self._under_way: set[asyncio.Future[None]] = set()
        self._failures_in_a_row = 0

    async def grades(
        self, names: Sequence[str], foreseen: Sequence[float], time_is_up: asyncio.Future[None]
    ) -> list[int]:
        """For as many of the objects as time and budget allow. A probe under way may go on."""
        reached = 0
        while reached < len(names):
            room = 0 if time_is_up.done() else self._probing.concurrency - len(self._under_way)
            batch: dict[str, float] = {}
            while reached < len(names):
                if self._needs_probe(name := names[reached]):
                    if len(batch) >= room or not (self._left or name in self._interrupted):
                        break
                    batch[name] = foreseen[reached]
                    self._left -= name not in self._interrupted
                reached += 1
            if batch:
                await self._start(batch)
            elif room or time_is_up.done():
                break
            else:
                await self._wait_for_one(time_is_up)
        while self._under_way and not time_is_up.done():
            await self._wait_for_one(time_is_up)
        return [self._grades.get(name, NO_OPINION) for name in names[:reached]]

    async def finish(self) -> None:
        """Wait for the probes that outlasted their rounds."""
        while self._under_way:
            await self._wait_for_one()

    async def abandon(self) -> None:
        for task in self._under_way:
            task.cancel()
        await asyncio.gather(*self._under_way, return_exceptions=True)

    def _needs_probe(self, name: str) -> bool:
        return name in self._live and (name not in self._grades or name in self._interrupted)

    async def _start(self, batch: dict[str, float]) -> None:
        if unpaid := {name: odds for name, odds in batch.items() if name not in self._interrupted}:
            await asyncio.to_thread(self._journal.spend, self._epoch, unpaid)
        for name in batch:
            self._interrupted.discard(name)
            self._grades[name] = NO_OPINION
            self._under_way.add(asyncio.create_task(self._examine(name)))

    async def _wait_for_one(self, *others: asyncio.Future[None]) -> None:
        done, _ = await asyncio.wait([*self._under_way, *others], return_when="FIRST_COMPLETED")
        for task in done & self._under_way:
            self._under_way.remove(task)
            task.result()

    async def _examine(self, name: str) -> None:
        try:
            async with asyncio.timeout(self._probing.timeout_s):
                answer = await self._call(name)
        except Exception as error:
            self.failures[name], answer = error, None
            self._failures_in_a_row += 1
            log.warning("the probe of %r failed: %r", name, error)
            if self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
                error.add_note(
                    f"{MAX_FAILURES_IN_A_ROW} probes in a row failed, so scoring stopped"
                )
                raise
        else:
            self._failures_in_a_row = 0
        self._grades[name] = checked_grade(name, answer, self._scale)
        self._journal.answer(name, self._grades[name])

    async def _call(self, name: str) -> object:
        probe = self._probing.probe
        # A plain function may block, and this loop has votes to cast meanwhile.
        is_async: bool = inspect.iscoroutinefunction(probe)
        result = probe(name) if is_async else await asyncio.to_thread(probe, name)
        return await result if inspect.isawaitable(result) else result
