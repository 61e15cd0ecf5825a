"""How a file is laid out, where the file itself cannot say.

A column is given by its name in the header, or else by its number from 1.
"""

from argparse import ArgumentParser, Namespace
from typing import Any, TypeVar

from msgspec import Struct

Column = str | int
Code = str | int | float | bool


class _Layout(Struct, frozen=True, kw_only=True, rename="kebab", forbid_unknown_fields=True):
    """In TOML, its keys are the options' names."""

    separator: str | None = None


class TableLayout(_Layout, frozen=True, kw_only=True):
    long: bool = False
    player_column: Column | None = None
    object_column: Column | None = None
    value_column: Column | None = None
    first_object_column: Column | None = None
    ignore_columns: tuple[Column, ...] = ()
    keep_last: bool = False
    likes: tuple[Code, ...] = ()
    dislikes: tuple[Code, ...] = ()
    passes: tuple[Code, ...] = ()
    scale: tuple[float, float] | None = None


class EdgeLayout(_Layout, frozen=True, kw_only=True):
    source_column: Column | None = None
    target_column: Column | None = None
    weight_column: Column | None = None
    unweighted: bool = False
    undirected: bool = False


Layout = TypeVar("Layout", bound=_Layout)


def add_table_options(parser: ArgumentParser, *, separator: bool = True) -> None:
    """`separator` is false where the parser has that option already."""
    add = parser.add_argument_group("the table's layout; a COLUMN is a name or number").add_argument
    if separator:
        _add_separator(parser)
    add("--long", action="store_true", help="a row for each opinion: player, object, value")
    add("--player-column", metavar="COLUMN", help="default: `player`, or the first")
    add("--object-column", metavar="COLUMN", help="of a long table")
    add("--value-column", metavar="COLUMN", help="of a long table")
    add("--keep-last", action="store_true", help="in a long table, later opinions replace earlier")
    add("--first-object-column", metavar="COLUMN", help="of a wide table: skip those before it")
    add("--ignore-columns", nargs="+", metavar="COLUMN", help="of a wide table")
    add("--likes", nargs="+", metavar="CODE", help="default: 1, yes, true")
    add("--dislikes", nargs="+", metavar="CODE", help="default: 0, no, false")
    add(
        "--passes",
        nargs="+",
        metavar="CODE",
        help="no opinion, like an empty cell; '*' for all else",
    )
    add("--scale", type=float, nargs=2, metavar=("LOW", "HIGH"), help="the values are ratings")


def add_edge_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the edges' layout; a COLUMN is a name or number").add_argument
    _add_separator(parser)
    add("--source-column", metavar="COLUMN", help="who trusts (default: the first)")
    add("--target-column", metavar="COLUMN", help="who is trusted (default: the second)")
    add("--weight-column", metavar="COLUMN", help="how much (default: the third, if any)")
    add("--unweighted", action="store_true", help="every row is an edge of weight 1")
    add("--undirected", action="store_true", help="every row is an edge both ways")


def table_layout(options: Namespace) -> TableLayout:
    return _filled(TableLayout, options)


def edge_layout(options: Namespace) -> EdgeLayout:
    return _filled(EdgeLayout, options)


def _add_separator(parser: ArgumentParser) -> None:
    help_text = "between cells: a character, tab or space (default: as the file shows)"
    parser.add_argument("--separator", metavar="S", help=help_text)


def _filled(kind: type[Layout], options: Namespace) -> Layout:
    given = {name: getattr(options, name) for name in kind.__struct_fields__}
    fields: dict[str, Any] = {k: tuple(v) if type(v) is list else v for k, v in given.items() if v}
    return kind(**fields)
