"""What the board says, in the forms that each peer's decisions draw on.

All of it is the same for every peer, and is computed at most once, when first needed.
"""

from functools import cached_property

import numpy as np

from lightbin.protocol.moves import Trust
from lightbin.protocol.reputation.graph import TrustGraph
from lightbin.protocol.scoring.adaptive.camps import form_camps
from lightbin.protocol.scoring.adaptive.lowrank import LowRankModel
from lightbin.protocol.scoring.adaptive.survey import Survey
from lightbin.protocol.scoring.adaptive.weights import Camp, Votes
from lightbin.protocol.scoring.arrays import Floats

_ITERATIONS_PER_DEAL = 3
_FINAL_ITERATIONS = 6


class Cluster:
    def __init__(self, votes: Votes) -> None:
        self.votes = votes
        self.members = votes.members

    def camp_of(self, member: int) -> Camp:
        return next((c for c in self._camps if member in c.votes.members), self._camps[-1])

    @cached_property
    def _camps(self) -> list[Camp]:
        return form_camps(self.votes)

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
    """Clusters and trust may be read only once the last round is in."""

    def __init__(self, survey: Survey, *, graded: bool) -> None:
        self.survey = survey
        self.trust: dict[int, Trust] = {}
        self._graded = graded
        self._deals_learnt = 0

    def model_before_deal(self) -> LowRankModel:
        """Fitted to the reports that were sealed before the latest deal."""
        self._learn(self.survey.deals - 1, _ITERATIONS_PER_DEAL)
        return self._model

    def final_model(self) -> LowRankModel:
        self._learn(self.survey.deals - 1, _ITERATIONS_PER_DEAL)
        self._learn(self.survey.deals, _FINAL_ITERATIONS)
        return self._model

    @cached_property
    def trust_graph(self) -> TrustGraph:
        size = len(self.survey.reports)
        edges = (
            (source, target, weight)
            for source, trust in sorted(self.trust.items())
            for target, weight in trust.edges
            if target < size
        )
        return TrustGraph(size, edges)

    @cached_property
    def clusters(self) -> list[Cluster]:
        return [Cluster(votes) for votes in self.survey.votes_by_cluster()]

    @cached_property
    def _model(self) -> LowRankModel:
        return LowRankModel(*self.survey.reports.shape, graded=self._graded)

    def _learn(self, deals: int, iterations: int) -> None:
        for batch in self.survey.accepted[self._deals_learnt : deals]:
            if batch:
                members, objects, grades = zip(*batch, strict=True)
                authors = np.repeat(members, list(map(len, objects)))
                self._model.learn(
                    authors, np.concatenate(objects), np.concatenate(grades), iterations
                )
            self._deals_learnt += 1
