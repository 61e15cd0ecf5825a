"""Adversaries that users write: `pipe=COMMAND`, `exec=COMMAND` and `python=FILE.py[:Class]`."""

import runpy
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import msgspec
import numpy as np

from lightbin.errors import InputError
from lightbin.opinion_table import OpinionTable
from lightbin.post_json import BadAnswer, Peek, PostJson, value_of
from lightbin.protocol.moves import Move, Report
from lightbin.protocol.scale import TOP_GRADE
from lightbin.protocol.scoring.phases import Phase
from lightbin.protocol.wire import encode
from lightbin.spreadsheet import write_csv
from lightbin.testnet.adversaries.base import Adversary, Conduct
from lightbin.testnet.adversaries.command import NoAnswer, Program, describe_exit
from lightbin.testnet.adversaries.knowledge import Plot, Situation
from lightbin.testnet.recording import SealedPost
from lightbin.wording import listing

_HUNG_S = 3
_MODULE = "lightbin_adversary"


class _TimedAdversary(Adversary):
    """Notices if the user's code is still on an old post when the run ends."""

    _asked: tuple[int, float] | None = None

    @contextmanager
    def _timing(self, round_number: int) -> Iterator[None]:
        self._asked = round_number, time.monotonic()
        try:
            yield
        finally:
            self._asked = None

    def _why_hung(self) -> str | None:
        if (asked := self._asked) and time.monotonic() - asked[1] > _HUNG_S:
            return f"hung in round {asked[0]}"
        return None


class CommandAdversary(Adversary):
    command: ClassVar[str]
    folder: ClassVar[Path]


class ExecAdversary(CommandAdversary):
    """The program is the whole peer, so the launcher runs it in place of a node."""

    needs_network = True


class PipeAdversary(CommandAdversary, _TimedAdversary):
    """An ordinary node, whose every post passes through the program."""

    def start(self, plot_folder: Path, timeout_s: float) -> None:
        variables = {"LIGHTBIN_PLOT": str(plot_folder), "PYTHONUNBUFFERED": "1"}
        self._program = Program(self.command, self.folder, variables, interactive=True)
        self._timeout_s = timeout_s
        self._json: PostJson | None = None
        self._posts_shown = 0
        self._has_answered = False
        self._reports_asked = self._reports_answered = 0

    def rewrite(self, move: Move, phase: Phase, situation: Situation) -> Move | None:
        if self.conduct.broken:
            return None
        self._json = json = self._json or PostJson(
            situation.public.founding, dict(enumerate(self.plot.objects))
        )
        post = json.write(self.me, situation.round, phase, move)
        # A peer whose reports are refused is dealt nothing, and an empty report proves nothing.
        has_objects = isinstance(move, Report) and bool(move.objects)
        self._reports_asked += has_objects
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
        self._reports_answered += has_objects and isinstance(answer, Report | None)
        return answer

    def stop(self) -> None:
        failure = None
        if not self._has_answered:
            failure = "never gave a valid answer"
        elif self._reports_asked and not self._reports_answered:
            why = "".join(f": {reason}" for reason, _ in self.conduct.refused.most_common(1))
            failure = f"never answered a report with a valid one{why}"
        self._end(self._why_hung() or failure)

    def _ask(self, question: dict[str, Any], round_number: int) -> bytes:
        with self._timing(round_number):
            return self._program.ask(msgspec.json.encode(question), self._timeout_s)

    def _board(self, json: PostJson, situation: Situation) -> dict[str, Any]:
        """What was sealed since the last peek, and then this round's posts."""
        sealed, number, phase = (
            situation.public.posts,
            situation.round,
            situation.public.agenda.phase,
        )
        unseen, self._posts_shown = sealed[self._posts_shown :], len(sealed)
        # What is sealed of this round is overheard too.
        moves = [
            (post.player, post.round, post.phase, post.move)
            for post in unseen
            if post.round < number or not post.is_punctual
        ]
        moves += [(who, number, phase, move) for who, move in sorted(situation.overheard.items())]
        posts = [json.write(who, when, kind, move) for who, when, kind, move in moves if move]
        return {"type": "board", "round": situation.round, "posts": posts}

    def _end(self, failure: str | None) -> None:
        if ended := self._program.stop(gracefully=not failure):
            conduct = self.conduct
            conduct.exit_status, conduct.error_output = ended
            conduct.broken = failure
            if failure and ended.status is not None:
                conduct.broken = f"{failure} ({describe_exit(ended.status)})"
            elif failure and failure.startswith("hung") and not self._has_answered:
                conduct.broken = f"{failure} (does it flush each line?)"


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


class _ClassAdversary(_TimedAdversary):
    """A bug in the class breaks that adversary, as a crash does a program, and not the run."""

    def __init__(self, me: int, plot: Plot) -> None:
        name = type(self).__name__
        try:
            super().__init__(me, plot)
            row = np.asarray(self.row)
        except Exception as error:
            raise InputError(f"cannot make a {name}: {error!r}") from None
        if (row.shape, row.dtype.kind) != (plot.truth[me].shape, "i") or abs(row).max() > TOP_GRADE:
            raise InputError(f"{name}.row needs a whole number within ±{TOP_GRADE} for each object")

    def had_its_chance(self, conduct: Conduct, posts: Sequence[SealedPost]) -> bool:
        """Whatever it is derived from, it may be silent on purpose."""
        return True

    def stop(self) -> None:
        self.conduct.broken = self.conduct.broken or self._why_hung()
        super().stop()

    def rewrite(self, move: Move, phase: Phase, situation: Situation) -> Move | None:
        return self._guarded(partial(super().rewrite, move, phase), situation)

    def volunteer(self, situation: Situation) -> Report | None:
        return (
            move
            if isinstance(move := self._guarded(super().volunteer, situation), Report)
            else None
        )

    def _guarded(self, hook: Callable[[Situation], object], situation: Situation) -> Move | None:
        if self.conduct.broken:
            return None
        try:
            with self._timing(situation.round):
                answer = hook(situation)
            if not isinstance(answer, Move | None):
                raise TypeError(f"it returned a {type(answer).__name__}, not a move or None")
            encode(answer)
        except Exception as error:
            self.conduct.broken = f"raised {error!r} in round {situation.round}"
            self.conduct.error_output = traceback.format_exc()
            return None
        return answer


def load_class(reference: str, folder: Path) -> type[Adversary]:
    file, _, wanted = reference.partition(".py:")
    path = folder / (f"{file}.py" if wanted else file)
    try:
        names = runpy.run_path(str(path), run_name=_MODULE)
    except Exception as error:
        raise InputError(f"cannot load {path}: {type(error).__name__}: {error}") from None
    classes = {
        name: value
        for name, value in names.items()
        if isinstance(value, type) and issubclass(value, Adversary) and value.__module__ == _MODULE
    }
    if not classes:
        raise InputError(f"{path} defines no subclass of Adversary")
    if not wanted and len(classes) == 1:
        (wanted,) = classes
    if wanted not in classes:
        raise InputError(f"{path} defines {listing(list(classes))}: name one, as in FILE.py:Class")
    return type(wanted, (_ClassAdversary, classes[wanted]), {})
