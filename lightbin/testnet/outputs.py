"""A run's results as files for programs, and as a few lines for people."""

import json
import re
from dataclasses import asdict
from pathlib import Path

from lightbin.testnet.checker import Errors, Verdict
from lightbin.testnet.run import Run
from lightbin.testnet.wording import listing

SUMMARY_FORMAT = 1
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![0-9.]+$)")


def write_predictions(run: Run, path: Path) -> None:
    table = run.scenario.table
    objects = [_csv_cell(name) for name in table.objects]
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(f"player,object,value,probability,probed{',rating' if table.scale else ''}\n")
        for player in run.scenario.honest:
            if outcome := run.peers[player].outcome:
                row = _csv_cell(table.players[player]).replace("%", "%%") + ",%s,%d,%.6f,%d"
                columns = [outcome.likes, outcome.probabilities, outcome.probed]
                if table.scale and outcome.grades is not None:
                    row, columns = row + ",%.5g", [*columns, table.scale.ratings(outcome.grades)]
                rows = zip(objects, *(column.tolist() for column in columns), strict=True)
                file.write("\n".join(map(row.__mod__, rows)) + "\n")


def _csv_cell(name: str) -> str:
    """Quoted once for its many rows. A leading apostrophe keeps a spreadsheet from running it."""
    text = f"'{name}" if _FORMULA.match(name) else name
    return '"{}"'.format(text.replace('"', '""')) if re.search(r'[,;"\t\r\n]', text) else text


def write_summary(run: Run, verdict: Verdict, path: Path) -> None:
    scenario, accuracy, public = run.scenario, verdict.accuracy, run.public
    name = scenario.group.name
    summary = {
        "format": SUMMARY_FORMAT,
        "ok": verdict.ok,
        "driver": run.driver,
        "run_seed": scenario.seed,
        "strategy": "paper" if scenario.paper else "adaptive",
        "seconds": round(run.seconds, 2),
        "rounds": public.round if public else 0,
        "mean_error": accuracy and accuracy.lightbin.rates.mean(),
        "max_error": accuracy and accuracy.lightbin.rates.max(),
        "mean_error_plain_majority": accuracy
        and accuracy.plain_majority
        and accuracy.plain_majority.rates.mean(),
        "mean_error_alone": accuracy and accuracy.alone.rates.mean(),
        "mean_absolute_error": accuracy and accuracy.rating_error,
        "guessing": _guessing(run),
        "leaders": [name(leader) for leader in public.election.leaders] if public else [],
        "lost_trust": [name(member) for member in verdict.lost_trust],
        "isolated": [name(member) for member in verdict.isolated],
        "checks": [asdict(check) for check in verdict.checks],
        "peers": [
            {
                "player": name(player),
                "honest": player not in scenario.roles,
                "adversary": scenario.roles.get(player),
                "budget": scenario.budget(player),
                "probes": record.probes,
                "pid": record.pid,
                "board_hash": record.board_hash,
                "seed": record.seed,
            }
            for player, record in enumerate(run.peers)
        ],
    }
    path.write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")


def findings(run: Run, verdict: Verdict) -> list[tuple[str, str]]:
    """Labelled lines on a run that reached its end."""
    scenario, accuracy = run.scenario, verdict.accuracy
    if not accuracy:
        return []
    probes = max(run.peers[player].probes for player in scenario.honest)
    agree = all(check.ok for check in verdict.checks if check.name in ("board hash", "seed"))
    boards = f"all {len(scenario.honest)} honest peers agree ({run.peers[0].board_hash:.16})"

    def with_roles(members: list[int]) -> str:
        roles = scenario.roles
        return listing([f"{scenario.group.name(m)} ({roles.get(m, 'honest')})" for m in members])

    trust = with_roles(verdict.lost_trust)
    if verdict.isolated:
        trust += f"; in no honest cluster: {with_roles(verdict.isolated)}"
    objects, budgets = len(scenario.table.objects), "/".join(map(str, scenario.budgets))
    lines = [
        ("Probes", f"at most {probes} a peer, of {objects} objects (budget {budgets})"),
        ("Errors", f"{_errors(accuracy.lightbin)} with lightbin"),
    ]
    if accuracy.plain_majority:
        lines.append(("", f"{_errors(accuracy.plain_majority)} with the cluster's plain majority"))
    lines.append(("", f"{_errors(accuracy.alone)} probing alone"))
    if accuracy.rating_error is not None:
        lines.append(("Ratings", f"off by {accuracy.rating_error:.3g} on average"))
    if guessing := _guessing(run):
        lines.append(
            ("Guessing", f"{listing(guessing)}: too few reports come from peers like them")
        )
    lines.append(("Boards", boards if agree else "the honest peers do NOT agree"))
    return lines if scenario.paper else [*lines, ("Lost trust", trust)]


def _guessing(run: Run) -> list[str]:
    outcomes = ((player, run.peers[player].outcome) for player in run.scenario.honest)
    return [
        run.scenario.group.name(p) for p, outcome in outcomes if outcome and outcome.is_guessing
    ]


def _errors(errors: Errors) -> str:
    return f"{errors.wrong.mean():.1f} wrong a peer ({errors.rates.mean():.1%})"
