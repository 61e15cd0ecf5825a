"""Options of the commands that read a trust graph."""

from argparse import ArgumentParser
from pathlib import Path

from lightbin.cli.options.tables import add_edge_options, add_table_options
from lightbin.cli.options.values import Commands, at_least

_MECHANISMS = (
    "pagerank, global-pagerank, eigentrust, hitting-time, global-hitting-time, max-flow, "
    "shortest-path, distrust, hybrid, or such as 'hybrid(pagerank, max-flow, alpha=0.3)'"
)


def add_commands(commands: Commands) -> None:
    reputation = commands.add_parser("reputation", help="score a trust graph in one peer's eyes")
    add = reputation.add_argument
    add("--mechanism", default="hybrid", metavar="NAME", help=f"{_MECHANISMS} (default: hybrid)")
    add("--explain", metavar="ID", help="show the paths that carry this peer's score")
    _add_top_option(reputation)
    _add_graph_options(reputation)
    reputation.set_defaults(command=("reputation", "reputation"))

    audit = commands.add_parser("audit", help="search for an attacker's best manipulation")
    add = audit.add_argument
    add("--attacker", required=True, metavar="ID", help="the peer who manipulates")
    add("--mechanism", action="append", metavar="NAME", help="repeatable (default: each in turn)")
    add(
        "--sybils", type=at_least(0), default=20, metavar="N", help="the most it adds (default: 20)"
    )
    _add_graph_options(audit)
    audit.set_defaults(command=("reputation", "audit"))

    recommend = commands.add_parser("recommend", help="rank objects by trusted peers' votes")
    add = recommend.add_argument
    add("--mechanism", default="hitting-time", metavar="NAME", help="default: hitting-time")
    _add_top_option(recommend)
    _add_graph_options(recommend)
    add("votes", type=Path, metavar="VOTES", help="a table of opinions")
    add_table_options(recommend, text=False)
    recommend.set_defaults(command=("reputation", "recommend"))


def _add_top_option(parser: ArgumentParser) -> None:
    help_text = "the first N rows (default: 20 on a terminal, else all; 5 paths)"
    parser.add_argument("--top", type=at_least(1), metavar="N", help=help_text)


def _add_graph_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("edges", type=Path, metavar="EDGES", help="a table of edges, or a graph file")
    add("--from", dest="viewer", required=True, metavar="ID", help="whose view to take")
    add("--restart", type=float, default=0.15, metavar="P", help="a walk's chance (default: 0.15)")
    add(
        "--alpha",
        type=float,
        default=0.5,
        metavar="A",
        help="a hybrid's first share (default: 0.5)",
    )
    add(
        "--pretrusted",
        nargs="+",
        default=[],
        metavar="ID",
        help="for eigentrust, global-hitting-time",
    )
    add("--walks", type=at_least(0), metavar="N", help="sample N; 0 is exact (default: by size)")
    add("--seed", type=at_least(0), default=0, metavar="S", help="for those walks (default: 0)")
    add_edge_options(parser)
