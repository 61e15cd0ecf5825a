"""What the board says, in the forms that each peer's decisions draw on.

All of it is the same for every peer, and is computed at most once, when first needed.
"""

from collections.abc import Mapping, Set
from functools import cached_property
from itertools import chain

import numpy as np

from lightbin.protocol.moves import Trust
from lightbin.protocol.reputation.graph import TrustGraph
from lightbin.protocol.scoring.adaptive.camps import form_camps
from lightbin.protocol.scoring.adaptive.lowrank import LowRankModel
from lightbin.protocol.scoring.adaptive.reports import SAMPLE_DEAL, Accepted, ReportTable
from lightbin.protocol.scoring.adaptive.weights import Camp, Votes
from lightbin.protocol.scoring.arrays import Flags, Floats

_ITERATIONS_IN_ALL_DEALS = 30
_FINAL_ITERATIONS = 6
_OUTSIDE_ITERATIONS = 12
_BLOCK_OBJECTS = 2048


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
        votes, size = self.votes, len(self.members)
        table = np.zeros((votes.object_count, size), np.int8)
        table[votes.object, votes.voter] = votes.value
        disagreements, overlaps = np.zeros((2, size, size))
        for first in range(0, len(table), _BLOCK_OBJECTS):
            block = table[first : first + _BLOCK_OBJECTS].astype(np.float32)
            shared = np.abs(block).T @ np.abs(block)
            overlaps += shared
            shared -= block.T @ block
            disagreements += shared / 2
        np.fill_diagonal(overlaps, 0)
        return disagreements, overlaps


class Evidence:
    """Clusters and trust may be read only once the last round is in."""

    def __init__(self, survey: ReportTable, *, graded: bool, muted: Set[int] = frozenset()) -> None:
        self.survey = survey
        self.graded = graded
        self._muted = muted
        self._clusters: dict[int, Cluster] = {}
        self._outside_models: dict[frozenset[int], LowRankModel] = {}
        self._deals_learnt = 0
        self._iterations_per_deal = _ITERATIONS_IN_ALL_DEALS // survey.work_deals

    def without(self, muted: Set[int]) -> "Evidence":
        """The same, but for a model that has not heard these members."""
        return Evidence(self.survey, graded=self.graded, muted=muted) if muted else self

    def model_before_deal(self) -> LowRankModel:
        """Fitted to the reports that were sealed before the latest deal."""
        self._learn(self.survey.deals - 1, self._iterations_per_deal)
        return self._model

    def final_model(self) -> LowRankModel:
        if self.survey.deals <= SAMPLE_DEAL:
            self.survey.place_in_clusters()
        self._learn(self.survey.deals - 1, self._iterations_per_deal)
        self._learn(self.survey.deals, _FINAL_ITERATIONS)
        return self._model

    def model_without(self, members: frozenset[int]) -> LowRankModel:
        """Fitted to all the others' reports at once."""
        if members not in self._outside_models:
            reports = chain(self.survey.inherited, *self.survey.accepted)
            others = [report for report in reports if report.member not in members]
            self._outside_models[members] = self._new_model(others, _OUTSIDE_ITERATIONS)
        return self._outside_models[members]

    @cached_property
    def trust_graph(self) -> TrustGraph:
        """Among those who have a seat."""
        return self.graph_of(self.survey.trust, self.survey.seated)

    def graph_of(self, trust: Mapping[int, Trust], among: Flags, viewer: int = -1) -> TrustGraph:
        size, counted = len(among), set(np.flatnonzero(among).tolist())
        edges = (
            (source, target, weight)
            for source, posted in sorted(trust.items())
            if source in counted or source == viewer
            for target, weight in posted.edges
            if target in counted
        )
        return TrustGraph(size, edges)

    def cluster(self, label: int) -> Cluster:
        if label not in self._clusters:
            self._clusters[label] = Cluster(self.survey.votes_of(label))
        return self._clusters[label]

    @cached_property
    def _model(self) -> LowRankModel:
        return self._new_model(self.survey.inherited, _FINAL_ITERATIONS)

    def _new_model(self, reports: list[Accepted], iterations: int) -> LowRankModel:
        model = LowRankModel(*self.survey.reports.shape, graded=self.graded)
        self._teach(model, reports, iterations)
        return model

    def _learn(self, deals: int, iterations: int) -> None:
        for batch in self.survey.accepted[self._deals_learnt : max(deals, 0)]:
            self._teach(self._model, batch, iterations)
            self._deals_learnt += 1

    def _teach(self, model: LowRankModel, batch: list[Accepted], iterations: int) -> None:
        if batch := [report for report in batch if report.member not in self._muted]:
            members, objects, grades = zip(*batch, strict=True)
            authors = np.repeat(members, list(map(len, objects)))
            model.learn(authors, np.concatenate(objects), np.concatenate(grades), iterations)
