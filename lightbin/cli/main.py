"""Options and exit statuses. Commands are imported only when run, so that `--help` is instant."""

import argparse
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from lightbin.cli.terminal import EXIT_BAD_INPUT, EXIT_CHECK_FAILED, EXIT_INTERRUPTED, complain
from lightbin.errors import InputError, LightbinError
from lightbin.testnet.workers import use_one_thread

_LARGEST_NUMBER = 2**63 - 1


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print("lightbin", import_module("importlib.metadata").version("lightbin"))
        parser.exit()


def main(arguments: Sequence[str] | None = None) -> int:
    use_one_thread()
    try:
        options = _parser().parse_args(arguments)
        module, function = options.command
        status: int = getattr(import_module(f"{__package__}.{module}"), function)(options)
    except InputError as error:
        complain(str(error))
        return EXIT_BAD_INPUT
    except LightbinError as error:
        complain(str(error))
        return EXIT_CHECK_FAILED
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        complain("interrupted")
        return EXIT_INTERRUPTED
    return status


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="lightbin", description="Collaborative scoring among peers who may lie.")
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    demo = commands.add_parser("demo", help="watch 16 real peers outwit 2 hijackers")
    _add_run_options(demo, out="lightbin-demo")
    _add_transport_option(demo)
    demo.set_defaults(command=("runs", "demo"))

    testnet = commands.add_parser("testnet", help="run one process a peer, on loopback")
    run = testnet.add_subparsers(metavar="COMMAND", required=True).add_parser(
        "run", help="start the peers, watch them and check the result"
    )
    _add_scenario_options(run)
    _add_transport_option(run)
    run.set_defaults(command=("runs", "testnet"))

    sim = commands.add_parser("sim", help="run the same protocol in one process, on an ideal board")
    _add_scenario_options(sim)
    sim.set_defaults(command=("runs", "sim"))

    verify = commands.add_parser("verify", help="re-check a run's board from its bytes alone")
    verify.add_argument("folder", type=Path, metavar="DIR", help="a folder with a board.db")
    verify.set_defaults(command=("verify", "verify"))

    fuzz = commands.add_parser("fuzz", help="search fault schedules in the network simulator")
    add = fuzz.add_argument
    add("--runs", type=_at_least(1), default=200, metavar="N", help="schedules (default: 200)")
    add("--seed", type=_at_least(0), metavar="S", help="the first seed (default: a new one)")
    add("--jobs", type=_at_least(1), metavar="J", help="processes (default: one a core)")
    add("--trace", action="store_true", help="print what each host does")
    fuzz.set_defaults(command=("fuzz", "fuzz"))

    _add_experiments(commands.add_parser("experiment", help="measure a part of the protocol"))
    return parser


def _add_experiments(parser: argparse.ArgumentParser) -> None:
    experiments = parser.add_subparsers(metavar="NAME", required=True)
    election = experiments.add_parser("election", help="the chance of an honest leader")
    add = election.add_argument
    add("--peers", type=_at_least(2), metavar="N", help="one case instead of the usual four")
    add("--dishonest", type=_at_least(0), metavar="D", help="default: as many as are tolerated")
    add("--trials", type=_at_least(1), default=4000, metavar="T", help="default: 4000")
    add("--seed", type=_at_least(0), default=0, metavar="S", help="default: 0")
    election.set_defaults(command=("election_experiment", "election"))

    scoring = experiments.add_parser("scoring", help="errors, with and without liars")
    add = scoring.add_argument
    tables = ["accuracy", "attacks", "shares", "reputation", "search"]
    add("--only", choices=tables, action="append", help="repeatable (default: all but search)")
    add("--data", type=Path, metavar="FOLDER", help="real tables to include: see the docs")
    add("--seeds", type=_at_least(1), default=5, metavar="N", help="runs of each case (default: 5)")
    add("--jobs", type=_at_least(1), metavar="J", help="processes (default: one a core)")
    add("--out", type=Path, default=Path("lightbin-scoring"), metavar="DIR", help="for results")
    scoring.set_defaults(command=("scoring_experiment", "scoring"))


def _add_scenario_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", type=Path, metavar="FILE", help="true opinions, a row a player")
    add("--scale", type=float, nargs=2, metavar=("LOW", "HIGH"), help="the data are ratings")
    add("--peers", type=_at_least(1), metavar="N", help="the first N players (default: all, or 16)")
    add(
        "--budget",
        type=_budgets,
        metavar="K",
        help="most probes a peer (default: objects / 4); players take K1/K2/... in turn",
    )
    add(
        "--byzantine",
        type=_adversary,
        action="append",
        default=[],
        metavar="NAME:COUNT",
        help="make the last COUNT players silent, random, hijack or the like; repeatable",
    )
    add(
        "--tolerate", type=_at_least(0), metavar="F", help="have 3F + 1 sealers (default: all seal)"
    )
    add("--strategy", choices=["adaptive", "paper"], default="adaptive", help="how to score")
    add("--mechanism", metavar="NAME", help="hybrid (default), hitting-time or shortest-path")
    _add_run_options(parser, out="lightbin-run")
    add = parser.add_argument_group("generated opinions, without --data").add_argument
    add("--objects", type=_at_least(1), metavar="M", help="how many objects (default: 1000)")
    add("--clusters", type=_at_least(1), metavar="C", help="how many tastes (default: 2)")
    add("--flips", type=_at_least(0), metavar="D", help="a peer's own deviations (default: 8)")
    add = parser.add_argument_group("with --strategy paper").add_argument
    add("--constants", choices=["scaled", "printed"], help="which set (default: scaled)")
    add("--constant", action="append", default=[], metavar="NAME=VALUE", help="such as b=2")


def _add_run_options(parser: argparse.ArgumentParser, out: str) -> None:
    add = parser.add_argument
    add("--seed", type=_at_least(0), metavar="S", help="fix all randomness (default: a new seed)")
    add("--out", type=Path, default=Path(out), metavar="DIR", help=f"for results (default: {out})")


def _add_transport_option(parser: argparse.ArgumentParser) -> None:
    help_text = "how peers link (default: libp2p where installed)"
    parser.add_argument("--transport", choices=["libp2p", "tls"], help=help_text)


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= _LARGEST_NUMBER:
            raise argparse.ArgumentTypeError(f"needs a whole number from {least} up, not {text!r}")
        return int(text)

    return whole_number


def _budgets(text: str) -> list[int]:
    return list(map(_at_least(1), text.split("/")))


def _adversary(text: str) -> tuple[str, int]:
    name, _, count = text.rpartition(":")
    if not (name and count.isdecimal()):
        raise argparse.ArgumentTypeError(f"needs NAME:COUNT, such as hijack:2, not {text!r}")
    return name, int(count)
