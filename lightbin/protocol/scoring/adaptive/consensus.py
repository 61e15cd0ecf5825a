"""The group's result: what the members as a whole make of each object, from the board alone.

Each member counts once, by its report or else by what the model expects of it. So liars move a
share by their own number, and beyond that only as far as they mislead the model.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from lightbin.protocol.scale import TOP_GRADE
from lightbin.protocol.scoring.adaptive.fixed import Flags, Floats, Ints, outer_squares
from lightbin.protocol.scoring.adaptive.likelihood import GRADES_PER_UNIT
from lightbin.protocol.scoring.adaptive.outlook import Outlook, Scene
from lightbin.protocol.scoring.adaptive.tables import Beliefs, Kind

MOST_GROUPS = 6
_SPLIT_GAIN = 0.08
_LEAST_GROUP = 0.05
# A cosine. Halves that would agree on over three quarters of all objects are one group.
_MOST_ALIKE = 0.7
_REFINEMENTS = 8
_DEVIATIONS = 2
_CELLS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Tally:
    """Arrays run over the objects. Members count as far as they tend to have an opinion."""

    groups: list[list[int]]
    """The members of each opinion group, the largest first."""
    share: Floats
    """Of the members, who like it."""
    low: Floats
    high: Floats
    """Meant to hold the true share 19 times in 20."""
    grade: Floats
    """The members' mean."""
    grade_low: Floats
    grade_high: Floats
    share_by_group: Floats
    """A row for each group. An object bridges them if its least is high."""
    reported: Ints


