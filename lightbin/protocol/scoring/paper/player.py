"""The paper's strategy on the board: one run under each leader's randomness (section 7.1)."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from lightbin.crypto.hashing import digest
from lightbin.protocol.election.beacon import Beacon
from lightbin.protocol.moves import Move, Report, Vectors
from lightbin.protocol.paper_constants import PaperConstants
from lightbin.protocol.scoring.arrays import Flags, read_report
from lightbin.protocol.scoring.paper.bulletin import Bulletin
from lightbin.protocol.scoring.paper.preferences import (
    ROUNDS_AFTER_SMALL_RADIUS,
    calculate_preferences,
)
from lightbin.protocol.scoring.paper.radius import small_radius_rounds
from lightbin.protocol.scoring.paper.selection import r_select
from lightbin.protocol.scoring.paper.steps import Procedure, Write, probe, together, wait
from lightbin.protocol.scoring.strategy import Outcome, Phase, Player
from lightbin.protocol.script import Publish, Script


class Paper:
    def __init__(self, members: int, objects: int, constants: PaperConstants) -> None:
        self.board = board = Bulletin(members, objects, constants)
        rounds = small_radius_rounds(board) + ROUNDS_AFTER_SMALL_RADIUS
        self.phases = (Phase.SEED, *[Phase.SAMPLE] * (rounds - 1), Phase.WORK)
        self._seeds: list[bytes] = []

    def enrol(self, member: int, budget: int) -> None:
        """The paper takes no notice of budgets."""

    def take_seed(self, beacon: Beacon, present: Sequence[int]) -> None:
        links = islice(beacon.links.values(), self.board.logs(self.board.constants.leaders))
        self._seeds = [digest("leader's seed", link) for link in links] or beacon.seeds

    def take_move(self, member: int, step: int, move: Move) -> None:
        match move:
            case Vectors(by_topic) if self.phases[step] is Phase.SAMPLE:
                self.board.take_vectors(member, by_topic)
            case Report() if self.phases[step] is Phase.WORK:
                objects, grades = read_report(move, len(self.board.objects))
                self.board.reports[member, objects] = np.sign(grades)

    def play(self, player: Player) -> Script[Outcome]:
        yield from player.draw_seed()
        notebook, procedure, answer = player.notebook, self._run(player), None
        while True:
            try:
                step = procedure.send(answer)
            except StopIteration as end:
                return self._outcome(player, end.value)
            if not isinstance(step, Write):
                answer = yield step
            elif step.probed:
                answer = yield Publish(notebook.report(np.unique(np.concatenate(step.probed))))
            else:
                self.board.follow(step.vectors)
                answer = yield Publish(Vectors(step.vectors))

    def predict(self, player: Player) -> Script[Outcome]:
        """The paper has no output before its last step, nor for a peer that was not there."""
        yield from ()
        notebook, view = player.notebook, (self.board.players == player.me).astype(np.float64)
        return Outcome(np.where(notebook.grades, notebook.grades > 0, 0.5), notebook.probed, view)

    def _run(self, player: Player) -> Procedure[Flags]:
        board = self.board
        if self._would_probe_everything():
            opinions = yield from probe(player.notebook, board.objects)
            yield from wait(len(self.phases) - 1)
            return opinions
        outputs = yield from together(
            calculate_preferences(board, player, seed, topic=str(index))
            for index, seed in enumerate(self._seeds)
        )
        checks = board.logs(board.constants.checks)
        return (yield from r_select(player.notebook, np.array(outputs), checks, player.choices))

    def _would_probe_everything(self) -> bool:
        """The first easy case of section 6.1: B is so large that ZeroRadius would never recurse."""
        board = self.board
        parts = board.part_count(board.logs(board.constants.sample_diameter))
        return min(len(board.players), len(board.objects) // parts) < board.leaf_size(board.bound)

    def _outcome(self, player: Player, likes: Flags) -> Outcome:
        notebook = player.notebook
        # The paper gives no probabilities. These are the output's record on the player's probes.
        wrong = np.count_nonzero(notebook.opinions * np.where(likes, 1, -1) < 0)
        doubt = min((wrong + 1) / (np.count_nonzero(notebook.grades) + 2), 0.49)
        probabilities = np.where(
            notebook.grades, notebook.grades > 0, np.where(likes, 1 - doubt, doubt)
        )
        view = (self.board.players == player.me).astype(np.float64)
        return Outcome(probabilities.round(6), notebook.probed, view)
