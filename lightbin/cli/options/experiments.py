"""Options of `lightbin experiment`."""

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
