"""Opinions: a wide table has a row for each player, and a long one a row for each opinion."""

from array import array
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from msgspec import structs

from lightbin.cli.options.tables import TableLayout
from lightbin.cli.tables.coding import Coding
from lightbin.cli.tables.rows import (
    Row,
    find_column,
    given_column,
    is_named,
    names_in,
    number_in,
    open_rows,
)
from lightbin.errors import InputError
from lightbin.protocol.scoring.arrays import Grades
from lightbin.testnet.table import Table, check_size

_PLAYERS = ("player", "peer", "user", "userid", "participant", "voter", "rater", "member")
_OBJECTS = ("object", "objectid", "item", "itemid")
_VALUES = ("value", "opinion", "rating", "vote", "label", "score")
_IF_LONG = ". For a row an opinion, give --long or --object-column and --value-column"
_IF_NO_OBJECT = ". To skip a column, give --ignore-columns or --first-object-column"


def read_table(
    path: Path, layout: TableLayout | None = None, players: int | None = None, *, owner: str = ""
) -> Table:
    """The first `players` players, or all. Every cell is checked, since any may betray a coding.

    With an `owner`, two columns that name no player are objects and the owner's opinions.
    """
    layout = layout or TableLayout()
    coding = Coding(layout)
    with open_rows(path, layout.separator) as rows:
        first = next(rows, None)
        if not first or len(names_in(first[1])) < 2:
            raise InputError("there is no header such as `player,object1,object2`")
        if owner and _is_one_persons(names_in(first[1]), layout):
            first, rows = _with_owner(first, rows, owner, coding)
            layout = structs.replace(layout, long=True)
        read = _long if _is_long(names_in(first[1]), layout) else _wide
        table = read(first, rows, layout, coding, players)
        if not table.players:
            raise InputError("there are no players below the header")
        if not table.cells.any():
            raise InputError("every cell is empty")
        if players and len(table.players) < players:
            found = len(table.players)
            raise InputError(f"there are only {found} players, fewer than the {players} peers")
        return table


def _is_one_persons(names: list[str], layout: TableLayout) -> bool:
    return len(names) == 2 and not layout.player_column and find_column(names, _PLAYERS) is None


def _with_owner(
    first: Row, rows: Iterator[Row], owner: str, coding: Coding
) -> tuple[Row, Iterator[Row]]:
    """The header and rows of a long table."""
    line, names = first[0], names_in(first[1])
    if not _is_heading(names[1], coding):
        rows, names = chain([first], rows), ["object", "value"]
    return (line, ["player", *names]), ((line, [owner, *cells]) for line, cells in rows)


def _is_heading(value: str, coding: Coding) -> bool:
    return number_in(value) is None and not coding.names(value)


def _is_long(names: list[str], layout: TableLayout) -> bool:
    said_long = bool(layout.long or layout.object_column or layout.value_column or layout.keep_last)
    if layout.first_object_column or layout.ignore_columns:
        if said_long:
            raise InputError("--first-object-column and --ignore-columns are for wide tables")
        return False
    return said_long or None not in (find_column(names, _OBJECTS), find_column(names, _VALUES))


def _wide(
    header: Row, rows: Iterator[Row], layout: TableLayout, coding: Coding, most: int | None
) -> Table:
    names = names_in(header[1])
    player_column, columns = _wide_columns(header[0], names, layout)
    objects, seen = [names[column] for column in columns], set()
    kept: dict[str, Grades] = {}
    for line, cells in rows:
        if len(cells) < len(names) or names_in(cells[len(names) :]):
            count = len(cells) - len(names) + len(objects)
            raise InputError(
                f"line {line} has {count} opinions, but there are {len(objects)} objects"
            )
        player = _name(line, cells, player_column, "player")
        if player in seen:
            raise InputError(f"line {line} repeats player {player!r}; each has one row{_IF_LONG}")
        seen.add(player)
        grades = [coding[cells[column]] for column in columns]
        if None in grades:
            column = columns[grades.index(None)]
            raise coding.refusal(line, names[column], cells[column], _IF_NO_OBJECT + _IF_LONG)
        if len(kept) != most:
            check_size(len(kept) + 1, len(objects))
            kept[player] = np.array(grades, np.int8)
    return Table(list(kept), objects, np.array(list(kept.values())), coding.scale)


