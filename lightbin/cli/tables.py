"""Reading a table of opinions: a header of objects, then a row for each player."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from lightbin.errors import InputError
from lightbin.protocol.scale import NO_OPINION, Scale, grade_of
from lightbin.protocol.scoring.arrays import Grades
from lightbin.testnet.table import Table, check_size

MAX_FILE_BYTES = 2**30
_SEPARATORS = ",;\t|"
_LINES_FOR_SEPARATOR = 50
_BLANKS = {"", "na", "n/a", "#n/a", "nan", "null"}
_WORDS = {"yes": "1", "y": "1", "true": "1", "no": "0", "n": "0", "false": "0"}

_Line = tuple[int, list[str]]


class _Grades(dict[str, int | None]):
    """The grade for each spelling of a cell, worked out once. `None` if it is not an opinion."""

    def __init__(self, scale: Scale | None) -> None:
        self.scale = scale

    def __missing__(self, cell: str) -> int | None:
        text = cell.strip().lower().replace("\N{MINUS SIGN}", "-").replace(",", ".")
        number = text if self.scale else _WORDS.get(text, text)
        try:
            self[cell] = NO_OPINION if text in _BLANKS else grade_of(float(number), self.scale)
        except ValueError:
            return None
        return self[cell]


def read_table(path: Path, players: int | None = None, scale: Scale | None = None) -> Table:
    """The first `players` rows, or all of them."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB")
    try:
        return _parse(path.read_text(encoding="utf-8-sig"), players, scale)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as CSV in UTF-8") from None
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None


def _parse(text: str, most_players: int | None, scale: Scale | None) -> Table:
    lines, grades = _lines(text), _Grades(scale)
    player_column, objects = _header(lines)
    rows: dict[str, Grades] = {}
    for number, cells in islice(lines, most_players):
        if len(cells) <= len(objects) or any(cell.strip() for cell in cells[len(objects) + 1 :]):
            raise InputError(
                f"line {number} has {len(cells) - 1} opinions, but there are {len(objects)} objects"
            )
        player = cells.pop(player_column).strip()
        if not player:
            raise InputError(f"line {number} names no player in column {player_column + 1}")
        if player in rows:
            raise InputError(f"line {number} repeats player {player!r}; each player has one row")
        check_size(len(rows) + 1, len(objects))
        rows[player] = _row(number, cells[: len(objects)], objects, grades)
    if not rows:
        raise InputError("there are no players below the header")
    if not any(row.any() for row in rows.values()):
        raise InputError("every cell is empty")
    if most_players and len(rows) < most_players:
        raise InputError(f"there are only {len(rows)} players, fewer than the {most_players} peers")
    return Table(list(rows), objects, np.array(list(rows.values())), scale)


def _lines(text: str) -> Iterator[_Line]:
    """Rows with their line numbers, less the blank ones."""
    start = list(islice(io.StringIO(text), _LINES_FOR_SEPARATOR))

    def widest_common_row(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in csv.reader(start, delimiter=separator) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    separator = max(_SEPARATORS, key=widest_common_row)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for row in reader:
        if any(cell.strip() for cell in row):
            yield reader.line_num, row


def _header(lines: Iterator[_Line]) -> tuple[int, list[str]]:
    """The players' column, which is the first unless one is called `player`, and the objects."""
    for number, row in lines:
        names = [cell.strip() for cell in row]
        while not names[-1]:
            names.pop()
        # A line with only its first cell filled is a title.
        if len(names) == 1:
            continue
        player_column = next((i for i, name in enumerate(names) if name.lower() == "player"), 0)
        names[player_column] = "\n"
        ((repeated, count),) = Counter(names).most_common(1)
        if "" in names or count > 1:
            fault = (
                f"column {names.index('') + 1} has no name"
                if "" in names
                else f"{repeated!r} names two columns"
            )
            raise InputError(f"line {number} should be the header, but {fault}")
        del names[player_column]
        return player_column, names
    raise InputError("there is no header such as `player,object1,object2`")


def _row(number: int, cells: list[str], objects: list[str], grades: _Grades) -> Grades:
    row = list(map(grades.__getitem__, cells))
    if None in row:
        column, scale = row.index(None), grades.scale
        expected = "1 (like), 0 (dislike) or empty (no opinion); ratings need --scale"
        if scale:
            expected = f"a rating from {scale.low:g} to {scale.high:g}, or empty"
        raise InputError(
            f"line {number}, column {objects[column]!r}: {cells[column][:40]!r} is not {expected}"
        )
    return np.array(row, np.int8)
