"""Reading a table of opinions: a header of objects, then a row for each player."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from lightbin.errors import InputError
from lightbin.protocol.scoring.arrays import Opinions
from lightbin.testnet.table import Table, check_size

MAX_FILE_BYTES = 2**30
_SEPARATORS = ",;\t|"
_LINES_FOR_SEPARATOR = 50
_CELLS = {
    **dict.fromkeys(["1", "1.0", "1.00", "1,0", "1,00", "yes", "y", "true"], 1),
    **dict.fromkeys(["0", "0.0", "0.00", "0,0", "0,00", "no", "n", "false"], -1),
    **dict.fromkeys(["", "na", "n/a", "#n/a", "nan", "null"], 0),
}

_Line = tuple[int, list[str]]


def read_table(path: Path, players: int | None = None) -> Table:
    """The first `players` rows, or all of them."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB")
    try:
        return _parse(path.read_text(encoding="utf-8-sig"), players)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as CSV in UTF-8") from None
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None


def _parse(text: str, most_players: int | None) -> Table:
    lines = _lines(text)
    objects = _header(lines)
    rows: dict[str, Opinions] = {}
    for number, row in islice(lines, most_players):
        player, cells = row[0].strip(), row[1:]
        if not player:
            raise InputError(f"line {number} names no player in its first column")
        if player in rows:
            raise InputError(f"line {number} repeats player {player!r}; each player has one row")
        if len(cells) < len(objects) or any(cell.strip() for cell in cells[len(objects) :]):
            raise InputError(
                f"line {number} has {len(cells)} opinions, but there are {len(objects)} objects"
            )
        check_size(len(rows) + 1, len(objects))
        rows[player] = _opinions(number, cells, objects)
    if not rows:
        raise InputError("there are no players below the header")
    if most_players and len(rows) < most_players:
        raise InputError(f"there are only {len(rows)} players, fewer than the {most_players} peers")
    return Table(list(rows), objects, np.array(list(rows.values())))


def _lines(text: str) -> Iterator[_Line]:
    """Rows with their line numbers, less the blank ones."""
    start = list(islice(io.StringIO(text), _LINES_FOR_SEPARATOR))

    def fields_with(separator: str) -> int:
        return sum(len(row) for row in csv.reader(start, delimiter=separator) if len(row) > 1)

    reader = csv.reader(
        io.StringIO(text), delimiter=max(_SEPARATORS, key=fields_with), skipinitialspace=True
    )
    for row in reader:
        if any(cell.strip() for cell in row):
            yield reader.line_num, row


def _header(lines: Iterator[_Line]) -> list[str]:
    for number, row in lines:
        names = [cell.strip() for cell in row[1:]]
        while names and not names[-1]:
            names.pop()
        # A line with only its first cell filled is a title.
        if not names:
            continue
        if "" in names:
            raise InputError(
                f"line {number} should be the header, but column {names.index('') + 2} has no name"
            )
        ((repeated, count),) = Counter(names).most_common(1)
        if count > 1:
            raise InputError(
                f"line {number} should be the header, but {repeated!r} names two columns"
            )
        return names
    raise InputError("there is no header such as `player,object1,object2`")


def _opinions(number: int, cells: list[str], objects: list[str]) -> Opinions:
    values = list(map(_CELLS.get, cells[: len(objects)]))
    if None in values:
        values = [_CELLS.get(cell.strip().lower()) for cell in cells[: len(objects)]]
    if None in values:
        column = values.index(None)
        raise InputError(
            f"line {number}, column {objects[column]!r}: {cells[column][:40]!r} is not "
            "1 (like), 0 (dislike) or empty (no opinion)"
        )
    return np.array(values, np.int8)
