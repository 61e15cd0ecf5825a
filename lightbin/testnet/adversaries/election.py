"""Adversaries of the election. Choices are committed, so all that they can do is withhold."""

from collections.abc import Mapping, Sequence
from copy import deepcopy

from lightbin.protocol.election.election import Election
from lightbin.protocol.epoch import Commitments
from lightbin.protocol.moves import Move, Present, Reveal
from lightbin.protocol.scoring.strategy import Phase
from lightbin.testnet.adversaries.base import Adversary, Conduct, SealedPost
from lightbin.testnet.adversaries.knowledge import Plot, Situation


def known_links(plot: Plot, situation: Situation) -> dict[int, bytes]:
    """This round's links: the honest peers' as overheard, the accomplices' from their secrets."""
    public, heard = situation.public, situation.overheard
    links = {member: move.link for member, move in heard.items() if isinstance(move, Reveal)}
    for member, secret in plot.secrets.items():
        links[member] = Commitments(public.phases, member, secret).reveal(public.round).link
    return links


def without(links: Mapping[int, bytes], member: int) -> dict[int, bytes]:
    return {other: link for other, link in links.items() if other != member}


class Spoiler(Adversary):
    """Sees the others' ballots, and withdraws when that wins its side more of the races."""

    needs = "to join in time, and to be there when the election begins"

    def had_its_chance(self, conduct: Conduct, posts: Sequence[SealedPost]) -> bool:
        return {Phase.JOIN, Phase.ELECTION} <= {p.phase for p in posts[:2] if p.is_punctual}

    def rewrite(self, move: Move, phase: Phase, situation: Situation) -> Move | None:
        if not (isinstance(move, Reveal) and phase is Phase.ELECTION):
            return move
        # Every accomplice makes this same calculation, so they need not talk.
        election, links = situation.public.election, known_links(self.plot, situation)
        for member in filter(election.is_standing, self.plot.accomplices):
            links = max(
                links, without(links, member), key=lambda x: self._expected_wins(election, x)
            )
        return move if self.me in links else Present()

    def _expected_wins(self, election: Election, links: Mapping[int, bytes]) -> float:
        """How many races the accomplices can expect to win, if these links are revealed."""
        trial = deepcopy(election)
        trial.run_stage(links)
        return sum(
            sum(side.weight for side in sides if side.member in self.plot.secrets)
            / sum(side.weight for side in sides)
            for sides in trial.races
            if sides
        )


class Deserter(Spoiler):
    """Spoils its way to being a leader, then withholds its share of the first seed."""

    def rewrite(self, move: Move, phase: Phase, situation: Situation) -> Move | None:
        return Present() if phase is Phase.SEED else super().rewrite(move, phase, situation)