class Electorate:
    """The members who have a seat and have reported, in their opinion groups."""

    def __init__(self, outlook: Outlook) -> None:
        self._outlook, state = outlook, outlook.state
        has_reported = np.bincount(state.reports.member, state.is_opinion(), len(state.members)) > 0
        self._members = np.flatnonzero(state.is_seated() & has_reported)
        self._tastes = state.model.tastes.mean[self._members, 1:]
        self.serials: list[int] = state.members.serial[self._members].tolist()
        self.labels = opinion_groups(self._tastes)

    def positions(self) -> Floats:
        """Along the two directions in which tastes differ most, from -1 to 1."""
        tastes = np.pad(self._tastes, [(0, 0), (0, 2)])
        offsets = tastes - tastes.sum(axis=0) / max(len(tastes), 1)
        points = offsets @ np.linalg.eigh(offsets.T @ offsets)[1][:, :-3:-1]
        # An axis has no direction of its own, and the map should not flip as reports come in.
        points *= np.where(points[:1] > 0, -1, 1).prod(axis=0)
        return points / max(np.abs(points).max(initial=0), 1e-9)

    def tally(self, objects: Collection[int], scene: Scene | None = None) -> Tally:
        outlook, members, scene = self._outlook, self._members, scene or self._outlook.window
        is_in = self.labels == np.arange(self.labels.max(initial=-1) + 1)[:, None]
        rows, step = scene.rows(objects), max(_CELLS_AT_ONCE // max(len(members), 1), 1)
        blocks = [rows[first : first + step] for first in range(0, len(rows) or 1, step)]
        share, margin, grade, grade_margin, reported, *by_group = np.hstack(
            [_tally(outlook, scene, block, members, is_in) for block in blocks]
        )
        return Tally(
            [np.compress(flags, self.serials).tolist() for flags in is_in],
            share,
            np.maximum(share - margin, 0),
            np.minimum(share + margin, 1),
            grade,
            np.maximum(grade - grade_margin, -TOP_GRADE),
            np.minimum(grade + grade_margin, TOP_GRADE),
            np.reshape(by_group, (len(is_in), len(rows))),
            reported.astype(np.int64),
        )


def consensus(outlook: Outlook, objects: Collection[int], scene: Scene | None = None) -> Tally:
    return Electorate(outlook).tally(objects, scene)


def opinion_groups(tastes: Floats) -> Ints:
    """Split groups in two, as long as that explains a fair part of all that tastes are."""
    points = tastes / np.sqrt((tastes**2).sum(axis=1, keepdims=True) + 1)
    labels = np.zeros(len(points), np.int64)
    for new in range(1, min(MOST_GROUPS, len(points))):
        gain, moved = max((_split(points, labels == old) for old in range(new)), key=lambda s: s[0])
        if gain <= _SPLIT_GAIN * (points**2).sum():
            break
        labels[moved] = new
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def _split(points: Floats, is_in: Flags) -> tuple[float, Ints]:
    """The fall in the sum of squares, and one of the halves: two-means from the principal axis."""
    rows = np.flatnonzero(is_in)
    offsets = points[rows] - points[rows].mean(axis=0)
    is_moved = offsets @ np.linalg.eigh(offsets.T @ offsets)[1][:, -1] > 0
    for _ in range(_REFINEMENTS):
        if min(is_moved.sum(), (~is_moved).sum()) < max(_LEAST_GROUP * len(points), 1):
            return 0, rows
        first, second = offsets[is_moved].mean(axis=0), offsets[~is_moved].mean(axis=0)
        halves, is_moved = is_moved, (offsets - (first + second) / 2) @ (first - second) > 0
    one, other = points[rows[halves]].mean(axis=0), points[rows[~halves]].mean(axis=0)
    if one @ other > _MOST_ALIKE * np.linalg.norm(one) * np.linalg.norm(other):
        return 0, rows
    gain = halves.sum() * (first @ first) + (~halves).sum() * (second @ second)
    return float(gain), rows[halves]


def _tally(outlook: Outlook, scene: Scene, rows: Ints, members: Ints, is_in: Flags) -> Floats:
    """The share and the mean grade with their margins, the reports, each group's share."""
    state, traits = outlook.state, scene.traits[rows]
    tastes, curve = state.model.tastes[members], outlook.calibration.curve(np.zeros(0))
    said = _said(scene, rows, members, len(state.members))
    is_guessed = np.isnan(said)
    weights = np.where(is_guessed, state.answer_rates()[0][members, None], said != 0)
    totals = np.maximum(weights.sum(axis=0), 1e-9)

    means = tastes.mean @ traits.mean.T
    deviations = np.sqrt(_variances(tastes, traits) + state.members.noise[members, None])
    scores = (means - outlook.threshold) / deviations
    likes = np.where(is_guessed, curve(scores), said > 0)
    grades = np.where(is_guessed, (means * GRADES_PER_UNIT).clip(-TOP_GRADE, TOP_GRADE), said)
    if not state.model.graded:
        grades = (2 * likes - 1) * TOP_GRADE

    def margin(slopes: Floats, whims: Floats, widest: float) -> Floats:
        """Members' whims are independent, but an error in the traits moves all together."""
        pulls = (slopes * is_guessed * weights).T @ tastes.mean
        together = np.einsum("oi,oij,oj->o", pulls, traits.covariance, pulls).clip(0)
        variance = together + (whims * is_guessed * weights).sum(axis=0)
        return np.where(is_known, _DEVIATIONS * np.sqrt(variance) / totals, widest)

    is_known = weights.any(axis=0)
    own_variances = tastes.spreads() @ traits.moments().T + state.members.noise[members, None]
    slopes = (curve(scores + 0.5) - curve(scores - 0.5)) / deviations
    return np.vstack(
        [
            np.where(is_known, (weights * likes).sum(axis=0) / totals, 0.5),
            margin(slopes, likes * (1 - likes), 0.5),
            (weights * grades).sum(axis=0) / totals,
            margin(np.ones_like(slopes), own_variances.clip(0), np.inf) * GRADES_PER_UNIT,
            (~is_guessed & (said != 0)).sum(axis=0),
            (is_in @ (weights * likes) + 1e-9) / (is_in @ weights + 2e-9),
        ]
    )


def _said(scene: Scene, rows: Ints, members: Ints, count: int) -> Floats:
    """By member and object: its latest grade, or not a number."""
    reports = scene.reports
    wanted, back = np.unique(rows, return_inverse=True)
    is_heard = ~reports.is_replaced & (reports.kind != Kind.GUEST)
    reports = reports.where(is_heard & np.isin(reports.object, wanted))
    said = np.full((count, len(wanted)), np.nan)
    said[reports.member, wanted.searchsorted(reports.object)] = reports.grade
    return said[np.ix_(members, back)]


def _variances(tastes: Beliefs, traits: Beliefs) -> Floats:
    by_traits = outer_squares(tastes.mean) @ traits.spreads().T
    return np.maximum(by_traits + tastes.spreads() @ traits.moments().T, 0)
