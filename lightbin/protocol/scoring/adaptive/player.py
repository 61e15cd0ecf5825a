"""The default strategy, as one peer plays it."""

from collections.abc import Sequence

import numpy as np

from lightbin.protocol.election.beacon import Beacon
from lightbin.protocol.moves import Move, Report, Trust
from lightbin.protocol.scoring.adaptive.dealing import most_worthwhile
from lightbin.protocol.scoring.adaptive.evidence import Evidence
from lightbin.protocol.scoring.adaptive.prediction import predict
from lightbin.protocol.scoring.adaptive.reports import SAMPLE_DEAL, ReportTable
from lightbin.protocol.scoring.adaptive.trusting import whom_i_trust
from lightbin.protocol.scoring.arrays import Ints
from lightbin.protocol.scoring.strategy import Outcome, Phase, Player
from lightbin.protocol.script import Publish, Script


def adaptive_phases(work_deals: int) -> tuple[Phase, ...]:
    # A seed has a round to itself: it must stay unknown until earlier reports are final.
    return (Phase.SEED, Phase.SAMPLE, *[Phase.SEED, Phase.WORK] * work_deals, Phase.TRUST)


class Adaptive:
    def __init__(self, survey: ReportTable, *, graded: bool) -> None:
        self.phases = adaptive_phases(survey.work_deals)
        self.survey = survey
        self.evidence = Evidence(survey, graded=graded)

    def enrol(self, member: int, budget: int) -> None:
        self.survey.enrol(member, budget)

    def take_seed(self, beacon: Beacon, present: Sequence[int]) -> None:
        self.survey.deal(beacon.seeds[-1], present)

    def take_move(self, member: int, step: int, move: Move) -> None:
        match move:
            case Report() if self.phases[step] in (Phase.SAMPLE, Phase.WORK):
                self.survey.record(member, self.phases[:step].count(Phase.SEED), move)
            case Trust() if self.phases[step] is Phase.TRUST:
                self.survey.trust[member] = move

    def play(self, player: Player) -> Script[Outcome]:
        survey, me, notebook = self.survey, player.me, player.notebook
        evidence = self.evidence.without(player.muted)

        # The shared sample, then work: what the cluster needs, and what the peer is unsure of.
        for _ in range(1 + survey.work_deals):
            yield from player.draw_seed()
            hand = self._sample_for(player) if survey.deals == SAMPLE_DEAL else survey.hand(me)
            log_odds, worth = evidence.model_before_deal().predict(me)
            available = notebook.unknown & survey.is_new & (survey.dealt_in[me] == 0)
            count = int(survey.free_choices[-1][me])
            chosen = most_worthwhile(player.choices, worth, available, count)
            objects = np.concatenate([hand, chosen])
            yield from notebook.probe(objects, log_odds)
            yield Publish(notebook.report(objects))

        yield Publish(whom_i_trust(survey, player))
        return (yield from predict(evidence, player))

    def predict(self, player: Player) -> Script[Outcome]:
        return predict(self.evidence.without(player.muted), player)

    def _sample_for(self, player: Player) -> Ints:
        """The new part. A newcomer also catches up on the old, with up to a third of its budget."""
        notebook, sample = player.notebook, self.survey.sample
        new = sample[self.survey.is_new[sample]]
        old = sample[~self.survey.is_new[sample] & (self.survey.reports[player.me, sample] == 0)]
        affordable = max(0, (notebook.budget + 2) // 3 - len(new))
        unknown = old[notebook.unknown[old]][::-1][:affordable]
        return np.concatenate([new, old[notebook.grades[old] != 0], unknown])
