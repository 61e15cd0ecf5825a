"""Adversaries of the election and the seeds. Choices are committed, so they can only withhold."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from functools import partial

import numpy as np

from lightbin.crypto.hashing import digest
from lightbin.protocol.election.beacon import Beacon
from lightbin.protocol.election.election import Election
from lightbin.protocol.epoch import Commitments, PublicState
from lightbin.protocol.moves import Move, Present, Reveal
from lightbin.protocol.scoring.adaptive.player import Adaptive
from lightbin.protocol.scoring.adaptive.reports import ReportTable
from lightbin.protocol.scoring.strategy import Phase
from lightbin.testnet.adversaries.base import Adversary, Conduct, SealedPost
from lightbin.testnet.adversaries.knowledge import Plot, Situation
from lightbin.testnet.adversaries.liars import Lone

_Links = Mapping[int, bytes]


def _best_links(
    plot: Plot, situation: Situation, members: Iterable[int], gain: Callable[[_Links], float]
) -> _Links:
    """This round's links, less those of `members` whose withholding raises the `gain`.

    The honest peers' are overheard, and the accomplices' follow from their secrets. Every
    accomplice makes this same calculation, so they need not talk.
    """
    public, heard = situation.public, situation.overheard
    links = {member: move.link for member, move in heard.items() if isinstance(move, Reveal)}
    for member, secret in plot.secrets.items():
        links[member] = Commitments(public.phases, member, secret).reveal(public.round).link
    for member in members:
        links = max(links, {m: link for m, link in links.items() if m != member}, key=gain)
    return links


class Spoiler(Adversary):
    """Sees the others' ballots, and withdraws when that wins its side more of the races."""

    needs = "to join in time, and to be there when the election begins"

    def had_its_chance(self, conduct: Conduct, posts: Sequence[SealedPost]) -> bool:
        return {Phase.JOIN, Phase.ELECTION} <= {p.phase for p in posts[:2] if p.is_punctual}

    def rewrite(self, move: Move, phase: Phase, situation: Situation) -> Move | None:
        if not (isinstance(move, Reveal) and phase is Phase.ELECTION):
            return move
        election = situation.public.election
        standing = filter(election.is_standing, self.plot.accomplices)
        links = _best_links(self.plot, situation, standing, partial(self._expected_wins, election))
        return move if self.me in links else Present()

    def _expected_wins(self, election: Election, links: _Links) -> float:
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


class CapturedSeed(Lone):
    """Is `lone`, and withholds its link for a worse seed; in `sim`, picks the worst of 32."""

    seed_choices = 32

    def rewrite(self, move: Move, phase: Phase, situation: Situation) -> Move | None:
        beacon, strategy = situation.public.beacon, situation.public.strategy
        may_withhold = isinstance(move, Reveal) and not isinstance(beacon, _CapturedBeacon)
        if not (may_withhold and phase is Phase.SEED and isinstance(strategy, Adaptive)):
            return super().rewrite(move, phase, situation)

        def harm(links: _Links) -> int:
            return _harm(strategy.survey, self.plot, deepcopy(beacon).draw(links))

        leaders = sorted(beacon.links.keys() & self.plot.secrets.keys())
        links = _best_links(self.plot, situation, leaders, harm)
        return move if self.me in links else Present()


class _CapturedBeacon(Beacon):
    def __init__(self, survey: ReportTable, plot: Plot, choices: int) -> None:
        super().__init__()
        self._survey = survey
        self._plot = plot
        self._choices = choices

    def draw(self, revealed: _Links) -> bytes:
        honest_seed = super().draw(revealed)
        offers = (digest("captured", honest_seed, choice) for choice in range(self._choices))
        self.seeds[-1] = max(offers, key=lambda seed: _harm(self._survey, self._plot, seed))
        return self.seeds[-1]


def capture_seeds(public: PublicState, plot: Plot, choices: int) -> None:
    """A real leader has one choice of seed, once. The ideal simulator can grant many."""
    if isinstance(public.strategy, Adaptive):
        public.beacon = _CapturedBeacon(public.strategy.survey, plot, choices)


def _harm(survey: ReportTable, plot: Plot, seed: bytes) -> int:
    """Objects dealt to liars that no victim would have been dealt."""
    # A trial deal needs none of the past reports, so they are not copied.
    trial = deepcopy(survey, {id(survey.accepted): []})
    trial.deal(seed, list(range(len(plot.truth))))
    liars, victims = (trial.dealt_in[who] > 0 for who in (plot.accomplices, plot.victims))
    return int(np.count_nonzero(liars & ~victims.any(axis=0)))
