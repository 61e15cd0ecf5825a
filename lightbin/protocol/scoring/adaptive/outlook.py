"""What the private sides of all peers work out alike, so that a simulator can do it once."""

from collections.abc import Iterable, Set
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from lightbin.errors import InputError
from lightbin.protocol.scoring.adaptive import learning
from lightbin.protocol.scoring.adaptive.calibration import Calibration
from lightbin.protocol.scoring.adaptive.fixed import Flags, Floats, Ints
from lightbin.protocol.scoring.adaptive.model import Fit, unknown_traits
from lightbin.protocol.scoring.adaptive.survey import Survey
from lightbin.protocol.scoring.adaptive.tables import Beliefs, Entry, Kind, Reports, find

_PASSES_AFTER_MUTING, _PASSES_FROM_NOTHING = 3, 6
_MOST_POLLED = 64
_COMMON, _MOSTLY = 0.03, 0.8


@dataclass(frozen=True)
class Scene:
    """Some objects, by increasing number, and all that is known of them."""

    numbers: Ints
    traits: Beliefs
    reports: Reports

    def rows(self, objects: Iterable[int]) -> Ints:
        rows = find(self.numbers, np.fromiter(objects, np.int64))
        if (rows < 0).any():
            raise InputError("an object that has left the window has to be recalled first")
        return rows

    def reports_by(self, members: Ints) -> Reports:
        order, authors = self._by_member
        spans = zip(authors.searchsorted(members), authors.searchsorted(members + 1), strict=True)
        return self.reports[np.concatenate([order[:0], *(order[a:b] for a, b in spans)])]

    @cached_property
    def _by_member(self) -> tuple[Ints, Ints]:
        order = np.argsort(self.reports.member, kind="stable")
        return order, self.reports.member[order]


class Outlook:
    """Of a survey as it stands. It holds until the survey's members, objects or round change."""

    def __init__(self, survey: Survey, muted: Set[int] = frozenset()) -> None:
        """Peers that mute the same members can share one."""
        self.state = state = survey.state
        self.muted = state.member_rows(list(muted))
        self.stiffness, self.threshold = state.model.stiffness(), state.threshold()
        self.window = Scene(state.objects.number, state.model.traits, state.reports)
        if len(self.muted):
            traits = state.model.traits[np.arange(len(state.objects))]
            self.window = self._infer(replace(self.window, traits=traits), _PASSES_AFTER_MUTING)
        reports = self.window.reports
        is_believed = reports.weight > 0.5
        self.calibration = Calibration(reports.foreseen[is_believed], reports.expected[is_believed])

    @cached_property
    def levels(self) -> Ints:
        """The few grades that nearly all reports have, as on a scale of stars; or else none."""
        grades = self.window.reports.grade[self.window.reports.weight > 0]
        levels, counts = np.unique(grades, return_counts=True)
        is_common = counts > _COMMON * len(grades)
        is_few = self.state.model.graded and counts[is_common].sum() > _MOSTLY * len(grades)
        return levels[is_common & is_few]

    @cached_property
    def has_reported(self) -> Flags:
        return self.state.asked() > self.state.members.lapsed

    @cached_property
    def posted_trust(self) -> tuple[Ints, Ints]:
        """For each member: the rows that its edges go to, padded with -1, and their weights."""
        members, posted = self.state.members, self.state.trust
        table = np.full((len(members), max(map(len, posted.values()), default=0), 2), -1)
        for row, member in enumerate(members.serial.tolist()):
            if edges := posted.get(member):
                table[row, : len(edges)] = edges
        return find(members.serial, table[..., 0].ravel()).reshape(table.shape[:2]), table[..., 1]

    @cached_property
    def sides_by_round(self) -> tuple[Ints, csr_array, csr_array]:
        """A row for each member and round, in that order: its author, likes and dislikes."""
        reports = self.window.reports
        reports = reports.where((reports.grade != 0) & (reports.kind != Kind.GUEST))
        rounds = self.state.round + 1
        keys, rows = np.unique(reports.member * rounds + reports.round, return_inverse=True)
        shape = len(keys), len(self.window.numbers)
        likes, dislikes = (
            csr_array((np.ones(side.sum()), (rows[side], reports.object[side])), shape)
            for side in (reports.grade > 0, reports.grade < 0)
        )
        return keys // rounds, likes, dislikes

    @cached_property
    def popularity(self) -> Floats:
        """For each object of the window: about what share of the members would like it."""
        state = self.state
        polled = state.model.tastes.mean[state.is_seated()][
            :: len(state.members) // _MOST_POLLED + 1
        ]
        return np.asarray(
            (polled @ self.window.traits.mean.T > 0).sum(axis=0) / max(len(polled), 1)
        )

    def recall(self, objects: Iterable[int], stored: Iterable[Entry]) -> Scene:
        """Objects outside the window, from their stored reports in the order in which they came."""
        numbers = np.unique(np.fromiter(objects, np.int64))
        reports = learning.tabulate(self.state, list(stored), numbers)
        reports = reports.where((reports.member >= 0) & (reports.object >= 0))
        reports = learning.without_repeats(reports[np.argsort(reports.object, kind="stable")])
        traits = unknown_traits(len(numbers), self.state.model.size)
        return self._infer(Scene(numbers, traits, reports), _PASSES_FROM_NOTHING)

    def _infer(self, scene: Scene, passes: int) -> Scene:
        reports = scene.reports[np.arange(len(scene.reports))]
        is_muted = np.isin(reports.member, self.muted)
        reports.weight[is_muted] = reports.precision[is_muted] = reports.pull[is_muted] = 0
        rows = np.flatnonzero((reports.grade != 0) & (reports.kind != Kind.GUEST) & ~is_muted)
        model = replace(self.state.model, traits=scene.traits)
        fit = Fit(model, reports[rows], self.state.members.noise)
        fit.fit_traits()
        learning.infer_traits(self.state, fit, passes)
        reports.put(rows, fit.reports)
        return Scene(scene.numbers, model.traits, reports)
