"""The verdict on a run: which invariants and expectations held, and who lost trust."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lightbin.protocol.scoring.adaptive.consensus import consensus
from lightbin.testnet.results.accuracy import Accuracy, accuracy_of
from lightbin.testnet.results.history import Attendance, attendance
from lightbin.testnet.results.run import SIM, PeerState, Run
from lightbin.testnet.scenario.faults import Fault, Heal, PeerStart, PeerStop, Resume
from lightbin.wording import counted, listing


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
    broken: dict[int, str]
    """Adversaries whose attack did not run, and why."""
    lost_trust: list[int]
    """Members distrusted by most of their honest cluster mates."""
    isolated: list[int]
    """Members in no opinion group with an honest peer, other than themselves."""

    @property
    def ok(self) -> bool:
        return not self.failures

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if not check.ok]

    @property
    def exposed(self) -> list[int]:
        """Members whose fork was proved on the board."""
        return [member for member, one in enumerate(self.attendance) if one.exposed_in is not None]


def judge(run: Run) -> Verdict:
    records = attendance(run)
    broken = {p: why for p in run.scenario.roles if (why := _why_broken(run, p, records[p]))}
    verdict = Verdict([], None, records, broken, [], [])
    if run.outcomes and run.board_hash:
        verdict = Verdict([], accuracy_of(run), records, broken, *_distrusted_and_isolated(run))
    return replace(verdict, checks=[*_invariants(run, verdict), *_expectations(run, verdict)])


def late_honest_posts(run: Run, verdict: Verdict) -> int:
    return sum(len(verdict.attendance[player].late_rounds) for player in run.scenario.honest)


def _invariants(run: Run, verdict: Verdict) -> Iterator[Check]:
    scenario = run.scenario
    yield _finished(run)

    over_budget = [p for p, record in enumerate(run.peers) if record.probes > scenario.budget(p)]
    yield Check(
        "budget", not over_budget, f"{listing(scenario.names(over_budget))} went over budget"
    )
    if scenario.roles:
        yield _adversaries_ran(run, verdict)
    if run.driver != SIM and run.opened_at_s:
        yield from _invariants_of_real_runs(run, verdict)
    if scenario.faults and run.opened_at_s and not run.failure:
        yield _faults_struck(run)


def _finished(run: Run) -> Check:
    scenario = run.scenario
    unfinished = set(scenario.honest) - run.outcomes.keys()
    departures = (fault for fault, _, _ in run.applied_faults if isinstance(fault, PeerStop))
    departed = scenario.latecomers.union(*(fault.players(scenario.table) for fault in departures))
    stopped = {p for p in unfinished & departed if run.peers[p].state is not PeerState.RUNNING}
    if run.failure:
        return Check("finished", False, run.failure)
    if others := scenario.names(sorted(unfinished - stopped)):
        return Check("finished", False, f"no fault stopped {listing(others)} from finishing")
    if not run.outcomes:
        return Check("finished", False, "faults left no honest peer running")
    but = f", but for {len(stopped)} that faults stopped" if stopped else ""
    return Check("finished", True, f"every honest peer finished{but}")


def _invariants_of_real_runs(run: Run, verdict: Verdict) -> Iterator[Check]:
    """A simulator has one board for all, so it could not break these."""
    scenario = run.scenario
    if finishers := [run.peers[player] for player in run.outcomes]:
        # Liars can make a stream go on after the honest have finished.
        shown = run.public.shown if run.stream else {(run.public.board_hash, run.public.seed)}
        hashes, seeds = (
            {each.hex() for each in column if each} for column in zip(*shown, strict=True)
        )
        yield _agreement("board hash", {record.board_hash for record in finishers}, hashes)
        yield _agreement("seed", {record.seed for record in finishers}, seeds)

    sound = "every signature, link and certificate of the stored board holds"
    yield Check("signatures", not run.board_error, run.board_error or sound)

    blocks = {number: closed.block_hash for number, closed in enumerate(run.public.rounds)}
    diverged = {
        player
        for (number, block), player in run.claimed_blocks.items()
        if blocks.setdefault(number, block) != block
    }
    detail = f"{listing(scenario.names(sorted(diverged)))} closed a round with another block"
    yield Check("one history", not diverged, detail)

    blamed = scenario.names(player for player in verdict.exposed if player not in scenario.roles)
    yield Check("blame", not blamed, f"of the honest, {listing(blamed)} was exposed for a fork")

    pids = [(record.worker, record.pid) for record in run.peers if record.pid]
    yield Check("processes", len(set(pids)) == len(pids), f"{len(set(pids))} distinct process ids")


def _faults_struck(run: Run) -> Check:
    possible = PeerStop | PeerStart if run.driver == SIM else Fault
    left = (f for f in run.left_out if isinstance(f, possible) and not isinstance(f, Heal | Resume))
    if missed := [fault.describe(run.scenario.table) for fault in left]:
        return Check("faults", False, f"the run ended before it could {listing(missed)}")
    return Check("faults", True, f"{counted(len(run.applied_faults), 'fault')} struck")


def _why_broken(run: Run, player: int, attendance: Attendance) -> str | None:
    record, adversary = run.peers[player], run.scenario.adversaries[player]
    conduct = record.conduct
    if conduct.broken:
        return conduct.broken
    if not (attendance.posts or conduct.misbehaving_processes or record.state is PeerState.RUNNING):
        return "was stopped before it posted"
    # A run that ended early or left no sound board has failed already, for a reason of its own.
    if run.failure or run.board_error or adversary.had_its_chance(conduct, attendance.posts):
        return None
    lacks_seat = adversary.needs_seat and not run.scenario.group.is_sealer(player)
    needs = "a seat among the sealers" if lacks_seat else adversary.needs
    return f"never had the chance to misbehave: it needs {needs}"


def _adversaries_ran(run: Run, verdict: Verdict) -> Check:
    scenario = run.scenario
    broken = [
        f"{scenario.group.name(player)} ({scenario.roles[player]}) {why}"
        for player, why in verdict.broken.items()
    ]
    if not broken:
        return Check("adversaries", True, "every adversary took part")
    if scenario.allow_broken_adversaries:
        return Check("adversaries", True, f"as allowed: {listing(broken)}")
    advice = "an attack that never ran is not defeated (or give --allow-broken-adversaries)"
    return Check("adversaries", False, f"{listing(broken)}; {advice}")


def _agreement(name: str, reported: set[str | None], recomputed: set[str]) -> Check:
    if len(reported) > 1:
        return Check(name, False, f"honest peers report {len(reported)} different values")
    if (value := reported.pop()) is None or value not in recomputed:
        return Check(name, False, "what the peers report is not what the board gives")
    return Check(name, True, f"every honest peer has {value[:16]}")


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


def opinion_groups(run: Run) -> list[list[int]]:
    """As the board has them. A member that has reported nothing is in none."""
    return consensus(run.public.outlook(), []).groups


def _distrusted_and_isolated(run: Run) -> tuple[list[int], list[int]]:
    if run.scenario.paper:
        return [], []
    votes, judges = run.scenario.count_distrust({p: o.distrusted for p, o in run.outcomes.items()})
    isolated = set(range(len(run.peers)))
    for group in opinion_groups(run):
        honest = [member for member in group if member not in run.scenario.roles]
        isolated -= {member for member in group if honest not in ([], [member])}
    return np.flatnonzero(2 * votes > judges).tolist(), sorted(isolated)
