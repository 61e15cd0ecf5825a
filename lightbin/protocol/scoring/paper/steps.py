"""What the paper's procedures yield, and how many of them run side by side in the same rounds."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.errors import InputError
from lightbin.protocol.scoring.arrays import Flags, Grades, Ints


class OwnProbes:
    """They all pass through here, which is what makes the budget hard."""

    def __init__(self, objects: int, budget: int) -> None:
        self.grades: Grades = np.zeros(objects, np.int8)
        self.probed: Flags = np.zeros(objects, bool)
        self.budget = budget


@dataclass(frozen=True)
class Player:
    me: int
    notebook: OwnProbes
    choices: RandomStream


@dataclass(frozen=True, slots=True)
class Probe:
    """Go on with the grades of these objects."""

    objects: list[int]


@dataclass(slots=True)
class Write:
    """Put these on the bulletin board, and go on when the round is sealed."""

    vectors: dict[str, bytes] = field(default_factory=dict)
    probed: list[Ints] = field(default_factory=list)


type Procedure[T] = Generator[Probe | Write, Any, T]


def probe(notebook: OwnProbes, objects: Ints) -> Procedure[Flags]:
    """The paper knows only likes and dislikes, so no opinion counts as a dislike."""
    if len(new := objects[~notebook.probed[objects]]):
        if notebook.probed.sum() + len(new) > notebook.budget:
            raise InputError(
                f"the paper's strategy needs more than the budget of {notebook.budget} "
                f"probes here; it may need up to all {len(notebook.probed)}"
            )
        notebook.grades[new], notebook.probed[new] = (yield Probe(new.tolist())), True
    return notebook.grades[objects] > 0


def wait(rounds: int) -> Procedure[None]:
    for _ in range(rounds):
        yield Write()


def together[T](procedures: Iterable[Procedure[T]]) -> Procedure[list[T]]:
    """They must all take the same number of rounds."""
    running = list(procedures)
    while True:
        merged, results = Write(), []
        for procedure in running:
            try:
                step = next(procedure)
                while isinstance(step, Probe):
                    step = procedure.send((yield step))
                merged.vectors.update(step.vectors)
                merged.probed += step.probed
            except StopIteration as end:
                results.append(end.value)
        if len(results) == len(running):
            return results
        assert not results, "procedures fell out of step"
        yield merged
