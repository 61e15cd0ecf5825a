"""One epoch's shared randomness, from the moves that are made in time for it."""

from collections.abc import Mapping, Set

from lightbin.protocol.election.beacon import Beacon
from lightbin.protocol.election.commitments import Commitments
from lightbin.protocol.election.election import Election
from lightbin.protocol.group import Group
from lightbin.protocol.moves import Join, Move, Reveal


class Randomness:
    def __init__(self, group: Group) -> None:
        self.election = Election(group.electorate)
        self.beacon = Beacon()
        self._guests = group.guests
        self._seed_anchors: dict[int, bytes] = {}

    @property
    def revealers(self) -> Set[int]:
        """The candidates, and later the leaders, that have withheld nothing."""
        return self.beacon.links.keys() if self.election.finished else self.election.candidates

    @property
    def has_enough_leaders(self) -> bool:
        """More than half of those elected. Liars cannot be all who are left by silencing a few."""
        return 2 * len(self.beacon.links) > len(self.election.leaders)

    def next_link(self, own: Commitments) -> bytes:
        if self.election.finished:
            return own.seed_shares.links[len(self.beacon.seeds)]
        return own.ballots.links[self.election.stage]

    def open(self, moves: Mapping[int, Move]) -> None:
        joins = {a: m for a, m in moves.items() if isinstance(m, Join) and a not in self._guests}
        self.election.open({author: join.ballot_anchor for author, join in joins.items()})
        self._seed_anchors = {author: join.seed_anchor for author, join in joins.items()}

    def reveal(self, moves: Mapping[int, Move]) -> None:
        """Play the next stage of the election, or after the last, draw a seed."""
        links = {author: move.link for author, move in moves.items() if isinstance(move, Reveal)}
        if self.election.finished:
            self.beacon.draw(links)
            return
        self.election.run_stage(links)
        self.beacon.appoint({m: self._seed_anchors[m] for m in self.election.leaders})
