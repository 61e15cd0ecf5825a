"""What the paper's procedures yield, and how many of them run side by side in the same rounds."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from lightbin.errors import InputError
from lightbin.protocol.scoring.arrays import Flags, Ints
from lightbin.protocol.scoring.own_probes import OwnProbes
from lightbin.protocol.script import Probe

T = TypeVar("T")


@dataclass(slots=True)
class Write:
    """Put these on the bulletin board, and go on when the round is sealed."""

    vectors: dict[str, bytes] = field(default_factory=dict)
    probed: list[Ints] = field(default_factory=list)


Procedure = Generator[Probe | Write, Any, T]


def probe(notebook: OwnProbes, objects: Ints) -> Procedure[Flags]:
    """The paper knows only likes and dislikes, so no opinion counts as a dislike."""
    if not notebook.probed[objects].all():
        yield from notebook.probe(objects)  # type: ignore[misc]
        if not notebook.probed[objects].all():
            raise InputError(
                f"the paper's strategy needs more than the budget of {notebook.probed.sum()} "
                f"probes here; it may need up to all {len(notebook.probed)}"
            )
    return notebook.grades[objects] > 0


def wait(rounds: int) -> Procedure[None]:
    for _ in range(rounds):
        yield Write()


def together(procedures: Iterable[Procedure[T]]) -> Procedure[list[T]]:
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
