"""How a file is laid out, where the file itself cannot say.

A column is given by its name in the header, or else by its number from 1.
"""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from typing import Any, TypeVar

from msgspec import Struct

Column = str | int
Code = str | int | float | bool


class TextLayout(Struct, frozen=True, kw_only=True, rename="kebab", forbid_unknown_fields=True):
    """In TOML, its keys are the options' names."""

    separator: str | None = None
    comments: bool | None = None


class TableLayout(TextLayout, frozen=True, kw_only=True):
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


class EdgeLayout(TextLayout, frozen=True, kw_only=True):
    header: bool | None = None
    source_column: Column | None = None
    target_column: Column | None = None
    weight_column: Column | None = None
    unweighted: bool = False
    undirected: bool = False


Layout = TypeVar("Layout", bound=TextLayout)


def add_text_options(parser: ArgumentParser) -> None:
    help_text = "between cells: a character, ::, tab or space (default: as the file shows)"
    parser.add_argument("--separator", metavar="S", help=help_text)
    help_text = "whether lines that start with `# ` are comments, where they could be rows"
    parser.add_argument("--comments", action=BooleanOptionalAction, help=help_text)


def add_table_options(parser: ArgumentParser, *, text: bool = True) -> None:
    """`text` is false where the parser has those options already."""
    add = parser.add_argument_group("the table's layout; a COLUMN is a name or number").add_argument
    if text:
        add_text_options(parser)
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
    add_text_options(parser)
    add("--header", action=BooleanOptionalAction, help="whether the first row is one")
    add("--source-column", metavar="COLUMN", help="who trusts (default: the first)")
    add("--target-column", metavar="COLUMN", help="who is trusted (default: the second)")
    add("--weight-column", metavar="COLUMN", help="how much (default: the third, if any)")
    add("--unweighted", action="store_true", help="every row is an edge of weight 1")
    add("--undirected", action="store_true", help="every row is an edge both ways")


def table_layout(options: Namespace) -> TableLayout:
    return _filled(TableLayout, options)


def edge_layout(options: Namespace) -> EdgeLayout:
    return _filled(EdgeLayout, options)


def text_layout(options: Namespace) -> TextLayout:
    return _filled(TextLayout, options)


def _filled(kind: type[Layout], options: Namespace) -> Layout:
    given = {name: getattr(options, name) for name in kind.__struct_fields__}
    fields: dict[str, Any] = {
        name: tuple(value) if type(value) is list else value
        for name, value in given.items()
        if value not in (None, "")
    }
    return kind(**fields)
