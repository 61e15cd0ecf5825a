"""Options of `lightbin experiment`."""

from argparse import ArgumentTypeError
from contextlib import suppress
from pathlib import Path

from lightbin.cli.options.values import Commands, at_least


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("experiment", help="measure a part of the protocol")
    experiments = parser.add_subparsers(metavar="NAME", required=True)
    election = experiments.add_parser("election", help="the chance of an honest leader")
    add = election.add_argument
    add("--peers", type=at_least(2), metavar="N", help="one case instead of the usual four")
    add("--dishonest", type=at_least(0), metavar="D", help="default: as many as are tolerated")
    add("--trials", type=at_least(1), default=4000, metavar="T", help="default: 4000")
    add("--seed", type=at_least(0), default=0, metavar="S", help="default: 0")
    election.set_defaults(command=("election_experiment", "election"))

    scoring = experiments.add_parser("scoring", help="errors, with and without liars")
    add = scoring.add_argument
    tables = ["accuracy", "attacks", "shares", "reputation", "search"]
    add("--only", choices=tables, action="append", help="repeatable (default: all but search)")
    add("--data", type=Path, metavar="FOLDER", help="real tables to include: see the docs")
    add("--seeds", type=at_least(1), default=5, metavar="N", help="runs of each case (default: 5)")
    add("--jobs", type=at_least(1), metavar="J", help="processes (default: one a core)")
    add("--out", type=Path, default=Path("lightbin-scoring"), metavar="DIR", help="for results")
    scoring.set_defaults(command=("scoring_experiment", "scoring"))

    _add_file_sharing(experiments)


def _add_file_sharing(experiments: Commands) -> None:
    parser = experiments.add_parser("file-sharing", help="what a hybrid's alpha buys in downloads")
    parser.set_defaults(command=("file_sharing_experiment", "file_sharing"))
    add = parser.add_argument
    topologies, rules = ["preferential", "uniform"], ["greedy", "weighted"]
    add("--topology", nargs="+", choices=topologies, default=topologies, help="default: both")
    add("--rule", nargs="+", choices=rules, default=rules, help="default: both")
    shares, tenths = [0.05, 0.1, 0.2, 0.4], [n / 10 for n in range(11)]
    add("--malicious", nargs="+", type=_share, default=shares, metavar="SHARE", help="0.05 to 0.4")
    add(
        "--alphas",
        nargs="+",
        type=_share,
        default=tenths,
        metavar="A",
        help="default: 0, 0.1 ... 1",
    )
    parts = ["hitting-time", "shortest-path"]
    add("--mechanisms", nargs=2, default=parts, metavar="NAME", help=f"default: {' '.join(parts)}")
    add("--quiescence", action="store_true", help="count only the steps after views settle")
    add("--tune", type=_share, metavar="EPSILON", help="pick the best alpha within this bound")
    add("--bound", choices=["rank", "value"], default="rank", help="what it bounds (default: rank)")
    add("--agents", type=at_least(1), default=50, metavar="N", help="default: 50")
    add("--steps", type=at_least(1), metavar="T", help="default: 100, or 50 after quiescence")
    add(
        "--trials",
        type=at_least(2),
        default=10,
        metavar="N",
        help="runs of each case (default: 10)",
    )
    add("--seed", type=at_least(0), default=0, metavar="S", help="the first run's (default: 0)")
    add("--jobs", type=at_least(1), metavar="J", help="processes (default: one a core)")
    add(
        "--out", type=Path, default=Path("lightbin-file-sharing"), metavar="DIR", help="for results"
    )


def _share(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise ArgumentTypeError(f"needs a number from 0 to 1, not {text!r}")
