"""What the finished board says, in the forms that each peer's predictions draw on.

All of it is the same for every peer and is computed at most once.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from lightbin.protocol.moves import Trust
from lightbin.protocol.reputation.graph import TrustGraph
from lightbin.protocol.scoring.arrays import Floats, Ints, Opinions
from lightbin.protocol.scoring.lowrank import LowRankModel
from lightbin.protocol.scoring.weights import Votes, estimate_weights


class Cluster:
    def __init__(self, votes: Votes) -> None:
        self.votes = votes
        self.members = votes.members

    @cached_property
    def shared_weights(self) -> Ints:
        return estimate_weights(self.votes)

    @cached_property
    def comparisons(self) -> tuple[Floats, Floats]:
        """For each two members: on how many work objects they disagree, and how many they share."""
        votes = self.votes
        table = np.zeros((len(self.members), votes.object_count), np.float32)
        table[votes.voter, votes.object] = votes.value
        overlaps = (np.abs(table) @ np.abs(table).T).astype(np.float64)
        disagreements = (overlaps - table @ table.T) / 2
        np.fill_diagonal(overlaps, 0)
        return disagreements, overlaps


class Evidence:
    def __init__(
        self,
        reports: Opinions,
        dealt_in: Opinions,
        votes_by_cluster: list[Votes],
        trust: Mapping[int, Trust],
    ) -> None:
        self.reports = reports
        self.dealt_in = dealt_in
        self.clusters = [Cluster(votes) for votes in votes_by_cluster]
        self._trust = trust

    def cluster_of(self, member: int) -> Cluster:
        """A member that the board never heard from is a cluster of one."""
        for cluster in self.clusters:
            if member in cluster.members:
                return cluster
        none = np.zeros(0, np.int64)
        return Cluster(Votes(np.array([member]), self.reports.shape[1], none, none, none))

    @cached_property
    def trust_graph(self) -> TrustGraph:
        size = len(self.reports)
        edges = (
            (source, target, weight)
            for source, trust in sorted(self._trust.items())
            for target, weight in trust.edges
            if target < size
        )
        return TrustGraph(size, edges)

    @cached_property
    def low_rank(self) -> LowRankModel:
        return LowRankModel(self.reports, self.dealt_in, [c.members for c in self.clusters])
