"""Opinions: a wide table has a row for each player, and a long one a row for each opinion."""

from functools import partial
from pathlib import Path

from lightbin.cli.layouts import TableLayout
from lightbin.cli.tables.cells import find_column, is_usual, names_in
from lightbin.cli.tables.coding import Coding
from lightbin.cli.tables.files import content_of
from lightbin.cli.tables.long import is_declared_long, is_long, is_one_persons, read_long
from lightbin.cli.tables.opinion_headings import OBJECTS, PLAIN_PLAYERS, VALUES
from lightbin.cli.tables.rows import Expected, read_rows
from lightbin.cli.tables.wide import read_wide
from lightbin.errors import InputError
from lightbin.opinion_table import OpinionTable


def read_table(
    path: Path, layout: TableLayout | None = None, players: int | None = None, *, owner: str = ""
) -> OpinionTable:
    """The first `players` players, or all. Every cell is checked, since any may betray a coding.

    With an `owner`, a table that names no player has objects and the owner's opinions.
    """
    layout = layout or TableLayout()
    coding = Coding(layout)
    with content_of(path) as content:
        rows = read_rows(content, layout, Expected(partial(_is_header, layout), coding.is_value))
        if not rows.start or len(names_in(rows.start[0][1])) < 2:
            raise InputError("there is no header such as `player,object1,object2`")
        if owner and is_one_persons(rows.start, layout, coding, owner):
            table = read_long(rows, layout, coding, players, owner)
        elif is_long(names_in(rows.start[0][1]), layout):
            table = read_long(rows, layout, coding, players)
        else:
            table = read_wide(rows, layout, coding, players)
        if not table.players:
            raise InputError("there are no players below the header")
        if not table.cells.any():
            raise InputError("every cell is empty")
        if players and len(table.players) < players:
            found = len(table.players)
            raise InputError(f"there are only {found} players, fewer than the {players} peers")
        return table


def _is_header(layout: TableLayout, cells: list[str]) -> bool:
    if None not in (find_column(cells, OBJECTS), find_column(cells, VALUES)):
        return True
    return len(cells) > 1 and not is_declared_long(layout) and is_usual(cells[0], PLAIN_PLAYERS)
