"""Calling the application's probe function, with each call journalled as spent beforehand."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable

from lightbin.errors import InputError
from lightbin.node.board import Board
from lightbin.node.journal import Journal
from lightbin.protocol.scale import NO_OPINION, grade_of

Answer = bool | float | None
ProbeFunction = Callable[[str], Answer | Awaitable[Answer]]


class Prober:
    def __init__(
        self,
        probe: ProbeFunction,
        budget: int,
        board: Board,
        journal: Journal,
        known: dict[int, int],
    ) -> None:
        self._probe = probe
        self._budget = budget
        self._board = board
        self._journal = journal
        self._known = known

    async def grades(self, objects: list[int]) -> list[int]:
        unsaved: dict[int, int] = {}
        for item in objects:
            # The script keeps to the budget too, but a replay need not ask what its first run did.
            if item not in self._known and len(self._known) < self._budget:
                # One commit records the last answer and spends the next probe.
                await self._board.on_disk_thread(self._journal.write, {**unsaved, item: NO_OPINION})
                self._known[item] = await self._call(self._board.group.objects[item])
                unsaved = {item: self._known[item]}
        if unsaved:
            await self._board.on_disk_thread(self._journal.write, unsaved)
        return [self._known.get(item, NO_OPINION) for item in objects]

    async def _call(self, name: str) -> int:
        # A plain function may block, and this loop has votes to cast meanwhile.
        is_async: bool = inspect.iscoroutinefunction(self._probe)
        result = self._probe(name) if is_async else await asyncio.to_thread(self._probe, name)
        answer = await result if inspect.isawaitable(result) else result
        scale = self._board.group.scale
        if (grade := grade_of(answer, scale)) is None:
            expected = f"a rating from {scale.low:g} to {scale.high:g}" if scale else "True, False"
            raise InputError(f"probing {name!r} gave {answer!r}, not {expected} or None")
        return grade
