"""Calling the application's probe function, with each call journalled as spent beforehand."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable

from lightbin.errors import InputError
from lightbin.node.board import Board
from lightbin.node.journal import Journal
from lightbin.protocol.script import Opinion

ProbeFunction = Callable[[str], Opinion | Awaitable[Opinion]]


class Prober:
    def __init__(
        self,
        probe: ProbeFunction,
        budget: int,
        board: Board,
        journal: Journal,
        known: dict[int, Opinion],
    ) -> None:
        self._probe = probe
        self._budget = budget
        self._board = board
        self._journal = journal
        self._known = known

    async def answer(self, objects: list[int]) -> list[Opinion]:
        unsaved: dict[int, Opinion] = {}
        for item in objects:
            # The script keeps to the budget too, but a replay need not ask what its first run did.
            if item not in self._known and len(self._known) < self._budget:
                # One commit records the last answer and spends the next probe.
                await self._board.on_disk_thread(self._journal.write, {**unsaved, item: None})
                self._known[item] = await self._call(self._board.group.objects[item])
                unsaved = {item: self._known[item]}
        if unsaved:
            await self._board.on_disk_thread(self._journal.write, unsaved)
        return [self._known.get(item) for item in objects]

    async def _call(self, name: str) -> Opinion:
        # A plain function may block, and this loop has votes to cast meanwhile.
        is_async: bool = inspect.iscoroutinefunction(self._probe)
        result = self._probe(name) if is_async else await asyncio.to_thread(self._probe, name)
        opinion = await result if inspect.isawaitable(result) else result
        if opinion is None:
            return None
        if opinion not in (True, False):
            raise InputError(f"probing {name!r} gave {opinion!r}, not True, False or None")
        return bool(opinion)
