"""Calling the application's probe function, with each call journalled as spent beforehand."""

import asyncio
import contextvars
import inspect
import logging
import threading
from collections.abc import Awaitable, Callable, Container, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from lightbin.errors import InputError, LightbinError
from lightbin.node.driver.epochs import Epoch
from lightbin.node.store.journal import Journal, OpinionRecord
from lightbin.protocol.scale import NO_OPINION, Scale, grade_of

Answer = bool | float | None
ProbeFunction = Callable[[str], Answer | Awaitable[Answer]]
UnderWay = dict[asyncio.Future[Any], str]
"""Probes that have yet to be collected, with their objects. They may outlast a `Prober`."""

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
        epoch: Epoch,
        left: int,
        paid: Mapping[str, OpinionRecord],
        live: Container[str],
        under_way: UnderWay,
    ) -> None:
        """`paid` are the probes that this epoch's budget has bought already."""
        self.failures: dict[str, BaseException] = {}
        self.known = {name: opinion.grade for name, opinion in paid.items()}
        self._probing = probing
        self._journal = journal
        self._epoch = epoch
        self._left = min(left, probing.budget)
        self._live = live
        self._under_way = under_way
        unanswered = {name for name, opinion in paid.items() if not opinion.answered}
        self._interrupted = (
            unanswered - {*under_way.values()} if probing.repeat_interrupted else set()
        )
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
                self._start(batch)
            elif room > 0 or time_is_up.done() or reached == len(names):
                break
            else:
                await self._collect(time_is_up)
        asked = set(names[:reached])
        while not (asked.isdisjoint(self._under_way.values()) or time_is_up.done()):
            await self._collect(time_is_up)
        return [self.known.get(name, NO_OPINION) for name in names[:reached]]

    async def finish(self) -> None:
        """Wait for the probes that outlasted their rounds."""
        while self._under_way:
            await self._collect()

    def _needs_probe(self, name: str) -> bool:
        is_repeat = name in self._interrupted and not self.known[name]
        return name in self._live and (name not in self.known or is_repeat)

    def _start(self, batch: dict[str, float]) -> None:
        unpaid = {name: odds for name, odds in batch.items() if name not in self._interrupted}
        # A task, so that a time-out cannot come between paying for a probe and making it.
        paying = asyncio.create_task(
            asyncio.to_thread(self._journal.spend, self._epoch.number, unpaid)
        )
        for name in batch:
            self._interrupted.discard(name)
            self.known[name] = NO_OPINION
            self._under_way[asyncio.create_task(self._examine(name, paying))] = name

    async def _collect(self, *others: asyncio.Future[None]) -> None:
        done, _ = await asyncio.wait([*self._under_way, *others], return_when="FIRST_COMPLETED")
        for task in done.difference(others):
            if task.cancelled():
                raise LightbinError("a probe was cancelled, or the node was closed")
            name, outcome = self._under_way.pop(task), task.result()
            if not isinstance(outcome, Exception):
                self.known[name], self._failures_in_a_row = self.known.get(name) or outcome, 0
                continue
            self.failures[name] = outcome
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
                outcome.add_note(
                    f"{MAX_FAILURES_IN_A_ROW} probes in a row failed, so scoring stopped"
                )
                raise outcome

    async def _examine(self, name: str, paying: Awaitable[None]) -> int | Exception:
        await paying
        try:
            async with asyncio.timeout(self._probing.timeout_s):
                answer = await _call(self._probing.probe, name)
        except Exception as error:
            log.warning("the probe of %r failed: %r", name, error)
            self._journal.answer(name, NO_OPINION)
            return error
        grade = checked_grade(name, answer, self._epoch.group.scale)
        self._journal.answer(name, grade)
        return grade


async def abandon(under_way: UnderWay) -> None:
    tasks = list(under_way)
    under_way.clear()
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def _call(probe: ProbeFunction, name: str) -> object:
    is_async: bool = inspect.iscoroutinefunction(probe)
    result = probe(name) if is_async else await _on_its_own_thread(probe, name)
    return await result if inspect.isawaitable(result) else result


async def _on_its_own_thread(probe: ProbeFunction, name: str) -> object:
    """A plain function may block for good, and the loop's own threads have votes to store."""
    result: Future[object] = Future()
    result.set_running_or_notify_cancel()

    def call() -> None:
        try:
            result.set_result(probe(name))
        except StopIteration:
            result.set_exception(RuntimeError("the probe raised StopIteration"))
        except BaseException as error:
            result.set_exception(error)

    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=[call], name="lightbin-probe", daemon=True).start()
    return await asyncio.wrap_future(result)
