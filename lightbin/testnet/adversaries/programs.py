"""Adversaries in any language: `pipe=COMMAND` and `exec=COMMAND`."""

from pathlib import Path
from typing import Any, ClassVar

import msgspec
import numpy as np

from lightbin.opinion_table import OpinionTable
from lightbin.post_json import BadAnswer, Peek, PostJson, value_of
from lightbin.protocol.moves import Move, Report, read_move
from lightbin.protocol.scale import TOP_GRADE
from lightbin.protocol.scoring.strategy import Phase
from lightbin.spreadsheet import write_csv
from lightbin.testnet.adversaries.base import Adversary
from lightbin.testnet.adversaries.command import NoAnswer, Program, how_it_ended
from lightbin.testnet.adversaries.plot import Plot
from lightbin.testnet.adversaries.situation import Situation
from lightbin.testnet.adversaries.watched import Watched


class Programmed(Adversary):
    command: ClassVar[str]
    folder: ClassVar[Path]


class Foreign(Programmed):
    """The program is the whole peer, so the launcher runs it in place of a node."""

    needs_network = True


class Piped(Programmed, Watched):
    """An ordinary node, whose every post passes through the program."""

    def start(self, plot_folder: Path, patience_s: float) -> None:
        variables = {"LIGHTBIN_PLOT": str(plot_folder), "PYTHONUNBUFFERED": "1"}
        self._program = Program(self.command, self.folder, variables, converses=True)
        self._patience_s = patience_s
        self._json: PostJson | None = None
        self._rounds_shown = 0
        self._has_answered = False
        self._reports_asked = self._reports_answered = 0

    def rewrite(self, move: Move, phase: Phase, situation: Situation) -> Move | None:
        if self.conduct.broken:
            return None
        self._json = json = self._json or PostJson(situation.public.group, situation.public.objects)
        post = json.write(self.me, situation.round, phase, move)
        # A peer whose reports are refused is dealt nothing, and an empty report proves nothing.
        is_a_test = isinstance(move, Report) and bool(move.objects)
        self._reports_asked += is_a_test
        if isinstance(move, Report):
            post["dealt"] = json.object_names(situation.hand(self.me, move).tolist())
        try:
            answer = json.read(self._ask(post, situation.round))
            if isinstance(answer, Peek):
                answer = json.read(self._ask(self._board(json, situation), situation.round))
            if isinstance(answer, Peek):
                raise BadAnswer("a second peek in one round")
        except BadAnswer as error:
            self.conduct.refuse(str(error))
            return None
        except NoAnswer as error:
            self._end(f"{error} in round {situation.round}")
            return None
        self._has_answered = True
        self._reports_answered += is_a_test and isinstance(answer, Report | None)
        return answer

    def stop(self) -> None:
        fault = None
        if not self._has_answered:
            fault = "never gave a valid answer"
        elif self._reports_asked and not self._reports_answered:
            why = "".join(f": {reason}" for reason, _ in self.conduct.refused.most_common(1))
            fault = f"never answered a report with a valid one{why}"
        self._end(self.hang() or fault)

    def _ask(self, question: dict[str, Any], round_number: int) -> bytes:
        with self.thinking(round_number):
            return self._program.ask(msgspec.json.encode(question), self._patience_s)

    def _board(self, json: PostJson, situation: Situation) -> dict[str, Any]:
        """What was sealed since the last peek, and then this round's posts."""
        news = situation.sealed[self._rounds_shown : situation.round]
        self._rounds_shown = situation.round
        moves = [(e.author, e.round, read_move(e.body)) for sealed in news for e in sealed.entries]
        moves += [(who, situation.round, move) for who, move in sorted(situation.overheard.items())]
        phases = situation.public.phases
        posts = [json.write(who, when, phases[when], move) for who, when, move in moves if move]
        return {"type": "board", "round": situation.round, "posts": posts}

    def _end(self, fault: str | None) -> None:
        if ending := self._program.stop(politely=not fault):
            conduct = self.conduct
            conduct.exit_status, conduct.error_output = ending
            conduct.broken = fault
            if fault and ending.status is not None:
                conduct.broken = f"{fault} ({how_it_ended(ending.status)})"
            elif fault and fault.startswith("hung") and not self._has_answered:
                conduct.broken = f"{fault} (does it flush each line?)"


def write_plot(folder: Path, plot: Plot, table: OpinionTable) -> None:
    """`LIGHTBIN_PLOT`: what the built-in adversaries know, for programs to read."""
    folder.mkdir(exist_ok=True)
    grades = np.arange(-TOP_GRADE, TOP_GRADE + 1)
    shown = table.scale.ratings(grades.astype(np.float64)).round(6) if table.scale else grades > 0
    cells = {grade: f"{cell:g}" for grade, cell in zip(grades, shown, strict=True)} | {0: ""}
    rows = (
        [player, *map(cells.__getitem__, row.tolist())]
        for player, row in zip(table.players, plot.truth, strict=True)
    )
    write_csv(folder / "opinions.csv", ["player", *table.objects], rows)
    facts = {
        "players": table.players,
        "objects": table.objects,
        "accomplices": [table.players[player] for player in plot.accomplices],
        "victims": [table.players[player] for player in plot.victims],
        "centre": dict(zip(table.objects, map(value_of, plot.centre.tolist()), strict=True)),
        "targets": [table.objects[item] for item in np.argsort(plot.ranks)],
    }
    (folder / "plot.json").write_bytes(msgspec.json.encode(facts))
