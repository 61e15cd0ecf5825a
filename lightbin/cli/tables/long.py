"""A table of opinions with a row for each. One person's has no column of players."""

from array import array
from dataclasses import dataclass

import numpy as np

from lightbin.cli.layouts import Column, TableLayout
from lightbin.cli.tables.cells import (
    find_column,
    given_column,
    is_named,
    is_usual,
    names_in,
    usual_column,
)
from lightbin.cli.tables.coding import Coding
from lightbin.cli.tables.names import EmptyNameError, Numbering
from lightbin.cli.tables.objects import NAME_HEADINGS
from lightbin.cli.tables.opinion_headings import (
    OBJECTS,
    PLAIN_OBJECTS,
    PLAIN_PLAYERS,
    PLAIN_VALUES,
    PLAYERS,
    VALUES,
)
from lightbin.cli.tables.parsing import Row
from lightbin.cli.tables.rows import Rows, check_is_no_total
from lightbin.errors import InputError
from lightbin.opinion_table import OpinionTable, check_size
from lightbin.protocol.names import canonical
from lightbin.protocol.scoring.arrays import Grades

# By option: the column that was given, and its usual names.
_Wanted = dict[str, tuple[Column | None, tuple[str, ...]]]


@dataclass(frozen=True)
class _OpinionColumns:
    player: int | None
    object: int
    value: int
    has_header: bool
    is_header_guessed: bool


def is_declared_long(layout: TableLayout) -> bool:
    return bool(layout.long or layout.object_column or layout.value_column or layout.keep_last)


def is_long(names: list[str], layout: TableLayout) -> bool:
    if layout.first_object_column or layout.ignore_columns:
        if is_declared_long(layout):
            raise InputError("--first-object-column and --ignore-columns are for wide tables")
        return False
    if is_declared_long(layout) or _has_all(names, PLAIN_OBJECTS, PLAIN_VALUES):
        return True
    return len(names) == 3 and _has_all(names, PLAYERS, OBJECTS, VALUES)


def is_one_persons(start: list[Row], layout: TableLayout, coding: Coding, owner: str) -> bool:
    """Two columns; or more, if the objects or their values come first and none has players."""
    names = names_in(start[0][1])
    if layout.player_column or layout.first_object_column or layout.ignore_columns:
        return False
    if len(names) == 2 and not any(names_in(cells[2:]) for _, cells in start):
        is_an_opinion = coding.is_value(names[1]) and not is_usual(names[0], ["player"])
        return is_an_opinion or find_column(names, PLAIN_PLAYERS) is None
    if find_column(names, PLAYERS) is not None:
        return False
    wanted = _wanted(layout, has_players=False)
    claimed = _named_columns(names, wanted, has_header=_has_header(names, wanted, coding))
    if None in claimed or not (0 in claimed or is_usual(names[0], ("", "id"))):
        return False
    others = (cell for _, row in start for i, cell in enumerate(row) if i not in claimed)
    return canonical(owner) not in (canonical(cell.strip()) for cell in others)


