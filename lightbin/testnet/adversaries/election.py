"""Adversaries of the election and the seeds. Choices are committed, so they can only withhold."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from functools import partial

import numpy as np

from lightbin.crypto.hashing import digest
from lightbin.protocol.election.beacon import Beacon
from lightbin.protocol.election.commitments import Commitments
from lightbin.protocol.election.election import Election, stage_count
from lightbin.protocol.moves import Move, Present, Reveal
from lightbin.protocol.scoring.phases import Phase
from lightbin.testnet.adversaries.base import Adversary, Conduct
from lightbin.testnet.adversaries.knowledge import Plot, Situation, epoch_secret
from lightbin.testnet.adversaries.liars import Lone
from lightbin.testnet.recording import Recording, SealedPost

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
    stages = stage_count(len(public.group.members))
    for member, secret in plot.secrets.items():
        own = Commitments(member, epoch_secret(secret, public.group.epoch), stages)
        links[member] = public.agenda.randomness.next_link(own)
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
        election = situation.public.agenda.randomness.election
        standing = sorted(election.candidates & self.plot.secrets.keys())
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
        beacon = situation.public.agenda.randomness.beacon
        may_withhold = isinstance(move, Reveal) and not isinstance(beacon, _CapturedBeacon)
        if not (may_withhold and phase is Phase.SEED and situation.survey):
            return super().rewrite(move, phase, situation)

        def harm(links: _Links) -> int:
            return _harm(situation.public, self.plot, deepcopy(beacon).draw(links))

        leaders = sorted(beacon.links.keys() & self.plot.secrets.keys())
        links = _best_links(self.plot, situation, leaders, harm)
        return move if self.me in links else Present()


class _CapturedBeacon(Beacon):
    def __init__(self, public: Recording, plot: Plot, choices: int) -> None:
        super().__init__()
        self._public = public
        self._plot = plot
        self._choices = choices

    def draw(self, revealed: _Links) -> bytes:
        honest_seed = super().draw(revealed)
        offers = (digest("captured", honest_seed, choice) for choice in range(self._choices))
        self.seeds[-1] = max(offers, key=lambda seed: _harm(self._public, self._plot, seed))
        return self.seeds[-1]


def capture_seeds(public: Recording, plot: Plot, choices: int) -> None:
    """A real leader has one choice of seed, once. The ideal simulator can grant an epoch many."""
    if not public.group.paper:
        public.agenda.randomness.beacon = _CapturedBeacon(public, plot, choices)


def _harm(public: Recording, plot: Plot, seed: bytes) -> int:
    """Objects dealt to liars that no victim would have been dealt."""
    if not (survey := public.survey).wants_deal:
        return 0
    # A deal only reads the model and the past reports, so they are not copied.
    shared = {id(part): part for part in (survey.state.model, survey.state.reports)}
    is_dealt = public.is_reported.copy()
    for member, hand in deepcopy(survey, shared).deal(seed).hands.items():
        is_dealt[member, hand] = True
    return int(np.count_nonzero(is_dealt[plot.accomplices] & ~is_dealt[plot.victims].any(axis=0)))
