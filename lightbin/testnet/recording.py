"""The public state, with a record of how it came about: for adversaries and for the checker."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import batched
from typing import NamedTuple

import numpy as np

from lightbin.protocol.charter.inputs import Published
from lightbin.protocol.group import Group
from lightbin.protocol.history import SealedBlock
from lightbin.protocol.moves import Move, Report, read_move
from lightbin.protocol.scoring.adaptive.outlook import Scene
from lightbin.protocol.scoring.adaptive.survey import Changes
from lightbin.protocol.scoring.adaptive.tables import find
from lightbin.protocol.scoring.arrays import Flags, Grades, Ints
from lightbin.protocol.scoring.phases import Phase
from lightbin.protocol.scoring.public import PublicState
from lightbin.protocol.wire import encode

_RECALLED_AT_ONCE = 2048


class SealedPost(NamedTuple):
    """A publication counts as a late report."""

    player: int
    round: int
    phase: Phase
    is_punctual: bool
    body: bytes

    @property
    def move(self) -> Move | None:
        return read_move(self.body)


@dataclass(frozen=True)
class ClosedRound:
    phase: Phase
    block_hash: bytes
    missed: Set[int]
    """The players that it awaited in vain."""
    exposed: Set[int]


class Recording(PublicState):
    """Here rounds count on across epochs. A player's number is its serial."""

    def __init__(self, founding: Group, objects: int) -> None:
        self.founding = founding
        self.rounds: list[ClosedRound] = []
        self.posts: list[SealedPost] = []
        self.is_reported: Flags = np.zeros((len(founding.members), objects), bool)
        self.grades: Grades = np.zeros(self.is_reported.shape, np.int8)
        """By player and object: its latest word."""
        self.shown: set[tuple[bytes | None, bytes | None]] = set()
        """Each board hash that it has had, with the seed."""
        self._stored: dict[int, list[Ints]] = {}
        """By object that has left the window: rows of reports on it."""
        super().__init__(founding)
        self.first_agenda = self.agenda

    def begin_epoch(self, group: Group) -> None:
        super().begin_epoch(group)
        self._punctual: set[int] = set()
        if not self.rounds:
            self.first_agenda = self.agenda

    def absorb(self, block: SealedBlock) -> Changes | None:
        group, phase, plan = self.group, self.agenda.phase, self.plan
        for post in self._posts_in(block):
            self.posts.append(post)
            if post.is_punctual:
                self._punctual.add(post.player)
            if isinstance(report := post.move, Report):
                self._note(post.player, report)
        if block.closes:
            missed = group.serials(plan.awaited if plan else ()) - self._punctual
            self.rounds.append(
                ClosedRound(phase, block.hash, missed, group.serials(block.excluded))
            )
            self._punctual = set()
        if changes := super().absorb(block):
            self._store(changes)
        self.shown.add((self.board_hash, self.seed))
        return changes

    def scenes(self, objects: Sequence[int]) -> Iterator[tuple[Ints, Scene | None]]:
        """These objects in parts, each with the scene that it needs if it has left the window."""
        numbers, outlook = np.array(objects, np.int64), self.outlook()
        is_old = find(outlook.window.numbers, numbers) < 0
        if not is_old.all():
            yield numbers[~is_old], None
        for page in batched(numbers[is_old].tolist(), _RECALLED_AT_ONCE, strict=False):
            rows = (row for n in page for part in self._stored.get(n, ()) for row in part.tolist())
            yield np.array(page), outlook.recall(page, map(tuple, rows))

    def _store(self, changes: Changes) -> None:
        for numbers, entries in changes.evicted:
            parts = np.split(entries, entries[:, 1].searchsorted(numbers[1:]))
            self._stored |= {n: [part] for n, part in zip(numbers.tolist(), parts, strict=True)}
        for entry in changes.late:
            self._stored.setdefault(entry[1], []).append(np.array([entry]))

    def _posts_in(self, block: SealedBlock) -> Iterator[SealedPost]:
        agenda, number = self.agenda, len(self.rounds)
        phases = [*agenda.phases, agenda.phase]
        for entry in block.entries:
            player, age = self.group.members[entry.author].serial, agenda.round - entry.round
            yield SealedPost(player, number - age, phases[entry.round], not age, entry.body)
        for news in block.inputs:
            if isinstance(news, Published):
                body = encode(Report(tuple(news.objects), tuple(news.grades)))
                yield SealedPost(news.by, number, Phase.WORK, False, body)

    def _note(self, player: int, report: Report) -> None:
        objects, grades = np.array(report.objects, np.int64), np.array(report.grades, np.int8)
        if len(objects) == len(grades):
            exists = objects < min(self.survey.state.object_count, self.grades.shape[1])
            self.is_reported[player, objects[exists]] = True
            self.grades[player, objects[exists]] = grades[exists]
