"""What scoring gives its caller."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from lightbin.protocol.names import canonical
from lightbin.protocol.scoring.strategy import GUESSING_ERROR


@dataclass(frozen=True, slots=True)
class Score:
    value: bool
    """Whether this peer likes the object, or is predicted to."""
    probability: float
    """That it likes the object."""
    probed: bool
    """Whether it examined the object, or already held an opinion on it."""
    rating: float | None = None
    """On the group's scale, if it has one."""


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Mapping[str, Score]):
    """A `Score` for each object of the group, by name, as things stood when this was made."""

    _scores: Mapping[str, Score]
    unscored: tuple[str, ...] = ()
    """Objects that no finished run has scored. Theirs are predictions from the board so far."""
    waiting_for: tuple[str, ...] = ()
    """Members for whom the run under way is waiting."""
    failures: Mapping[str, BaseException] = field(default_factory=dict)
    """What the probes of this call raised. Each was spent, and found no opinion."""
    distrusted: tuple[str, ...] = ()
    """Members of this peer's cluster whose reports it all but ignored in the latest run."""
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

    def __getitem__(self, name: str) -> Score:
        if name in self._scores or not isinstance(name, str):
            return self._scores[name]
        return self._scores[self._respelt.get(canonical(name), canonical(name))]

    @cached_property
    def _respelt(self) -> dict[str, str]:
        return {key: name for name in self._scores if (key := canonical(name)) != name}

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores)

    def __len__(self) -> int:
        return len(self._scores)

    def __repr__(self) -> str:
        return f"<Scores of {len(self):,} objects, {len(self.unscored):,} of them unscored>"


@dataclass(frozen=True, slots=True)
class Reason:
    peer: str
    value: bool
    weight: float
    """How far its vote moves the log-odds. At 0, the report at most informs the model."""
    rating: float | None = None


@dataclass(frozen=True, slots=True)
class Explanation:
    object: str
    score: Score
    reasons: tuple[Reason, ...]
    """Every other peer's report on the object, weightiest first."""
