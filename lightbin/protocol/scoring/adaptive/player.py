"""The default strategy, as one peer plays it."""

from collections.abc import Sequence

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.election.beacon import Beacon
from lightbin.protocol.moves import Move, Report, Trust
from lightbin.protocol.scoring.adaptive.blend import blend
from lightbin.protocol.scoring.adaptive.candidates import weighted_vote
from lightbin.protocol.scoring.adaptive.dealing import WORK_DEALS, least_certain
from lightbin.protocol.scoring.adaptive.evidence import Evidence
from lightbin.protocol.scoring.adaptive.survey import Survey
from lightbin.protocol.scoring.adaptive.witnesses import Testimony, as_witnesses, trust_edges
from lightbin.protocol.scoring.arrays import ONE, Flags, Floats, Ints, Opinions, lower_median
from lightbin.protocol.scoring.strategy import Outcome, Phase, Player
from lightbin.protocol.script import Publish, Script

# A choice's worth is scaled by a random factor of up to e to this power.
_JITTER = 1.7


class Adaptive:
    # A seed has a round to itself: it must stay unknown until earlier reports are final.
    phases = (Phase.SEED, Phase.SAMPLE, *[Phase.SEED, Phase.WORK] * WORK_DEALS, Phase.TRUST)

    def __init__(self, members: int, objects: int, *, graded: bool) -> None:
        self.survey = Survey(members, objects)
        self.evidence = Evidence(self.survey, graded=graded)
        self._graded = graded

    def enrol(self, member: int, budget: int) -> None:
        self.survey.enrol(member, budget)

    def take_seed(self, beacon: Beacon, present: Sequence[int]) -> None:
        self.survey.deal(beacon.seeds[-1], present)

    def take_move(self, member: int, step: int, move: Move) -> None:
        match move:
            case Report() if self.phases[step] in (Phase.SAMPLE, Phase.WORK):
                self.survey.record(member, self.phases[:step].count(Phase.SEED), move)
            case Trust() if self.phases[step] is Phase.TRUST:
                self.evidence.trust[member] = move

    def play(self, player: Player) -> Script[Outcome]:
        survey, evidence, me, notebook = self.survey, self.evidence, player.me, player.notebook

        # The shared sample, then work: what the cluster needs, and what the peer is unsure of.
        foreseen = np.zeros(len(notebook.probed), np.float32)
        for _ in range(1 + WORK_DEALS):
            yield from player.draw_seed()
            hand, model = survey.hand(me), evidence.model_before_deal()
            log_odds, worth = model.predict(me)
            available = ~notebook.probed & (survey.dealt_in[me] == 0)
            chosen = _most_worthwhile(
                player.choices, worth, available, int(survey.free_choices[-1][me])
            )
            objects = np.concatenate([hand, chosen])
            foreseen[objects] = log_odds[objects]
            yield from notebook.probe(objects)
            yield Publish(notebook.report(objects))

        yield Publish(self._whom_i_trust(player))
        return (yield from self._predict(player, foreseen.astype(np.float64)))

    def _predict(self, player: Player, foreseen: Floats) -> Script[Outcome]:
        """`foreseen` is what the model said of each object before the peer probed it."""
        survey, evidence, me, notebook = self.survey, self.evidence, player.me, player.notebook
        # By its own notes, since a peer that came late may have no sample on the board.
        cluster = evidence.clusters[survey.nearest_cluster(notebook.opinions)]
        model = evidence.final_model()
        view = player.mechanism(evidence.trust_graph, me)
        testimony = Testimony(as_witnesses(view, me)[cluster.members], *cluster.comparisons)
        camp = cluster.camp_of(me)
        own_rate = camp.error_rates[camp.votes.members == me]
        dissent = lower_median(own_rate if len(own_rate) else camp.error_rates)
        candidates = np.array(
            [
                weighted_vote(survey, camp.votes, camp.weights, dissent, me),
                weighted_vote(
                    survey, cluster.votes, testimony.weights, testimony.typical_error, me
                ),
                np.where(notebook.probed, foreseen, model.predict(me)[0]),
            ]
        )
        probabilities = yield from self._select(player, candidates)

        distrusted = cluster.members[testimony.discredited & (cluster.members != me)].tolist()
        grades = None
        if self._graded:
            # Where the blend overrules the model on a like, the grade stops at the middle.
            grades = np.where(notebook.grades, notebook.grades, model.grades(me))
            grades = np.where(probabilities >= 0.5, np.maximum(grades, 1), np.minimum(grades, -1))
        return Outcome(probabilities, notebook.probed, view, distrusted, grades)

    def _whom_i_trust(self, player: Player) -> Trust:
        survey, opinions = self.survey, self._tested_opinions(player)
        mates = np.flatnonzero(survey.cluster_of == survey.cluster_of[player.me])
        mates, work = mates[mates != player.me], np.flatnonzero(opinions)
        return trust_edges(mates, survey.reports[np.ix_(mates, work)], opinions[work])

    def _select(self, player: Player, candidates: Floats) -> Script[Floats]:
        """Spend the rest of the budget unseen by liars, where candidates clash or are unsure."""
        notebook = player.notebook
        clash = np.minimum(candidates.max(axis=0), -candidates.min(axis=0))
        half = (notebook.left + 1) // 2
        yield from notebook.probe(
            least_certain(player.choices, -(clash * ONE).astype(np.int64), ~notebook.probed, half)
        )
        sureness = np.abs(blend(candidates, self._tested_opinions(player)) - 0.5)
        certainties = (sureness * ONE).astype(np.int64)
        yield from notebook.probe(
            least_certain(player.choices, certainties, ~notebook.probed, notebook.left)
        )
        probabilities = blend(candidates, self._tested_opinions(player))
        return np.where(notebook.grades == 0, probabilities, notebook.grades > 0)

    def _tested_opinions(self, player: Player) -> Opinions:
        """The sample is no test of others: clusters were fitted to it, and liars mimic there."""
        opinions = player.notebook.opinions
        opinions[self.survey.sample] = 0
        return opinions


def _most_worthwhile(choices: RandomStream, worth: Floats, available: Flags, count: int) -> Ints:
    """Roughly. Peers of one taste have the same doubts, and should not all probe the same."""
    objects = np.flatnonzero(available)
    if not 0 < count < len(objects):
        return objects[:count]
    jitter = _JITTER * choices.words(len(objects)) / 2**32
    return objects[np.argpartition(-worth[objects] * np.exp(jitter), count)[:count]]
