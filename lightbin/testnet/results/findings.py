"""A run's results as a few labelled lines, for the terminal and the report."""

from collections import Counter
from collections.abc import Iterable, Iterator

from lightbin.testnet.results.accuracy import Accuracy, Errors
from lightbin.testnet.results.checker import Verdict, late_honest_posts
from lightbin.testnet.results.run import SIM, Run
from lightbin.testnet.results.stream import wait_quantile
from lightbin.wording import counted, in_bytes, listing

Finding = tuple[str, str]


def findings(run: Run, verdict: Verdict) -> Iterator[Finding]:
    scenario = run.scenario

    def with_roles(members: list[int]) -> str:
        roles = scenario.roles
        return listing([f"{scenario.group.name(m)} ({roles.get(m, 'honest')})" for m in members])

    if verdict.accuracy:
        yield from _on_accuracy(run, verdict.accuracy)
        agree = all(check.ok for check in verdict.checks if check.name in ("board hash", "seed"))
        boards = f"all {len(run.outcomes)} honest peers agree ({run.board_hash or '':.16})"
        yield "Boards", boards if agree else "the honest peers do NOT agree"
        if not scenario.paper:
            others = with_roles(
                apart := [m for m in verdict.isolated if m not in verdict.lost_trust]
            )
            also = f"; in no opinion group with an honest peer: {others}" * bool(apart)
            yield "Lost trust", with_roles(verdict.lost_trust) + also
    if verdict.broken:
        yield "Broken", f"{with_roles(list(verdict.broken))}, whose attack did not run to its end"
    if verdict.exposed:
        yield "Exposed", f"{with_roles(verdict.exposed)}, by proof of a fork"
    if late := late_honest_posts(run, verdict):
        names = scenario.names(p for p in scenario.honest if verdict.attendance[p].late_rounds)
        yield "Late", f"{counted(late, 'honest post')}, by {listing(names)}"
    if run.left_out:
        is_in_time = run.driver == SIM and run.left_out[-1].round <= run.sealed
        why = "an ideal board has no network" if is_in_time else "the run ended first"
        yield "Left out", f"{'; '.join(f.describe(scenario.table) for f in run.left_out)} ({why})"
    if run.driver != SIM:
        yield "Cost", f"{_cost(run, scenario.honest)} by the honest peers"
        if any(costs(run, scenario.roles).values()):
            yield "", f"{_cost(run, scenario.roles)} by the adversaries' nodes"


def costs(run: Run, players: Iterable[int]) -> dict[str, float]:
    records = [run.peers[player] for player in players]
    return {
        "cpu_s": round(sum(record.cpu_s for record in records), 2),
        "memory_bytes": sum(record.memory_bytes for record in records),
        "bytes_sent": sum(record.bytes_sent for record in records),
    }


def guessing(run: Run) -> list[str]:
    return run.scenario.names(p for p, outcome in run.outcomes.items() if outcome.is_guessing)


def refused(run: Run, verdict: Verdict, player: int) -> dict[str, int]:
    """By reason: what its own node would not post, honest boards turned away, or was void."""
    at_boards: Counter[str] = Counter()
    for honest in run.scenario.honest:
        # Many peers can refuse the same post, so the counts are not added up.
        refusals = run.peers[honest].refusals.items()
        at_boards |= Counter({why: count for (whose, why), count in refusals if whose == player})
    at_home = run.peers[player].conduct.refused
    return dict((at_home + at_boards + verdict.attendance[player].void).most_common())


def _on_accuracy(run: Run, accuracy: Accuracy) -> Iterator[Finding]:
    scenario = run.scenario
    probes = max(run.peers[player].probes for player in scenario.honest)
    objects, budgets = len(scenario.table.objects), "/".join(map(str, scenario.budgets))
    yield "Probes", f"at most {probes} a peer, of {objects} objects (budget {budgets})"
    yield "Errors", f"{_errors(accuracy.lightbin)} with lightbin"
    if accuracy.plain_majority:
        yield "", f"{_errors(accuracy.plain_majority)} with the cluster's plain majority"
    yield "", f"{_errors(accuracy.alone)} probing alone"
    worst = scenario.group.name(accuracy.worst_off)
    yield "Worst off", f"{worst}, with {accuracy.lightbin.rates.max():.1%} wrong"
    if stream := run.stream:
        median, longest = (
            f"{wait.round} rounds" if run.driver == SIM else f"{wait.seconds:.2f} s"
            for wait in (wait_quantile(stream.lots, 0.5), wait_quantile(stream.lots, 1))
        )
        yield "Waits", f"a median of {median} for a lot's verdicts, and at most {longest}"
    if accuracy.rating_error is not None:
        yield "Ratings", f"off by {accuracy.rating_error:.3g} on average"
    if names := guessing(run):
        yield "Guessing", f"{listing(names)}: too few reports come from peers like them"


def _cost(run: Run, players: Iterable[int]) -> str:
    cpu_s, memory, sent = costs(run, players).values()
    return f"{cpu_s:.1f} s of CPU, {in_bytes(memory)} of memory, {in_bytes(sent)} sent"


def _errors(errors: Errors) -> str:
    return f"{errors.wrong.mean():.1f} wrong a peer ({errors.rates.mean():.1%})"
