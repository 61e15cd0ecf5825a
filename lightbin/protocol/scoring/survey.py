"""The public side of scoring: who was dealt what, and what they reported."""

from collections.abc import Iterator, Sequence

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.moves import Report, Trust
from lightbin.protocol.scoring import clusters, dealing
from lightbin.protocol.scoring.arrays import Ints, Opinions, lower_median
from lightbin.protocol.scoring.evidence import Evidence
from lightbin.protocol.scoring.weights import PRIOR_WEIGHT, Votes, estimate_weights
from lightbin.protocol.script import Opinion

SAMPLE_DEAL = 1
NO_CLUSTER = -1


def as_opinions(values: Sequence[Opinion]) -> Opinions:
    return np.array([0 if value is None else 2 * value - 1 for value in values], np.int8)


class Survey:
    def __init__(self, members: int, objects: int) -> None:
        self.deals = 0
        self.dealt_in = np.zeros((members, objects), np.int8)
        """The deal, counted from 1, in which each member got each object; 0 if in none."""
        self.reports: Opinions = np.zeros((members, objects), np.int8)
        self.sample: Ints = np.zeros(0, np.int64)
        self.cluster_of = np.full(members, NO_CLUSTER)
        self.trust: dict[int, Trust] = {}
        self._budgets = np.zeros(members, np.int64)
        self._centres: Opinions | None = None
        self._evidence: Evidence | None = None

    def enrol(self, member: int, budget: int) -> None:
        self._budgets[member] = min(budget, self.reports.shape[1])

    def hand(self, member: int) -> Ints:
        """The objects that a member got in the latest deal."""
        return np.flatnonzero(self.dealt_in[member] == self.deals)

    def record(self, member: int, deal: int, report: Report) -> None:
        """Keep only answers to the member's hand, or liars would pile onto the same objects."""
        objects = np.array(report.objects, np.int64)
        in_order = (np.diff(objects, append=self.reports.shape[1]) > 0).all()
        if in_order and len(objects) == len(report.values):
            dealt = self.dealt_in[member, objects] == deal
            self.reports[member, objects[dealt]] = as_opinions(report.values)[dealt]

    def deal(self, seed: bytes, present: Sequence[int]) -> None:
        self.deals += 1
        stream = RandomStream("deal", seed)
        declared = self._budgets[self._budgets > 0]
        usual_budget = lower_median(declared) if len(declared) else 0
        if self.deals == SAMPLE_DEAL:
            self.sample = dealing.draw_sample(stream, self.reports.shape[1], usual_budget)
            self.dealt_in[:, self.sample] = SAMPLE_DEAL
            return
        self._place_in_clusters()
        # Nobody gets more votes by declaring a larger budget than most.
        budgets = np.zeros_like(self._budgets)
        budgets[present] = np.minimum(self._budgets[present], usual_budget)
        for votes in self._votes_by_cluster():
            self._deal_work(stream, votes, budgets)

    def close(self) -> None:
        self._evidence = Evidence(
            self.reports, self.dealt_in, list(self._votes_by_cluster()), self.trust
        )

    @property
    def evidence(self) -> Evidence:
        assert self._evidence is not None, "the last round has not been absorbed"
        return self._evidence

    def _place_in_clusters(self) -> None:
        """Clusters form once. A member whose sample comes late joins the nearest."""
        sample = self.reports[:, self.sample]
        if self._centres is None:
            self._centres = clusters.find_centres(sample[sample.any(axis=1)])
        placed = sample.any(axis=1) | (self._budgets > 0)
        self.cluster_of[placed] = clusters.nearest(sample[placed], self._centres)

    def _votes_by_cluster(self) -> Iterator[Votes]:
        for label in np.unique(self.cluster_of[self.cluster_of != NO_CLUSTER]):
            members = np.flatnonzero(self.cluster_of == label)
            work = self.reports[members]
            work[:, self.sample] = 0
            voter, objects = np.nonzero(work)
            values = work[voter, objects].astype(np.int64)
            yield Votes(members, work.shape[1], voter, objects, values)

    def _deal_work(self, stream: RandomStream, votes: Votes, budgets: Ints) -> None:
        weights = estimate_weights(votes)
        certainties = dealing.certainty(*votes.tally(weights))
        # Or an object on which nobody has an opinion would be dealt to everybody.
        unanswered = (self.dealt_in[votes.members] > 0) & (self.reports[votes.members] == 0)
        certainties += unanswered.sum(axis=0) * (PRIOR_WEIGHT // 8)
        for voter in stream.permutation(len(votes.members)):
            member = votes.members[voter]
            dealt_in = self.dealt_in[member]
            work_deal = self.deals - SAMPLE_DEAL - 1
            size = dealing.hand_size(
                int(budgets[member]), int(np.count_nonzero(dealt_in)), work_deal
            )
            if size:
                hand = dealing.least_certain(stream, certainties, dealt_in == 0, size)
                dealt_in[hand] = self.deals
                # A distrusted voter settles little, so its objects are dealt again.
                certainties[hand] += weights[voter]
