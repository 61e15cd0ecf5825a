"""How a file is laid out, where the file itself cannot say."""

from typing import Annotated

from cyclopts import Group, Parameter

from lightbin.cli.parameters import option, option_group, parsed_by, several

# A name in the header, or else a number from 1.
Column = str | int
Code = str | int | float | bool

_Column = Annotated[Column | None, parsed_by(lambda text: text or None, "COLUMN")]
_Separator = Annotated[str | None, parsed_by(lambda text: text or None, "S")]
_Codes = tuple[Code, ...]


@Parameter(group=Group("Layout of a file; a COLUMN is a name or a number", sort_key=1))
@option_group
class TextLayout:
    separator: Annotated[_Separator, option("a character, ::, tab or space, between cells")] = None
    comments: Annotated[
        bool | None, option("whether `# ` starts a comment, or a row", negative="--no-comments")
    ] = None


@option_group
class ObjectsLayout(TextLayout):
    object_column: Annotated[_Column, option("of a table (default: `object`)")] = None
    names_only: Annotated[bool, option("keep a table's other columns from the group")] = False


@Parameter(group=Group("Layout of opinions; a COLUMN is a name or a number", sort_key=2))
@option_group
class OpinionsLayout:
    long: Annotated[bool, option("a row for each opinion: player, object, value")] = False
    player_column: Annotated[_Column, option("default: `player`, or the first")] = None
    object_column: Annotated[_Column, option("of a long table")] = None
    value_column: Annotated[_Column, option("of a long table")] = None
    first_object_column: Annotated[_Column, option("of a wide table: skip those before it")] = None
    ignore_columns: Annotated[tuple[Column, ...], several("of a wide table", "COLUMN")] = ()
    keep_last: Annotated[bool, option("in a long table, later opinions replace earlier")] = False
    likes: Annotated[_Codes, several("default: 1, yes, true", "CODE")] = ()
    dislikes: Annotated[_Codes, several("default: 0, no, false", "CODE")] = ()
    passes: Annotated[_Codes, several("no opinion; '*' for all other codes", "CODE")] = ()
    scale: Annotated[tuple[float, float] | None, option("values are ratings", "LOW HIGH")] = None


@option_group
class TableLayout(OpinionsLayout, TextLayout):
    """Its fields are also keys of a scenario's `[data]`."""


@option_group
class EdgeLayout(TextLayout):
    header: Annotated[
        bool | None, option("whether the first row is a header", negative="--no-header")
    ] = None
    source_column: Annotated[_Column, option("who trusts (default: the first)")] = None
    target_column: Annotated[_Column, option("who is trusted (default: the second)")] = None
    weight_column: Annotated[_Column, option("how much (default: the third, if any)")] = None
    unweighted: Annotated[bool, option("every row is an edge of weight 1")] = False
    undirected: Annotated[bool, option("every row is an edge both ways")] = False
