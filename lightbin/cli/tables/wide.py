"""A table of opinions with a row for each player and a column for each object."""

from collections import Counter

import numpy as np

from lightbin.cli.layouts import TableLayout
from lightbin.cli.tables.cells import given_column, is_usual, names_in, usual_column
from lightbin.cli.tables.coding import Coding
from lightbin.cli.tables.opinion_headings import OBJECTS, PLAYERS
from lightbin.cli.tables.rows import Rows, check_is_no_total
from lightbin.errors import InputError
from lightbin.opinion_table import OpinionTable, check_size
from lightbin.protocol.names import canonical
from lightbin.protocol.scoring.arrays import Grades

_IF_LONG = ". For a row an opinion, give --long or --object-column and --value-column"
_IF_NO_OBJECT = ". To skip a column, give --ignore-columns or --first-object-column"


def read_wide(rows: Rows, layout: TableLayout, coding: Coding, most: int | None) -> OpinionTable:
    first_line, names = rows.start[0][0], names_in(rows.start[0][1])
    player_column, columns = _columns(first_line, names, layout)
    objects, seen = [names[column] for column in columns], set()
    kept: dict[str, Grades] = {}
    for line, cells in rows.after(1):
        if len(cells) < len(names) or names_in(cells[len(names) :]):
            count = len(cells) - len(names) + len(objects)
            raise InputError(
                f"line {line} has {count} opinions, but there are {len(objects)} objects"
            )
        if not (player := cells[player_column].strip()):
            raise InputError(f"line {line} names no player in column {player_column + 1}")
        if canonical(player) in seen:
            raise InputError(f"line {line} repeats player {player!r}; each has one row{_IF_LONG}")
        seen.add(canonical(player))
        grades = [coding[cells[column]] for column in columns]
        if None in grades:
            column = columns[grades.index(None)]
            raise coding.refusal(line, names[column], cells[column], _IF_NO_OBJECT + _IF_LONG)
        if len(kept) != most:
            check_size(len(kept) + 1, len(objects))
            kept[player] = np.array(grades, np.int8)
    if seen:
        check_is_no_total(line, cells)
    if not layout.player_column:
        _check_is_header(first_line, names[player_column], objects, coding)
    return OpinionTable(list(kept), objects, np.array(list(kept.values())), coding.scale)


def _columns(line: int, names: list[str], layout: TableLayout) -> tuple[int, list[int]]:
    """The players' column, and those of the objects."""
    if layout.player_column:
        player = given_column(names, layout.player_column, "--player-column", is_header=True)
    else:
        player = usual_column(names, ["player"], "--player-column") or 0
    first = 0
    if layout.first_object_column is not None:
        option = "--first-object-column"
        first = given_column(names, layout.first_object_column, option, is_header=True)
    ignored = {
        given_column(names, c, "--ignore-columns", is_header=True) for c in layout.ignore_columns
    }
    ignored.add(player)
    columns = [column for column in range(first, len(names)) if column not in ignored]
    if not columns:
        raise InputError("no column is left for the objects")
    ((repeated, count),) = Counter(canonical(names[column]) for column in columns).most_common(1)
    unnamed = next((column for column in columns if not names[column]), None)
    if unnamed is not None or count > 1:
        fault = (
            f"{repeated!r} names two columns"
            if unnamed is None
            else f"column {unnamed + 1} has no name"
        )
        raise InputError(f"line {line} should be the header, but {fault}{_IF_NO_OBJECT}")
    return player, columns


def _check_is_header(line: int, corner: str, objects: list[str], coding: Coding) -> None:
    if is_usual(corner, OBJECTS):
        doubt = "says that the rows are objects, where each must be a player"
    elif (
        corner and not is_usual(corner, (*PLAYERS, "id", "name")) and _are_opinions(objects, coding)
    ):
        doubt = "reads as a player's opinions, not as a header such as `player,object1,object2`"
    else:
        return
    raise InputError(
        f"line {line} {doubt}. If the players are under {corner[:40]!r}, give --player-column"
    )


def _are_opinions(cells: list[str], coding: Coding) -> bool:
    return all(coding.is_value(cell) and coding[cell] is not None for cell in cells)