def read_long(
    rows: Rows, layout: TableLayout, coding: Coding, most: int | None, owner: str = ""
) -> OpinionTable:
    """With an `owner`, all the opinions are that player's."""
    first_line, first = rows.start[0][0], [cell.strip() for cell in rows.start[0][1]]
    columns = _columns(first, _wanted(layout, has_players=not owner), coding)
    player_column, object_column, value_column = columns.player, columns.object, columns.value
    label = first[value_column] if columns.has_header else str(value_column + 1)
    # A cell that only later rows fill may be part of a value.
    width = len(names_in(first) if owner else first)
    players, objects, opinions = Numbering(), Numbering(), array("q")
    for line, cells in rows.after(columns.has_header):
        try:
            if len(cells) > width and names_in(cells[width:]):
                raise IndexError
            if (grade := coding[cells[value_column]]) is None:
                raise coding.refusal(line, label, cells[value_column])
            player = players[owner if player_column is None else cells[player_column]]
            item = objects[cells[object_column]]
        except IndexError:
            raise InputError(f"line {line} has {len(cells)} cells, not {width}") from None
        except EmptyNameError:
            kind = "player" if cells[object_column].strip() else "object"
            raise InputError(f"line {line} names no {kind}") from None
        if not most or player < most:
            check_size(player + 1, item + 1)
            opinions.fromlist([line, player, item, grade])
    if opinions:
        check_is_no_total(line, cells)

    # What passed for a header may be a row with a bad value. A row's names come again.
    if columns.has_header and not (is_named(layout.value_column) or is_usual(label, VALUES)):
        if player_column is None:
            is_a_row = columns.is_header_guessed
        else:
            is_a_row = players.has(first[player_column])
        if is_a_row or objects.has(first[object_column]):
            hint = ". If the line is a header, give --value-column that name"
            raise coding.refusal(first_line, str(value_column + 1), label, hint)
    kept = players.names[:most]
    return OpinionTable(
        kept, objects.names, _cells(opinions, kept, objects.names, layout), coding.scale
    )


def _cells(
    opinions: array[int], players: list[str], objects: list[str], layout: TableLayout
) -> Grades:
    check_size(len(players), len(objects))
    # Last first, so that the first found for each cell is the latest.
    lines, voters, items, grades = np.reshape(opinions, (-1, 4)).astype(np.int64)[::-1].T
    places, latest = np.unique(voters * len(objects) + items, return_index=True)
    table = np.zeros((len(players), len(objects)), np.int8)
    table.flat[places] = grades[latest]
    if not layout.keep_last and (overruled := np.flatnonzero(table[voters, items] != grades)).size:
        clash = overruled[-1]
        raise InputError(
            f"line {lines[clash]}: {players[voters[clash]]!r} has another opinion of "
            f"{objects[items[clash]]!r} further down; --keep-last takes the later one"
        )
    return table


def _wanted(layout: TableLayout, *, has_players: bool) -> _Wanted:
    wanted: _Wanted = {"--player-column": (layout.player_column, PLAYERS)} if has_players else {}
    return wanted | {
        "--object-column": (layout.object_column, OBJECTS + (() if has_players else NAME_HEADINGS)),
        "--value-column": (layout.value_column, VALUES),
    }


def _columns(names: list[str], wanted: _Wanted, coding: Coding) -> _OpinionColumns:
    has_header = _has_header(names, wanted, coding)
    named = _named_columns(names, wanted, has_header=has_header)
    is_too_wide = has_header and len(names_in(names)) > len(wanted)
    columns = []
    for place, (option, column) in enumerate(zip(wanted, named, strict=True)):
        if column is None and (len(names) < len(wanted) or is_too_wide or place in named):
            raise InputError(f"name the column with {option}")
        columns.append(place if column is None else column)
    if len(set(columns)) < len(columns):
        raise InputError(f"{', '.join(wanted)} must be different columns")
    *player, item, value = columns
    is_guessed = not (has_header or coding.is_value(names[value]))
    return _OpinionColumns(
        player[0] if player else None, item, value, has_header or is_guessed, is_guessed
    )


def _has_header(names: list[str], wanted: _Wanted, coding: Coding) -> bool:
    if any(is_named(given) for given, _ in wanted.values()):
        return True
    if any(name and coding.is_value(name) for name in names):
        # Beside a value, a usual name may as well be a player's or an object's.
        return _has_all(names, OBJECTS, VALUES)
    return any(find_column(names, usual) is not None for _, usual in wanted.values())


def _named_columns(names: list[str], wanted: _Wanted, *, has_header: bool) -> list[int | None]:
    return [
        given_column(names, given, option, is_header=has_header)
        if given
        else usual_column(names if has_header else [], usual, option)
        for option, (given, usual) in wanted.items()
    ]


def _has_all(names: list[str], *kinds: tuple[str, ...]) -> bool:
    return all(find_column(names, usual) is not None for usual in kinds)
