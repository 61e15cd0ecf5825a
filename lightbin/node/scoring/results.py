"""One run's outcome for this peer, in the forms that the journal keeps."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from msgspec import Struct

from lightbin.node.driver.epochs import Epoch
from lightbin.node.scoring.scores import Reason, Score
from lightbin.protocol.epoch import PublicState
from lightbin.protocol.scale import Scale
from lightbin.protocol.scoring.adaptive.player import Adaptive
from lightbin.protocol.scoring.strategy import Outcome

_PREDICTION = np.dtype([("probability", "<f8"), ("probed", "?"), ("grade", "<f8")])
_REPORT = np.dtype([("object", "<u4"), ("member", "<u2"), ("grade", "i1"), ("votes", "?")])


class StoredScores(Struct, frozen=True, array_like=True):
    objects: tuple[str, ...]
    predictions: bytes
    view: dict[int, float]
    """By serial."""
    distrusted: tuple[str, ...]
    board_hash: str | None
    seed: str | None

    @classmethod
    def of(cls, epoch: Epoch, public: PublicState, outcome: Outcome) -> Self:
        new, group = slice(public.first_new, None), public.group
        rows = np.zeros(len(public.objects) - public.first_new, _PREDICTION)
        rows["probability"], rows["probed"] = outcome.probabilities[new], outcome.probed[new]
        if outcome.grades is not None:
            rows["grade"] = outcome.grades[new]
        return cls(
            public.objects[new],
            rows.tobytes(),
            {
                m.serial: score
                for m, score in zip(group.members, outcome.view.tolist(), strict=False)
            },
            tuple(map(group.name, outcome.distrusted)),
            epoch.rounds[public.round - 1].block_hash.hex() if public.finished else None,
            public.beacon.seeds[0].hex() if public.beacon.seeds else None,
        )

    def scores(self, scale: Scale | None) -> Iterator[tuple[str, Score]]:
        rows = np.frombuffer(self.predictions, _PREDICTION)
        chances = rows["probability"]
        columns = [(chances >= 0.5).tolist(), chances.tolist(), rows["probed"].tolist()]
        if scale:
            columns.append(scale.ratings(rows["grade"]).tolist())
        return zip(self.objects, map(Score, *columns), strict=True)


class StoredReasons(Struct, frozen=True, array_like=True):
    """Who reported what, and how much this peer made of each."""

    objects: tuple[str, ...]
    members: tuple[str, ...]
    weights: list[float]
    reports: bytes

    @classmethod
    def of(cls, public: PublicState, outcome: Outcome, me: int) -> Self:
        names, new = tuple(m.name for m in public.group.members), slice(public.first_new, None)
        if not isinstance(public.strategy, Adaptive) or outcome.weights is None:
            return cls(public.objects[new], names, [], b"")
        survey = public.strategy.survey
        grades = survey.grades()
        grades[me] = 0
        members, objects = cells = np.nonzero(grades * survey.is_new)
        rows = np.zeros(len(members), _REPORT)
        rows["object"], rows["member"] = objects - public.first_new, members
        rows["grade"] = grades[cells]
        rows["votes"] = (survey.reports[cells] != 0) & ~np.isin(objects, survey.sample)
        return cls(public.objects[new], names, outcome.weights.tolist(), rows.tobytes())

    def on(self, name: str, scale: Scale | None) -> tuple[Reason, ...]:
        rows = np.frombuffer(self.reports, _REPORT)
        rows = rows[rows["object"] == self.objects.index(name)]
        ratings = scale.ratings(rows["grade"].astype(np.float64)).tolist() if scale else None
        reasons = (
            Reason(
                self.members[member],
                grade > 0,
                self.weights[member] * votes,
                ratings and ratings[i],
            )
            for i, (_, member, grade, votes) in enumerate(rows.tolist())
        )
        return tuple(sorted(reasons, key=lambda reason: -reason.weight))
