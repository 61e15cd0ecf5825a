"""A peer's verdicts. Each is kept with its reasons, and made afresh once it is out of date."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from lightbin.node.scoring.opinions import Opinions
from lightbin.node.scoring.replay import Replay
from lightbin.node.store.journal import Journal
from lightbin.node.store.journal_format import (
    INHERITED,
    OUTDATED,
    REASON,
    ScoringState,
    StoredVerdict,
)
from lightbin.protocol.charter.objects import ObjectSet
from lightbin.protocol.scale import TOP_GRADE
from lightbin.protocol.scoring.adaptive.outlook import Outlook, Scene
from lightbin.protocol.scoring.adaptive.predictor import Predictor
from lightbin.protocol.scoring.own_view import OwnView
from lightbin.values import Reason, Score

PAGE = 2048
"""Objects that are dealt with at once, which bounds both memory and the journal's transactions."""
# A follower hears of a verdict again if it has moved by this much of its range.
_NOTABLE = 0.1
# Verdicts made from fewer opinions than this are made again when there are many more.
_ENOUGH_OPINIONS = 32


class _Known(NamedTuple):
    score: Score
    place: int
    generation: int


class VerdictKeeper:
    def __init__(
        self,
        journal: Journal,
        state: ScoringState,
        replay: Replay,
        view: OwnView,
        opinions: Opinions,
        objects: ObjectSet,
    ) -> None:
        self._journal = journal
        self._state = state
        self._replay = replay
        self._view = view
        self._opinions = opinions
        self._objects = objects
        self._scale = view.public.group.scale
        self._known: dict[str, _Known] = {}
        """Of those that `scores` has read. A node that only follows keeps none."""
        self._provisional: tuple[object, dict[str, Score]] = None, {}

    def forget(self, names: Collection[str]) -> None:
        """The journal has outdated these."""
        for name in names:
            self._known.pop(self._objects.spelling(name) or name, None)

    def decide(self, numbers: Sequence[int], *, is_told: bool = False) -> None:
        """Unless `is_told`, those that are news get a turn in `follow`."""
        self._review_basis()
        for names in _pages(filter(None, map(self._objects.live_name, numbers))):
            self._keep(self._predict(names), is_told=is_told)

    def lacking(self, numbers: Sequence[int]) -> list[int]:
        """Those of these objects that have no verdict, or have changed since theirs."""
        names = {name: n for n in numbers if (name := self._objects.live_name(n))}
        held = self._journal.verdicts(names)
        return [
            n for name, n in names.items() if name not in held or self._has_changed(n, held[name])
        ]

    def outdate(self, numbers: Iterable[int]) -> None:
        for names in _pages(filter(None, map(self._objects.live_name, numbers))):
            self._journal.outdate(names)
            self.forget(names)

    def make_final(self, numbers: Iterable[int], before_place: int) -> None:
        """The reports behind these verdicts and all older ones are being deleted."""
        names = filter(None, map(self._objects.live_name, numbers))
        self._journal.forget_reasons(names, before_place)
        self._known.clear()

    def outdate_the_changed(self) -> None:
        """Before a save, after which the changes are not seen again."""
        for names in _pages(filter(None, map(self._objects.live_name, self._replay.changed))):
            held, live = self._journal.verdicts(names), self._objects.live
            old = [n for n, verdict in held.items() if self._has_changed(live.get(n, -1), verdict)]
            self._journal.outdate(old)
            self.forget(old)

    def scores(
        self, live: Mapping[str, int], deadline: float
    ) -> tuple[dict[str, Score], list[str]]:
        """Also returns the unscored: the unsettled, and those not reached by the monotonic time."""
        self._review_basis()
        known, unsettled = self._known, self._unsettled()
        for names in _pages(name for name in live if name not in known):
            known |= {n: self._as_known(v) for n, v in self._journal.verdicts(names).items()}
        window = set(self._view.public.survey.state.objects.number.tolist())
        count = self._view.public.survey.state.object_count
        unscored = {name for name, number in live.items() if number in unsettled or number >= count}
        if self._replay.skipped_to:
            unscored.update(n for n, at in live.items() if at not in window and n not in known)
        stale = [
            name
            for name, number in live.items()
            if name not in unscored and self._is_stale(number, known.get(name), number in window)
        ]
        for names in _pages(stale):
            if time.monotonic() > deadline:
                unscored.update(name for name in names if name not in known)
            else:
                self._keep(verdicts := self._predict(names), is_told=False)
                known |= {name: self._as_known(verdict) for name, verdict in verdicts.items()}
        provisional = [
            n for n in unscored if n not in known or self._has_changed(live[n], known[n])
        ]
        so_far = self._provisional_scores(provisional)
        if len(known) > 2 * len(live):
            self._known = {name: each for name, each in known.items() if name in live}
        scores = {name: so_far.get(name) or known[name].score for name in live}
        return scores, [name for name in live if name in unscored]

    def explain(self, name: str, number: int) -> tuple[Score, tuple[Reason, ...]]:
        _, unscored = self.scores({name: number}, deadline=float("inf"))
        verdict = self._journal.verdicts([name]).get(name)
        if not verdict or (unscored and self._has_changed(number, verdict)):
            verdict = self._so_far([name])[name]
        rows, names = np.frombuffer(verdict.reasons, REASON), self._replay.names
        ratings = shifts = [None] * len(rows)
        if scale := self._scale:
            ratings = scale.ratings(rows["grade"].astype(np.float64)).tolist()
            shifts = (rows["shift"] * (scale.high - scale.low) / (2 * TOP_GRADE)).tolist()
        reasons = (
            Reason(
                names.get(member, f"#{member}"),
                grade > 0,
                log_odds * (1 if grade > 0 else -1) + 0,
                *more,
            )
            for (member, grade, log_odds, _), *more in zip(
                rows.tolist(), ratings, shifts, strict=True
            )
        )
        return self.score_of(verdict), tuple(sorted(reasons, key=lambda r: -abs(r.weight)))

    def score_of(self, verdict: StoredVerdict) -> Score:
        rating = self._scale.rating(verdict.grade) if self._scale else None
        return Score(verdict.probability >= 0.5, verdict.probability, bool(verdict.probed), rating)

    def _as_known(self, verdict: StoredVerdict) -> _Known:
        return _Known(self.score_of(verdict), verdict.place, verdict.generation)

    def _unsettled(self) -> set[int]:
        public = self._view.public
        return {*public.survey.open_objects(), *public.backlog.objects}

    def _has_changed(self, number: int, verdict: StoredVerdict | _Known) -> bool:
        return verdict.generation == OUTDATED or verdict.place < self._replay.changed.get(
            number, -1
        )

    def _is_stale(self, number: int, known: _Known | None, is_in_window: bool) -> bool:
        if not known or self._has_changed(number, known):
            return True
        oldest = max(self._state.leaned_at, self._state.opined_at * is_in_window)
        return known.place != INHERITED and known.generation < oldest

    def _review_basis(self) -> None:
        state, count = self._state, len(self._opinions.grades)
        if (
            state.basis is not None
            and state.basis < _ENOUGH_OPINIONS
            and count >= 2 * state.basis + 8
        ):
            state.generation = state.leaned_at = state.generation + 1
            state.basis = count

    def _provisional_scores(self, names: Sequence[str]) -> dict[str, Score]:
        basis = self._replay.place, self._state.generation, self._opinions.version
        if self._provisional[0] != basis:
            self._provisional = basis, {}
        made = self._provisional[1]
        new = self._so_far([name for name in names if name not in made])
        made |= {name: self.score_of(verdict) for name, verdict in new.items()}
        return {name: made[name] for name in names}

    def _so_far(self, names: Sequence[str]) -> dict[str, StoredVerdict]:
        if not names:
            return {}
        outlook = self._view.public.glimpse(self._view.muted)
        return {n: v for page in _pages(names) for n, v in self._predict(page, outlook).items()}

    def _predict(
        self, names: Sequence[str], outlook: Outlook | None = None
    ) -> dict[str, StoredVerdict]:
        view, live = self._view, self._objects.live
        outlook = outlook or view.public.outlook(view.muted)
        predictor, held = view.predictor(outlook), self._journal.opinions(names)
        by_number = dict(sorted((live.get(name, -1), name) for name in names))
        numbers = np.fromiter(by_number, np.int64)
        is_in_window = np.isin(numbers, outlook.window.numbers)
        found: dict[int, tuple[float, float, bytes]] = {}
        if inside := numbers[is_in_window].tolist():
            found |= _read_off(predictor, inside)
        if outside := numbers[~is_in_window].tolist():
            scene = outlook.recall(outside, self._replay.archive.reports_on(outside))
            found |= _read_off(predictor, outside, scene)
        if view.paper and (chances := view.paper.probabilities) is not None:
            found = {number: (float(chances[number]), 0.0, b"") for number in found}

        verdicts, place = {}, self._replay.place
        for name in names:
            (chance, grade, reasons), own = found[live.get(name, -1)], held.get(name)
            if own and own.grade:
                chance, grade = float(own.grade > 0), float(own.grade)
            probed = bool(own and (own.grade or (own.answered and own.round is not None)))
            verdicts[name] = StoredVerdict(
                chance, grade, int(probed), place, self._state.generation, 0, reasons
            )
        return verdicts

    def _keep(self, verdicts: dict[str, StoredVerdict], *, is_told: bool) -> None:
        state, before = self._state, self._journal.verdicts(verdicts)
        for name, new in verdicts.items():
            old = before.get(name)
            if not is_told and (not old or _differ(old, new, is_graded=bool(self._scale))):
                state.sequence += 1
                verdicts[name] = new._replace(sequence=state.sequence)
            elif old and not is_told:
                verdicts[name] = new._replace(sequence=old.sequence)
        if state.basis is None:
            state.basis = len(self._opinions.grades)
        with self._journal.transaction(synced=False):
            self._journal.keep_verdicts(verdicts)
            self._journal.keep_state(state)
        self.forget(verdicts if self._known else ())


