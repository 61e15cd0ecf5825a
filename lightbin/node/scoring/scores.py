"""What scoring gives its caller."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from lightbin.protocol.names import canonical
from lightbin.protocol.scoring.adaptive.predictor import GUESSING_ERROR
from lightbin.values import Reason, Score


@dataclass(frozen=True, eq=False, repr=False)
class ByObject[T](Mapping[str, T]):
    """It finds a name in any Unicode normal form."""

    _values: Mapping[str, T]

    def __getitem__(self, name: str) -> T:
        if name in self._values or not isinstance(name, str):
            return self._values[name]
        return self._values[self._respelt.get(canonical(name), canonical(name))]

    @cached_property
    def _respelt(self) -> dict[str, str]:
        return {key: name for name in self._values if (key := canonical(name)) != name}

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


@dataclass(frozen=True, eq=False, repr=False)
class Scores(ByObject[Score]):
    """A `Score` for each object of the group, by name, as things stood when this was made."""

    unscored: tuple[str, ...] = ()
    """Objects that have not settled. Theirs are predictions from the board so far."""
    waiting_for: tuple[str, ...] = ()
    """Members for whom the open round is waiting."""
    failures: Mapping[str, BaseException] = field(default_factory=dict)
    """What the probes of this call raised. Each was spent, and found no opinion."""
    distrusted: tuple[str, ...] = ()
    """Members that have turned on this peer, contradict everybody, or report at random."""
    board_hash: str | None = None
    """Of the block that closed the latest run. Every honest peer has the same."""
    seed: str | None = None
    """The first shared seed of the latest run."""

    @property
    def expected_error(self) -> float:
        """Of the objects on which this peer has no opinion, the share that it expects wrong."""
        predicted = (s.probability for s in self.values() if 0 < s.probability < 1 or not s.probed)
        doubts = [min(probability, 1 - probability) for probability in predicted]
        return sum(doubts) / max(len(doubts), 1)

    @property
    def are_guesses(self) -> bool:
        """Whether its predictions are close to coin tosses, as when nobody is like it."""
        return self.expected_error > GUESSING_ERROR

    def __repr__(self) -> str:
        return f"<Scores of {len(self):,} objects, {len(self.unscored):,} of them unscored>"


@dataclass(frozen=True, slots=True)
class Explanation:
    object: str
    score: Score
    reasons: tuple[Reason, ...]
    """Every other peer's report on the object, weightiest first."""

    @property
    def baseline(self) -> float | None:
        """The log-odds that no report accounts for: above all, how much this peer tends to like.

        With the reasons' weights, it adds up to the score. There is none for an own opinion.
        """
        if not 0 < (chance := self.score.probability) < 1:
            return None
        moved = sum(reason.weight * (1 if reason.value else -1) for reason in self.reasons)
        return math.log(chance / (1 - chance)) - moved
