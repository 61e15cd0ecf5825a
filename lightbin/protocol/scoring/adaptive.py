"""The default strategy: the paper's pipeline under a hard budget, as one peer plays it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.moves import Report, Trust
from lightbin.protocol.reputation.mechanisms import Mechanism, View
from lightbin.protocol.scoring.arrays import ONE, Flags, Floats, Ints, Opinions
from lightbin.protocol.scoring.blend import blend
from lightbin.protocol.scoring.candidates import weighted_vote
from lightbin.protocol.scoring.dealing import WORK_DEALS, least_certain
from lightbin.protocol.scoring.survey import Survey, as_opinions
from lightbin.protocol.scoring.witnesses import Testimony, trust_edges
from lightbin.protocol.script import Opinion, Probe, Publish, Script


@dataclass(frozen=True)
class Outcome:
    probabilities: Floats
    """That the peer likes each object."""
    probed: Flags
    view: View
    """The peer's reputation score for each member."""
    distrusted: list[int]
    """Cluster mates whose votes the peer all but ignores."""

    @property
    def likes(self) -> Flags:
        return self.probabilities >= 0.5


class Notebook:
    """A peer's own probes. They all pass through here, which is what makes the budget hard."""

    def __init__(self, objects: int, budget: int) -> None:
        self.opinions: Opinions = np.zeros(objects, np.int8)
        self.probed: Flags = np.zeros(objects, bool)
        self.left = budget

    def opinions_outside(self, sample: Ints) -> Opinions:
        """The sample is no test of others: clusters were fitted to it, and liars mimic there."""
        opinions = self.opinions.copy()
        opinions[sample] = 0
        return opinions

    def probe(self, wanted: Ints) -> Script[Report]:
        objects = wanted[: self.left].tolist()
        values: list[Opinion] = yield Probe(objects)
        self.left -= len(objects)
        self.probed[objects] = True
        self.opinions[objects] = as_opinions(values)
        return Report(tuple(objects), tuple(values))


def score(
    survey: Survey,
    me: int,
    budget: int,
    draw_seed: Callable[[], Script[None]],
    choices: RandomStream,
    mechanism: Mechanism,
) -> Script[Outcome]:
    notebook = Notebook(survey.reports.shape[1], budget)

    # The shared sample, and then the peer's share of its cluster's work.
    for _ in range(1 + WORK_DEALS):
        yield from draw_seed()
        yield Publish((yield from notebook.probe(survey.hand(me))))

    yield Publish(_whom_i_trust(survey, me, notebook))

    evidence = survey.evidence
    cluster = evidence.cluster_of(me)
    view = mechanism(evidence.trust_graph, me)
    testimony = Testimony(view[cluster.members], *cluster.comparisons)
    candidates = np.array(
        [
            weighted_vote(evidence, cluster, cluster.shared_weights, me),
            weighted_vote(evidence, cluster, testimony.weights, me),
            evidence.low_rank.log_odds(me),
        ]
    )
    probabilities = yield from _select(candidates, notebook, survey.sample, choices)

    ignored = testimony.discredited & (cluster.members != me)
    return Outcome(probabilities, notebook.probed, view, cluster.members[ignored].tolist())


def _whom_i_trust(survey: Survey, me: int, notebook: Notebook) -> Trust:
    mates = np.flatnonzero(survey.cluster_of == survey.cluster_of[me])
    mates = mates[mates != me]
    work = np.flatnonzero(notebook.opinions_outside(survey.sample))
    return trust_edges(mates, survey.reports[np.ix_(mates, work)], notebook.opinions[work])


def _select(
    candidates: Floats, notebook: Notebook, sample: Ints, choices: RandomStream
) -> Script[Floats]:
    """Spend the rest of the budget unseen by liars, where the blend is least sure."""
    for count in (notebook.left // 2, notebook.left - notebook.left // 2):
        sureness = np.abs(blend(candidates, notebook.opinions_outside(sample)) - 0.5)
        certainties = (sureness * ONE).astype(np.int64)
        yield from notebook.probe(least_certain(choices, certainties, ~notebook.probed, count))
    probabilities = blend(candidates, notebook.opinions_outside(sample))
    return np.where(notebook.opinions == 0, probabilities, notebook.opinions > 0)
