"""CSV in which names stay text."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

_FORMULA = re.compile(r"[=@\t\r]|[+-](?![0-9.]+$)")
_NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]')

Row = Iterable[object]


def csv_cell(value: object) -> str:
    """A leading apostrophe keeps a spreadsheet from running it."""
    if not isinstance(value, str):
        return "" if value is None else str(value)
    text = f"'{value}" if _FORMULA.match(value) else value
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text


def csv_lines(header: Row, rows: Iterable[Row]) -> Iterator[str]:
    yield ",".join(map(csv_cell, header))
    for row in rows:
        yield ",".join(map(csv_cell, row))


def write_csv(path: Path, header: Row, rows: Iterable[Row]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(f"{line}\n" for line in csv_lines(header, rows))
