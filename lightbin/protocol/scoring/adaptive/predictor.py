"""The private side of scoring: what one peer makes of the public state and its own opinions.

It keeps nothing of its own. Whatever it says follows from its arguments, so a peer that restarts,
comes late or only observes needs nothing but the survey and its opinions.
"""

from collections.abc import Collection, Mapping, Set
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.reputation.mechanisms import DEFAULT_MECHANISM, Mechanism, mechanism_named
from lightbin.protocol.scale import TOP_GRADE
from lightbin.protocol.scoring.adaptive import trust
from lightbin.protocol.scoring.adaptive.allowance import price
from lightbin.protocol.scoring.adaptive.fixed import Flags, Floats, Ints, fractions
from lightbin.protocol.scoring.adaptive.likelihood import GRADES_PER_UNIT, risk
from lightbin.protocol.scoring.adaptive.outlook import Outlook, Scene
from lightbin.protocol.scoring.adaptive.tables import Kind, Reports, find
from lightbin.protocol.scoring.adaptive.taste import OwnTaste

GUESSING_ERROR = 0.35
"""Above this, predictions are little better than coin tosses."""
_PINNED_LOG_ODDS = 2
_DOUBTFUL_LOG_ODDS = 1.1
_PROBES_AT_ONCE = 16
_PRIVATE_BURST = 8
_PRIVATE_PRICE = 0.3
_FREE_JITTER = 2
_BETWEEN_STARS = 0.25


class Verdicts(NamedTuple):
    """For each object. Where the peer holds an opinion, they are that opinion."""

    probabilities: Floats
    """Of a like."""
    grades: Floats
    """Where the group has a scale, `Scale.ratings` makes ratings of them."""
    is_own: Flags

    @property
    def expected_error(self) -> float:
        """The share of the objects without an opinion which the peer expects to have wrong."""
        doubts = np.minimum(self.probabilities, 1 - self.probabilities)[~self.is_own]
        return float(doubts.mean()) if len(doubts) else 0.0


class Reasons(NamedTuple):
    """For each report of another peer, by increasing object."""

    objects: Ints
    members: Ints
    grades: Ints
    log_odds: Floats
    """What it adds. That goes against the report if the member has a contrary taste."""
    shifts: Floats
    """What it adds to the predicted grade."""


