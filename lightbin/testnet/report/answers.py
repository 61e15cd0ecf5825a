"""The first screen, in plain words: what failed, who lied, whether it worked, who was worst off."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lightbin.testnet.adversaries.catalogue import FAMILIES
from lightbin.testnet.results.checker import Verdict
from lightbin.testnet.results.harm import Harm
from lightbin.testnet.results.run import Run
from lightbin.wording import counted, listing

_MOST_NAMED = 3
_LONGEST_COMPLAINT = 160
# Shares of predictions that go wrong beyond the usual.
_SLIGHT_HARM, _GRAVE_HARM = 0.01, 0.1
_NOTABLE_SHIFT = 0.05

_YES, _NO = "Yes.", "No sign of it."
_CHANCE, _ALL_PROBED = "No more than chance could explain.", "Not on any prediction."
_FAILURES = {
    "finished": "Did not finish",
    "budget": "Too many probes",
    "adversaries": "An attack did not run",
    "board hash": "No agreement on the board",
    "seed": "No agreement on the seed",
    "signatures": "The board does not verify",
    "one history": "Two histories",
    "blame": "An honest peer was blamed",
    "processes": "Peers shared a process",
    "faults": "A fault never struck",
    "mean error": "Too many errors on average",
    "max error": "Too many errors for one peer",
    "exposed": "Not exposed",
    "lost trust": "Still trusted",
    "no late posts": "Late posts",
}
_YOUR_OWN = {
    "pipe": "passes its posts through your program.",
    "exec": "is your program, from its links to its posts.",
    "python": "does as your class says.",
}


class Headline(NamedTuple):
    gist: str
    detail: str = ""
    is_bad: bool = False


@dataclass(frozen=True)
class Gang:
    """Those who play one adversary."""

    role: str
    players: list[int]
    method: str
    lies: int


def headline(run: Run, verdict: Verdict, effect: Headline) -> str:
    if run.failure:
        return "The run did not finish"
    if failures := len(verdict.failures):
        return "A check failed" if failures == 1 else f"{failures} checks failed"
    if verdict.broken:
        return "All checks hold, but an attack did not run"
    return "All checks hold" + ", but the attack worked" * (effect.gist == _YES)


def failures(verdict: Verdict) -> Iterator[Headline]:
    """An attack that did not run is among them even where that is allowed."""
    for check in verdict.checks:
        if not check.ok or (check.name == "adversaries" and verdict.broken):
            yield Headline(_FAILURES.get(check.name, check.name), check.detail, not check.ok)


def last_words(run: Run, verdict: Verdict) -> dict[str, list[int]]:
    """The last line that broken adversaries wrote to standard error, and who wrote it."""
    writers = defaultdict(list)
    for player in verdict.broken:
        if lines := run.peers[player].conduct.error_output.strip().splitlines():
            cut = "…" * (len(lines[-1]) > _LONGEST_COMPLAINT)
            writers[lines[-1][:_LONGEST_COMPLAINT] + cut].append(player)
    return writers


def few(run: Run, players: Sequence[int]) -> str:
    if len(players) <= _MOST_NAMED + 1:
        return listing(run.scenario.names(players))
    rest = len(players) - _MOST_NAMED
    return f"{', '.join(run.scenario.names(players[:_MOST_NAMED]))} and {rest:,} more"


def gangs(run: Run, harm: Harm) -> list[Gang]:
    """The largest first."""
    by_role = defaultdict(list)
    for player, role in run.scenario.roles.items():
        by_role[role].append(player)
    return [
        Gang(role, players, _method(run, players), sum(harm.lies[p] for p in players))
        for role, players in sorted(by_role.items(), key=lambda item: -len(item[1]))
    ]


def _method(run: Run, players: list[int]) -> str:
    scenario, subject = run.scenario, "Each" if players[1:] else "It"
    name = scenario.roles[players[0]].partition("=")[0]
    method = _YOUR_OWN.get(name) or _described(name)
    if scenario.row(players[0]) is not scenario.plot.centre:
        return f"{subject} {method}"
    victims = few(run, scenario.plot.victims.tolist())
    return f"{subject} pretends to share the taste of its victims ({victims}), and {method}"


def _described(name: str) -> str:
    """As `lightbin adversaries` has it, with any other adversary that it refers to."""
    kinds = {key: kind for family in FAMILIES.values() for key, kind in family.items()}
    line = (kinds[name].__doc__ or "").partition("\n")[0]
    others = [other for other in re.findall(r"`(.+?)`", line) if other in kinds]
    line = re.sub(r"^Is `", "Plays `", line).replace("`", '"')
    asides = (f' One that plays "{other}" {_described(other)}' for other in others)
    return line[:1].lower() + line[1:] + "".join(asides)


def whether_it_worked(run: Run, verdict: Verdict, harm: Harm) -> Headline:
    if not verdict.accuracy:
        return Headline("This run cannot tell.", "No honest peer made its predictions.")
    if len(verdict.broken) == len(run.scenario.roles):
        return Headline("This run cannot tell.", "No attack ran to its end.")
    gist, detail, is_bad = _effect(run, verdict, harm)
    if (shift := harm.shares.excess or 0) >= _NOTABLE_SHIFT:
        part = len(run.scenario.roles) / run.scenario.peers
        detail += f" The group's result on those objects is {100 * shift:.0f} points further off,"
        detail += f" where attackers are {part:.0%} of the members."
        gist = "Only on the group's result." if gist in (_NO, _CHANCE, _ALL_PROBED) else gist
    return Headline(gist, " ".join([detail, *_side_effects(run, verdict, harm)]), is_bad)


def _effect(run: Run, verdict: Verdict, harm: Harm) -> Headline:
    assert verdict.accuracy
    if not any(harm.lies.values()):
        gist = "No check shows it." if verdict.ok else "Perhaps: see what failed."
        but = " What they claimed in vectors is not counted." * bool(run.scenario.paper)
        return Headline(gist, f"No false report stands on the board.{but}")
    attacked, spared, excess = harm.predictions
    if not attacked.size:
        return Headline(_ALL_PROBED, "Their victims probed all that they lied about.")
    detail = f"Where they lied, {attacked.mean:.1%} of {counted(attacked.size, 'prediction')}"
    detail += " went wrong" + f"; elsewhere, {spared.mean:.1%}" * bool(spared.size) + "."
    if (excess or 0) >= _GRAVE_HARM:
        return Headline(_YES, detail, True)
    # An attack on one peer is lost in the mean of its cluster.
    worst, rate = verdict.accuracy.worst_off, verdict.accuracy.lightbin.rates.max()
    if worst in harm.targets and rate >= max(attacked.mean, spared.mean) + _GRAVE_HARM:
        return Headline(f"Perhaps on {run.scenario.group.name(worst)}.", detail, True)
    if excess is None:
        gist = "At most a little." if attacked.mean < _GRAVE_HARM else "This run cannot tell."
        return Headline(gist, f"{detail} They lied about too much to leave a fair comparison.")
    if excess >= _SLIGHT_HARM:
        return Headline("A little.", detail)
    is_plain = attacked.mean < spared.mean + _SLIGHT_HARM
    return Headline(_NO if is_plain else _CHANCE, detail)


def _side_effects(run: Run, verdict: Verdict, harm: Harm) -> Iterator[str]:
    liars = run.scenario.roles.keys()
    caught = len(liars & set(verdict.lost_trust))
    if (caught or any(harm.lies.values())) and not run.scenario.paper:
        yield f"The honest came to distrust {caught} of {counted(len(liars), 'attacker')}."
    if wronged := [member for member in verdict.lost_trust if member not in liars]:
        yield f"Among the honest, {few(run, wronged)} lost trust."
    if exposed := sorted(liars & set(verdict.exposed)):
        yield f"{few(run, exposed)} signed two versions of a post, and the board proves it."
    leaders = run.public.first_agenda.randomness.election.leaders
    if leaders and liars >= set(leaders):
        yield "Adversaries won every seat in the first election."


def worst_off(run: Run, verdict: Verdict) -> Headline:
    if not (accuracy := verdict.accuracy):
        return Headline("This run cannot tell.", "No honest peer made its predictions.")
    errors, row = accuracy.lightbin, list(run.outcomes).index(accuracy.worst_off)
    wrong, known = int(errors.wrong[row]), int(errors.known[row])
    uncounted = ""
    if unfinished := [player for player in run.scenario.honest if not run.peers[player].outcome]:
        uncounted = f" Not counted: {few(run, unfinished)}, who did not finish."
    if not wrong:
        return Headline("Nobody got an object wrong.", uncounted)
    alone = int(accuracy.alone.wrong[row])
    gist = f"{run.scenario.group.name(accuracy.worst_off)},"
    detail = (
        f"wrong on {wrong:,} of {counted(known, 'object')} ({wrong / known:.1%}). The honest "
        f"average is {errors.rates.mean():.1%}. With no help, it would be wrong on {alone:,}."
    )
    return Headline(gist, detail + uncounted, wrong > alone)
