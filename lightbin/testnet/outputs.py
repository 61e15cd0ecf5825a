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
        file.write("player,object,value,probability,probed\n")
        for player in run.scenario.honest:
            if outcome := run.peers[player].outcome:
                name = _csv_cell(table.players[player])
                columns = outcome.likes, outcome.probabilities, outcome.probed
                rows = zip(objects, *(column.tolist() for column in columns), strict=True)
                file.writelines(
                    f"{name},{o},{v:d},{p:.6f},{probed:d}\n" for o, v, p, probed in rows
                )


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
        "budget": scenario.budget,
        "seconds": round(run.seconds, 2),
        "rounds": public.round if public else 0,
        "mean_error": accuracy and accuracy.lightbin.rates.mean(),
        "max_error": accuracy and accuracy.lightbin.rates.max(),
        "mean_error_plain_majority": accuracy and accuracy.plain_majority.rates.mean(),
        "mean_error_alone": accuracy and accuracy.alone.rates.mean(),
        "leaders": [name(leader) for leader in public.election.leaders] if public else [],
        "lost_trust": [name(member) for member in verdict.lost_trust],
        "never_trusted": [name(member) for member in verdict.never_trusted],
        "checks": [asdict(check) for check in verdict.checks],
        "peers": [
            {
                "player": name(player),
                "honest": player not in scenario.roles,
                "adversary": scenario.roles.get(player),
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
    if verdict.never_trusted:
        trust += f"; never had any: {with_roles(verdict.never_trusted)}"
    objects = len(scenario.table.objects)
    return [
        ("Probes", f"at most {probes} a peer, of {objects} objects (budget {scenario.budget})"),
        ("Errors", f"{_errors(accuracy.lightbin)} with lightbin"),
        ("", f"{_errors(accuracy.plain_majority)} with the cluster's plain majority"),
        ("", f"{_errors(accuracy.alone)} probing alone"),
        ("Boards", boards if agree else "the honest peers do NOT agree"),
        ("Lost trust", trust),
    ]


def _errors(errors: Errors) -> str:
    return f"{errors.wrong.mean():.1f} wrong a peer ({errors.rates.mean():.1%})"
