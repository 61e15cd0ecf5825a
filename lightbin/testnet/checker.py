"""The verdict on a run: which promises held, how good the predictions are, and who lost trust."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.scale import Scale
from lightbin.protocol.scoring.adaptive.player import Adaptive
from lightbin.protocol.scoring.adaptive.survey import Survey
from lightbin.protocol.scoring.arrays import Flags, Floats, Grades, Ints
from lightbin.protocol.scoring.strategy import Outcome
from lightbin.testnet.run import Run
from lightbin.testnet.wording import listing


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str


@dataclass(frozen=True)
class Errors:
    """For each honest player."""

    wrong: Ints
    known: Ints

    @property
    def rates(self) -> Floats:
        """Leaves out players that have no opinion at all."""
        judged = self.known > 0
        return self.wrong[judged] / self.known[judged] if judged.any() else np.zeros(1)


@dataclass(frozen=True)
class Accuracy:
    lightbin: Errors
    plain_majority: Errors | None
    """The same reports and the peer's own probes, with every cluster mate's vote counted alike."""
    alone: Errors
    """As many probes at random, and the peer's more frequent answer guessed for the rest."""
    rating_error: float | None
    """Where there is a scale: the mean absolute error, in its units."""


@dataclass(frozen=True)
class Verdict:
    checks: list[Check]
    accuracy: Accuracy | None
    lost_trust: list[int]
    """Members distrusted by most of their honest cluster mates."""
    isolated: list[int]
    """Members in no cluster with an honest peer, other than themselves."""

    @property
    def ok(self) -> bool:
        return all(check.ok for check in self.checks)


def judge(run: Run) -> Verdict:
    outcomes = [outcome for p in run.scenario.honest if (outcome := run.peers[p].outcome)]
    if len(outcomes) < len(run.scenario.honest) or not run.public:
        return Verdict(_checks(run), None, [], [])
    strategy = run.public.strategy
    if not isinstance(strategy, Adaptive):
        return Verdict(_checks(run), _accuracy(run, None, outcomes), [], [])
    survey = strategy.survey
    return Verdict(_checks(run), _accuracy(run, survey, outcomes), *_standing(survey, outcomes))


def _checks(run: Run) -> list[Check]:
    scenario = run.scenario
    honest = [run.peers[player] for player in scenario.honest]
    spenders = [
        scenario.group.name(p) for p, r in enumerate(run.peers) if r.probes > scenario.budget(p)
    ]
    checks = [
        Check("finished", not run.failure, run.failure or "every honest peer finished"),
        Check("budget", not spenders, f"{listing(spenders)} went over budget"),
    ]
    if not run.failure:
        seed = run.public.beacon.seeds[0].hex() if run.public and run.public.beacon.seeds else None
        checks += [
            _agreement("board hash", {record.board_hash for record in honest}, run.board_hash),
            _agreement("seed", {record.seed for record in honest}, seed),
        ]
    if run.driver != "sim":
        pids = len({record.pid for record in run.peers if record.pid})
        detail = (
            run.board_fault or "every signature, link and certificate of the stored board holds"
        )
        checks += [
            Check("signatures", not run.board_fault, detail),
            Check("processes", pids == scenario.peers, f"{pids} distinct process ids"),
        ]
    return checks


def _agreement(name: str, reported: set[str | None], recomputed: str | None) -> Check:
    if len(reported) > 1:
        return Check(name, False, f"honest peers report {len(reported)} different values")
    if recomputed is None or reported != {recomputed}:
        return Check(name, False, "what the peers report is not what the board gives")
    return Check(name, True, f"every honest peer has {recomputed[:16]}")


def _accuracy(run: Run, survey: Survey | None, outcomes: list[Outcome]) -> Accuracy:
    scenario = run.scenario
    truth = scenario.table.cells[: len(outcomes)]
    stream = RandomStream("baselines", scenario.seed)
    alone = []
    for player, row in enumerate(truth):
        probed = np.zeros(len(row), bool)
        probed[stream.permutation(len(row))[: run.peers[player].probes]] = True
        alone.append(np.where(probed, row > 0, np.sign(row[probed]).sum() >= 0))
    return Accuracy(
        errors_of(truth, [outcome.likes for outcome in outcomes]),
        errors_of(truth, _plain_majorities(truth, survey, outcomes, stream)) if survey else None,
        errors_of(truth, alone),
        _rating_error(truth, scenario.table.scale, outcomes) if scenario.table.scale else None,
    )


def _plain_majorities(
    truth: Grades, survey: Survey, outcomes: list[Outcome], stream: RandomStream
) -> list[Flags]:
    coins = stream.words(truth.shape[1]) % 2 == 1
    majorities = {}
    for label in np.unique(survey.cluster_of):
        margins = survey.reports[survey.cluster_of == label].sum(axis=0)
        majorities[label] = np.where(margins == 0, coins, margins > 0)
    return [
        np.where(outcome.probed, row > 0, majorities[label])
        for row, outcome, label in zip(truth, outcomes, survey.cluster_of, strict=False)
    ]


def _rating_error(truth: Grades, scale: Scale, outcomes: list[Outcome]) -> float:
    predicted = np.array([outcome.grades for outcome in outcomes])
    gaps = np.abs(scale.ratings(predicted) - scale.ratings(truth.astype(np.float64)))[truth != 0]
    return float(gaps.mean()) if len(gaps) else 0.0


def errors_of(truth: Grades, likes: list[Flags]) -> Errors:
    known = truth != 0
    return Errors(((np.array(likes) != (truth > 0)) & known).sum(axis=1), known.sum(axis=1))


def _standing(survey: Survey, outcomes: list[Outcome]) -> tuple[list[int], list[int]]:
    """Who lost trust, and who is isolated."""
    doubters = Counter(member for outcome in outcomes for member in outcome.distrusted)
    honest_in = Counter(survey.cluster_of[: len(outcomes)].tolist())
    mates = [honest_in[label] - (m < len(outcomes)) for m, label in enumerate(survey.cluster_of)]
    return (
        [member for member, count in enumerate(mates) if 2 * doubters[member] > count],
        [member for member, count in enumerate(mates) if not count],
    )
