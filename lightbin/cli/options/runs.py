"""Options of the commands that run a group or check a run."""

import argparse
from pathlib import Path
from typing import Any

from lightbin.cli.options.tables import add_table_options
from lightbin.cli.options.values import Commands, at_least


def add_commands(commands: Commands) -> None:
    demo = commands.add_parser("demo", help="watch 16 real peers outwit 2 hijackers")
    _add_run_options(demo, out="lightbin-demo")
    _add_transport_option(demo)
    demo.set_defaults(command=("runs", "demo"))

    testnet = commands.add_parser("testnet", help="run one process a peer, on loopback")
    run = testnet.add_subparsers(metavar="COMMAND", required=True).add_parser(
        "run", help="start the peers, watch them and check the result"
    )
    _add_scenario_options(run, out="lightbin-run")
    _add_transport_option(run)
    run.set_defaults(command=("runs", "testnet"))

    sim = commands.add_parser("sim", help="run the same protocol in one process, on an ideal board")
    _add_scenario_options(sim, out="lightbin-run")
    sim.set_defaults(command=("runs", "sim"))

    sweep = commands.add_parser("sweep", help="run a grid of scenarios and seeds")
    _add_sweep_options(sweep)
    _add_scenario_options(sweep, out="lightbin-sweep")
    _add_transport_option(sweep)
    sweep.set_defaults(command=("sweep", "sweep"))

    adversaries = commands.add_parser("adversaries", help="list the built-in adversaries")
    adversaries.set_defaults(command=("adversaries", "adversaries"))

    board = commands.add_parser("board", help="list or export the posts of a run or a node")
    add = board.add_argument
    add("folder", type=Path, metavar="DIR", help="a run's results, or a node's home")
    add("--player", metavar="NAME", help="only this author's")
    add("--epoch", type=at_least(0), metavar="E", help="only those of this epoch")
    add("--round", type=at_least(0), metavar="R", help="only those made for this round")
    add("--format", choices=["text", "csv", "json"], default="text", help="json: a post a line")
    board.set_defaults(command=("board", "board"))

    verify = commands.add_parser("verify", help="re-check a run's board from its bytes alone")
    verify.add_argument("folder", type=Path, metavar="DIR", help="a run's results, or a home")
    verify.set_defaults(command=("verify", "verify"))

    fuzz = commands.add_parser("fuzz", help="search fault schedules in the network simulator")
    add = fuzz.add_argument
    add("--runs", type=at_least(1), default=200, metavar="N", help="schedules (default: 200)")
    add("--seed", type=at_least(0), metavar="S", help="the first seed (default: a new one)")
    add("--jobs", type=at_least(1), metavar="J", help="processes (default: one a core)")
    add("--trace", action="store_true", help="print what each host does")
    fuzz.set_defaults(command=("fuzz", "fuzz"))


def _add_sweep_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the grid").add_argument
    add("--vary", **_SETTINGS, metavar="KEY=A,B,C", help="a key of the scenario; repeatable")
    add("--seeds", type=at_least(1), default=5, metavar="N", help="runs of each case (default: 5)")
    add("--driver", choices=["sim", "testnet"], help="default: sim, where it can run every case")
    add("--jobs", type=at_least(1), metavar="J", help="processes (default: one a core, for sim)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def _add_scenario_options(parser: argparse.ArgumentParser, out: str) -> None:
    add = parser.add_argument
    add("scenario", type=Path, nargs="?", metavar="SCENARIO.toml", help="options override it")
    add("--set", **_SETTINGS, metavar="KEY=VALUE", help="any key of a scenario; repeatable")
    add("--data", type=Path, metavar="FILE", help="true opinions, a row a player")
    add_table_options(parser)
    add("--peers", type=at_least(1), metavar="N", help="the first N players (default: all, or 16)")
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
        help="the last COUNT players play one of `lightbin adversaries`; repeatable",
    )
    add(
        "--allow-broken-adversaries",
        action="store_true",
        default=None,
        help="do not fail the run if one crashes or never takes part",
    )
    add("--tolerate", type=at_least(0), metavar="F", help="have 3F + 1 sealers (default: all seal)")
    add("--strategy", choices=["adaptive", "paper"], help="how to score (default: adaptive)")
    add("--mechanism", metavar="NAME", help="as for `reputation` (default: hybrid)")
    _add_run_options(parser, out)
    add = parser.add_argument_group("generated opinions, without --data").add_argument
    add("--objects", type=at_least(1), metavar="M", help="how many objects (default: 1000)")
    add("--clusters", type=at_least(1), metavar="C", help="how many tastes (default: 2)")
    add("--flips", type=at_least(0), metavar="D", help="a peer's own deviations (default: 8)")
    add = parser.add_argument_group("with --strategy paper").add_argument
    add("--constants", choices=["scaled", "printed"], help="which set (default: scaled)")
    add("--constant", **_SETTINGS, metavar="NAME=VALUE", help="such as b=2")


def _add_run_options(parser: argparse.ArgumentParser, out: str) -> None:
    add = parser.add_argument
    add("--seed", type=at_least(0), metavar="S", help="fix all randomness (default: a new seed)")
    add("--out", type=Path, default=Path(out), metavar="DIR", help=f"for results (default: {out})")


def _add_transport_option(parser: argparse.ArgumentParser) -> None:
    help_text = "how peers link (default: libp2p where installed)"
    parser.add_argument("--transport", choices=["libp2p", "tls"], help=help_text)


def _budgets(text: str) -> list[int]:
    return list(map(at_least(1), text.split("/")))


def _adversary(text: str) -> tuple[str, int]:
    name, _, count = text.rpartition(":")
    if not (name and count.isdecimal()):
        raise argparse.ArgumentTypeError(f"needs NAME:COUNT, such as hijack:2, not {text!r}")
    return name, int(count)


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise argparse.ArgumentTypeError(f"needs a name, then = and a value, not {text!r}")
    return key.strip(), value


_SETTINGS: dict[str, Any] = {"type": _setting, "action": "append", "default": []}
