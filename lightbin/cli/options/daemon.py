"""Options of the commands that run a node, feed it, and read its scores."""

from pathlib import Path

from lightbin.cli.options.groups import (
    add_change,
    add_command,
    add_family,
    add_object_file,
    add_reading,
    duration,
)
from lightbin.cli.options.tables import add_table_options
from lightbin.cli.options.values import Commands, at_least

_OPINION = "yes, no, pass or a rating"


def add_commands(commands: Commands) -> None:
    _add_run(add_family(commands, "node", "run this peer"))
    add = add_command(commands, "status", "status.status", "show this peer's health").add_argument
    add("--json", action="store_true", help="print what the HTTP API would")
    add_command(commands, "page", "status.page", "print a private link to the daemon's page")

    add = add_reading(commands, "scores", "scores.scores", "show your predictions").add_argument
    add("--order", choices=("best", "worst", "doubtful", "oldest"), default="best")
    add("--search", default="", metavar="TEXT", help="only names that hold it")
    add("--top", type=at_least(1), metavar="N", help="default: 20 on a terminal, else all")
    add = add_reading(commands, "explain", "scores.explain", "show a score's reasons").add_argument
    add("object", metavar="OBJECT")

    _add_objects(add_family(commands, "objects", "add, retire and list the group's objects"))
    _add_opinions(commands)

    add = add_change(commands, "trust", "members.trust", "report a member's deed").add_argument
    add("name", metavar="NAME")
    add("amount", type=float, nargs="?", default=1, metavar="AMOUNT", help="below 0 for a bad one")
    add("--graph", default="trust", metavar="NAME", help="default: trust")
    for name, leaning, help_text in (
        ("pin", "pinned", "believe a member's reports, whatever they are"),
        ("mute", "muted", "ignore a member's reports"),
        ("reset", None, "undo pin or mute"),
    ):
        parser = add_command(commands, name, "members.lean", help_text)
        parser.add_argument("name", metavar="NAME")
        parser.set_defaults(leaning=leaning)


def _add_run(node: Commands) -> None:
    run = add_command(node, "run", "daemon.run", "gossip, seal and score until stopped")
    source = run.add_argument_group("who probes; with none, the node only gossips and seals")
    add = source.add_mutually_exclusive_group().add_argument
    add("--command", dest="program", metavar="CMD", help="given each name on standard input")
    add("--table", type=Path, metavar="FILE", help="a row of a table of opinions")
    add("--ask", action="store_true", help="a person, on the page or with `lightbin answer`")
    add = run.add_argument
    add("--budget", type=at_least(1), default=100, metavar="K", help="probes a run (default: 100)")
    add("--exit-status", action="store_true", help="CMD answers by 0 for yes and 1 for no")
    add("--probe-timeout", type=duration, default="1m", metavar="TIME", help="default: 1m")
    add("--jobs", type=at_least(1), default=1, metavar="N", help="CMDs at once (default: 1)")
    add("--http", default="127.0.0.1:0", metavar="HOST:PORT", help="default: loopback, any port")
    add("--no-token", action="store_true", help="let any user of this machine call the API")
    add("--player", metavar="NAME", help="the table's row (default: your name, or the only one)")
    add_table_options(run)


def _add_objects(objects: Commands) -> None:
    adding = add_change(objects, "add", "objects.add", "add objects, for the next run to score")
    adding.add_argument("--again", action="store_true", help="score anew those that it has")
    for parser in (adding, add_change(objects, "retire", "objects.retire", "take objects out")):
        parser.add_argument("names", nargs="*", metavar="OBJECT")
        add_object_file(parser, "--file")
    add_reading(objects, "list", "objects.list_objects", "list the objects, oldest first")


def _add_opinions(commands: Commands) -> None:
    add_reading(commands, "questions", "opinions.questions", "list the probes that wait for you")
    help_text = "answer one waiting probe, or else each in turn"
    add = add_command(commands, "answer", "opinions.answer", help_text).add_argument
    add("object", nargs="?", metavar="OBJECT")
    add("opinion", nargs="?", metavar="OPINION", help=_OPINION)

    opinions = add_family(commands, "opinions", "record opinions that you hold, at no probe's cost")
    add = add_command(opinions, "set", "opinions.set_one", "record or change one").add_argument
    add("object", metavar="OBJECT")
    add("opinion", metavar="OPINION", help=_OPINION)
    load = add_command(opinions, "load", "opinions.load", "record a row of a table")
    load.add_argument("table", type=Path, metavar="FILE")
    load.add_argument("--player", metavar="NAME", help="default: your name, or the only row")
    add_table_options(load)