def _read_off(
    predictor: Predictor, numbers: list[int], scene: Scene | None = None
) -> dict[int, tuple[float, float, bytes]]:
    """For increasing numbers: the chance of a like, the grade and the reasons."""
    chances, grades, _ = predictor.verdicts(numbers, scene)
    objects, *columns = predictor.reasons(numbers, scene)
    rows = np.empty(len(objects), REASON)
    for field, column in zip(REASON.names or (), columns, strict=True):
        rows[field] = column
    bounds = [*objects.searchsorted(numbers).tolist(), len(rows)]
    reasons = (rows[start:end].tobytes() for start, end in pairwise(bounds))
    return dict(
        zip(numbers, zip(chances.tolist(), grades.tolist(), reasons, strict=True), strict=True)
    )


def _differ(old: StoredVerdict, new: StoredVerdict, *, is_graded: bool) -> bool:
    return (
        (old.probability >= 0.5, old.probed) != (new.probability >= 0.5, new.probed)
        or abs(old.probability - new.probability) >= _NOTABLE
        or (is_graded and abs(old.grade - new.grade) >= _NOTABLE * 2 * TOP_GRADE)
    )


def _pages(names: Iterable[str]) -> Iterator[list[str]]:
    remaining = iter(names)
    while page := list(islice(remaining, PAGE)):
        yield page
