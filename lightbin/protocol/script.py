"""A peer's private part of the protocol is a generator, and these are the steps that it yields.

Whoever drives it, a node or a simulator, answers `Probe` with the grades found, and resumes it
after `Publish` once that round is sealed and the public state has absorbed it. A driver that
runs out of time may answer only the first few objects of a probe; the rest are then not spent.
"""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from lightbin.protocol.moves import Move

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Probe:
    objects: list[int]
    foreseen: NDArray[np.float32]
    """The model's log-odds for each, to be kept with the answer."""


@dataclass(frozen=True, slots=True)
class Publish:
    move: Move


Script = Generator[Probe | Publish, Any, T]


def resume(script: Script[T], answer: list[int] | None) -> Probe | Publish | T:
    """The script's next step, or its result when it ends."""
    try:
        return script.send(answer)
    except StopIteration as end:
        result: T = end.value
        return result
