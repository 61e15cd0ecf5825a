"""What a scoring run gives its caller."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from lightbin.protocol.epoch import PublicState
from lightbin.protocol.scoring.strategy import Outcome


@dataclass(frozen=True, slots=True)
class Score:
    value: bool
    """Whether this peer likes the object, or is predicted to."""
    probability: float
    """That it likes the object."""
    probed: bool
    rating: float | None = None
    """On the group's scale, if it has one."""


class Scores(Mapping[str, Score]):
    """A `Score` for each object of the group, by name."""

    def __init__(self, public: PublicState, outcome: Outcome, board_hash: bytes) -> None:
        group = public.group
        self.board_hash = board_hash.hex()
        """Of the block that closed the run. Every honest peer has the same."""
        self.seed = public.beacon.seeds[0].hex()
        """The first shared seed."""
        self.distrusted = tuple(map(group.name, outcome.distrusted))
        """Members of this peer's cluster whose reports it all but ignored."""
        self.expected_error = outcome.expected_error
        """The share of unprobed objects that this peer expects to have wrong."""
        self.are_guesses = outcome.is_guessing
        """Whether its predictions are close to coin tosses, as when nobody is like it."""
        columns = [outcome.likes.tolist(), outcome.probabilities.tolist(), outcome.probed.tolist()]
        if group.scale and outcome.grades is not None:
            columns.append(group.scale.ratings(outcome.grades).tolist())
        self._scores = dict(zip(group.objects, map(Score, *columns), strict=True))

    def __getitem__(self, name: str) -> Score:
        return self._scores[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores)

    def __len__(self) -> int:
        return len(self._scores)