def _wide_columns(line: int, names: list[str], layout: TableLayout) -> tuple[int, list[int]]:
    """The players' column, and those of the objects."""
    player = find_column(names, ["player"]) or 0
    if layout.player_column:
        player = given_column(names, layout.player_column, "--player-column", is_header=True)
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
    ((repeated, count),) = Counter(names[column] for column in columns).most_common(1)
    unnamed = next((column for column in columns if not names[column]), None)
    if unnamed is not None or count > 1:
        fault = (
            f"{repeated!r} names two columns"
            if unnamed is None
            else f"column {unnamed + 1} has no name"
        )
        raise InputError(f"line {line} should be the header, but {fault}{_IF_NO_OBJECT}")
    return player, columns


def _long(
    first: Row, rows: Iterator[Row], layout: TableLayout, coding: Coding, most: int | None
) -> Table:
    names = names_in(first[1])
    (player_column, object_column, value_column), has_header = _long_columns(
        first[1], layout, coding
    )
    label = names[value_column] if has_header else str(value_column + 1)
    width = max(player_column, object_column, value_column) + 1
    players: dict[str, int] = {}
    objects: dict[str, int] = {}
    opinions = array("q")
    for line, cells in rows if has_header else chain([first], rows):
        if len(cells) < width or (len(cells) > len(first[1]) and names_in(cells[len(first[1]) :])):
            raise InputError(f"line {line} has {len(cells)} cells, not {len(first[1])}")
        if (grade := coding[cells[value_column]]) is None:
            raise coding.refusal(line, label, cells[value_column])
        player = players.setdefault(_name(line, cells, player_column, "player"), len(players))
        item = objects.setdefault(_name(line, cells, object_column, "object"), len(objects))
        if not most or player < most:
            check_size(player + 1, len(objects))
            opinions.extend((line, player, item, grade))

    who, what, value = (first[1][c].strip() for c in (player_column, object_column, value_column))
    is_guessed = has_header and find_column(names, _PLAYERS + _OBJECTS + _VALUES) is None
    if is_guessed and coding[value] is None and (who in players or what in objects):
        # Its names come again, so it is no header but a row with a bad value.
        raise coding.refusal(first[0], str(value_column + 1), value)
    kept = list(players)[:most]
    check_size(len(kept), len(objects))
    # Last first, so that the first found for each cell is the latest.
    lines, voters, items, grades = np.reshape(opinions, (-1, 4)).astype(np.int64)[::-1].T
    places, latest = np.unique(voters * len(objects) + items, return_index=True)
    table = np.zeros((len(kept), len(objects)), np.int8)
    table.flat[places] = grades[latest]
    if not layout.keep_last and (overruled := np.flatnonzero(table[voters, items] != grades)).size:
        clash = overruled[-1]
        raise InputError(
            f"line {lines[clash]}: {kept[voters[clash]]!r} has another opinion of "
            f"{list(objects)[items[clash]]!r} further down; --keep-last takes the later one"
        )
    return Table(kept, list(objects), table, coding.scale)


def _long_columns(cells: list[str], layout: TableLayout, coding: Coding) -> tuple[list[int], bool]:
    """The columns of players, objects and values, and whether the first row is a header."""
    names = [cell.strip() for cell in cells]
    wanted = {
        "--player-column": (layout.player_column, _PLAYERS),
        "--object-column": (layout.object_column, _OBJECTS),
        "--value-column": (layout.value_column, _VALUES),
    }
    usual_names = sum(find_column(names, usual) is not None for _, usual in wanted.values())
    has_a_value = not all(_is_heading(name, coding) for name in names if name)
    # Beside a value, one such name may as well be a player's or an object's.
    has_header = usual_names >= (2 if has_a_value else 1)
    has_header |= any(is_named(given) for given, _ in wanted.values())
    columns = []
    for place, (option, (given, usual)) in enumerate(wanted.items()):
        column = given_column(names, given, option, is_header=has_header) if given else None
        column = find_column(names, usual) if column is None else column
        if column is None and (len(names) < 3 or (has_header and len(names_in(cells)) > 3)):
            raise InputError(f"name the column with {option}")
        columns.append(place if column is None else column)
    if len(set(columns)) < 3:
        raise InputError(f"{', '.join(wanted)} must be three different columns")
    return columns, has_header or _is_heading(names[columns[2]], coding)


def _name(line: int, cells: list[str], column: int, kind: str) -> str:
    if not (name := cells[column].strip()):
        raise InputError(f"line {line} names no {kind} in column {column + 1}")
    return name