class Predictor:
    def __init__(
        self,
        outlook: Outlook,
        me: int | None,
        opinions: Mapping[int, int],
        *,
        pinned: Set[int] = frozenset(),
        mechanism: Mechanism | None = None,
    ) -> None:
        """`opinions` are grades by object, 0 where a probe found none. Observers have no `me`."""
        self._outlook, self._opinions, self._mechanism = outlook, opinions, mechanism
        self._seat = outlook.state.member_rows([] if me is None else [me])
        self._pinned = outlook.state.member_rows(list(pinned))
        self._grades, self._is_probed = self._own(outlook.window.numbers)
        self._taste = OwnTaste(outlook, self._seat, self._grades)

    def verdicts(self, objects: Collection[int], scene: Scene | None = None) -> Verdicts:
        """Objects outside the window need the scene that `Outlook.recall` makes of them."""
        rows = (scene or self._outlook.window).rows(objects)
        log_odds, grades = self._predict(scene or self._outlook.window, rows)
        own = self._own(scene.numbers)[0][rows] if scene else self._grades[rows]
        # Rounded, so that the last bits of a matrix product never decide a verdict.
        chances = np.where(own, own > 0, expit(log_odds).round(6))
        return Verdicts(chances, np.where(own, own, grades.round(4)), own != 0)

    def reasons(self, objects: Collection[int], scene: Scene | None = None) -> Reasons:
        scene = scene or self._outlook.window
        reports, serials = scene.reports, self._outlook.state.members.serial
        is_heard = (
            (reports.grade != 0) & ~reports.is_replaced & ~np.isin(reports.member, self._seat)
        )
        reports = reports.where(is_heard & np.isin(reports.object, scene.rows(objects)))
        parts = self._parts(scene, reports) + self._additions(scene, reports)
        return Reasons(
            scene.numbers[reports.object], serials[reports.member], reports.grade, *parts
        )

    def free_choices(self, objects: Collection[int], count: int, stream: RandomStream) -> list[int]:
        """Roughly the most doubtful. Peers of one taste should not all choose the same."""
        numbers, risks = self._risks(objects)
        risks *= np.exp(_FREE_JITTER * fractions(stream, len(risks)))
        return sorted(numbers[np.argsort(-risks, kind="stable")[:count]].tolist())

    def private_probes(self, objects: Collection[int], spare: int, *, saves_up: bool) -> list[int]:
        """The settled objects to probe next, unseen by liars. Ask again until there are none.

        `spare` is the hard budget that is left, less `Survey.promised`. A peer that `saves_up`
        keeps it for later objects unless one of these is worth it.
        """
        if spare <= 0:
            return []
        numbers, risks = self._risks(objects)
        best = np.argsort(-risks, kind="stable")[: max(spare // 3, min(spare, _PROBES_AT_ONCE))]
        if saves_up:
            left = spare - 1 - np.arange(len(best), dtype=np.float64)
            best = best[risks[best] > _PRIVATE_PRICE * price(left, _PRIVATE_BURST)]
        return sorted(numbers[best].tolist())

    def distrusted(self) -> list[int]:
        """Members that have turned on this peer, contradict everybody, or tell nothing."""
        outlook = self._outlook
        chances = self.verdicts(outlook.window.numbers).probabilities
        rows = np.setdiff1d(trust.distrusted(outlook, chances), [*self._seat, *self._pinned])
        return sorted(outlook.state.members.serial[rows].tolist())

    def trust_edges(self) -> list[tuple[int, int]]:
        return self._edges

    def view(self) -> dict[int, float]:
        """This peer's reputation score for each member and guest."""
        members = self._outlook.state.members
        serials, scores = members.serial[members.is_present], self._view[members.is_present]
        return dict(zip(serials.tolist(), scores.tolist(), strict=True))

    def _own(self, numbers: Ints) -> tuple[Ints, Flags]:
        """For each of these sorted objects: the peer's grade, and whether it has probed it."""
        held = self._opinions
        if len(held) > len(numbers):
            held = {number: held[number] for number in numbers.tolist() if number in held}
        rows = find(numbers, np.fromiter(held, np.int64))
        # The last place takes the objects that are not among them.
        grades, is_probed = np.zeros(len(numbers) + 1, np.int64), np.zeros(len(numbers) + 1, bool)
        grades[rows], is_probed[rows] = np.fromiter(held.values(), np.int64), True
        return grades[:-1], is_probed[:-1]

    def _risks(self, objects: Collection[int]) -> tuple[Ints, Floats]:
        """Of those that are not probed yet."""
        window, graded = self._outlook.window, self._outlook.state.model.graded
        rows = window.rows(objects)
        rows = rows[~self._is_probed[rows]]
        means, variances = self._taste.affinities(window.traits[rows])
        return window.numbers[rows], risk(means, np.sqrt(variances), graded)

    def _by_model(self, scene: Scene, rows: Ints) -> tuple[Floats, Floats]:
        """The log-odds of a like, and the expected affinity."""
        means, variances = self._taste.affinities(scene.traits[rows])
        scores = (means - self._outlook.threshold) / np.sqrt(variances)
        return logit(self._taste.curve(scores)), means

    def _predict(self, scene: Scene, rows: Ints) -> tuple[Floats, Floats]:
        log_odds, means = self._by_model(scene, rows)
        grades = (means * GRADES_PER_UNIT).clip(-TOP_GRADE, TOP_GRADE)
        if len(self._pinned) or self._outlook.state.members.is_guest.any():
            reports = scene.reports
            is_special = np.isin(reports.member, self._pinned) | (reports.kind == Kind.GUEST)
            is_heard = (reports.grade != 0) & ~reports.is_replaced & np.isin(reports.object, rows)
            reports = reports.where(is_special & is_heard)
            for total, more in zip(
                (log_odds, grades), self._additions(scene, reports), strict=True
            ):
                total += np.bincount(reports.object, more, len(scene.numbers))[rows]
        if len(levels := self._outlook.levels):
            # The nearest star errs least. A little of the rest is kept, to rank objects by.
            nearest = levels[((levels[1:] + levels[:-1]) / 2).searchsorted(grades)]
            grades = nearest + (grades - nearest) * _BETWEEN_STARS
        return log_odds, grades

    def _parts(self, scene: Scene, reports: Reports) -> Floats:
        """What each report adds through the model, to the log-odds and to the grade."""
        tastes = self._outlook.state.model.tastes[reports.member]
        leanings = tastes.mean * tastes.mean[:, :1] + tastes.covariance[:, 0]
        pulls = reports.pull[:, None] * tastes.mean - reports.precision[:, None] * leanings
        parts = (scene.traits.covariance[reports.object] @ self._taste.mean * pulls).sum(axis=1)
        log_odds, means = self._by_model(scene, reports.object)
        margins = means - self._outlook.threshold
        rates = np.divide(log_odds, margins, out=np.zeros_like(margins), where=abs(margins) > 1e-9)
        return np.array([parts * rates, parts * GRADES_PER_UNIT])

    def _additions(self, scene: Scene, reports: Reports) -> Floats:
        """What pins and guests add. The reports must be all of theirs on their objects."""
        log_odds, means = self._by_model(scene, reports.object)
        sides, is_pinned = np.sign(reports.grade), np.isin(reports.member, self._pinned)
        lacking = np.maximum(_PINNED_LOG_ODDS - sides * self._parts(scene, reports)[0], 0)
        pins = np.bincount(reports.object, is_pinned)[reports.object]
        gaps = reports.grade - (means * GRADES_PER_UNIT).clip(-TOP_GRADE, TOP_GRADE)
        more = np.array([sides * lacking, gaps / (pins + 1)]) * is_pinned
        is_guests = (reports.kind == Kind.GUEST) & ~is_pinned & (abs(log_odds) < _DOUBTFUL_LOG_ODDS)
        if is_guests.any():
            more[0, is_guests] = self._guests_say * trust.voices(
                reports.where(is_guests), self._view
            )
        return np.asarray(more)

    @cached_property
    def _guests_say(self) -> float:
        """In log-odds. Only private opinions test the guests, since no guest can copy those."""
        window = self._outlook.window
        private = np.sign(self._grades)
        private[window.reports_by(self._seat).object] = 0
        reports = window.reports
        is_guests = (reports.kind == Kind.GUEST) & ~reports.is_replaced
        guests = reports.where(is_guests & ~np.isin(reports.member, self._seat))
        voice = np.bincount(guests.object, trust.voices(guests, self._view), len(private))
        doubtful = abs(self._by_model(window, np.arange(len(private)))[0]) < _DOUBTFUL_LOG_ODDS
        right, wrong = (np.sum(np.sign(voice) * private * doubtful == side) for side in (1, -1))
        return max(float(np.log((right + 1) / (wrong + 2))), 0)

    @cached_property
    def _edges(self) -> list[tuple[int, int]]:
        return trust.edges(self._outlook, self._seat, self._taste.mean, self._grades)

    @cached_property
    def _view(self) -> Floats:
        mechanism = self._mechanism or mechanism_named(DEFAULT_MECHANISM)
        view = trust.view(self._outlook, self._seat, self._edges, mechanism)
        view[self._pinned] = view.max(initial=0)
        return view
