"""A run's results as files."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from lightbin.opinion_table import OpinionTable
from lightbin.spreadsheet import csv_cell, write_csv
from lightbin.testnet.report import render_report
from lightbin.testnet.results.accuracy import rates_by_player
from lightbin.testnet.results.checker import Verdict, late_honest_posts
from lightbin.testnet.results.findings import costs, guessing, refused
from lightbin.testnet.results.folder import (
    CONSENSUS_FILE,
    PREDICTIONS_FILE,
    REPORT_FILE,
    REPUTATION_FILE,
    SUMMARY_FILE,
)
from lightbin.testnet.results.run import SIM, Run
from lightbin.testnet.results.shares import Shares, shares_of
from lightbin.testnet.results.stream import wait_quantile
from lightbin.testnet.results.trends import periods_of

SUMMARY_FORMAT = 1


def write_results(run: Run, verdict: Verdict, folder: Path) -> None:
    write_predictions(run, folder / PREDICTIONS_FILE)
    write_consensus(run.scenario.table, shares := shares_of(run), folder / CONSENSUS_FILE)
    write_reputation(run, folder / REPUTATION_FILE)
    summary = json.dumps(summarize(run, verdict), indent=2)
    (folder / SUMMARY_FILE).write_text(summary + "\n", encoding="utf-8")
    (folder / REPORT_FILE).write_text(render_report(run, verdict, shares), encoding="utf-8")


def write_predictions(run: Run, path: Path) -> None:
    table = run.scenario.table
    objects = [csv_cell(name) for name in table.objects]
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(f"player,object,value,probability,probed{',rating' if table.scale else ''}\n")
        for player, outcome in run.outcomes.items():
            row = csv_cell(table.players[player]).replace("%", "%%") + ",%s,%d,%.6f,%d"
            columns = [outcome.likes, outcome.probabilities, outcome.probed]
            if table.scale and outcome.grades is not None:
                row, columns = row + ",%.5g", [*columns, table.scale.ratings(outcome.grades)]
            rows = zip(objects, *(column.tolist() for column in columns), strict=True)
            file.write("\n".join(map(row.__mod__, rows)) + "\n")


def write_consensus(table: OpinionTable, shares: Shares, path: Path) -> None:
    columns = [shares.share, shares.low, shares.high, shares.reported]
    columns += [table.scale.ratings(shares.grade)] if table.scale else []
    header = ["object", "share", "low", "high", "reported", *["rating"] * bool(table.scale)]
    cells = (column.round(6).tolist() for column in columns)
    write_csv(path, header, zip(table.objects, *cells, strict=False))


def write_reputation(run: Run, path: Path) -> None:
    """Scores of zero are left out: in a large group, they are nearly all."""
    names = run.scenario.table.players
    rows = (
        (names[player], names[peer], float(outcome.view[peer]))
        for player, outcome in run.outcomes.items()
        for peer in np.argsort(-outcome.view, kind="stable")[: np.count_nonzero(outcome.view)]
    )
    write_csv(path, ["player", "peer", "score"], rows)


def summarize(run: Run, verdict: Verdict) -> dict[str, Any]:
    scenario, accuracy, public = run.scenario, verdict.accuracy, run.public
    name, rates = scenario.group.name, rates_by_player(run, accuracy)
    return {
        "format": SUMMARY_FORMAT,
        "ok": verdict.ok,
        "driver": run.driver,
        "run_seed": scenario.seed,
        "strategy": "paper" if scenario.paper else "adaptive",
        "seconds": round(run.seconds, 2),
        "rounds": len(public.rounds),
        "mean_error": accuracy and accuracy.lightbin.rates.mean(),
        "max_error": accuracy and accuracy.lightbin.rates.max(),
        "worst_off": accuracy and name(accuracy.worst_off),
        "mean_error_plain_majority": accuracy
        and accuracy.plain_majority
        and accuracy.plain_majority.rates.mean(),
        "mean_error_alone": accuracy and accuracy.alone.rates.mean(),
        "mean_absolute_error": accuracy and accuracy.rating_error,
        "guessing": guessing(run),
        "leaders": scenario.names(public.first_agenda.randomness.election.leaders),
        "lost_trust": [name(member) for member in verdict.lost_trust],
        "isolated": [name(member) for member in verdict.isolated],
        "exposed": [name(member) for member in verdict.exposed],
        "late_honest_posts": late_honest_posts(run, verdict),
        **({} if run.driver == SIM else _of_processes(run)),
        **_of_stream(run),
        "faults": [
            {"what": fault.describe(scenario.table), "round": number, "at_s": round(at_s, 2)}
            for fault, number, at_s in run.applied_faults
        ],
        "faults_left_out": [fault.describe(scenario.table) for fault in run.left_out],
        "checks": [asdict(check) for check in verdict.checks],
        "peers": [_of_peer(run, verdict, p, rates.get(p)) for p in range(scenario.peers)],
    }


def _of_processes(run: Run) -> dict[str, float]:
    honest = {f"honest_{key}": cost for key, cost in costs(run, run.scenario.honest).items()}
    return {**costs(run, range(len(run.peers))), **honest, "slowest_pace": run.slowest_pace}


def _of_stream(run: Run) -> dict[str, Any]:
    if not run.stream:
        return {}
    wait = wait_quantile(run.stream.lots, 0.5)
    return {
        "arrive": run.scenario.lot_size,
        "median_wait_rounds": wait.round,
        "median_wait_s": round(wait.seconds, 3),
        "over_time": [period._asdict() for period in periods_of(run)],
    }


def _of_peer(run: Run, verdict: Verdict, player: int, error: float | None) -> dict[str, Any]:
    scenario, record, attendance = run.scenario, run.peers[player], verdict.attendance[player]
    facts: dict[str, Any] = {
        "player": scenario.group.name(player),
        "honest": player not in scenario.roles,
        "adversary": scenario.roles.get(player),
        "sealer": scenario.group.is_sealer(player),
        "budget": scenario.budget(player),
        "probes": record.probes,
        "error": error,
        "pid": record.pid,
        "board_hash": record.board_hash,
        "seed": record.seed,
        "late_rounds": attendance.late_rounds,
    }
    if run.driver != SIM:
        facts |= {"worker": record.worker, "cpu_s": round(record.cpu_s, 3)}
        facts |= {"memory_bytes": record.memory_bytes, "bytes_sent": record.bytes_sent}
    if player in scenario.roles:
        facts |= {
            "broken": verdict.broken.get(player),
            "exit_status": record.conduct.exit_status,
            "error_output": record.conduct.error_output,
            "accepted": attendance.accepted,
            "refused": refused(run, verdict, player),
        }
    return facts
