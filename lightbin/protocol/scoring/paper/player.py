"""The paper's strategy on the board: one run under each leader's randomness (section 7.1)."""

from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np

from lightbin.crypto.hashing import digest
from lightbin.protocol.board.posts import Entry
from lightbin.protocol.election.beacon import Beacon
from lightbin.protocol.group import Group
from lightbin.protocol.moves import Move, Report, Vectors, read_move
from lightbin.protocol.scoring.arrays import Flags, Floats, read_report
from lightbin.protocol.scoring.paper.bulletin import Bulletin
from lightbin.protocol.scoring.paper.preferences import calculate_preferences, round_count
from lightbin.protocol.scoring.paper.selection import r_select
from lightbin.protocol.scoring.paper.steps import (
    Player,
    Probe,
    Procedure,
    Write,
    probe,
    together,
    wait,
)
from lightbin.protocol.scoring.phases import Phase, fixed_phases


class PaperRun:
    """Its rounds are read only as a player gets to them, so that one who is late can replay."""

    def __init__(self, group: Group) -> None:
        self.board = Bulletin.of(group)
        self.seeds: list[bytes] = []
        self.rounds: list[Sequence[Entry]] = []
        """Those that have closed since the seeds were drawn."""
        self._phases = fixed_phases(group)
        self._rounds_read = 0

    def take_round(self, entries: Sequence[Entry], beacon: Beacon) -> None:
        if self.seeds:
            self.rounds.append(entries)
        elif beacon.seeds:
            links = islice(beacon.links.values(), self.board.logs(self.board.constants.leaders))
            by_leader = [digest("leader's seed", link) for link in links]
            self.seeds = by_leader or beacon.seeds

    def read(self, rounds: int) -> None:
        for entry in (entry for each in self.rounds[self._rounds_read : rounds] for entry in each):
            match read_move(entry.body), self._phases[entry.round]:
                case Vectors(by_topic), Phase.SAMPLE:
                    self.board.take_vectors(entry.author, by_topic)
                case Report() as report, Phase.WORK:
                    objects, grades = read_report(report, len(self.board.objects))
                    self.board.reports[entry.author, objects] = np.sign(grades)
        self._rounds_read = max(self._rounds_read, rounds)


class PaperPlayer:
    def __init__(self, run: PaperRun, player: Player) -> None:
        self.run = run
        self.probabilities: Floats | None = None
        """Once it has finished."""
        self._player = player
        self._procedure = self._play()
        self._step: Probe | Write | None = None
        self._rounds_played = 0

    def advance(self, opinions: Mapping[int, int]) -> Probe | Move | None:
        """As far as it can: to probes that it lacks, to the open round's move, or to the end."""
        while self.probabilities is None:
            answer = None
            if isinstance(step := self._step, Probe):
                if lacking := [number for number in step.objects if number not in opinions]:
                    return Probe(lacking)
                answer = [opinions[number] for number in step.objects]
            elif step:
                self.run.board.follow(step.vectors)
                if self._rounds_played == len(self.run.rounds):
                    return self._move_of(step)
                self._rounds_played += 1
                self.run.read(self._rounds_played)
            try:
                self._step = self._procedure.send(answer)
            except StopIteration as end:
                self.probabilities = self._chances(end.value)
        return None

    def _move_of(self, write: Write) -> Move:
        if not write.probed:
            return Vectors(write.vectors)
        objects = np.unique(np.concatenate(write.probed))
        return Report(
            tuple(objects.tolist()), tuple(self._player.notebook.grades[objects].tolist())
        )

    def _play(self) -> Procedure[Flags]:
        board, player = self.run.board, self._player
        if _would_probe_everything(board):
            opinions = yield from probe(player.notebook, board.objects)
            yield from wait(round_count(board))
            return opinions
        outputs = yield from together(
            calculate_preferences(board, player, seed, topic=str(index))
            for index, seed in enumerate(self.run.seeds)
        )
        checks = board.logs(board.constants.checks)
        return (yield from r_select(player.notebook, np.array(outputs), checks, player.choices))

    def _chances(self, likes: Flags) -> Floats:
        """The paper gives no probabilities. These are its output's record on the own probes."""
        grades = self._player.notebook.grades
        wrong = np.count_nonzero(np.sign(grades) * np.where(likes, 1, -1) < 0)
        doubt = min((wrong + 1) / (np.count_nonzero(grades) + 2), 0.49)
        return np.where(grades, grades > 0, np.where(likes, 1 - doubt, doubt)).round(6)


def _would_probe_everything(board: Bulletin) -> bool:
    """The first easy case of section 6.1: B is so large that ZeroRadius would never recurse."""
    parts = board.part_count(board.logs(board.constants.sample_diameter))
    return min(len(board.players), len(board.objects) // parts) < board.leaf_size(board.bound)
