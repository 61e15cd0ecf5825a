"""`python=FILE.py[:Class]`: an adversary that a user wrote as a class."""

import runpy
import traceback
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lightbin.errors import InputError
from lightbin.protocol.moves import Move
from lightbin.protocol.scale import TOP_GRADE
from lightbin.protocol.scoring.strategy import Phase
from lightbin.protocol.wire import encode
from lightbin.testnet.adversaries.base import Adversary, Conduct, SealedPost
from lightbin.testnet.adversaries.plot import Plot
from lightbin.testnet.adversaries.situation import Situation
from lightbin.testnet.adversaries.watched import Watched
from lightbin.wording import listing

_MODULE = "lightbin_adversary"


class _Contained(Watched):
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
        self.conduct.broken = self.conduct.broken or self.hang()
        super().stop()

    def rewrite(self, move: Move, phase: Phase, situation: Situation) -> Move | None:
        if self.conduct.broken:
            return None
        try:
            with self.thinking(situation.round):
                answer: object = super().rewrite(move, phase, situation)
            if not isinstance(answer, Move | None):
                raise TypeError(f"rewrite returned a {type(answer).__name__}, not a move or None")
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
    return type(wanted, (_Contained, classes[wanted]), {})
