"""The verdict on a run: which promises and expectations held, and who lost trust."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from lightbin.testnet.accuracy import Accuracy, accuracy_of, survey_of
from lightbin.testnet.faults import Heal, Resume
from lightbin.testnet.history import Attendance, attendance
from lightbin.testnet.run import SIM, PeerRecord, Run, State
from lightbin.testnet.wording import counted, listing


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str


@dataclass(frozen=True)
class Verdict:
    checks: list[Check]
    accuracy: Accuracy | None
    attendance: list[Attendance]
    lost_trust: list[int]
    """Members distrusted by most of their honest cluster mates."""
    isolated: list[int]
    """Members in no cluster with an honest peer, other than themselves."""

    @property
    def ok(self) -> bool:
        return self.first_failure is None

    @property
    def first_failure(self) -> Check | None:
        return next((check for check in self.checks if not check.ok), None)

    @property
    def exposed(self) -> list[int]:
        """Members whose fork was proved on the board."""
        return [member for member, one in enumerate(self.attendance) if one.exposed_in is not None]


def judge(run: Run) -> Verdict:
    verdict = Verdict([], None, attendance(run), [], [])
    if run.outcomes and run.public and run.public.finished:
        verdict = Verdict([], accuracy_of(run), verdict.attendance, *_standing(run))
    return replace(verdict, checks=[*_promises(run, verdict), *_expectations(run, verdict)])


def late_honest_posts(run: Run, verdict: Verdict) -> int:
    return sum(len(verdict.attendance[player].late_rounds) for player in run.scenario.honest)


def _promises(run: Run, verdict: Verdict) -> Iterator[Check]:
    scenario, finishers = run.scenario, [run.peers[player] for player in run.outcomes]
    failure = run.failure or (None if finishers else "faults left no honest peer running")
    stopped = len(scenario.honest) - len(finishers)
    but = f", but for {stopped} that faults stopped" if stopped else ""
    yield Check("finished", not failure, failure or f"every honest peer finished{but}")

    spenders = [p for p, record in enumerate(run.peers) if record.probes > scenario.budget(p)]
    yield Check("budget", not spenders, f"{listing(scenario.names(spenders))} went over budget")
    if finishers:
        seed = run.public.beacon.seeds[0].hex() if run.public and run.public.beacon.seeds else None
        yield _agreement("board hash", {record.board_hash for record in finishers}, run.board_hash)
        yield _agreement("seed", {record.seed for record in finishers}, seed)
    if scenario.roles:
        yield _adversaries_ran(run, verdict)
    if run.driver != SIM and run.opened_at_s:
        yield from _promises_of_real_runs(run, verdict)


def _promises_of_real_runs(run: Run, verdict: Verdict) -> Iterator[Check]:
    scenario = run.scenario
    sound = "every signature, link and certificate of the stored board holds"
    yield Check("signatures", not run.board_fault, run.board_fault or sound)

    blocks = {sealed.number: sealed.block_hash for sealed in run.rounds}
    strays = {
        player
        for (number, block), player in run.claimed_blocks.items()
        if blocks.setdefault(number, block) != block
    }
    detail = f"{listing(scenario.names(sorted(strays)))} closed a round with another block"
    yield Check("one history", not strays, detail)

    framed = scenario.names(player for player in verdict.exposed if player not in scenario.roles)
    yield Check("blame", not framed, f"of the honest, {listing(framed)} was exposed for a fork")

    pids = [record.pid for record in run.peers if record.pid]
    yield Check("processes", len(set(pids)) == len(pids), f"{len(set(pids))} distinct process ids")

    if scenario.faults and not run.failure:
        missed = [
            f.describe(scenario.table) for f in run.left_out if not isinstance(f, Heal | Resume)
        ]
        detail = f"the run ended before it could {listing(missed)}"
        struck = f"{counted(len(run.strikes), 'fault')} struck"
        yield Check("faults", not missed, detail if missed else struck)


def _why_broken(record: PeerRecord, attendance: Attendance) -> str | None:
    if record.conduct and record.conduct.broken:
        return record.conduct.broken
    has_posted = attendance.accepted or attendance.void
    return None if has_posted or record.state is State.RUNNING else "was stopped before it posted"


def _adversaries_ran(run: Run, verdict: Verdict) -> Check:
    scenario = run.scenario
    broken = [
        f"{scenario.group.name(player)} ({role}) {why}"
        for player, role in scenario.roles.items()
        if (why := _why_broken(run.peers[player], verdict.attendance[player]))
    ]
    if not broken:
        return Check("adversaries", True, "every adversary took part")
    if scenario.allow_broken_adversaries:
        return Check("adversaries", True, f"as allowed: {listing(broken)}")
    advice = "an attack that never ran is not defeated (or give --allow-broken-adversaries)"
    return Check("adversaries", False, f"{listing(broken)}; {advice}")


def _agreement(name: str, reported: set[str | None], recomputed: str | None) -> Check:
    if len(reported) > 1:
        return Check(name, False, f"honest peers report {len(reported)} different values")
    if recomputed is None or reported != {recomputed}:
        return Check(name, False, "what the peers report is not what the board gives")
    return Check(name, True, f"every honest peer has {recomputed[:16]}")


def _expectations(run: Run, verdict: Verdict) -> Iterator[Check]:
    scenario, expect = run.scenario, run.scenario.expect
    rates = verdict.accuracy.lightbin.rates if verdict.accuracy else None
    for name, limit, measure in [
        ("mean error", expect.mean_error_below, None if rates is None else rates.mean()),
        ("max error", expect.max_error_below, None if rates is None else rates.max()),
    ]:
        if limit is not None:
            found = "nothing was predicted" if measure is None else f"it is {measure:.2%}"
            holds = measure is not None and bool(measure < limit)
            yield Check(name, holds, f"expected below {limit:.2%}, and {found}")

    def include(name: str, wanted: set[int], found: list[int]) -> Check:
        missing = scenario.names(sorted(wanted.difference(found)))
        detail = f"expected of {listing(scenario.names(sorted(wanted)))}"
        return Check(
            name, not missing, detail + (f", but not so of {listing(missing)}" * bool(missing))
        )

    if expect.exposed:
        yield include("exposed", scenario.players_called(expect.exposed), verdict.exposed)
    if expect.lost_trust:
        ignored = verdict.lost_trust + verdict.isolated
        yield include("lost trust", scenario.players_called(expect.lost_trust), ignored)
    if expect.no_late_posts:
        late = late_honest_posts(run, verdict)
        yield Check("no late posts", not late, f"{counted(late, 'honest post')} missed a round")


def _standing(run: Run) -> tuple[list[int], list[int]]:
    """Who lost trust, and who is isolated."""
    if not (survey := survey_of(run)):
        return [], []
    outcomes = run.outcomes
    doubters = Counter(member for outcome in outcomes.values() for member in outcome.distrusted)
    honest_in = Counter(survey.cluster_of[list(outcomes)].tolist())
    mates = [honest_in[label] - (m in outcomes) for m, label in enumerate(survey.cluster_of)]
    return (
        [member for member, count in enumerate(mates) if 2 * doubters[member] > count],
        [member for member, count in enumerate(mates) if not count],
    )
